/* A size-class allocator for one thread. Blocks have no header, and those of a class lie side by side in
 * pages; a page that empties can serve any class. Empty pages go back to the system once they far
 * outnumber those in use.
 *
 * A page that comes into use again hands its blocks out in order of address. The collector follows objects in
 * the order in which they were made, so it then walks memory in order too. */
#ifndef CORORT_BASE_POOL_H
#define CORORT_BASE_POOL_H

#include "base/compiler.h"
#include "base/list.h"
#include "base/platform.h"

#include <stdint.h>

enum {
    POOL_GRAIN = 16,
    POOL_LARGEST = 1024,
    POOL_CLASSES = POOL_LARGEST / POOL_GRAIN + 1,
    POOL_PAGE_SIZE = MAP_ALIGNMENT,
    POOL_PAGE_WORDS = POOL_PAGE_SIZE / POOL_GRAIN / 64,
};

/* Supplies all the memory of a heap, in place of the system. */
struct memory_source {
    /* Returns an aligned page, or NULL. The pool never gives it back. */
    void *(*take_page)(struct memory_source *source);
    /* Works as realloc does, and frees the block if `size` is 0. */
    void *(*resize)(struct memory_source *source, void *block, size_t size);
};

struct pool_page {
    void *free;
    uint32_t used;
    uint32_t carved;     /* offset of the first byte never handed out */
    uint32_t size_class; /* 0 while it is in the list of empty ones */
    bool full;           /* in no list until a block comes back */
    bool is_current;
    uint16_t next_word; /* those before it are 0, while it is current */
    struct list link;
    uint64_t returned[POOL_PAGE_WORDS]; /* a bit for each grain at which a block came back while it was not */
};

struct pool {
    struct pool_page *current[POOL_CLASSES];
    struct list partial[POOL_CLASSES];
    struct list empty;
    struct pool_page exhausted; /* stands in for `current`, so the fast path needs no NULL check */
    struct list roomy_regions, full_regions;
    size_t busy_pages, empty_pages, mapped;
    struct memory_source *source; /* NULL: the system */
};

void pool_init(struct pool *pool);
void pool_close(struct pool *pool);
void *pool_refill(struct pool *pool, size_t size_class);
void pool_reshelve(struct pool *pool, struct pool_page *page);
/* How much of a page, from its start, has anything in it. */
size_t pool_used_bytes(const void *page);

static inline size_t pool_class(size_t size) {
    return (size + POOL_GRAIN - 1) / POOL_GRAIN;
}

static inline void *pool_page_take(struct pool_page *page) {
    void *block = page->free;
    page->free = *(void **)block;
    page->used++;
    return block;
}

/* `size` is from 1 to POOL_LARGEST. */
static inline void *pool_take(struct pool *pool, size_t size) {
    struct pool_page *page = pool->current[pool_class(size)];
    return LIKELY(page->free) ? pool_page_take(page) : pool_refill(pool, pool_class(size));
}

static inline struct pool_page *pool_page_of(void *block) {
    return (void *)((char *)block - (uintptr_t)block % POOL_PAGE_SIZE);
}

static inline void pool_page_give(struct pool_page *page, void *block) {
    page->used--;
    if (page->is_current) {
        *(void **)block = page->free;
        page->free = block;
        return;
    }
    size_t grain = (uintptr_t)block % POOL_PAGE_SIZE / POOL_GRAIN;
    page->returned[grain / 64] |= (uint64_t)1 << grain % 64;
}

/* Does nothing, and returns false, if the block's page would have to change lists. */
static inline bool pool_try_give(void *block) {
    struct pool_page *page = pool_page_of(block);
    if (UNLIKELY(page->used == 1 || page->full)) return false;
    pool_page_give(page, block);
    return true;
}

static inline void pool_give(struct pool *pool, void *block) {
    if (pool_try_give(block)) return;
    pool_page_give(pool_page_of(block), block);
    pool_reshelve(pool, pool_page_of(block));
}

#endif
