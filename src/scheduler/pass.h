/* Frames and their passes: advancing a timeline, and choosing the node that runs next.
 *
 * The layer above pulls the nodes one at a time, and runs them. In outline, a frame is:
 *
 *     timeline_begin_frame
 *     while timeline_upcoming is not SEGMENT_COUNT:
 *         if timeline_begin_pass:
 *             move each node from pass_peek_moving
 *             run each node from pass_next
 *             timeline_end_pass
 *
 * Invariants:
 * - The caller never gets a paused node. Such a node is set aside until its clock runs again.
 * - The same calls always give the same order of nodes. */
#ifndef CORORT_SCHEDULER_PASS_H
#define CORORT_SCHEDULER_PASS_H

#include "scheduler/wait.h"

/* Advances time, and queues the sleepers that are due. */
void timeline_begin_frame(struct scheduler *scheduler, struct timeline *timeline, double dt);

/* Begins the upcoming pass. Returns false, with the pass already over, if it has nothing to run. */
bool timeline_begin_pass(struct scheduler *scheduler, struct timeline *timeline);

/* Begins the update pass of frame 0, which has no other passes. */
void timeline_begin_first_pass(struct timeline *timeline);

void timeline_end_pass(struct scheduler *scheduler, struct timeline *timeline);

/* Takes the next node of the running pass, or returns NULL if there is none. Urgent nodes come first. Moving
 * nodes come from pass_peek_moving instead. */
struct node *pass_next(struct scheduler *scheduler, struct timeline *timeline);

/* This is the fast path of pass_next; see pass_allows_fast_path. Returns the first node of `ready` without
 * taking it, or NULL if there is none or it is paused. */
static ALWAYS_INLINE struct node *pass_peek(struct run_queue *ready) {
    struct node *node = run_queue_first(ready);
    return node && LIKELY(!clock_is_paused(node->clock)) ? node : NULL;
}

/* Takes the node that pass_peek has returned. */
static ALWAYS_INLINE void pass_take(struct scheduler *scheduler, struct run_queue *ready, struct node *node) {
    ready->head++;
    scheduler->chain = node_dequeue(node)->chain;
}

/* Returns whether pass_peek may be used. A true result holds until an urgent node is woken, or a repeating
 * timer has to catch up. */
static inline bool pass_allows_fast_path(const struct timeline *timeline) {
    return list_empty(&timeline->decided) && !timeline->catch_up.live && timeline->segment != SEGMENT_LAZY;
}

/* Returns the next moving node of the running pass without taking it, or NULL. Sets paused nodes aside. */
static ALWAYS_INLINE struct node *pass_peek_moving(struct run_queue *moving) {
    struct node *node;
    while ((node = run_queue_first(moving)) && UNLIKELY(clock_is_paused(node->clock)))
        wait_for_resume(node_dequeue(node));
    return node;
}

/* Takes the node that pass_peek_moving has returned. */
static ALWAYS_INLINE void pass_take_moving(struct run_queue *moving, struct node *node) {
    moving->head++;
    node_dequeue(node);
}

/* Returns how many seconds of dt may pass until something is due. The result may be early, but is never late.
 * It is INFINITY if time alone will wake nothing. */
double timeline_next_wake(struct scheduler *scheduler, struct timeline *timeline);

#endif
