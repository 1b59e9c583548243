#include "core/scheduler.h"

#include <math.h>

void timeline_init(struct timeline *timeline) {
    *timeline = (struct timeline){.scale = 1, .segment = SEGMENT_UPDATE, .upcoming = SEGMENT_COUNT};
    list_init(&timeline->decided);
}

void timeline_close(struct timeline *timeline, struct heap *heap) {
    timer_queue_close(&timeline->catch_up, heap);
    for (int stream = 0; stream < STREAM_COUNT; stream++) timer_queue_close(&timeline->alarms[stream], heap);
    for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
        struct segment_queues *queues = &timeline->queues[segment];
        run_queue_close(&queues->ready, heap);
        run_queue_close(&queues->next, heap);
        run_queue_close(&queues->tweens, heap);
        run_queue_close(&queues->next_tweens, heap);
    }
}

static void append_all(struct scheduler *scheduler, struct run_queue *to, struct run_queue *from) {
    if (run_queue_empty(from)) return;
    if (run_queue_empty(to)) {
        struct run_queue spare = {.turns = to->turns, .capacity = to->capacity};
        *to = *from;
        *from = spare;
        return;
    }
    for (struct node *node; (node = run_queue_first(from)); from->head++)
        if (!run_queue_push(to, scheduler->heap, node)) wait_starve(scheduler, node);
}

flicks timeline_order(const struct node *node) {
    const struct clock *clock = node->clock;
    const struct timeline *timeline = clock->timeline;
    double speed = stream_is_scaled(node->stream) ? clock->rate : 1;
    if (node->stream == STREAM_GAME) speed = clock_frame_rate(clock);
    if (clock_source(clock, node->stream) == STREAM_GAME && timeline->real_dt > 0)
        speed *= timeline->game_dt / timeline->real_dt;
    flicks ahead = node->deadline - clock_now(clock, node->stream);
    if (speed == 1 || speed == 0) return ahead;
    flicks distance = flicks_round(fabs((double)ahead) / speed);
    return ahead < 0 ? -distance : distance - (distance == FLICKS_NEVER);
}

static struct node *node_of_timer(struct timer timer) {
    return CONTAINER_OF(timer.owner, struct node, ticket);
}

static void make_ready(struct scheduler *scheduler, struct timeline *timeline, struct node *node) {
    struct segment_queues *queues = &timeline->queues[node->queued_for];
    struct run_queue *queue = node->kind == NODE_TWEEN ? &queues->next_tweens : &queues->ready;
    node->woke_at = timeline_stamp(timeline, node->stream);
    node->place = PLACE_QUEUE;
    if (!run_queue_push(queue, scheduler->heap, node)) wait_starve(scheduler, node);
}

static struct lane *take_due_lanes(struct timeline *timeline, enum stream source, struct lane *due) {
    struct timer_queue *alarms = &timeline->alarms[source];
    for (struct timer alarm; alarms->live && timer_queue_pop(alarms, timeline->now[source], &alarm);) {
        struct lane *lane = CONTAINER_OF(alarm.owner, struct lane, alarm_ticket);
        lane->alarm_ticket = 0;
        lane->next_due = due;
        due = lane;
    }
    return due;
}

/* One lane is in order as it is; several are merged. */
static void wake_lanes(struct scheduler *scheduler, struct timeline *timeline, struct lane *due) {
    if (!due) return;
    bool several = due->next_due;
    struct timer timer;
    for (struct lane *lane = due; lane; lane = lane->next_due) {
        flicks limit = clock_now(lane->clock, lane->stream) + FLICKS_TOLERANCE;
        while (timer_queue_pop(&lane->sleepers, limit, &timer)) {
            if (several) timer.deadline = timeline_order(node_of_timer(timer));
            if (!several || !timer_queue_push(&scheduler->merge, scheduler->heap, timer))
                make_ready(scheduler, timeline, node_of_timer(timer));
        }
        lane_set_alarm(scheduler, lane);
    }
    while (timer_queue_pop(&scheduler->merge, FLICKS_NEVER, &timer))
        make_ready(scheduler, timeline, node_of_timer(timer));
}

static void advance(struct timeline *timeline, enum stream stream, flicks amount) {
    timeline->now[stream] = flicks_add(timeline->now[stream], amount);
}

static void plan_fixed_steps(const struct scheduler *scheduler, struct timeline *timeline, flicks elapsed) {
    timeline->fixed_step = scheduler->settings.fixed_step;
    double step = timeline->fixed_step * FLICKS_PER_SECOND;
    timeline->unstepped += (double)elapsed;
    timeline->steps_left = 0;
    if (timeline->unstepped + FLICKS_TOLERANCE < step) return;
    double steps = floor((timeline->unstepped + FLICKS_TOLERANCE) / step);
    timeline->unstepped -= steps * step;
    uint32_t most = scheduler->settings.max_fixed_steps;
    timeline->steps_left = steps < most ? (uint32_t)steps : most;
}

void timeline_begin_frame(struct scheduler *scheduler, struct timeline *timeline, double dt) {
    if (UNLIKELY(scheduler->alarms_lost)) clock_restore_alarms(scheduler);
    timeline->frame++;
    timeline->real_dt = dt;
    timeline->game_dt = dt * timeline->scale;
    flicks elapsed = flicks_carrying(timeline->game_dt, &timeline->game_carry);
    advance(timeline, STREAM_GAME, elapsed);
    advance(timeline, STREAM_REAL, flicks_carrying(dt, &timeline->real_carry));
    timeline->coarse_time = (uint32_t)(timeline->now[STREAM_REAL] / COARSE_FLICKS);
    advance(timeline, STREAM_FRAMES, FLICKS_PER_COUNT);
    plan_fixed_steps(scheduler, timeline, elapsed);
    timeline->upcoming = SEGMENT_UPDATE;

    for (int segment = SEGMENT_UPDATE; segment < SEGMENT_COUNT; segment++)
        append_all(scheduler, &timeline->queues[segment].ready, &timeline->queues[segment].next);
    wake_lanes(scheduler, timeline,
               take_due_lanes(timeline, STREAM_GAME, take_due_lanes(timeline, STREAM_REAL, NULL)));
    wake_lanes(scheduler, timeline, take_due_lanes(timeline, STREAM_FRAMES, NULL));
}

static void begin_fixed_step(struct scheduler *scheduler, struct timeline *timeline) {
    timeline->steps_left--;
    timeline->step++;
    advance(timeline, STREAM_FIXED, flicks_carrying(timeline->fixed_step, &timeline->fixed_carry));
    advance(timeline, STREAM_STEPS, FLICKS_PER_COUNT);
    append_all(scheduler, &timeline->queues[SEGMENT_FIXED].ready, &timeline->queues[SEGMENT_FIXED].next);
    wake_lanes(scheduler, timeline, take_due_lanes(timeline, STREAM_FIXED, NULL));
    wake_lanes(scheduler, timeline, take_due_lanes(timeline, STREAM_STEPS, NULL));
}

bool timeline_begin_pass(struct scheduler *scheduler, struct timeline *timeline) {
    enum segment segment = timeline_upcoming(timeline);
    if (segment == SEGMENT_FIXED)
        begin_fixed_step(scheduler, timeline);
    else
        timeline->upcoming++;
    struct segment_queues *queues = &timeline->queues[segment];
    append_all(scheduler, &queues->tweens, &queues->next_tweens);
    if (run_queue_empty(&queues->ready) && run_queue_empty(&queues->tweens) && list_empty(&timeline->decided))
        return false;
    timeline->segment = segment;
    timeline->lazy_left = scheduler->settings.lazy_batch;
    return timeline->in_pass = true;
}

void timeline_begin_first_pass(struct timeline *timeline) {
    timeline->in_pass = true;
}

void timeline_end_pass(struct scheduler *scheduler, struct timeline *timeline) {
    timeline->in_pass = false;
    timeline->segment = SEGMENT_UPDATE;
    scheduler->chain = 0;
}

struct node *timeline_next_tween(struct timeline *timeline) {
    struct run_queue *tweens = &timeline->queues[timeline->segment].tweens;
    struct node *node = run_queue_first(tweens);
    if (!node) return NULL;
    tweens->head++;
    return timeline_take_turn(node);
}

/* A timer that is catching up takes its turn among the other deadlines of the pass. */
static struct node *take_catching_up(struct timeline *timeline, const struct node *rival) {
    bool has_deadline = rival && !rival->chain && rival->woke_at == timeline_stamp(timeline, rival->stream) &&
                        rival->stream != count_stream(rival->segment);
    struct timer timer;
    flicks limit = has_deadline ? timeline_order(rival) - 1 : FLICKS_NEVER - 1;
    if (timer_queue_pop(&timeline->catch_up, limit, &timer)) return node_of_timer(timer);
    if (timer_queue_earliest(&timeline->catch_up) == FLICKS_NEVER)
        while (timeline->catch_up.live) timer_queue_cancelled(&timeline->catch_up);
    return NULL;
}

static NOINLINE struct node *take_unusual_turn(struct timeline *timeline) {
    if (!list_empty(&timeline->decided)) return node_of_link(list_pop(&timeline->decided));
    struct run_queue *ready = &timeline->queues[timeline->segment].ready;
    bool lazy = timeline->segment == SEGMENT_LAZY;
    struct node *node = lazy && !timeline->lazy_left ? NULL : run_queue_first(ready);
    struct node *timer = timeline->catch_up.live ? take_catching_up(timeline, node) : NULL;
    if (timer || !node) return timer;
    ready->head++;
    if (lazy && !node->clock->paused) timeline->lazy_left--;
    return node;
}

struct node *timeline_next(struct scheduler *scheduler, struct timeline *timeline) {
    struct node *node;
    if (UNLIKELY(!timeline_is_plain(timeline))) {
        if (!(node = take_unusual_turn(timeline))) return NULL;
    } else {
        struct run_queue *ready = &timeline->queues[timeline->segment].ready;
        if (!(node = run_queue_first(ready))) return NULL;
        ready->head++;
    }
    scheduler->chain = node->chain;
    return timeline_take_turn(node);
}

static bool has_moving_tween(const struct timeline *timeline, const struct run_queue *tweens) {
    for (uint32_t i = tweens->head; i < tweens->tail; i++) {
        if (!turn_counts(tweens->turns[i])) continue;
        const struct node *tween = tweens->turns[i].node;
        const struct clock *clock = tween->clock;
        if (clock->paused) continue;
        if (clock->rate > 0 && (clock->unscaled || timeline->scale > 0)) return true;
        if (tween->deadline <= clock_now(clock, tween->stream) + FLICKS_TOLERANCE) return true;
    }
    return false;
}

static bool has_turns(const struct timeline *timeline, struct segment_queues *queues) {
    return run_queue_first(&queues->next) || run_queue_first(&queues->ready) ||
           has_moving_tween(timeline, &queues->next_tweens);
}

/* In the stream's own flicks. */
static double until_alarm(struct timeline *timeline, enum stream stream) {
    if (!timeline->alarms[stream].live) return INFINITY;
    return fmax(0, (double)(timer_queue_earliest(&timeline->alarms[stream]) - timeline->now[stream]));
}

double timeline_next_wake(struct scheduler *scheduler, struct timeline *timeline) {
    if (!list_empty(&timeline->decided) || !list_empty(&scheduler->starved) || scheduler->alarms_lost ||
        timeline->alarms[STREAM_FRAMES].live)
        return 0;
    for (int segment = SEGMENT_UPDATE; segment < SEGMENT_COUNT; segment++)
        if (has_turns(timeline, &timeline->queues[segment])) return 0;

    double step = scheduler->settings.fixed_step * FLICKS_PER_SECOND;
    double steps = fmin(ceil(until_alarm(timeline, STREAM_FIXED) / step),
                        ceil(until_alarm(timeline, STREAM_STEPS) / (double)FLICKS_PER_COUNT));
    if (has_turns(timeline, &timeline->queues[SEGMENT_FIXED])) steps = 1;
    /* A longer sleep would drop steps. */
    if (steps < INFINITY) steps = fmax(1, fmin(steps, scheduler->settings.max_fixed_steps));
    double game = fmin(until_alarm(timeline, STREAM_GAME), fmax(0, steps * step - timeline->unstepped));
    if (game > 0) game = timeline->scale > 0 ? game / timeline->scale : INFINITY;
    double wake = fmin(game, until_alarm(timeline, STREAM_REAL));
    return wake > 0 ? (wake + FLICKS_TOLERANCE / 2.0) / FLICKS_PER_SECOND : 0;
}

double timeline_fixed_alpha(const struct timeline *timeline) {
    return timeline->unstepped > 0 ? timeline->unstepped / (timeline->fixed_step * FLICKS_PER_SECOND) : 0;
}
