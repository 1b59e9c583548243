#include "core/run_queue.h"

NOINLINE bool run_queue_make_room(struct run_queue *queue, struct heap *heap) {
    uint32_t kept = 0;
    for (uint32_t i = queue->head; i < queue->tail; i++)
        if (turn_counts(queue->turns[i])) queue->turns[kept++] = queue->turns[i];
    queue->head = 0;
    queue->tail = kept;
    if (kept < queue->capacity / 2) return true;

    uint32_t capacity = queue->capacity ? 2 * queue->capacity : 16;
    struct turn *turns =
        heap_resize(heap, queue->turns, queue->capacity * sizeof *turns, capacity * sizeof *turns);
    if (!turns) return kept < queue->capacity;
    queue->turns = turns;
    queue->capacity = capacity;
    return true;
}

void run_queue_close(struct run_queue *queue, struct heap *heap) {
    heap_free(heap, queue->turns, queue->capacity * sizeof *queue->turns);
    *queue = (struct run_queue){0};
}
