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

/* Returns how many bytes at the start of a page an image must contain. */
typedef size_t (*used_bytes_fn)(const void *page);

/* Returns the size of an image of the arena's current state, and writes the image unless `image` is NULL. */
size_t arena_save(const struct arena *arena, used_bytes_fn used_bytes, void *image);
void arena_restore(struct arena *arena, const void *image, size_t size);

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
