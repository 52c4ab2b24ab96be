/* A thread's table: for a block of columns, each tabulated load's values, or its shuffles. */
#include "tiles.h"

typedef struct table {
    int64_t column; /* the block's first; or -1, before a thread's first tile */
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

/* Whether the shuffles of one pointer serve another, as in the lines of a window. */
static bool are_alike(const wick_indexed_tile *tile, size_t one, size_t other) {
    const wick_indexed_schedule *s = tile->schedule;
    for (int64_t column = 0; column < tile->columns; column++)
        if (word_at(tile, one, column)->u64 != word_at(tile, other, column)->u64)
            return false;
    const wick_row_load *a = &s->nest->loads[wick_load_of(s, one)];
    const wick_row_load *b = &s->nest->loads[wick_load_of(s, other)];
    return a->is_tabulated && a->access >= 0 && a->slot == b->slot &&
           s->nest->accesses[a->access].operand == s->nest->accesses[b->access].operand &&
           s->axes.at[0].strides[a->access] == s->axes.at[0].strides[b->access] &&
           tile->walk.origins[a->access] == tile->walk.origins[b->access];
}

static void make_shuffles(const wick_indexed_tile *tile, size_t pointer, const wick_row_load *load,
                          char *shuffles) {
    const wick_indexed_schedule *s = tile->schedule;
    const int lanes = s->leaves->lanes;
    wick_lane_offsets vector = {.lanes = lanes,
                                .size = load->size,
                                .widest_read = s->leaves->read_bytes[load->size >= 4],
                                .row = wick_readable_row(s, &s->axes.at[0], load)};
    for (int64_t first = 0; first < tile->columns; first += lanes) {
        vector.count = (int)wick_lesser(tile->columns - first, lanes);
        for (int lane = 0; lane < vector.count; lane++) {
            const uint64_t address = word_at(tile, pointer, first + lane)->u64;
            vector.offsets[lane] = wick_is_padding(tile, load->access, address)
                                       ? WICK_NO_OFFSET
                                       : (int64_t)(address - tile->walk.origins[load->access]);
        }
        wick_make_shuffle(&vector, (wick_shuffle *)shuffles);
        shuffles += wick_shuffle_bytes((size_t)lanes);
    }
}

static const void *make_entry(const wick_indexed_tile *tile, table *t, size_t pointer) {
    const wick_indexed_schedule *s = tile->schedule;
    const wick_row_load *load = &s->nest->loads[wick_load_of(s, pointer)];
    char *entry = (char *)t + head_bytes(s) + pointer * entry_bytes(s);
    if (!load->is_tabulated)
        return NULL;
    if (load->access < 0) {
        list_values(tile, pointer, (size_t)load->size, entry);
        return entry;
    }
    for (size_t earlier = 1; earlier < pointer; earlier++)
        if (are_alike(tile, earlier, pointer))
            return t->of_pointers[earlier];
    make_shuffles(tile, pointer, load, entry);
    return entry;
}

const void *const *wick_tabulate(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    table *t = table_of(s, tile->workspace);
    if (t->column == tile->corner[0])
        return t->of_pointers;
    tile->walk.along = UINT64_MAX;
    tile->walk.others = 0;
    wick_aim_walk(tile, 0, tile->columns);
    if (!s->nest->locate(&tile->walk, word_at(tile, 0, 0)))
        return NULL;
    for (size_t pointer = 1; pointer < s->pointers; pointer++)
        t->of_pointers[pointer] = make_entry(tile, t, pointer);
    t->column = tile->corner[0];
    return t->of_pointers;
}
