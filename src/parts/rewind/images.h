/* Images are copies of some memory at many moments, which share what is the same.
 *
 * Only one of them, the "current" one, is there in full, in the "mirror". Each other image has a "delta" to a
 * neighbour that is nearer to the current one, so the images form a tree:
 *
 *     A --> B --> C --> E (current)
 *           ^
 *           D
 *
 * A delta is the exclusive or of its two ends, so it leads either way. To make D current, the deltas from E
 * to D are applied to the mirror, and those arrows turn round. That needs no memory.
 *
 * An image that has been released stays for as long as others lead through it, or until the deltas on its two
 * sides have been merged.
 *
 * The memory has a few "regions", each with offsets from 0. An image says nothing of the bytes that were not
 * put into it. */
#ifndef CORORT_PARTS_REWIND_IMAGES_H
#define CORORT_PARTS_REWIND_IMAGES_H

#include "base/list.h"
#include "base/memory.h"

enum region { REGION_ARENA, REGION_HOST, REGION_BUFFERS, REGION_COUNT };

/* Memory is compared in lines of this many bytes. */
enum { IMAGE_LINE = 64 };

struct image;
struct take;

struct images {
    struct memory *memory;
    struct image *current; /* NULL if no image is held. */
    size_t held, held_charged;
    struct {
        struct chunk *chunks;
        size_t count;
    } mirror[REGION_COUNT];
    size_t mirror_bytes;
    uint64_t takes;
    /* The released images that may be merged away, oldest first, and about how many blocks that would free.
     */
    struct list loose;
    size_t loose_count, loose_blocks;
    union block_or_image *spares;
    size_t spare_count, used_count; /* Of blocks. */
    size_t charged;                 /* The bytes that count against the memory limit. */
};

void images_init(struct images *images, struct memory *memory);

/* Calls images_put for all that an image is to have, by rising region and offset. It may be called twice. */
typedef void (*contents_fn)(struct take *take, void *user);

/* Returns a new image, which is then current, or NULL if there is no memory. With `charged`, the memory that
 * it needs counts against the limit. After a success, `replaced` has been released, unless it is NULL. */
struct image *images_take(struct images *images, struct image *replaced, bool charged, contents_fn contents,
                          void *user);
void images_put(struct take *take, enum region region, size_t offset, const void *bytes, size_t size);

/* Releases an image, or NULL. With the last one, all the memory is freed. */
void images_release(struct images *images, struct image *image);

/* Makes an image the current one. */
void images_select(struct images *images, struct image *image);
/* Returns where the current image has an offset. The rest of that line follows it. */
const void *images_find(const struct images *images, enum region region, size_t offset);
/* Copies bytes out of the current image. It writes nothing if they are the same already. */
void images_get(const struct images *images, enum region region, size_t offset, void *bytes, size_t size);

#endif
