/* Staging. A kernel takes rows of adjacent elements, so a tile of any other layout is copied to a
 * small buffer, the stage, before the kernel reads it, or from one after the kernel writes it. */
#ifndef WICK_WALK_STAGE_H
#define WICK_WALK_STAGE_H

#include <string.h>

#include <wick/leaf.h>

#include "axes.h"

static inline void wick_copy_element(void *to, const void *from, size_t size) {
    switch (size) {
    case 1: memcpy(to, from, 1); break;
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    default: memcpy(to, from, 8);
    }
}

/* A pitch of an odd number of cache lines, which spreads a buffer's rows over all the cache's sets.
 */
static inline ptrdiff_t wick_odd_pitch(ptrdiff_t bytes) {
    return wick_round_up(bytes, WICK_LINE_BYTES) | WICK_LINE_BYTES;
}

static inline wick_grid wick_grid_at(wick_grid grid, ptrdiff_t row, ptrdiff_t column) {
    return (wick_grid){grid.data + row * grid.pitch + column * grid.step, grid.pitch, grid.step};
}

/* Elements have `size` bytes, and the grids are apart. Transposes use vector code. */
void wick_move_grid(const wick_movers *movers, ptrdiff_t size, wick_grid to, wick_grid from,
                    ptrdiff_t rows, ptrdiff_t columns);

/* A grid with adjacent columns: `from` itself if it is one, or else its copy on a stage, whose step
 * is an element's size. A row that repeats is copied once. */
static inline wick_grid wick_make_adjacent(const wick_movers *movers, wick_grid stage,
                                           wick_grid from, ptrdiff_t rows, ptrdiff_t columns) {
    if (from.step == stage.step)
        return from;
    wick_move_grid(movers, stage.step, stage, from, from.pitch ? rows : 1, columns);
    return (wick_grid){stage.data, from.pitch ? stage.pitch : 0, stage.step};
}

/* The same as a map kernel's input, which may also be one element for each row. */
static inline wick_rows wick_stage_input(const wick_movers *movers, wick_grid stage, wick_grid from,
                                         ptrdiff_t rows, ptrdiff_t columns) {
    const wick_grid near =
        from.step ? wick_make_adjacent(movers, stage, from, rows, columns) : from;
    return (wick_rows){near.data, near.pitch, from.step != 0};
}

/* A tile of an operand whose columns may run over several axes, and the stage for it. */
typedef struct wick_region {
    char *data; /* of the first row, at position 0 of the axes */
    ptrdiff_t size, pitch, rows;
    const wick_axes *axes;
    int operand;
    ptrdiff_t first, columns; /* numbered positions of the axes */
    wick_grid stage;
} wick_region;

typedef enum wick_direction {
    WICK_TO_STAGE,
    WICK_FROM_STAGE
} wick_direction;

void wick_move_region(const wick_movers *movers, const wick_region *region,
                      wick_direction direction);

/* Runs a map kernel on one row of adjacent elements. Operands that it doesn't have are ignored. */
static inline void wick_map_row(wick_map_kernel *kernel, const wick_word *params, ptrdiff_t count,
                                const void *first, const void *second, void *third) {
    wick_tile tile;
    tile.rows = 1;
    tile.columns = (size_t)count;
    tile.params = params;
    tile.stream = false;
    tile.operands[0] = (wick_rows){(void *)first, 0, 1};
    tile.operands[1] = (wick_rows){(void *)second, 0, 1};
    tile.operands[2] = (wick_rows){third, 0, 1};
    kernel(&tile);
}

#endif
