/* Nodes that are due, first in first out. It is an array so that a pass can prefetch ahead. As with
 * deadlines, an entry counts only while its node holds its ticket. Tickets rise from head to tail. */
#ifndef CORORT_CORE_RUN_QUEUE_H
#define CORORT_CORE_RUN_QUEUE_H

#include "base/memory.h"
#include "core/node.h"

struct queued {
    struct node *node;
    uint64_t ticket;
};

struct run_queue {
    struct queued *slots;
    uint32_t head, tail, capacity;
};

bool run_queue_make_room(struct run_queue *queue, struct heap *heap);
bool run_queue_has(const struct run_queue *queue, const struct node *node);
void run_queue_shrink(struct run_queue *queue, struct heap *heap);
void run_queue_close(struct run_queue *queue, struct heap *heap);

static inline bool run_queue_empty(const struct run_queue *queue) {
    return queue->head == queue->tail;
}

/* False without memory. */
static ALWAYS_INLINE bool run_queue_push(struct run_queue *queue, struct heap *heap, struct node *node) {
    if (UNLIKELY(queue->tail == queue->capacity) && !run_queue_make_room(queue, heap)) return false;
    queue->slots[queue->tail++] = (struct queued){node, node->ticket};
    return true;
}

static inline bool is_still_queued(struct queued slot) {
    return slot.node->ticket == slot.ticket;
}

static inline struct node *node_dequeue(struct node *node) {
    node->ticket = 0;
    node->place = PLACE_NOWHERE;
    return node;
}

/* The first node that counts, which stays in the queue, or NULL. */
static inline struct node *run_queue_first(struct run_queue *queue) {
    for (; queue->head < queue->tail; queue->head++)
        if (LIKELY(is_still_queued(queue->slots[queue->head]))) return queue->slots[queue->head].node;
    queue->head = queue->tail = 0;
    return NULL;
}

#endif
