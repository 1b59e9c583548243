/* Skipping a scope: it moves to a timeline of its own, whose frames run at once through the usual passes. No
 * time passes for the rest, and a game that never skips pays nothing. */
#ifndef CORORT_SCHEDULER_SKIP_H
#define CORORT_SCHEDULER_SKIP_H

#include "scheduler/scheduler.h"

#define SKIP_DT (1.0 / 60)

enum outlook {
    OUTLOOK_FINISHED,
    OUTLOOK_BLOCKED, /* what is left is paused, or waits for something outside */
    OUTLOOK_MOVING,
};

struct skip {
    struct node *scope;
    struct timeline *home, timeline;
    uint8_t chain;
    uint64_t mover; /* the id of the node that last showed that it is worth going on */
};

/* The scope has a clock of its own, and must not be freed before skip_end. Skips end in reverse order. */
void skip_begin(struct scheduler *scheduler, struct skip *skip, struct node *scope);
void skip_end(struct scheduler *scheduler, struct skip *skip);

/* Whether another frame could bring the scope's end nearer. */
enum outlook skip_outlook(const struct scheduler *scheduler, struct skip *skip);

/* Whether the node is in a scope that is being skipped. */
static inline bool node_is_skipped(const struct scheduler *scheduler, const struct node *node) {
    return node->clock->timeline != &scheduler->main;
}

#endif
