/* A timeline is the time that frames have added up to, and the queues of what is due. The game has one, and a
 * scope has its own while it is being skipped. wait.h fills the queues, and pass.h advances the time and
 * empties them.
 *
 * Each segment has four run queues. A node goes through them like this:
 *
 *     waits for a frame ---> next ----------(a frame or step begins)---> ready ----> runs
 *     is woken, or its deadline comes ---------------------------------> ready ----> runs
 *     is a tween ----------> next_moving ---(the pass begins)----------> moving ---> moves
 *
 * A node that is woken after its segment's pass goes to `next`. */
#ifndef CORORT_SCHEDULER_TIMELINE_H
#define CORORT_SCHEDULER_TIMELINE_H

#include "base/memory.h"
#include "scheduler/deadline_queue.h"
#include "scheduler/node.h"

/* ---- Run queues ---- */

/* A run queue holds nodes that are due, first in, first out. It is an array so that a pass can prefetch
 * ahead. An entry is live only while its node has the same ticket. Tickets rise from the head to the tail. */

struct queued {
    struct node *node;
    uint64_t ticket;
};

struct run_queue {
    struct queued *slots;
    uint32_t head, tail, capacity;
};

/* This is the slow path of run_queue_push. It drops the stale entries, and grows the array if necessary. */
bool run_queue_make_room(struct run_queue *queue, struct heap *heap);

/* Returns whether the queue has a live entry for the node. This is a binary search by ticket. */
bool run_queue_has(const struct run_queue *queue, const struct node *node);

/* Adds a node where its ticket belongs, if possible in place of a stale entry. Returns false if there is no
 * memory. */
bool run_queue_insert(struct run_queue *queue, struct heap *heap, struct node *node);

static inline bool run_queue_empty(const struct run_queue *queue) {
    return queue->head == queue->tail;
}

/* Appends a node, which must have a new ticket. Returns false if there is no memory. */
static ALWAYS_INLINE bool run_queue_push(struct run_queue *queue, struct heap *heap, struct node *node) {
    if (UNLIKELY(queue->tail == queue->capacity) && !run_queue_make_room(queue, heap)) return false;
    queue->slots[queue->tail++] = (struct queued){node, node->ticket};
    return true;
}

static inline bool is_still_queued(struct queued slot) {
    return slot.node->ticket == slot.ticket;
}

/* Marks a node as no longer queued, which makes its entry stale. Returns the node. */
static inline struct node *node_dequeue(struct node *node) {
    node->ticket = 0;
    node->location = LOCATION_NOWHERE;
    return node;
}

/* Returns the node of the first live entry, and leaves it in the queue. Returns NULL if there is none. */
static inline struct node *run_queue_first(struct run_queue *queue) {
    for (; queue->head < queue->tail; queue->head++)
        if (LIKELY(is_still_queued(queue->slots[queue->head]))) return queue->slots[queue->head].node;
    queue->head = queue->tail = 0;
    return NULL;
}

/* ---- Timelines ---- */

/* This is 1/300 s, which divides a frame at the usual rates. A 32-bit count of it wraps after 165 days. */
enum { COARSE_FLICKS = 2352000 };

/* A measure is what a deadline counts. */
enum measure {
    MEASURE_GAME,           /* The time of frames, with time scales. */
    MEASURE_REAL,           /* The time of frames, without time scales. */
    MEASURE_FRAMES,         /* The number of frames, times FLICKS_PER_COUNT. */
    MEASURE_FIXED,          /* The time of fixed steps, with time scales. */
    MEASURE_STEPS,          /* The number of fixed steps, times FLICKS_PER_COUNT. */
    MEASURE_UNSCALED_FIXED, /* Only a base needs this, to drive the unscaled clocks below it. */
    MEASURE_COUNT
};

static inline bool measure_is_scaled(enum measure measure) {
    return measure == MEASURE_GAME || measure == MEASURE_FIXED;
}

struct segment_queues {
    struct run_queue ready; /* Nodes for the coming or the running pass. */
    struct run_queue next;  /* Nodes for the next frame, or the next fixed step. */
    struct run_queue moving, next_moving;
};

struct timeline {
    flicks now[MEASURE_COUNT];
    uint64_t frame, step;
    double real_dt, game_dt, fixed_step; /* In seconds. */
    double scale;                        /* The scale of game time, from the next frame on. */
    double unstepped;                    /* Flicks of game time that no fixed step has covered yet. */
    float real_carry, game_carry, fixed_carry;
    uint32_t coarse_time;           /* Real time, in units of COARSE_FLICKS. */
    uint32_t steps_left, lazy_left; /* Fixed steps left in this frame, and lazy turns left in this pass. */
    uint8_t segment;                /* The segment of the running pass, or SEGMENT_UPDATE between passes. */
    uint8_t upcoming; /* The first segment after the fixed one whose pass has not begun in this frame. */
    bool in_pass;

    struct list decided; /* Urgent nodes that have been woken. They run before all other nodes. */
    /* These repeating timers are due again in this pass. A kill does not lower this queue's `live`, so that
     * count can be too high until a pass finds the queue empty. */
    struct deadline_queue catch_up;
    struct deadline_queue alarms[MEASURE_COUNT]; /* The alarms of the clocks that have no base; see wait.h. */
    struct segment_queues queues[SEGMENT_COUNT];
};

void timeline_init(struct timeline *timeline);
void timeline_shrink(struct timeline *timeline, struct heap *heap);
void timeline_close(struct timeline *timeline, struct heap *heap);

/* Returns the segment of the next pass in this frame, or SEGMENT_COUNT after the last pass. */
static inline enum segment timeline_upcoming(const struct timeline *timeline) {
    return timeline->steps_left ? SEGMENT_FIXED : (enum segment)timeline->upcoming;
}

/* Returns the game time that no fixed step has covered yet, as a fraction of a step. */
double timeline_fixed_alpha(const struct timeline *timeline);

/* Returns the measure in which a segment waits for seconds. */
static inline enum measure time_measure(enum segment segment) {
    return segment == SEGMENT_FIXED ? MEASURE_FIXED : MEASURE_GAME;
}

/* Returns the measure in which a segment waits for frames. */
static inline enum measure count_measure(enum segment segment) {
    return segment == SEGMENT_FIXED ? MEASURE_STEPS : MEASURE_FRAMES;
}

/* Returns a number for the current frame or fixed step, to compare with a node's `woke_at`. It is never 0. */
static inline uint32_t timeline_stamp(const struct timeline *timeline, enum measure measure) {
    return (uint32_t)((measure == MEASURE_FIXED ? timeline->step : timeline->frame) % UINT32_MAX) + 1;
}

#endif
