/* One thread's view of a tile of rows: where each slot is, and how its leaves are called. */
#ifndef WICK_ENGINES_FOLD_TILE_H
#define WICK_ENGINES_FOLD_TILE_H

#include "schedule.h"

typedef struct wick_row_tile {
    const wick_plan *plan;
    char *own;  /* this thread's area, with its stage and its tree */
    char *home; /* the area with the rows' values: the same, unless threads share the tile */
    char *corners[WICK_MAX_OPERANDS];
    ptrdiff_t rows;
    uint32_t loaded; /* the staged operands that are on the stage, if there is just one piece */
    bool streams;
} wick_row_tile;

/* One of a slot's arrays in an area. */
static inline char *wick_slot_array(const wick_row_tile *tile, char *area, int slot,
                                    ptrdiff_t array) {
    const wick_fold_schedule *s = wick_schedule_of(tile->plan);
    return area + s->offsets[slot] + array * s->tile_rows * s->leaves->slots[slot].size;
}

/* Runs a pass on a piece, with its states and prefixes in the arrays numbered `level`. With
 * `only_totals`, the op's outputs are left alone. */
void wick_run_piece(wick_row_tile *tile, const wick_fold_pass *pass, ptrdiff_t index, int level,
                    bool only_totals);

#endif
