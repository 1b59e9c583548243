/* A tour counts the work in a deep tree of scopes. An operation's amortized cost grows with the logarithm of
 * the tree's size, and not with its depth.
 *
 * This is an Euler tour. A walk around the tree enters and leaves each scope once, and leaves a mark each
 * time. A scope's two marks enclose its range, and all that is under the scope lies in that range:
 *
 *         A
 *        / \        enter A   enter B   leave B   enter C   leave C   leave A
 *       B   C                 '-- range of B -'   '-- range of C -'
 *
 * A scope's own work is stored in its `enter` mark, so the work under a scope is the sum over its range. The
 * marks are kept in this order in a splay tree, where each mark also has the sum of its subtree. Every
 * operation reshapes that tree, even a count. Nothing here allocates. */
#ifndef CORORT_SCHEDULER_TOUR_H
#define CORORT_SCHEDULER_TOUR_H

#include <stdbool.h>
#include <stdint.h>

struct tour_mark {
    struct tour_mark *up, *down[2];
    /* `all_work` and `any_awaited` cover this mark and the marks below it in the splay tree. */
    uint32_t work, all_work;
    bool awaited, any_awaited;
};

struct tour_range {
    struct tour_mark enter, leave;
};

/* Adds an empty range inside `outer`. If `outer` is NULL, the range starts a new tour. */
void tour_insert(struct tour_range *range, struct tour_range *outer);

/* Removes a range that has no work of its own. The ranges inside it stay in the tour. */
void tour_remove(struct tour_range *range);

void tour_add_work(struct tour_range *range, int change);

/* Returns the range's own work plus the work of all the ranges inside it. */
uint32_t tour_count(struct tour_range *range);

/* Marks a range that has work as awaited, so that tour_take_emptied returns it once it has none. */
void tour_await(struct tour_range *range);

/* Call this after work has left `range`. Returns the innermost awaited range that is now empty, which is
 * `range` or a range around it, and clears its mark. Returns NULL if there is none. */
struct tour_range *tour_take_emptied(struct tour_range *range);

#endif
