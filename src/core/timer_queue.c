#include "core/timer_queue.h"

#include <string.h>

enum {
    WHEEL_THRESHOLD = 512, /* a smaller heap is as quick */
    BUCKET_BITS = 20,      /* 1.5 ms: a frame takes many buckets, so the heap stays shallow */
    SLOT_BITS = 6,
    SLOTS = 1 << SLOT_BITS,
    LEVELS = 7,
    CHUNK_TIMERS = 32,
};

/* Chunks are numbered from 1. */
struct chunk {
    uint32_t next, count;
    struct timer timers[CHUNK_TIMERS];
};

struct slot {
    flicks earliest;
    uint32_t chunk;
};

/* A timer's level is the highest base-64 digit in which its bucket differs from the cursor. */
struct wheel {
    flicks cursor; /* buckets up to this one go to the heap */
    flicks earliest;
    uint32_t free_chunk, chunks_used, chunk_capacity;
    uint64_t occupied[LEVELS];
    struct slot slots[LEVELS][SLOTS];
    struct chunk chunks[];
};

static size_t wheel_size(uint32_t chunks) {
    return sizeof(struct wheel) + chunks * sizeof(struct chunk);
}

static bool is_live(const struct timer *timer) {
    return *timer->owner == timer->ticket;
}

/* One subtraction with a borrow, so that the heap's choices need no branch. */
static bool precedes(const struct timer *a, const struct timer *b) {
    return a->deadline < b->deadline + (a->ticket < b->ticket);
}

static void sift_up(struct timer *heap, size_t at, struct timer timer) {
    while (at > 0 && precedes(&timer, &heap[(at - 1) / 2])) {
        heap[at] = heap[(at - 1) / 2];
        at = (at - 1) / 2;
    }
    heap[at] = timer;
}

/* The hole sinks to a leaf and the last entry rises from there, which it seldom does far. */
static void remove_top(struct timer_queue *queue) {
    struct timer *heap = queue->heap;
    size_t count = --queue->heap_count, at = 0;
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        child += precedes(&heap[child + 1], &heap[child]);
        heap[at] = heap[child];
        at = child;
    }
    sift_up(heap, at, heap[count]);
    queue->total--;
}

static uint32_t take_chunk(struct wheel *wheel) {
    uint32_t number = wheel->free_chunk;
    if (number)
        wheel->free_chunk = wheel->chunks[number - 1].next;
    else if (wheel->chunks_used < wheel->chunk_capacity)
        number = ++wheel->chunks_used;
    return number;
}

static bool wheel_add(struct wheel *wheel, struct timer timer) {
    flicks bucket = timer.deadline / ((flicks)1 << BUCKET_BITS);
    if (bucket <= wheel->cursor) return false;
    int level = (63 - __builtin_clzll((uint64_t)(bucket ^ wheel->cursor))) / SLOT_BITS;
    unsigned digit = (unsigned)(bucket >> (level * SLOT_BITS)) % SLOTS;
    struct slot *slot = &wheel->slots[level][digit];
    bool was_empty = !(wheel->occupied[level] >> digit & 1);
    if (was_empty || wheel->chunks[slot->chunk - 1].count == CHUNK_TIMERS) {
        uint32_t number = take_chunk(wheel);
        if (!number) return false;
        wheel->chunks[number - 1].next = was_empty ? 0 : slot->chunk;
        wheel->chunks[number - 1].count = 0;
        slot->chunk = number;
        if (was_empty) slot->earliest = timer.deadline;
        wheel->occupied[level] |= (uint64_t)1 << digit;
    }
    struct chunk *chunk = &wheel->chunks[slot->chunk - 1];
    chunk->timers[chunk->count++] = timer;
    if (timer.deadline < slot->earliest) slot->earliest = timer.deadline;
    if (timer.deadline < wheel->earliest) wheel->earliest = timer.deadline;
    return true;
}

static void place(struct timer_queue *queue, struct timer timer) {
    if (queue->wheel && wheel_add(queue->wheel, timer)) return;
    PREFETCH(timer.owner);
    sift_up(queue->heap, queue->heap_count++, timer);
}

static struct slot *first_slot(struct wheel *wheel, bool vacate) {
    for (int level = 0; level < LEVELS; level++) {
        uint64_t occupied = wheel->occupied[level];
        if (!occupied) continue;
        if (vacate) wheel->occupied[level] &= occupied - 1;
        return &wheel->slots[level][__builtin_ctzll(occupied)];
    }
    return NULL;
}

/* Moves the cursor to the earliest timer, and its slot's timers down a level or into the heap. */
static NOINLINE void turn_wheel(struct timer_queue *queue) {
    struct wheel *wheel = queue->wheel;
    wheel->cursor = wheel->earliest >> BUCKET_BITS;
    for (uint32_t number = first_slot(wheel, true)->chunk; number;) {
        struct chunk *chunk = &wheel->chunks[number - 1];
        uint32_t next = chunk->next;
        for (uint32_t i = 0; i < chunk->count; i++) place(queue, chunk->timers[i]);
        chunk->next = wheel->free_chunk;
        wheel->free_chunk = number;
        number = next;
    }
    const struct slot *first = first_slot(wheel, false);
    wheel->earliest = first ? first->earliest : FLICKS_NEVER;
}

static void empty_out(struct timer_queue *queue) {
    queue->heap_count = queue->total = 0;
    struct wheel *wheel = queue->wheel;
    if (!wheel) return;
    wheel->earliest = FLICKS_NEVER;
    wheel->free_chunk = wheel->chunks_used = 0;
    memset(wheel->occupied, 0, sizeof wheel->occupied);
}

static void drop_stale(struct timer_queue *queue) {
    uint32_t count = queue->heap_count;
    for (const struct slot *slot; queue->wheel && (slot = first_slot(queue->wheel, true));) {
        for (uint32_t number = slot->chunk; number; number = queue->wheel->chunks[number - 1].next) {
            const struct chunk *chunk = &queue->wheel->chunks[number - 1];
            memcpy(&queue->heap[count], chunk->timers, chunk->count * sizeof(struct timer));
            count += chunk->count;
        }
    }
    empty_out(queue);
    for (uint32_t i = 0; i < count; i++) {
        if (!is_live(&queue->heap[i])) continue;
        place(queue, queue->heap[i]);
        queue->total++;
    }
    queue->live = queue->total;
}

/* The wheel is only a short cut: without room in it, timers go to the heap. */
static void grow_wheel(struct timer_queue *queue, struct heap *heap) {
    uint32_t part_filled = queue->capacity / CHUNK_TIMERS < 3 * SLOTS ? SLOTS : 3 * SLOTS;
    uint32_t chunks = queue->capacity / CHUNK_TIMERS + part_filled;
    struct wheel *old = queue->wheel;
    struct wheel *wheel =
        heap_resize(heap, old, old ? wheel_size(old->chunk_capacity) : 0, wheel_size(chunks));
    if (!wheel) return;
    if (!old) {
        memset(wheel, 0, sizeof *wheel);
        wheel->earliest = FLICKS_NEVER;
    }
    wheel->chunk_capacity = chunks;
    queue->wheel = wheel;
}

static NOINLINE bool make_room(struct timer_queue *queue, struct heap *heap) {
    if (queue->live < queue->total && queue->live <= queue->total / 2) {
        drop_stale(queue);
        return true;
    }
    uint32_t capacity = queue->capacity ? 2 * queue->capacity : 2;
    struct timer *timers =
        heap_resize(heap, queue->heap, queue->capacity * sizeof *timers, capacity * sizeof *timers);
    if (!timers) return false;
    queue->heap = timers;
    queue->capacity = capacity;
    if (capacity > WHEEL_THRESHOLD) grow_wheel(queue, heap);
    return true;
}

bool timer_queue_push(struct timer_queue *queue, struct heap *heap, struct timer timer) {
    if (UNLIKELY(queue->total == queue->capacity) && !make_room(queue, heap)) return false;
    queue->total++;
    queue->live++;
    place(queue, timer);
    return true;
}

bool timer_queue_pop(struct timer_queue *queue, flicks limit, struct timer *timer) {
    while (queue->live) {
        flicks top = queue->heap_count ? queue->heap[0].deadline : FLICKS_NEVER;
        flicks far = queue->wheel ? queue->wheel->earliest : FLICKS_NEVER;
        if (far <= top && far < FLICKS_NEVER) {
            if (far > limit) return false;
            turn_wheel(queue);
            continue;
        }
        if (top > limit) return false;
        *timer = queue->heap[0];
        remove_top(queue);
        if (is_live(timer)) {
            timer_queue_cancelled(queue);
            return true;
        }
    }
    return false;
}

flicks timer_queue_earliest(struct timer_queue *queue) {
    while (queue->heap_count && !is_live(&queue->heap[0])) remove_top(queue);
    flicks top = queue->heap_count ? queue->heap[0].deadline : FLICKS_NEVER;
    return queue->wheel && queue->wheel->earliest < top ? queue->wheel->earliest : top;
}

void timer_queue_cancelled(struct timer_queue *queue) {
    if (--queue->live == 0) empty_out(queue);
}

void timer_queue_close(struct timer_queue *queue, struct heap *heap) {
    heap_free(heap, queue->heap, queue->capacity * sizeof *queue->heap);
    if (queue->wheel) heap_free(heap, queue->wheel, wheel_size(queue->wheel->chunk_capacity));
    *queue = (struct timer_queue){0};
}
