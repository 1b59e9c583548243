/* Deadlines in order, ties by ticket. Few live in a heap; of many, the distant ones wait unsorted in a
 * hierarchical wheel and reach the heap a bucket at a time.
 *
 * Nothing is ever searched for: an entry counts while its owner still holds its ticket, and is dropped when
 * it surfaces or when the queue is full. Only timer_queue_push can fail. */
#ifndef CORORT_CORE_TIMER_QUEUE_H
#define CORORT_CORE_TIMER_QUEUE_H

#include "base/memory.h"
#include "core/flicks.h"

struct timer {
    flicks deadline;
    uint64_t ticket;
    uint64_t *owner; /* where the owner keeps its ticket; must stay readable */
};

struct timer_queue {
    struct timer *heap;
    struct wheel *wheel;
    uint32_t heap_count;
    uint32_t total; /* in heap and wheel, stale ones too */
    uint32_t live;
    uint32_t capacity; /* of the heap, which could take them all */
};

bool timer_queue_push(struct timer_queue *queue, struct heap *heap, struct timer timer);

/* Takes the earliest live entry, if its deadline is `limit` or earlier. */
bool timer_queue_pop(struct timer_queue *queue, flicks limit, struct timer *timer);

/* No live entry is earlier than this. FLICKS_NEVER if there is none. */
flicks timer_queue_earliest(struct timer_queue *queue);

/* To be called when the owner of a live entry gives its ticket up. */
void timer_queue_cancelled(struct timer_queue *queue);

void timer_queue_close(struct timer_queue *queue, struct heap *heap);

#endif
