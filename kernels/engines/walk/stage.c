/* Copying rows and columns between any two layouts. */
#include "stage.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    PREFETCHED_LINES = 16, /* how far ahead a transpose asks for its source */
    FAR_PITCH = 512,
    SHORT_LOOP = 16
};

static wick_grid turned(wick_grid grid) {
    return (wick_grid){grid.data, grid.step, grid.pitch};
}

/* A call copies a grid two fields at a time, and that stalls unless they were stored together. */
INLINE wick_grid for_call(wick_grid grid) {
    typedef uintptr_t pair __attribute__((vector_size(2 * sizeof(uintptr_t))));
    union {
        wick_grid grid;
        pair start;
    } stored = {.start = {(uintptr_t)grid.data, (uintptr_t)grid.pitch}};
    stored.grid.step = grid.step;
    return stored.grid;
}

/* Far apart stores cost more than far apart loads. */
static ptrdiff_t cost_of_steps(ptrdiff_t store, ptrdiff_t load) {
    return wick_magnitude(store) + wick_magnitude(load) / 4;
}

/* Adjacent elements are copied as one block, which repays starting a loop sooner. */
static bool is_short(ptrdiff_t count, ptrdiff_t size, ptrdiff_t store, ptrdiff_t load) {
    return count < (store == size && load == size ? SHORT_LOOP / 2 : SHORT_LOOP);
}

/* The inner loop runs along whichever axis is not short, or else where elements are closer. */
INLINE void move_plainly(const wick_movers *movers, ptrdiff_t size, wick_grid to, wick_grid from,
                         ptrdiff_t rows, ptrdiff_t columns) {
    const bool turns =
        is_short(rows, size, to.pitch, from.pitch) || is_short(columns, size, to.step, from.step)
            ? rows > columns
            : cost_of_steps(to.pitch, from.pitch) < cost_of_steps(to.step, from.step);
    movers->move[wick_log2(size)](for_call(turns ? turned(to) : to),
                                  for_call(turns ? turned(from) : from), turns ? columns : rows,
                                  turns ? rows : columns);
}

/* A vector may write only part of a cache line. Far apart rows would then evict each other before
 * their lines are full, so they are finished a few at a time. Vectors of a whole line are
 * stored in parts only for narrow elements, which suffer where rows crowd some of the sets. */
static void transpose_blocks(const wick_movers *movers, int class, wick_grid to, wick_grid from,
                             ptrdiff_t rows, ptrdiff_t columns) {
    const bool crowds =
        movers->lines[class] << class < WICK_LINE_BYTES && to.pitch % (2 * WICK_LINE_BYTES) == 0;
    const bool goes_in_bands =
        (movers->vector_bytes < WICK_LINE_BYTES || crowds) && wick_magnitude(to.pitch) >= FAR_PITCH;
    const ptrdiff_t band = goes_in_bands ? movers->vector_bytes >> class : rows;
    const ptrdiff_t ahead = goes_in_bands ? WICK_LINE_BYTES : PREFETCHED_LINES * from.step;
    for (ptrdiff_t row = 0; row < rows; row += band)
        movers->transpose[class](wick_grid_at(to, row, 0).data, to.pitch,
                                 wick_grid_at(from, row, 0).data, from.step, columns, band, ahead);
}

/* For a source with adjacent rows and a destination with adjacent columns. Vector code takes the
 * whole blocks, and the plain mover the edges. */
__attribute__((noinline)) static void transpose(const wick_movers *movers, ptrdiff_t size,
                                                wick_grid to, wick_grid from, ptrdiff_t rows,
                                                ptrdiff_t columns) {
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

INLINE void move_grid(const wick_movers *movers, ptrdiff_t size, wick_grid to, wick_grid from,
                      ptrdiff_t rows, ptrdiff_t columns) {
    const ptrdiff_t lines = movers->lines[wick_log2(size)];
    if (to.step == size && from.pitch == size && from.step != size && columns >= lines)
        transpose(movers, size, to, from, rows, columns);
    else if (to.pitch == size && from.step == size && from.pitch != size && rows >= lines)
        transpose(movers, size, turned(to), turned(from), columns, rows);
    else
        move_plainly(movers, size, to, from, rows, columns);
}

void wick_move_grid(const wick_movers *movers, ptrdiff_t size, wick_grid to, wick_grid from,
                    ptrdiff_t rows, ptrdiff_t columns) {
    move_grid(movers, size, to, from, rows, columns);
}

/* One of a box's three dimensions: its count, and its strides on the stage and in the operand. */
typedef struct side {
    ptrdiff_t count, near, far;
} side;

/* A box is moved as a stack of grids, as few as will do. */
INLINE void move_box(const wick_movers *movers, ptrdiff_t size, char *near, char *far,
                     wick_direction direction, side rows, side runs, side run) {
    const bool by_runs = runs.count <= rows.count && runs.count <= run.count;
    const bool by_rows = !by_runs && rows.count <= run.count;
    const side stack = by_runs ? runs : by_rows ? rows : run;
    const side down = by_rows ? runs : rows, across = by_runs || by_rows ? run : runs;
    for (ptrdiff_t i = 0; i < stack.count; i++) {
        const wick_grid staged = {near + i * stack.near, down.near, across.near};
        const wick_grid placed = {far + i * stack.far, down.far, across.far};
        move_grid(movers, size, direction == WICK_TO_STAGE ? staged : placed,
                  direction == WICK_TO_STAGE ? placed : staged, down.count, across.count);
    }
}

/* Columns fall into runs along axis 0. Whole runs that follow each other on axis 1 make one box. */
void wick_move_region(const wick_movers *movers, const wick_region *region,
                      wick_direction direction) {
    const wick_grid stage = region->stage;
    const wick_axis *inner = &region->axes->at[0], *outer = &region->axes->at[1];
    const side rows = {region->rows, stage.pitch, region->pitch};
    side run = {0, stage.step, inner->strides[region->operand]};
    side runs = {1, stage.step * inner->size, outer->strides[region->operand]};
    for (ptrdiff_t done = 0; done < region->columns; done += runs.count * run.count) {
        const ptrdiff_t column = region->first + done, left = region->columns - done;
        run.count = wick_lesser(wick_run_from(inner, column), left);
        runs.count =
            run.count < inner->size || left < 2 * inner->size
                ? 1
                : wick_lesser(left / inner->size, outer->size - column / inner->size % outer->size);
        move_box(movers, region->size, stage.data + done * stage.step,
                 region->data + wick_offset_on(region->axes, 0, region->operand, column), direction,
                 rows, runs, run);
    }
}
