/* Tables of where a block of columns lies in its source rows, and staging rows through them. */
#include <string.h>

#include "tiles.h"

#define NO_OFFSET (UINT64_C(1) << 63) /* of a column that is padding */

static size_t entries_bytes(const wick_indexed_schedule *s) {
    const size_t bytes = sizeof(wick_table) + s->cells * sizeof(wick_table_entry);
    return (bytes + WICK_LINE_BYTES - 1) & -(size_t)WICK_LINE_BYTES;
}

/* Room for a cell's picks is more than enough for its values. */
static size_t data_bytes(const wick_indexed_schedule *s) {
    return s->is_tabulated ? s->pitch / WICK_PICK_BYTES * sizeof(wick_pick) : 0;
}

size_t wick_table_bytes(const wick_indexed_schedule *s) {
    return entries_bytes(s) + s->cells * data_bytes(s);
}

/* One cell of each column. */
typedef struct column_cells {
    wick_word *first;
    size_t stride, count, size;
} column_cells;

static column_cells cells_of(const wick_indexed_tile *tile, size_t cell, int size) {
    const wick_indexed_schedule *s = tile->schedule;
    return (column_cells){(wick_word *)(tile->workspace + s->columns_at) + cell, s->cells,
                          (size_t)tile->columns, (size_t)size};
}

static uint64_t offset_at(const column_cells *cells, size_t column) {
    return column < cells->count ? cells->first[column * cells->stride].u64 : NO_OFFSET;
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
    uint64_t low = NO_OFFSET, high = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t offset = offset_at(cells, first + i);
        low = offset < low ? offset : low;
        high = offset != NO_OFFSET && offset > high ? offset : high;
    }
    const uint64_t starts[2] = {low < last_start ? low : last_start,
                                high + size > WICK_PIECE_BYTES ? high + size - WICK_PIECE_BYTES
                                                               : 0};
    for (size_t i = 0; i < count; i++) {
        const uint64_t offset = offset_at(cells, first + i);
        const size_t at = piece * WICK_PIECE_BYTES + i * size;
        const int order = offset - starts[0] >= WICK_PIECE_BYTES;
        if (offset == NO_OFFSET) {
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

/* Whether two sites lie at the same distance in every tile, and have the same padding. */
static bool move_together(const wick_indexed_schedule *s, int one, int other) {
    const wick_site *a = &s->nest->sites[one], *b = &s->nest->sites[other];
    bool together = a->operand == b->operand && !a->is_padded && !b->is_padded;
    for (int axis = 0; together && axis < s->rank; axis++)
        together = s->axes[axis].steps[one] == s->axes[axis].steps[other];
    return together || one == other;
}

static size_t find_leader(const wick_indexed_tile *tile, const wick_table_entry *entries,
                          size_t cell) {
    const wick_table_entry *own = &entries[cell];
    const column_cells cells = cells_of(tile, cell, own->size);
    const bool is_moved = own->kind == WICK_ENTRY_MOVED;
    for (size_t earlier = 1; earlier < cell; earlier++) {
        const wick_table_entry *other = &entries[earlier];
        bool matches = other->leader == earlier && (other->kind == WICK_ENTRY_MOVED) == is_moved &&
                       other->slot == own->slot &&
                       move_together(tile->schedule, own->site, other->site);
        const column_cells others = cells_of(tile, earlier, own->size);
        for (size_t i = 0; matches && !is_moved && i < cells.count; i++)
            matches = offset_at(&cells, i) == offset_at(&others, i);
        if (matches)
            return earlier;
    }
    return cell;
}

/* Turns the addresses of a site's columns into offsets. Returns whether they are adjacent. */
static bool make_offsets(const wick_indexed_tile *tile, const column_cells *cells, int site) {
    const uint64_t pad = tile->walk.pads[site], origin = tile->walk.origins[site];
    bool is_adjacent = true;
    for (size_t i = 0; i < cells->count; i++) {
        uint64_t *at = &cells->first[i * cells->stride].u64;
        *at = pad && *at == pad ? NO_OFFSET : *at - origin;
        is_adjacent &= *at != NO_OFFSET && *at == cells->first->u64 + i * cells->size;
    }
    return is_adjacent;
}

static void tabulate_cell(const wick_indexed_tile *tile, const wick_feed *feed,
                          wick_table_entry *entries, size_t cell) {
    const wick_indexed_schedule *s = tile->schedule;
    const column_cells cells = cells_of(tile, cell, feed->size);
    wick_table_entry *entry = &entries[cell];
    if (feed->site < 0) {
        entry->kind = WICK_ENTRY_VALUES;
        memset(entry->data, 0, s->pitch);
        for (size_t i = 0; i < cells.count; i++)
            copy_element((char *)entry->data + i * cells.size, cells.first + i * cells.stride,
                         cells.size);
    } else if (make_offsets(tile, &cells, feed->site) && !s->stages_all) {
        entry->shift = cells.first->u64;
    } else {
        entry->kind = WICK_ENTRY_SCATTERED;
        entry->leader = find_leader(tile, entries, cell);
        const void *padding = (const void *)(uintptr_t)tile->walk.pads[feed->site];
        if (entry->leader == cell && wick_can_shuffle(s, &s->axes[0], feed) &&
            make_picks(&cells, wick_dense_bytes(s, feed->site, feed->slot), padding, entry->data))
            entry->kind = WICK_ENTRY_SHUFFLED;
    }
}

static bool locate_columns(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_walk *walk = &tile->walk;
    walk->along = UINT64_MAX;
    walk->others = 0;
    walk->count = tile->columns;
    walk->loop = s->axes[0].loop;
    walk->steps = s->axes[0].steps;
    return s->nest->locate(walk, (wick_word *)(tile->workspace + s->columns_at));
}

bool wick_tabulate(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_table *table = wick_table_of(s, tile->workspace);
    const int64_t column = s->is_tabulated ? tile->corner[0] : 0;
    if (table->column == column)
        return true;
    table->column = -1;
    table->rows = 0;
    if (s->is_tabulated && !locate_columns(tile))
        return false;
    for (size_t cell = 1; cell < s->cells; cell++) {
        const size_t number = wick_feed_of(s, cell);
        const wick_feed *feed = &s->nest->feeds[number];
        wick_table_entry *entry = &table->entries[cell];
        *entry =
            (wick_table_entry){.kind = feed->site < 0 ? WICK_ENTRY_VALUE : WICK_ENTRY_IN_PLACE,
                               .site = feed->site,
                               .size = feed->size,
                               .slot = feed->slot,
                               .data = (char *)table + entries_bytes(s) + cell * data_bytes(s)};
        if (s->supplies[number] == WICK_SUPPLY_TABULATED)
            tabulate_cell(tile, feed, table->entries, cell);
        if (s->supplies[number] == WICK_SUPPLY_MOVED) {
            entry->kind = WICK_ENTRY_MOVED;
            entry->leader = find_leader(tile, table->entries, cell);
        }
    }
    table->column = column;
    return true;
}

__attribute__((always_inline)) static inline void gather(const column_cells *cells, char *to,
                                                         uint64_t row, uint64_t pad, size_t size) {
    const wick_word *offset = cells->first;
    const size_t count = cells->count, stride = cells->stride;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++, offset += stride) {
        const uint64_t from = pad && offset->u64 == NO_OFFSET ? pad : row + offset->u64;
        memcpy(to + i * size, (const void *)(uintptr_t)from, size);
    }
}

static void gather_row(const column_cells *cells, char *to, uint64_t row, uint64_t pad) {
    if (cells->size == 4 && !pad)
        gather(cells, to, row, 0, 4);
    else if (cells->size == 4)
        gather(cells, to, row, pad, 4);
    else if (cells->size == 8)
        gather(cells, to, row, pad, 8);
    else if (cells->size == 2)
        gather(cells, to, row, pad, 2);
    else
        gather(cells, to, row, pad, 1);
}

void wick_stage_tabulated(const wick_indexed_tile *tile, const wick_table_entry *entry) {
    const wick_indexed_schedule *s = tile->schedule;
    const column_cells cells = cells_of(tile, entry->leader, entry->size);
    const uint64_t origin = tile->walk.origins[entry->site], *sources = entry->sources;
    const size_t count = entry->source_count;
    if (entry->kind == WICK_ENTRY_SHUFFLED) {
        const uint64_t ahead =
            s->axes[s->order[0]].steps[entry->site] * (uint64_t)s->axes[s->order[0]].block;
        s->leaves->pick(&(wick_picking){entry->stage, s->pitch, origin, ahead, sources, count},
                        entry->data, count_picks(&cells));
        return;
    }
    const uint64_t bytes = entry->slot < 0 ? 0 : wick_dense_bytes(s, entry->site, entry->slot);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && wick_is_worth_fetching(bytes, tile->columns))
            wick_prefetch_bytes(origin + sources[i + 1], bytes);
        gather_row(&cells, entry->stage + i * s->pitch, origin + sources[i],
                   tile->walk.pads[entry->site]);
    }
}
