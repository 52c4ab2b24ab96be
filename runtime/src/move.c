/* Copying rows and columns between any two layouts. */
#include "move.h"

#include "layout.h"

enum {
    PREFETCHED_LINES = 16, /* how far ahead a transpose asks for its source */
    FAR_PITCH = 512,
    SHORT_LOOP = 8
};

static wick_grid turned(wick_grid grid) {
    return (wick_grid){grid.data, grid.step, grid.pitch};
}

static wick_grid shifted(wick_grid grid, ptrdiff_t rows, ptrdiff_t columns) {
    grid.data += rows * grid.pitch + columns * grid.step;
    return grid;
}

/* The inner loop runs along whichever axis is not short, or else where elements are closer. */
static void move_plainly(const wick_movers *movers, ptrdiff_t size, wick_grid to, wick_grid from,
                         ptrdiff_t rows, ptrdiff_t columns) {
    const bool turns = rows < SHORT_LOOP || columns < SHORT_LOOP
                           ? rows > columns
                           : wick_magnitude(to.pitch) + wick_magnitude(from.pitch) <
                                 wick_magnitude(to.step) + wick_magnitude(from.step);
    if (turns)
        movers->move[wick_log2(size)](turned(to), turned(from), columns, rows);
    else
        movers->move[wick_log2(size)](to, from, rows, columns);
}

/* A vector may write only part of a cache line. Far apart rows would then evict each other before
 * their lines are full, so they are finished a few at a time. */
static void transpose_blocks(const wick_movers *movers, int class, wick_grid to, wick_grid from,
                             ptrdiff_t rows, ptrdiff_t columns) {
    const bool goes_in_bands =
        movers->vector_bytes < WICK_LINE_BYTES && wick_magnitude(to.pitch) >= FAR_PITCH;
    const ptrdiff_t band = goes_in_bands ? movers->vector_bytes >> class : rows;
    const ptrdiff_t ahead = goes_in_bands ? WICK_LINE_BYTES : PREFETCHED_LINES * from.step;
    for (ptrdiff_t row = 0; row < rows; row += band)
        movers->transpose[class](shifted(to, row, 0).data, to.pitch, shifted(from, row, 0).data,
                                 from.step, columns, band, ahead);
}

/* For a source with adjacent rows and a destination with adjacent columns. Vector code takes the
 * whole blocks, and the plain mover the edges. */
static void transpose(const wick_movers *movers, ptrdiff_t size, wick_grid to, wick_grid from,
                      ptrdiff_t rows, ptrdiff_t columns) {
    const int class = wick_log2(size);
    const ptrdiff_t whole_columns = columns & -movers->lines[class];
    const ptrdiff_t whole_rows = whole_columns ? rows & -(movers->vector_bytes >> class) : 0;
    if (whole_rows > 0)
        transpose_blocks(movers, class, to, from, whole_rows, whole_columns);
    if (whole_rows > 0 && whole_columns < columns)
        move_plainly(movers, size, shifted(to, 0, whole_columns), shifted(from, 0, whole_columns),
                     whole_rows, columns - whole_columns);
    if (whole_rows < rows)
        move_plainly(movers, size, shifted(to, whole_rows, 0), shifted(from, whole_rows, 0),
                     rows - whole_rows, columns);
}

void wick_move_grid(const wick_movers *movers, ptrdiff_t size, wick_grid to, wick_grid from,
                    ptrdiff_t rows, ptrdiff_t columns) {
    if (to.step == size && from.pitch == size && from.step != size)
        transpose(movers, size, to, from, rows, columns);
    else if (to.pitch == size && from.step == size && from.pitch != size)
        transpose(movers, size, turned(to), turned(from), columns, rows);
    else
        move_plainly(movers, size, to, from, rows, columns);
}
