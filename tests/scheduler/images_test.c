/* Images against plain copies of the memory. */
#include "parts/rewind/images.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 300000, SLOTS = 24, STEPS = 3000 };

static size_t below(size_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(state >> 33) % limit;
}

static size_t live_bytes, allocations, refuse_in;

static void *allocate(void *user, void *block, size_t old_size, size_t size) {
    (void)user;
    if (size && refuse_in && !--refuse_in) return NULL;
    live_bytes += size - old_size;
    allocations += size > 0;
    return size ? realloc(block, size) : (free(block), NULL);
}

/* Two ranges with a gap between them, which may be shorter than a line. */
struct world {
    size_t gap_at, gap, size;
    unsigned char bytes[SIZE];
};

static void put_world(struct take *take, void *user) {
    const struct world *world = user;
    size_t rest = world->gap_at + world->gap;
    images_put(take, REGION_ARENA, 0, world->bytes, world->gap_at);
    images_put(take, REGION_ARENA, rest, world->bytes + rest, world->size - rest);
    images_put(take, REGION_BUFFERS, 3, world->bytes, 100);
}

static void check_image(struct images *images, struct image *image, const struct world *world) {
    static unsigned char bytes[SIZE];
    size_t rest = world->gap_at + world->gap;
    images_select(images, image);
    images_get(images, REGION_ARENA, 0, bytes, world->gap_at);
    images_get(images, REGION_ARENA, rest, bytes + rest, world->size - rest);
    cr_assert(!memcmp(bytes, world->bytes, world->gap_at));
    cr_assert(!memcmp(bytes + rest, world->bytes + rest, world->size - rest));
    images_get(images, REGION_BUFFERS, 3, bytes, 100);
    cr_assert(!memcmp(bytes, world->bytes, 100));
}

static void scribble(struct world *world, size_t count) {
    while (count--) world->bytes[below(SIZE)] = (unsigned char)below(256);
}

Test(images, any_order_of_takes_restores_and_releases_keeps_every_image_though_memory_fails) {
    static struct world present, saved[SLOTS];
    struct memory memory = {.allocate = allocate, .limit = SIZE_MAX / 2};
    struct images images;
    struct image *held[SLOTS] = {0};
    images_init(&images, &memory);
    for (int step = 0; step < STEPS; step++) {
        size_t slot = below(step / 300 % 2 ? 2 : SLOTS), action = below(5);
        refuse_in = below(4) ? 0 : 1 + below(30);
        if (action < 3) {
            scribble(&present, (size_t)1 << below(15));
            present.size = SIZE - below(SIZE / 2);
            present.gap_at = below(SIZE / 4);
            present.gap = below((size_t)2 << below(16));
            struct image *image =
                images_take(&images, held[slot], !held[slot] && slot % 2, put_world, &present);
            if (image) held[slot] = image, saved[slot] = present;
        } else if (action == 3 && held[slot]) {
            check_image(&images, held[slot], &saved[slot]);
            present = saved[slot];
        } else {
            images_release(&images, held[slot]);
            held[slot] = NULL;
        }
        for (size_t i = 0; step % 300 == 299 && i < SLOTS; i++) {
            if (held[i]) check_image(&images, held[i], &saved[i]);
            images_release(&images, held[i]);
            held[i] = NULL;
        }
    }
    cr_assert(!live_bytes && !atomic_load(&memory.charged));
}

Test(images, a_ring_stops_allocating_and_stays_small_beside_an_old_checkpoint) {
    enum { RING = 9 };
    static struct world present = {.size = SIZE}, first;
    struct memory memory = {.allocate = allocate};
    struct images images;
    struct image *ring[RING] = {0};
    images_init(&images, &memory);
    for (int frame = 0; frame < 200; frame++) {
        if (frame == 100) allocations = 0;
        scribble(&present, 100);
        ring[frame % RING] = images_take(&images, ring[frame % RING], false, put_world, &present);
    }
    cr_assert_eq(allocations, 0);

    first = present;
    struct image *checkpoint = images_take(&images, NULL, false, put_world, &present);
    for (int frame = 0; frame < STEPS; frame++) {
        scribble(&present, 1000);
        ring[frame % RING] = images_take(&images, ring[frame % RING], false, put_world, &present);
        cr_assert_lt(live_bytes, 7 * (size_t)SIZE);
    }
    check_image(&images, checkpoint, &first);
    images_release(&images, checkpoint);
    for (int i = 0; i < RING; i++) images_release(&images, ring[i]);
}
