#include "scheduler/wait.h"

#include "base/compiler.h"

#include <float.h>
#include <math.h>

/* ---- Alarms ---- */

/* Returns the base's queue in which the alarm of `sleepers` belongs, or NULL if it belongs on the
 * timeline. */
static struct sleepers *base_alarms(const struct sleepers *sleepers) {
    const struct clock *clock = sleepers->clock;
    return UNLIKELY(clock->base) ? clock->base->alarms[clock->source[sleepers->measure]] : NULL;
}

static struct deadline_queue *alarms_of(const struct sleepers *sleepers) {
    struct sleepers *base = base_alarms(sleepers);
    return base ? &base->deadlines
                : &sleepers->clock->timeline->alarms[sleepers->clock->source[sleepers->measure]];
}

static void sleepers_clear_alarm(struct sleepers *sleepers) {
    sleepers->alarm_for = FLICKS_NEVER;
    if (!sleepers->alarm_ticket) return;
    sleepers->alarm_ticket = 0;
    deadline_queue_cancelled(alarms_of(sleepers));
    struct sleepers *base = base_alarms(sleepers);
    if (base && !base->deadlines.live) sleepers_clear_alarm(base);
}

/* Returns the outer time at which the clock reaches `time`. The arithmetic rounds down with a margin, so the
 * result may be a little early, but is never late. */
static flicks outer_time(const struct clock *clock, enum measure measure, flicks time) {
    flicks distance = time - clock->origin[measure].inner;
    if (distance <= 0) return clock->origin[measure].outer;
    if (measure_is_scaled(measure) && clock->speed != 1) {
        if (clock->speed == 0) return FLICKS_NEVER;
        distance = flicks_round((double)(distance - 1) / clock->speed * (1 - 4 * DBL_EPSILON) - 1);
    }
    return flicks_add(clock->origin[measure].outer, distance);
}

NOINLINE void sleepers_set_alarm(struct scheduler *scheduler, struct sleepers *sleepers) {
    sleepers_clear_alarm(sleepers);
    if (sleepers->clock->stopped || !sleepers->deadlines.live) return;
    sleepers->alarm_for = deadline_queue_earliest(&sleepers->deadlines);
    /* The alarms in a base already include the tolerance. */
    flicks due = sleepers->alarm_for - (sleepers->are_alarms ? 0 : FLICKS_TOLERANCE);
    struct deadline alarm = {outer_time(sleepers->clock, sleepers->measure, due), scheduler_ticket(scheduler),
                             &sleepers->alarm_ticket};
    if (alarm.at == FLICKS_NEVER) return;
    if (!deadline_queue_push(alarms_of(sleepers), scheduler->heap, alarm)) {
        scheduler->alarms_lost = true;
        return;
    }
    sleepers->alarm_ticket = alarm.ticket;
    struct sleepers *base = base_alarms(sleepers);
    if (base && alarm.at < base->alarm_for) sleepers_set_alarm(scheduler, base);
}

void sleepers_set_alarms(struct scheduler *scheduler, struct clock *clock) {
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        if (clock->sleepers[measure]) sleepers_set_alarm(scheduler, clock->sleepers[measure]);
        if (clock->alarms) sleepers_set_alarm(scheduler, clock->alarms[measure]);
    }
}

void sleepers_clear_alarms(struct clock *clock) {
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        if (clock->sleepers[measure]) sleepers_clear_alarm(clock->sleepers[measure]);
        if (clock->alarms) sleepers_clear_alarm(clock->alarms[measure]);
    }
}

void sleepers_restore_alarms(struct scheduler *scheduler) {
    struct clock *top = scheduler->top->clock;
    scheduler->alarms_lost = false;
    for (struct clock *clock = top; clock; clock = clock_walk(top, clock, true))
        sleepers_set_alarms(scheduler, clock);
}

/* ---- Sleepers ---- */

static NOINLINE struct sleepers *open_sleepers(struct scheduler *scheduler, struct clock *clock,
                                               enum measure measure) {
    struct sleepers *sleepers = slab_take_used(&scheduler->sleepers);
    if (!sleepers && !(sleepers = slab_take_new(&scheduler->sleepers, scheduler->heap))) return NULL;
    *sleepers = (struct sleepers){.clock = clock, .measure = measure, .alarm_for = FLICKS_NEVER};
    return sleepers;
}

bool sleepers_add(struct scheduler *scheduler, struct node *node) {
    struct sleepers *sleepers = node->clock->sleepers[node->measure];
    if (UNLIKELY(!sleepers) && !(sleepers = node->clock->sleepers[node->measure] =
                                     open_sleepers(scheduler, node->clock, node->measure)))
        return false;
    struct deadline due = {node->deadline, node->ticket, &node->ticket};
    if (!deadline_queue_push(&sleepers->deadlines, scheduler->heap, due)) return false;
    node->location = LOCATION_ASLEEP;
    if (due.at < sleepers->alarm_for) sleepers_set_alarm(scheduler, sleepers);
    return true;
}

static NOINLINE void sleepers_remove(struct node *node) {
    struct sleepers *sleepers = node->clock->sleepers[node->measure];
    INVARIANT(sleepers && sleepers->deadlines.live);
    deadline_queue_cancelled(&sleepers->deadlines);
    if (!sleepers->deadlines.live) sleepers_clear_alarm(sleepers);
}

static void free_each_measure(struct scheduler *scheduler, struct sleepers **by_measure) {
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        struct sleepers *sleepers = by_measure[measure];
        if (!sleepers) continue;
        sleepers_clear_alarm(sleepers);
        deadline_queue_close(&sleepers->deadlines, scheduler->heap);
        sleepers->clock = NULL;
        slab_give(&scheduler->sleepers, sleepers);
    }
}

static void close_base(struct scheduler *scheduler, struct clock *clock) {
    free_each_measure(scheduler, clock->alarms);
    heap_free(scheduler->heap, clock->alarms, sizeof clock->sleepers);
    clock->alarms = NULL;
}

bool sleepers_open_base(struct scheduler *scheduler, struct clock *clock) {
    if (!(clock->alarms = heap_zeroed(scheduler->heap, sizeof clock->sleepers))) return false;
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        if (!(clock->alarms[measure] = open_sleepers(scheduler, clock, measure))) {
            close_base(scheduler, clock);
            return false;
        }
        clock->alarms[measure]->are_alarms = true;
    }
    return true;
}

void sleepers_forget_time(struct scheduler *scheduler, struct clock *clock) {
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        struct sleepers *own = clock->sleepers[measure];
        INVARIANT(!own || !own->deadlines.live);
        if (own) deadline_queue_close(&own->deadlines, scheduler->heap);
        if (clock->alarms) deadline_queue_close(&clock->alarms[measure]->deadlines, scheduler->heap);
    }
}

void sleepers_free(struct scheduler *scheduler, struct clock *clock) {
    free_each_measure(scheduler, clock->sleepers);
    if (clock->alarms) close_base(scheduler, clock);
}

/* Sleepers have no generations, so every free record has an age of 1 for slab_shrink. */
static uint32_t is_free(const void *sleepers) {
    return !((const struct sleepers *)sleepers)->clock;
}

void sleepers_shrink(struct scheduler *scheduler) {
    struct slab *slab = &scheduler->sleepers;
    for (uint32_t i = 0; i < slab->count; i++)
        if (!slab_chunk_is_vacant(slab, i / SLAB_CHUNK))
            deadline_queue_shrink(&((struct sleepers *)slab_at(slab, i))->deadlines, scheduler->heap);
    slab_shrink(slab, scheduler->heap, is_free);
}

void sleepers_close(struct scheduler *scheduler) {
    for (uint32_t i = 0; i < scheduler->sleepers.count; i++) {
        struct sleepers *sleepers = slab_at(&scheduler->sleepers, i);
        if (sleepers->clock) deadline_queue_close(&sleepers->deadlines, scheduler->heap);
    }
    slab_close(&scheduler->sleepers, scheduler->heap);
}

/* ---- Starting and cancelling waits ---- */

void wait_cancel(struct node *node) {
    if (node->location == LOCATION_ASLEEP) sleepers_remove(node);
    if (node->location >= LOCATION_LIST) list_remove(&node->link);
    node->ticket = 0;
    node->location = LOCATION_NOWHERE;
}

void wait_in(struct node *node, struct list *waiters, bool first) {
    INVARIANT(list_empty(&node->link));
    list_append(first ? waiters->next : waiters, &node->link);
    node->location = LOCATION_LIST;
    node->chain = 0;
    node->queued_for = node->segment;
}

NOINLINE void wait_without_memory(struct scheduler *scheduler, struct node *node) {
    node->ticket = 0;
    wait_in(node, &scheduler->unqueued, false);
}

NOINLINE void wait_next_pass(struct scheduler *scheduler, struct node *node, enum segment segment) {
    struct timeline *timeline = node->clock->timeline;
    struct segment_queues *queues = &timeline->queues[segment];
    node->queued_for = segment;
    node->chain = 0;
    wait_in_queue(scheduler, node, segment >= timeline->upcoming ? &queues->ready : &queues->next);
}

void wait_until(struct scheduler *scheduler, struct node *node, enum measure measure, flicks deadline) {
    INVARIANT(node->location == LOCATION_NOWHERE);
    node->deadline = deadline;
    node->measure = measure;
    node->queued_for = node->segment;
    node->chain = 0;
    node->woke_at = 0;
    if (deadline >= FLICKS_NEVER) return;
    node->ticket = scheduler_ticket(scheduler);
    if (UNLIKELY(!sleepers_add(scheduler, node))) wait_without_memory(scheduler, node);
}

NOINLINE void wait_frames(struct scheduler *scheduler, struct node *node, int64_t frames) {
    if (frames <= 1) {
        wait_next_frame(scheduler, node);
        return;
    }
    enum measure measure = count_measure(node->segment);
    flicks length = frames < FLICKS_NEVER / FLICKS_PER_COUNT ? frames * FLICKS_PER_COUNT : FLICKS_NEVER;
    wait_until(scheduler, node, measure, flicks_add(clock_now(node->clock, measure), length));
}

NOINLINE FLATTEN void wait_seconds(struct scheduler *scheduler, struct node *node, enum measure measure,
                                   double seconds) {
    if (!(seconds > 0)) {
        wait_next_frame(scheduler, node);
        return;
    }
    node->carry = 0;
    flicks length = flicks_carrying(seconds, &node->carry);
    wait_until(scheduler, node, measure, flicks_add(clock_now(node->clock, measure), length));
}

void wait_beat(struct scheduler *scheduler, struct node *node, double seconds) {
    const struct clock *clock = node->clock;
    enum measure measure = time_measure(node->segment);
    if (!(seconds > 0) || node->measure != measure ||
        node->woke_at != timeline_stamp(clock->timeline, measure)) {
        wait_seconds(scheduler, node, measure, seconds);
        return;
    }
    flicks last_frame = clock_now(clock, measure) - flicks_from_seconds(clock_dt(clock, node->segment));
    flicks start = node->deadline > last_frame ? node->deadline : last_frame;
    wait_until(scheduler, node, measure, flicks_add(start, flicks_carrying(seconds, &node->carry)));
}

/* Waits for the next period. Returns whether the node will run again in this pass. */
static bool wait_period(struct scheduler *scheduler, struct node *node, double period, bool catch_up) {
    struct timeline *timeline = node->clock->timeline;
    flicks reached = clock_now(node->clock, node->measure) + FLICKS_TOLERANCE;
    node->deadline = flicks_add(node->deadline, flicks_carrying(period, &node->carry));
    if (node->deadline <= reached && catch_up) {
        struct deadline again = {deadline_order(node), scheduler_ticket(scheduler), &node->ticket};
        if (deadline_queue_push(&timeline->catch_up, scheduler->heap, again)) {
            node->ticket = again.ticket;
            node->location = LOCATION_QUEUE;
            return true;
        }
    } else if (node->deadline <= reached) {
        double missed = floor(flicks_to_seconds(reached - node->deadline) / period) + 1;
        node->deadline =
            isfinite(missed) ? node->deadline + flicks_carrying(missed * period, &node->carry) : reached;
    }
    wait_until(scheduler, node, node->measure, node->deadline);
    return false;
}

void wait_repeat(struct scheduler *scheduler, struct node *node, struct repeat *repeat) {
    if (repeat->period == 0)
        wait_next_frame(scheduler, node);
    else if (!wait_period(scheduler, node, repeat->period, ++repeat->calls < MOST_CALLS_A_PASS))
        repeat->calls = 0;
}

/* ---- Waking ---- */

static void wake_as(struct scheduler *scheduler, struct node *node, bool ahead) {
    wait_cancel(node);
    struct timeline *timeline = node->clock->timeline;
    if (scheduler->chain >= LONGEST_CHAIN) {
        wait_next_pass(scheduler, node, node->segment);
        return;
    }
    if (ahead) {
        wait_in(node, &timeline->decided, false);
        scheduler->decisions++;
    } else if (timeline->in_pass && timeline->segment == node->segment) {
        node->queued_for = node->segment;
        wait_in_queue(scheduler, node, &timeline->queues[node->segment].ready);
    } else {
        wait_next_pass(scheduler, node, node->segment);
        return;
    }
    node->chain = scheduler->chain + 1;
}

NOINLINE void wake(struct scheduler *scheduler, struct node *node) {
    wake_as(scheduler, node, kind_is(node->kind, IS_URGENT));
}

void wake_in_order(struct scheduler *scheduler, struct node *node) {
    wake_as(scheduler, node, false);
}

void wake_all(struct scheduler *scheduler, struct list *waiters) {
    while (!list_empty(waiters)) wake(scheduler, node_of_link(waiters->next));
}

void wait_for_resume(struct node *node) {
    INVARIANT(clock_is_paused(node->clock) && node->location == LOCATION_NOWHERE);
    struct clock *clock = node->clock;
    while (!clock->stopped) clock = clock->base;
    list_append(&clock->due_in_pause, &node->link);
    node->location = LOCATION_PAUSED;
}

void wait_release(struct scheduler *scheduler, struct node *node) {
    node->location = LOCATION_NOWHERE;
    if (kind_is(node->kind, IS_MOVING))
        wait_to_move(scheduler, node);
    else if (node->chain) /* An event woke the node. */
        wake(scheduler, node);
    else
        wait_next_pass(scheduler, node, node->queued_for);
}
