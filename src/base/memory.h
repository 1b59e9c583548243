/* Memory allocation, in two levels.
 *
 * A struct memory is shared by all the threads of a runtime. It has the host's allocator and the memory
 * limit. A struct heap belongs to one thread. It counts what that thread allocates, and usually serves small
 * blocks from a pool (pool.h).
 *
 *     Functions                          Counted in heap.bytes    Refused at the limit
 *     memory_resize, memory_zeroed       no                       no
 *     memory_take_charged                no                       yes
 *     heap_resize, heap_zeroed           yes                      no
 *     heap_take_wide                     yes                      no
 *     heap_allocate, byte_array_reserve  yes                      yes
 *
 * Blocks have no header. So a block must be freed by the family of functions that allocated it, and the
 * caller must pass its exact size. A function that allocates returns NULL if there is no memory. */
#ifndef CORORT_BASE_MEMORY_H
#define CORORT_BASE_MEMORY_H

#include "base/pool.h"

#include <stdatomic.h>

/* ---- Memory that all threads share ---- */

typedef void *(*allocate_fn)(void *user, void *block, size_t old_size, size_t new_size);

struct memory {
    allocate_fn allocate; /* The host's allocator, or NULL for the C library's. */
    void *user;
    size_t limit;          /* In bytes, or 0 for no limit. */
    atomic_size_t charged; /* Bytes that count against the limit. Stays 0 without a limit. */
};

/* Works as realloc does, and frees the block if `new_size` is 0. This is for the runtime's own small records,
 * which the limit never refuses. */
void *memory_resize(const struct memory *memory, void *block, size_t old_size, size_t new_size);

void *memory_zeroed(const struct memory *memory, size_t size);
void memory_free(const struct memory *memory, void *block, size_t size);

/* Allocates a block that a script has asked for, and charges it to the limit. */
void *memory_take_charged(struct memory *memory, size_t size);

void memory_free_charged(struct memory *memory, void *block, size_t size);
/* Takes bytes off the charge. A block whose charge has been refunded is freed with memory_free. */
void memory_refund(struct memory *memory, size_t size);

/* ---- One thread's heap ---- */

struct heap {
    size_t bytes; /* Bytes in use. */
    uint64_t allocations;
    /* These bytes count against the limit: Lua's blocks, byte arrays, and the slab records in use. The count
     * is correct only if there is a limit. The scheduler's arrays, which keep their size after a peak, are
     * left out, because otherwise a task that failed at the limit would leave no memory for the other tasks.
     */
    size_t limited_bytes;
    /* The heap charges the limit ahead of use, so that most allocations need no atomic operation. This is the
     * amount that it has charged, or SIZE_MAX if there is no limit. */
    size_t allowance;
    size_t fast_size;  /* The largest block for heap_allocate's fast path. 0 with a limit or no pool. */
    size_t peak_bytes; /* Roughly the peak of `bytes` since heap_trim_if_due last trimmed the C library's
                          heap. */
    void *newest;      /* The block that was allocated last, as a hint for prefetching. It may be stale. */
    bool pooled;
    bool refused;   /* The limit has refused an allocation. */
    unsigned grace; /* While this is not 0, reports and cleanups may exceed the limit a little. */
    /* This optional hook is called when the limit refuses `size` more bytes, before one more try. */
    void (*make_room)(struct heap *heap, size_t size);
    struct memory *memory;
    struct pool pool;
};

/* If `source` is not NULL, the heap takes all its memory from there, and not from the system or the host. */
void heap_init(struct heap *heap, struct memory *memory, struct memory_source *source);

void heap_close(struct heap *heap);

/* This is a lua_Alloc whose user data is the heap. It obeys the limit. */
void *heap_allocate(void *user, void *block, size_t old_size, size_t new_size);

/* Allocates or resizes one of the library's own structures, which the limit never refuses. `new_size` must
 * not be 0. */
void *heap_resize(struct heap *heap, void *block, size_t old_size, size_t new_size);

void *heap_zeroed(struct heap *heap, size_t size);
void heap_free(struct heap *heap, void *block, size_t size);

/* Allocates a wide block: a large, zeroed block that is read in no particular order. Such a block is put on
 * huge pages if possible. */
void *heap_take_wide(struct heap *heap, size_t size);

void heap_free_wide(struct heap *heap, void *block, size_t size);

/* Gives the pages of a range within a wide block back to the system. They stay readable, as zeros or with
 * their old contents. Returns false if the block does not allow this. After a success, the caller must
 * subtract the range from `bytes`, and add it back before heap_free_wide. */
bool heap_discard_wide(const struct heap *heap, void *block, size_t size, size_t offset, size_t length);

/* Asks the C library to give back its free pages if the heap's use has fallen far below its peak. The heap's
 * owner should call this from time to time. */
void heap_trim_if_due(struct heap *heap);

/* ---- Byte arrays ---- */

/* A byte array grows at its end, and counts against the limit. A zeroed array is empty. */
struct byte_array {
    char *bytes;
    size_t size, capacity;
};

/* This is the slow path of byte_array_reserve. */
bool byte_array_grow(struct byte_array *array, struct heap *heap, size_t more);

void byte_array_free(struct byte_array *array, struct heap *heap);

/* Makes room for `more` bytes after `size`. Returns false, and changes nothing, if there is no memory. */
static inline bool byte_array_reserve(struct byte_array *array, struct heap *heap, size_t more) {
    return LIKELY(more <= array->capacity - array->size) || byte_array_grow(array, heap, more);
}

#endif
