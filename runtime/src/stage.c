/* Copying rows and columns between any two layouts. */
#include "stage.h"

enum {
    PREFETCHED_LINES = 16, /* how far ahead a transpose asks for its source */
    FAR_PITCH = 512,
    SHORT_LOOP = 8
};

static wick_grid turned(wick_grid grid) {
    return (wick_grid){grid.data, grid.step, grid.pitch};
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
        movers->transpose[class](wick_grid_at(to, row, 0).data, to.pitch,
                                 wick_grid_at(from, row, 0).data, from.step, columns, band, ahead);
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
        move_plainly(movers, size, wick_grid_at(to, 0, whole_columns),
                     wick_grid_at(from, 0, whole_columns), whole_rows, columns - whole_columns);
    if (whole_rows < rows)
        move_plainly(movers, size, wick_grid_at(to, whole_rows, 0),
                     wick_grid_at(from, whole_rows, 0), rows - whole_rows, columns);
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

/* One of a box's three dimensions: its count, and its strides on the stage and in the operand. */
typedef struct side {
    ptrdiff_t count, near, far;
} side;

/* A box is moved as a stack of grids, as few as will do. */
static void move_box(const wick_movers *movers, ptrdiff_t size, char *near, char *far,
                     wick_direction direction, side rows, side runs, side run) {
    const bool by_runs = runs.count <= rows.count && runs.count <= run.count;
    const bool by_rows = !by_runs && rows.count <= run.count;
    const side stack = by_runs ? runs : by_rows ? rows : run;
    const side down = by_rows ? runs : rows, across = by_runs || by_rows ? run : runs;
    for (ptrdiff_t i = 0; i < stack.count; i++) {
        const wick_grid staged = {near + i * stack.near, down.near, across.near};
        const wick_grid placed = {far + i * stack.far, down.far, across.far};
        wick_move_grid(movers, size, direction == WICK_TO_STAGE ? staged : placed,
                       direction == WICK_TO_STAGE ? placed : staged, down.count, across.count);
    }
}

/* Columns fall into runs along axis 0. Whole runs that follow each other on axis 1 make one box. */
void wick_move_region(const wick_movers *movers, const wick_region *region,
                      wick_direction direction, wick_grid stage) {
    const wick_axis *inner = &region->axes->at[0], *outer = &region->axes->at[1];
    const side rows = {region->rows, stage.pitch, region->pitch};
    side run = {0, stage.step, inner->strides[region->operand]};
    side runs = {1, stage.step * inner->size, outer->strides[region->operand]};
    for (ptrdiff_t done = 0; done < region->columns; done += runs.count * run.count) {
        const ptrdiff_t column = region->first + done, left = region->columns - done;
        const ptrdiff_t passed = column < inner->size ? 0 : column / inner->size;
        run.count = wick_lesser((passed + 1) * inner->size - column, left);
        runs.count = run.count < inner->size || left < 2 * inner->size
                         ? 1
                         : wick_lesser(left / inner->size, outer->size - passed % outer->size);
        move_box(movers, region->size, stage.data + done * stage.step,
                 region->data + wick_offset_on(region->axes, 0, region->operand, column), direction,
                 rows, runs, run);
    }
}
