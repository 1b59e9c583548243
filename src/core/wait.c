#include "core/scheduler.h"

#include <math.h>

void wait_cancel(struct node *node) {
    if (node->place == PLACE_LANE) lane_remove(node);
    if (node->place >= PLACE_LIST) list_remove(&node->link);
    node->ticket = 0;
    node->place = PLACE_NOWHERE;
}

void wait_in(struct node *node, struct list *waiters, bool first) {
    list_append(first ? waiters->next : waiters, &node->link);
    node->place = PLACE_LIST;
    node->chain = 0;
    node->queued_for = node->segment;
}

NOINLINE void wait_starve(struct scheduler *scheduler, struct node *node) {
    node->ticket = 0;
    wait_in(node, &scheduler->starved, false);
}

NOINLINE void wait_next_pass(struct scheduler *scheduler, struct node *node, enum segment segment) {
    struct timeline *timeline = node->clock->timeline;
    struct segment_queues *queues = &timeline->queues[segment];
    node->queued_for = segment;
    node->chain = 0;
    wait_in_queue(scheduler, node, segment >= timeline->upcoming ? &queues->ready : &queues->next);
}

void wait_until(struct scheduler *scheduler, struct node *node, enum stream stream, flicks deadline) {
    node->deadline = deadline;
    node->stream = stream;
    node->queued_for = node->segment;
    node->chain = 0;
    node->woke_at = 0;
    if (deadline >= FLICKS_NEVER) return;
    node->ticket = scheduler_ticket(scheduler);
    if (UNLIKELY(!lane_add(scheduler, node))) wait_starve(scheduler, node);
}

NOINLINE void wait_frames(struct scheduler *scheduler, struct node *node, int64_t frames) {
    if (frames <= 1) {
        wait_next_frame(scheduler, node);
        return;
    }
    enum stream stream = count_stream(node->segment);
    flicks length = frames < FLICKS_NEVER / FLICKS_PER_COUNT ? frames * FLICKS_PER_COUNT : FLICKS_NEVER;
    wait_until(scheduler, node, stream, flicks_add(clock_now(node->clock, stream), length));
}

NOINLINE void wait_seconds(struct scheduler *scheduler, struct node *node, enum stream stream,
                           double seconds) {
    if (!(seconds > 0)) {
        wait_next_frame(scheduler, node);
        return;
    }
    node->carry = 0;
    flicks length = flicks_carrying(seconds, &node->carry);
    wait_until(scheduler, node, stream, flicks_add(clock_now(node->clock, stream), length));
}

void wait_beat(struct scheduler *scheduler, struct node *node, double seconds) {
    const struct clock *clock = node->clock;
    enum stream stream = time_stream(node->segment);
    if (!(seconds > 0) || node->stream != stream ||
        node->woke_at != timeline_stamp(clock->timeline, stream)) {
        wait_seconds(scheduler, node, stream, seconds);
        return;
    }
    flicks last_frame = clock_now(clock, stream) - flicks_from_seconds(clock_dt(clock, node->segment));
    flicks start = node->deadline > last_frame ? node->deadline : last_frame;
    wait_until(scheduler, node, stream, flicks_add(start, flicks_carrying(seconds, &node->carry)));
}

bool wait_period(struct scheduler *scheduler, struct node *node, double period, bool catch_up) {
    struct timeline *timeline = node->clock->timeline;
    flicks reached = clock_now(node->clock, node->stream) + FLICKS_TOLERANCE;
    node->deadline = flicks_add(node->deadline, flicks_carrying(period, &node->carry));
    if (node->deadline <= reached && catch_up) {
        struct timer timer = {timeline_order(node), scheduler_ticket(scheduler), &node->ticket};
        if (timer_queue_push(&timeline->catch_up, scheduler->heap, timer)) {
            node->ticket = timer.ticket;
            node->place = PLACE_QUEUE;
            return true;
        }
    } else if (node->deadline <= reached) {
        double missed = floor(flicks_to_seconds(reached - node->deadline) / period) + 1;
        node->deadline =
            isfinite(missed) ? node->deadline + flicks_carrying(missed * period, &node->carry) : reached;
    }
    wait_until(scheduler, node, node->stream, node->deadline);
    return false;
}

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
    wake_as(scheduler, node, node->kind == NODE_ENTRY || node->kind == NODE_JOB);
}

void wake_in_turn(struct scheduler *scheduler, struct node *node) {
    wake_as(scheduler, node, false);
}

void wake_all(struct scheduler *scheduler, struct list *waiters) {
    while (!list_empty(waiters)) wake(scheduler, node_of_link(waiters->next));
}

void wait_hold(struct node *node) {
    list_append(&node->clock->held, &node->link);
    node->place = PLACE_HELD;
}

void wait_release(struct scheduler *scheduler, struct node *node) {
    node->place = PLACE_NOWHERE;
    if (node->kind == NODE_TWEEN)
        wait_as_tween(scheduler, node);
    else if (node->chain)
        wake(scheduler, node);
    else
        wait_next_pass(scheduler, node, node->queued_for);
}
