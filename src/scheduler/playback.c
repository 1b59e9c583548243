#include "scheduler/playback.h"

#include <math.h>

/* ---- Positions and plays ---- */

double playback_exact_total(const struct playback *playback) {
    if (isinf(playback->loops)) return INFINITY;
    return playback->length * playback->loops +
           (playback->loops > 1 ? playback->loop_delay * (playback->loops - 1) : 0);
}

static flicks clamp(flicks time, flicks most) {
    return time < 0 ? 0 : time < most ? time : most;
}

flicks playback_end(const struct playback *playback) {
    if (playback->backward) return clamp(playback->origin, FLICKS_NEVER);
    flicks total = playback_total(playback);
    return total < FLICKS_NEVER ? flicks_add(playback->origin, total) : FLICKS_NEVER;
}

static flicks unclamped_position(const struct playback *playback, flicks now) {
    return playback->backward ? playback->origin - now : now - playback->origin;
}

flicks playback_position(const struct playback *playback, flicks now) {
    return clamp(unclamped_position(playback, now), playback_total(playback));
}

bool playback_is_return(const struct playback *playback, double play) {
    return playback->yoyo && play < (double)FLICKS_NEVER && (int64_t)play % 2 == 1;
}

static struct moment end_of_play(const struct playback *playback, double play) {
    return (struct moment){play, playback_is_return(playback, play) ? 0 : 1, true};
}

struct moment playback_moment(const struct playback *playback, flicks position) {
    double elapsed = (double)position;
    /* Well inside the first play, neither an end nor a boundary is near. */
    if (position > 0 && elapsed + (FLICKS_TOLERANCE + 1) < playback->length)
        return (struct moment){0, elapsed / playback->length, false};
    if (!isinf(playback->loops) && position + FLICKS_TOLERANCE >= playback_total(playback))
        return end_of_play(playback, playback->loops - 1);
    double period = playback->length + playback->loop_delay;
    /* Plays that are too short to tell apart count as one. */
    if (period < FLICKS_TOLERANCE) return end_of_play(playback, 0);
    /* The margin decides which play gets a position within the tolerance of a boundary. */
    double margin =
        playback->next_play_at_boundary || playback->length == 0 ? FLICKS_TOLERANCE : -FLICKS_TOLERANCE - 0.5;
    double play = (double)(int64_t)((elapsed + margin) / period);
    if (play > 0)
        elapsed -= play * period;
    else
        play = 0;
    if (elapsed + FLICKS_TOLERANCE >= playback->length) return end_of_play(playback, play);
    double fraction = elapsed > 0 ? elapsed / playback->length : 0;
    return (struct moment){play, playback_is_return(playback, play) ? 1 - fraction : fraction, false};
}

void playback_seek(struct playback *playback, flicks now, flicks position) {
    playback->origin = playback->backward ? now + position : now - position;
}

void playback_reverse(struct playback *playback, flicks now, bool begun) {
    flicks position = unclamped_position(playback, now);
    if (begun || position > 0) position = playback_position(playback, now);
    playback->backward = !playback->backward;
    playback_seek(playback, now, position);
}

void playback_make_finite(struct playback *playback, flicks position) {
    if (!isinf(playback->loops)) return;
    double play = playback_moment(playback, position).play;
    playback->loops = play + (playback_is_return(playback, play) ? 2 : 1);
}

/* ---- Keeping the beat ---- */

/* Returns the deadline of `from` as a time on the clock of `to`. The result is at most one frame ago. */
static NOINLINE flicks translate_deadline(const struct node *from, const struct node *to) {
    double frame = clock_dt(from->clock, from->segment) * FLICKS_PER_SECOND;
    double late = fmin((double)(clock_now(from->clock, from->measure) - from->deadline), frame);
    if (from->clock != to->clock)
        late = frame > 0 ? fmax(0, late) / frame * clock_dt(to->clock, to->segment) * FLICKS_PER_SECOND : 0;
    flicks now = clock_now(to->clock, from->measure);
    return late < 0 ? now + flicks_round(-late) : now - flicks_round(late);
}

static bool shares_time(const struct node *woken, const struct node *other) {
    return woken->measure == time_measure(other->segment) && woken->clock->timeline == other->clock->timeline;
}

void beat_pass_on(struct node *tween) {
    tween->woke_at = timeline_stamp(tween->clock->timeline, tween->measure);
    for (struct list *link = tween->waiters.next; link != &tween->waiters; link = link->next) {
        struct node *waiter = node_of_link(link);
        if (!kind_is(waiter->kind, IS_TASK) || !shares_time(tween, waiter)) continue;
        waiter->deadline =
            waiter->clock == tween->clock ? tween->deadline : translate_deadline(tween, waiter);
        waiter->measure = tween->measure;
        waiter->carry = tween->carry;
        waiter->woke_at = tween->woke_at;
    }
}

NOINLINE void beat_follow(const struct node *starter, struct node *tween, struct playback *playback,
                          double delay) {
    bool on_beat = node_is_work(starter) && shares_time(starter, tween) &&
                   starter->woke_at == timeline_stamp(starter->clock->timeline, starter->measure);
    flicks start = on_beat ? translate_deadline(starter, tween) : clock_now(tween->clock, tween->measure);
    playback->origin = flicks_add(start, flicks_round(delay));
    flicks end = playback_end(playback);
    if (end == FLICKS_NEVER) return;
    /* Rounding errors add up in the carry, and move the origin once they reach a whole flick. */
    double owed =
        (on_beat ? starter->carry : 0) + delay + playback_exact_total(playback) - (double)(end - start);
    playback->origin += (flicks)owed;
    tween->carry = (float)(owed - trunc(owed));
}
