/* The arena against a plain record of what its blocks should hold. */
#include "parts/rewind/arena.h"

#include <criterion/criterion.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCKS = 200, ROUNDS = 60, CHANGES = 300, PAGE_USED = 1000 };

struct contents {
    struct {
        unsigned char *bytes, value;
        size_t size;
    } blocks[BLOCKS];
};

static size_t below(size_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(state >> 33) % limit;
}

static bool is_filled(const unsigned char *bytes, size_t size, unsigned char value) {
    return !size || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void change(struct arena *arena, struct contents *contents) {
    for (int i = 0; i < CHANGES; i++) {
        size_t which = below(BLOCKS), size = below(3) ? 1 + below((size_t)2 << below(16)) : 0;
        size_t before = contents->blocks[which].size;
        unsigned char *bytes = arena_resize(arena, contents->blocks[which].bytes, size);
        cr_assert((bytes != NULL) == (size > 0) && (uintptr_t)bytes % 16 == 0);
        cr_assert(is_filled(bytes, size < before ? size : before, contents->blocks[which].value));
        contents->blocks[which].bytes = bytes;
        contents->blocks[which].size = size;
        if (size) memset(bytes, contents->blocks[which].value = (unsigned char)below(256), size);
    }
}

static size_t used_bytes(const void *page) {
    (void)page;
    return PAGE_USED;
}

Test(arena, a_restore_puts_back_every_block_but_what_is_left_out) {
    struct arena *arena = arena_create(64 << 20);
    int *present = arena_resize(arena, NULL, sizeof *present);
    arena_leave_out(arena, present, sizeof *present);
    struct contents contents = {0};
    for (int round = 0; round < ROUNDS; round++) {
        change(arena, &contents);
        unsigned char *page = memset(arena_take_page(arena), round, PAGE_USED);
        size_t size = arena_save(arena, used_bytes, NULL);
        void *image = malloc(size);
        cr_assert_eq(arena_save(arena, used_bytes, image), size);

        struct contents future = contents;
        change(arena, &future);
        memset(page, 255, PAGE_USED);
        memset(arena_take_page(arena), 255, POOL_PAGE_SIZE);
        *present = round;
        arena_restore(arena, image, size);
        free(image);
        cr_assert(*present == round && is_filled(page, PAGE_USED, (unsigned char)round));
        for (int i = 0; i < BLOCKS; i++)
            cr_assert(is_filled(contents.blocks[i].bytes, contents.blocks[i].size, contents.blocks[i].value));
    }
    arena_destroy(arena);
}

Test(arena, all_that_is_freed_can_be_had_again_in_one_piece) {
    struct arena *arena = arena_create(16 << 20);
    size_t empty = arena_save(arena, used_bytes, NULL);
    struct contents contents = {0};
    change(arena, &contents);
    cr_assert_null(arena_resize(arena, NULL, 16 << 20));
    cr_assert_null(arena_resize(arena, NULL, SIZE_MAX));
    for (int i = 0; i < BLOCKS; i++) arena_resize(arena, contents.blocks[i].bytes, 0);
    cr_assert_eq(arena_save(arena, used_bytes, NULL), empty);
    cr_assert_not_null(arena_resize(arena, NULL, 14 << 20));
    arena_destroy(arena);
}
