/* Skipping a scope: playing it to its end at once, while no time passes for the rest of the game.
 *
 * skip_begin moves the scope's clock and its queued nodes to a new timeline. The layer above then runs frames
 * of SKIP_DT on that timeline, through the usual passes, for as long as skip_outlook says that they help.
 * skip_end moves whatever is left back. So the code that runs frames needs no special case, and a game that
 * never skips pays nothing. */
#ifndef CORORT_SCHEDULER_SKIP_H
#define CORORT_SCHEDULER_SKIP_H

#include "scheduler/scheduler.h"

#define SKIP_DT (1.0 / 60)

enum outlook {
    OUTLOOK_FINISHED, /* Nothing is left that a skip waits for. */
    OUTLOOK_BLOCKED,  /* What is left is paused, or waits for something outside the scope. */
    OUTLOOK_MOVING,   /* Another frame could bring the scope's end nearer. */
};

struct skip {
    struct node *scope;
    struct timeline *outer, timeline; /* The timeline that the scope came from, and the skip's own. */
    uint8_t chain;                    /* The scheduler's `chain`, to restore at the end. */
    uint64_t last_moving; /* The id of the node that skip_outlook last found moving, to try first. */
};

/* The scope must have its own clock, and must not be freed before skip_end. */
void skip_begin(struct scheduler *scheduler, struct skip *skip, struct node *scope);

/* Nested skips must end in the reverse order of their beginnings. */
void skip_end(struct scheduler *scheduler, struct skip *skip);

/* Returns whether another frame of the skip is worth running, and if not, why. */
enum outlook skip_outlook(const struct scheduler *scheduler, struct skip *skip);

/* Returns whether the node is in a scope that is being skipped. */
static inline bool node_is_skipped(const struct scheduler *scheduler, const struct node *node) {
    return node->clock->timeline != &scheduler->main;
}

#endif
