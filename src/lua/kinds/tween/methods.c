#include "lua/kinds/tween/methods.h"

#include "lua/kinds/tween/grips.h"
#include "lua/kinds/tween/play.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/handle_table.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/vm/arguments.h"

#include <math.h>

/* NULL if it has ended, or finish is ending it. */
static struct object *check_movable(struct corort *rt, lua_State *L) {
    struct object *object = object_of_handle(rt, vm_check_type(&rt->vm, L, 1, TYPE_TWEEN));
    return object && object_is_active(object) && !tween_of(object)->finishing ? object : NULL;
}

static flicks time_of_tween(const struct object *object) {
    return clock_now(object->node.clock, object->node.measure);
}

static void jump_to_end(const struct player *player) {
    struct object *object = player->object;
    struct tween *tween = tween_of(object);
    struct playback *playback = &tween->playback;
    tween->finishing = true;
    wait_cancel(&object->node);
    if (!playback->backward) {
        playback_make_finite(playback, tween->shown > 0 ? tween->shown : 0);
        tween_link_of(object)->handle->total = playback_total(playback);
        if (!tween->begun) tween_begin(player);
    }
    if (tween->begun && !player_stopped(player)) tween_play_to(player, tween_last_position(tween));
    if (object_is_active(object)) tween_arrive(player->rt, player->L, object);
}

static int tween_finish(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *object = check_movable(rt, L);
    if (!object || tween_of(object)->arriving) return 0;
    turn_check_depth(rt, L, "finish");
    tween_run(rt, L, object, jump_to_end);
    return 0;
}

static void jump_to_position(const struct player *player) {
    struct tween *tween = tween_of(player->object);
    flicks position = playback_position(&tween->playback, time_of_tween(player->object));
    if (!tween->begun) tween_begin(player);
    if (!player_stopped(player)) tween_seek_to(player, position);
}

static int tween_seek(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *object = check_movable(rt, L);
    flicks position = check_seek_position(L, 2, object ? &tween_of(object)->playback : NULL);
    lua_pushboolean(L, object != NULL);
    if (!object) return 1;
    struct tween *tween = tween_of(object);
    turn_check_depth(rt, L, "seek");
    playback_seek(&tween->playback, time_of_tween(object), position);
    tween->delayed = tween->arriving = false;
    object->node.woke_at = 0;
    tween_schedule(rt, object);
    tween_run(rt, L, object, jump_to_position);
    return 1;
}

static int tween_reverse(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *object = check_movable(rt, L);
    lua_pushboolean(L, object != NULL);
    if (!object) return 1;
    struct tween *tween = tween_of(object);
    playback_reverse(&tween->playback, time_of_tween(object), tween->begun);
    tween->can_move_fast = tween->arriving = false;
    tween_schedule(rt, object);
    return 1;
}

static int tween_progress(lua_State *L) {
    struct corort *rt = runtime_check(L);
    const struct tween_handle *handle = vm_check_type(&rt->vm, L, 1, TYPE_TWEEN);
    const struct object *object = object_of_handle(rt, &handle->handle);
    flicks position = handle->position;
    if (object && !(object->node.flags & NODE_SETTLED))
        position = playback_position(&tween_of(object)->playback, time_of_tween(object));
    lua_pushnumber(L, position < FLICKS_NEVER ? (lua_Number)flicks_to_seconds(position) : HUGE_VAL);
    lua_pushnumber(L, handle->total < FLICKS_NEVER ? (lua_Number)flicks_to_seconds(handle->total) : HUGE_VAL);
    return 2;
}

int tweens_kill(lua_State *L) {
    struct corort *rt = runtime_check(L);
    if (!can_have_fields(lua_type(L, 1))) vm_raise_type(L, 1, "table or userdata");
    lua_pushinteger(L, tweens_kill_of_target(rt, L, lua_topointer(L, 1)));
    return 1;
}

void tweens_open(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"finish", tween_finish},     {"seek", tween_seek}, {"reverse", tween_reverse},
        {"progress", tween_progress}, {NULL, NULL},
    };
    handle_define_type(L, TYPE_TWEEN, "corort.tween", methods);
}
