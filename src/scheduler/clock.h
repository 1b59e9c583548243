/* Reading a node's time. A node shares its owner's clock until it needs one of its own. A clock is a straight
 * line over its timeline's time, so it costs nothing per frame. motion.h changes the line.
 *
 * A clock with a great many under it becomes their base: their lines are then over its time, so that it can
 * change without them. */
#ifndef CORORT_SCHEDULER_CLOCK_H
#define CORORT_SCHEDULER_CLOCK_H

#include "scheduler/timeline.h"

#include <float.h>
#include <math.h>
#include <stdint.h>

/* A product from which factors can be taken out again, at a constant cost. Zeros are counted and the exponent
 * is kept apart, so no factor makes it forget the others. All zero is the product of nothing. */

struct product {
    double fraction;
    int64_t exponent;
    uint32_t factors, zeros;
};

static inline double limited_product(double a, double b) {
    return a * b < DBL_MAX ? a * b : DBL_MAX;
}

/* Puts a finite factor in, with a `change` of 1, or takes it out, with -1. */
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

enum span { SPAN_FRAME, SPAN_STEP, SPAN_COUNT };

struct clock {
    struct timeline *timeline;
    /* What follows from its own settings and those above it, as far up as its base. The functions below take
     * the base into account. */
    struct clock *base;
    double speed;
    bool stopped, ignores_scales;
    bool unusual;                  /* it is stopped, or has a base */
    uint8_t source[MEASURE_COUNT]; /* the measure of its base or timeline that drives each of its own */
    /* The time of a frame or a fixed step has passed at the speed with which it began, whatever has changed
     * since. These have that speed, for the last frame and the last step in which the clock was changed. */
    struct {
        double speed;
        uint64_t number;
    } began[SPAN_COUNT];
    struct {
        flicks outer, inner;
    } origin[MEASURE_COUNT];
    struct sleepers *sleepers[MEASURE_COUNT];

    double own_scale;
    double left_scale; /* that of the owners which were spliced out above it */
    bool own_pause, own_unscaled;
    bool is_base;
    bool pause_ignored; /* until the end of its skip */
    uint32_t pausing_holds;
    struct product scaling_holds;
    struct list holds;        /* those that scale come first */
    struct list due_in_pause; /* nodes that came due while it was stopped */

    struct node *owner;
    struct clock *parent;
    struct list children, sibling;
    struct sleepers **alarms; /* of the clocks that it is the base of, by measure */
    uint32_t crowding;        /* goes up with each clock that is made under it */
};

/* The length of the present frame or fixed step, in the clock's own seconds. */
double clock_dt(const struct clock *clock, enum segment segment);

/* How fast its time passes, against the timeline's game time or, if it is unscaled, real time. */
double clock_rate(const struct clock *clock);
/* The rate with which the present frame or fixed step began. */
double clock_starting_rate(const struct clock *clock, enum span span);
/* The same without its base. */
double clock_starting_speed(const struct clock *clock, enum span span);
/* Makes it as if the present frame and step had begun at the speed that it has now. */
void clock_backdate_speed(struct clock *clock);
bool clock_is_unscaled(const struct clock *clock);

static inline uint64_t timeline_span_number(const struct timeline *timeline, enum span span) {
    return span == SPAN_FRAME ? timeline->frame : timeline->step;
}

static inline bool clock_is_paused(const struct clock *clock) {
    for (; UNLIKELY(clock->unusual); clock = clock->base)
        if (clock->stopped) return true;
    return false;
}

static ALWAYS_INLINE flicks clock_at(const struct clock *clock, enum measure measure, flicks outer) {
    flicks elapsed = outer - clock->origin[measure].outer;
    if (clock->speed != 1 && measure_is_scaled(measure))
        elapsed = flicks_round((double)elapsed * clock->speed);
    return flicks_add(clock->origin[measure].inner, elapsed);
}

/* The time of its base or timeline that drives a measure. */
flicks clock_outer_now(const struct clock *clock, enum measure measure);
flicks clock_unusual_now(const struct clock *clock, enum measure measure);

static ALWAYS_INLINE flicks clock_now(const struct clock *clock, enum measure measure) {
    if (UNLIKELY(clock->unusual)) return clock_unusual_now(clock, measure);
    return clock_at(clock, measure, clock->timeline->now[clock->source[measure]]);
}

/* How long ago, in the timeline's unscaled time and negated, a node's deadline was. It orders the deadlines
 * of different clocks. */
flicks deadline_order(const struct node *node);

/* Walks the clocks under `top`, as node_walk does nodes. */
struct clock *clock_walk(const struct clock *top, struct clock *clock, bool descend);

static inline enum status node_status(const struct node *node) {
    return node_is_active(node) && clock_is_paused(node->clock) ? STATUS_PAUSED : (enum status)node->status;
}

/* The scale that was set on this very node. */
static inline double node_own_scale(const struct node *node) {
    return node->clock->owner == node ? node->clock->own_scale : 1;
}

#endif
