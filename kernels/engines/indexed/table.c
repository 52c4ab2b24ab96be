/* A thread's table: for a block of columns, each tabulated load's values, or its shuffles. */
#include "tiles.h"

typedef struct table {
    int64_t column; /* the block's first; or -1, before a thread's first tile */
    bool repeats;   /* it is for the repeating body */
    const void *of_pointers[];
} table;

static table *table_of(const wick_indexed_schedule *s, char *workspace) {
    return (table *)(workspace + s->table_at);
}

static size_t head_bytes(const wick_indexed_schedule *s) {
    const size_t bytes = sizeof(table) + s->pointers * sizeof(const void *);
    return (size_t)wick_round_up((ptrdiff_t)bytes, WICK_WIDEST_VECTOR);
}

/* Room for a pointer's shuffles is more than enough for its values. */
static size_t entry_bytes(const wick_indexed_schedule *s) {
    return (size_t)wick_pieces(s->blocks[0], s->leaves->lanes) *
           wick_shuffle_bytes(s->leaves->lanes);
}

size_t wick_table_bytes(const wick_indexed_schedule *s) {
    return head_bytes(s) + s->pointers * entry_bytes(s);
}

void wick_clear_table(const wick_indexed_schedule *s, char *workspace) {
    table_of(s, workspace)->column = -1;
}

/* What the nest's `locate` gave one pointer at a column. */
static wick_word *word_at(const wick_indexed_tile *tile, size_t pointer, int64_t column) {
    const wick_indexed_schedule *s = tile->schedule;
    return (wick_word *)(tile->workspace + s->columns_at) + (size_t)column * s->pointers + pointer;
}

static void list_values(const wick_indexed_tile *tile, size_t pointer, size_t size, char *values) {
    memset(values, 0, (size_t)wick_round_up(tile->columns, tile->schedule->leaves->lanes) * size);
    for (int64_t column = 0; column < tile->columns; column++, values += size)
        wick_copy_element(values, word_at(tile, pointer, column), size);
}

/* A pointer of a tabulated access. */
typedef struct source {
    const wick_indexed_tile *tile;
    size_t pointer;
    const wick_row_load *load;
} source;

static source source_of(const wick_indexed_tile *tile, size_t pointer) {
    const wick_indexed_schedule *s = tile->schedule;
    return (source){tile, pointer, &s->nest->loads[wick_load_of(s, pointer)]};
}

static wick_byte_range row_of(const source *from) {
    const wick_indexed_schedule *s = from->tile->schedule;
    return wick_readable_row(s, &s->axes.at[0], from->load);
}

static int64_t offset_at(const source *from, int64_t column) {
    const uint64_t address = word_at(from->tile, from->pointer, column)->u64;
    return wick_is_padding(from->tile, from->load->access, address)
               ? WICK_NO_OFFSET
               : (int64_t)(address - from->tile->walk.origins[from->load->access]);
}

/* Whether the shuffles of one pointer serve another, as in the lines of a window. */
static bool are_alike(const source *one, const source *other) {
    if (!one->load->is_tabulated || one->load->access < 0 || one->load->size != other->load->size)
        return false;
    for (int64_t column = 0; column < one->tile->columns; column++)
        if (offset_at(one, column) != offset_at(other, column))
            return false;
    const wick_byte_range a = row_of(one), b = row_of(other);
    return a.first == b.first && a.end == b.end;
}

/* Describes the vector that starts at a column. */
static void find_offsets(const source *from, int64_t first, wick_lane_offsets *vector) {
    const struct wick_indexed_leaves *leaves = from->tile->schedule->leaves;
    vector->lanes = leaves->lanes;
    vector->count = (int)wick_lesser(from->tile->columns - first, leaves->lanes);
    vector->size = (int)from->load->size;
    vector->widest_read = leaves->read_bytes[vector->size >= 4];
    vector->row = row_of(from);
    for (int lane = 0; lane < vector->count; lane++)
        vector->offsets[lane] = offset_at(from, first + lane);
}

static void make_shuffles(const source *from, char *shuffles) {
    const struct wick_indexed_leaves *leaves = from->tile->schedule->leaves;
    const int64_t columns = from->tile->columns, lanes = leaves->lanes;
    const int64_t latest = wick_overlaps_last_vector(leaves, columns) ? columns - lanes : columns;
    wick_lane_offsets vector;
    for (int64_t first = 0; first < columns; first += lanes) {
        find_offsets(from, wick_lesser(first, latest), &vector);
        wick_make_shuffle(&vector, (wick_shuffle *)shuffles);
        shuffles += wick_shuffle_bytes((size_t)lanes);
    }
}

/* Makes one shuffle for the vectors from a column up to another. It fails unless each is the one
 * before it moved by the same step, and takes one read. */
static bool make_repeating(const source *from, int64_t first, int64_t end, wick_shuffle *shuffle) {
    wick_lane_offsets vector;
    find_offsets(from, first, &vector);
    const int64_t lanes = vector.lanes, repeats = (end - first - 1) / lanes;
    if (vector.row.end == vector.row.first)
        return false;
    const int64_t step = repeats ? offset_at(from, first + lanes) - offset_at(from, first) : 0;
    for (int64_t column = first + lanes; column < end; column++)
        if (offset_at(from, column) - offset_at(from, column - lanes) != step)
            return false;
    vector.row.first -= wick_lesser(repeats * step, 0);
    vector.row.end -= wick_greater(repeats * step, 0);
    vector.widest_read =
        (int)wick_lesser(from->tile->schedule->leaves->read_bytes[0], lanes * vector.size);
    wick_make_reordering(&vector, shuffle);
    shuffle->step = (int32_t)step;
    return shuffle->kind == WICK_SHUFFLE_ONE && shuffle->step == step;
}

static bool make_repeating_shuffles(const source *from, char *shuffles) {
    const int64_t lanes = from->tile->schedule->leaves->lanes, columns = from->tile->columns;
    const int64_t edges[] = {0, lanes, (columns - 1) / lanes * lanes, columns};
    for (int i = 0; i < WICK_REPEATING_SHUFFLES; i++, shuffles += wick_shuffle_bytes((size_t)lanes))
        if (!make_repeating(from, edges[i], edges[i + 1], (wick_shuffle *)shuffles))
            return false;
    return true;
}

/* It fails if the table should repeat, and this pointer's shuffles don't. */
static bool make_entry(const wick_indexed_tile *tile, table *t, size_t pointer) {
    const source from = source_of(tile, pointer);
    char *entry = (char *)t + head_bytes(tile->schedule) + pointer * entry_bytes(tile->schedule);
    t->of_pointers[pointer] = entry;
    if (!from.load->is_tabulated)
        return true;
    if (from.load->access < 0) {
        list_values(tile, pointer, (size_t)from.load->size, entry);
        return true;
    }
    for (size_t earlier = 1; earlier < pointer; earlier++) {
        const source other = source_of(tile, earlier);
        if (are_alike(&other, &from)) {
            t->of_pointers[pointer] = t->of_pointers[earlier];
            return true;
        }
    }
    if (t->repeats)
        return make_repeating_shuffles(&from, entry);
    make_shuffles(&from, entry);
    return true;
}

/* A pointer's shuffle for one vector; or null, if it has none. */
static wick_shuffle *shuffle_of(const wick_indexed_schedule *s, table *t, size_t pointer,
                                size_t vector) {
    const wick_row_load *load = &s->nest->loads[wick_load_of(s, pointer)];
    const size_t offset = vector * wick_shuffle_bytes(s->leaves->lanes);
    return load->is_tabulated && load->access >= 0
               ? (wick_shuffle *)((char *)t->of_pointers[pointer] + offset)
               : NULL;
}

/* Tells the first tap's shuffles whether any tap of their vector needs more than a plain load. */
static void mark_interior(const wick_indexed_schedule *s, table *t, size_t vector) {
    bool is_interior = true;
    for (size_t pointer = 1 + s->outer_loads; is_interior && pointer < s->pointers; pointer++) {
        const wick_shuffle *shuffle = shuffle_of(s, t, pointer, vector);
        is_interior = !shuffle || shuffle->kind == WICK_SHUFFLE_ADJACENT;
    }
    const size_t end = (size_t)wick_lesser(1 + s->nest->load_count, (int64_t)s->pointers);
    for (size_t pointer = 1 + s->outer_loads; pointer < end; pointer++) {
        wick_shuffle *shuffle = shuffle_of(s, t, pointer, vector);
        if (shuffle)
            shuffle->is_interior = is_interior;
    }
}

static bool make_entries(const wick_indexed_tile *tile, table *t, bool repeats) {
    t->repeats = repeats;
    for (size_t pointer = 1; pointer < tile->schedule->pointers; pointer++)
        if (!make_entry(tile, t, pointer))
            return false;
    for (int64_t i = 0; i < wick_pieces(tile->columns, tile->schedule->leaves->lanes); i++)
        mark_interior(tile->schedule, t, (size_t)i);
    return true;
}

static bool make_table(wick_indexed_tile *tile, table *t) {
    const wick_indexed_schedule *s = tile->schedule;
    tile->walk.along = UINT64_MAX;
    tile->walk.others = 0;
    wick_aim_walk(tile, 0, tile->columns);
    if (!s->nest->locate(&tile->walk, word_at(tile, 0, 0)))
        return false;
    bool may_repeat = s->leaves->repeating_body &&
                      wick_pieces(tile->columns, s->leaves->lanes) >= WICK_REPEATING_SHUFFLES;
    for (int i = 0; i < s->nest->load_count; i++)
        may_repeat &= s->nest->loads[i].access < 0 || s->routes[i] != WICK_LOAD_SPLAT;
    t->column = tile->corner[0];
    return (may_repeat && make_entries(tile, t, true)) || make_entries(tile, t, false);
}

bool wick_tabulate(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    table *t = table_of(s, tile->workspace);
    if (t->column != tile->corner[0] && !make_table(tile, t))
        return false;
    tile->indirect.table = t->of_pointers;
    tile->body = t->repeats ? s->leaves->repeating_body : s->leaves->shuffling_body;
    return true;
}
