/* A hash table from addresses to pointers, with open addressing and linear probing.
 *
 * A key is an address as an integer, or any number made from one; the table never follows it. A value is
 * never NULL, because NULL marks an empty entry.
 *
 * Only address_table_reserve allocates. A caller reserves first, and can then add and remove entries at a
 * point where it could not handle a failure.
 *
 * Invariants: at most half of the entries are in use, so every search ends at an empty one. No empty entry
 * lies between a key and its home, which is the entry where the search for that key starts. */
#ifndef CORORT_BASE_ADDRESS_TABLE_H
#define CORORT_BASE_ADDRESS_TABLE_H

#include "base/compiler.h"
#include "base/memory.h"

struct address_entry {
    uintptr_t key;
    void *value;
};

/* A zeroed table is empty, and has room for nothing. */
struct address_table {
    struct address_entry *entries;
    size_t capacity; /* The number of entries: 0 or a power of two. */
};

/* This is the slow path of address_table_reserve. */
bool address_table_grow(struct address_table *table, struct heap *heap, size_t count);

void address_table_close(struct address_table *table, struct heap *heap);

/* Makes room for `count` keys in all. Returns false, with the table unchanged, if there is no memory. */
static inline bool address_table_reserve(struct address_table *table, struct heap *heap, size_t count) {
    return LIKELY(count <= table->capacity / 2) || address_table_grow(table, heap, count);
}

/* One multiplication is not enough here. The elements of an array have evenly spaced addresses, and with
 * some spacings their homes would then form long runs. */
static inline size_t address_table_home(const struct address_table *table, uintptr_t key) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
    uint64_t hash = key * golden_ratio;
    return (size_t)((hash ^ hash >> 32) * golden_ratio >> 32) & (table->capacity - 1);
}

/* Returns the entry of a key. If the key is absent, the entry's value is NULL, and the caller may add the key
 * by setting both members. The table must have room for a key, and the pointer is valid until the next
 * removal or reservation. */
static inline struct address_entry *address_table_find(const struct address_table *table, uintptr_t key) {
    INVARIANT(table->capacity);
    size_t at = address_table_home(table, key);
    while (table->entries[at].value && table->entries[at].key != key) at = (at + 1) & (table->capacity - 1);
    return &table->entries[at];
}

/* Returns the value of a key, or NULL if the key is absent. */
static inline void *address_table_get(const struct address_table *table, uintptr_t key) {
    return table->capacity ? address_table_find(table, key)->value : NULL;
}

/* Removes an entry that is in use. Other entries may move. */
void address_table_remove(struct address_table *table, struct address_entry *entry);

#endif
