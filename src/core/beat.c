#include "core/beat.h"

#include <math.h>

/* The deadline of one node on the clock of another, and not before the last frame. */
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
    /* What rounding takes is made up for once it comes to a flick. */
    double owed =
        (on_beat ? starter->carry : 0) + delay + playback_exact_total(playback) - (double)(end - start);
    playback->origin += (flicks)owed;
    tween->carry = (float)(owed - trunc(owed));
}
