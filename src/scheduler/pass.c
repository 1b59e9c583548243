#include "scheduler/pass.h"

#include "base/compiler.h"
#include "scheduler/wait.h"

#include <math.h>

/* ---- Queueing what is due ---- */

/* Moves all the nodes of `from` to the end of `to`. If `to` is empty, the queues just swap their arrays. */
static void append_all(struct scheduler *scheduler, struct run_queue *to, struct run_queue *from) {
    if (run_queue_empty(from)) return;
    if (run_queue_empty(to)) {
        struct run_queue spare = {.slots = to->slots, .capacity = to->capacity};
        *to = *from;
        *from = spare;
        return;
    }
    for (struct node *node; (node = run_queue_first(from)); from->head++) wait_in_queue(scheduler, node, to);
}

static struct node *node_of_deadline(struct deadline due) {
    return CONTAINER_OF(due.owner, struct node, ticket);
}

static inline void make_ready(struct scheduler *scheduler, struct timeline *timeline, struct node *node) {
    struct segment_queues *queues = &timeline->queues[node->queued_for];
    struct run_queue *queue = kind_is(node->kind, IS_MOVING) ? &queues->next_moving : &queues->ready;
    node->woke_at = timeline_stamp(timeline, node->measure);
    wait_in_queue(scheduler, node, queue);
}

/* Takes the alarms that are due at `now`, including those inside bases. Adds their sleepers to the front of
 * `due_list`, and returns the longer list. */
static struct sleepers *take_due_alarms(struct deadline_queue *alarms, flicks now,
                                        struct sleepers *due_list) {
    for (struct deadline alarm; alarms->live && deadline_queue_pop(alarms, now, &alarm);) {
        struct sleepers *sleepers = CONTAINER_OF(alarm.owner, struct sleepers, alarm_ticket);
        sleepers->alarm_ticket = 0;
        sleepers->next_due = due_list;
        due_list = sleepers;
        if (UNLIKELY(sleepers->are_alarms))
            due_list = take_due_alarms(&sleepers->deadlines, clock_now(sleepers->clock, sleepers->measure),
                                       due_list);
    }
    return due_list;
}

static struct sleepers *take_due_sleepers(struct timeline *timeline, enum measure source,
                                          struct sleepers *due_list) {
    struct deadline_queue *alarms = &timeline->alarms[source];
    return alarms->live ? take_due_alarms(alarms, timeline->now[source], due_list) : due_list;
}

/* Queues the due nodes of `due_list` in order of deadline, and sets the alarms again. The nodes of one clock
 * are already in order. The nodes of several clocks are sorted in `merge`. */
static FLATTEN void wake_sleepers(struct scheduler *scheduler, struct timeline *timeline,
                                  struct sleepers *due_list) {
    if (!due_list) return;
    bool several = due_list->next_due;
    struct deadline due;
    for (struct sleepers *sleepers = due_list; sleepers; sleepers = sleepers->next_due) {
        flicks limit = clock_now(sleepers->clock, sleepers->measure) + FLICKS_TOLERANCE;
        while (!sleepers->are_alarms && deadline_queue_pop(&sleepers->deadlines, limit, &due)) {
            if (several) due.at = deadline_order(node_of_deadline(due));
            if (!several || !deadline_queue_push(&scheduler->merge, scheduler->heap, due))
                make_ready(scheduler, timeline, node_of_deadline(due));
        }
        sleepers_set_alarm(scheduler, sleepers);
    }
    while (deadline_queue_pop(&scheduler->merge, FLICKS_NEVER, &due))
        make_ready(scheduler, timeline, node_of_deadline(due));
}

/* ---- Frames and passes ---- */

static void advance(struct timeline *timeline, enum measure measure, flicks amount) {
    timeline->now[measure] = flicks_add(timeline->now[measure], amount);
}

/* Decides how many fixed steps this frame has. The time of any steps beyond max_fixed_steps is dropped. */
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
    if (UNLIKELY(scheduler->alarms_lost)) sleepers_restore_alarms(scheduler);
    timeline->frame++;
    timeline->real_dt = dt;
    timeline->game_dt = dt * timeline->scale;
    flicks elapsed = flicks_carrying(timeline->game_dt, &timeline->game_carry);
    advance(timeline, MEASURE_GAME, elapsed);
    advance(timeline, MEASURE_REAL, flicks_carrying(dt, &timeline->real_carry));
    timeline->coarse_time = (uint32_t)(timeline->now[MEASURE_REAL] / COARSE_FLICKS);
    advance(timeline, MEASURE_FRAMES, FLICKS_PER_COUNT);
    plan_fixed_steps(scheduler, timeline, elapsed);
    timeline->upcoming = SEGMENT_UPDATE;

    for (int segment = SEGMENT_UPDATE; segment < SEGMENT_COUNT; segment++)
        append_all(scheduler, &timeline->queues[segment].ready, &timeline->queues[segment].next);
    wake_sleepers(scheduler, timeline,
                  take_due_sleepers(timeline, MEASURE_GAME, take_due_sleepers(timeline, MEASURE_REAL, NULL)));
    wake_sleepers(scheduler, timeline, take_due_sleepers(timeline, MEASURE_FRAMES, NULL));
}

static void begin_fixed_step(struct scheduler *scheduler, struct timeline *timeline) {
    timeline->steps_left--;
    timeline->step++;
    advance(timeline, MEASURE_FIXED, flicks_carrying(timeline->fixed_step, &timeline->fixed_carry));
    advance(timeline, MEASURE_STEPS, FLICKS_PER_COUNT);
    append_all(scheduler, &timeline->queues[SEGMENT_FIXED].ready, &timeline->queues[SEGMENT_FIXED].next);
    wake_sleepers(scheduler, timeline, take_due_sleepers(timeline, MEASURE_FIXED, NULL));
    wake_sleepers(scheduler, timeline, take_due_sleepers(timeline, MEASURE_STEPS, NULL));
}

bool timeline_begin_pass(struct scheduler *scheduler, struct timeline *timeline) {
    enum segment segment = timeline_upcoming(timeline);
    if (segment == SEGMENT_FIXED)
        begin_fixed_step(scheduler, timeline);
    else
        timeline->upcoming++;
    struct segment_queues *queues = &timeline->queues[segment];
    append_all(scheduler, &queues->moving, &queues->next_moving);
    if (run_queue_empty(&queues->ready) && run_queue_empty(&queues->moving) && list_empty(&timeline->decided))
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

/* ---- Choosing the next node ---- */

/* Takes a timer that is catching up, unless `rival` should run first. `rival` is the first ready node, or
 * NULL. It goes first only if it was woken by a deadline that is no later than the timer's. */
static struct node *take_catching_up(struct timeline *timeline, const struct node *rival) {
    bool has_deadline = rival && !rival->chain &&
                        rival->woke_at == timeline_stamp(timeline, rival->measure) &&
                        rival->measure != count_measure(rival->segment);
    struct deadline due;
    flicks limit = has_deadline ? deadline_order(rival) - 1 : FLICKS_NEVER - 1;
    if (deadline_queue_pop(&timeline->catch_up, limit, &due)) return node_of_deadline(due);
    /* Killed timers are still counted in `live`, which would keep the pass off its fast path. */
    if (deadline_queue_earliest(&timeline->catch_up) == FLICKS_NEVER)
        while (timeline->catch_up.live) deadline_queue_cancelled(&timeline->catch_up);
    return NULL;
}

static NOINLINE struct node *take_next_slowly(struct timeline *timeline) {
    if (!list_empty(&timeline->decided)) return node_of_link(list_pop(&timeline->decided));
    struct run_queue *ready = &timeline->queues[timeline->segment].ready;
    bool lazy = timeline->segment == SEGMENT_LAZY;
    struct node *node = lazy && !timeline->lazy_left ? NULL : run_queue_first(ready);
    struct node *timer = timeline->catch_up.live ? take_catching_up(timeline, node) : NULL;
    if (timer || !node) return timer;
    ready->head++;
    if (lazy && !clock_is_paused(node->clock)) timeline->lazy_left--;
    return node;
}

static struct node *take_next(struct timeline *timeline) {
    if (UNLIKELY(!pass_allows_fast_path(timeline))) return take_next_slowly(timeline);
    struct run_queue *ready = &timeline->queues[timeline->segment].ready;
    struct node *node = run_queue_first(ready);
    if (node) ready->head++;
    return node;
}

struct node *pass_next(struct scheduler *scheduler, struct timeline *timeline) {
    INVARIANT(timeline->in_pass);
    for (struct node *node; (node = take_next(timeline));) {
        INVARIANT(node_is_active(node) && node->clock->timeline == timeline);
        scheduler->chain = node_dequeue(node)->chain;
        if (LIKELY(!clock_is_paused(node->clock))) return node;
        wait_for_resume(node);
        if (scheduler->on_found_paused) scheduler->on_found_paused(scheduler, node);
    }
    return NULL;
}

/* ---- How long the host may sleep ---- */

/* Returns whether the next frame would advance or end any of the tweens. */
static bool has_moving_tween(const struct timeline *timeline, const struct run_queue *tweens) {
    for (uint32_t i = tweens->head; i < tweens->tail; i++) {
        if (!is_still_queued(tweens->slots[i])) continue;
        const struct node *tween = tweens->slots[i].node;
        const struct clock *clock = tween->clock;
        if (clock_is_paused(clock)) continue;
        if (clock_rate(clock) > 0 && (clock_is_unscaled(clock) || timeline->scale > 0)) return true;
        if (tween->deadline <= clock_now(clock, tween->measure) + FLICKS_TOLERANCE) return true;
    }
    return false;
}

static bool has_queued(const struct timeline *timeline, struct segment_queues *queues) {
    return run_queue_first(&queues->next) || run_queue_first(&queues->ready) ||
           has_moving_tween(timeline, &queues->next_moving);
}

/* Returns the time until a measure's first alarm, in that measure's flicks, or INFINITY. */
static double until_alarm(struct timeline *timeline, enum measure measure) {
    if (!timeline->alarms[measure].live) return INFINITY;
    return fmax(0, (double)(deadline_queue_earliest(&timeline->alarms[measure]) - timeline->now[measure]));
}

double timeline_next_wake(struct scheduler *scheduler, struct timeline *timeline) {
    if (!list_empty(&timeline->decided) || !list_empty(&scheduler->unqueued) || scheduler->alarms_lost ||
        timeline->alarms[MEASURE_FRAMES].live)
        return 0;
    for (int segment = SEGMENT_UPDATE; segment < SEGMENT_COUNT; segment++)
        if (has_queued(timeline, &timeline->queues[segment])) return 0;

    double step = scheduler->settings.fixed_step * FLICKS_PER_SECOND;
    double steps = fmin(ceil(until_alarm(timeline, MEASURE_FIXED) / step),
                        ceil(until_alarm(timeline, MEASURE_STEPS) / (double)FLICKS_PER_COUNT));
    if (has_queued(timeline, &timeline->queues[SEGMENT_FIXED])) steps = 1;
    /* A frame runs at most max_fixed_steps, so a longer sleep would drop steps. */
    if (steps < INFINITY) steps = fmax(1, fmin(steps, scheduler->settings.max_fixed_steps));
    double game = fmin(until_alarm(timeline, MEASURE_GAME), fmax(0, steps * step - timeline->unstepped));
    if (game > 0) game = timeline->scale > 0 ? game / timeline->scale : INFINITY;
    double wake = fmin(game, until_alarm(timeline, MEASURE_REAL));
    return wake > 0 ? (wake + FLICKS_TOLERANCE / 2.0) / FLICKS_PER_SECOND : 0;
}
