/* The arena is one range of addresses that holds everything that a rewindable runtime allocates.
 *
 * The allocator keeps its own records inside the arena. An "image" is a copy of the bytes that are in use.
 * Copying an image back therefore puts every block at the address that it had, and restores the allocator
 * too.
 *
 *     | struct arena | block | free block | group of pages | block | top | not in use yet ...
 *
 * Invariants:
 * - The arena never moves, and an image can be restored only into the arena that it came from.
 * - Memory that has been committed stays committed until the arena is destroyed. */
#ifndef CORORT_PARTS_REWIND_ARENA_H
#define CORORT_PARTS_REWIND_ARENA_H

#include "base/pool.h"

#include <stdbool.h>
#include <stddef.h>

/* An arena begins with a struct memory_source, so either can be cast to the other. */
struct arena;

/* Reserves `capacity` bytes of addresses, or a default amount if `capacity` is 0. Memory is committed only as
 * it is needed. If the system refuses that much, the arena is smaller. Returns NULL if the system refuses
 * even the minimum, or if `capacity` is 64 GiB or more. */
struct arena *arena_create(size_t capacity);
void arena_destroy(struct arena *arena);

/* Works like realloc. A `size` of 0 frees the block. */
void *arena_resize(struct arena *arena, void *bytes, size_t size);

/* Returns an aligned page of POOL_PAGE_SIZE bytes, or NULL if there is no memory. Pages are never freed. */
void *arena_take_page(struct arena *arena);

/* Leaves a range of bytes out of every image, so that no restore changes it. The block that contains the
 * range must never be freed. */
void arena_leave_out(struct arena *arena, const void *bytes, size_t size);

/* Calls `visit` for each range that an image must have, in rising order. The offsets are from the arena's
 * start. The allocator's records are read through `look`, so that the ranges may be those of an image. */
struct arena_visitor {
    const void *(*look)(void *user, size_t offset);
    void (*visit)(void *user, size_t offset, size_t size);
    void *user;
};
void arena_walk(const struct arena *arena, const struct arena_visitor *visitor);

/* ---- Address space (platform/address_space.c) ----
 *
 * A range of addresses is reserved first. Each piece of the range must be committed before it is used. */

/* Reserves an aligned range wherever the system likes. Returns NULL if the system refuses. */
void *address_space_reserve(size_t size, size_t alignment);
/* Reserves a range at exactly `address`. Returns NULL if the system refuses. */
void *address_space_reserve_at(void *address, size_t size);
/* Returns false if the system refuses. If `huge` is set, it asks for huge pages where the system has them. */
bool address_space_commit(void *piece, size_t size, bool huge);
void address_space_release(void *range, size_t size);

#endif
