/* The tree of owners: making, ending, dooming and freeing nodes.
 *
 * A node that ends by itself goes through node_end and later node_free. A kill has two halves, because
 * cleanups run scripts and nothing here may do that. First node_doom cancels a whole subtree and lists its
 * nodes. Then the layer above cleans each of them up and frees it.
 *
 * The tree also keeps each scope's count of work, and wakes the waiters of a scope that becomes empty.
 * Nothing here recurses, so the tree may have any depth. */
#ifndef CORORT_SCHEDULER_TREE_H
#define CORORT_SCHEDULER_TREE_H

#include "base/compiler.h"
#include "scheduler/motion.h"
#include "scheduler/scheduler.h"
#include "scheduler/wait.h"

/* ---- The scheduler ---- */

/* Sets up a scheduler with its top and root scopes. `node_size` includes the fields that the layer above puts
 * after each node. Returns false if there is no memory. The caller must call scheduler_close in either
 * case. */
bool scheduler_init(struct scheduler *scheduler, struct heap *heap, size_t node_size);

void scheduler_close(struct scheduler *scheduler);

/* Cuts the slabs and queues down to what is in use. Call this only between frames. */
void scheduler_shrink(struct scheduler *scheduler);

/* ---- Making, ending and freeing nodes ---- */

/* Returns a new active node, or NULL if there is no memory. The bytes after the struct are as the slot's last
 * user left them, or zero in a new slot. */
struct node *node_create(struct scheduler *scheduler, struct node *parent, enum node_kind kind,
                         enum segment segment);

/* Ends an active node. What the node owns lives on. */
void node_end(struct scheduler *scheduler, struct node *node, enum status status);

/* Frees a node that has ended. If it has a child, node_can_splice must be true, and the child replaces it. */
void node_free(struct scheduler *scheduler, struct node *node);

/* Returns whether the node can be taken out of the tree without an effect on what it owns. */
bool node_can_splice(const struct node *node);

/* ---- Dooming ---- */

/* Each of these functions cancels nodes and appends them to `doomed`, for the caller to clean up and free. A
 * node comes after all that it owns, and newer nodes come first. An executing task is cancelled but not
 * listed. A permanent scope only loses what it owns. */

/* Dooms a node and all that it owns. */
void node_doom(struct scheduler *scheduler, struct node *node, struct list *doomed);

/* Dooms all that a node owns, but not the node itself. */
void node_doom_children(struct scheduler *scheduler, struct node *node, struct list *doomed);

/* Dooms the work of a segment under `top`. Spares `caller`, the executing tasks, and the owners of both. */
void node_doom_work(struct scheduler *scheduler, struct node *top, enum segment segment, struct node *caller,
                    struct list *doomed);

/* ---- Counting work ---- */

/* A shallow scope stores the count of all the work under it, so a start or an end updates each shallow scope
 * above. Deep scopes keep their counts in a tour (tour.h), so that no depth makes a start, an end or a count
 * expensive. */

/* A scope with this much work gets its own clock at once, so that a later pause has few sleepers to move. */
enum { BUSY_ENOUGH_FOR_A_CLOCK = 64 };

/* Adds `change` to the work of a deep scope. Returns the nearest shallow scope above it. */
struct node *work_count_change_deep(struct scheduler *scheduler, struct node *scope, int change);

/* Counts one more work node in a scope, and in the scopes above it. */
static inline void work_count_in(struct scheduler *scheduler, struct node *scope) {
    if (UNLIKELY(scope->deep)) scope = work_count_change_deep(scheduler, scope, 1);
    do
        if (UNLIKELY(++scope->work == BUSY_ENOUGH_FOR_A_CLOCK)) (void)clock_own(scheduler, scope);
    while ((scope = scope->scope));
}

/* Counts one work node less, and wakes the waiters of each scope that becomes empty. */
static inline void work_count_out(struct scheduler *scheduler, struct node *scope) {
    if (UNLIKELY(scope->deep)) scope = work_count_change_deep(scheduler, scope, -1);
    INVARIANT(scope->work > 0);
    do
        if (!--scope->work && !list_empty(&scope->waiters)) wake_all(scheduler, &scope->waiters);
    while ((scope = scope->scope));
}

/* Returns the list in which a node can wait for a busy scope to become empty. */
struct list *scope_waiters(struct node *scope);

/* Returns how much work of a segment is under the scope `top`. Unless `segment` is SEGMENT_ANY, this walks
 * every busy scope under `top`. */
size_t node_count_work(struct node *top, enum segment segment);

#endif
