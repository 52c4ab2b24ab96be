/* Tables of where a block of columns lies in its source rows, and staging rows through them. */
#include "table.h"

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

/* Whether two sites lie at the same distance in every tile, and have the same padding. */
static bool move_together(const wick_indexed_schedule *s, int one, int other) {
    const wick_site *a = &s->nest->sites[one], *b = &s->nest->sites[other];
    bool together = a->operand == b->operand && !a->is_padded && !b->is_padded;
    for (int axis = 0; together && axis < s->rank; axis++)
        together = s->axes[axis].steps[one] == s->axes[axis].steps[other];
    return together || one == other;
}

/* Whether a cell's columns are those of a leader, from `lag` on. If so, the leader gains the ones
 * that it lacks. So the taps of a sliding window share one staged row. */
static bool follows(wick_column_cells *leader, const wick_column_cells *own, size_t lag) {
    for (size_t i = 0; i < own->count && i + lag < leader->count; i++)
        if (wick_offset_at(own, i) != wick_offset_at(leader, i + lag))
            return false;
    for (; leader->count < own->count + lag; leader->count++)
        leader->first[leader->count * leader->stride].u64 =
            wick_offset_at(own, leader->count - lag);
    return true;
}

static void find_leader(const wick_indexed_schedule *s, wick_table_entry *entries, size_t cell) {
    wick_table_entry *own = &entries[cell];
    for (own->leader = 1; own->leader < cell; own->leader++) {
        wick_table_entry *other = &entries[own->leader];
        if (other->leader != own->leader || other->kind != own->kind || other->slot != own->slot ||
            !move_together(s, own->site, other->site))
            continue;
        for (size_t lag = 0; lag <= s->most_lag && lag < own->columns.count; lag++) {
            own->shift = lag * own->columns.size;
            if (own->kind == WICK_ENTRY_MOVED || follows(&other->columns, &own->columns, lag))
                return;
        }
    }
    own->shift = 0;
}

/* Turns the addresses of a site's columns into offsets. Returns whether they are adjacent. */
static bool make_offsets(const wick_indexed_tile *tile, const wick_column_cells *cells, int site) {
    const uint64_t pad = tile->walk.pads[site], origin = tile->walk.origins[site];
    bool is_adjacent = true;
    for (size_t i = 0; i < cells->count; i++) {
        uint64_t *at = &cells->first[i * cells->stride].u64;
        *at = pad && *at == pad ? WICK_NO_OFFSET : *at - origin;
        is_adjacent &= *at != WICK_NO_OFFSET && *at == cells->first->u64 + i * cells->size;
    }
    return is_adjacent;
}

static void tabulate_cell(const wick_indexed_tile *tile, wick_table_entry *entry) {
    const wick_column_cells *cells = &entry->columns;
    if (entry->site < 0) {
        entry->kind = WICK_ENTRY_VALUES;
        memset(entry->data, 0, tile->schedule->pitch);
        for (size_t i = 0; i < cells->count; i++)
            wick_copy_element((char *)entry->data + i * cells->size,
                              cells->first + i * cells->stride, cells->size);
    } else if (make_offsets(tile, cells, entry->site) && !tile->schedule->stages_all) {
        entry->shift = cells->first->u64;
    } else {
        entry->kind = WICK_ENTRY_SCATTERED;
    }
}

static void fill_entry(const wick_indexed_tile *tile, wick_table *table, size_t cell) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t number = wick_feed_of(s, cell);
    const wick_feed *feed = &s->nest->feeds[number];
    wick_table_entry *entry = &table->entries[cell];
    *entry =
        (wick_table_entry){.kind = feed->site < 0 ? WICK_ENTRY_VALUE : WICK_ENTRY_IN_PLACE,
                           .site = feed->site,
                           .slot = feed->slot,
                           .columns = {NULL, s->cells, (size_t)tile->columns, (size_t)feed->size},
                           .data = (char *)table + entries_bytes(s) + cell * data_bytes(s)};
    if (s->supplies[number] == WICK_SUPPLY_MOVED)
        entry->kind = WICK_ENTRY_MOVED;
    if (s->supplies[number] == WICK_SUPPLY_TABULATED) {
        entry->columns.first = (wick_word *)(tile->workspace + s->columns_at) + cell;
        tabulate_cell(tile, entry);
    }
    if (entry->kind >= WICK_ENTRY_MOVED)
        find_leader(s, table->entries, cell);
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
    for (size_t cell = 1; cell < s->cells; cell++)
        fill_entry(tile, table, cell);
    for (size_t cell = 1; cell < s->cells; cell++) {
        wick_table_entry *entry = &table->entries[cell];
        if (entry->kind == WICK_ENTRY_SCATTERED && entry->leader == cell &&
            wick_can_shuffle(s, &s->axes[0], &s->nest->feeds[wick_feed_of(s, cell)]) &&
            wick_make_picks(tile, entry))
            entry->kind = WICK_ENTRY_SHUFFLED;
    }
    table->column = column;
    return true;
}
