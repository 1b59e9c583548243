#include "base/memory.h"

#include "base/platform.h"

#include <stdlib.h>
#include <string.h>

/* Memory checkers can only see blocks that come from malloc. */
#if defined(CORORT_NO_POOL) || ADDRESS_SANITIZER || THREAD_SANITIZER
#define USE_POOL false
#else
#define USE_POOL true
#endif

enum {
    ALLOWANCE_STEP = 16 << 10,    /* A heap charges the limit this far ahead of its use. */
    GRACE_BYTES = 1 << 20,        /* A heap whose `grace` is set may exceed the limit by this much. */
    FALL_WORTH_A_TRIM = 16 << 20, /* The C library's heap is trimmed when peak >= 3 * use + this. */
};

/* ---- Memory that all threads share ---- */

void *memory_resize(const struct memory *memory, void *block, size_t old_size, size_t new_size) {
    if (memory->allocate) return memory->allocate(memory->user, block, old_size, new_size);
    if (new_size) return realloc(block, new_size);
    free(block);
    return NULL;
}

void *memory_zeroed(const struct memory *memory, size_t size) {
    void *block = memory_resize(memory, NULL, 0, size);
    return block ? memset(block, 0, size) : NULL;
}

void memory_free(const struct memory *memory, void *block, size_t size) {
    if (block) (void)memory_resize(memory, block, size, 0); /* NOLINT(clang-analyzer-unix.Malloc) */
}

void memory_refund(struct memory *memory, size_t size) {
    if (memory->limit) atomic_fetch_sub(&memory->charged, size);
}

/* Returns false if `size` more bytes would exceed the limit by more than `grace`. A single request above the
 * limit is always refused. */
static bool charge(struct memory *memory, size_t size, size_t grace) {
    if (!memory->limit) return true;
    size_t charged = atomic_load(&memory->charged);
    do {
        if (size > memory->limit || charged + size > memory->limit + grace) return false;
    } while (!atomic_compare_exchange_weak(&memory->charged, &charged, charged + size));
    return true;
}

void *memory_take_charged(struct memory *memory, size_t size) {
    if (!charge(memory, size, 0)) return NULL;
    void *block = memory_resize(memory, NULL, 0, size);
    if (!block) memory_refund(memory, size);
    return block;
}

void memory_free_charged(struct memory *memory, void *block, size_t size) {
    memory_refund(memory, size);
    memory_free(memory, block, size);
}

/* ---- One thread's heap ---- */

void heap_init(struct heap *heap, struct memory *memory, struct memory_source *source) {
    /* Only the pool takes its pages from a source, so a heap with a source is always pooled. */
    *heap = (struct heap){.memory = memory, .pooled = source || (USE_POOL && !memory->allocate)};
    heap->allowance = memory->limit ? 0 : SIZE_MAX;
    heap->fast_size = heap->pooled && !memory->limit ? POOL_LARGEST : 0;
    pool_init(&heap->pool);
    heap->pool.source = source;
}

void heap_close(struct heap *heap) {
    memory_refund(heap->memory, heap->allowance);
    pool_close(&heap->pool);
}

static void *resize_large(const struct heap *heap, void *block, size_t old_size, size_t new_size) {
    struct memory_source *source = heap->pool.source;
    if (source) return source->resize(source, block, new_size);
    return memory_resize(heap->memory, block, old_size, new_size);
}

/* A size of 0 wraps around in the subtraction, and so is not in the pool. */
static bool in_pool(const struct heap *heap, size_t size) {
    return heap->pooled && size - 1 < POOL_LARGEST;
}

/* Resizes a block, which may have to move into or out of the pool. */
static NOINLINE void *move_block(struct heap *heap, void *block, size_t old_size, size_t new_size) {
    bool was_pooled = in_pool(heap, old_size), is_pooled = in_pool(heap, new_size);
    if (heap->bytes > heap->peak_bytes) heap->peak_bytes = heap->bytes;
    if (!was_pooled && !is_pooled) return resize_large(heap, block, old_size, new_size);
    if (was_pooled && is_pooled && pool_class(old_size) == pool_class(new_size)) return block;
    void *moved = is_pooled ? pool_take(&heap->pool, new_size) : resize_large(heap, NULL, 0, new_size);
    if (!moved) return NULL;
    if (block) memcpy(moved, block, old_size < new_size ? old_size : new_size);
    if (was_pooled)
        pool_give(&heap->pool, block, old_size);
    else if (block)
        (void)resize_large(heap, block, old_size, 0);
    return moved;
}

static ALWAYS_INLINE void *resize(struct heap *heap, void *block, size_t old_size, size_t new_size) {
    void *result = !block && in_pool(heap, new_size) ? pool_take(&heap->pool, new_size)
                                                     : move_block(heap, block, old_size, new_size);
    if (UNLIKELY(!result)) return NULL;
    heap->bytes += new_size - old_size;
    heap->allocations++;
    heap->newest = result;
    return result;
}

void *heap_resize(struct heap *heap, void *block, size_t old_size, size_t new_size) {
    return resize(heap, block, old_size, new_size);
}

void *heap_zeroed(struct heap *heap, size_t size) {
    void *block = resize(heap, NULL, 0, size);
    return block ? memset(block, 0, size) : NULL;
}

void heap_free(struct heap *heap, void *block, size_t size) {
    if (!block) return;
    heap->bytes -= size;
    if (in_pool(heap, size))
        pool_give(&heap->pool, block, size);
    else
        (void)resize_large(heap, block, size, 0);
}

/* Refunds allowance that the heap is far from using, so that other threads can have it. */
static NOINLINE void return_allowance(struct heap *heap) {
    if (heap->allowance <= heap->limited_bytes + (size_t)2 * ALLOWANCE_STEP) return;
    size_t surplus = heap->allowance - heap->limited_bytes - ALLOWANCE_STEP;
    memory_refund(heap->memory, surplus);
    heap->allowance -= surplus;
}

/* ---- Allocating under the limit ---- */

/* Raises the allowance to `bytes` and one step more. Returns false if the limit refuses. */
static NOINLINE bool raise_allowance(struct heap *heap, size_t bytes) {
    size_t more = bytes - heap->allowance + ALLOWANCE_STEP;
    size_t grace = heap->grace ? GRACE_BYTES : 0;
    bool charged = charge(heap->memory, more, grace);
    if (!charged && heap->make_room) {
        heap->make_room(heap, more);
        charged = charge(heap->memory, more, grace);
    }
    if (!charged) {
        heap->refused = true;
        return false;
    }
    heap->allowance += more;
    return true;
}

static NOINLINE void *allocate_slowly(struct heap *heap, void *block, size_t old_size, size_t new_size) {
    if (!block) old_size = 0; /* For a new object, Lua passes its type in `old_size`. */
    size_t bytes = heap->limited_bytes + (new_size - old_size);
    if (UNLIKELY(bytes > heap->allowance) && new_size > old_size && !raise_allowance(heap, bytes))
        return NULL;
    void *result = NULL;
    if (new_size == 0)
        heap_free(heap, block, old_size);
    else if (!(result = resize(heap, block, old_size, new_size)))
        return NULL;
    heap->limited_bytes = bytes;
    if (UNLIKELY(heap->allowance != SIZE_MAX) && new_size < old_size) return_allowance(heap);
    return result;
}

/* Nearly every call allocates or frees one small block, so those two cases are written to need no stack
 * frame. */
void *heap_allocate(void *user, void *block, size_t old_size, size_t new_size) {
    struct heap *heap = user;
    if (!block && new_size - 1 < heap->fast_size) {
        struct pool_page *page = heap->pool.current[pool_class(new_size)];
        if (LIKELY(page->free)) {
            heap->bytes += new_size;
            heap->allocations++;
            return heap->newest = pool_page_take(page);
        }
    } else if (block && !new_size && old_size - 1 < heap->fast_size && pool_try_give(block)) {
        heap->bytes -= old_size;
        return NULL;
    } else if (!block && !new_size) { /* Lua does this for a table that has no array part. */
        return NULL;
    }
    return allocate_slowly(heap, block, old_size, new_size);
}

/* ---- Wide blocks, and giving memory back ---- */

/* Returns whether a wide block of this size has a mapping of its own. */
static bool is_mapped(const struct heap *heap, size_t size) {
    return heap->pooled && !heap->pool.source && size >= HUGE_PAGE_SIZE;
}

static size_t round_up_to_huge_pages(size_t size) {
    return (size + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
}

void *heap_take_wide(struct heap *heap, size_t size) {
    if (!is_mapped(heap, size)) return heap_zeroed(heap, size);
    void *block = platform_map(round_up_to_huge_pages(size));
    if (block) {
        heap->bytes += size;
        heap->allocations++;
    }
    return block;
}

void heap_free_wide(struct heap *heap, void *block, size_t size) {
    if (!is_mapped(heap, size)) {
        heap_free(heap, block, size);
        return;
    }
    heap->bytes -= size;
    platform_unmap(block, round_up_to_huge_pages(size));
}

bool heap_discard_wide(const struct heap *heap, void *block, size_t size, size_t offset, size_t length) {
    if (!is_mapped(heap, size)) return false;
    platform_discard(block, round_up_to_huge_pages(size), offset, length);
    return true;
}

void heap_trim_if_due(struct heap *heap) {
    if (LIKELY(heap->bytes + FALL_WORTH_A_TRIM / 3 > heap->peak_bytes / 3) || !heap->pooled) return;
    heap->peak_bytes = heap->bytes;
    platform_trim_malloc();
}

/* ---- Byte arrays ---- */

NOINLINE bool byte_array_grow(struct byte_array *array, struct heap *heap, size_t more) {
    if (more > SIZE_MAX / 4 || array->size > SIZE_MAX / 4) return false;
    size_t capacity = array->size + array->size / 2 + more + 256;
    char *bytes = heap_allocate(heap, array->bytes, array->capacity, capacity);
    if (bytes) *array = (struct byte_array){bytes, array->size, capacity};
    return bytes;
}

void byte_array_free(struct byte_array *array, struct heap *heap) {
    if (array->bytes) heap_allocate(heap, array->bytes, array->capacity, 0);
    *array = (struct byte_array){0};
}
