#include "base/address_table.h"

enum { SMALLEST_CAPACITY = 16 };

NOINLINE bool address_table_grow(struct address_table *table, struct heap *heap, size_t count) {
    if (count > SIZE_MAX / 4 / sizeof *table->entries) return false;
    struct address_table grown = {.capacity = SMALLEST_CAPACITY};
    while (grown.capacity / 2 < count) grown.capacity *= 2;
    grown.entries = heap_zeroed(heap, grown.capacity * sizeof *grown.entries);
    if (!grown.entries) return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].value) *address_table_find(&grown, table->entries[i].key) = table->entries[i];
    address_table_close(table, heap);
    *table = grown;
    return true;
}

void address_table_close(struct address_table *table, struct heap *heap) {
    heap_free(heap, table->entries, table->capacity * sizeof *table->entries);
    *table = (struct address_table){0};
}

/* A search stops at an empty entry, so a later key whose search passes the gap must move back into it. */
void address_table_remove(struct address_table *table, struct address_entry *entry) {
    struct address_entry *entries = table->entries;
    size_t mask = table->capacity - 1, gap = (size_t)(entry - entries);
    for (size_t at = (gap + 1) & mask; entries[at].value; at = (at + 1) & mask) {
        size_t from_home = (at - address_table_home(table, entries[at].key)) & mask;
        if (from_home < ((at - gap) & mask)) continue;
        entries[gap] = entries[at];
        gap = at;
    }
    entries[gap].value = NULL;
}
