#include "base/slab.h"

static size_t chunk_size(const struct slab *slab) {
    return SLAB_CHUNK * slab->record_size;
}

/* A block has one spare cache line, so that its first chunk can be aligned. */
static size_t block_size(const struct slab *slab, uint32_t chunks) {
    return chunks * chunk_size(slab) + CACHE_LINE;
}

static char *align_to_cache_line(char *block) {
    return block + (CACHE_LINE - (uintptr_t)block % CACHE_LINE) % CACHE_LINE;
}

/* Growing by an eighth keeps the unused part small and the number of blocks logarithmic. */
static bool add_block(struct slab *slab, struct heap *heap) {
    uint32_t chunks = slab->chunk_count / 8 + 1;
    /* Once the slab has 2 MB, each block just fits in a multiple of 4 MB, so it fills whole huge pages. */
    if (slab->chunk_count * chunk_size(slab) >= (2U << 20)) {
        size_t wide = (chunks * chunk_size(slab) >> 22) + 1;
        chunks = (uint32_t)(((wide << 22) - CACHE_LINE) / chunk_size(slab));
    }
    struct slab_block *block = heap_zeroed(heap, sizeof *block);
    char *records = block ? heap_take_wide(heap, block_size(slab, chunks)) : NULL;
    char **table = records ? heap_resize(heap, slab->chunks, slab->chunk_count * sizeof *table,
                                         (slab->chunk_count + chunks) * sizeof *table)
                           : NULL;
    if (!table) {
        if (records) heap_free_wide(heap, records, block_size(slab, chunks));
        heap_free(heap, block, sizeof *block);
        return false;
    }
    *block = (struct slab_block){slab->blocks, records, slab->chunk_count, chunks};
    slab->blocks = block;
    slab->chunks = table;
    for (uint32_t i = 0; i < chunks; i++)
        table[slab->chunk_count++] = align_to_cache_line(records) + i * chunk_size(slab);
    return true;
}

static void find_first_vacant(struct slab *slab, uint32_t chunk) {
    while (chunk < slab->vacancy_count && !slab->vacancies[chunk].age) chunk++;
    slab->first_vacant = chunk;
}

/* Puts the first vacant chunk back in use, and returns its first record. */
static NOINLINE void *take_from_vacant_chunk(struct slab *slab, struct heap *heap) {
    uint32_t chunk = slab->first_vacant;
    for (uint32_t number = (chunk + 1) * SLAB_CHUNK; number-- > chunk * SLAB_CHUNK;) {
        if (slab->renew) slab->renew(slab_at(slab, number), number, slab->vacancies[chunk].age);
        slab_give(slab, slab_at(slab, number));
    }
    if (slab->vacancies[chunk].discarded) heap->bytes += chunk_size(slab);
    slab->vacancies[chunk] = (struct slab_vacancy){0};
    find_first_vacant(slab, chunk);
    return slab_take_used(slab);
}

void *slab_take_new(struct slab *slab, struct heap *heap) {
    if (UNLIKELY(slab->first_vacant < slab->vacancy_count)) return take_from_vacant_chunk(slab, heap);
    if (slab->count == slab->chunk_count * SLAB_CHUNK && !add_block(slab, heap)) return NULL;
    void *record = slab_at(slab, slab->count);
    if (slab->renew) slab->renew(record, slab->count, 1);
    slab->count++;
    return record;
}

/* Vacates a chunk if all its records are free. Otherwise, puts its free records at the front of the free
 * list. */
static void vacate_or_relist_chunk(struct slab *slab, uint32_t chunk,
                                   uint32_t (*age_if_free)(const void *record)) {
    void *free_before = slab->free;
    uint32_t free_count = 0, oldest = 0;
    for (uint32_t number = (chunk + 1) * SLAB_CHUNK; number-- > chunk * SLAB_CHUNK;) {
        uint32_t age = number < slab->count ? age_if_free(slab_at(slab, number)) : 0;
        if (!age) continue;
        slab_give(slab, slab_at(slab, number));
        free_count++;
        if (age > oldest) oldest = age;
    }
    if (free_count < SLAB_CHUNK) return;
    slab->free = free_before;
    slab->vacancies[chunk].age = oldest;
}

static void discard_vacant_chunks(struct slab *slab, struct heap *heap, const struct slab_block *block) {
    size_t size = chunk_size(slab);
    uint32_t chunks = block->chunks, first_chunk = block->first_chunk;
    for (uint32_t first = 0, end = 0; first < chunks; first = ++end) {
        while (end < chunks && slab_chunk_is_vacant(slab, first_chunk + end)) end++;
        if (end == first) continue;
        if (!heap_discard_wide(heap, block->records, block_size(slab, chunks), first * size,
                               (end - first) * size))
            return;
        for (uint32_t chunk = first_chunk + first; chunk < first_chunk + end; chunk++) {
            if (!slab->vacancies[chunk].discarded) heap->bytes -= size;
            slab->vacancies[chunk].discarded = true;
        }
    }
}

void slab_shrink(struct slab *slab, struct heap *heap, uint32_t (*age_if_free)(const void *record)) {
    uint32_t chunks = (slab->count + SLAB_CHUNK - 1) / SLAB_CHUNK;
    if (chunks > slab->vacancy_count) {
        struct slab_vacancy *vacancies = heap_resize(
            heap, slab->vacancies, slab->vacancy_count * sizeof *vacancies, chunks * sizeof *vacancies);
        if (!vacancies) return;
        slab->vacancies = vacancies;
        while (slab->vacancy_count < chunks) vacancies[slab->vacancy_count++] = (struct slab_vacancy){0};
    }
    slab->free = NULL;
    for (uint32_t chunk = chunks; chunk-- > 0;)
        if (!slab_chunk_is_vacant(slab, chunk)) vacate_or_relist_chunk(slab, chunk, age_if_free);
    find_first_vacant(slab, 0);
    for (const struct slab_block *block = slab->blocks; block; block = block->older)
        discard_vacant_chunks(slab, heap, block);
}

void slab_close(struct slab *slab, struct heap *heap) {
    for (uint32_t chunk = 0; chunk < slab->vacancy_count; chunk++)
        if (slab->vacancies[chunk].discarded) heap->bytes += chunk_size(slab);
    heap_free(heap, slab->vacancies, slab->vacancy_count * sizeof *slab->vacancies);
    for (struct slab_block *block; (block = slab->blocks);) {
        slab->blocks = block->older;
        heap_free_wide(heap, block->records, block_size(slab, block->chunks));
        heap_free(heap, block, sizeof *block);
    }
    heap_free(heap, slab->chunks, slab->chunk_count * sizeof *slab->chunks);
    *slab = (struct slab){.record_size = slab->record_size};
}
