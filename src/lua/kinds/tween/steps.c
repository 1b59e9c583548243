/* Playing the steps of a sequence to a time within one of its plays.
 *
 * A sequence keeps the beginnings and ends of its steps as cues, in order of time. It passes each cue on the
 * way forwards and undoes each on the way back. So its values do not depend on the size of the frames, and a
 * frame costs only the steps that are playing. */
#include "lua/kinds/tween/tween.h"

/* ---- Cues ---- */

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
            tween_play_in_mode(player, tween, position, mode);
            overwritten = true;
        } else if (overwritten) {
            struct moment moment = playback_moment(&tween->playback, position);
            tween_write_fraction(player, tween, moment.fraction,
                                 playback_is_very_end(&tween->playback, moment));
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
            tween_sample_at(player, holder->tween, moment.fraction, playback_is_very_end(playback, moment));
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

static bool is_reached(const struct cue *cue, flicks time) {
    return time != BEFORE_START && cue->at <= time + FLICKS_TOLERANCE;
}

/* Returns whether more happens at a cue than that steps begin. */
static NOINLINE bool does_at_once(const struct cue *cue) {
    const struct tween *tween = cue->step->tween;
    if (!tween || cue->ends || has_instant_plays(tween)) return true;
    const struct steps *group = tween->steps;
    for (uint32_t i = 0; group && i < group->cue_count && is_reached(&group->cues[i], 0); i++)
        if (does_at_once(&group->cues[i])) return true;
    return false;
}

static void enter_step(const struct player *player, struct steps *steps, struct step *step,
                       enum play_mode mode) {
    list_append(&steps->playing, &step->playing);
    steps->not_plain += !step->is_plain;
    step->tween->written_at = 0;
    step->tween->play = step->tween->plays_done = 0;
    if (step->tween->steps) {
        steps->overwritten |= does_at_once(&steps->cues[steps->passed - 1]);
        tween_play_in_mode(player, step->tween, 0, mode);
        return;
    }
    /* At position 0 the fields usually have their values already. They do not if the first play takes no
     * time, or if the step's group repeats after another step has written. */
    if (UNLIKELY(steps->is_entangled || has_instant_plays(step->tween)) && mode != MODE_START)
        steps->written_at = step->tween->written_at = NOT_WRITTEN;
    tween_read_start_values(player, step->tween);
    if (!object_is_active(player->object) || list_empty(&step->playing)) return;
    tween_take_fields(player->rt, player->L, step->tween);
    tween_apply_start(player, step->tween, mode == MODE_PLAY || mode == MODE_START);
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
        if (tween->written_at != total || !total) tween_play_in_mode(player, tween, total, mode);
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
            tween_play_in_mode(player, tween, BEFORE_START, mode);
        else
            tween_write(player, tween, (struct sample){.kind = SAMPLE_ORIGINAL});
        tween_call_callback(player, tween, tween->on_update);
        if (player_stopped(player)) return;
        leave_step(player, steps, cue->step);
    }
    steps->passed--;
    if (!cue->ends) return;
    list_append(&steps->playing, &cue->step->playing);
    steps->out_of_order = true;
    /* A group that takes no time is undone next, and a yoyo among its steps may call a function. */
    if (cue->at == cue->step->begins) steps->groups_at = NOT_WRITTEN;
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
    if (steps->groups_at == time) return;
    steps->groups_at = NOT_WRITTEN;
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
            tween_play_in_mode(player, group, playback_position(&group->playback, stop), mode);
            steps->overwritten |= !is_alone;
        }
        arrived = stop == time;
    }
    if (!player_stopped(player)) steps->groups_at = time;
}

/* ---- Playing the steps to a time ---- */

/* Brings the groups to a time at which something else is about to happen. Returns whether the player may go
 * on. */
static bool catch_up(const struct player *player, struct steps *steps, flicks time, enum play_mode mode) {
    if (UNLIKELY(steps->has_entangled) && !player_stopped(player)) play_groups_to(player, steps, time, mode);
    return !player_stopped(player);
}

void steps_play_to(const struct player *player, struct steps *steps, flicks time, enum play_mode mode) {
    while (steps->passed && !is_reached(&steps->cues[steps->passed - 1], time) &&
           catch_up(player, steps, steps->cues[steps->passed - 1].at, mode))
        undo_cue(player, steps, mode);
    if (UNLIKELY(steps->out_of_order) && !player_stopped(player)) sort_playing(player, steps);
    while (steps->passed < steps->cue_count && is_reached(&steps->cues[steps->passed], time) &&
           (mode != MODE_START || !does_at_once(&steps->cues[steps->passed])) &&
           catch_up(player, steps, steps->cues[steps->passed].at, mode))
        pass_cue(player, steps, mode);
    if (catch_up(player, steps, time, mode)) write_playing_steps(player, steps, time, mode);
}

NOINLINE void steps_forget_writes(struct steps *steps) {
    steps->written_at = NOT_WRITTEN;
    for (struct list *link = steps->playing.next; link != &steps->playing; link = link->next) {
        struct tween *tween = step_of_link(link)->tween;
        if (tween->steps)
            steps_forget_writes(tween->steps);
        else
            tween->written_at = NOT_WRITTEN;
    }
}
