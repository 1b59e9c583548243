#include "parts/rewind/images.h"

#include "base/compiler.h"

#include <string.h>

enum {
    WORDS = IMAGE_LINE / sizeof(uint64_t),
    CHUNK = 64 << 10,
    LINES_AT_ONCE = 64,
    BLOCK_WORDS = 125,
    /* A ring soon releases the whole branch of a discarded future, so merging those images would be wasted.
     */
    MOST_LOOSE = 32,
    FEWEST_SPARES = 8,
    MASK_BITS = 8,
    REGION_SHIFT = 48,
};

/* A piece of the mirror. */
struct chunk {
    char *block;      /* NULL if no image has had anything here. It is longer by a line, for alignment. */
    uint64_t made_in; /* The number of a take. */
};

/* A delta is a chain of blocks. For each line that differs it has a head, and then the words that are not 0.
 * A head has the region, the line's number and a bit for each of those words. The lines are in rising order,
 * and one may come twice. */
struct delta_block {
    struct delta_block *next;
    size_t count;
    uint64_t words[BLOCK_WORDS];
};

struct delta {
    struct delta_block *first, *last;
    size_t blocks;
};

struct image {
    struct image *nearer; /* The neighbour that `delta` leads to, or NULL for the current image. */
    struct delta delta;
    struct list branches, link; /* `link` is in the `branches` of `nearer`. */
    struct list loose_link;
    size_t loose_blocks;
    bool is_held, is_charged;
};

union block_or_image {
    union block_or_image *next_spare;
    struct delta_block block;
    struct image image;
};

struct take {
    struct images *images;
    enum { RESERVING, COPYING, COMPARING } step;
    struct delta delta;
    bool charged, has_failed;
};

void images_init(struct images *images, struct memory *memory) {
    *images = (struct images){.memory = memory};
    list_init(&images->loose);
}

/* ---- Memory ---- */

static void *allocate(struct images *images, size_t size, bool charged) {
    void *block =
        charged ? memory_take_charged(images->memory, size) : memory_resize(images->memory, NULL, 0, size);
    if (block && charged) images->charged += size;
    return block;
}

/* Blocks are used again, so that a ring of snapshots stops allocating. */
static void *take_block(struct images *images, bool charged) {
    union block_or_image *block = images->spares;
    if (block) {
        images->spares = block->next_spare;
        images->spare_count--;
    } else if (!(block = allocate(images, sizeof *block, charged))) {
        return NULL;
    }
    images->used_count++;
    return block;
}

static void add_spare(struct images *images, union block_or_image *block) {
    block->next_spare = images->spares;
    images->spares = block;
    images->spare_count++;
}

static void give_block(struct images *images, void *block) {
    images->used_count--;
    add_spare(images, block);
}

/* Spare blocks would hold a game at its memory limit, so they are kept only for a host's snapshots. */
static size_t most_spares(const struct images *images) {
    return images->held_charged ? 0 : images->mirror_bytes / sizeof(union block_or_image);
}

static void free_surplus(struct images *images) {
    for (; images->spare_count > most_spares(images); images->spare_count--) {
        union block_or_image *block = images->spares;
        images->spares = block->next_spare;
        memory_free(images->memory, block, sizeof *block);
    }
    size_t owed =
        images->held_charged ? images->mirror_bytes + images->used_count * sizeof *images->spares : 0;
    if (images->charged <= owed) return;
    memory_refund(images->memory, images->charged - owed);
    images->charged = owed;
}

static void stock_up(struct images *images) {
    while (images->spare_count < images->used_count + FEWEST_SPARES &&
           images->spare_count < most_spares(images)) {
        union block_or_image *block = allocate(images, sizeof *block, false);
        if (!block) return;
        add_spare(images, block);
    }
}

/* ---- The mirror ---- */

static char *mirror_at(const struct images *images, enum region region, size_t offset) {
    char *block = images->mirror[region].chunks[offset / CHUNK].block;
    return block + IMAGE_LINE - (uintptr_t)block % IMAGE_LINE + offset % CHUNK;
}

/* Returns NULL if there is no memory. */
static struct chunk *reserve_chunk(const struct take *take, enum region region, size_t index) {
    struct images *images = take->images;
    struct chunk *chunks = images->mirror[region].chunks;
    size_t before = images->mirror[region].count;
    if (index >= before) {
        size_t count = 2 * index + LINES_AT_ONCE;
        chunks = memory_resize(images->memory, chunks, before * sizeof *chunks, count * sizeof *chunks);
        if (!chunks) return NULL;
        memset(chunks + before, 0, (count - before) * sizeof *chunks);
        images->mirror[region].chunks = chunks;
        images->mirror[region].count = count;
    }
    if (chunks[index].block) return &chunks[index];
    char *block = allocate(images, CHUNK + IMAGE_LINE, take->charged);
    if (!block) return NULL;
    chunks[index] = (struct chunk){memset(block, 0, CHUNK + IMAGE_LINE), images->takes};
    images->mirror_bytes += CHUNK + IMAGE_LINE;
    return &chunks[index];
}

static void free_mirror(struct images *images) {
    for (int region = 0; region < REGION_COUNT; region++) {
        struct chunk *chunks = images->mirror[region].chunks;
        for (size_t i = 0; i < images->mirror[region].count; i++)
            memory_free(images->memory, chunks[i].block, CHUNK + IMAGE_LINE);
        memory_free(images->memory, chunks, images->mirror[region].count * sizeof *chunks);
    }
    memset(images->mirror, 0, sizeof images->mirror);
    images->mirror_bytes = 0;
}

const void *images_find(const struct images *images, enum region region, size_t offset) {
    return mirror_at(images, region, offset);
}

static size_t length_in_chunk(size_t offset, size_t size) {
    return size < CHUNK - offset % CHUNK ? size : CHUNK - offset % CHUNK;
}

void images_get(const struct images *images, enum region region, size_t offset, void *bytes, size_t size) {
    for (size_t done = 0, length; done < size; done += length) {
        const char *saved = mirror_at(images, region, offset + done);
        length = length_in_chunk(offset + done, size - done);
        if (memcmp((char *)bytes + done, saved, length) != 0) memcpy((char *)bytes + done, saved, length);
    }
}

/* ---- Deltas ---- */

static void free_delta(struct images *images, struct delta *delta) {
    for (struct delta_block *block = delta->first, *next; block; block = next) {
        next = block->next;
        give_block(images, block);
    }
    *delta = (struct delta){0};
}

/* `place` is a head without its bits for the words. Returns false if there is no memory. */
static ALWAYS_INLINE bool add_line(struct images *images, struct delta *delta, uint64_t place,
                                   const uint64_t words[WORDS], bool charged) {
    struct delta_block *block = delta->last;
    if (UNLIKELY(!block || block->count + 1 + WORDS > BLOCK_WORDS)) {
        if (!(block = take_block(images, charged))) return false;
        block->next = NULL;
        block->count = 0;
        *(delta->last ? &delta->last->next : &delta->first) = block;
        delta->last = block;
        delta->blocks++;
    }
    uint64_t *head = &block->words[block->count], *at = head + 1, mask = 0;
    UNROLL for (int i = 0; i < WORDS; i++) {
        *at = words[i];
        at += words[i] != 0;
        mask |= (uint64_t)(words[i] != 0) << i;
    }
    *head = place | mask;
    if (mask) block->count = (size_t)(at - block->words);
    return true;
}

static uint64_t place_of(enum region region, size_t offset) {
    return ((uint64_t)region << REGION_SHIFT | offset / IMAGE_LINE) << MASK_BITS;
}

/* Reads a delta from its start. */
struct cursor {
    const struct delta_block *block;
    size_t at;
};

/* Returns the place of the next line, or UINT64_MAX after the last. */
static ALWAYS_INLINE uint64_t next_place(struct cursor *cursor) {
    while (cursor->block && cursor->at == cursor->block->count)
        *cursor = (struct cursor){cursor->block->next, 0};
    return cursor->block ? cursor->block->words[cursor->at] >> MASK_BITS << MASK_BITS : UINT64_MAX;
}

static ALWAYS_INLINE void apply_line(struct cursor *cursor, uint64_t words[WORDS]) {
    const uint64_t *at = &cursor->block->words[cursor->at];
    for (uint64_t mask = *at++ % (1 << MASK_BITS); mask; mask &= mask - 1) words[lowest_bit(mask)] ^= *at++;
    cursor->at = (size_t)(at - cursor->block->words);
}

static void apply_delta(const struct images *images, const struct delta *delta) {
    struct cursor cursor = {delta->first, 0};
    for (uint64_t place; (place = next_place(&cursor)) != UINT64_MAX;) {
        uint64_t line = place >> MASK_BITS;
        size_t offset = (size_t)(line % (UINT64_C(1) << REGION_SHIFT)) * IMAGE_LINE;
        apply_line(&cursor, (void *)mirror_at(images, (enum region)(line >> REGION_SHIFT), offset));
    }
}

/* Makes `delta` do what `other` does too. Returns false, and changes nothing, if there is no memory. */
static bool merge_deltas(struct images *images, struct delta *delta, const struct delta *other) {
    struct cursor first = {delta->first, 0}, second = {other->first, 0};
    struct delta merged = {0};
    for (;;) {
        uint64_t a = next_place(&first), b = next_place(&second), words[WORDS] = {0};
        if (a == UINT64_MAX && b == UINT64_MAX) break;
        if (a <= b) apply_line(&first, words);
        if (b <= a) apply_line(&second, words);
        if (add_line(images, &merged, a < b ? a : b, words, false)) continue;
        free_delta(images, &merged);
        return false;
    }
    free_delta(images, delta);
    *delta = merged;
    return true;
}

/* ---- Comparing ---- */

static ALWAYS_INLINE uint64_t word_at(const char *line, int index) {
    uint64_t word;
    memcpy(&word, line + index * sizeof word, sizeof word);
    return word;
}

static ALWAYS_INLINE bool is_same_line(const char *a, const char *b) {
    word_pair differences = {0};
    UNROLL for (size_t at = 0; at < IMAGE_LINE; at += sizeof differences) {
        word_pair first, second;
        memcpy(&first, a + at, sizeof first);
        memcpy(&second, b + at, sizeof second);
        differences |= first ^ second;
    }
    uint64_t words[2] = {0};
    memcpy(words, &differences, sizeof differences);
    return !(words[0] | words[1]);
}

/* Brings up to LINES_AT_ONCE lines of the mirror up to date. Which lines differ is hard to predict, so they
 * are all found before any is dealt with. */
static void compare_lines(struct take *take, uint64_t place, char *saved, const char *now, size_t count) {
    uint64_t changed = 0;
    for (size_t i = 0; i < count; i++)
        changed |= (uint64_t)!is_same_line(saved + i * IMAGE_LINE, now + i * IMAGE_LINE) << i;
    for (; changed && !take->has_failed; changed &= changed - 1) {
        size_t line = (size_t)lowest_bit(changed), at = line * IMAGE_LINE;
        uint64_t words[WORDS];
        for (int i = 0; i < WORDS; i++) words[i] = word_at(saved + at, i) ^ word_at(now + at, i);
        take->has_failed = !add_line(take->images, &take->delta, place + ((uint64_t)line << MASK_BITS), words,
                                     take->charged);
        if (!take->has_failed) memcpy(saved + at, now + at, IMAGE_LINE);
    }
}

/* The range lies in one chunk. */
static void compare(struct take *take, enum region region, size_t offset, const char *bytes, size_t size) {
    for (size_t length; size; offset += length, bytes += length, size -= length) {
        size_t lead = offset % IMAGE_LINE, lines = lead ? 0 : size / IMAGE_LINE;
        char *saved = mirror_at(take->images, region, offset - lead), part[IMAGE_LINE];
        if (lines > LINES_AT_ONCE) lines = LINES_AT_ONCE;
        length = lines ? lines * IMAGE_LINE : size < IMAGE_LINE - lead ? size : IMAGE_LINE - lead;
        if (!lines) memcpy((char *)memcpy(part, saved, IMAGE_LINE) + lead, bytes, length);
        compare_lines(take, place_of(region, offset), saved, lines ? bytes : part, lines ? lines : 1);
    }
}

void images_put(struct take *take, enum region region, size_t offset, const void *bytes, size_t size) {
    for (size_t done = 0, length; done < size && !take->has_failed; done += length) {
        const struct chunk *chunk = reserve_chunk(take, region, (offset + done) / CHUNK);
        length = length_in_chunk(offset + done, size - done);
        if (!chunk)
            take->has_failed = true;
        else if (take->step == COMPARING && chunk->made_in != take->images->takes)
            compare(take, region, offset + done, (const char *)bytes + done, length);
        else if (take->step != RESERVING)
            memcpy(mirror_at(take->images, region, offset + done), (const char *)bytes + done, length);
    }
}

/* ---- The tree ---- */

static void attach(struct image *image, struct image *nearer) {
    image->nearer = nearer;
    list_remove(&image->link);
    if (nearer) list_append(&nearer->branches, &image->link);
}

static void leave_loose(struct images *images, struct image *image) {
    if (list_empty(&image->loose_link)) return;
    list_remove(&image->loose_link);
    images->loose_count--;
    images->loose_blocks -= image->loose_blocks;
}

static void drop(struct images *images, struct image *image) {
    leave_loose(images, image);
    list_remove(&image->link);
    free_delta(images, &image->delta);
    give_block(images, image);
}

/* Returns the only branch of a released image that lies between two others, or else NULL. */
static struct image *image_beyond(const struct image *image) {
    const struct list *branches = &image->branches;
    bool is_between =
        !image->is_held && image->nearer && !list_empty(branches) && branches->next == branches->prev;
    return is_between ? CONTAINER_OF(branches->next, struct image, link) : NULL;
}

/* Drops an image that nothing needs any more, or notes that it may be merged away. */
static void review(struct images *images, struct image *image) {
    while (!image->is_held && image->nearer && list_empty(&image->branches)) {
        struct image *nearer = image->nearer;
        drop(images, image);
        image = nearer;
    }
    if (!image_beyond(image) || !list_empty(&image->loose_link)) return;
    list_append(&images->loose, &image->loose_link);
    images->loose_count++;
    images->loose_blocks += image->loose_blocks = image->delta.blocks;
}

/* A delta is not merged into one of more than twice its size. Or else an old checkpoint's would be rewritten
 * each time that a ring moves on. The deltas that this leaves grow by halves, so they take little memory. */
static void merge_loose(struct images *images) {
    while (images->loose_count > MOST_LOOSE ||
           images->loose_blocks > images->mirror_bytes / 2 / sizeof(struct delta_block)) {
        struct image *image = CONTAINER_OF(images->loose.next, struct image, loose_link);
        struct image *beyond = image_beyond(image), *nearer = image->nearer;
        leave_loose(images, image);
        if (!beyond || beyond->delta.blocks > 2 * image->delta.blocks + 1 ||
            !merge_deltas(images, &beyond->delta, &image->delta))
            continue;
        attach(beyond, nearer);
        drop(images, image);
        review(images, beyond);
        review(images, nearer);
    }
}

void images_select(struct images *images, struct image *image) {
    struct image *before = images->current, *nearer = NULL;
    struct delta delta = {0};
    for (struct image *at = images->current = image, *next; at; nearer = at, at = next) {
        struct delta own = at->delta;
        apply_delta(images, &own);
        next = at->nearer;
        at->delta = delta;
        attach(at, nearer);
        delta = own;
    }
    review(images, before);
}

static void tidy(struct images *images) {
    merge_loose(images);
    if (!images->held) {
        if (images->current) drop(images, images->current);
        images->current = NULL;
        free_mirror(images);
    }
    free_surplus(images);
}

void images_release(struct images *images, struct image *image) {
    if (!image) return;
    image->is_held = false;
    images->held--;
    images->held_charged -= image->is_charged;
    review(images, image);
    tidy(images);
}

/* The only image needs no delta, since no other could lead through it. */
static bool overwrite(struct take *take, struct image *image, contents_fn contents, void *user) {
    take->step = RESERVING;
    contents(take, user);
    if (take->has_failed) return false;
    images_select(take->images, image);
    take->step = COPYING;
    contents(take, user);
    return true;
}

struct image *images_take(struct images *images, struct image *replaced, bool charged, contents_fn contents,
                          void *user) {
    struct take take = {.images = images, .step = COMPARING, .charged = charged};
    images->takes++;
    if (replaced && images->held == 1) return overwrite(&take, replaced, contents, user) ? replaced : NULL;
    struct image *image = take_block(images, charged), *before = images->current;
    if (image) contents(&take, user);
    if (!image || take.has_failed) {
        apply_delta(images, &take.delta);
        free_delta(images, &take.delta);
        if (image) give_block(images, image);
        tidy(images);
        return NULL;
    }
    *image = (struct image){.is_held = true, .is_charged = charged};
    list_init(&image->branches);
    list_init(&image->link);
    list_init(&image->loose_link);
    images->current = image;
    images->held++;
    images->held_charged += charged;
    if (before) {
        before->delta = take.delta;
        attach(before, image);
        review(images, before);
    }
    if (!images->spare_count) stock_up(images);
    images_release(images, replaced);
    return image;
}
