/* Finding the tile kernels, and moving matrices to and from the dtype that they compute in. */
#ifndef WICK_ENGINES_PRODUCT_MICROKERNELS_H
#define WICK_ENGINES_PRODUCT_MICROKERNELS_H

#include "engine.h"
#include "microkernel.h"

/* A context's best kernels for products of a dtype. Halves are summed in f32, and integers in i32
 * or i64, whatever their sign. */
const wick_microkernel *wick_microkernel_for(const wick_context *context, wick_dtype dtype);

/* Converts any layout of `dtype` to rows of the kernels' dtype. Each row has room for whole
 * vectors, and is filled to one with zeros. */
void wick_grid_widen(const wick_movers *movers, const wick_microkernel *kernels, char *to,
                     ptrdiff_t pitch, wick_grid from, wick_dtype dtype, ptrdiff_t rows,
                     ptrdiff_t columns);

/* The reverse, which writes only the grid's own elements. */
void wick_grid_narrow(const wick_movers *movers, const wick_microkernel *kernels, wick_grid to,
                      wick_dtype dtype, const char *from, ptrdiff_t pitch, ptrdiff_t rows,
                      ptrdiff_t columns);

/* Panels hold b in its own dtype, `width` columns to each, the last filled with zeros. */
size_t wick_panels_bytes(const wick_microkernel *kernels, wick_dtype dtype, ptrdiff_t columns,
                         ptrdiff_t depth);

/* `from` has a row for each column of b. */
void wick_pack_panels(const wick_movers *movers, const wick_microkernel *kernels, char *to,
                      wick_grid from, wick_dtype dtype, ptrdiff_t columns, ptrdiff_t depth);

static inline wick_grid wick_grid_at(wick_grid grid, ptrdiff_t row, ptrdiff_t column) {
    return (wick_grid){grid.data + row * grid.pitch + column * grid.step, grid.pitch, grid.step};
}

static inline ptrdiff_t wick_lesser(ptrdiff_t a, ptrdiff_t b) {
    return a < b ? a : b;
}

/* How many pieces of a size cover a count. */
static inline ptrdiff_t wick_pieces(ptrdiff_t count, ptrdiff_t size) {
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no block is cut to nothing */
    return count <= size ? count > 0 : (count - 1) / size + 1;
}

/* To a multiple of a power of two. */
static inline ptrdiff_t wick_round_up(ptrdiff_t count, ptrdiff_t unit) {
    return (count + unit - 1) & -unit;
}

#endif
