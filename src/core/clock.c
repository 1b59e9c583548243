#include "core/scheduler.h"

#include <float.h>
#include <string.h>

static struct clock *clock_of_sibling(struct list *link) {
    return CONTAINER_OF(link, struct clock, sibling);
}

static struct clock *next_clock(const struct clock *top, struct clock *clock, bool descend) {
    if (descend && !list_empty(&clock->children)) return clock_of_sibling(clock->children.next);
    for (; clock != top; clock = clock->parent)
        if (clock->sibling.next != &clock->parent->children) return clock_of_sibling(clock->sibling.next);
    return NULL;
}

static void adopt(struct clock *parent, struct clock *child) {
    list_remove(&child->sibling);
    list_append(&parent->children, &child->sibling);
    child->parent = parent;
}

static struct timer_queue *alarms_of(const struct lane *lane) {
    return &lane->clock->timeline->alarms[clock_source(lane->clock, lane->stream)];
}

static void clear_alarm(struct lane *lane) {
    if (lane->alarm_ticket) timer_queue_cancelled(alarms_of(lane));
    lane->alarm_ticket = 0;
    lane->alarm_for = FLICKS_NEVER;
}

/* The timeline's time at which the clock reaches a deadline: a little early at times, never late. */
static flicks outer_time(const struct clock *clock, enum stream stream, flicks deadline) {
    flicks distance = deadline - FLICKS_TOLERANCE - clock->origin[stream].inner;
    if (distance <= 0) return clock->origin[stream].outer;
    if (stream_is_scaled(stream) && clock->rate != 1) {
        if (clock->rate == 0) return FLICKS_NEVER;
        distance = flicks_round((double)(distance - 1) / clock->rate * (1 - 4 * DBL_EPSILON) - 1);
    }
    return flicks_add(clock->origin[stream].outer, distance);
}

NOINLINE void lane_set_alarm(struct scheduler *scheduler, struct lane *lane) {
    clear_alarm(lane);
    if (lane->clock->paused || !lane->sleepers.live) return;
    lane->alarm_for = timer_queue_earliest(&lane->sleepers);
    struct timer alarm = {outer_time(lane->clock, lane->stream, lane->alarm_for), scheduler_ticket(scheduler),
                          &lane->alarm_ticket};
    if (alarm.deadline == FLICKS_NEVER) return;
    if (timer_queue_push(alarms_of(lane), scheduler->heap, alarm))
        lane->alarm_ticket = alarm.ticket;
    else
        scheduler->alarms_lost = true;
}

static void set_alarms(struct scheduler *scheduler, struct clock *clock) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (clock->lanes[stream]) lane_set_alarm(scheduler, clock->lanes[stream]);
}

void clock_restore_alarms(struct scheduler *scheduler) {
    struct clock *top = scheduler->top->clock;
    scheduler->alarms_lost = false;
    for (struct clock *clock = top; clock; clock = next_clock(top, clock, true)) set_alarms(scheduler, clock);
}

static NOINLINE struct lane *open_lane(struct scheduler *scheduler, struct clock *clock, enum stream stream) {
    struct lane *lane = slab_take_used(&scheduler->lanes);
    if (!lane && !(lane = slab_take_new(&scheduler->lanes, scheduler->heap))) return NULL;
    *lane = (struct lane){.clock = clock, .stream = stream, .alarm_for = FLICKS_NEVER};
    return clock->lanes[stream] = lane;
}

bool lane_add(struct scheduler *scheduler, struct node *node) {
    struct lane *lane = node->clock->lanes[node->stream];
    if (UNLIKELY(!lane) && !(lane = open_lane(scheduler, node->clock, node->stream))) return false;
    struct timer timer = {node->deadline, node->ticket, &node->ticket};
    if (!timer_queue_push(&lane->sleepers, scheduler->heap, timer)) return false;
    node->place = PLACE_LANE;
    if (timer.deadline < lane->alarm_for) lane_set_alarm(scheduler, lane);
    return true;
}

NOINLINE void lane_remove(struct node *node) {
    struct lane *lane = node->clock->lanes[node->stream];
    timer_queue_cancelled(&lane->sleepers);
    if (!lane->sleepers.live) clear_alarm(lane);
}

static void change_clock(struct scheduler *scheduler, struct node *node, struct clock *clock) {
    if (node->place != PLACE_LANE) {
        node->clock = clock;
        return;
    }
    /* The next ticket makes the old entry stale and keeps the node's turn among equal deadlines. */
    uint64_t ticket = node->ticket + 1;
    wait_cancel(node);
    node->clock = clock;
    node->ticket = ticket % TICKET_STEP ? ticket : scheduler_ticket(scheduler);
    if (!lane_add(scheduler, node)) wait_starve(scheduler, node);
}

NOINLINE struct clock *clock_own(struct scheduler *scheduler, struct node *node) {
    struct clock *shared = node->clock;
    if (shared && shared->owner == node) return shared;
    struct clock *clock = heap_resize(scheduler->heap, NULL, 0, sizeof *clock);
    if (!clock) return NULL;
    *clock = (struct clock){.timeline = &scheduler->main, .rate = 1, .frame_rate = 1, .own_scale = 1};
    clock->owner = node;
    list_init(&clock->holds);
    list_init(&clock->held);
    list_init(&clock->children);
    list_init(&clock->sibling);
    if (!shared) return node->clock = clock;

    /* It starts as a copy, so the deadlines that move to it mean what they meant. */
    memcpy(clock, shared, offsetof(struct clock, own_scale));
    memset(clock->lanes, 0, sizeof clock->lanes);
    adopt(shared, clock);
    bool descend = true;
    for (struct node *below = node; below; below = node_walk(node, below, descend)) {
        descend = below->clock == shared;
        if (descend)
            change_clock(scheduler, below, clock);
        else
            adopt(clock, below->clock);
    }
    return clock;
}

/* Nodes may be held here that have since got a clock of their own; each is checked again when it is due. */
static void release_held(struct scheduler *scheduler, struct clock *clock) {
    while (!list_empty(&clock->held)) wait_release(scheduler, node_of_link(list_pop(&clock->held)));
}

NOINLINE void clock_free(struct scheduler *scheduler, struct clock *clock) {
    release_held(scheduler, clock);
    while (!list_empty(&clock->children)) adopt(clock->parent, clock_of_sibling(clock->children.next));
    list_remove(&clock->sibling);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        struct lane *lane = clock->lanes[stream];
        if (!lane) continue;
        clear_alarm(lane);
        timer_queue_close(&lane->sleepers, scheduler->heap);
        slab_give(&scheduler->lanes, lane);
    }
    heap_free(scheduler->heap, clock, sizeof *clock);
}

struct motion {
    struct timeline *timeline;
    double rate;
    bool paused, unscaled;
};

static double limited_product(double a, double b) {
    return a * b < DBL_MAX ? a * b : DBL_MAX;
}

static struct motion motion_for(struct clock *clock, struct timeline *timeline) {
    const struct clock *parent = clock->parent;
    struct motion motion = {timeline, clock->own_scale, clock->own_pause || clock->pausing_holds,
                            clock->own_unscaled};
    for (struct list *link = clock->holds.next; link != &clock->holds; link = link->next) {
        if (node_of_link(link)->hold_scale < 0) break;
        motion.rate = limited_product(motion.rate, node_of_link(link)->hold_scale);
    }
    if (!parent) return motion;
    motion.paused |= parent->paused;
    if (parent->timeline != timeline) {
        motion.rate = 1; /* it is being skipped */
    } else if (!clock->own_unscaled) {
        motion.rate = limited_product(motion.rate, parent->rate);
        motion.unscaled = parent->unscaled;
    }
    return motion;
}

/* Starts a new line from where the old one is now. Returns whether anything changed. */
static bool set_motion(struct scheduler *scheduler, struct clock *clock, struct motion motion) {
    if (motion.timeline == clock->timeline && motion.rate == clock->rate && motion.paused == clock->paused &&
        motion.unscaled == clock->unscaled)
        return false;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        if (clock->lanes[stream]) clear_alarm(clock->lanes[stream]);
        clock->origin[stream].inner = clock_now(clock, stream);
    }
    if (motion.timeline != clock->timeline)
        clock->frame_rate = motion.rate;
    else if (clock->changed_in != clock->timeline->frame)
        clock->frame_rate = clock->rate;
    clock->changed_in = motion.timeline->frame;
    clock->timeline = motion.timeline;
    clock->rate = motion.rate;
    clock->paused = motion.paused;
    clock->unscaled = motion.unscaled;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        clock->origin[stream].outer = clock->timeline->now[clock_source(clock, stream)];
    set_alarms(scheduler, clock);
    if (!clock->paused) release_held(scheduler, clock);
    return true;
}

void clock_move(struct scheduler *scheduler, struct clock *top, struct timeline *timeline) {
    const struct timeline *from = top->timeline;
    bool changed = true;
    for (struct clock *clock = top; clock; clock = next_clock(top, clock, changed)) {
        struct timeline *to = clock->timeline == from ? timeline : clock->timeline;
        changed = set_motion(scheduler, clock, motion_for(clock, to));
    }
}

void clock_update(struct scheduler *scheduler, struct clock *top) {
    clock_move(scheduler, top, top->timeline);
}

bool clock_set_paused(struct scheduler *scheduler, struct node *node, bool paused) {
    if (!paused && node->clock->owner != node) return true;
    struct clock *clock = clock_own(scheduler, node);
    if (!clock) return false;
    clock->own_pause = paused;
    clock_update(scheduler, clock);
    return true;
}

void clock_add_hold(struct scheduler *scheduler, struct clock *clock, struct node *hold, double scale) {
    hold->hold_scale = scale;
    hold->held_clock = clock;
    if (scale < 0) {
        clock->pausing_holds++;
        list_append(&clock->holds, &hold->link);
    } else {
        list_prepend(&clock->holds, &hold->link);
    }
    clock_update(scheduler, clock);
}

NOINLINE void clock_release_hold(struct scheduler *scheduler, struct node *hold) {
    if (list_empty(&hold->link)) return;
    list_remove(&hold->link);
    if (hold->hold_scale < 0) hold->held_clock->pausing_holds--;
    clock_update(scheduler, hold->held_clock);
}

bool clock_affects(const struct clock *clock, const struct clock *child) {
    if (clock->own_pause || !list_empty(&clock->holds)) return true;
    return !child->own_unscaled && (clock->own_scale != 1 || clock->own_unscaled);
}

double clock_dt(const struct clock *clock, enum segment segment) {
    const struct timeline *timeline = clock->timeline;
    if (segment == SEGMENT_FIXED) return timeline->fixed_step * clock->rate;
    return (clock->unscaled ? timeline->real_dt : timeline->game_dt) * clock_frame_rate(clock);
}
