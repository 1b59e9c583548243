/* One range of addresses for all that a rewindable runtime allocates. The allocator keeps its own records
 * inside it, so copying the parts in use out, and later back, puts back every block at the address that it
 * had. */
#ifndef CORORT_PARTS_REWIND_ARENA_H
#define CORORT_PARTS_REWIND_ARENA_H

#include "base/pool.h"

#include <stdbool.h>
#include <stddef.h>

/* An arena begins with a struct memory_source, so either can be cast to the other. */
struct arena;

/* `capacity` is reserved, not used; 0: the default. It takes less if the system refuses that much, and
 * is NULL if it refuses even the least. */
struct arena *arena_create(size_t capacity);
void arena_destroy(struct arena *arena);

/* As realloc, with a size of 0 to free. */
void *arena_resize(struct arena *arena, void *bytes, size_t size);

/* An aligned page that is never given back, or NULL. */
void *arena_take_page(struct arena *arena);

/* These bytes are the present's: no image has them, and no restore touches them. They must never be freed. */
void arena_leave_out(struct arena *arena, const void *bytes, size_t size);

/* Tells how much of a page, from its start, an image needs. */
typedef size_t (*used_bytes_fn)(const void *page);

/* Returns the size of an image of the arena as it is, and writes it unless `image` is NULL. */
size_t arena_save(const struct arena *arena, used_bytes_fn used_bytes, void *image);
void arena_restore(struct arena *arena, const void *image, size_t size);

/* Reserving a range of addresses, of which each piece is committed before it is used. */

/* These two return NULL if the system refuses. */
void *address_space_reserve(size_t size, size_t alignment);
void *address_space_reserve_at(void *address, size_t size);
/* With `huge`, the piece is put on huge pages where the system has them. */
bool address_space_commit(void *piece, size_t size, bool huge);
void address_space_release(void *range, size_t size);

#endif
