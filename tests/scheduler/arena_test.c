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

/* Copies the ranges of a walk from one block to another. The allocator's records are read from the first. */
struct copy {
    const char *from;
    char *to; /* NULL to count only. */
    size_t size;
};

static const void *look(void *user, size_t offset) {
    return ((const struct copy *)user)->from + offset;
}

static void copy_range(void *user, size_t offset, size_t size) {
    struct copy *copy = user;
    if (copy->to) memcpy(copy->to + offset, copy->from + offset, size);
    copy->size += size;
}

static size_t copy_arena(const struct arena *arena, const void *from, void *to) {
    struct copy copy = {from, to, 0};
    arena_walk(arena, &(struct arena_visitor){look, copy_range, &copy});
    return copy.size;
}

Test(arena, a_restore_puts_back_every_block_but_what_is_left_out) {
    struct arena *arena = arena_create(64 << 20);
    int *present = arena_resize(arena, NULL, sizeof *present);
    arena_leave_out(arena, present, sizeof *present);
    struct contents contents = {0};
    for (int round = 0; round < ROUNDS; round++) {
        change(arena, &contents);
        unsigned char *page = memset(arena_take_page(arena), round, PAGE_USED);
        *(struct pool_page *)(void *)page = (struct pool_page){.size_class = 1, .carved = PAGE_USED};
        void *image = malloc(64 << 20);
        size_t size = copy_arena(arena, arena, image);

        struct contents future = contents;
        change(arena, &future);
        memset(page, 255, PAGE_USED);
        memset(arena_take_page(arena), 255, POOL_PAGE_SIZE);
        *present = round;
        cr_assert_eq(copy_arena(arena, image, arena), size);
        free(image);
        cr_assert(*present == round && is_filled(page + sizeof(struct pool_page),
                                                 PAGE_USED - sizeof(struct pool_page), (unsigned char)round));
        for (int i = 0; i < BLOCKS; i++)
            cr_assert(is_filled(contents.blocks[i].bytes, contents.blocks[i].size, contents.blocks[i].value));
    }
    arena_destroy(arena);
}

Test(arena, all_that_is_freed_can_be_had_again_in_one_piece) {
    struct arena *arena = arena_create(16 << 20);
    size_t empty = copy_arena(arena, arena, NULL);
    struct contents contents = {0};
    change(arena, &contents);
    cr_assert_null(arena_resize(arena, NULL, 16 << 20));
    cr_assert_null(arena_resize(arena, NULL, SIZE_MAX));
    for (int i = 0; i < BLOCKS; i++) arena_resize(arena, contents.blocks[i].bytes, 0);
    cr_assert_eq(copy_arena(arena, arena, NULL), empty);
    cr_assert_not_null(arena_resize(arena, NULL, 14 << 20));
    arena_destroy(arena);
}
