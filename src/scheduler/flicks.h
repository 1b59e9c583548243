/* Time as whole flicks of 1/705,600,000 s, which the common frame rates divide. */
#ifndef CORORT_SCHEDULER_FLICKS_H
#define CORORT_SCHEDULER_FLICKS_H

#include <stdint.h>

typedef int64_t flicks;

#define FLICKS_PER_SECOND 705600000.0
/* About 100 years. Times stop here, so the sum of two cannot overflow. */
#define FLICKS_NEVER ((flicks)1 << 61)
/* A deadline within a microsecond counts as reached. */
#define FLICKS_TOLERANCE 706
/* Frames and fixed steps are counted in these, so that one timer structure serves them and time. */
#define FLICKS_PER_COUNT ((flicks)1 << 23)

static inline double flicks_to_seconds(flicks time) {
    return (double)time / FLICKS_PER_SECOND;
}

/* Negative and NaN give 0. */
static inline flicks flicks_round(double amount) {
    if (!(amount > 0)) return 0;
    return amount < (double)FLICKS_NEVER ? (flicks)(amount + 0.5) : FLICKS_NEVER; /* NOLINT: not negative */
}

static inline flicks flicks_from_seconds(double seconds) {
    return flicks_round(seconds * FLICKS_PER_SECOND);
}

/* For a chain of durations: what rounding takes from one is carried into the next. */
static inline flicks flicks_carrying(double seconds, float *carry) {
    double exact = seconds * FLICKS_PER_SECOND + *carry;
    flicks whole = flicks_round(exact);
    *carry = whole < FLICKS_NEVER ? (float)(exact - (double)whole) : 0;
    return whole;
}

static inline flicks flicks_add(flicks a, flicks b) {
    return a + b < FLICKS_NEVER ? a + b : FLICKS_NEVER;
}

#endif
