/* A priority queue of deadlines. Equal deadlines come out in order of ticket.
 *
 * A small queue is a binary heap, `soon`. A large queue keeps only its near deadlines there. The distant ones
 * wait unsorted in a hierarchical timing wheel, and move to the heap a bucket at a time.
 *
 * An entry is never searched for. It is live while its owner still has its ticket, and otherwise stale. A
 * stale entry is dropped when it reaches the top of the heap, or when the queue is full.
 *
 * A zeroed queue is empty. `soon` always has room for all the entries, so only deadline_queue_push can
 * fail. */
#ifndef CORORT_SCHEDULER_DEADLINE_QUEUE_H
#define CORORT_SCHEDULER_DEADLINE_QUEUE_H

#include "base/memory.h"
#include "scheduler/flicks.h"

struct deadline {
    flicks at;
    uint64_t ticket;
    uint64_t *owner; /* Where the owner keeps its ticket. This must stay readable after the owner is freed. */
};

struct deadline_queue {
    struct deadline *soon; /* A binary min-heap. */
    struct wheel *wheel;   /* NULL in a small queue. */
    uint32_t soon_count;
    uint32_t total;    /* Entries in `soon` and in the wheel, including the stale ones. */
    uint32_t live;     /* Entries that have been neither popped nor reported as cancelled. */
    uint32_t capacity; /* The capacity of `soon`. */
};

/* Returns false if there is no memory. */
bool deadline_queue_push(struct deadline_queue *queue, struct heap *heap, struct deadline deadline);

/* Takes the earliest live entry if its deadline is `limit` or earlier. Otherwise returns false. */
bool deadline_queue_pop(struct deadline_queue *queue, flicks limit, struct deadline *deadline);

/* Returns a time that is no later than any live entry, or FLICKS_NEVER if the queue is empty. */
flicks deadline_queue_earliest(struct deadline_queue *queue);

/* Call this when the owner of a live entry gives up its ticket. */
void deadline_queue_cancelled(struct deadline_queue *queue);

/* Gives memory back if most of the queue's capacity is unused. */
void deadline_queue_shrink(struct deadline_queue *queue, struct heap *heap);

void deadline_queue_close(struct deadline_queue *queue, struct heap *heap);

#endif
