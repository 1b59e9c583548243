/* Reserving a range of addresses, of which each piece is committed before it is used. */
#ifndef CORORT_PARTS_REWIND_PLATFORM_ADDRESS_SPACE_H
#define CORORT_PARTS_REWIND_PLATFORM_ADDRESS_SPACE_H

#include <stdbool.h>
#include <stddef.h>

/* These two return NULL if the system refuses. */
void *address_space_reserve(size_t size, size_t alignment);
void *address_space_reserve_at(void *address, size_t size);
/* With `huge`, the piece is put on huge pages where the system has them. */
bool address_space_commit(void *piece, size_t size, bool huge);
void address_space_release(void *range, size_t size);

#endif
