/* Records of one size, numbered from 0. A record never moves, and stays readable after it is given back, so
 * a stale pointer or number can be checked against it instead of being hunted down. */
#ifndef CORORT_BASE_SLAB_H
#define CORORT_BASE_SLAB_H

#include "base/memory.h"

enum { SLAB_ROW = 64, SLAB_BLOCKS = 128 };

struct slab {
    size_t record_size;
    void *free;     /* chained through the first word of each record */
    uint32_t count; /* records ever handed out */
    uint32_t row_count, block_count;
    char **rows; /* each holds SLAB_ROW records */
    struct {
        char *records;
        uint32_t rows;
    } blocks[SLAB_BLOCKS];
};

/* A new record is zeroed and numbered count - 1; a used one is as it was left, but for its first word. */
void *slab_take_new(struct slab *slab, struct heap *heap);
void slab_close(struct slab *slab, struct heap *heap);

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
    return slab->rows[number / SLAB_ROW] + number % SLAB_ROW * slab->record_size;
}

#endif
