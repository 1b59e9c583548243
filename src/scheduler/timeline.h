/* A timeline: the time that frames have added up to, and the queues of what is due. The game has one; a scope
 * that is being skipped has one of its own for the while. pass.h runs it. */
#ifndef CORORT_SCHEDULER_TIMELINE_H
#define CORORT_SCHEDULER_TIMELINE_H

#include "base/memory.h"
#include "scheduler/deadline_queue.h"
#include "scheduler/node.h"

/* Nodes that are due, first in first out. It is an array so that a pass can prefetch ahead. As with
 * deadlines, an entry counts only while its node holds its ticket. Tickets rise from head to tail. */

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

/* 1/300 s, which is exact at the usual frame rates and comes round after 165 days in 32 bits. */
enum { COARSE_FLICKS = 2352000 };

/* The things that a wait can count. */
enum measure {
    MEASURE_GAME,
    MEASURE_REAL,
    MEASURE_FRAMES,
    MEASURE_FIXED,
    MEASURE_STEPS,
    MEASURE_UNSCALED_FIXED, /* only a base is asked for this, by the unscaled clocks under it */
    MEASURE_COUNT
};

static inline bool measure_is_scaled(enum measure measure) {
    return measure == MEASURE_GAME || measure == MEASURE_FIXED;
}

struct segment_queues {
    struct run_queue ready; /* for the coming or running pass */
    struct run_queue next;  /* for the next frame, or the next fixed step */
    struct run_queue moving, next_moving;
};

struct timeline {
    flicks now[MEASURE_COUNT];
    uint64_t frame, step;
    double real_dt, game_dt, fixed_step; /* seconds */
    double scale;                        /* for the next frame */
    double unstepped;                    /* game flicks that no fixed step has covered yet */
    float real_carry, game_carry, fixed_carry;
    uint32_t coarse_time; /* unscaled, in COARSE_FLICKS */
    uint32_t steps_left, lazy_left;
    uint8_t segment;  /* that of the running pass; between passes, update */
    uint8_t upcoming; /* the first segment whose pass has yet to begin in this frame */
    bool in_pass;

    struct list decided; /* urgent nodes that were woken: they go before all else */
    /* Repeating timers that are due again in this pass. Its `live` counts killed ones until it runs dry. */
    struct deadline_queue catch_up;
    struct deadline_queue alarms[MEASURE_COUNT];
    struct segment_queues queues[SEGMENT_COUNT];
};

void timeline_init(struct timeline *timeline);
void timeline_shrink(struct timeline *timeline, struct heap *heap);
void timeline_close(struct timeline *timeline, struct heap *heap);

/* The segment of the next pass of this frame; SEGMENT_COUNT after the last. */
static inline enum segment timeline_upcoming(const struct timeline *timeline) {
    return timeline->steps_left ? SEGMENT_FIXED : (enum segment)timeline->upcoming;
}

double timeline_fixed_alpha(const struct timeline *timeline);

/* The measures in which a segment counts seconds and frames. */
static inline enum measure time_measure(enum segment segment) {
    return segment == SEGMENT_FIXED ? MEASURE_FIXED : MEASURE_GAME;
}

static inline enum measure count_measure(enum segment segment) {
    return segment == SEGMENT_FIXED ? MEASURE_STEPS : MEASURE_FRAMES;
}

/* A mark for the present frame or fixed step, as kept in a node's `woke_at`. Never 0. */
static inline uint32_t timeline_stamp(const struct timeline *timeline, enum measure measure) {
    return (uint32_t)((measure == MEASURE_FIXED ? timeline->step : timeline->frame) % UINT32_MAX) + 1;
}

#endif
