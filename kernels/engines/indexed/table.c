/* Tables of where a block of columns lies in its source rows, and staging rows through them. */
#include "table.h"

static size_t entries_bytes(const wick_indexed_schedule *s) {
    const size_t bytes = sizeof(wick_table) + s->pointers * sizeof(wick_table_entry);
    return (size_t)wick_round_up((ptrdiff_t)bytes, WICK_LINE_BYTES);
}

/* Room for a pointer's shuffles is more than enough for its values. */
static size_t data_bytes(const wick_indexed_schedule *s) {
    return s->is_tabulated ? s->pitch / WICK_SHUFFLE_BYTES * sizeof(wick_shuffle) : 0;
}

size_t wick_table_bytes(const wick_indexed_schedule *s) {
    return entries_bytes(s) + s->pointers * data_bytes(s);
}

/* Whether two accesses lie at the same distance in every tile, and have the same padding. */
static bool move_together(const wick_indexed_schedule *s, int one, int other) {
    const wick_element_access *a = &s->nest->accesses[one], *b = &s->nest->accesses[other];
    bool together = a->operand == b->operand && !a->is_padded && !b->is_padded;
    for (int axis = 0; together && axis < s->axes.rank; axis++)
        together = s->axes.at[axis].strides[one] == s->axes.at[axis].strides[other];
    return together || one == other;
}

/* Whether a pointer's columns are those of a leader, from `lag` on. If so, the leader gains the
 * ones that it lacks. So the taps of a sliding window share one staged row. */
static bool follows(wick_column_pointers *leader, const wick_column_pointers *own, size_t lag) {
    for (size_t i = 0; i < own->count && i + lag < leader->count; i++)
        if (wick_offset_at(own, i) != wick_offset_at(leader, i + lag))
            return false;
    for (; leader->count < own->count + lag; leader->count++)
        leader->first[leader->count * leader->stride].u64 =
            wick_offset_at(own, leader->count - lag);
    return true;
}

static void find_leader(const wick_indexed_schedule *s, wick_table_entry *entries, size_t pointer) {
    wick_table_entry *own = &entries[pointer];
    for (own->leader = 1; own->leader < pointer; own->leader++) {
        wick_table_entry *other = &entries[own->leader];
        if (other->leader != own->leader || other->kind != own->kind || other->slot != own->slot ||
            !move_together(s, own->access, other->access))
            continue;
        for (size_t lag = 0; lag <= s->most_lag && lag < own->columns.count; lag++) {
            own->shift = lag * own->columns.size;
            if (own->kind == WICK_ENTRY_MOVED || follows(&other->columns, &own->columns, lag))
                return;
        }
    }
    own->shift = 0;
}

/* Turns the addresses of an access's columns into offsets. Returns whether they are adjacent. */
static bool make_offsets(const wick_indexed_tile *tile, const wick_column_pointers *pointers,
                         int access) {
    const uint64_t pad = tile->walk.pads[access], origin = tile->walk.origins[access];
    bool is_adjacent = true;
    for (size_t i = 0; i < pointers->count; i++) {
        uint64_t *at = &pointers->first[i * pointers->stride].u64;
        *at = pad && *at == pad ? WICK_NO_OFFSET : *at - origin;
        is_adjacent &= *at != WICK_NO_OFFSET && *at == pointers->first->u64 + i * pointers->size;
    }
    return is_adjacent;
}

static void tabulate_pointer(const wick_indexed_tile *tile, wick_table_entry *entry) {
    const wick_column_pointers *pointers = &entry->columns;
    if (entry->access < 0) {
        entry->kind = WICK_ENTRY_VALUES;
        memset(entry->data, 0, tile->schedule->pitch);
        for (size_t i = 0; i < pointers->count; i++)
            wick_copy_element((char *)entry->data + i * pointers->size,
                              pointers->first + i * pointers->stride, pointers->size);
    } else if (make_offsets(tile, pointers, entry->access) && !tile->schedule->stages_all) {
        entry->shift = pointers->first->u64;
    } else {
        entry->kind = WICK_ENTRY_SCATTERED;
    }
}

static void fill_entry(const wick_indexed_tile *tile, wick_table *table, size_t pointer) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t number = wick_load_of(s, pointer);
    const wick_row_load *load = &s->nest->loads[number];
    wick_table_entry *entry = &table->entries[pointer];
    *entry = (wick_table_entry){
        .kind = load->access < 0 ? WICK_ENTRY_VALUE : WICK_ENTRY_IN_PLACE,
        .access = load->access,
        .slot = load->slot,
        .columns = {NULL, s->pointers, (size_t)tile->columns, (size_t)load->size},
        .data = (char *)table + entries_bytes(s) + pointer * data_bytes(s)};
    if (s->routes[number] == WICK_LOAD_MOVED)
        entry->kind = WICK_ENTRY_MOVED;
    if (s->routes[number] == WICK_LOAD_TABULATED) {
        entry->columns.first = (wick_word *)(tile->workspace + s->columns_at) + pointer;
        tabulate_pointer(tile, entry);
    }
    if (entry->kind >= WICK_ENTRY_MOVED)
        find_leader(s, table->entries, pointer);
}

static bool locate_columns(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_walk *walk = &tile->walk;
    walk->along = UINT64_MAX;
    walk->others = 0;
    walk->count = tile->columns;
    walk->loop = wick_loop_of(&s->axes.at[0]);
    walk->steps = s->axes.at[0].strides;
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
    for (size_t pointer = 1; pointer < s->pointers; pointer++)
        fill_entry(tile, table, pointer);
    for (size_t pointer = 1; pointer < s->pointers; pointer++) {
        wick_table_entry *entry = &table->entries[pointer];
        if (entry->kind == WICK_ENTRY_SCATTERED && entry->leader == pointer &&
            wick_can_shuffle(s, &s->axes.at[0], &s->nest->loads[wick_load_of(s, pointer)]) &&
            wick_make_shuffles(tile, entry))
            entry->kind = WICK_ENTRY_SHUFFLED;
    }
    table->column = column;
    return true;
}
