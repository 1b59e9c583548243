/* The state that the core's modules share: who owns whom, who waits for what, and whose turn it is. The core
 * knows nothing of Lua, threads or the wall clock. */
#ifndef CORORT_SCHEDULER_SCHEDULER_H
#define CORORT_SCHEDULER_SCHEDULER_H

#include "base/slab.h"
#include "scheduler/clock.h"

/* Tickets leave gaps, so that a sleeper that changes clocks can have a new one without losing its place. */
enum { TICKET_STEP = 256 };

struct settings {
    double fixed_step;
    uint32_t max_fixed_steps, lazy_batch;
    uint32_t clocks_for_a_base; /* a clock becomes a base when so many have been made right under it */
    /* For the layer above to enforce. */
    double lazy_budget;
    uint32_t max_tasks, max_depth;
};

struct scheduler {
    struct heap *heap;
    uint64_t last_ticket;
    uint64_t decisions; /* how many nodes have been put ahead of all else */
    uint8_t chain;      /* that of the node whose turn it is */
    bool alarms_lost;
    int skips;            /* that are playing */
    uint32_t skips_begun; /* it comes round */
    struct list unqueued; /* for want of memory; the layer above fails them */
    /* For a node that was due but is paused, so that it can pass on what it was woken for. May be NULL. */
    void (*on_found_paused)(struct scheduler *scheduler, struct node *node);
    struct node *top; /* owns the root and the services */
    struct node *root;
    size_t alive[NODE_KIND_COUNT];
    uint32_t node_count, most_nodes; /* now, and since it was last shrunk */
    uint64_t shrunk_in;              /* a frame, or 0 */
    struct settings settings;
    struct timeline main;
    struct deadline_queue merge; /* scratch space, for putting the sleepers of several clocks in order */
    struct slab nodes, sleepers;
    /* If this is set, it sees each free slot before that becomes a node, and may raise its generation. It
     * returns false without memory. */
    bool (*check_generation)(struct scheduler *scheduler, struct node *slot);
};

static inline uint64_t scheduler_ticket(struct scheduler *scheduler) {
    return scheduler->last_ticket += TICKET_STEP;
}

/* Whether scheduler_shrink is worth its time. A game that swings to and fro pays for it only now and then. */
static inline bool scheduler_is_oversized(const struct scheduler *scheduler) {
    enum { FEW_NODES = 4096, FRAMES_BETWEEN = 30 };
    return scheduler->most_nodes > FEW_NODES && scheduler->node_count < scheduler->most_nodes / 4 &&
           (!scheduler->shrunk_in || scheduler->main.frame >= scheduler->shrunk_in + FRAMES_BETWEEN);
}

/* NULL once the node is freed. */
static inline struct node *node_find(const struct scheduler *scheduler, uint64_t id) {
    uint32_t index = (uint32_t)id;
    if (index >= scheduler->nodes.count) return NULL;
    struct node *node = slab_at(&scheduler->nodes, index);
    return node->generation == id >> 32 && node->clock ? node : NULL;
}

/* How many active nodes have the property. */
static inline size_t scheduler_count(const struct scheduler *scheduler, enum property property) {
    size_t count = 0;
#define ADD_KIND(number, operations, properties)                                                             \
    count += kind_is(number, property) ? scheduler->alive[number] : 0;
    NODE_KINDS(ADD_KIND)
#undef ADD_KIND
    return count;
}

#endif
