/* Indexed ops on the CPU: what choosing, scheduling and running their tiles share. */
#ifndef WICK_ENGINES_INDEXED_TILES_H
#define WICK_ENGINES_INDEXED_TILES_H

#include <string.h>

#include "schedule.h"

enum {
    WICK_GATHERED_ROWS =
        8 /* that share their subscripts; more might not stay in the cache together */
};

/* A task is one block of each axis that isn't serial, and all of those that are. */
static inline int64_t wick_blocks_of(const wick_indexed_schedule *s, int axis) {
    return wick_is_serial(&s->axes.at[axis]) ? 1
                                             : wick_pieces(s->axes.at[axis].size, s->blocks[axis]);
}

static inline size_t wick_pointers_of(const wick_indexed_schedule *s, const wick_row_load *load) {
    return load->is_in_window ? s->taps : 1;
}

/* The load that one of a row's pointers is for. Pointer 0 is the output's. */
static inline size_t wick_load_of(const wick_indexed_schedule *s, size_t pointer) {
    const uint32_t inner = (uint32_t)s->nest->load_count - (uint32_t)s->outer_loads;
    return pointer <= s->outer_loads
               ? pointer - 1
               : s->outer_loads + (uint32_t)(pointer - 1 - s->outer_loads) % inner;
}

/* The taps of all but the last loop of a window that has some. */
static inline int64_t wick_folded_taps(const wick_indexed_schedule *s) {
    return s->values[s->nest->taps] / s->values[s->nest->folding->length];
}

/* Whether a tile's pointers take work that the next tile had better not repeat. */
static inline bool wick_is_prepared(const wick_indexed_schedule *s) {
    return s->is_tabulated || s->staged_pointers > 0;
}

/* Vectors are stored as adjacent elements, so they reach any other output through a buffer. */
static inline bool wick_is_buffered(const wick_indexed_schedule *s) {
    return (s->method == WICK_BY_ROWS || s->method == WICK_BY_GATHERING) &&
           s->axes.at[0].strides[0] != s->nest->accesses[0].size;
}

/* Only the widest vectors are quick to load and store in part. With others, a row of more than one
 * ends with a whole vector, which overlaps the one before. */
static inline bool wick_overlaps_last_vector(const struct wick_indexed_leaves *leaves,
                                             int64_t columns) {
    return leaves->read_bytes[1] < WICK_WIDEST_VECTOR && columns > leaves->lanes &&
           columns % leaves->lanes != 0;
}

/* choose.c */

/* Brings to the front the axis that vectors had best run along, and settles how each load gets to
 * them. Returns the cycles that a point will take, roughly. */
double wick_choose_columns(const wick_plan *plan, wick_indexed_schedule *s);

/* The most columns that a vector body's tile can have along an axis. */
int64_t wick_column_limit(const wick_indexed_schedule *s, const wick_axis *axis);

/* An axis is steady if all that changes along it is each access's origin. */
bool wick_is_steady(const wick_indexed_schedule *s, const wick_axis *axis);

/* What may be read of a tabulated load's row, gaps included. It is empty if the elements are far
 * apart, and then only they may be. */
wick_byte_range wick_readable_row(const wick_indexed_schedule *s, const wick_axis *axis,
                                  const wick_row_load *load);

/* Whether a tabulated load's whole row can be padding, by its other subscripts. */
bool wick_has_padding_rows(const wick_indexed_schedule *s, const wick_row_load *load);

/* tiles.c */

/* The tile whose pointers a thread has. */
typedef struct wick_located {
    int64_t corner[WICK_MAX_RANK], rows;
    uint64_t origins[WICK_MAX_ACCESSES];
    bool is_shifted;      /* a later tile is using them */
    size_t padding_count; /* if so, how many lead to padding */
} wick_located;

/* One thread's view of a run, and the tile that it is at. */
typedef struct wick_indexed_tile {
    const wick_plan *plan;
    const wick_indexed_schedule *schedule;
    char *workspace; /* the thread's own part */
    bool is_in_place;
    int64_t corner[WICK_MAX_RANK], columns, rows;
    wick_walk walk; /* from the tile's first point */
    wick_located located;
    void (*body)(const wick_indirect_tile *rows);
    wick_indirect_tile indirect; /* what that is given */
} wick_indexed_tile;

/* This and others below fail if an index is out of range, which the walk then describes. */
bool wick_run_indexed_tile(wick_indexed_tile *tile);

void wick_aim_walk(wick_indexed_tile *tile, int axis, int64_t count);

/* Moves the walk's first point along an axis. */
void wick_step_walk(wick_indexed_tile *tile, int axis, int64_t distance);

static inline bool wick_is_padding(const wick_indexed_tile *tile, int access, uint64_t pointer) {
    return tile->walk.pads[access] && pointer == tile->walk.pads[access];
}

/* pointers.c */

typedef struct wick_padding_pointer {
    uint32_t at, load;
} wick_padding_pointer;

/* Gives the tile its pointers, and their shifts. */
bool wick_aim_pointers(wick_indexed_tile *tile, wick_word *pointers);

/* stage.c */

/* The rows that a leader stages: offsets from its access's origin, in order. */
typedef struct wick_staged_rows {
    uint64_t *sources;
    size_t count;
    char *stage;
    uint64_t origin; /* of what the stage now holds */
    int64_t columns;
} wick_staged_rows;

/* Stages the rows of strided loads, and aims their pointers there. */
void wick_stage_rows(const wick_indexed_tile *tile, wick_word *pointers);

/* table.c */

size_t wick_table_bytes(const wick_indexed_schedule *s);
void wick_clear_table(const wick_indexed_schedule *s, char *workspace);

/* Gives the tile the table of its columns, and the body that reads it. */
bool wick_tabulate(wick_indexed_tile *tile);

/* separable.c */

/* Whether a tabulated window takes less work in two passes. */
bool wick_is_worth_separating(const wick_indexed_schedule *s);

/* The bytes that each row of a tile keeps between them. */
size_t wick_separated_pitch(const wick_indexed_schedule *s);

/* Runs the first pass, and leaves the tile as the second needs it. */
void wick_fold_lines(wick_indexed_tile *tile, wick_word *pointers);

/* shuffles.c */

#define WICK_NO_OFFSET INT64_MAX /* of a lane that is padding */

/* Where one vector's elements lie in a row. */
typedef struct wick_lane_offsets {
    int lanes, count; /* the vector has, and uses */
    int size, widest_read;
    wick_byte_range row;
    int64_t offsets[WICK_WIDEST_VECTOR];
} wick_lane_offsets;

/* Both use up the offsets. The second never makes a shuffle of the adjacent kind. */
void wick_make_shuffle(wick_lane_offsets *vector, wick_shuffle *shuffle);
void wick_make_reordering(wick_lane_offsets *vector, wick_shuffle *shuffle);

/* Asks for memory that will soon be read out of order, which no hardware prefetcher foresees. */
static inline void wick_prefetch_bytes(uint64_t address, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes; done += WICK_LINE_BYTES)
        __builtin_prefetch((const void *)(uintptr_t)(address + done));
}

/* Whether some reads will touch most lines of a row, and it fits in the cache beside the last. */
static inline bool wick_is_worth_fetching(uint64_t bytes, int64_t reads) {
    return bytes <= 64 * 1024 && bytes <= (uint64_t)reads * WICK_LINE_BYTES / 2;
}

#endif
