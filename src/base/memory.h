/* Where memory comes from. A `memory` is shared by all the threads of a runtime and holds its limit; a `heap`
 * is one thread's counted, and perhaps pooled, view of it. */
#ifndef CORORT_BASE_MEMORY_H
#define CORORT_BASE_MEMORY_H

#include "base/pool.h"

#include <stdatomic.h>

typedef void *(*allocate_fn)(void *user, void *block, size_t old_size, size_t new_size);

struct memory {
    allocate_fn allocate; /* NULL: the C library's */
    void *user;
    size_t limit; /* 0: none */
    atomic_size_t charged;
};

/* The runtime's own small records, which the limit never refuses. */
void *memory_resize(const struct memory *memory, void *block, size_t old_size, size_t new_size);
void *memory_zeroed(const struct memory *memory, size_t size);
void memory_free(const struct memory *memory, void *block, size_t size);

/* Blocks that scripts ask for, which count against the limit. */
void *memory_take_charged(struct memory *memory, size_t size);
void memory_free_charged(struct memory *memory, void *block, size_t size);

struct heap {
    size_t bytes;
    uint64_t allocations;
    /* Lua's blocks and the records in use; kept right only under a limit. Arrays that never shrink are left
     * out, or a task that failed at the limit would leave the others no room. */
    size_t limited_bytes;
    size_t allowance;  /* charged to the limit ahead of use, so most allocations need no atomic */
    size_t fast_size;  /* a block up to this size is the pool's, and no limit's, business */
    size_t peak_bytes; /* since the C library was last asked to give memory back */
    void *newest;
    bool pooled;
    bool refused;   /* the limit has turned an allocation down */
    unsigned grace; /* while not 0, the limit gives way a little: reports and cleanups need room */
    /* If set, it is called when the limit refuses `size` more bytes, before one more try. */
    void (*make_room)(struct heap *heap, size_t size);
    struct memory *memory;
    struct pool pool;
};

/* `source` is usually NULL. */
void heap_init(struct heap *heap, struct memory *memory, struct memory_source *source);
void heap_close(struct heap *heap);

/* A lua_Alloc whose user data is the heap. It obeys the limit. */
void *heap_allocate(void *user, void *block, size_t old_size, size_t new_size);

/* The scheduler's own structures: counted in `bytes`, but not refused by the limit. */
void *heap_resize(struct heap *heap, void *block, size_t old_size, size_t new_size);
void *heap_zeroed(struct heap *heap, size_t size);
void heap_free(struct heap *heap, void *block, size_t size);

/* An array of bytes that grows at its end. A zeroed one is empty. It counts against the limit. */
struct byte_array {
    char *bytes;
    size_t size, capacity;
};

bool byte_array_grow(struct byte_array *array, struct heap *heap, size_t more);
void byte_array_free(struct byte_array *array, struct heap *heap);

/* Makes room for `more` bytes after `size`. Returns false, and changes nothing, if there is no memory. */
static inline bool byte_array_reserve(struct byte_array *array, struct heap *heap, size_t more) {
    return LIKELY(more <= array->capacity - array->size) || byte_array_grow(array, heap, more);
}

/* A large zeroed block that is read in no particular order, so it is put on huge pages where it can be. */
void *heap_take_wide(struct heap *heap, size_t size);
void heap_free_wide(struct heap *heap, void *block, size_t size);
/* Gives the pages of a part of one back, if it can, and returns whether it could. They stay readable, as
 * zeros or as they were. The caller takes them out of `bytes`. */
bool heap_discard_wide(const struct heap *heap, void *block, size_t size, size_t offset, size_t length);

/* To be called now and then: when use has fallen far, the C library is asked to give back its free pages too.
 */
void heap_note_use(struct heap *heap);

#endif
