#include "base/slab.h"

static size_t row_size(const struct slab *slab) {
    return SLAB_ROW * slab->record_size;
}

/* With room to begin at a cache line. */
static size_t block_size(const struct slab *slab, uint32_t rows) {
    return rows * row_size(slab) + CACHE_LINE;
}

static char *first_line_of(char *block) {
    return block + (CACHE_LINE - (uintptr_t)block % CACHE_LINE) % CACHE_LINE;
}

/* Growing by an eighth keeps the unused part small and the number of blocks logarithmic. */
static bool add_block(struct slab *slab, struct heap *heap) {
    if (slab->block_count == SLAB_BLOCKS) return false;
    uint32_t rows = slab->row_count / 8 + 1;
    if (slab->row_count * row_size(slab) >= (2U << 20)) {
        size_t wide = (rows * row_size(slab) >> 22) + 1;
        rows = (uint32_t)(((wide << 22) - CACHE_LINE) / row_size(slab));
    }
    char *records = heap_take_wide(heap, block_size(slab, rows));
    if (!records) return false;
    char **table = heap_resize(heap, slab->rows, slab->row_count * sizeof *table,
                               (slab->row_count + rows) * sizeof *table);
    if (!table) {
        heap_free_wide(heap, records, block_size(slab, rows));
        return false;
    }
    slab->rows = table;
    for (uint32_t i = 0; i < rows; i++)
        table[slab->row_count++] = first_line_of(records) + i * row_size(slab);
    slab->blocks[slab->block_count].records = records;
    slab->blocks[slab->block_count++].rows = rows;
    return true;
}

static void find_first_vacant(struct slab *slab, uint32_t row) {
    while (row < slab->vacancy_count && !slab->vacancies[row].age) row++;
    slab->first_vacant = row;
}

static NOINLINE void *take_from_vacant_row(struct slab *slab, struct heap *heap) {
    uint32_t row = slab->first_vacant;
    for (uint32_t number = (row + 1) * SLAB_ROW; number-- > row * SLAB_ROW;) {
        if (slab->renew) slab->renew(slab_at(slab, number), number, slab->vacancies[row].age);
        slab_give(slab, slab_at(slab, number));
    }
    if (slab->vacancies[row].discarded) heap->bytes += row_size(slab);
    slab->vacancies[row] = (struct slab_vacancy){0};
    find_first_vacant(slab, row);
    return slab_take_used(slab);
}

void *slab_take_new(struct slab *slab, struct heap *heap) {
    if (UNLIKELY(slab->first_vacant < slab->vacancy_count)) return take_from_vacant_row(slab, heap);
    if (slab->count == slab->row_count * SLAB_ROW && !add_block(slab, heap)) return NULL;
    void *record = slab_at(slab, slab->count);
    if (slab->renew) slab->renew(record, slab->count, 1);
    slab->count++;
    return record;
}

/* Vacates the row, or else puts its free records at the front of the free list. */
static void sort_out_row(struct slab *slab, uint32_t row, uint32_t (*age_if_free)(const void *record)) {
    void *free_before = slab->free;
    uint32_t free_count = 0, oldest = 0;
    for (uint32_t number = (row + 1) * SLAB_ROW; number-- > row * SLAB_ROW;) {
        uint32_t age = number < slab->count ? age_if_free(slab_at(slab, number)) : 0;
        if (!age) continue;
        slab_give(slab, slab_at(slab, number));
        free_count++;
        if (age > oldest) oldest = age;
    }
    if (free_count < SLAB_ROW) return;
    slab->free = free_before;
    slab->vacancies[row].age = oldest;
}

static void discard_vacant_rows(struct slab *slab, struct heap *heap, uint32_t block, uint32_t first_row) {
    size_t size = row_size(slab);
    uint32_t rows = slab->blocks[block].rows;
    for (uint32_t first = 0, end = 0; first < rows; first = ++end) {
        while (end < rows && slab_row_is_vacant(slab, first_row + end)) end++;
        if (end == first) continue;
        if (!heap_discard_wide(heap, slab->blocks[block].records, block_size(slab, rows), first * size,
                               (end - first) * size))
            return;
        for (uint32_t row = first_row + first; row < first_row + end; row++) {
            if (!slab->vacancies[row].discarded) heap->bytes -= size;
            slab->vacancies[row].discarded = true;
        }
    }
}

void slab_shrink(struct slab *slab, struct heap *heap, uint32_t (*age_if_free)(const void *record)) {
    uint32_t rows = (slab->count + SLAB_ROW - 1) / SLAB_ROW;
    if (rows > slab->vacancy_count) {
        struct slab_vacancy *vacancies = heap_resize(
            heap, slab->vacancies, slab->vacancy_count * sizeof *vacancies, rows * sizeof *vacancies);
        if (!vacancies) return;
        slab->vacancies = vacancies;
        while (slab->vacancy_count < rows) vacancies[slab->vacancy_count++] = (struct slab_vacancy){0};
    }
    slab->free = NULL;
    for (uint32_t row = rows; row-- > 0;)
        if (!slab_row_is_vacant(slab, row)) sort_out_row(slab, row, age_if_free);
    find_first_vacant(slab, 0);
    for (uint32_t block = 0, row = 0; block < slab->block_count; row += slab->blocks[block++].rows)
        discard_vacant_rows(slab, heap, block, row);
}

void slab_close(struct slab *slab, struct heap *heap) {
    for (uint32_t row = 0; row < slab->vacancy_count; row++)
        if (slab->vacancies[row].discarded) heap->bytes += row_size(slab);
    heap_free(heap, slab->vacancies, slab->vacancy_count * sizeof *slab->vacancies);
    for (uint32_t i = 0; i < slab->block_count; i++)
        heap_free_wide(heap, slab->blocks[i].records, block_size(slab, slab->blocks[i].rows));
    heap_free(heap, slab->rows, slab->row_count * sizeof *slab->rows);
    *slab = (struct slab){.record_size = slab->record_size};
}
