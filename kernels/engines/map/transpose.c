/* Choosing a transposition's tiles on CUDA.
 *
 * A tile has a narrow side, of up to a warp of squares, and a long one, of whole warps. Cells run
 * along the narrow side first, and one is skipped wherever the banks would start to repeat. So a
 * warp's 32 cells are in 32 banks, whichever side it goes along. */
#include "transpose.h"

#include "inverse.h"

enum {
    WARP = 32,
    SECTOR_BYTES = 32,
    FEWEST_ELEMENTS =
        4096, /* a smaller map takes no longer than its launch, however it is walked */
    FEWEST_IN_TILE = 256
};

static bool is_nearer(const wick_axis *axis, const wick_axis *other, int operand) {
    return other->strides[operand] != 0 &&
           wick_distance(axis, operand) < wick_distance(other, operand);
}

/* The nearest axis of the first input that has a nearer one than the outputs'; or else 0. */
static int find_other_axis(const wick_layout *layout) {
    const wick_axes *axes = &layout->axes;
    int nearest = 0;
    for (int i = 0; i < layout->inputs && nearest == 0; i++)
        for (int axis = 1; axis < axes->rank; axis++)
            nearest = is_nearer(&axes->at[axis], &axes->at[nearest], i) ? axis : nearest;
    return nearest;
}

static ptrdiff_t count_words(const wick_layout *layout, ptrdiff_t side) {
    ptrdiff_t words = 0;
    for (int i = 0; i < layout->inputs; i++)
        words += WICK_SQUARE_WORDS(side, layout->sizes[i]);
    return words;
}

/* Notes which operands are wide, and returns whether all can move in squares of that side. */
static bool suits_squares(const wick_layout *layout, const wick_axes *axes, const uint64_t *origins,
                          wick_transposition *t) {
    bool suits = axes->at[0].size % t->side == 0 && axes->at[1].size % t->side == 0 &&
                 wick_greater(axes->at[0].size, axes->at[1].size) >= t->side * WARP / 2 &&
                 count_words(layout, t->side) <= WICK_MOST_SQUARE_WORDS;
    for (int i = 0; i < axes->operands; i++) {
        const ptrdiff_t size = layout->sizes[i];
        const wick_axis *own = &axes->at[t->problem.turned >> i & 1];
        uint64_t bits = origins[i];
        for (const wick_axis *axis = axes->at; axis < axes->at + axes->rank; axis++)
            bits |= axis == own ? 0 : (uint64_t)axis->strides[i];
        const ptrdiff_t run = own->size * size; /* a short one must be whole sectors */
        const bool is_wide = own->strides[i] == size &&
                             (run % SECTOR_BYTES == 0 || run > 8 * SECTOR_BYTES) &&
                             bits % (uint64_t)(size * t->side) == 0;
        t->problem.wide |= (uint32_t)is_wide << i;
        suits &= is_wide || own->strides[i] == 0;
    }
    return suits;
}

static void set_walk(wick_tile_axis *tile, int along, ptrdiff_t run, int step_axis,
                     ptrdiff_t step) {
    wick_tile_axis *own = &tile[along];
    own->run = (uint32_t)run;
    own->inverse = (uint32_t)(UINT32_MAX / run + 1);
    own->step_axis = (uint32_t)step_axis;
    own->step = (uint32_t)step;
    own->step_cells = own->step * tile[step_axis].pitch + (own->step >> tile[step_axis].skew);
}

/* With few enough squares on the narrow side, each has whole warps, and the tile any width. */
static void shape_tile(wick_transposition *t, ptrdiff_t words) {
    wick_tile_axis *tile = t->problem.tile;
    const int n = tile[0].extent < tile[1].extent && tile[0].extent < 2 * WARP ? 0 : 1, l = !n;
    const ptrdiff_t steps = WICK_SQUARE_STEPS(words), warps = WICK_SQUARE_THREADS(words) / WARP;
    ptrdiff_t narrow = wick_lesser(tile[n].extent, wick_lesser(WARP, warps * steps));
    const bool is_slab = narrow <= warps;
    narrow = is_slab ? narrow : wick_covering(narrow, WARP);
    const ptrdiff_t threads = (is_slab ? warps / narrow * narrow : warps) * WARP;
    const ptrdiff_t most = threads * steps / narrow;
    const ptrdiff_t length =
        is_slab ? most : wick_greater(wick_covering(tile[l].extent, most), WARP);

    t->threads = (unsigned)threads;
    tile[n].side = tile[l].pitch = (uint32_t)narrow;
    tile[n].pitch = 1;
    tile[n].skew = 31;
    tile[l].side = (uint32_t)length;
    tile[l].skew = (uint32_t)(wick_log2(WARP) - wick_log2(narrow & -narrow));
    set_walk(tile, n, narrow, l, threads / narrow);
    if (is_slab)
        set_walk(tile, l, threads / narrow, l, threads / narrow);
    else
        set_walk(tile, l, length, n, threads / length);
}

/* Returns whether the kernel's 32-bit numbers hold it all. */
static bool describe_axes(const wick_axes *axes, wick_transposition *t) {
    bool fits = true;
    t->problem.rank = (uint32_t)axes->rank;
    t->count = 1;
    for (int axis = 0; axis < axes->rank; axis++) {
        const wick_axis *own = &axes->at[axis];
        const ptrdiff_t size =
            wick_pieces(own->size, axis < 2 ? t->problem.tile[axis].side * t->side : 1);
        t->problem.axes[axis] = wick_divisor_of((uint64_t)size);
        t->count *= size;
        for (int i = 0; i < axes->operands; i++) {
            if (axis < 2)
                t->problem.stride[i].tile[axis] = (int32_t)own->strides[i];
            else
                t->problem.stride[i].outer[axis - 2] = own->strides[i];
            fits &= axis >= 2 || wick_magnitude(own->strides[i]) <= INT32_MAX;
        }
    }
    return fits && t->count <= INT32_MAX;
}

bool wick_tile_map(const wick_layout *layout, const uint64_t *origins, wick_transposition *t) {
    const int other = layout->axes.count < FEWEST_ELEMENTS ? 0 : find_other_axis(layout);
    if (other == 0)
        return false;
    wick_axes axes = layout->axes;
    wick_promote_axis(&axes, other, 1);
    const ptrdiff_t longer = wick_greater(axes.at[0].size, axes.at[1].size);
    if (longer < WARP / 2 || longer > INT32_MAX ||
        axes.at[0].size * axes.at[1].size < FEWEST_IN_TILE)
        return false;

    ptrdiff_t widest = 1;
    *t = (wick_transposition){0};
    for (int i = 0; i < axes.operands; i++) {
        widest = wick_greater(widest, layout->sizes[i]);
        t->problem.turned |= (uint32_t)(i < layout->inputs && is_nearer(&axes.at[1], axes.at, i))
                             << i;
    }
    t->side = WICK_SQUARE_SIDE(widest);
    if (!suits_squares(layout, &axes, origins, t))
        t->side = 1;
    for (int axis = 0; axis < 2; axis++)
        t->problem.tile[axis].extent = (uint32_t)(axes.at[axis].size / t->side);
    shape_tile(t, count_words(layout, t->side));
    return describe_axes(&axes, t);
}
