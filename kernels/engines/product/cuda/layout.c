/* How a piece's operands lie in memory, and so which way and how widely a kernel reads them. */
#include "piece.h"

/* How many of an operand's elements are adjacent along a range. Then `end` is the first of its
 * loops that goes elsewhere. */
static uint64_t count_adjacent(const wick_piece *piece, int operand, int range, int *end) {
    const wick_product_launch *launch = &piece->launch;
    const bool is_x = operand == 1 - piece->weight;
    uint64_t count = 1;
    for (*end = launch->first_loops[range]; *end < launch->first_loops[range + 1]; ++*end) {
        const wick_launch_loop *loop = &launch->loops[*end];
        if ((uint64_t)loop->strides[operand] != count * launch->elements[operand].size ||
            (is_x && loop->strides[WICK_POSITION]))
            break;
        count *= loop->by.extent;
    }
    return count;
}

int wick_load_width(const wick_piece *piece, int operand, int range, int most) {
    const wick_product_launch *launch = &piece->launch;
    const uint64_t size = launch->elements[operand].size;
    int end;
    uint64_t multiples = count_adjacent(piece, operand, range, &end) * size | (uint64_t)most * size;
    multiples |= (uintptr_t)launch->data[operand] + launch->origins[operand];
    multiples |= operand == WICK_W ? launch->matrix_stride : 0;
    for (int i = 0; i < launch->first_loops[WICK_RANGES]; i++)
        if (i < launch->first_loops[range] || i >= end)
            multiples |= (uint64_t)launch->loops[i].strides[operand];
    return (int)wick_greater((ptrdiff_t)((multiples & -multiples) / size), 1);
}

/* Roughly the bytes of memory that each of a range's first elements brings in, in 32-byte sectors.
 */
static uint64_t traffic(const wick_piece *piece, int operand, int range) {
    const wick_product_launch *launch = &piece->launch;
    const wick_launch_loop *loop = &launch->loops[launch->first_loops[range]];
    if (launch->first_loops[range] == launch->first_loops[range + 1])
        return 33;
    int end;
    const uint64_t adjacent = count_adjacent(piece, operand, range, &end);
    const uint64_t least = 32 / (adjacent > 1 ? adjacent : loop->by.extent);
    const uint64_t step = wick_step_of(loop, operand);
    return step > 32 ? 32 : step > least ? step : least;
}

static bool is_closer(const wick_piece *piece, int operand, int range, int other) {
    return traffic(piece, operand, range) < traffic(piece, operand, other);
}

static bool is_dense(const wick_piece *piece, int factor) {
    const int kind = piece->record->arithmetic.kind;
    return kind < WICK_ROUNDED || (kind == WICK_DECODED && factor == WICK_X);
}

bool wick_lies_along_lines(const wick_piece *piece, int factor) {
    return is_dense(piece, factor) && is_closer(piece, factor, WICK_ROWS + factor, WICK_DEPTH);
}

static void fit_factor(const wick_piece *piece, wick_tiling *t, int factor) {
    const wick_element element = piece->launch.elements[factor];
    const bool is_turned = (t->stages || factor == WICK_W) && wick_lies_along_lines(piece, factor);
    const int most = t->stages   ? 16 * WICK_UNIT_TERMS / t->unit_bytes
                     : is_turned ? t->part.columns
                                 : (int)wick_lesser(t->part.depth, 16 / element.size);
    const int range = is_turned ? WICK_ROWS + factor : WICK_DEPTH;
    t->factors[factor] = (wick_factor_tiling){
        element, is_turned,
        is_dense(piece, factor) ? wick_load_width(piece, factor, range, most) : 1,
        piece->launch.guards && factor != piece->weight};
}

void wick_fit_operands(const wick_piece *piece, wick_tiling *t) {
    fit_factor(piece, t, WICK_X);
    fit_factor(piece, t, WICK_W);
    t->out_along_rows = t->stages && is_closer(piece, WICK_OUT, WICK_ROWS, WICK_COLUMNS);
    t->out_width = wick_load_width(piece, WICK_OUT, t->out_along_rows ? WICK_ROWS : WICK_COLUMNS,
                                   t->stages ? 16 / t->sum_bytes : 1);
}

static bool has_aligned_blocks(const wick_piece *piece) {
    const wick_product *product = wick_product_of(piece->plan);
    const int widest = wick_widest_load(wick_block_format(piece->plan)->block_bytes);
    const uint64_t lowest = (uintptr_t)piece->launch.data[WICK_W];
    if (widest == 1)
        return (lowest | (uint64_t)piece->plan->extents[product->operands[WICK_W]].bytes) % 4 == 0;
    return (lowest | (uint64_t)product->columns.strides[WICK_W]) % (uint64_t)widest == 0;
}

void wick_mark_layouts(wick_piece *piece) {
    wick_product_launch *launch = &piece->launch;
    const wick_tiling *t = &piece->tiling;
    for (int factor = WICK_X; factor <= WICK_W; factor++)
        launch->along_lines |= (uint32_t)wick_lies_along_lines(piece, factor) << factor;
    for (int i = WICK_BIAS; i < piece->operands; i++)
        if (launch->elements[i].size > 0 &&
            wick_load_width(piece, i, t->out_along_rows ? WICK_ROWS : WICK_COLUMNS, t->out_width) ==
                t->out_width)
            launch->wide |= 1u << i;
    if (!is_dense(piece, WICK_W))
        launch->wide |= (uint32_t)has_aligned_blocks(piece) << WICK_W;
    if (!is_dense(piece, WICK_X)) /* for the kernel that rounds it */
        launch->wide |= (uint32_t)(wick_load_width(piece, WICK_X, WICK_DEPTH, 4) == 4) << WICK_X;
}
