/* Indexed ops on the CPU: what choosing, scheduling and running their tiles share. */
#ifndef WICK_ENGINES_INDEXED_TILES_H
#define WICK_ENGINES_INDEXED_TILES_H

#include "schedule.h"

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

static inline bool wick_has_table(const wick_indexed_schedule *s) {
    return s->is_tabulated || s->staged_pointers > 0;
}

/* choose.c */

/* Brings to the front the axis that vectors had best run along, and settles how each load gets to
 * them. Returns the cycles that a point will take, roughly. */
double wick_choose_columns(const wick_plan *plan, wick_indexed_schedule *s);

/* The most columns that a vector body's tile can have along an axis. */
int64_t wick_column_limit(const wick_indexed_schedule *s, const wick_axis *axis);

/* An axis is steady if all that changes along it is each access's origin. */
bool wick_is_steady(const wick_indexed_schedule *s, const wick_axis *axis);

/* Whether a tabulated load's rows are adjacent elements, enough of them to load a piece. */
bool wick_can_shuffle(const wick_indexed_schedule *s, const wick_axis *axis,
                      const wick_row_load *load);

/* tiles.c */

/* One thread's view of a run, and the tile that it is at. */
typedef struct wick_indexed_tile {
    const wick_plan *plan;
    const wick_indexed_schedule *schedule;
    char *workspace; /* the thread's own part */
    bool is_in_place;
    int64_t corner[WICK_MAX_RANK], columns, rows;
    wick_walk walk; /* from the tile's first point */
} wick_indexed_tile;

/* These return false if an index is out of range, which the walk then describes. */
bool wick_run_indexed_tile(wick_indexed_tile *tile);
bool wick_locate_rows(wick_indexed_tile *tile, wick_word *pointers);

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
