/* Counts of work in a deep tree of scopes, at a cost that grows with the logarithm of its size and not with
 * its depth. Each scope is a pair of marks, in the order in which a walk round the tree enters and leaves it,
 * so what lies between the two is under it. The marks are kept in a splay tree. Nothing here allocates. */
#ifndef CORORT_SCHEDULER_TOUR_H
#define CORORT_SCHEDULER_TOUR_H

#include <stdbool.h>
#include <stdint.h>

struct tour_mark {
    struct tour_mark *up, *down[2];
    uint32_t work, all_work; /* its own, and with those below it in the splay tree */
    bool awaited, any_awaited;
};

struct stretch {
    struct tour_mark enter, leave;
};

/* Starts an empty stretch inside `outer`, or with NULL a tour of its own. */
void tour_insert(struct stretch *stretch, struct stretch *outer);
/* For one with no work of its own. What was inside it stays. */
void tour_remove(struct stretch *stretch);

void tour_add_work(struct stretch *stretch, int change);
/* Its own work and all that is inside it. */
uint32_t tour_count(struct stretch *stretch);

/* Has tour_take_emptied give this stretch, which has work, once it has none. */
void tour_await(struct stretch *stretch);
/* After work has left `stretch`: the innermost awaited one that has none now, or NULL. */
struct stretch *tour_take_emptied(struct stretch *stretch);

#endif
