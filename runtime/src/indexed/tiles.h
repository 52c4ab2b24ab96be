/* Running one tile of an indexed op on the CPU. */
#ifndef WICK_SRC_INDEXED_TILES_H
#define WICK_SRC_INDEXED_TILES_H

#include "schedule.h"

/* One thread's view of a run, and the tile that it is at. */
typedef struct wick_indexed_tile {
    const wick_plan *plan;
    const wick_indexed_schedule *schedule;
    char *workspace; /* the thread's own part */
    bool is_in_place;
    int64_t column, columns, rows;
    wick_walk walk; /* from the tile's first point */
} wick_indexed_tile;

/* Returns false if an index is out of range, which the walk then describes. */
bool wick_run_indexed_tile(wick_indexed_tile *tile);

/* What a table says about one of a row's cells. */
typedef struct wick_table_entry {
    enum {
        WICK_ENTRY_VALUES,   /* made from indices alone, and so the same for every row */
        WICK_ENTRY_ADJACENT, /* they need no staging */
        WICK_ENTRY_SHUFFLED,
        WICK_ENTRY_SCATTERED
    } kind;
    void *data; /* its row of values, or its picks */
} wick_table_entry;

/* Where a block of columns lies in each cell's row. The thread's `columns_at` has, for each column,
 * a row of cells that hold offsets. */
typedef struct wick_table {
    int64_t column; /* the block's first; or -1, before a thread's first tile */
    wick_table_entry entries[];
} wick_table;

#define WICK_NO_OFFSET (UINT64_C(1) << 63) /* of a column that is padding */

size_t wick_table_bytes(const wick_indexed_schedule *s);

/* Whether a tabulated feed's rows are adjacent elements, enough of them to load a piece. */
bool wick_can_shuffle(const wick_indexed_schedule *s, const wick_loop_axis *axis,
                      const wick_feed *feed);

/* Makes the thread's table that of the tile's columns. Returns false as a walk does. */
bool wick_tabulate(wick_indexed_tile *tile);

/* Stages a tabulated cell's columns from each of some rows. */
void wick_stage_tabulated(const wick_indexed_tile *tile, size_t cell, char *to,
                          const uint64_t *rows, size_t count);

#endif
