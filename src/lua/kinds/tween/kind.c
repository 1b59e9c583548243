/* The tween kind as the rest of the runtime sees it: the table of its operations, with the methods and the
 * library functions that it gives to scripts. The C API steers a tween through the same controls. */
#include "lua/kinds/tween/tween.h"

#include "lua/share/modules.h"

#include "lua/runtime/handle.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/words.h"
#include "lua/vm/errors.h"

#include <math.h>

/* ---- The methods of a handle ---- */

struct object *tween_find_movable(const struct corort *rt, const struct handle *handle) {
    struct object *object = object_of_handle(rt, handle);
    return object && object_is_active(object) && !tween_of(object)->finishing ? object : NULL;
}

static void jump_to_end(const struct player *player) {
    struct object *object = player->object;
    struct tween *tween = tween_of(object);
    struct playback *playback = &tween->playback;
    tween->finishing = true;
    wait_cancel(&object->node);
    if (!playback->backward) {
        playback_make_finite(playback, tween->written_at > 0 ? tween->written_at : 0);
        tween_link_of(object)->handle->total = playback_total(playback);
        if (!tween->begun) tween_begin(player);
    }
    if (tween->begun && !player_stopped(player)) tween_play_to(player, tween_last_position(tween));
    if (object_is_active(object)) tween_arrive(player->rt, player->L, object);
}

static bool finish(struct corort *rt, lua_State *L, struct handle *handle, const double *seconds) {
    (void)seconds;
    struct object *object = tween_find_movable(rt, handle);
    if (!object || tween_of(object)->arriving) return false;
    turn_check_depth(rt, L, "finish");
    tween_run_action(rt, L, object, jump_to_end);
    return true;
}

static void jump_to_position(const struct player *player) {
    struct tween *tween = tween_of(player->object);
    flicks position = playback_position(&tween->playback, tween_now(player->object));
    if (!tween->begun) tween_begin(player);
    if (!player_stopped(player)) tween_seek_to(player, position);
}

static bool seek(struct corort *rt, lua_State *L, struct handle *handle, const double *seconds) {
    struct object *object = tween_find_movable(rt, handle);
    /* A spring knows its length only once it has begun. */
    if (object && tween_of(object)->is_spring && !tween_of(object)->begun && *seconds > 0) {
        seek(rt, L, handle, &(double){0});
        object = tween_find_movable(rt, handle);
    }
    flicks position = check_seek_position(L, *seconds, object ? &tween_of(object)->playback : NULL);
    if (!object) return false;
    struct tween *tween = tween_of(object);
    turn_check_depth(rt, L, "seek");
    playback_seek(&tween->playback, tween_now(object), position);
    tween->delayed = tween->arriving = false;
    object->node.woke_at = 0;
    tween_schedule(rt, object);
    tween_run_action(rt, L, object, jump_to_position);
    return true;
}

static bool reverse(struct corort *rt, lua_State *L, struct handle *handle, const double *seconds) {
    (void)L, (void)seconds;
    struct object *object = tween_find_movable(rt, handle);
    if (!object) return false;
    struct tween *tween = tween_of(object);
    playback_reverse(&tween->playback, tween_now(object), tween->begun);
    tween->can_move_fast = tween->arriving = false;
    tween_schedule(rt, object);
    return true;
}

static void get_progress(struct corort *rt, struct handle *of, double *done, double *total) {
    const struct tween_handle *handle = (struct tween_handle *)of;
    const struct object *object = object_of_handle(rt, of);
    flicks position = handle->position;
    if (object && !(object->node.flags & NODE_SETTLED))
        position = playback_position(&tween_of(object)->playback, tween_now(object));
    *done = position < FLICKS_NEVER ? flicks_to_seconds(position) : HUGE_VAL;
    *total = handle->total < FLICKS_NEVER ? flicks_to_seconds(handle->total) : HUGE_VAL;
}

static int tween_finish(lua_State *L) {
    struct corort *rt = runtime_check(L);
    finish(rt, L, vm_check_type(&rt->vm, L, 1, TYPE_TWEEN), NULL);
    return 0;
}

static int tween_seek(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct handle *handle = vm_check_type(&rt->vm, L, 1, TYPE_TWEEN);
    double seconds = check_seconds(L, 2);
    lua_pushboolean(L, seek(rt, L, handle, &seconds));
    return 1;
}

static int tween_reverse(lua_State *L) {
    struct corort *rt = runtime_check(L);
    lua_pushboolean(L, reverse(rt, L, vm_check_type(&rt->vm, L, 1, TYPE_TWEEN), NULL));
    return 1;
}

static int tween_to(lua_State *L) {
    struct corort *rt = runtime_check(L);
    const struct handle *handle = vm_check_type(&rt->vm, L, 1, TYPE_TWEEN);
    if (!lua_istable(L, 2)) vm_raise_type(L, 2, "table");
    lua_pushboolean(L, spring_aim(rt, L, handle, 2));
    return 1;
}

static int tween_progress(lua_State *L) {
    struct corort *rt = runtime_check(L);
    double done, total;
    get_progress(rt, vm_check_type(&rt->vm, L, 1, TYPE_TWEEN), &done, &total);
    lua_pushnumber(L, (lua_Number)done);
    lua_pushnumber(L, (lua_Number)total);
    return 2;
}

static void open_tweens(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"finish", tween_finish},     {"seek", tween_seek}, {"reverse", tween_reverse},
        {"progress", tween_progress}, {"to", tween_to},     {NULL, NULL},
    };
    handle_define_type(L, TYPE_TWEEN, "corort.tween", methods);
}

/* ---- The functions of the library ---- */

DEFINE_STARTERS(tween)
DEFINE_STARTERS(shake)
DEFINE_STARTERS(spring)
DEFINE_STARTERS(tween_value)
DEFINE_STARTERS(sequence)

static int rt_kill_tweens(lua_State *L) {
    struct corort *rt = runtime_check(L);
    if (!can_have_fields(lua_type(L, 1))) vm_raise_type(L, 1, "table or userdata");
    lua_pushinteger(L, tweens_kill_by_target(rt, L, type_address_of(&rt->vm, L, 1)));
    return 1;
}

static int apply_named_easing(lua_State *L) {
    const struct easing *easing = lua_touserdata(L, lua_upvalueindex(1));
    if (lua_type(L, 1) != LUA_TNUMBER) vm_raise_type(L, 1, "number");
    double t = lua_tonumber(L, 1);
    lua_pushnumber(L, (lua_Number)(t <= 0 ? 0 : t >= 1 ? 1 : easing_apply(*easing, t)));
    return 1;
}

static int rt_ease(lua_State *L) {
    runtime_check(L);
    lua_settop(L, 1);
    if (is_callable(L, 1)) return 1;
    struct easing easing = tween_check_easing(L, 1);
    *(struct easing *)lua_newuserdatauv(L, sizeof easing, 0) = easing;
    lua_pushcclosure(L, apply_named_easing, 1);
    return 1;
}

static const luaL_Reg TWEEN_FUNCTIONS[] = {
    {"tween", rt_tween},
    {"tween_value", rt_tween_value},
    {"shake", rt_shake},
    {"sequence", rt_sequence},
    {"spring", rt_spring},
    {"ease", rt_ease},
    {"kill_tweens", rt_kill_tweens},
    {NULL, NULL},
};
static const luaL_Reg TWEEN_SCOPE_METHODS[] = {
    {"tween", scope_tween},       {"tween_value", scope_tween_value}, {"shake", scope_shake},
    {"sequence", scope_sequence}, {"spring", scope_spring},           {NULL, NULL},
};

/* ---- The kind ---- */

static double tween_time_left(const struct corort *rt, const struct object *object) {
    (void)rt;
    flicks end = playback_end(&tween_of(object)->playback);
    if (end == FLICKS_NEVER) return INFINITY;
    return fmax(0, flicks_to_seconds(end - tween_now(object)));
}

static void describe_tween(const struct corort *rt, const struct object *object, char *text) {
    (void)rt;
    const struct tween *tween = tween_of(object);
    words_add_time_left(text, &object->node);
    if (tween && tween->delayed && !tween->playback.backward) words_add(text, " of delay");
}

const struct kind TWEEN_KIND = {
    .name = "tween",
    .library_turn = "tween",
    .library = {TWEEN_FUNCTIONS, TWEEN_SCOPE_METHODS, open_tweens},
    .state_size = sizeof(struct tweens),
    .close = tweens_close,
    .run_batch = tweens_move,
    .end = tween_end,
    .free = tween_free,
    .time_left = tween_time_left,
    .progress = get_progress,
    .controls = {[CONTROL_REVERSE] = reverse, [CONTROL_FINISH] = finish, [CONTROL_SEEK] = seek},
    .describe = describe_tween,
    .persist = ARCHIVING(tween_persist),
    .persist_handle = ARCHIVING(tween_persist_handle),
    .handle_size = sizeof(struct tween_handle),
    .activate = ARCHIVING(tween_activate),
    .cancels_to_false = true,
};
