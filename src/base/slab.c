#include "base/slab.h"

static size_t row_size(const struct slab *slab) {
    return SLAB_ROW * slab->record_size;
}

/* Growing by an eighth keeps the unused part small and the number of blocks logarithmic. */
static bool add_block(struct slab *slab, struct heap *heap) {
    if (slab->block_count == SLAB_BLOCKS) return false;
    uint32_t rows = slab->row_count / 8 + 1;
    if (slab->row_count * row_size(slab) >= (2U << 20)) {
        size_t wide = (rows * row_size(slab) >> 22) + 1;
        rows = (uint32_t)((wide << 22) / row_size(slab));
    }
    char *records = heap_take_wide(heap, rows * row_size(slab));
    if (!records) return false;
    char **table = heap_resize(heap, slab->rows, slab->row_count * sizeof *table,
                               (slab->row_count + rows) * sizeof *table);
    if (!table) {
        heap_free_wide(heap, records, rows * row_size(slab));
        return false;
    }
    slab->rows = table;
    for (uint32_t i = 0; i < rows; i++) table[slab->row_count++] = records + i * row_size(slab);
    slab->blocks[slab->block_count].records = records;
    slab->blocks[slab->block_count++].rows = rows;
    return true;
}

void *slab_take_new(struct slab *slab, struct heap *heap) {
    if (slab->count == slab->row_count * SLAB_ROW && !add_block(slab, heap)) return NULL;
    return slab_at(slab, slab->count++);
}

void slab_close(struct slab *slab, struct heap *heap) {
    for (uint32_t i = 0; i < slab->block_count; i++)
        heap_free_wide(heap, slab->blocks[i].records, slab->blocks[i].rows * row_size(slab));
    heap_free(heap, slab->rows, slab->row_count * sizeof *slab->rows);
    *slab = (struct slab){.record_size = slab->record_size};
}
