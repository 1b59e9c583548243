/* A thread-safe allocator that keeps count, so a test can prove that everything was given back. */
#ifndef CORORT_TESTS_LEDGER_H
#define CORORT_TESTS_LEDGER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct ledger {
    atomic_size_t bytes, blocks; /* held now */
    atomic_size_t allocations;
    atomic_size_t wrong_sizes; /* calls whose old_size was not the block's size */
    atomic_bool refuse;        /* while set, nothing can grow */
} ledger;

/* A lua_Alloc whose `user` is a ledger. */
void *ledger_allocate(void *user, void *block, size_t old_size, size_t new_size);

bool ledger_is_settled(ledger *accounts);

#endif
