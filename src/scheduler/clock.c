#include "scheduler/clock.h"

#include <math.h>

static struct clock *clock_of_sibling(struct list *link) {
    return CONTAINER_OF(link, struct clock, sibling);
}

struct clock *clock_walk(const struct clock *top, struct clock *clock, bool descend) {
    if (descend && !list_empty(&clock->children)) return clock_of_sibling(clock->children.next);
    for (; clock != top; clock = clock->parent)
        if (clock->sibling.next != &clock->parent->children) return clock_of_sibling(clock->sibling.next);
    return NULL;
}

double clock_starting_speed(const struct clock *clock, enum span span) {
    bool changed = clock->began[span].number == timeline_span_number(clock->timeline, span);
    return changed ? clock->began[span].speed : clock->speed;
}

void clock_backdate_speed(struct clock *clock) {
    for (int span = 0; span < SPAN_COUNT; span++) clock->began[span].speed = clock->speed;
}

static bool follows_base(const struct clock *clock) {
    return UNLIKELY(clock->base) && !clock->ignores_scales;
}

double clock_rate(const struct clock *clock) {
    return follows_base(clock) ? limited_product(clock->speed, clock_rate(clock->base)) : clock->speed;
}

double clock_starting_rate(const struct clock *clock, enum span span) {
    double speed = clock_starting_speed(clock, span);
    return follows_base(clock) ? limited_product(speed, clock_starting_rate(clock->base, span)) : speed;
}

bool clock_is_unscaled(const struct clock *clock) {
    while (follows_base(clock)) clock = clock->base;
    return clock->ignores_scales;
}

flicks clock_outer_now(const struct clock *clock, enum measure measure) {
    enum measure source = clock->source[measure];
    return clock->base ? clock_now(clock->base, source) : clock->timeline->now[source];
}

NOINLINE flicks clock_now_slowly(const struct clock *clock, enum measure measure) {
    return clock->stopped ? clock->origin[measure].inner
                          : clock_at(clock, measure, clock_outer_now(clock, measure));
}

static NOINLINE double dt_over_base(const struct clock *clock, enum segment segment) {
    const struct timeline *timeline = clock->timeline;
    if (segment == SEGMENT_FIXED) return timeline->fixed_step * clock_rate(clock);
    return (clock_is_unscaled(clock) ? timeline->real_dt : timeline->game_dt) *
           clock_starting_rate(clock, SPAN_FRAME);
}

double clock_dt(const struct clock *clock, enum segment segment) {
    if (UNLIKELY(clock->base)) return dt_over_base(clock, segment);
    const struct timeline *timeline = clock->timeline;
    if (segment == SEGMENT_FIXED) return timeline->fixed_step * clock->speed;
    return (clock->ignores_scales ? timeline->real_dt : timeline->game_dt) *
           clock_starting_speed(clock, SPAN_FRAME);
}

flicks deadline_order(const struct node *node) {
    const struct clock *clock = node->clock;
    const struct timeline *timeline = clock->timeline;
    double speed = node->measure == MEASURE_FIXED ? clock_starting_rate(clock, SPAN_STEP) : 1;
    if (node->measure == MEASURE_GAME) {
        speed = clock_starting_rate(clock, SPAN_FRAME);
        if (!clock_is_unscaled(clock) && timeline->real_dt > 0)
            speed *= timeline->game_dt / timeline->real_dt;
    }
    flicks ahead = node->deadline - clock_now(clock, node->measure);
    if (speed == 1 || speed == 0) return ahead;
    flicks distance = flicks_round(fabs((double)ahead) / speed);
    return ahead < 0 ? -distance : distance - (distance == FLICKS_NEVER);
}
