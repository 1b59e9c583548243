/* Frames and their passes. The layer above pulls the nodes of a pass one by one and runs them. It is never
 * given a paused one: that waits for its clock to resume. The same calls always give the same order. */
#ifndef CORORT_SCHEDULER_PASS_H
#define CORORT_SCHEDULER_PASS_H

#include "scheduler/wait.h"

/* Advances time, and queues the sleepers that are due. */
void timeline_begin_frame(struct scheduler *scheduler, struct timeline *timeline, double dt);

/* Begins the upcoming pass. Returns false, with the pass already over, if it has nothing to run. */
bool timeline_begin_pass(struct scheduler *scheduler, struct timeline *timeline);
/* Begins the update pass that is all of frame 0. */
void timeline_begin_first_pass(struct timeline *timeline);
void timeline_end_pass(struct scheduler *scheduler, struct timeline *timeline);

/* Takes the next node of the running pass, moving ones apart. NULL when there is none. */
struct node *pass_next(struct scheduler *scheduler, struct timeline *timeline);

/* The node that pass_next would give, if it simply comes from the ready queue; else NULL. pass_take takes it.
 */
static ALWAYS_INLINE struct node *pass_peek(struct run_queue *ready) {
    struct node *node = run_queue_first(ready);
    return node && LIKELY(!clock_is_paused(node->clock)) ? node : NULL;
}

static ALWAYS_INLINE void pass_take(struct scheduler *scheduler, struct run_queue *ready, struct node *node) {
    ready->head++;
    scheduler->chain = node_dequeue(node)->chain;
}

/* Whether pass_peek may be used, which stays so until a node is put ahead of all else. */
static inline bool pass_allows_fast_path(const struct timeline *timeline) {
    return list_empty(&timeline->decided) && !timeline->catch_up.live && timeline->segment != SEGMENT_LAZY;
}

/* The next moving node of the running pass, or NULL. pass_take_moving takes it. */
static ALWAYS_INLINE struct node *pass_peek_moving(struct run_queue *moving) {
    struct node *node;
    while ((node = run_queue_first(moving)) && UNLIKELY(clock_is_paused(node->clock)))
        wait_for_resume(node_dequeue(node));
    return node;
}

static ALWAYS_INLINE void pass_take_moving(struct run_queue *moving, struct node *node) {
    moving->head++;
    node_dequeue(node);
}

/* Seconds of dt until something is due: never late, and INFINITY if time alone will wake nothing. */
double timeline_next_wake(struct scheduler *scheduler, struct timeline *timeline);

#endif
