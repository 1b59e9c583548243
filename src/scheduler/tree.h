/* The ownership tree: making, ending, dooming and freeing nodes. It keeps each scope's count of work right,
 * and wakes those who wait for a scope that empties. Nothing here recurses, or runs a script. */
#ifndef CORORT_SCHEDULER_TREE_H
#define CORORT_SCHEDULER_TREE_H

#include "base/compiler.h"
#include "scheduler/motion.h"
#include "scheduler/scheduler.h"
#include "scheduler/wait.h"

/* How much work is under each scope, and waking those who wait for one to empty. A scope near the top keeps
 * its count. The deeper ones are in a tour, so that no depth makes a start, an end or a count dear. */

/* A scope this busy gets a clock of its own now, so that pausing it later has few sleepers to move. */
enum { BUSY_ENOUGH_FOR_A_CLOCK = 64 };

/* Returns the nearest scope above that is not deep. */
struct node *work_count_change_deep(struct scheduler *scheduler, struct node *scope, int change);

static inline void work_count_in(struct scheduler *scheduler, struct node *scope) {
    if (UNLIKELY(scope->deep)) scope = work_count_change_deep(scheduler, scope, 1);
    do
        if (UNLIKELY(++scope->work == BUSY_ENOUGH_FOR_A_CLOCK)) (void)clock_own(scheduler, scope);
    while ((scope = scope->scope));
}

static inline void work_count_out(struct scheduler *scheduler, struct node *scope) {
    if (UNLIKELY(scope->deep)) scope = work_count_change_deep(scheduler, scope, -1);
    INVARIANT(scope->work > 0);
    do
        if (!--scope->work && !list_empty(&scope->waiters)) wake_all(scheduler, &scope->waiters);
    while ((scope = scope->scope));
}

/* The list to wait in until a busy scope has emptied. */
struct list *scope_waiters(struct node *scope);

/* Makes a scheduler with its top and root. `node_size` leaves the layer above room after each node. False
 * without memory; close it either way. */
bool scheduler_init(struct scheduler *scheduler, struct heap *heap, size_t node_size);
void scheduler_close(struct scheduler *scheduler);
/* Cuts its slabs and queues down to what is in use. Only between frames. */
void scheduler_shrink(struct scheduler *scheduler);

/* NULL without memory. The bytes after the node are as its slot's last user left them, at first zero. */
struct node *node_create(struct scheduler *scheduler, struct node *parent, enum node_kind kind,
                         enum segment segment);

/* Ends an active node alone; what it owns lives on. */
void node_end(struct scheduler *scheduler, struct node *node, enum status status);

/* Frees a node that has ended. Its only child takes its place, if node_can_splice allows that. */
void node_free(struct scheduler *scheduler, struct node *node);
bool node_can_splice(const struct node *node);

/* The first half of a kill: each cancels nodes and lists them in `doomed`, owned things first and newest
 * first, for the caller to clean up and free. An executing task is cancelled but not listed, and a
 * permanent scope is only cleared. */
void node_doom(struct scheduler *scheduler, struct node *node, struct list *doomed);
void node_doom_children(struct scheduler *scheduler, struct node *node, struct list *doomed);
/* All the work of a segment under `top`, except `caller`, executing tasks, and their owners. */
void node_doom_work(struct scheduler *scheduler, struct node *top, enum segment segment, struct node *caller,
                    struct list *doomed);

/* `top` is a scope. For one segment this walks all that is busy under it. */
size_t node_count_work(struct node *top, enum segment segment);

#endif
