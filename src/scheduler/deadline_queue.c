#include "scheduler/deadline_queue.h"

#include <string.h>

enum {
    WHEEL_THRESHOLD = 512, /* for fewer, `soon` alone is as quick */
    BUCKET_BITS = 20,      /* 1.5 ms: a frame takes many buckets, so `soon` stays shallow */
    SLOT_BITS = 6,
    SLOTS = 1 << SLOT_BITS,
    LEVELS = 7,
    CHUNK_SIZE = 32,
};

/* Chunks are numbered from 1. */
struct chunk {
    uint32_t next, count;
    struct deadline deadlines[CHUNK_SIZE];
};

struct slot {
    flicks earliest;
    uint32_t chunk;
};

/* A deadline's level is the highest base-64 digit in which its bucket differs from the cursor. */
struct wheel {
    flicks cursor; /* buckets up to this one go to `soon` */
    flicks earliest;
    uint32_t free_chunk, chunks_used, chunk_capacity;
    uint64_t occupied[LEVELS];
    struct slot slots[LEVELS][SLOTS];
    struct chunk chunks[];
};

static size_t wheel_size(uint32_t chunks) {
    return sizeof(struct wheel) + chunks * sizeof(struct chunk);
}

static bool is_live(const struct deadline *deadline) {
    return *deadline->owner == deadline->ticket;
}

/* One subtraction with a borrow, so that sifting needs no branch. */
static bool precedes(const struct deadline *a, const struct deadline *b) {
    return a->at < b->at + (a->ticket < b->ticket);
}

static void sift_up(struct deadline *soon, size_t at, struct deadline deadline) {
    while (at > 0 && precedes(&deadline, &soon[(at - 1) / 2])) {
        soon[at] = soon[(at - 1) / 2];
        at = (at - 1) / 2;
    }
    soon[at] = deadline;
}

/* The hole sinks to a leaf and the last entry rises from there, which it seldom does far. */
static void remove_top(struct deadline_queue *queue) {
    struct deadline *soon = queue->soon;
    size_t count = --queue->soon_count, at = 0;
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        child += precedes(&soon[child + 1], &soon[child]);
        soon[at] = soon[child];
        at = child;
    }
    sift_up(soon, at, soon[count]);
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

static ALWAYS_INLINE bool wheel_add(struct wheel *wheel, struct deadline deadline) {
    flicks bucket = deadline.at / ((flicks)1 << BUCKET_BITS);
    if (bucket <= wheel->cursor) return false;
    int level = highest_bit((uint64_t)(bucket ^ wheel->cursor)) / SLOT_BITS;
    unsigned digit = (unsigned)(bucket >> (level * SLOT_BITS)) % SLOTS;
    struct slot *slot = &wheel->slots[level][digit];
    bool was_empty = !(wheel->occupied[level] >> digit & 1);
    if (was_empty || wheel->chunks[slot->chunk - 1].count == CHUNK_SIZE) {
        uint32_t number = take_chunk(wheel);
        if (!number) return false;
        wheel->chunks[number - 1].next = was_empty ? 0 : slot->chunk;
        wheel->chunks[number - 1].count = 0;
        slot->chunk = number;
        if (was_empty) slot->earliest = deadline.at;
        wheel->occupied[level] |= (uint64_t)1 << digit;
    }
    struct chunk *chunk = &wheel->chunks[slot->chunk - 1];
    chunk->deadlines[chunk->count++] = deadline;
    if (deadline.at < slot->earliest) slot->earliest = deadline.at;
    if (deadline.at < wheel->earliest) wheel->earliest = deadline.at;
    return true;
}

static ALWAYS_INLINE void place(struct deadline_queue *queue, struct deadline deadline) {
    if (queue->wheel && wheel_add(queue->wheel, deadline)) return;
    PREFETCH(deadline.owner);
    prefetch_near(deadline.owner, -CACHE_LINE); /* where a node notes when it woke */
    sift_up(queue->soon, queue->soon_count++, deadline);
}

static struct slot *first_slot(struct wheel *wheel, bool vacate) {
    for (int level = 0; level < LEVELS; level++) {
        uint64_t occupied = wheel->occupied[level];
        if (!occupied) continue;
        if (vacate) wheel->occupied[level] &= occupied - 1;
        return &wheel->slots[level][lowest_bit(occupied)];
    }
    return NULL;
}

/* Moves the cursor to the earliest deadline, and its slot's deadlines down a level or into `soon`. */
static NOINLINE void advance_wheel(struct deadline_queue *queue) {
    struct wheel *wheel = queue->wheel;
    wheel->cursor = wheel->earliest >> BUCKET_BITS;
    for (uint32_t number = first_slot(wheel, true)->chunk; number;) {
        struct chunk *chunk = &wheel->chunks[number - 1];
        uint32_t next = chunk->next;
        for (uint32_t i = 0; i < chunk->count; i++) place(queue, chunk->deadlines[i]);
        chunk->next = wheel->free_chunk;
        wheel->free_chunk = number;
        number = next;
    }
    const struct slot *first = first_slot(wheel, false);
    wheel->earliest = first ? first->earliest : FLICKS_NEVER;
}

static void empty_out(struct deadline_queue *queue) {
    queue->soon_count = queue->total = 0;
    struct wheel *wheel = queue->wheel;
    if (!wheel) return;
    wheel->earliest = FLICKS_NEVER;
    wheel->free_chunk = wheel->chunks_used = 0;
    memset(wheel->occupied, 0, sizeof wheel->occupied);
}

/* Empties the queue, and returns how many live entries it has left in `soon`, in no order. */
static uint32_t gather_live(struct deadline_queue *queue) {
    uint32_t count = queue->soon_count;
    for (const struct slot *slot; queue->wheel && (slot = first_slot(queue->wheel, true));) {
        for (uint32_t number = slot->chunk; number; number = queue->wheel->chunks[number - 1].next) {
            const struct chunk *chunk = &queue->wheel->chunks[number - 1];
            memcpy(&queue->soon[count], chunk->deadlines, chunk->count * sizeof(struct deadline));
            count += chunk->count;
        }
    }
    empty_out(queue);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (is_live(&queue->soon[i])) queue->soon[kept++] = queue->soon[i];
    return kept;
}

static void place_gathered(struct deadline_queue *queue, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) place(queue, queue->soon[i]);
    queue->live = queue->total = count;
}

/* The wheel is only a short cut: without room in it, deadlines go to `soon`. */
static void grow_wheel(struct deadline_queue *queue, struct heap *heap) {
    uint32_t part_filled = queue->capacity / CHUNK_SIZE < 3 * SLOTS ? SLOTS : 3 * SLOTS;
    uint32_t chunks = queue->capacity / CHUNK_SIZE + part_filled;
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

static bool set_room(struct deadline_queue *queue, struct heap *heap, uint32_t capacity) {
    struct deadline *deadlines =
        heap_resize(heap, queue->soon, queue->capacity * sizeof *deadlines, capacity * sizeof *deadlines);
    if (!deadlines) return false;
    queue->soon = deadlines;
    queue->capacity = capacity;
    if (capacity > WHEEL_THRESHOLD) grow_wheel(queue, heap);
    return true;
}

static NOINLINE bool make_room(struct deadline_queue *queue, struct heap *heap) {
    if (queue->live < queue->total && queue->live <= queue->total / 2) {
        place_gathered(queue, gather_live(queue));
        return true;
    }
    return set_room(queue, heap, queue->capacity ? 2 * queue->capacity : 2);
}

bool deadline_queue_push(struct deadline_queue *queue, struct heap *heap, struct deadline deadline) {
    if (UNLIKELY(queue->total == queue->capacity) && !make_room(queue, heap)) return false;
    queue->total++;
    queue->live++;
    place(queue, deadline);
    return true;
}

bool deadline_queue_pop(struct deadline_queue *queue, flicks limit, struct deadline *deadline) {
    while (queue->live) {
        flicks top = queue->soon_count ? queue->soon[0].at : FLICKS_NEVER;
        flicks far = queue->wheel ? queue->wheel->earliest : FLICKS_NEVER;
        if (far <= top && far < FLICKS_NEVER) {
            if (far > limit) return false;
            advance_wheel(queue);
            continue;
        }
        if (top > limit) return false;
        *deadline = queue->soon[0];
        remove_top(queue);
        if (is_live(deadline)) {
            deadline_queue_cancelled(queue);
            return true;
        }
    }
    return false;
}

flicks deadline_queue_earliest(struct deadline_queue *queue) {
    while (queue->soon_count && !is_live(&queue->soon[0])) remove_top(queue);
    flicks top = queue->soon_count ? queue->soon[0].at : FLICKS_NEVER;
    return queue->wheel && queue->wheel->earliest < top ? queue->wheel->earliest : top;
}

void deadline_queue_cancelled(struct deadline_queue *queue) {
    if (--queue->live == 0) empty_out(queue);
}

void deadline_queue_shrink(struct deadline_queue *queue, struct heap *heap) {
    if (queue->capacity <= CHUNK_SIZE || queue->live >= queue->capacity / 4) return;
    uint32_t count = gather_live(queue);
    if (queue->wheel) heap_free(heap, queue->wheel, wheel_size(queue->wheel->chunk_capacity));
    queue->wheel = NULL;
    (void)set_room(queue, heap, 2 * count + 2);
    place_gathered(queue, count);
}

void deadline_queue_close(struct deadline_queue *queue, struct heap *heap) {
    heap_free(heap, queue->soon, queue->capacity * sizeof *queue->soon);
    if (queue->wheel) heap_free(heap, queue->wheel, wheel_size(queue->wheel->chunk_capacity));
    *queue = (struct deadline_queue){0};
}
