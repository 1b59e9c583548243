#include "ledger.h"

#include <stdint.h>
#include <stdlib.h>

typedef union header {
    size_t size;
    max_align_t alignment;
} header;

void *ledger_allocate(void *user, void *block, size_t old_size, size_t new_size) {
    ledger *accounts = user;
    header *old = block ? (header *)block - 1 : NULL;
    size_t held = old ? old->size : 0;
    if (old && held != old_size) accounts->wrong_sizes++;

    if (new_size == 0) {
        accounts->bytes -= held;
        if (old) accounts->blocks--;
        free(old);
        return NULL;
    }
    if (new_size > held && (accounts->refuse || new_size > SIZE_MAX / 2)) return NULL;

    header *fresh = realloc(old, sizeof(header) + new_size);
    if (!fresh) return NULL;
    fresh->size = new_size;
    accounts->bytes += new_size - held;
    accounts->allocations++;
    if (!block) accounts->blocks++;
    return fresh + 1;
}

bool ledger_is_settled(ledger *accounts) {
    return accounts->bytes == 0 && accounts->blocks == 0 && accounts->wrong_sizes == 0;
}
