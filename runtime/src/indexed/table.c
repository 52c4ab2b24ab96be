/* Tables of where a block of columns lies in its source rows, and staging rows through them. */
#include <string.h>

#include "tiles.h"

static size_t entries_bytes(const wick_indexed_schedule *s) {
    const size_t bytes = sizeof(wick_table) + s->cells * sizeof(wick_table_entry);
    return (bytes + WICK_LINE_BYTES - 1) & -(size_t)WICK_LINE_BYTES;
}

/* Room for a cell's picks is more than enough for its values. */
static size_t data_bytes(const wick_indexed_schedule *s) {
    return s->pitch / WICK_PICK_BYTES * sizeof(wick_pick);
}

size_t wick_table_bytes(const wick_indexed_schedule *s) {
    return entries_bytes(s) + s->cells * data_bytes(s);
}

static uint64_t row_bytes(const wick_indexed_schedule *s, const wick_feed *feed) {
    return (uint64_t)wick_site_size(s, feed->site, feed->slot) * (uint64_t)feed->size;
}

bool wick_can_shuffle(const wick_indexed_schedule *s, const wick_loop_axis *axis,
                      const wick_feed *feed) {
    return feed->slot >= 0 && axis->steps[feed->site] == 0 &&
           s->strides[s->nest->sites[feed->site].operand][feed->slot] == (uint64_t)feed->size &&
           row_bytes(s, feed) >= WICK_PIECE_BYTES;
}

/* One cell of each column. */
typedef struct column_cells {
    wick_word *first;
    size_t stride, count, size;
} column_cells;

static column_cells cells_of(const wick_indexed_tile *tile, size_t cell) {
    const wick_indexed_schedule *s = tile->schedule;
    return (column_cells){(wick_word *)(tile->workspace + s->columns_at) + cell, s->cells,
                          (size_t)tile->columns,
                          (size_t)s->nest->feeds[wick_feed_of(s, cell)].size};
}

static uint64_t offset_at(const column_cells *cells, size_t column) {
    return column < cells->count ? cells->first[column * cells->stride].u64 : WICK_NO_OFFSET;
}

static inline void copy_element(void *to, const void *from, size_t size) {
    switch (size) {
    case 1: memcpy(to, from, 1); break;
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    default: memcpy(to, from, 8);
    }
}

/* Writes the order of one element: the numbers of its bytes, from `first`. */
static void write_order(uint8_t *order, uint64_t first, size_t size) {
    const uint8_t numbers[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    uint64_t word;
    memcpy(&word, numbers, sizeof word);
    word += first * UINT64_C(0x0101010101010101);
    copy_element(order, &word, size);
}

/* Fills in one piece of a pick, from the column `first`. Fails if two loads cannot reach it all. No
 * load passes `last_start`, so that it stays within the row. */
static bool make_piece(const column_cells *cells, size_t first, uint64_t last_start,
                       const void *padding, wick_pick *pick, size_t piece) {
    const size_t size = cells->size, count = (size_t)WICK_PIECE_BYTES >> wick_log2((ptrdiff_t)size);
    uint64_t low = WICK_NO_OFFSET, high = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t offset = offset_at(cells, first + i);
        low = offset < low ? offset : low;
        high = offset != WICK_NO_OFFSET && offset > high ? offset : high;
    }
    const uint64_t starts[2] = {low < last_start ? low : last_start,
                                high + size > WICK_PIECE_BYTES ? high + size - WICK_PIECE_BYTES
                                                               : 0};
    for (size_t i = 0; i < count; i++) {
        const uint64_t offset = offset_at(cells, first + i);
        const size_t at = piece * WICK_PIECE_BYTES + i * size;
        const int order = offset - starts[0] >= WICK_PIECE_BYTES;
        if (offset == WICK_NO_OFFSET) {
            if (padding)
                copy_element(pick->padding + at, padding, size);
            continue;
        }
        if (offset - starts[order] >= WICK_PIECE_BYTES)
            return false;
        write_order(pick->orders[order] + at, offset - starts[order], size);
        pick->orders_used |= order << 1;
    }
    pick->starts[0][piece] = starts[0];
    pick->starts[1][piece] = starts[1];
    return true;
}

static size_t count_picks(const column_cells *cells) {
    return (cells->count * cells->size - 1) / WICK_PICK_BYTES + 1;
}

static bool make_picks(const column_cells *cells, uint64_t row_bytes, const void *padding,
                       wick_pick *picks) {
    const size_t per_piece = WICK_PIECE_BYTES / cells->size;
    for (size_t piece = 0; piece < 2 * count_picks(cells); piece++) {
        wick_pick *pick = &picks[piece / 2];
        if (piece % 2 == 0) {
            memset(pick->orders, WICK_NO_BYTE, sizeof pick->orders);
            memset(pick->padding, 0, sizeof pick->padding);
            pick->orders_used = 1;
        }
        if (!make_piece(cells, piece * per_piece, row_bytes - WICK_PIECE_BYTES, padding, pick,
                        piece % 2))
            return false;
    }
    return true;
}

static void fill_entry(const wick_indexed_tile *tile, size_t cell, wick_table_entry *entry) {
    const wick_indexed_schedule *s = tile->schedule;
    const wick_feed *feed = &s->nest->feeds[wick_feed_of(s, cell)];
    const column_cells cells = cells_of(tile, cell);
    if (feed->site < 0) {
        entry->kind = WICK_ENTRY_VALUES;
        for (size_t i = 0; i < cells.count; i++)
            copy_element((char *)entry->data + i * cells.size, cells.first + i * cells.stride,
                         cells.size);
        return;
    }
    const uint64_t pad = tile->walk.pads[feed->site], origin = tile->walk.origins[feed->site];
    bool is_adjacent = true;
    for (size_t i = 0; i < cells.count; i++) {
        uint64_t *at = &cells.first[i * cells.stride].u64;
        *at = pad && *at == pad ? WICK_NO_OFFSET : *at - origin;
        is_adjacent &= *at != WICK_NO_OFFSET && *at == cells.first->u64 + i * cells.size;
    }
    entry->kind =
        is_adjacent ? WICK_ENTRY_ADJACENT
        : wick_can_shuffle(s, &s->axes[0], feed) &&
                make_picks(&cells, row_bytes(s, feed), (const void *)(uintptr_t)pad, entry->data)
            ? WICK_ENTRY_SHUFFLED
            : WICK_ENTRY_SCATTERED;
}

bool wick_tabulate(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_table *table = (wick_table *)(tile->workspace + s->table_at);
    wick_walk *walk = &tile->walk;
    if (table->column == tile->column)
        return true;
    table->column = -1;
    walk->along = UINT64_MAX;
    walk->others = 0;
    walk->count = tile->columns;
    walk->loop = s->axes[0].loop;
    walk->steps = s->axes[0].steps;
    if (!s->nest->locate(walk, (wick_word *)(tile->workspace + s->columns_at)))
        return false;
    for (size_t cell = 1; cell < s->cells; cell++) {
        table->entries[cell].data = (char *)table + entries_bytes(s) + cell * data_bytes(s);
        if (s->supplies[wick_feed_of(s, cell)] == WICK_SUPPLY_TABULATED)
            fill_entry(tile, cell, &table->entries[cell]);
    }
    table->column = tile->column;
    return true;
}

__attribute__((always_inline)) static inline void gather(const column_cells *cells, char *to,
                                                         uint64_t row, uint64_t pad, size_t size) {
    const wick_word *offset = cells->first;
    const size_t count = cells->count, stride = cells->stride;
    for (size_t i = 0; i < count; i++, offset += stride)
        memcpy(to + i * size,
               (const void *)(uintptr_t)(offset->u64 == WICK_NO_OFFSET ? pad : row + offset->u64),
               size);
}

void wick_stage_tabulated(const wick_indexed_tile *tile, size_t cell, char *to,
                          const uint64_t *rows, size_t count) {
    const wick_indexed_schedule *s = tile->schedule;
    const wick_table_entry *entry = &((wick_table *)(tile->workspace + s->table_at))->entries[cell];
    const column_cells cells = cells_of(tile, cell);
    if (entry->kind == WICK_ENTRY_SHUFFLED) {
        s->leaves->pick(to, s->pitch, rows, count, entry->data, count_picks(&cells));
        return;
    }
    const uint64_t pad = tile->walk.pads[s->nest->feeds[wick_feed_of(s, cell)].site];
    for (size_t i = 0; i < count; i++, to += s->pitch) {
        switch (cells.size) {
        case 1: gather(&cells, to, rows[i], pad, 1); break;
        case 2: gather(&cells, to, rows[i], pad, 2); break;
        case 4: gather(&cells, to, rows[i], pad, 4); break;
        default: gather(&cells, to, rows[i], pad, 8);
        }
    }
}
