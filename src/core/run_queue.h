/* Nodes that are due, first in first out. It is an array so that a pass can prefetch ahead. As with timers,
 * an entry counts only while its node holds its ticket. */
#ifndef CORORT_CORE_RUN_QUEUE_H
#define CORORT_CORE_RUN_QUEUE_H

#include "base/memory.h"
#include "core/node.h"

struct turn {
    struct node *node;
    uint64_t ticket;
};

struct run_queue {
    struct turn *turns;
    uint32_t head, tail, capacity;
};

bool run_queue_make_room(struct run_queue *queue, struct heap *heap);
void run_queue_close(struct run_queue *queue, struct heap *heap);

static inline bool run_queue_empty(const struct run_queue *queue) {
    return queue->head == queue->tail;
}

/* False without memory. */
static inline bool run_queue_push(struct run_queue *queue, struct heap *heap, struct node *node) {
    if (UNLIKELY(queue->tail == queue->capacity) && !run_queue_make_room(queue, heap)) return false;
    queue->turns[queue->tail++] = (struct turn){node, node->ticket};
    return true;
}

static inline bool turn_counts(struct turn turn) {
    return turn.node->ticket == turn.ticket;
}

/* The first node that counts, which stays in the queue, or NULL. */
static inline struct node *run_queue_first(struct run_queue *queue) {
    for (; queue->head < queue->tail; queue->head++)
        if (LIKELY(turn_counts(queue->turns[queue->head]))) return queue->turns[queue->head].node;
    queue->head = queue->tail = 0;
    return NULL;
}

#endif
