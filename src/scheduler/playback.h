/* The time arithmetic of a tween: its plays, the delays between them, its direction, and keeping the beat.
 *
 * A position is the time since the tween's first delay ended, as if it had always played forwards. The values
 * of a tween depend only on its position. With loops = 2, yoyo and a loop delay:
 *
 *     position   0 ------------- length ------------------------- total
 *                |    play 0     | loop delay |      play 1       |
 *     fraction   0 ------------> 1            1 ----------------> 0
 *
 * A playback does not store its position. The position follows from the clock and `origin`, so time passes
 * for free, and only a seek or a reversal changes anything here. */
#ifndef CORORT_SCHEDULER_PLAYBACK_H
#define CORORT_SCHEDULER_PLAYBACK_H

#include "scheduler/clock.h"
#include "scheduler/flicks.h"

#include <stdbool.h>

/* ---- Positions and plays ---- */

struct playback {
    double loop_delay; /* This is the time between two plays, in flicks. */
    bool yoyo, backward;
    bool next_play_at_boundary; /* The instant between two plays belongs to the second, not to the first. */
    double loops;               /* The number of plays is 1 or more, and may be infinite. */
    double length;              /* This is the length of one play, in flicks. */
    flicks origin;              /* The position is 0 at this time on the tween's clock. */
};

/* A moment says where a position lies among the plays. */
struct moment {
    double play;     /* Plays count from 0. */
    double fraction; /* This is 0 at the start values and 1 at the goals, before easing. */
    bool over;       /* The play has reached its end. */
};

/* Converts seconds to flicks without rounding. A negative number and NaN give 0. */
static inline double playback_duration(double seconds) {
    return seconds > 0 ? seconds * FLICKS_PER_SECOND : 0;
}

/* Returns the unrounded length of all plays and loop delays, which is infinite if the tween is endless. */
double playback_exact_total(const struct playback *playback);

/* Returns the last position, or FLICKS_NEVER if the tween is endless. */
static inline flicks playback_total(const struct playback *playback) {
    return flicks_round(playback->loops == 1 ? playback->length : playback_exact_total(playback));
}

/* Returns the time at which the tween ends if it keeps its direction, or FLICKS_NEVER. */
flicks playback_end(const struct playback *playback);
/* The result is from 0 to the total, even before the start and after the end. */
flicks playback_position(const struct playback *playback, flicks now);
struct moment playback_moment(const struct playback *playback, flicks position);

static inline bool playback_is_very_end(const struct playback *playback, struct moment moment) {
    return moment.over && moment.play + 1 >= playback->loops;
}

/* Returns whether a play runs from the goals back to the start values, as every second one of a yoyo does. */
bool playback_is_return(const struct playback *playback, double play);

/* Moves the tween to a position. This changes playback_end, so the caller must schedule the tween again. */
void playback_seek(struct playback *playback, flicks now, flicks position);

/* Reverses the direction. A tween that has not `begun` keeps the rest of its delay, in case it is reversed
 * once more. The caller must schedule the tween again. */
void playback_reverse(struct playback *playback, flicks now, bool begun);

/* Makes an endless tween end the next time that it is at its goals, and leaves any other tween alone. The
 * caller must schedule the tween again. */
void playback_make_finite(struct playback *playback, flicks position);

/* ---- Keeping the beat ---- */

/* A frame comes a little after the deadline that it serves. A wait or a tween that keeps the beat counts from
 * that deadline and not from the frame, so a series of them does not drift. */

/* Makes a tween that has just reached its deadline, and the tasks that wait for it, count as woken by that
 * deadline. Call this before waking the waiters. */
void beat_pass_on(struct node *tween);

/* Makes a new tween start `delay` flicks after the deadline that woke `starter` in this frame, or after now
 * if there was no such deadline. The tween's measure must already be set. */
void beat_follow(const struct node *starter, struct node *tween, struct playback *playback, double delay);

#endif
