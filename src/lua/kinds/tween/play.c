/* Playing a tween to a position. A frame, a skip, seek and finish all come here, so they agree.
 *
 * A sequence keeps the beginnings and ends of its steps as cues, in order of time. It passes each cue on the
 * way forwards and undoes each on the way back. So its values do not depend on the size of the frames, and a
 * frame costs only the steps that are playing. */
#include "lua/kinds/tween/tween.h"

#include "lua/runtime/ending.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "scheduler/tree.h"

#include <math.h>

/* Beyond this, adding 1 to a double may not change it. */
#define MOST_COUNTED_PLAYS 0x1p52

enum play_mode {
    MODE_PLAY,  /* Every callback on the way is called. */
    MODE_SEEK,  /* The functions of a sequence, on_start and on_loop are skipped. */
    MODE_START, /* A new sequence begins its first steps, but stops before a function or the end of a step. */
};

static const struct moment AT_START = {.fraction = 0, .over = true}, AT_GOAL = {.fraction = 1, .over = true};

static void play_to_position(const struct player *player, struct tween *tween, flicks position,
                             enum play_mode mode);

/* Pushes a callback and its first argument, which is the handle if the tween has no target. */
static void push_callback(const struct player *player, const struct tween *tween, anchor callback) {
    anchor_push(&player->rt->anchors, player->L, callback);
    if (tween->style == STYLE_VALUE || tween->style == STYLE_SEQUENCE)
        object_push_handle(player->rt, player->L, player->object);
    else
        anchor_push(&player->rt->anchors, player->L, tween->target);
}

static NOINLINE void call_callback(const struct player *player, const struct tween *tween, anchor callback) {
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

/* With `exact`, the fraction is 0 or 1, and no ease function is asked: a tween must end exactly at its goals.
 */
static NOINLINE struct sample sample_at(const struct player *player, const struct tween *tween,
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

static void write_fields(const struct player *player, struct tween *tween, double fraction, bool exact) {
    struct sample sample = sample_at(player, tween, fraction, exact);
    if (tween->can_write_fast && tween->has_taken_fields && sample.kind != SAMPLE_START &&
        !player_stopped(player) &&
        tween_write_fast(player->rt, tween, sample.amount, sample.push, sample.kind == SAMPLE_GOAL))
        return;
    tween_write(player, tween, sample);
}

static bool is_very_end(const struct playback *playback, struct moment moment) {
    return moment.over && moment.play + 1 >= playback->loops;
}

static void read_start_values(const struct player *player, struct tween *tween) {
    if (!tween->has_unread) return;
    tween_write(player, tween, (struct sample){.kind = SAMPLE_NONE});
    tween->has_unread =
        false; /* A field whose path is missing stays unread, until a write finds the path again. */
}

/* Writes the values of the option `from`, and perhaps calls on_start. */
static void apply_start(const struct player *player, struct tween *tween, bool calls_on_start) {
    if (tween->has_given && !tween->steps) tween_write(player, tween, (struct sample){.kind = SAMPLE_GIVEN});
    if (calls_on_start && tween->on_start) call_callback(player, tween, tween->on_start);
}

/* ---- The steps of a sequence ---- */

static bool begins_before(struct list *first, struct list *second) {
    const struct step *a = step_of_link(first), *b = step_of_link(second);
    return a->begins != b->begins ? a->begins < b->begins : a < b;
}

/* Puts the playing steps back in the order in which they begin, in their list and in the index. */
static NOINLINE void sort_playing(const struct player *player, struct steps *steps) {
    list_sort(&steps->playing, begins_before);
    steps->not_plain = 0;
    for (struct list *link = steps->playing.next; link != &steps->playing; link = link->next) {
        struct step *step = step_of_link(link);
        tween_index_add_taken(player->rt, step->tween);
        step->is_plain = tween_is_plain(player, step->tween);
        steps->not_plain += !step->is_plain;
    }
    steps->out_of_order = false;
}

/* Returns the time among a group's steps that is nearest to a position, without leaving its current play. */
static NOINLINE flicks time_in_play(const struct tween *group, flicks position) {
    struct moment moment = playback_moment(&group->playback, position);
    if (moment.play != group->play)
        moment.fraction = (moment.play > group->play) != playback_is_return(&group->playback, group->play);
    return flicks_round(moment.fraction * group->playback.length);
}

/* Where two steps move one field, the later must write last. So once any step has written, each later one
 * writes too, even if it has not moved. It then calls no on_update. This passes no cue of an entangled group.
 */
static NOINLINE void write_playing_steps(const struct player *player, struct steps *steps, flicks time,
                                         enum play_mode mode) {
    bool overwritten = steps->overwritten;
    if (steps->written_at == time && !overwritten) return;
    steps->written_at = time;
    steps->overwritten = false;
    for (struct list *link = steps->playing.next; link != &steps->playing; link = link->next) {
        struct tween *tween = step_of_link(link)->tween;
        flicks position = playback_position(&tween->playback, time);
        if (UNLIKELY(tween->steps) && tween->steps->is_entangled) {
            tween->steps->overwritten |= overwritten;
            write_playing_steps(player, tween->steps, time_in_play(tween, position), mode);
            overwritten = true;
        } else if (position != tween->written_at || tween->steps) {
            play_to_position(player, tween, position, mode);
            overwritten = true;
        } else if (overwritten) {
            struct moment moment = playback_moment(&tween->playback, position);
            write_fields(player, tween, moment.fraction, is_very_end(&tween->playback, moment));
        }
        if (player_stopped(player)) return;
    }
}

/* Gives a plain step the start values that the playing steps would write at `time`. Having them all write at
 * each beginning would cost the square of their number. */
static NOINLINE void read_from_playing_steps(const struct player *player, struct tween *tween, flicks time) {
    for (uint32_t i = 0; i < tween->field_count && !player_stopped(player); i++) {
        const struct tween_field *field = &tween->fields[i];
        if (!field->unread || field->lost || field->form == FORM_BRANCH) continue;
        const struct index_entry *holder = tween_find_holder(player->rt, tween, i);
        if (!holder || holder->tween->object != tween->object || holder->tween->within != tween->within)
            continue;
        const struct playback *playback = &holder->tween->playback;
        struct moment moment = playback_moment(playback, playback_position(playback, time));
        struct sample sample =
            sample_at(player, holder->tween, moment.fraction, is_very_end(playback, moment));
        /* An ease function may have moved the sequence, and so have read the field. */
        if (field->unread) tween_set_start_value_from(player, tween, i, holder, sample);
    }
}

/* Sees that a step which is about to begin, and any script that it runs, finds the values of its own time. */
static void prepare_step(const struct player *player, struct steps *steps, struct step *step,
                         enum play_mode mode) {
    struct tween *tween = step->tween;
    bool calls = tween->on_start && mode != MODE_SEEK;
    step->is_plain = tween_is_plain(player, tween);
    if (tween->steps ? step->is_plain : !tween->has_unread && !tween->has_given && !calls) return;
    if (calls || !step->is_plain || steps->not_plain)
        write_playing_steps(player, steps, step->begins, mode);
    else if (!list_empty(&steps->playing) && (steps->written_at != step->begins || steps->overwritten))
        read_from_playing_steps(player, tween, step->begins);
}

static void leave_step(const struct player *player, struct steps *steps, struct step *step) {
    steps->not_plain -= !step->is_plain;
    list_remove(&step->playing);
    tween_release_fields(player->rt, step->tween);
}

static bool has_instant_plays(const struct tween *tween) {
    return !tween->playback.length && tween->playback.loop_delay;
}

static void enter_step(const struct player *player, struct steps *steps, struct step *step,
                       enum play_mode mode) {
    list_append(&steps->playing, &step->playing);
    steps->not_plain += !step->is_plain;
    step->tween->written_at = 0;
    step->tween->play = step->tween->plays_done = 0;
    if (step->tween->steps) {
        steps->overwritten |= steps->playing.next != steps->playing.prev;
        play_to_position(player, step->tween, 0, mode);
        return;
    }
    /* At position 0 the fields usually have their values already. They do not if the first play takes no
     * time, or if the step's group repeats after another step has written. */
    if (UNLIKELY(steps->is_entangled || has_instant_plays(step->tween)) && mode != MODE_START)
        steps->written_at = step->tween->written_at = NOT_WRITTEN;
    read_start_values(player, step->tween);
    if (!object_is_active(player->object) || list_empty(&step->playing)) return;
    tween_take_fields(player->rt, player->L, step->tween);
    apply_start(player, step->tween, mode == MODE_PLAY || mode == MODE_START);
}

/* Plays the next cue. A script that runs and a step that reads find the values of the cue's time, so the size
 * of a frame makes no difference.
 *
 * A script may seek, and so stop this player. An end counts as passed only after its last write, so that the
 * write is never missed. A beginning counts before its scripts run, so that they never run twice. */
static void pass_cue(const struct player *player, struct steps *steps, enum play_mode mode) {
    const struct cue *cue = &steps->cues[steps->passed];
    struct step *step = cue->step;
    struct tween *tween = step->tween;
    if (cue->ends) {
        flicks total = playback_total(&tween->playback);
        if (tween->written_at != total || !total) play_to_position(player, tween, total, mode);
    } else if (tween) {
        prepare_step(player, steps, step, mode);
    } else if (mode == MODE_PLAY) {
        write_playing_steps(player, steps, cue->at, mode);
    }
    if (player_stopped(player)) return;
    steps->passed++;
    if (cue->ends) {
        leave_step(player, steps, step);
        steps->overwritten = !list_empty(&steps->playing);
    } else if (tween) {
        enter_step(player, steps, step, mode);
    } else if (mode == MODE_PLAY) {
        anchor_push(&player->rt->anchors, player->L, step->call);
        lua_call(player->L, 0, 0);
    }
}

/* Undoes the last cue that was passed. Going back past the beginning of a step puts back the values that the
 * step found. */
static NOINLINE void undo_cue(const struct player *player, struct steps *steps, enum play_mode mode) {
    const struct cue *cue = &steps->cues[steps->passed - 1];
    struct tween *tween = cue->step->tween;
    steps->written_at = NOT_WRITTEN;
    if (tween && !cue->ends) {
        tween->written_at = BEFORE_START;
        if (tween->steps)
            play_to_position(player, tween, BEFORE_START, mode);
        else
            tween_write(player, tween, (struct sample){.kind = SAMPLE_ORIGINAL});
        call_callback(player, tween, tween->on_update);
        if (player_stopped(player)) return;
        leave_step(player, steps, cue->step);
    }
    steps->passed--;
    if (!cue->ends) return;
    list_append(&steps->playing, &cue->step->playing);
    steps->out_of_order = true;
    tween_take_fields(player->rt, player->L, tween);
}

/* ---- Entangled groups ---- */

static flicks nearest_event(const struct steps *steps, flicks time);

/* Returns the next position, in that direction, at which a group passes a cue at any depth or changes its
 * play. */
static flicks next_event(const struct tween *group, bool forward) {
    const struct playback *playback = &group->playback;
    const struct steps *steps = group->steps;
    bool is_return = playback_is_return(playback, group->play);
    flicks cue = forward == is_return               ? (steps->passed ? steps->cues[steps->passed - 1].at : 0)
                 : steps->passed < steps->cue_count ? steps->cues[steps->passed].at
                                                    : flicks_round(playback->length);
    double time = (double)nearest_event(steps, cue), period = playback->length + playback->loop_delay;
    double elapsed = is_return ? playback->length - time : time;
    flicks position = flicks_round(group->play * period + elapsed);
    if (forward && position <= group->written_at && elapsed + FLICKS_TOLERANCE >= playback->length)
        position = flicks_round((group->play + 1) * period);
    /* Undoing a cue and beginning a play happen only beyond the tolerance. */
    if (forward ? position > group->written_at : position < group->written_at) return position;
    return group->written_at + (forward ? 2 : -2) * (flicks)FLICKS_TOLERANCE;
}

/* Returns the step's group if that is entangled and is not yet where it should be at `time`, or else NULL. */
static struct tween *group_to_play(struct list *link, flicks time) {
    struct tween *tween = step_of_link(link)->tween;
    if (!tween->steps || !tween->steps->is_entangled) return NULL;
    return playback_position(&tween->playback, time) != tween->written_at ? tween : NULL;
}

/* Returns the first event of a playing group on the way to `time`, or else `time`. */
static NOINLINE flicks nearest_event(const struct steps *steps, flicks time) {
    for (struct list *link = steps->playing.next; steps->has_entangled && link != &steps->playing;
         link = link->next) {
        const struct tween *group = group_to_play(link, time);
        if (!group) continue;
        bool forward = playback_position(&group->playback, time) > group->written_at;
        flicks event = group->playback.origin + next_event(group, forward);
        if (forward ? event < time : event > time) time = event;
    }
    return time;
}

static bool goes_back(const struct steps *steps, flicks time) {
    for (struct list *link = steps->playing.next; link != &steps->playing; link = link->next) {
        const struct tween *group = group_to_play(link, time);
        if (group) return playback_position(&group->playback, time) < group->written_at;
    }
    return false;
}

/* Plays the entangled groups to a time. While other steps are playing, it stops at each of their events, and
 * has all steps write first. So everything happens in order of time, however long the frame is. */
static NOINLINE void play_groups_to(const struct player *player, struct steps *steps, flicks time,
                                    enum play_mode mode) {
    struct guard *guard = &player->rt->vm.guard;
    if (steps->out_of_order) sort_playing(player, steps);
    bool is_alone = steps->playing.next == steps->playing.prev;
    for (bool arrived = !steps->not_plain; !arrived && !player_stopped(player);) {
        if (guard_must_stop(guard)) guard_stop(guard, player->L);
        flicks stop = is_alone ? time : nearest_event(steps, time);
        if (!is_alone) write_playing_steps(player, steps, stop, mode);
        /* What happens at one moment must be undone in the opposite order. */
        bool back = goes_back(steps, stop);
        for (struct list *link = &steps->playing;
             !player_stopped(player) && (link = back ? link->prev : link->next) != &steps->playing;) {
            struct tween *group = group_to_play(link, stop);
            if (!group) continue;
            play_to_position(player, group, playback_position(&group->playback, stop), mode);
            steps->overwritten |= !is_alone;
        }
        arrived = stop == time;
    }
}

/* ---- Playing the steps to a time ---- */

static bool is_reached(const struct cue *cue, flicks time) {
    return time != BEFORE_START && cue->at <= time + FLICKS_TOLERANCE;
}

static NOINLINE bool stops_before(const struct cue *cue) {
    const struct tween *tween = cue->step->tween;
    if (!tween || cue->ends || has_instant_plays(tween)) return true;
    const struct steps *group = tween->steps;
    for (uint32_t i = 0; group && i < group->cue_count && is_reached(&group->cues[i], 0); i++)
        if (stops_before(&group->cues[i])) return true;
    return false;
}

/* Brings the groups to a time at which something else is about to happen. Returns whether the player may go
 * on. */
static bool catch_up(const struct player *player, struct steps *steps, flicks time, enum play_mode mode) {
    if (UNLIKELY(steps->has_entangled) && !player_stopped(player)) play_groups_to(player, steps, time, mode);
    return !player_stopped(player);
}

static void play_steps_to(const struct player *player, struct steps *steps, flicks time,
                          enum play_mode mode) {
    while (steps->passed && !is_reached(&steps->cues[steps->passed - 1], time) &&
           catch_up(player, steps, steps->cues[steps->passed - 1].at, mode))
        undo_cue(player, steps, mode);
    if (UNLIKELY(steps->out_of_order) && !player_stopped(player)) sort_playing(player, steps);
    while (steps->passed < steps->cue_count && is_reached(&steps->cues[steps->passed], time) &&
           (mode != MODE_START || !stops_before(&steps->cues[steps->passed])) &&
           catch_up(player, steps, steps->cues[steps->passed].at, mode))
        pass_cue(player, steps, mode);
    if (catch_up(player, steps, time, mode)) write_playing_steps(player, steps, time, mode);
}

/* ---- Plays and positions ---- */

static void write_moment(const struct player *player, struct tween *tween, struct moment moment,
                         bool at_very_end, enum play_mode mode) {
    if (tween->style == STYLE_NATIVE) {
        /* A host's ease function is not asked at the end of any play. */
        write_fields(player, tween, moment.fraction, moment.over);
        if (tween->native.on_update && !player_stopped(player))
            native_tween_call_on_update(player->rt, player->L, player->object);
    } else if (!tween->steps) {
        write_fields(player, tween, moment.fraction, at_very_end);
        call_callback(player, tween, tween->on_update);
    } else if (moment.over && moment.fraction == 0) {
        play_steps_to(player, tween->steps, BEFORE_START, mode);
    } else {
        play_steps_to(player, tween->steps, flicks_round(moment.fraction * tween->playback.length), mode);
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
        double left_out = copysign(2 * floor(fmax(0, fabs(plays) - 2) / 2), plays);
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

static void play_to_position(const struct player *player, struct tween *tween, flicks position,
                             enum play_mode mode) {
    const struct playback *playback = &tween->playback;
    struct moment moment = position == BEFORE_START ? AT_START : playback_moment(playback, position);
    bool at_very_end = position == BEFORE_START || is_very_end(playback, moment);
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
        play_to_position(player, tween, BEFORE_START, MODE_SEEK);
        if (player_stopped(player)) return;
    }
    play_to_position(player, tween, position, MODE_PLAY);
}

/* A seek always writes, even if the position is the same. */
static NOINLINE void forget_writes(struct steps *steps) {
    steps->written_at = NOT_WRITTEN;
    for (struct list *link = steps->playing.next; link != &steps->playing; link = link->next) {
        struct tween *tween = step_of_link(link)->tween;
        if (tween->steps)
            forget_writes(tween->steps);
        else
            tween->written_at = NOT_WRITTEN;
    }
}

void tween_seek_to(const struct player *player, flicks position) {
    struct tween *tween = tween_of(player->object);
    struct steps *steps = tween->steps;
    if (steps) {
        forget_writes(steps);
        steps->restarts = position == 0 && steps->has_callbacks;
        /* Undoing a step of a repeated group gives the values of its first play, so this starts over. */
        if (steps->has_entangled && position < tween->written_at)
            play_to_position(player, tween, BEFORE_START, MODE_SEEK);
        if (player_stopped(player)) return;
    }
    play_to_position(player, tween, position, MODE_SEEK);
}

void tween_begin_first_steps(const struct player *player) {
    play_steps_to(player, tween_of(player->object)->steps, 0, MODE_START);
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
    read_start_values(player, tween_of(player->object));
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
    apply_start(player, tween, true);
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
