/* Staging rows through a table of their columns: by byte shuffles if they are close together. */
#include "table.h"

/* Writes the order of one element: the numbers of its bytes, from `first`. */
static void write_order(uint8_t *order, uint64_t first, size_t size) {
    const uint8_t numbers[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    uint64_t word;
    memcpy(&word, numbers, sizeof word);
    word += first * UINT64_C(0x0101010101010101);
    wick_copy_element(order, &word, size);
}

/* Fills in one piece of a shuffle, from the column `first`. Fails if two reads cannot reach it all.
 * No read passes `last_start`, so that it stays within the row. */
static bool make_piece(const wick_column_pointers *pointers, size_t first, uint64_t last_start,
                       const void *padding, wick_shuffle *shuffle, size_t piece) {
    const size_t size = pointers->size,
                 count = (size_t)WICK_PIECE_BYTES >> wick_log2((ptrdiff_t)size);
    uint64_t low = WICK_NO_OFFSET, high = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t offset = wick_offset_at(pointers, first + i);
        low = offset < low ? offset : low;
        high = offset != WICK_NO_OFFSET && offset > high ? offset : high;
    }
    const uint64_t starts[2] = {low < last_start ? low : last_start,
                                high + size > WICK_PIECE_BYTES ? high + size - WICK_PIECE_BYTES
                                                               : 0};
    for (size_t i = 0; i < count; i++) {
        const uint64_t offset = wick_offset_at(pointers, first + i);
        const size_t at = piece * WICK_PIECE_BYTES + i * size;
        const int order = offset - starts[0] >= WICK_PIECE_BYTES;
        if (offset == WICK_NO_OFFSET) {
            if (padding)
                wick_copy_element(shuffle->padding + at, padding, size);
            continue;
        }
        if (offset - starts[order] >= WICK_PIECE_BYTES)
            return false;
        write_order(shuffle->orders[order] + at, offset - starts[order], size);
        shuffle->orders_used |= order << 1;
    }
    shuffle->starts[0][piece] = starts[0];
    shuffle->starts[1][piece] = starts[1];
    return true;
}

static size_t count_shuffles(const wick_column_pointers *pointers) {
    return (size_t)wick_pieces((ptrdiff_t)(pointers->count * pointers->size), WICK_SHUFFLE_BYTES);
}

bool wick_make_shuffles(const wick_indexed_tile *tile, const wick_table_entry *entry) {
    const wick_column_pointers *pointers = &entry->columns;
    const uint64_t row_bytes = wick_dense_bytes(tile->schedule, entry->access, entry->slot);
    const void *padding = (const void *)(uintptr_t)tile->walk.pads[entry->access];
    const size_t per_piece = WICK_PIECE_BYTES / pointers->size;
    for (size_t piece = 0; piece < 2 * count_shuffles(pointers); piece++) {
        wick_shuffle *shuffle = (wick_shuffle *)entry->data + piece / 2;
        if (piece % 2 == 0) {
            memset(shuffle->orders, WICK_NO_BYTE, sizeof shuffle->orders);
            memset(shuffle->padding, 0, sizeof shuffle->padding);
            shuffle->orders_used = 1;
        }
        if (!make_piece(pointers, piece * per_piece, row_bytes - WICK_PIECE_BYTES, padding, shuffle,
                        piece % 2))
            return false;
    }
    return true;
}

__attribute__((always_inline)) static inline void
gather(const wick_column_pointers *pointers, char *to, uint64_t row, uint64_t pad, size_t size) {
    const wick_word *offset = pointers->first;
    const size_t count = pointers->count, stride = pointers->stride;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++, offset += stride) {
        const uint64_t from = pad && offset->u64 == WICK_NO_OFFSET ? pad : row + offset->u64;
        memcpy(to + i * size, (const void *)(uintptr_t)from, size);
    }
}

static void gather_row(const wick_column_pointers *pointers, char *to, uint64_t row, uint64_t pad) {
    if (pointers->size == 4 && !pad)
        gather(pointers, to, row, 0, 4);
    else if (pointers->size == 4)
        gather(pointers, to, row, pad, 4);
    else if (pointers->size == 8)
        gather(pointers, to, row, pad, 8);
    else if (pointers->size == 2)
        gather(pointers, to, row, pad, 2);
    else
        gather(pointers, to, row, pad, 1);
}

void wick_stage_tabulated(const wick_indexed_tile *tile, const wick_table_entry *entry) {
    const wick_indexed_schedule *s = tile->schedule;
    const wick_column_pointers pointers = entry->columns;
    const uint64_t origin = tile->walk.origins[entry->access], *sources = entry->sources;
    const size_t count = entry->source_count;
    if (entry->kind == WICK_ENTRY_SHUFFLED) {
        const uint64_t ahead = (uint64_t)s->axes.at[s->order[0]].strides[entry->access] *
                               (uint64_t)s->blocks[s->order[0]];
        s->leaves->shuffle(
            &(wick_shuffled_rows){entry->stage, s->pitch, origin, ahead, sources, count},
            entry->data, count_shuffles(&pointers));
        return;
    }
    const uint64_t bytes = entry->slot < 0 ? 0 : wick_dense_bytes(s, entry->access, entry->slot);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && wick_is_worth_fetching(bytes, tile->columns))
            wick_prefetch_bytes(origin + sources[i + 1], bytes);
        gather_row(&pointers, entry->stage + i * s->pitch, origin + sources[i],
                   tile->walk.pads[entry->access]);
    }
}
