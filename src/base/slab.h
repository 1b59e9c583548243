/* Records of one size, numbered from 0. A record never moves, and stays readable after it is given back, so
 * a stale pointer or number can be checked against it instead of being hunted down. After slab_shrink, any
 * part of a free record may read as zeros. */
#ifndef CORORT_BASE_SLAB_H
#define CORORT_BASE_SLAB_H

#include "base/memory.h"

enum { SLAB_CHUNK = 64, SLAB_BLOCKS = 128 };

struct slab_vacancy {
    unsigned age : 31; /* the greatest of its records'; 0 if the chunk is in use */
    unsigned discarded : 1;
};

struct slab {
    size_t record_size;
    /* Sets up a record that is new, at age 1, or whose chunk was vacant. May be NULL. */
    void (*renew)(void *record, uint32_t number, uint32_t age);
    void *free;     /* chained through the first word of each record */
    uint32_t count; /* records ever handed out */
    uint32_t chunk_count, block_count;
    char **chunks; /* each holds SLAB_CHUNK records, and begins at a cache line */
    struct slab_vacancy *vacancies;
    uint32_t vacancy_count, first_vacant; /* by chunk; the two are equal if none is vacant */
    struct {
        char *records;
        uint32_t chunks;
    } blocks[SLAB_BLOCKS];
};

/* For when slab_take_used has none. A record is at first zero; a used one is as it was left, but for its
 * first word. */
void *slab_take_new(struct slab *slab, struct heap *heap);
void slab_close(struct slab *slab, struct heap *heap);

/* Vacates the chunks whose records are all free, gives their pages back where it can, and has the lowest
 * numbers used first. `age_if_free` gives 0 for a record that is not on the free list. */
void slab_shrink(struct slab *slab, struct heap *heap, uint32_t (*age_if_free)(const void *record));

static inline bool slab_chunk_is_vacant(const struct slab *slab, uint32_t chunk) {
    return chunk < slab->vacancy_count && slab->vacancies[chunk].age;
}

/* The chunk from which slab_take_new will take. */
static inline uint32_t slab_next_chunk(const struct slab *slab) {
    return slab->first_vacant < slab->vacancy_count ? slab->first_vacant : slab->count / SLAB_CHUNK;
}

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
