/* A slab holds records of one size, numbered from 0.
 *
 * A record never moves, and stays readable after it is freed. So the holder of a stale pointer or number can
 * check it against the record, and nobody has to search for such references when a record is freed.
 *
 * Records are grouped in chunks of SLAB_CHUNK, and chunks are allocated in blocks. slab_shrink marks a chunk
 * as vacant if all its records are free, and may give its pages back to the system. After that, any part of a
 * free record may read as zeros.
 *
 * One number survives this. The age of a record is a counter that the slab's user keeps in it, such as the
 * generation of a node. A vacant chunk remembers the greatest age of its records, and they all start from
 * that age when the chunk is used again. So an age never goes down. */
#ifndef CORORT_BASE_SLAB_H
#define CORORT_BASE_SLAB_H

#include "base/memory.h"

enum { SLAB_CHUNK = 16 };

struct slab_vacancy {
    unsigned age : 31;      /* The greatest age of the chunk's records, or 0 if the chunk is in use. */
    unsigned discarded : 1; /* The chunk's pages have been given back, and are not counted in heap.bytes. */
};

struct slab_block {
    struct slab_block *older;
    char *records;
    uint32_t first_chunk, chunks;
};

struct slab {
    size_t record_size;
    /* This optional hook sets up a record that is new, with an age of 1, or whose chunk was vacant. */
    void (*renew)(void *record, uint32_t number, uint32_t age);
    void *free;     /* The free list, chained through the first word of each record. */
    uint32_t count; /* Every record with a lower number has been handed out at some time. */
    uint32_t chunk_count;
    char **chunks;                        /* The address of each chunk, which is aligned to a cache line. */
    struct slab_vacancy *vacancies;       /* Indexed by chunk. Only slab_shrink extends this array. */
    uint32_t vacancy_count, first_vacant; /* These are equal if no chunk is vacant. */
    struct slab_block *blocks;            /* The newest block, which leads to the older ones. */
};

/* Returns a record when slab_take_used has none, or NULL if there is no memory. A record that has never been
 * used is zeroed, apart from what `renew` writes. */
void *slab_take_new(struct slab *slab, struct heap *heap);

void slab_close(struct slab *slab, struct heap *heap);

/* Vacates the chunks whose records are all free, and gives their pages back if possible. Also sorts the free
 * list, so that the lowest numbers are used first. `age_if_free` must return the age of a record that is in
 * the free list, and 0 for any other record. */
void slab_shrink(struct slab *slab, struct heap *heap, uint32_t (*age_if_free)(const void *record));

static inline bool slab_chunk_is_vacant(const struct slab *slab, uint32_t chunk) {
    return chunk < slab->vacancy_count && slab->vacancies[chunk].age;
}

/* Returns the chunk from which slab_take_new will take its next record. */
static inline uint32_t slab_next_chunk(const struct slab *slab) {
    return slab->first_vacant < slab->vacancy_count ? slab->first_vacant : slab->count / SLAB_CHUNK;
}

/* Returns a record from the free list, or NULL. Apart from its first word, the record is as it was left. */
static inline void *slab_take_used(struct slab *slab) {
    void *record = slab->free;
    if (record) slab->free = *(void **)record;
    return record;
}

static inline void slab_give(struct slab *slab, void *record) {
    *(void **)record = slab->free;
    slab->free = record;
}

static inline void *slab_at(const struct slab *slab, uint32_t number) {
    return slab->chunks[number / SLAB_CHUNK] + number % SLAB_CHUNK * slab->record_size;
}

#endif
