#include "scheduler/deadline_queue.h"

#include <string.h>

enum {
    WHEEL_THRESHOLD = 512, /* Up to this capacity, the heap alone is as fast as with a wheel. */
    BUCKET_BITS = 20,      /* A bucket is 1.5 ms. A frame spans many buckets, so the heap stays shallow. */
    SLOT_BITS = 6,
    SLOTS = 1 << SLOT_BITS,
    LEVELS = 7,
    CHUNK_SIZE = 32,
};

/* A slot of the wheel keeps its deadlines in a list of chunks. Chunks are numbered from 1, and 0 means
 * none. */
struct chunk {
    uint32_t next, count;
    struct deadline deadlines[CHUNK_SIZE];
};

struct slot {
    flicks earliest;
    uint32_t chunk;
};

/* Time is cut into buckets, whose numbers are read as digits in base 64. A deadline's level is the highest
 * digit in which its bucket differs from the cursor, and its slot is the value of that digit:
 *
 *     digit      2   1   0
 *     cursor     5  17  40
 *     bucket     5  17  43     level 0, slot 43
 *     bucket     5  20   9     level 1, slot 20
 *
 * So the first occupied slot of the lowest occupied level has the earliest deadline. */
struct wheel {
    flicks cursor; /* Deadlines in this bucket or an earlier one go to `soon`. */
    flicks earliest;
    uint32_t free_chunk, chunks_used, chunk_capacity;
    uint64_t occupied[LEVELS]; /* A bit for each slot that has deadlines. */
    struct slot slots[LEVELS][SLOTS];
    struct chunk chunks[];
};

static size_t wheel_size(uint32_t chunks) {
    return sizeof(struct wheel) + chunks * sizeof(struct chunk);
}

/* ---- The heap ---- */

static bool is_live(const struct deadline *deadline) {
    return *deadline->owner == deadline->ticket;
}

/* Compares by deadline and then by ticket. This is one subtraction with a borrow, so sifting needs no
 * branch. */
static bool precedes(const struct deadline *a, const struct deadline *b) {
    return a->at < b->at + (a->ticket < b->ticket);
}

static inline void sift_up(struct deadline *soon, size_t at, struct deadline deadline) {
    while (at > 0 && precedes(&deadline, &soon[(at - 1) / 2])) {
        soon[at] = soon[(at - 1) / 2];
        at = (at - 1) / 2;
    }
    soon[at] = deadline;
}

/* The hole sinks to a leaf, and the last entry rises from there. That entry seldom rises far, so this takes
 * fewer comparisons than sifting it down. */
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

/* ---- The wheel ---- */

static uint32_t take_chunk(struct wheel *wheel) {
    uint32_t number = wheel->free_chunk;
    if (number)
        wheel->free_chunk = wheel->chunks[number - 1].next;
    else if (wheel->chunks_used < wheel->chunk_capacity)
        number = ++wheel->chunks_used;
    return number;
}

/* Returns false if the deadline must go to `soon`, because it is near or because no chunk is free. */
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

static ALWAYS_INLINE void insert_deadline(struct deadline_queue *queue, struct deadline deadline) {
    if (queue->wheel && wheel_add(queue->wheel, deadline)) return;
    PREFETCH(deadline.owner);
    prefetch_near(deadline.owner, -CACHE_LINE); /* A node's `woke_at` is in the line before its ticket. */
    sift_up(queue->soon, queue->soon_count++, deadline);
}

/* Returns the slot with the earliest deadlines, or NULL. If `vacate` is set, the slot is marked as empty. */
static struct slot *first_slot(struct wheel *wheel, bool vacate) {
    for (int level = 0; level < LEVELS; level++) {
        uint64_t occupied = wheel->occupied[level];
        if (!occupied) continue;
        if (vacate) wheel->occupied[level] &= occupied - 1;
        return &wheel->slots[level][lowest_bit(occupied)];
    }
    return NULL;
}

/* Moves the cursor to the earliest deadline. The deadlines of that slot go to a lower level, or to `soon`. */
static NOINLINE void advance_wheel(struct deadline_queue *queue) {
    struct wheel *wheel = queue->wheel;
    wheel->cursor = wheel->earliest >> BUCKET_BITS;
    for (uint32_t number = first_slot(wheel, true)->chunk; number;) {
        struct chunk *chunk = &wheel->chunks[number - 1];
        uint32_t next = chunk->next;
        for (uint32_t i = 0; i < chunk->count; i++) insert_deadline(queue, chunk->deadlines[i]);
        chunk->next = wheel->free_chunk;
        wheel->free_chunk = number;
        number = next;
    }
    const struct slot *first = first_slot(wheel, false);
    wheel->earliest = first ? first->earliest : FLICKS_NEVER;
}

/* ---- The whole queue ---- */

static void clear_entries(struct deadline_queue *queue) {
    queue->soon_count = queue->total = 0;
    struct wheel *wheel = queue->wheel;
    if (!wheel) return;
    wheel->earliest = FLICKS_NEVER;
    wheel->free_chunk = wheel->chunks_used = 0;
    memset(wheel->occupied, 0, sizeof wheel->occupied);
}

/* Empties the queue, but leaves its live entries unsorted at the start of `soon`. Returns their number. */
static uint32_t gather_live(struct deadline_queue *queue) {
    uint32_t count = queue->soon_count;
    for (const struct slot *slot; queue->wheel && (slot = first_slot(queue->wheel, true));) {
        for (uint32_t number = slot->chunk; number; number = queue->wheel->chunks[number - 1].next) {
            const struct chunk *chunk = &queue->wheel->chunks[number - 1];
            memcpy(&queue->soon[count], chunk->deadlines, chunk->count * sizeof(struct deadline));
            count += chunk->count;
        }
    }
    clear_entries(queue);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (is_live(&queue->soon[i])) queue->soon[kept++] = queue->soon[i];
    return kept;
}

/* Inserts the entries that gather_live has left. The heap grows over the entries that have already been
 * read. */
static void insert_gathered(struct deadline_queue *queue, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) insert_deadline(queue, queue->soon[i]);
    queue->live = queue->total = count;
}

/* A failure is ignored. The wheel only saves time, and a deadline that does not fit in it goes to `soon`. */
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

static bool set_soon_capacity(struct deadline_queue *queue, struct heap *heap, uint32_t capacity) {
    struct deadline *deadlines =
        heap_resize(heap, queue->soon, queue->capacity * sizeof *deadlines, capacity * sizeof *deadlines);
    if (!deadlines) return false;
    queue->soon = deadlines;
    queue->capacity = capacity;
    if (capacity > WHEEL_THRESHOLD) grow_wheel(queue, heap);
    return true;
}

/* Drops the stale entries if they are at least half of the queue, and otherwise doubles its capacity. */
static NOINLINE bool make_room(struct deadline_queue *queue, struct heap *heap) {
    if (queue->live < queue->total && queue->live <= queue->total / 2) {
        insert_gathered(queue, gather_live(queue));
        return true;
    }
    return set_soon_capacity(queue, heap, queue->capacity ? 2 * queue->capacity : 2);
}

bool deadline_queue_push(struct deadline_queue *queue, struct heap *heap, struct deadline deadline) {
    if (UNLIKELY(queue->total == queue->capacity) && !make_room(queue, heap)) return false;
    queue->total++;
    queue->live++;
    insert_deadline(queue, deadline);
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
    if (--queue->live == 0) clear_entries(queue);
}

void deadline_queue_shrink(struct deadline_queue *queue, struct heap *heap) {
    if (queue->capacity <= CHUNK_SIZE || queue->live >= queue->capacity / 4) return;
    uint32_t count = gather_live(queue);
    if (queue->wheel) heap_free(heap, queue->wheel, wheel_size(queue->wheel->chunk_capacity));
    queue->wheel = NULL;
    (void)set_soon_capacity(queue, heap, 2 * count + 2);
    insert_gathered(queue, count);
}

void deadline_queue_close(struct deadline_queue *queue, struct heap *heap) {
    heap_free(heap, queue->soon, queue->capacity * sizeof *queue->soon);
    if (queue->wheel) heap_free(heap, queue->wheel, wheel_size(queue->wheel->chunk_capacity));
    *queue = (struct deadline_queue){0};
}
