/* Copying rows and columns between any two layouts. */
#ifndef WICK_SRC_MOVE_H
#define WICK_SRC_MOVE_H

#include <wick/leaf.h>

/* Elements have `size` bytes, and the grids are apart. Transposes use vector code. */
void wick_move_grid(const wick_movers *movers, ptrdiff_t size, wick_grid to, wick_grid from,
                    ptrdiff_t rows, ptrdiff_t columns);

#endif
