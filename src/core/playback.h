/* The time arithmetic of any tween: its delay, plays, rests and direction. A position is the time since the
 * delay, as if it had been played forwards; all that a tween shows follows from its position alone. */
#ifndef CORORT_CORE_PLAYBACK_H
#define CORORT_CORE_PLAYBACK_H

#include "core/flicks.h"

#include <stdbool.h>

struct playback {
    double rest; /* between plays, in flicks */
    bool yoyo, backward;
    bool eager;    /* the instant between two plays belongs to the second, and not to the first */
    double loops;  /* 1 or more; may be infinite */
    double length; /* of one play, in flicks */
    flicks origin; /* when, on its clock, it is at position 0 */
};

/* Where a position lies. */
struct moment {
    double play;     /* from 0 */
    double fraction; /* 0 at the start values and 1 at the goals, before easing */
    bool over;       /* that play has reached its end */
};

/* Negative and NaN give 0. */
static inline double playback_span(double seconds) {
    return seconds > 0 ? seconds * FLICKS_PER_SECOND : 0;
}

/* All its plays and rests, unrounded. It is infinite for an endless one. */
double playback_exact_total(const struct playback *playback);

/* The last position, or FLICKS_NEVER. */
static inline flicks playback_total(const struct playback *playback) {
    return flicks_round(playback->loops == 1 ? playback->length : playback_exact_total(playback));
}

/* When, on its clock, it ends in its present direction, or FLICKS_NEVER. */
flicks playback_end(const struct playback *playback);
/* From 0 to the total. */
flicks playback_position(const struct playback *playback, flicks now);
struct moment playback_moment(const struct playback *playback, flicks position);
/* Whether that play runs from the goals to the start values. */
bool playback_is_return(const struct playback *playback, double play);

/* Each of these changes playback_end. */
void playback_seek(struct playback *playback, flicks now, flicks position);
/* One that has not `begun` keeps what is left of its delay, for if it is turned round again. */
void playback_reverse(struct playback *playback, flicks now, bool begun);
/* Makes an endless one end the next time that it is at its goals. Leaves any other alone. */
void playback_make_finite(struct playback *playback, flicks position);

#endif
