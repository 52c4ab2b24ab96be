/* Staging a tile's rows. Each is staged once, however many pointers lead to it; and a tile that is
 * the last one moved along steady axes keeps its pointers, and stages only what has moved. */
#include "table.h"

static bool is_staged(const wick_table_entry *entry) {
    return entry->kind >= WICK_ENTRY_MOVED;
}

/* Where a source is, or belongs, in a leader's list. Offsets are signed. */
static size_t find_source(const wick_table_entry *leader, uint64_t offset) {
    size_t low = 0, high = leader->source_count;
    if (high == 0 || (int64_t)leader->sources[high - 1] < (int64_t)offset)
        return high;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if ((int64_t)leader->sources[middle] < (int64_t)offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_source(wick_table_entry *leader, uint64_t offset) {
    const size_t place = find_source(leader, offset), later = leader->source_count - place;
    if (later > 0 && leader->sources[place] == offset)
        return;
    if (later > 0)
        memmove(&leader->sources[place + 1], &leader->sources[place], later * sizeof offset);
    leader->sources[place] = offset;
    leader->source_count++;
}

/* Lists the rows that a leader stages, and aims its followers' pointers at where they will be. */
static void gather_sources(const wick_indexed_tile *tile, wick_table_entry *entries, size_t first,
                           wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_table_entry *leader = &entries[first];
    const uint64_t origin = tile->walk.origins[leader->access],
                   pad = tile->walk.pads[leader->access];
    const wick_word *end = pointers + (size_t)tile->rows * s->pointers;
    leader->source_count = 0;
    for (int is_listed = 0; is_listed < 2; is_listed++) {
        for (wick_word *row = pointers; row < end; row += s->pointers) {
            for (size_t pointer = first; pointer < s->pointers; pointer++) {
                if (entries[pointer].leader != first || (pad && row[pointer].u64 == pad))
                    continue;
                const uint64_t offset = row[pointer].u64 - origin;
                if (is_listed)
                    row[pointer].u64 = (uintptr_t)leader->stage +
                                       find_source(leader, offset) * s->pitch +
                                       entries[pointer].shift;
                else
                    add_source(leader, offset);
            }
        }
    }
}

static void shift_pointer(const wick_indexed_tile *tile, wick_word *pointer, int access,
                          uint64_t shift) {
    const size_t stride = tile->schedule->pointers;
    const uint64_t pad = tile->walk.pads[access];
    for (int64_t left = tile->rows; left > 0; left--, pointer += stride)
        pointer->u64 += pad && pointer->u64 == pad ? 0 : shift;
}

static void prepare_pointers(const wick_indexed_tile *tile, wick_table *table,
                             wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    size_t staged = 0;
    for (size_t pointer = 1; pointer < s->pointers; pointer++) {
        wick_table_entry *entry = &table->entries[pointer];
        for (size_t row = 0; entry->kind == WICK_ENTRY_VALUES && row < (size_t)tile->rows; row++)
            pointers[row * s->pointers + pointer].u64 = (uintptr_t)entry->data;
        if (entry->kind == WICK_ENTRY_IN_PLACE && entry->shift)
            shift_pointer(tile, &pointers[pointer], entry->access, entry->shift);
        if (is_staged(entry) && entry->leader == pointer) {
            entry->sources = (uint64_t *)(tile->workspace + s->sources_at) + staged;
            entry->stage = tile->workspace + s->stage_at + staged * s->pitch;
            gather_sources(tile, table->entries, pointer, pointers);
            staged += entry->source_count;
        }
    }
}

/* Evenly spaced rows move together, so that adjacent ones are transposed. */
static void move_sources(const wick_indexed_tile *tile, const wick_table_entry *leader) {
    const wick_indexed_schedule *s = tile->schedule;
    const uint64_t *sources = leader->sources, origin = tile->walk.origins[leader->access];
    for (size_t first = 0, end = 1; first < leader->source_count; first = end++) {
        const uint64_t pitch = end < leader->source_count ? sources[end] - sources[first] : 0;
        while (end < leader->source_count && sources[end] - sources[end - 1] == pitch)
            end++;
        const wick_grid to = {leader->stage + first * s->pitch, (ptrdiff_t)s->pitch,
                              (ptrdiff_t)leader->columns.size};
        const wick_grid from = {(char *)(uintptr_t)(origin + sources[first]), (ptrdiff_t)pitch,
                                s->axes.at[0].strides[leader->access]};
        wick_move_grid(tile->plan->context->movers, (ptrdiff_t)leader->columns.size, to, from,
                       (ptrdiff_t)(end - first), tile->columns);
    }
}

static bool follows_last_tile(const wick_indexed_tile *tile, const wick_table *table) {
    const wick_indexed_schedule *s = tile->schedule;
    bool follows = table->rows == tile->rows;
    for (int axis = 0; follows && axis < s->axes.rank; axis++)
        follows = table->corner[axis] == tile->corner[axis] || wick_is_steady(s, &s->axes.at[axis]);
    return follows;
}

bool wick_stage_tile(wick_indexed_tile *tile, wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_table *table = wick_table_of(s, tile->workspace);
    const uint64_t *origins = tile->walk.origins;
    if (!wick_tabulate(tile))
        return false;
    const bool follows = follows_last_tile(tile, table);
    if (follows) {
        shift_pointer(tile, pointers, 0, origins[0] - table->origins[0]);
    } else {
        table->rows = 0;
        if (!wick_locate_rows(tile, pointers))
            return false;
        prepare_pointers(tile, table, pointers);
    }
    const bool keeps_rows = follows && table->corner[0] == tile->corner[0];
    for (size_t pointer = 1; pointer < s->pointers; pointer++) {
        const wick_table_entry *entry = &table->entries[pointer];
        if (entry->kind < WICK_ENTRY_IN_PLACE ||
            (keeps_rows && origins[entry->access] == table->origins[entry->access]))
            continue;
        if (entry->kind == WICK_ENTRY_IN_PLACE && follows)
            shift_pointer(tile, &pointers[pointer], entry->access,
                          origins[entry->access] - table->origins[entry->access]);
        else if (is_staged(entry) && entry->leader == pointer)
            (entry->kind == WICK_ENTRY_MOVED ? move_sources : wick_stage_tabulated)(tile, entry);
    }
    table->rows = tile->rows;
    memcpy(table->corner, tile->corner, sizeof table->corner);
    memcpy(table->origins, origins, (size_t)s->nest->access_count * sizeof *origins);
    return true;
}
