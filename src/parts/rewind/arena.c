#include "parts/rewind/arena.h"

#include "base/compiler.h"
#include "base/list.h"

#include <string.h>

enum {
    BINS = 64, /* Two bins for each power of two. */
    MOST_TRIES_IN_A_BIN = 8,
    PAGES_IN_A_GROUP = 32,
    MOST_LEFT_OUT = 16,
    SHORTEST_GAP = 256,    /* Copying a shorter gap is cheaper than starting a new run. */
    SMALL_ARENA = 4 << 20, /* Below this size, huge pages would waste more than they save. */
    LEAST_CAPACITY = 4 << 20,
    ADDRESSES_TRIED = 64,
};

/* The bytes of address space that an arena takes by default. WebAssembly cannot reserve memory without using
 * it. */
#ifdef __wasm__
#define DEFAULT_REWIND_CAPACITY ((size_t)128 << 20)
#else
#define DEFAULT_REWIND_CAPACITY ((size_t)(sizeof(void *) > 4 ? 4094 : 512) << 20)
#endif

enum use { FREE, TAKEN, PAGES };

/* The header of a block. Sizes are counted in units of sizeof(struct block). In a free block, the header is
 * followed by the link that puts the block in a bin. */
struct block {
    _Alignas(16) uint32_t units; /* The size of the block, including this header. */
    uint32_t units_before;       /* The size of the previous block, or 0 in the first block. */
    enum use use;
};

struct range {
    const char *start, *end;
};

struct arena {
    /* No image contains the next fields, so a restore leaves them as they are. */
    struct memory_source source;
    size_t capacity, committed;
    struct range left_out[MOST_LEFT_OUT]; /* Sorted by address. */
    size_t left_out_count;

    /* Every image contains the fields from here on. */
    /* `top` is the header after the last block, and only its `units_before` is valid. The last block is never
     * free. */
    struct block *top;
    char *next_page, *end_of_pages; /* The unused pages of the newest group. */
    uint64_t filled_bins;           /* A bit for each bin that may have blocks. */
    struct list bins[BINS];
    struct block first;
};

static struct list *link_of(struct block *block) {
    return (struct list *)(void *)(block + 1);
}

static unsigned bin_for(uint32_t units) {
    unsigned power = (unsigned)highest_bit(units);
    return 2 * power + (units >> (power - 1) & 1);
}

/* Lua hashes the low 32 bits of an address, so those bits must be the same in every run. Aligning an address
 * that the system chooses takes 4 GB more, which a limit may forbid. So a series of aligned addresses that
 * are usually free is tried first. The first arena of a process then has the same address in every run. */
static void *reserve_arena(size_t capacity) {
    const bool wide = sizeof(void *) > 4;
    const size_t alignment = wide ? (size_t)(UINT64_C(1) << 32) : HUGE_PAGE_SIZE;
    uintptr_t address = (uintptr_t)(wide ? UINT64_C(128) << 30 : UINT64_C(512) << 20);
    for (int tries = wide ? ADDRESSES_TRIED : 1; tries--; address += alignment) {
        void *memory =
            address_space_reserve_at((void *)address, capacity); /* NOLINT(performance-no-int-to-ptr) */
        if (memory) return memory;
    }
    return address_space_reserve(capacity, alignment);
}

static size_t half_of(size_t capacity) {
    return capacity / 2 < LEAST_CAPACITY ? LEAST_CAPACITY : capacity / 2 - capacity / 2 % HUGE_PAGE_SIZE;
}

/* If the system refuses `*capacity`, addresses are scarce. The arena then takes only half of what it could
 * get, to leave addresses for snapshots and threads. */
static void *reserve_up_to(size_t *capacity) {
    void *memory = reserve_arena(*capacity);
    if (memory) return memory;
    while (!memory && *capacity > LEAST_CAPACITY) memory = reserve_arena(*capacity = half_of(*capacity));
    if (!memory) return NULL;
    address_space_release(memory, *capacity);
    return reserve_arena(*capacity = half_of(*capacity));
}

static bool commit_up_to(struct arena *arena, size_t size) {
    if (size <= arena->committed) return true;
    size = (size + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
    if (!address_space_commit((char *)arena + arena->committed, size - arena->committed, size > SMALL_ARENA))
        return false;
    arena->committed = size;
    return true;
}

static void *take_page_for_pool(struct memory_source *source) {
    return arena_take_page((struct arena *)source);
}

static void *resize_for_heap(struct memory_source *source, void *block, size_t size) {
    return arena_resize((struct arena *)source, block, size);
}

struct arena *arena_create(size_t capacity) {
    if (!capacity) capacity = DEFAULT_REWIND_CAPACITY;
    if (capacity < LEAST_CAPACITY) capacity = LEAST_CAPACITY;
    if (capacity / sizeof(struct block) > UINT32_MAX) return NULL;
    capacity -= capacity % HUGE_PAGE_SIZE;
    struct arena *arena = reserve_up_to(&capacity);
    if (!arena) return NULL;
    if (!address_space_commit(arena, HUGE_PAGE_SIZE, false)) {
        address_space_release(arena, capacity);
        return NULL;
    }
    *arena = (struct arena){.source = {take_page_for_pool, resize_for_heap},
                            .capacity = capacity,
                            .committed = HUGE_PAGE_SIZE,
                            .top = &arena->first};
    for (int bin = 0; bin < BINS; bin++) list_init(&arena->bins[bin]);
    return arena;
}

void arena_destroy(struct arena *arena) {
    address_space_release(arena, arena->capacity);
}

static void set_units(struct block *block, uint32_t units) {
    block[units].units_before = block->units = units;
}

/* Frees a block, and merges it with any free neighbours. */
static void release(struct arena *arena, struct block *block) {
    struct block *after = block + block->units, *before = block - block->units_before;
    uint32_t units = block->units;
    if (before != block && before->use == FREE) {
        list_remove(link_of(before));
        units += before->units;
        block = before;
    }
    if (after == arena->top) {
        arena->top = block;
        return;
    }
    if (after->use == FREE) {
        list_remove(link_of(after));
        units += after->units;
    }
    set_units(block, units);
    block->use = FREE;
    list_prepend(&arena->bins[bin_for(units)], link_of(block));
    arena->filled_bins |= UINT64_C(1) << bin_for(units);
}

/* Shrinks a block to `units`, if the rest is large enough for a header and a link. */
static void trim(struct arena *arena, struct block *block, uint32_t units) {
    uint32_t rest = block->units - units;
    if (rest < 2) return;
    set_units(block, units);
    set_units(block + units, rest);
    release(arena, block + units);
}

static struct block *take_from_bins(struct arena *arena, uint32_t units) {
    for (uint64_t bins = arena->filled_bins >> bin_for(units) << bin_for(units); bins; bins &= bins - 1) {
        struct list *bin = &arena->bins[lowest_bit(bins)], *link = bin->next;
        if (link == bin) arena->filled_bins &= ~(UINT64_C(1) << lowest_bit(bins));
        for (int tries = 0; link != bin && tries < MOST_TRIES_IN_A_BIN; link = link->next, tries++) {
            struct block *block = (struct block *)(void *)link - 1;
            if (block->units < units) continue;
            list_remove(link);
            return block;
        }
    }
    return NULL;
}

/* Grows a block to `units` by moving `top`. The block must be the last block, or `top` itself. */
static bool extend(struct arena *arena, struct block *block, uint32_t units) {
    size_t offset = (size_t)((char *)block - (char *)arena);
    if (units >= (arena->capacity - offset) / sizeof *block) return false;
    if (!commit_up_to(arena, offset + ((size_t)units + 1) * sizeof *block)) return false;
    set_units(block, units);
    arena->top = block + units;
    return true;
}

static struct block *take(struct arena *arena, uint32_t units, enum use use) {
    struct block *block = take_from_bins(arena, units);
    if (!block && !extend(arena, block = arena->top, units)) return NULL;
    block->use = use;
    trim(arena, block, units);
    return block;
}

static uint32_t units_for(size_t size) {
    return (uint32_t)((size + sizeof(struct block) - 1) / sizeof(struct block) + 1);
}

void *arena_resize(struct arena *arena, void *bytes, size_t size) {
    struct block *block = bytes ? (struct block *)bytes - 1 : NULL;
    INVARIANT(!block || block->use == TAKEN);
    if (!size) {
        if (block) release(arena, block);
        return NULL;
    }
    if (size > arena->capacity - HUGE_PAGE_SIZE / 2) return NULL;
    uint32_t units = units_for(size);
    if (block && units <= block->units) {
        trim(arena, block, units);
        return bytes;
    }
    if (block && block + block->units == arena->top && extend(arena, block, units)) return bytes;
    struct block *moved = take(arena, units, TAKEN);
    if (!moved) return NULL;
    if (!block) return moved + 1;
    memcpy(moved + 1, bytes, (block->units - 1) * sizeof *block);
    release(arena, block);
    return moved + 1;
}

static char *first_page_in(const struct block *group) {
    return (char *)(group + 1) + (POOL_PAGE_SIZE - (uintptr_t)(group + 1) % POOL_PAGE_SIZE) % POOL_PAGE_SIZE;
}

void *arena_take_page(struct arena *arena) {
    if (arena->next_page == arena->end_of_pages) {
        struct block *group = take(arena, units_for((size_t)(PAGES_IN_A_GROUP + 1) * POOL_PAGE_SIZE), PAGES);
        if (!group) return NULL;
        arena->next_page = first_page_in(group);
        arena->end_of_pages = arena->next_page + (size_t)PAGES_IN_A_GROUP * POOL_PAGE_SIZE;
    }
    arena->next_page += POOL_PAGE_SIZE;
    return arena->next_page - POOL_PAGE_SIZE;
}

void arena_leave_out(struct arena *arena, const void *bytes, size_t size) {
    INVARIANT(arena->left_out_count < MOST_LEFT_OUT);
    size_t index = arena->left_out_count++;
    for (; index && arena->left_out[index - 1].start > (const char *)bytes; index--)
        arena->left_out[index] = arena->left_out[index - 1];
    arena->left_out[index] = (struct range){bytes, (const char *)bytes + size};
}

struct walk {
    const struct arena *arena;
    const struct arena_visitor *visitor;
    size_t passed;    /* How many of the arena's `left_out` ranges have been passed. */
    struct range run; /* The range that is still growing, and has not been visited yet. */
};

static const void *look(const struct walk *walk, const void *address) {
    return walk->visitor->look(walk->visitor->user,
                               (size_t)((const char *)address - (const char *)walk->arena));
}

static void visit_range(const struct walk *walk, struct range range) {
    if (range.start < range.end)
        walk->visitor->visit(walk->visitor->user, (size_t)(range.start - (const char *)walk->arena),
                             (size_t)(range.end - range.start));
}

/* Visits the current run, without the ranges that are left out. */
static void visit_run(struct walk *walk) {
    const struct arena *arena = walk->arena;
    struct range run = walk->run;
    for (; walk->passed < arena->left_out_count && arena->left_out[walk->passed].start < run.end;
         walk->passed++) {
        visit_range(walk, (struct range){run.start, arena->left_out[walk->passed].start});
        run.start = arena->left_out[walk->passed].end;
    }
    visit_range(walk, run);
}

static void add_to_run(struct walk *walk, const void *bytes, size_t size) {
    if ((const char *)bytes - walk->run.end >= SHORTEST_GAP) {
        visit_run(walk);
        walk->run.start = bytes;
    }
    walk->run.end = (const char *)bytes + size;
}

void arena_walk(const struct arena *arena, const struct arena_visitor *visitor) {
    struct walk walk = {arena, visitor, 0, {(const char *)&arena->top, (const char *)&arena->first}};
    const struct block *block = &arena->first,
                       *top = *(struct block *const *)look(&walk, (const void *)&arena->top);
    const char *next_page = *(char *const *)look(&walk, (const void *)&arena->next_page);
    while (block != top) {
        struct block header = *(const struct block *)look(&walk, block);
        add_to_run(&walk, block,
                   (header.use == TAKEN  ? header.units
                    : header.use == FREE ? 2
                                         : 1) *
                       sizeof header);
        const char *page = first_page_in(block);
        for (int i = 0; header.use == PAGES && i < PAGES_IN_A_GROUP && page != next_page;
             i++, page += POOL_PAGE_SIZE)
            add_to_run(&walk, page, pool_used_bytes(look(&walk, page)));
        block += header.units;
    }
    add_to_run(&walk, block, sizeof *block);
    visit_run(&walk);
}
