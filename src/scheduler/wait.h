/* The ways in which a node waits. It is in one place at a time, and none of these can fail: a node that
 * there is no memory to queue goes to the scheduler's `unqueued` list, for the layer above to fail. */
#ifndef CORORT_SCHEDULER_WAIT_H
#define CORORT_SCHEDULER_WAIT_H

#include "scheduler/scheduler.h"

/* The nodes that wait for a deadline, by clock and measure. Their deadlines are in the clock's own time, and
 * only the earliest has an alarm on the timeline. So changing a clock's speed moves one alarm, and no
 * sleeper. An alarm may ring early, but never late.
 *
 * A clock that has a base keeps its alarms there. They are that base's sleepers of a second sort. */

struct sleepers {
    struct sleepers *next_due;
    struct clock *clock;
    struct deadline_queue deadlines;
    uint64_t alarm_ticket;
    flicks alarm_for; /* the deadline that the alarm stands for */
    uint8_t measure;
    bool are_alarms;
};

/* Puts a node that has a ticket and a deadline to sleep on its clock. False without memory. */
bool sleepers_add(struct scheduler *scheduler, struct node *node);
void sleepers_set_alarm(struct scheduler *scheduler, struct sleepers *sleepers);

/* These take all the measures of a clock. */
void sleepers_set_alarms(struct scheduler *scheduler, struct clock *clock);
void sleepers_clear_alarms(struct clock *clock);
void sleepers_forget_time(struct scheduler *scheduler, struct clock *clock); /* none may be asleep */
void sleepers_free(struct scheduler *scheduler, struct clock *clock);
/* Gives a clock room for the alarms of others. False without memory. */
bool sleepers_open_base(struct scheduler *scheduler, struct clock *clock);

/* Makes up for alarms that could not be set for want of memory. */
void sleepers_restore_alarms(struct scheduler *scheduler);
void sleepers_shrink(struct scheduler *scheduler);
/* For when the scheduler closes. */
void sleepers_close(struct scheduler *scheduler);

/* Wake-ups that may follow from one another within a pass. */
enum { LONGEST_CHAIN = 100 };
enum { MOST_CALLS_A_PASS = 100 };

/* Takes a node out of whatever it waits in. */
void wait_cancel(struct node *node);

/* These take a node that is nowhere, as do the inline ones below. */
void wait_next_pass(struct scheduler *scheduler, struct node *node, enum segment segment);
void wait_frames(struct scheduler *scheduler, struct node *node, int64_t frames);
void wait_seconds(struct scheduler *scheduler, struct node *node, enum measure measure, double seconds);
void wait_beat(struct scheduler *scheduler, struct node *node, double seconds);
void wait_until(struct scheduler *scheduler, struct node *node, enum measure measure, flicks deadline);
void wait_in(struct node *node, struct list *waiters, bool first);

struct repeat {
    double period; /* 0: every frame */
    uint8_t calls; /* in this pass */
};

/* For a node that has run at its deadline: waits for the next, without drift. If that has passed too it runs
 * again in this pass, but after MOST_CALLS_A_PASS the periods that were missed are dropped. */
void wait_repeat(struct scheduler *scheduler, struct node *node, struct repeat *repeat);

/* Ends a wait because of an event. An urgent node then goes ahead of all else, unless woken in order. */
void wake(struct scheduler *scheduler, struct node *node);
void wake_in_order(struct scheduler *scheduler, struct node *node);
void wake_all(struct scheduler *scheduler, struct list *waiters);

/* Keeps a node that is due until its clock is resumed. */
void wait_for_resume(struct node *node);
void wait_release(struct scheduler *scheduler, struct node *node);

void wait_without_memory(struct scheduler *scheduler, struct node *node);

static ALWAYS_INLINE void wait_in_queue(struct scheduler *scheduler, struct node *node,
                                        struct run_queue *queue) {
    node->ticket = scheduler_ticket(scheduler);
    node->place = PLACE_QUEUE;
    if (UNLIKELY(!run_queue_push(queue, scheduler->heap, node))) wait_without_memory(scheduler, node);
}

static ALWAYS_INLINE void wait_next_frame(struct scheduler *scheduler, struct node *node) {
    struct run_queue *queue = &node->clock->timeline->queues[node->segment].next;
    node->queued_for = node->segment;
    node->chain = 0;
    wait_in_queue(scheduler, node, queue);
}

static ALWAYS_INLINE void wait_to_move(struct scheduler *scheduler, struct node *node) {
    wait_in_queue(scheduler, node, &node->clock->timeline->queues[node->segment].next_moving);
}

/* As wait_next_frame, for a node that will ask wait_dt how long that took. */
static ALWAYS_INLINE void wait_next_frame_timed(struct scheduler *scheduler, struct node *node) {
    if (UNLIKELY(node->segment == SEGMENT_LAZY)) {
        node->deadline = clock_now(node->clock, MEASURE_GAME);
        node->woke_at = 0;
    }
    wait_next_frame(scheduler, node);
}

/* A lazy node may have waited many frames. */
static inline double wait_dt(const struct node *node) {
    if (LIKELY(node->segment != SEGMENT_LAZY)) return clock_dt(node->clock, node->segment);
    return flicks_to_seconds(clock_now(node->clock, MEASURE_GAME) - node->deadline);
}

#endif
