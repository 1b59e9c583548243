/* Blocks of one size that the runtime's thread uses again, to keep malloc out of small jobs. */
#ifndef CORORT_WORK_SPARES_H
#define CORORT_WORK_SPARES_H

#include "base/memory.h"

#include <string.h>

enum { MOST_SPARE_BLOCKS = 1024 };

/* Starts out zeroed. */
struct spares {
    void *first; /* chained through the first word of each block */
    size_t count, block_size;
};

static inline void spares_give(struct spares *spares, const struct memory *memory, void *block, size_t size) {
    if (spares->count == MOST_SPARE_BLOCKS) {
        memory_free(memory, block, size);
        return;
    }
    *(void **)block = spares->first;
    *spares = (struct spares){block, spares->count + 1, size};
}

/* A block with anything in it, or NULL without memory. */
static inline void *spares_take_dirty(struct spares *spares, const struct memory *memory, size_t size) {
    void *block = spares->first;
    if (!block) return memory_zeroed(memory, size);
    spares->first = *(void **)block;
    spares->count--;
    return block;
}

/* The same, zeroed. */
static inline void *spares_take(struct spares *spares, const struct memory *memory, size_t size) {
    void *block = spares_take_dirty(spares, memory, size);
    return block ? memset(block, 0, size) : NULL;
}

/* Returns whether the next take will succeed. */
static inline bool spares_reserve(struct spares *spares, const struct memory *memory, size_t size) {
    void *block = spares->first ? NULL : memory_zeroed(memory, size);
    if (block) spares_give(spares, memory, block, size);
    return spares->first;
}

static inline void spares_close(struct spares *spares, const struct memory *memory) {
    while (spares->first)
        memory_free(memory, spares_take(spares, memory, spares->block_size), spares->block_size);
}

#endif
