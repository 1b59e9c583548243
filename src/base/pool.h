/* A size-class allocator for the small blocks of one thread.
 *
 * The pool maps regions from the system, and cuts them into aligned pages. Each page holds blocks of one size
 * class. Blocks have no header, because the address of a block leads to the header of its page:
 *
 *     | struct pool_page | block | block | block | block |    not yet touched    |
 *     0                                                carved              POOL_PAGE_SIZE
 *
 * A page is in one of four states:
 * - Current: its class allocates from this page. A freed block goes straight to the page's free list.
 * - Full: the page has no free block, and is in no list.
 * - Partial: the page has some free blocks, and waits in the list of its class.
 * - Empty: the page can serve any class. Empty pages go back to the system once they far outnumber the
 *   others.
 *
 * Most classes only ever have a few blocks, and a page each would double the size of a small heap. So the
 * first blocks of all classes lie side by side in shared pages. These are in no list, and are never given
 * back.
 *
 * A page that is not current notes its freed blocks in a bitmap. When it becomes current again, it can
 * therefore hand them out in order of address. The collector visits objects in the order in which they were
 * made, so it then walks memory in order too. */
#ifndef CORORT_BASE_POOL_H
#define CORORT_BASE_POOL_H

#include "base/compiler.h"
#include "base/list.h"
#include "base/platform.h"

#include <stdint.h>

enum {
    POOL_GRAIN = 16, /* The size of every block is a multiple of this. */
    POOL_LARGEST = 1024,
    POOL_CLASSES = POOL_LARGEST / POOL_GRAIN + 1,
    POOL_PAGE_SIZE = MAP_ALIGNMENT,
    POOL_PAGE_WORDS = POOL_PAGE_SIZE / POOL_GRAIN / 64,
};

/* A source supplies all the memory of a heap, instead of the system. */
struct memory_source {
    /* Returns an aligned page, or NULL. The pool never gives it back. */
    void *(*take_page)(struct memory_source *source);
    /* Works as realloc does, and frees the block if `size` is 0. */
    void *(*resize)(struct memory_source *source, void *block, size_t size);
};

struct pool_page {
    void *free;          /* The free list, chained through the first word of each block. */
    uint32_t used;       /* Blocks in use. */
    uint32_t carved;     /* The offset of the first byte that has not been cut into blocks. */
    uint32_t size_class; /* 0 while the page is in the list of empty pages. */
    bool full;
    bool is_current;
    uint16_t next_word; /* In a current page, the words of `returned` before this index are 0. */
    struct list link;
    /* This bitmap has a bit for each grain. A set bit marks a free block that is not in the free list. */
    uint64_t returned[POOL_PAGE_WORDS];
};

struct pool {
    struct pool_page *current[POOL_CLASSES];
    struct list partial[POOL_CLASSES];
    struct list empty;
    struct pool_page *shared;            /* The newest shared page, or NULL. */
    void *shared_free[POOL_CLASSES];     /* A free list for each class, of its blocks in shared pages. */
    uint16_t shared_bytes[POOL_CLASSES]; /* How much each class has taken from shared pages. */
    /* This dummy is the current page of each class that has none, so the fast path needs no NULL check. */
    struct pool_page exhausted;
    struct list open_regions, full_regions; /* An open region has pages that are not in use yet. */
    size_t busy_pages, empty_pages, mapped;
    struct memory_source *source; /* NULL if the pages come from the system. */
};

void pool_init(struct pool *pool);
void pool_close(struct pool *pool);

/* This is the slow path of pool_take. Returns a block, or NULL if there is no memory. */
void *pool_refill(struct pool *pool, size_t size_class);

/* This is the slow path of pool_give. It moves a page that was full, or is now empty, to the right list. */
void pool_give_slowly(struct pool *pool, void *block, size_t size_class);

/* Returns how many bytes at the start of a page hold data. A snapshot need not copy the rest. */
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

/* Returns a block, or NULL if there is no memory. `size` must be from 1 to POOL_LARGEST. */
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

/* Frees a block. Does nothing, and returns false, if the block's page might have to change lists. */
static inline bool pool_try_give(void *block) {
    struct pool_page *page = pool_page_of(block);
    if (UNLIKELY(page->used == 1 || page->full)) return false;
    pool_page_give(page, block);
    return true;
}

static inline void pool_give(struct pool *pool, void *block, size_t size) {
    if (!pool_try_give(block)) pool_give_slowly(pool, block, pool_class(size));
}

#endif
