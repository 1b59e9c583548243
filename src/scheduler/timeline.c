#include "scheduler/timeline.h"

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

bool run_queue_has(const struct run_queue *queue, const struct node *node) {
    uint32_t low = queue->head, high = queue->tail;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (queue->slots[middle].ticket < node->ticket)
            low = middle + 1;
        else
            high = middle;
    }
    return low < queue->tail && queue->slots[low].ticket == node->ticket;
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
