/* Playing a tween to a position. A frame, a skip, seek and finish all come here, so they agree. */
#include "lua/kinds/tween/tween.h"

#include "lua/runtime/ending.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "scheduler/tree.h"

#include <math.h>

/* Beyond this, adding 1 to a double may not change it. */
#define MOST_COUNTED_PLAYS 0x1p52

static const struct moment AT_START = {.fraction = 0, .over = true}, AT_GOAL = {.fraction = 1, .over = true};

/* Pushes a callback and its first argument, which is the handle if the tween has no target. */
static void push_callback(const struct player *player, const struct tween *tween, anchor callback) {
    anchor_push(&player->rt->anchors, player->L, callback);
    if (tween->style == STYLE_VALUE || tween->style == STYLE_SEQUENCE)
        object_push_handle(player->rt, player->L, player->object);
    else
        anchor_push(&player->rt->anchors, player->L, tween->target);
}

NOINLINE void tween_call_callback(const struct player *player, const struct tween *tween, anchor callback) {
    if (!callback || player_stopped(player)) return;
    push_callback(player, tween, callback);
    lua_call(player->L, 1, 0);
}

static bool has_ease_function(const struct tween *tween) {
    return tween->ease_function || (tween->style == STYLE_NATIVE && tween->native.ease_function);
}

static double call_ease_function(const struct player *player, const struct tween *tween, double fraction) {
    if (tween->style == STYLE_NATIVE)
        return tween->native.ease_function(tween->native.callbacks->user, fraction);
    lua_State *L = player->L;
    anchor_push(&player->rt->anchors, L, tween->ease_function);
    lua_pushnumber(L, (lua_Number)fraction);
    lua_call(L, 1, 1);
    if (lua_type(L, -1) != LUA_TNUMBER) {
        lua_pushfstring(L, "the ease function must return a number, not a %s", luaL_typename(L, -1));
        tween_raise(player->rt, L, tween);
    }
    double amount = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return amount;
}

NOINLINE struct sample tween_sample_at(const struct player *player, const struct tween *tween,
                                       double fraction, bool exact) {
    struct sample sample = {.kind = fraction == 1 ? SAMPLE_GOAL : SAMPLE_START};
    if (UNLIKELY(tween->is_spring) && !exact) {
        struct swing swing = spring_swing(&tween->spring, flicks_to_seconds(tween->written_at));
        return (struct sample){.kind = SAMPLE_BETWEEN, .amount = 1 - swing.stay, .push = swing.push};
    }
    bool asks = has_ease_function(tween);
    if (!exact && (asks || (fraction > 0 && fraction < 1))) {
        sample.kind = SAMPLE_BETWEEN;
        sample.amount =
            asks ? call_ease_function(player, tween, fraction) : easing_apply(tween->easing, fraction);
        sample.seconds = fraction > 0 ? fraction * tween->playback.length / FLICKS_PER_SECOND : 0;
    }
    return sample;
}

void tween_write_fraction(const struct player *player, struct tween *tween, double fraction, bool exact) {
    struct sample sample = tween_sample_at(player, tween, fraction, exact);
    if (tween->can_write_fast && tween->has_taken_fields && sample.kind != SAMPLE_START &&
        !player_stopped(player) &&
        tween_write_fast(player->rt, tween, sample.amount, sample.push, sample.kind == SAMPLE_GOAL))
        return;
    tween_write(player, tween, sample);
}

void tween_read_start_values(const struct player *player, struct tween *tween) {
    if (!tween->has_unread) return;
    tween_write(player, tween, (struct sample){.kind = SAMPLE_NONE});
    tween->has_unread =
        false; /* A field whose path is missing stays unread, until a write finds the path again. */
}

void tween_apply_start(const struct player *player, struct tween *tween, bool calls_on_start) {
    if (tween->has_given && !tween->steps) tween_write(player, tween, (struct sample){.kind = SAMPLE_GIVEN});
    if (calls_on_start && tween->on_start) tween_call_callback(player, tween, tween->on_start);
}

/* ---- Plays and positions ---- */

static void write_moment(const struct player *player, struct tween *tween, struct moment moment,
                         bool at_very_end, enum play_mode mode) {
    if (tween->style == STYLE_NATIVE) {
        /* A host's ease function is not asked at the end of any play. */
        tween_write_fraction(player, tween, moment.fraction, moment.over);
        if (tween->native.on_update && !player_stopped(player))
            native_tween_call_on_update(player->rt, player->L, player->object);
    } else if (!tween->steps) {
        tween_write_fraction(player, tween, moment.fraction, at_very_end);
        tween_call_callback(player, tween, tween->on_update);
    } else if (moment.over && moment.fraction == 0) {
        steps_play_to(player, tween->steps, BEFORE_START, mode);
    } else {
        steps_play_to(player, tween->steps, flicks_round(moment.fraction * tween->playback.length), mode);
    }
}

static void write_end_of_play(const struct player *player, struct tween *tween, bool at_goal,
                              enum play_mode mode) {
    write_moment(player, tween, at_goal ? AT_GOAL : AT_START, false, mode);
}

static void end_play(const struct player *player, struct tween *tween, enum play_mode mode) {
    write_end_of_play(player, tween, !playback_is_return(&tween->playback, tween->play), mode);
    if (player_stopped(player)) return;
    tween->plays_done = tween->play + 1;
    if (!tween->on_loop || mode != MODE_PLAY) return;
    push_callback(player, tween, tween->on_loop);
    push_exact_number(player->L, tween->plays_done, true);
    lua_call(player->L, 2, 0);
}

/* Returns whether any callback would be called between the current play and the given one. */
static bool has_callbacks_on_way(const struct tween *tween, double play) {
    bool by_steps = tween->steps && tween->steps->has_callbacks;
    if (play >= tween->play) return by_steps || tween->on_loop;
    /* Going back through a play that returns passes its functions going forwards. A group may have such. */
    return by_steps && (tween->playback.yoyo || tween->steps->has_entangled);
}

/* Goes through each play on the way to another. `ended` is how many plays have ended at the new position.
 * Returns whether the caller has nothing left to write. */
static bool pass_plays(const struct player *player, struct tween *tween, double play, double ended,
                       enum play_mode mode) {
    bool written = false, restarts = tween->steps && !tween->playback.yoyo;
    struct guard *guard = &player->rt->vm.guard;
    while (!player_stopped(player)) {
        if (guard_must_stop(guard)) guard_stop(guard, player->L);
        if (tween->plays_done < ended && tween->plays_done <= tween->play) {
            end_play(player, tween, mode);
            written = true;
        } else if (tween->play < play) {
            tween->play++;
            if (restarts) write_end_of_play(player, tween, false, MODE_SEEK);
            written = false;
        } else if (tween->play > play) {
            write_end_of_play(player, tween, playback_is_return(&tween->playback, tween->play), mode);
            if (!player_stopped(player)) tween->play--;
            if (restarts) write_end_of_play(player, tween, true, MODE_SEEK);
        } else {
            tween->plays_done = ended;
            return written;
        }
    }
    return true;
}

/* Goes to another play, as pass_plays does, but leaves out the plays that nothing would notice. */
static NOINLINE bool change_play(const struct player *player, struct tween *tween, double play, double ended,
                                 enum play_mode mode) {
    if (mode == MODE_PLAY && has_callbacks_on_way(tween, play))
        return pass_plays(player, tween, play, ended, mode);
    struct steps *steps = tween->steps;
    double plays = play - tween->play;
    /* Other steps may have written over an entangled group, so its last plays must really write. */
    if (steps && (steps->is_entangled || steps->has_entangled) && plays && play < MOST_COUNTED_PLAYS) {
        double left_out = (plays < 0 ? -2 : 2) * floor(fmax(0, fabs(plays) - 2) / 2);
        tween->play += left_out;
        tween->plays_done += left_out;
        return pass_plays(player, tween, play, ended, MODE_SEEK);
    }
    /* The steps read their start values in the first play, so that play cannot be left out. An earlier play
     * is entered at its end, so that its functions are not passed going forwards. */
    if (steps && (plays < 0 ? steps->has_callbacks && !tween->playback.yoyo : plays > 0 && tween->play == 0))
        write_end_of_play(player, tween, true, MODE_SEEK);
    if (player_stopped(player)) return true;
    tween->play = play;
    tween->plays_done = ended;
    return false;
}

void tween_play_in_mode(const struct player *player, struct tween *tween, flicks position,
                        enum play_mode mode) {
    const struct playback *playback = &tween->playback;
    struct moment moment = position == BEFORE_START ? AT_START : playback_moment(playback, position);
    bool at_very_end = position == BEFORE_START || playback_is_very_end(playback, moment);
    tween->written_at = position;
    if (UNLIKELY(playback->loops > 1) && (tween->steps || tween->on_loop)) {
        double ended = moment.play + (moment.over && !at_very_end);
        if (change_play(player, tween, moment.play, ended, mode)) return;
    }
    write_moment(player, tween, moment, at_very_end, mode);
}

void tween_play_to(const struct player *player, flicks position) {
    struct tween *tween = tween_of(player->object);
    if (UNLIKELY(tween->steps) && tween->steps->restarts) {
        tween->steps->restarts = false;
        tween_play_in_mode(player, tween, BEFORE_START, MODE_SEEK);
        if (player_stopped(player)) return;
    }
    tween_play_in_mode(player, tween, position, MODE_PLAY);
}

void tween_seek_to(const struct player *player, flicks position) {
    struct tween *tween = tween_of(player->object);
    struct steps *steps = tween->steps;
    if (steps) {
        steps_forget_writes(steps);
        steps->restarts = position == 0 && steps->has_callbacks;
        /* Undoing a step of a repeated group gives the values of its first play, so this starts over. */
        if (steps->has_entangled && position < tween->written_at)
            tween_play_in_mode(player, tween, BEFORE_START, MODE_SEEK);
        if (player_stopped(player)) return;
    }
    tween_play_in_mode(player, tween, position, MODE_SEEK);
}

void tween_begin_first_steps(const struct player *player) {
    steps_play_to(player, tween_of(player->object)->steps, 0, MODE_START);
}

static void show_step(void *player, struct tween *tween) {
    if (tween->has_given && !tween->steps) tween_write(player, tween, (struct sample){.kind = SAMPLE_SHOWN});
}

void tween_show(const struct player *player) {
    struct tween *tween = tween_of(player->object);
    show_step((void *)player, tween);
    if (tween->steps) steps_visit(tween->steps, show_step, (void *)player);
}

void tween_read_start(const struct player *player) {
    tween_read_start_values(player, tween_of(player->object));
    if (UNLIKELY(tween_of(player->object)->is_spring)) spring_inherit(player);
}

/* Returns the time at which the tween ends, and marks its node as endless if there is none. */
static flicks find_end(struct node *node, const struct tween *tween) {
    flicks end = playback_end(&tween->playback);
    node->flags = (uint8_t)(end == FLICKS_NEVER ? node->flags | NODE_ENDLESS : node->flags & ~NODE_ENDLESS);
    return end;
}

void tween_begin(const struct player *player) {
    struct tween *tween = tween_of(player->object);
    struct node *node = &player->object->node;
    tween_read_start(player);
    if (!node_is_active(node) || tween->begun) return;
    tween->begun = true;
    if (UNLIKELY(tween->is_spring)) spring_find_length(tween);
    if (tween->delayed) node->woke_at = 0;
    if (tween->delayed || tween->is_spring) node->deadline = find_end(node, tween);
    tween->delayed = false;
    tween_take_fields(player->rt, player->L, tween);
    tween_update_can_move_fast(tween);
    tween_apply_start(player, tween, true);
}

/* ---- Running and scheduling ---- */

struct protected_action {
    struct corort *rt;
    void (*action)(const struct player *player);
};

static int call_action(lua_State *L) {
    const struct protected_action *call = vm_take_context(L);
    struct player player = player_begin(call->rt, L, call->rt->context.self);
    call->action(&player);
    return 0;
}

NOINLINE void tween_run_action(struct corort *rt, lua_State *L, struct object *object,
                               void (*action)(const struct player *player)) {
    object_pin(object);
    if (tween_of(object)->style == STYLE_NATIVE) { /* A native tween cannot raise. */
        struct player player = player_begin(rt, L, object);
        action(&player);
    } else if (!turn_call_c_function(rt, L, object, call_action, &(struct protected_action){rt, action}, 0)) {
        object_fail(rt, L, object);
    }
    object_unpin(rt, object);
}

void tween_schedule(struct corort *rt, struct object *object) {
    struct node *node = &object->node;
    const struct tween *tween = tween_of(object);
    flicks end = find_end(node, tween);
    if (UNLIKELY(tween->delayed) && !tween->playback.backward) {
        wait_cancel(node);
        wait_until(&rt->scheduler, node, node->measure, tween->playback.origin);
        return;
    }
    if (UNLIKELY(node->location == LOCATION_ASLEEP)) wait_cancel(node);
    node->deadline = end;
    if (node->location == LOCATION_NOWHERE) wait_to_move(&rt->scheduler, node);
}

void tween_arrive(struct corort *rt, lua_State *L, struct object *object) {
    tween_link_of(object)->handle->handle.head = HEAD_TRUE;
    node_end(&rt->scheduler, &object->node, STATUS_DONE);
    object_settle(rt, L, object);
}
