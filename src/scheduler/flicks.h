/* The scheduler counts time in whole flicks. A flick is 1/705,600,000 s, so a frame is a whole number of
 * flicks at all the common frame rates. */
#ifndef CORORT_SCHEDULER_FLICKS_H
#define CORORT_SCHEDULER_FLICKS_H

#include <stdint.h>

typedef int64_t flicks;

#define FLICKS_PER_SECOND 705600000.0
/* This is about 100 years. No time goes beyond it, so the sum of two times cannot overflow. */
#define FLICKS_NEVER ((flicks)1 << 61)
/* A deadline within a microsecond counts as reached. */
#define FLICKS_TOLERANCE 706
/* A frame or a fixed step counts as this many flicks, so that deadline queues serve counts as well as
 * times. */
#define FLICKS_PER_COUNT ((flicks)1 << 23)

static inline double flicks_to_seconds(flicks time) {
    return (double)time / FLICKS_PER_SECOND;
}

/* Rounds to a time from 0 to FLICKS_NEVER. A negative number and NaN give 0. */
static inline flicks flicks_round(double amount) {
    if (!(amount > 0)) return 0;
    return amount < (double)FLICKS_NEVER ? (flicks)(amount + 0.5) : FLICKS_NEVER; /* NOLINT: not negative */
}

static inline flicks flicks_from_seconds(double seconds) {
    return flicks_round(seconds * FLICKS_PER_SECOND);
}

/* Converts one of a series of durations. What rounding takes from it is carried into the next, so the series
 * does not drift. */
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
