#include "base/pool.h"

#include "base/platform.h"

enum {
    HEADER_SIZE = 64,
    CARVE_STEP = 4096, /* a page is touched only as far as it is used */
    SMALL_REGION = 1 << 20,
    LARGE_REGION = 4 * HUGE_PAGE_SIZE,
    SMALL_HEAP = 4 << 20, /* below this, huge pages would waste more than they save */
};
_Static_assert(sizeof(struct pool_page) <= HEADER_SIZE, "the header must fit before the first block");

void pool_init(struct pool *pool) {
    *pool = (struct pool){0};
    list_init(&pool->empty);
    for (size_t i = 0; i < POOL_CLASSES; i++) {
        pool->current[i] = &pool->exhausted;
        list_init(&pool->partial[i]);
    }
}

void pool_close(struct pool *pool) {
    while (pool->region) {
        struct pool_page *region = pool->region;
        pool->region = region->earlier_region;
        platform_unmap(region, region->region_size);
    }
}

static bool add_region(struct pool *pool) {
    bool small = pool->mapped < SMALL_HEAP;
    size_t size = small ? SMALL_REGION : LARGE_REGION;
    struct pool_page *region = platform_map(size, small ? POOL_PAGE_SIZE : HUGE_PAGE_SIZE);
    if (!region) return false;
    region->earlier_region = pool->region;
    region->region_size = size;
    pool->region = region;
    pool->region_used = 0;
    pool->mapped += size;
    return true;
}

static struct pool_page *blank_page(struct pool *pool) {
    if (!list_empty(&pool->empty)) return CONTAINER_OF(list_pop(&pool->empty), struct pool_page, link);
    if ((!pool->region || pool->region_used == pool->region->region_size) && !add_region(pool)) return NULL;
    struct pool_page *page = (void *)((char *)pool->region + pool->region_used);
    pool->region_used += POOL_PAGE_SIZE;
    list_init(&page->link);
    return page;
}

static bool carve(struct pool_page *page) {
    size_t size = (size_t)page->size_class * POOL_GRAIN;
    size_t count = (POOL_PAGE_SIZE - page->carved) / size;
    if (count > CARVE_STEP / size) count = CARVE_STEP / size;
    for (size_t i = count; i-- > 0;) {
        void *block = (char *)page + page->carved + i * size;
        *(void **)block = page->free;
        page->free = block;
    }
    page->carved += (uint32_t)(count * size);
    return page->free != NULL;
}

void *pool_refill(struct pool *pool, size_t size_class) {
    struct pool_page *page = pool->current[size_class];
    if (page != &pool->exhausted) {
        if (carve(page)) return pool_page_take(page);
        page->full = true;
        pool->current[size_class] = &pool->exhausted;
    }
    if (!list_empty(&pool->partial[size_class])) {
        page = CONTAINER_OF(list_pop(&pool->partial[size_class]), struct pool_page, link);
    } else {
        page = blank_page(pool);
        if (!page) return NULL;
        page->free = NULL;
        page->carved = HEADER_SIZE;
        page->size_class = (uint32_t)size_class;
        if (!carve(page)) return NULL;
    }
    pool->current[size_class] = page;
    return pool_page_take(page);
}

void pool_reshelve(struct pool *pool, struct pool_page *page) {
    if (page == pool->current[page->size_class]) return;
    page->full = false;
    list_remove(&page->link);
    if (page->used == 0)
        list_prepend(&pool->empty, &page->link);
    else
        list_append(&pool->partial[page->size_class], &page->link);
}
