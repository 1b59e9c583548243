/* Clocks: reading a node's own time, after pauses and time scales. motion.h changes clocks.
 *
 * A node shares its owner's clock until it needs its own, for example to be paused. So the clocks form a
 * tree, which is a thinned-out copy of the tree of nodes.
 *
 * A clock does not tick, and so costs nothing per frame. Its time, the inner time, is a straight line over an
 * outer time, with one line for each measure (timeline.h):
 *
 *     inner = origin.inner + (outer - origin.outer) * speed        or just origin.inner while it is stopped
 *
 * The outer time is usually that of the timeline, and `speed` then includes the scales of all the clocks
 * above. But a clock with very many clocks below it becomes their base. Their outer time is then the base's
 * time, so the base can be paused or scaled without a change to them.
 *
 * Two pairs of words differ only in whether the bases count:
 *
 *     up to the clock's base      through all bases
 *     speed                       rate
 *     stopped                     paused
 */
#ifndef CORORT_SCHEDULER_CLOCK_H
#define CORORT_SCHEDULER_CLOCK_H

#include "scheduler/timeline.h"

#include <float.h>
#include <math.h>
#include <stdint.h>

/* ---- Products of scales ---- */

/* A factor can be taken out of this product again, at a constant cost. Zeros are only counted, and the
 * exponent is kept apart, so no zero, overflow or underflow loses the other factors. A zeroed struct is the
 * empty product, 1. */
struct product {
    double fraction;
    int64_t exponent;
    uint32_t factors, zeros;
};

/* Returns a * b, but at most DBL_MAX. */
static inline double limited_product(double a, double b) {
    return a * b < DBL_MAX ? a * b : DBL_MAX;
}

/* Adds a finite factor if `change` is 1, and removes it if `change` is -1. */
static inline void product_change(struct product *product, double factor, int change) {
    if (!product->factors) *product = (struct product){.fraction = 1};
    product->factors += (uint32_t)change;
    if (factor == 0) {
        product->zeros += (uint32_t)change;
        return;
    }
    int exponent, carried;
    double fraction = frexp(factor, &exponent);
    product->fraction =
        frexp(change > 0 ? product->fraction * fraction : product->fraction / fraction, &carried);
    product->exponent += change * exponent + carried;
}

static inline double product_value(const struct product *product) {
    if (!product->factors) return 1;
    int exponent = (int)fmax(-2 * DBL_MAX_EXP, fmin((double)product->exponent, 2 * DBL_MAX_EXP));
    return product->zeros ? 0 : fmin(ldexp(product->fraction, exponent), DBL_MAX);
}

/* ---- Clocks ---- */

/* A span is a frame or a fixed step. */
enum span { SPAN_FRAME, SPAN_STEP, SPAN_COUNT };

struct clock {
    /* The members before `sleepers` are the clock's motion and line, and are copied as one block. motion.c
     * derives them from the settings of this clock and of the clocks above it, as far up as the base. */
    struct timeline *timeline;
    struct clock *base; /* NULL if the outer time is the timeline's. */
    double speed;
    bool stopped, ignores_scales;
    bool needs_slow_path;          /* The clock is stopped, or has a base. */
    uint8_t source[MEASURE_COUNT]; /* The outer measure that drives each of the clock's measures. */
    bool was_stopped;              /* Its `stopped` when the scheduler got the mark `changed_at`. */
    uint32_t changed_at;           /* The scheduler's `mark` when the motion last changed. */
    /* The time of a frame or a fixed step passes when it begins, so a later change of speed must not alter
     * its dt. `began` has the number and the starting speed of the last frame and step in which the clock
     * changed. */
    struct {
        double speed;
        uint64_t number;
    } began[SPAN_COUNT];
    struct {
        flicks outer, inner;
    } origin[MEASURE_COUNT];
    struct sleepers *sleepers[MEASURE_COUNT];

    /* These are the clock's settings. Call clock_update after changing one. */
    double own_scale;
    double absorbed_scale;        /* The scales of the owners that were spliced out, and of absorbed holds. */
    bool own_pause, own_unscaled; /* An unscaled clock ignores the scales above it, but not the pauses. */
    bool is_base;
    bool pause_ignored; /* Set by clock_ignore_pause, until the clock's skip ends. */
    uint32_t pausing_holds;
    struct product scaling_holds;
    struct list holds;        /* The scaling holds come before the pausing holds. */
    struct list due_in_pause; /* Nodes that came due while the clock was stopped. */

    struct node *owner;
    struct clock *parent;
    struct list children, sibling;
    struct sleepers **alarms; /* In a base: the alarms of the clocks that run on it, by measure. */
    uint32_t crowding;        /* Rises with each clock that is made below, until this one becomes a base. */
};

/* Returns the length of the current frame or fixed step, in the clock's own seconds. */
double clock_dt(const struct clock *clock, enum segment segment);

/* Returns how fast the clock runs, compared with the timeline's game time, or with real time if the clock is
 * unscaled. A pause does not change the rate. */
double clock_rate(const struct clock *clock);

/* Returns the rate with which the current frame or fixed step began. */
double clock_starting_rate(const struct clock *clock, enum span span);

/* Returns the speed with which the current frame or fixed step began. */
double clock_starting_speed(const struct clock *clock, enum span span);

/* Makes the current frame and step count as having begun at the clock's current speed. */
void clock_backdate_speed(struct clock *clock);

/* Returns whether this clock or any clock above it is unscaled, so that it follows real time. */
bool clock_is_unscaled(const struct clock *clock);

static inline uint64_t timeline_span_number(const struct timeline *timeline, enum span span) {
    return span == SPAN_FRAME ? timeline->frame : timeline->step;
}

static inline bool clock_is_paused(const struct clock *clock) {
    for (; UNLIKELY(clock->needs_slow_path); clock = clock->base)
        if (clock->stopped) return true;
    return false;
}

/* Returns whether the clock was paused when the scheduler got `mark`. Marks rise, up to `latest`, and wrap
 * around. */
static inline bool clock_was_paused(const struct clock *clock, uint32_t mark, uint32_t latest) {
    for (; clock; clock = clock->base)
        if (clock->changed_at - mark <= latest - mark ? clock->was_stopped : clock->stopped) return true;
    return false;
}

/* Returns the time that a running clock shows at an outer time. */
static ALWAYS_INLINE flicks clock_at(const struct clock *clock, enum measure measure, flicks outer) {
    flicks elapsed = outer - clock->origin[measure].outer;
    if (clock->speed != 1 && measure_is_scaled(measure))
        elapsed = flicks_round((double)elapsed * clock->speed);
    return flicks_add(clock->origin[measure].inner, elapsed);
}

/* Returns the current outer time that drives one of the clock's measures. */
flicks clock_outer_now(const struct clock *clock, enum measure measure);

/* This is the slow path of clock_now. */
flicks clock_now_slowly(const struct clock *clock, enum measure measure);

static ALWAYS_INLINE flicks clock_now(const struct clock *clock, enum measure measure) {
    if (UNLIKELY(clock->needs_slow_path)) return clock_now_slowly(clock, measure);
    return clock_at(clock, measure, clock->timeline->now[clock->source[measure]]);
}

/* Returns a key that orders the deadlines of different clocks. The key is the time from now to the node's
 * deadline, with the scales taken out. It is negative if the deadline has passed. */
flicks deadline_order(const struct node *node);

/* Walks the clocks under `top`, parents first. It is used in the same way as node_walk. */
struct clock *clock_walk(const struct clock *top, struct clock *clock, bool descend);

static inline enum status node_status(const struct node *node) {
    return node_is_active(node) && clock_is_paused(node->clock) ? STATUS_PAUSED : (enum status)node->status;
}

/* Returns the scale that was set on the node itself, without the scales above it. */
static inline double node_own_scale(const struct node *node) {
    return node->clock->owner == node ? node->clock->own_scale : 1;
}

#endif
