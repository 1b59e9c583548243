#include "lua/kinds/tween/tween.h"

#include "core/tree.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/handle_table.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"

enum manner {
    MANNER_PLAY,
    MANNER_SEEK, /* calls nothing */
    MANNER_OPEN, /* at the call: stops before a function or an end */
};

static const struct moment AT_START = {.fraction = 0, .over = true}, AT_GOAL = {.fraction = 1, .over = true};

static void play_any(const struct player *player, struct tween *tween, flicks position, enum manner manner);

/* One that has no target gives its handle. */
static void push_callback(const struct player *player, const struct tween *tween, anchor callback) {
    anchor_push(&player->rt->anchors, player->L, callback);
    if (tween->style == STYLE_VALUE || tween->style == STYLE_SEQUENCE)
        object_push_handle(player->rt, player->L, player->object);
    else
        anchor_push(&player->rt->anchors, player->L, tween->target);
}

static NOINLINE void call_back(const struct player *player, const struct tween *tween, anchor callback) {
    if (!callback || player_stopped(player)) return;
    push_callback(player, tween, callback);
    lua_call(player->L, 1, 0);
}

static double ease_fraction(const struct player *player, const struct tween *tween, double fraction) {
    if (tween->style == STYLE_NATIVE && tween->native.ease_function)
        return tween->native.ease_function(tween->native.callbacks->user, fraction);
    if (!tween->ease_function) return easing_apply(tween->easing, fraction);
    anchor_push(&player->rt->anchors, player->L, tween->ease_function);
    return tween_ask_easing(player->rt, player->L, tween, fraction);
}

/* At the very end, values are exact whatever an ease function says. */
static void write_fields(const struct player *player, struct tween *tween, double fraction,
                         bool at_very_end) {
    struct pose pose = {.kind = fraction == 1 ? POSE_GOAL : POSE_FROM};
    if (!at_very_end &&
        (tween->ease_function || tween->style == STYLE_NATIVE || (fraction > 0 && fraction < 1))) {
        pose.kind = POSE_BETWEEN;
        pose.amount = ease_fraction(player, tween, fraction);
        pose.seconds = fraction > 0 ? fraction * tween->playback.length / FLICKS_PER_SECOND : 0;
    }
    if (tween->can_write_fast && tween->gripping && pose.kind != POSE_FROM && !player_stopped(player) &&
        tween_write_fast(player->rt, tween, pose.amount, pose.kind == POSE_GOAL))
        return;
    tween_strike_pose(player, tween, pose);
}

static bool is_very_end(const struct playback *playback, struct moment moment) {
    return moment.over && moment.play + 1 >= playback->loops;
}

static void read_starts(const struct player *player, struct tween *tween) {
    if (!tween->has_unread) return;
    tween_strike_pose(player, tween, (struct pose){.kind = POSE_NONE});
    tween->has_unread = false; /* a field whose path is missing is read when that is back */
}

static void set_out(const struct player *player, struct tween *tween, bool aloud) {
    if (tween->has_given) tween_strike_pose(player, tween, (struct pose){.kind = POSE_GIVEN});
    if (aloud && tween->on_start) call_back(player, tween, tween->on_start);
}

/* Steps */

static struct step *step_of_link(struct list *link) {
    return CONTAINER_OF(link, struct step, playing);
}

static bool begins_before(const struct step *a, const struct step *b) {
    return a->begins != b->begins ? a->begins < b->begins : a < b;
}

/* The later of two writes last. Going forwards a step joins at the end, and going backwards mostly in front.
 */
static void join_playing(struct steps *steps, struct step *step) {
    struct list *head = &steps->playing, *after = head->prev;
    if (!list_empty(head) && begins_before(step, step_of_link(head->next))) after = head;
    while (after != head && begins_before(step, step_of_link(after))) after = after->prev;
    list_prepend(after, &step->playing);
}

/* NOLINTBEGIN(misc-no-recursion): a step has no steps */
/* The later of two steps writes last. So one that has not moved writes again, unheard, if another has written
 * since. */
static void show_playing(const struct player *player, struct steps *steps, flicks time, enum manner manner) {
    bool overwritten = steps->overwritten;
    if (steps->shown == time && !overwritten) return;
    steps->shown = time;
    steps->overwritten = false;
    for (struct list *link = steps->playing.next; link != &steps->playing; link = link->next) {
        struct tween *tween = step_of_link(link)->tween;
        flicks position = playback_position(&tween->playback, time);
        if (position != tween->shown) {
            play_any(player, tween, position, manner);
            overwritten = true;
        } else if (overwritten) {
            struct moment moment = playback_moment(&tween->playback, position);
            write_fields(player, tween, moment.fraction, is_very_end(&tween->playback, moment));
        }
        if (player_stopped(player)) return;
    }
}

static void leave_step(const struct player *player, struct step *step) {
    list_remove(&step->playing);
    tween_let_go(player->rt, step->tween);
}

static void enter_step(const struct player *player, struct steps *steps, struct step *step,
                       enum manner manner) {
    join_playing(steps, step);
    step->tween->shown = 0;
    step->tween->play = step->tween->plays_done = 0;
    read_starts(player, step->tween);
    if (!object_is_active(player->object) || list_empty(&step->playing)) return;
    tween_take_fields(player->rt, player->L, step->tween);
    set_out(player, step->tween, manner == MANNER_PLAY || manner == MANNER_OPEN);
}

/* Whatever a script may see or a step may read is first put as it is at the cue's time. A cue counts as
 * passed before its scripts run if they are not to run twice, and after them if they are not to be missed. */
static void pass_cue(const struct player *player, struct steps *steps, enum manner manner) {
    const struct cue *cue = &steps->cues[steps->passed];
    struct step *step = cue->step;
    struct tween *tween = step->tween;
    if (cue->ends) {
        flicks total = playback_total(&tween->playback);
        if (tween->shown != total || !total) play_any(player, tween, total, manner);
    } else if (tween ? tween->has_unread || tween->has_given || tween->on_start : manner == MANNER_PLAY) {
        show_playing(player, steps, cue->at, manner);
    }
    if (player_stopped(player)) return;
    steps->passed++;
    if (cue->ends) {
        leave_step(player, step);
        steps->overwritten = !list_empty(&steps->playing);
    } else if (tween) {
        enter_step(player, steps, step, manner);
    } else if (manner == MANNER_PLAY) {
        anchor_push(&player->rt->anchors, player->L, step->call);
        lua_call(player->L, 0, 0);
    }
}

static void unpass_cue(const struct player *player, struct steps *steps) {
    const struct cue *cue = &steps->cues[steps->passed - 1];
    struct tween *tween = cue->step->tween;
    steps->shown = NOT_SHOWN;
    if (tween && !cue->ends) {
        tween->shown = BEFORE_START;
        tween_strike_pose(player, tween, (struct pose){.kind = POSE_PRIOR});
        call_back(player, tween, tween->on_update);
        if (player_stopped(player)) return;
        leave_step(player, cue->step);
    }
    steps->passed--;
    if (!cue->ends) return;
    join_playing(steps, cue->step);
    tween_take_fields(player->rt, player->L, tween);
}

static bool is_reached(const struct cue *cue, flicks time) {
    return time != BEFORE_START && cue->at <= time + FLICKS_TOLERANCE;
}

static bool stops_before(const struct cue *cue, enum manner manner) {
    return manner == MANNER_OPEN && (!cue->step->tween || cue->ends);
}

static void show_steps(const struct player *player, struct steps *steps, flicks time, enum manner manner) {
    while (!player_stopped(player) && steps->passed && !is_reached(&steps->cues[steps->passed - 1], time))
        unpass_cue(player, steps);
    while (!player_stopped(player) && steps->passed < steps->cue_count &&
           is_reached(&steps->cues[steps->passed], time) &&
           !stops_before(&steps->cues[steps->passed], manner))
        pass_cue(player, steps, manner);
    if (!player_stopped(player)) show_playing(player, steps, time, manner);
}

/* Plays */

static void show_moment(const struct player *player, struct tween *tween, struct moment moment,
                        bool at_very_end, enum manner manner) {
    if (tween->style == STYLE_NATIVE) {
        write_fields(player, tween, moment.fraction, moment.over);
        if (tween->native.on_update && !player_stopped(player))
            native_tween_call_on_update(player->rt, player->L, player->object);
    } else if (!tween->steps) {
        write_fields(player, tween, moment.fraction, at_very_end);
        call_back(player, tween, tween->on_update);
    } else if (moment.over && moment.fraction == 0) {
        show_steps(player, tween->steps, BEFORE_START, manner);
    } else {
        show_steps(player, tween->steps, flicks_round(moment.fraction * tween->playback.length), manner);
    }
}

static void show_edge(const struct player *player, struct tween *tween, bool at_goal, enum manner manner) {
    show_moment(player, tween, at_goal ? AT_GOAL : AT_START, false, manner);
}

static void end_play(const struct player *player, struct tween *tween) {
    show_edge(player, tween, !playback_is_return(&tween->playback, tween->play), MANNER_PLAY);
    if (player_stopped(player)) return;
    tween->plays_done = tween->play + 1;
    if (!tween->on_loop) return;
    push_callback(player, tween, tween->on_loop);
    push_exact_number(player->L, tween->plays_done, true);
    lua_call(player->L, 2, 0);
}

/* Whether a script would be called between the present play and that one. */
static bool is_way_heard(const struct tween *tween, double play) {
    bool by_steps = tween->steps && tween->steps->calls_back;
    return play >= tween->play ? by_steps || tween->on_loop : by_steps && tween->playback.yoyo;
}

/* Goes to another play, one at a time if a script could tell. `ended` is how many lie
 * behind it. Returns whether there is nothing left to show. */
static NOINLINE bool change_play(const struct player *player, struct tween *tween, double play, double ended,
                                 enum manner manner) {
    if (manner != MANNER_PLAY || !is_way_heard(tween, play)) {
        /* In any later play, all steps have read their start values. */
        if (tween->steps && tween->play == 0 && play > 0) show_edge(player, tween, true, MANNER_SEEK);
        if (player_stopped(player)) return true;
        tween->play = play;
        tween->plays_done = ended;
        return false;
    }
    bool shown = false;
    struct guard *guard = &player->rt->vm.guard;
    while (!player_stopped(player)) {
        if (guard_must_stop(guard)) guard_stop(guard, player->L);
        if (tween->plays_done < ended && tween->plays_done <= tween->play) {
            end_play(player, tween);
            shown = true;
        } else if (tween->play < play) {
            tween->play++;
            if (tween->steps && !tween->playback.yoyo) show_edge(player, tween, false, MANNER_SEEK);
            shown = false;
        } else if (tween->play > play) {
            show_edge(player, tween, playback_is_return(&tween->playback, tween->play), MANNER_PLAY);
            if (!player_stopped(player)) tween->play--;
        } else {
            tween->plays_done = ended;
            return shown;
        }
    }
    return true;
}

static void play_any(const struct player *player, struct tween *tween, flicks position, enum manner manner) {
    const struct playback *playback = &tween->playback;
    struct moment moment = position == BEFORE_START ? AT_START : playback_moment(playback, position);
    bool at_very_end = position == BEFORE_START || is_very_end(playback, moment);
    tween->shown = position;
    if (UNLIKELY(playback->loops > 1) && (tween->steps || tween->on_loop)) {
        double ended = moment.play + (moment.over && !at_very_end);
        if (change_play(player, tween, moment.play, ended, manner)) return;
    }
    show_moment(player, tween, moment, at_very_end, manner);
}
/* NOLINTEND(misc-no-recursion) */

void tween_play_to(const struct player *player, flicks position) {
    struct tween *tween = tween_of(player->object);
    if (UNLIKELY(tween->steps) && tween->steps->restarts) {
        tween->steps->restarts = false;
        play_any(player, tween, BEFORE_START, MANNER_SEEK);
        if (player_stopped(player)) return;
    }
    play_any(player, tween, position, MANNER_PLAY);
}

void tween_seek_to(const struct player *player, flicks position) {
    struct tween *tween = tween_of(player->object);
    struct steps *steps = tween->steps;
    if (steps) {
        /* A seek writes, even if it goes nowhere. */
        steps->shown = NOT_SHOWN;
        for (struct list *link = steps->playing.next; link != &steps->playing; link = link->next)
            step_of_link(link)->tween->shown = NOT_SHOWN;
        steps->restarts = position == 0 && steps->calls_back;
    }
    play_any(player, tween, position, MANNER_SEEK);
}

void tween_open_steps(const struct player *player) {
    show_steps(player, tween_of(player->object)->steps, 0, MANNER_OPEN);
}

void tween_begin(const struct player *player) {
    struct tween *tween = tween_of(player->object);
    struct node *node = &player->object->node;
    read_starts(player, tween);
    if (!node_is_active(node) || tween->begun) return;
    tween->begun = true;
    if (tween->delayed) {
        tween->delayed = false;
        node->deadline = playback_end(&tween->playback);
        node->woke_at = 0;
    }
    tween_take_fields(player->rt, player->L, tween);
    tween_choose_path(tween);
    set_out(player, tween, true);
}

struct protected_action {
    struct corort *rt;
    void (*action)(const struct player *player);
};

static int call_action(lua_State *L) {
    const struct protected_action *call = vm_take_context(L);
    struct player player = player_for(call->rt, L, call->rt->context.self);
    call->action(&player);
    return 0;
}

NOINLINE void tween_run(struct corort *rt, lua_State *L, struct object *object,
                        void (*action)(const struct player *player)) {
    object_pin(object);
    if (tween_of(object)->style == STYLE_NATIVE) {
        struct player player = player_for(rt, L, object);
        action(&player);
    } else if (!turn_protect(rt, L, object, call_action, &(struct protected_action){rt, action}, 0)) {
        object_fail(rt, L, object);
    }
    object_unpin(rt, object);
}

void tween_schedule(struct corort *rt, struct object *object) {
    struct node *node = &object->node;
    const struct tween *tween = tween_of(object);
    flicks end = playback_end(&tween->playback);
    node->flags = (uint8_t)(end == FLICKS_NEVER ? node->flags | NODE_ENDLESS : node->flags & ~NODE_ENDLESS);
    if (UNLIKELY(tween->delayed) && !tween->playback.backward) {
        wait_cancel(node);
        wait_until(&rt->scheduler, node, node->measure, tween->playback.origin);
        return;
    }
    if (UNLIKELY(node->place == PLACE_ASLEEP)) wait_cancel(node);
    node->deadline = end;
    if (node->place == PLACE_NOWHERE) wait_to_move(&rt->scheduler, node);
}

void tween_arrive(struct corort *rt, lua_State *L, struct object *object) {
    tween_link_of(object)->handle->handle.head = HEAD_TRUE;
    node_end(&rt->scheduler, &object->node, STATUS_DONE);
    object_settle(rt, L, object);
}
