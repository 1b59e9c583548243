/* Deadlines in order, ties by ticket. Few are all in a priority queue; of many, the distant ones wait
 * unsorted in a hierarchical wheel and join it a bucket at a time.
 *
 * Nothing is ever searched for: an entry counts while its owner still holds its ticket, and is dropped when
 * it surfaces or when the queue is full. Only deadline_queue_push can fail. */
#ifndef CORORT_SCHEDULER_DEADLINE_QUEUE_H
#define CORORT_SCHEDULER_DEADLINE_QUEUE_H

#include "base/memory.h"
#include "scheduler/flicks.h"

struct deadline {
    flicks at;
    uint64_t ticket;
    uint64_t *owner; /* where the owner keeps its ticket; must stay readable */
};

struct deadline_queue {
    struct deadline *soon; /* a priority queue */
    struct wheel *wheel;
    uint32_t soon_count;
    uint32_t total; /* in `soon` and the wheel, stale ones too */
    uint32_t live;
    uint32_t capacity; /* of `soon`, which could take them all */
};

bool deadline_queue_push(struct deadline_queue *queue, struct heap *heap, struct deadline deadline);

/* Takes the earliest live entry, if its deadline is `limit` or earlier. */
bool deadline_queue_pop(struct deadline_queue *queue, flicks limit, struct deadline *deadline);

/* No live entry is earlier than this. FLICKS_NEVER if there is none. */
flicks deadline_queue_earliest(struct deadline_queue *queue);

/* To be called when the owner of a live entry gives its ticket up. */
void deadline_queue_cancelled(struct deadline_queue *queue);

/* Gives back its room, if most of it is not in use. */
void deadline_queue_shrink(struct deadline_queue *queue, struct heap *heap);
void deadline_queue_close(struct deadline_queue *queue, struct heap *heap);

#endif
