#include "fixture.h"

#include "base/slab.h"

#include <string.h>

enum { BLOCKS = 20000 };

static struct {
    unsigned char *bytes;
    size_t size;
} blocks[BLOCKS];

static bool holds_only(const unsigned char *bytes, size_t size, unsigned char mark) {
    while (size--)
        if (bytes[size] != mark) return false;
    return true;
}

Test(heap, blocks_keep_their_bytes_through_random_resizes) {
    struct memory memory = {0};
    heap_init(&heap, &memory, NULL);
    heap.pooled = true; /* even where a memory checker would have it off */
    uint64_t seed = 1;
    int faults = 0;
    for (int i = 0; i < 300000; i++) {
        uint32_t at = next_random(&seed) % BLOCKS;
        size_t old_size = blocks[at].size, size = next_random(&seed) % 3 ? next_random(&seed) % 1200 : 0;
        unsigned char *bytes = heap_allocate(&heap, blocks[at].bytes, old_size, size);
        faults += (uintptr_t)bytes % POOL_GRAIN != 0;
        faults += !holds_only(bytes, size < old_size ? size : old_size, (unsigned char)at);
        blocks[at].bytes = size ? memset(bytes, (unsigned char)at, size) : NULL;
        blocks[at].size = size;
    }
    cr_assert_eq(faults, 0);
    for (int at = 0; at < BLOCKS; at++) heap_allocate(&heap, blocks[at].bytes, blocks[at].size, 0);
    cr_assert_eq(heap.bytes, 0);
    heap_close(&heap);
}

Test(pool, pages_that_empty_serve_other_sizes) {
    static struct pool pool;
    pool_init(&pool);
    size_t mapped = 0;
    for (size_t size = 512; size > 256; size -= POOL_GRAIN) {
        for (int i = 0; i < BLOCKS; i++) blocks[i].bytes = pool_take(&pool, size);
        if (!mapped) mapped = pool.mapped;
        cr_assert_leq(pool.mapped, mapped + (8 << 20));
        for (int i = 0; i < BLOCKS; i++) pool_give(&pool, blocks[i].bytes, size);
    }
    pool_close(&pool);
}

Test(pool, a_few_blocks_of_many_sizes_share_a_page_and_are_used_again) {
    static struct pool pool;
    pool_init(&pool);
    for (int round = 0; round < 1000; round++) {
        for (size_t i = 1; i <= 32; i++) blocks[i].bytes = pool_take(&pool, i * POOL_GRAIN);
        for (size_t i = 1; i <= 32; i++) pool_give(&pool, blocks[i].bytes, i * POOL_GRAIN);
    }
    cr_assert_eq(pool.busy_pages, 1);
    pool_close(&pool);
}

Test(pool, a_page_that_is_used_again_gives_its_blocks_in_order) {
    enum { SIZE = 80, IN_A_PAGE = POOL_PAGE_SIZE / SIZE };
    static struct pool pool;
    pool_init(&pool);
    while (pool.current[pool_class(SIZE)] == &pool.exhausted) pool_take(&pool, SIZE);
    for (int i = 0; i < 2 * IN_A_PAGE; i++) blocks[i].bytes = pool_take(&pool, SIZE);
    const struct pool_page *first = pool_page_of(blocks[0].bytes);
    for (int i = 0; i < 100; i++) pool_give(&pool, blocks[(size_t)(i * 37 % 100) * 3].bytes, SIZE);
    unsigned char *block;
    while (pool_page_of(block = pool_take(&pool, SIZE)) != first) continue;
    for (int i = 0; i < 300; i += 3, block = pool_take(&pool, SIZE)) cr_assert_eq(block, blocks[i].bytes);
    cr_assert_neq(pool_page_of(block), first);
    pool_close(&pool);
}

Test(pool, empty_pages_go_back_and_those_between_them_keep_their_bytes) {
    enum { COUNT = 60000, KEPT = 3000 };
    static struct pool pool;
    static unsigned char *taken[COUNT];
    pool_init(&pool);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT; i++)
            if (!round || i % KEPT)
                taken[i] = memset(pool_take(&pool, POOL_LARGEST), i / KEPT + 1, POOL_LARGEST);
        for (int i = 0; i < COUNT; i++)
            if (i % KEPT) pool_give(&pool, taken[i], POOL_LARGEST);
        cr_assert_leq((pool.busy_pages + pool.empty_pages) * POOL_PAGE_SIZE, 12 << 20);
        for (int i = 0; i < COUNT; i += KEPT) cr_assert(holds_only(taken[i], POOL_LARGEST, i / KEPT + 1));
    }
    pool_close(&pool);
}

Test(heap, heaps_share_one_limit_which_gives_way_to_reports) {
    const size_t half = 600000;
    struct memory memory = {.limit = 1000000};
    static struct heap other;
    heap_init(&heap, &memory, NULL);
    heap_init(&other, &memory, NULL);
    void *first = heap_allocate(&heap, NULL, 0, half);
    cr_assert_not_null(first);
    cr_assert_null(heap_allocate(&other, NULL, 0, half));
    other.grace++;
    void *second = heap_allocate(&other, NULL, 0, half);
    cr_assert_not_null(second);
    heap_allocate(&heap, first, half, 0);
    heap_allocate(&other, second, half, 0);
    heap_close(&heap);
    heap_close(&other);
    cr_assert_eq(atomic_load(&memory.charged), 0);
}

CORE_TEST(slab, records_never_move_and_are_used_again) {
    struct slab slab = {.record_size = 64};
    void *first = slab_take_new(&slab, &heap), *last = NULL;
    for (int i = 1; i < 100000; i++) last = slab_take_new(&slab, &heap);
    cr_assert(slab_at(&slab, 0) == first && slab_at(&slab, 99999) == last);
    cr_assert(holds_only(last, 64, 0));
    slab_give(&slab, first);
    cr_assert_eq(slab_take_used(&slab), first);
    cr_assert_null(slab_take_used(&slab));
    slab_close(&slab, &heap);
}
