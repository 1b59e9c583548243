#include "scheduler/timeline.h"

#include <string.h>

/* ---- Run queues ---- */

enum { LEAST_CAPACITY = 16 };

static void drop_stale_slots(struct run_queue *queue) {
    uint32_t kept = 0;
    for (uint32_t i = queue->head; i < queue->tail; i++)
        if (is_still_queued(queue->slots[i])) queue->slots[kept++] = queue->slots[i];
    queue->head = 0;
    queue->tail = kept;
}

/* Leaves the queue as it is if there is no memory. */
static void set_capacity(struct run_queue *queue, struct heap *heap, uint32_t capacity) {
    struct queued *slots =
        heap_resize(heap, queue->slots, queue->capacity * sizeof *slots, capacity * sizeof *slots);
    if (!slots) return;
    queue->slots = slots;
    queue->capacity = capacity;
}

NOINLINE bool run_queue_make_room(struct run_queue *queue, struct heap *heap) {
    drop_stale_slots(queue);
    if (queue->tail >= queue->capacity / 2)
        set_capacity(queue, heap, queue->capacity ? 2 * queue->capacity : LEAST_CAPACITY);
    return queue->tail < queue->capacity;
}

static void run_queue_shrink(struct run_queue *queue, struct heap *heap) {
    drop_stale_slots(queue);
    uint32_t capacity = 2 * queue->tail + LEAST_CAPACITY;
    if (capacity < queue->capacity / 2) set_capacity(queue, heap, capacity);
}

/* Returns the index of the first entry whose ticket is not below `ticket`, or the tail. */
static uint32_t find_slot(const struct run_queue *queue, uint64_t ticket) {
    uint32_t low = queue->head, high = queue->tail;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (queue->slots[middle].ticket < ticket)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool run_queue_has(const struct run_queue *queue, const struct node *node) {
    uint32_t at = find_slot(queue, node->ticket);
    return at < queue->tail && queue->slots[at].ticket == node->ticket;
}

bool run_queue_insert(struct run_queue *queue, struct heap *heap, struct node *node) {
    if (queue->tail == queue->capacity && !run_queue_make_room(queue, heap)) return false;
    uint32_t at = find_slot(queue, node->ticket);
    if (at > queue->head && !is_still_queued(queue->slots[at - 1]))
        at--;
    else
        memmove(&queue->slots[at + 1], &queue->slots[at], (queue->tail++ - at) * sizeof *queue->slots);
    queue->slots[at] = (struct queued){node, node->ticket};
    return true;
}

static void run_queue_close(struct run_queue *queue, struct heap *heap) {
    heap_free(heap, queue->slots, queue->capacity * sizeof *queue->slots);
    *queue = (struct run_queue){0};
}

/* ---- Timelines ---- */

void timeline_init(struct timeline *timeline) {
    *timeline = (struct timeline){.scale = 1, .segment = SEGMENT_UPDATE, .upcoming = SEGMENT_COUNT};
    list_init(&timeline->decided);
}

void timeline_shrink(struct timeline *timeline, struct heap *heap) {
    if (!timeline->catch_up.live) deadline_queue_close(&timeline->catch_up, heap);
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        deadline_queue_shrink(&timeline->alarms[measure], heap);
    for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
        struct segment_queues *queues = &timeline->queues[segment];
        run_queue_shrink(&queues->ready, heap);
        run_queue_shrink(&queues->next, heap);
        run_queue_shrink(&queues->moving, heap);
        run_queue_shrink(&queues->next_moving, heap);
    }
}

void timeline_close(struct timeline *timeline, struct heap *heap) {
    deadline_queue_close(&timeline->catch_up, heap);
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        deadline_queue_close(&timeline->alarms[measure], heap);
    for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
        struct segment_queues *queues = &timeline->queues[segment];
        run_queue_close(&queues->ready, heap);
        run_queue_close(&queues->next, heap);
        run_queue_close(&queues->moving, heap);
        run_queue_close(&queues->next_moving, heap);
    }
}

double timeline_fixed_alpha(const struct timeline *timeline) {
    return timeline->unstepped > 0 ? timeline->unstepped / (timeline->fixed_step * FLICKS_PER_SECOND) : 0;
}
