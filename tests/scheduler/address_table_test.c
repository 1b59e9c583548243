#include "base/address_table.h"

#include "fixture.h"

static void put(struct address_table *table, uintptr_t key, void *value) {
    *address_table_find(table, key) = (struct address_entry){key, value};
}

/* The table is kept nearly as full as it may be, so that runs are long and wrap round its end. */
CORE_TEST(address_table, agrees_with_an_array_while_it_grows_and_keys_come_and_go) {
    enum { KEYS = 256 };
    static bool present[KEYS];
    struct address_table table = {0};
    uint64_t random = 1;
    size_t count = 0;
    cr_assert_null(address_table_get(&table, 0));
    for (uint32_t round = 0; round < 20000; round++) {
        uintptr_t key = next_random(&random) % (round < 10000 ? 8 + round / 1000 : KEYS);
        count += present[key] ? (size_t)-1 : 1;
        cr_assert(address_table_reserve(&table, &heap, count));
        if (present[key])
            address_table_remove(&table, address_table_find(&table, key));
        else
            put(&table, key, &present[key]);
        present[key] = !present[key];
        bool agrees = true;
        for (key = 0; key < KEYS; key++)
            agrees &= address_table_get(&table, key) == (present[key] ? &present[key] : NULL);
        cr_assert(agrees, "in round %u", round);
    }
    address_table_close(&table, &heap);
}

CORE_TEST(address_table, a_refused_reservation_changes_nothing) {
    struct address_table table = {0};
    cr_assert(address_table_reserve(&table, &heap, 1));
    put(&table, 7, &table);
    cr_assert_not(address_table_reserve(&table, &heap, SIZE_MAX));
    cr_assert_eq(address_table_get(&table, 7), &table);
    address_table_close(&table, &heap);
}

CORE_TEST(address_table, the_elements_of_any_array_stay_near_their_homes) {
    enum { ELEMENTS = 4096 };
    for (uintptr_t spacing = 4; spacing <= 4096; spacing += 4) {
        struct address_table table = {0};
        cr_assert(address_table_reserve(&table, &heap, ELEMENTS));
        size_t distance = 0;
        for (uintptr_t i = 0, key = 0x10000000; i < ELEMENTS; i++, key += spacing) {
            put(&table, key, &table);
            size_t at = (size_t)(address_table_find(&table, key) - table.entries);
            distance += (at - address_table_home(&table, key)) & (table.capacity - 1);
        }
        cr_assert_lt(distance, ELEMENTS, "with a spacing of %zu", (size_t)spacing);
        address_table_close(&table, &heap);
    }
}
