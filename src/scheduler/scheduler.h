/* The state that all of the scheduler's modules share.
 *
 * The scheduler knows who owns whom, who waits for what, and whose turn is next. It knows nothing of Lua,
 * threads or the wall clock, and it never runs a node. The layer above (src/lua) takes the due nodes from it
 * and runs them. Its headers are best read in this order:
 *
 *     node.h, tree.h          nodes, and the tree of owners
 *     timeline.h, clock.h     the time of the game, and the time of each node
 *     wait.h, pass.h          how a node waits, and how it gets its turn
 *     motion.h, skip.h        pausing, scaling and skipping time
 *
 * No queue is ever searched for a node. Each entry carries a ticket, and is live only while its node has the
 * same ticket. So changing the node's ticket cancels the entry. Tickets rise, so they also order equal
 * deadlines. */
#ifndef CORORT_SCHEDULER_SCHEDULER_H
#define CORORT_SCHEDULER_SCHEDULER_H

#include "base/slab.h"
#include "scheduler/clock.h"

/* Tickets have gaps between them, so that a sleeper that changes clocks can get a new ticket and still keep
 * its order. */
enum { TICKET_STEP = 256 };

struct settings {
    double fixed_step;
    uint32_t max_fixed_steps, lazy_batch;
    uint32_t clocks_for_a_base; /* A clock becomes a base at this many children; deeper clocks count half. */
    /* The scheduler only stores the remaining settings. The layer above enforces them. */
    double lazy_budget;
    uint32_t max_tasks, max_depth;
};

struct scheduler {
    struct heap *heap;
    uint64_t last_ticket;
    uint64_t decisions;   /* How many nodes have ever been put in a timeline's `decided` list. */
    uint8_t chain;        /* The `chain` of the node whose turn it is. */
    bool alarms_lost;     /* There was no memory for an alarm, so the next frame sets all alarms again. */
    int skips;            /* Skips in progress. */
    uint32_t skips_begun; /* Skips ever begun. The count may wrap around. */
    uint32_t mark;        /* The layer above raises it at a moment that clock_was_paused is to remember. */
    struct list unqueued; /* Nodes that there was no memory to queue. The layer above fails them. */
    /* This optional hook is called for a node that is due but paused, so that the node can pass on whatever
     * it was woken for, such as a channel's value. */
    void (*on_found_paused)(struct scheduler *scheduler, struct node *node);
    struct node *top; /* The owner of the root and of the services. */
    struct node *root;
    size_t alive[NODE_KIND_COUNT];   /* Active nodes of each kind. */
    uint32_t node_count, most_nodes; /* Nodes now, and their peak since the last scheduler_shrink. */
    uint64_t shrunk_in;              /* The frame of the last scheduler_shrink, or 0. */
    struct settings settings;
    struct timeline main;
    struct deadline_queue merge; /* Scratch space for sorting nodes that come from several queues. */
    struct slab nodes, sleepers;
    /* This optional hook sees each free slot before it becomes a node, and may raise the slot's generation.
     * It returns false if there is no memory. */
    bool (*check_generation)(struct scheduler *scheduler, struct node *slot);
};

static inline uint64_t scheduler_ticket(struct scheduler *scheduler) {
    return scheduler->last_ticket += TICKET_STEP;
}

/* Returns whether scheduler_shrink is worth its cost. Shrinks are kept some frames apart, so a game whose
 * number of nodes swings up and down does not pay in every frame. */
static inline bool scheduler_is_oversized(const struct scheduler *scheduler) {
    enum { FEW_NODES = 4096, FRAMES_BETWEEN = 30 };
    return scheduler->most_nodes > FEW_NODES && scheduler->node_count < scheduler->most_nodes / 4 &&
           (!scheduler->shrunk_in || scheduler->main.frame >= scheduler->shrunk_in + FRAMES_BETWEEN);
}

/* Returns a ticket that differs from an old one, but has its order among all others. Once the gap after the
 * old one is used up, it returns a new ticket. */
static inline uint64_t scheduler_ticket_after(struct scheduler *scheduler, uint64_t old) {
    return (old + 1) % TICKET_STEP ? old + 1 : scheduler_ticket(scheduler);
}

/* Returns the node with this id, or NULL if that node has been freed. */
static inline struct node *node_find(const struct scheduler *scheduler, uint64_t id) {
    uint32_t index = (uint32_t)id;
    if (index >= scheduler->nodes.count) return NULL;
    struct node *node = slab_at(&scheduler->nodes, index);
    return node->generation == id >> 32 && node->clock ? node : NULL;
}

/* Returns how many active nodes have the property. */
static inline size_t scheduler_count(const struct scheduler *scheduler, enum property property) {
    size_t count = 0;
#define ADD_KIND(number, operations, properties)                                                             \
    count += kind_is(number, property) ? scheduler->alive[number] : 0;
    NODE_KINDS(ADD_KIND)
#undef ADD_KIND
    return count;
}

#endif
