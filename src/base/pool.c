#include "base/pool.h"

#include "base/platform.h"

#include <stdlib.h>
#include <string.h>

enum {
    HEADER_SIZE = 5 * CACHE_LINE,
    CARVE_STEP = 4096,     /* Blocks are cut up to a multiple of this, so unused memory is not touched. */
    SHARE_OF_CLASS = 4096, /* A class takes up to this many bytes from shared pages. */
    SHARED_CLASS = POOL_CLASSES, /* A shared page has this in place of a class. */
    WORDS_AT_A_TIME = 2, /* One refill moves this many non-zero words of the bitmap to the free list. */
    SMALL_REGION = 1 << 20,
    LARGE_REGION = 4 * HUGE_PAGE_SIZE,
    SMALL_HEAP = 4 << 20, /* Below this size, huge pages would waste more than they save. */
    /* The pool keeps this many empty pages for each page in use, and some spare pages besides. The collector
     * lets a heap double, so pages that it has just emptied are soon needed again. */
    EMPTY_FOR_EACH_BUSY = 2,
    SPARE_EMPTY_PAGES = (8 << 20) / POOL_PAGE_SIZE,
};
_Static_assert(sizeof(struct pool_page) <= HEADER_SIZE, "the header must fit before the first block");

/* A region is one mapping. A page of it is absent if it has never been used, or has gone back to the
 * system. */
struct region {
    struct list link;
    char *start;
    size_t pages, absent_pages;
    bool absent[LARGE_REGION / POOL_PAGE_SIZE];
};

static struct region *region_of(struct list *link) {
    return CONTAINER_OF(link, struct region, link);
}

static struct pool_page *page_at(const struct region *region, size_t number) {
    return (void *)(region->start + number * POOL_PAGE_SIZE);
}

void pool_init(struct pool *pool) {
    *pool = (struct pool){0};
    list_init(&pool->empty);
    list_init(&pool->open_regions);
    list_init(&pool->full_regions);
    for (size_t i = 0; i < POOL_CLASSES; i++) {
        pool->current[i] = &pool->exhausted;
        list_init(&pool->partial[i]);
    }
}

static void free_region(struct pool *pool, struct region *region) {
    pool->mapped -= region->pages * POOL_PAGE_SIZE;
    platform_unmap(region->start, region->pages * POOL_PAGE_SIZE);
    free(region);
}

void pool_close(struct pool *pool) {
    list_take(&pool->full_regions, &pool->open_regions);
    while (!list_empty(&pool->full_regions)) free_region(pool, region_of(list_pop(&pool->full_regions)));
}

static bool add_region(struct pool *pool) {
    bool small = pool->mapped < SMALL_HEAP;
    size_t size = small ? SMALL_REGION : LARGE_REGION;
    struct region *region = malloc(sizeof *region);
    if (!region || !(region->start = platform_map(size))) {
        free(region);
        return false;
    }
    region->pages = region->absent_pages = size / POOL_PAGE_SIZE;
    memset(region->absent, true, sizeof region->absent);
    list_append(&pool->open_regions, &region->link);
    pool->mapped += size;
    return true;
}

/* Returns a page whose header the caller must set up, or NULL if there is no memory. */
static struct pool_page *take_blank_page(struct pool *pool) {
    if (pool->empty_pages) {
        pool->empty_pages--;
        return CONTAINER_OF(list_pop(&pool->empty), struct pool_page, link);
    }
    if (pool->source) return pool->source->take_page(pool->source);
    if (list_empty(&pool->open_regions) && !add_region(pool)) return NULL;
    struct region *region = region_of(pool->open_regions.next);
    bool *absent = memchr(region->absent, true, region->pages);
    *absent = false;
    if (!--region->absent_pages) list_append(&pool->full_regions, list_pop(&pool->open_regions));
    return page_at(region, (size_t)(absent - region->absent));
}

static void discard_absent_pages(const struct region *region) {
    for (size_t first = 0, end = 0; first < region->pages; first = ++end) {
        while (end < region->pages && region->absent[end]) end++;
        if (end > first)
            platform_discard(region->start, region->pages * POOL_PAGE_SIZE, first * POOL_PAGE_SIZE,
                             (end - first) * POOL_PAGE_SIZE);
    }
}

/* Makes every empty page absent, and unmaps the regions that have no other pages. */
static NOINLINE void give_back_empty_pages(struct pool *pool) {
    struct list regions;
    list_init(&regions);
    list_take(&regions, &pool->full_regions);
    list_take(&regions, &pool->open_regions);
    list_init(&pool->empty);
    pool->empty_pages = 0;
    while (!list_empty(&regions)) {
        struct region *region = region_of(list_pop(&regions));
        size_t absent_before = region->absent_pages;
        for (size_t i = 0; i < region->pages; i++) {
            if (region->absent[i] || page_at(region, i)->size_class) continue;
            region->absent[i] = true;
            region->absent_pages++;
        }
        if (region->absent_pages == region->pages) {
            free_region(pool, region);
            continue;
        }
        if (region->absent_pages > absent_before) discard_absent_pages(region);
        list_append(region->absent_pages ? &pool->open_regions : &pool->full_regions, &region->link);
    }
}

/* Cuts new blocks from the untouched end of a page. Returns false if the free list is still empty. */
static bool carve(struct pool_page *page) {
    size_t size = (size_t)page->size_class * POOL_GRAIN;
    size_t end = (page->carved + size + CARVE_STEP - 1) / CARVE_STEP * CARVE_STEP;
    if (end > POOL_PAGE_SIZE) return false;
    size_t count = (end - page->carved) / size;
    for (size_t i = count; i-- > 0;) {
        void *block = (char *)page + page->carved + i * size;
        *(void **)block = page->free;
        page->free = block;
    }
    page->carved += (uint32_t)(count * size);
    return page->free != NULL;
}

/* Fills a page's empty free list, in order of address. Returns false if the page has no free block. */
static bool fill_free_list(struct pool_page *page) {
    void **last = &page->free;
    for (int words = 0; page->next_word < POOL_PAGE_WORDS && words < WORDS_AT_A_TIME; page->next_word++) {
        char *start = (char *)page + (size_t)page->next_word * 64 * POOL_GRAIN;
        uint64_t bits = page->returned[page->next_word];
        page->returned[page->next_word] = 0;
        words += bits != 0;
        for (; bits; bits &= bits - 1) last = *last = start + (ptrdiff_t)lowest_bit(bits) * POOL_GRAIN;
    }
    *last = NULL;
    return page->free || carve(page);
}

static NOINLINE struct pool_page *start_page(struct pool *pool, size_t size_class) {
    struct pool_page *page = take_blank_page(pool);
    if (!page) return NULL;
    *page = (struct pool_page){.carved = HEADER_SIZE, .size_class = (uint32_t)size_class};
    list_init(&page->link);
    pool->busy_pages++;
    return page;
}

/* Returns NULL if the class is using all of its share, or there is no memory. */
static void *take_shared(struct pool *pool, size_t size_class) {
    void *block = pool->shared_free[size_class];
    if (block) {
        pool->shared_free[size_class] = *(void **)block;
        return block;
    }
    size_t size = size_class * POOL_GRAIN;
    if (pool->shared_bytes[size_class] + size > SHARE_OF_CLASS) return NULL;
    if (!pool->shared || pool->shared->carved + size > POOL_PAGE_SIZE)
        pool->shared = start_page(pool, SHARED_CLASS);
    struct pool_page *page = pool->shared;
    if (!page) return NULL;
    pool->shared_bytes[size_class] += (uint16_t)size;
    page->full = true; /* This sends each freed block to the slow path, which knows its size. */
    page->carved += (uint32_t)size;
    return (char *)page + page->carved - size;
}

NOINLINE void *pool_refill(struct pool *pool, size_t size_class) {
    struct pool_page *page = pool->current[size_class];
    if (page != &pool->exhausted) {
        if (fill_free_list(page)) return pool_page_take(page);
        page->full = true;
        page->is_current = false;
        pool->current[size_class] = &pool->exhausted;
    }
    if (!list_empty(&pool->partial[size_class])) {
        page = CONTAINER_OF(list_pop(&pool->partial[size_class]), struct pool_page, link);
    } else {
        void *block = take_shared(pool, size_class);
        if (block) return block;
        page = start_page(pool, size_class);
        if (!page) return NULL;
    }
    pool->current[size_class] = page;
    page->is_current = true;
    page->next_word = 0;
    return fill_free_list(page) ? pool_page_take(page) : NULL;
}

NOINLINE void pool_give_slowly(struct pool *pool, void *block, size_t size_class) {
    struct pool_page *page = pool_page_of(block);
    if (page->size_class == SHARED_CLASS) {
        *(void **)block = pool->shared_free[size_class];
        pool->shared_free[size_class] = block;
        return;
    }
    pool_page_give(page, block);
    if (page->is_current) return;
    page->full = false;
    list_remove(&page->link);
    if (page->used) {
        list_append(&pool->partial[page->size_class], &page->link);
        return;
    }
    page->size_class = 0;
    list_prepend(&pool->empty, &page->link);
    if (++pool->empty_pages > EMPTY_FOR_EACH_BUSY * --pool->busy_pages + SPARE_EMPTY_PAGES && !pool->source)
        give_back_empty_pages(pool);
}

size_t pool_used_bytes(const void *page) {
    const struct pool_page *header = page;
    return header->size_class ? header->carved : HEADER_SIZE;
}
