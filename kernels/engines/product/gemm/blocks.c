/* Sizing a product's blocks, threads and workspace. Only a block's rows and columns depend on the
 * thread count, and no sum depends on those. */
#include "schedule.h"

enum {
    BLOCK_BYTES = 256 * 1024, /* of b's block, which stays in the second-level cache */
    SUMS_BYTES = 256 * 1024,  /* of a block's sums, if they must wait outside the output */
    STRIP_BYTES = 1024,       /* of each row of a's strip, which stays in the first-level cache */
    DOT_BYTES = 16 * 1024,    /* of each row of a, for dot products */
    BATCHED_BYTES = 8 * 1024, /* of short rows that are handled together */
    DEEPEST = 2048,           /* the documented error bound counts on this */
    STREAMS = 8,              /* and on this: the rows of a large b that are read side by side */
    WIDEST = 1024,
    WIDEST_DOTS = 256,
    SMALL_TERMS = 32 * 32 * 32
};

/* The size of equal pieces, in whole units, that cover a count and are about `most` or less. */
static ptrdiff_t even_pieces(ptrdiff_t count, ptrdiff_t most, ptrdiff_t unit) {
    if (count <= most)
        return count > 0 ? count : 1;
    return wick_pieces(wick_pieces(count, wick_pieces(count, most)), unit) * unit;
}

static bool streams_in_place(const wick_gemm *t) {
    return t->path == WICK_PATH_DIRECT && wick_is_streamed(t);
}

static ptrdiff_t most_depth(const wick_gemm *t) {
    const wick_microkernel *kernels = t->kernels;
    const int shift = wick_log2(kernels->size);
    const ptrdiff_t deepest = wick_lesser(DEEPEST, kernels->deepest);
    const ptrdiff_t columns = wick_round_up(t->output.columns.size, kernels->width);
    if (t->path == WICK_PATH_DOTS)
        return wick_lesser(DOT_BYTES >> shift, deepest * kernels->lanes);
    if (streams_in_place(t))
        return STREAMS;
    /* If a is turned again for each block of columns, blocks had better be wide. */
    ptrdiff_t depth = STRIP_BYTES >> shift >> (t->copied_rows > 0 && wick_is_wide(&t->a));
    /* Memory is read fastest along a few long rows: of b if it is large, and of a if b is narrow.
     */
    while (wick_is_streamed(t) && depth > 4 * STREAMS && depth > t->output.rows.size)
        depth /= 2;
    while (!wick_is_streamed(t) && depth < t->depth && depth < deepest &&
           columns <= (BLOCK_BYTES >> shift) / (2 * depth))
        depth *= 2;
    return depth;
}

static ptrdiff_t most_columns(const wick_gemm *t) {
    const ptrdiff_t size = t->kernels->size;
    if (t->path == WICK_PATH_DOTS)
        return WIDEST_DOTS;
    if (streams_in_place(t)) /* the sums are what must stay in the cache */
        return WICK_SMALL_BYTES / 2 / (size * wick_lesser(t->output.rows.size, 4));
    const ptrdiff_t column_bytes = t->block_depth * size;
    return column_bytes * WIDEST <= BLOCK_BYTES ? WIDEST : BLOCK_BYTES / column_bytes;
}

static int threads_worth(const wick_context *context, const wick_gemm *t) {
    const wick_output *output = &t->output;
    const double rows = (double)output->rows.size;
    const double vectors = (double)wick_round_up(output->columns.size, output->kernels->lanes) /
                           (double)output->kernels->lanes;
    const double cycles = vectors * ((double)t->depth * (rows / 2 + 1) + 2 * rows) + 100;
    return wick_threads_worth(context, (double)output->batch.size * cycles);
}

static ptrdiff_t count_blocks(wick_gemm *t) {
    t->row_blocks = wick_pieces(t->output.rows.size, t->block_rows);
    t->column_blocks = wick_pieces(t->output.columns.size, t->block_columns);
    return t->output.batch.size * t->row_blocks * t->column_blocks;
}

/* The size, in whole units and at least one fewer than now, that cuts a count into one more piece.
 */
static ptrdiff_t smaller(ptrdiff_t count, ptrdiff_t pieces, ptrdiff_t size, ptrdiff_t unit) {
    return unit * wick_lesser(wick_pieces(wick_pieces(count, pieces + 1), unit),
                              wick_pieces(size, unit) - 1);
}

/* Cuts the blocks further, until the threads have equal shares or several each. Narrower blocks
 * read a more often, and shorter ones b, which may be copied again too. Returns how many. */
static ptrdiff_t share_blocks(wick_gemm *t, ptrdiff_t threads) {
    const ptrdiff_t width = t->kernels->width;
    ptrdiff_t blocks = count_blocks(t);
    for (; threads > 1 && blocks < 4 * threads && blocks % threads != 0; blocks = count_blocks(t)) {
        const bool can_shorten = t->block_rows > 2 * WICK_MR;
        if (t->block_columns > width && (2 * t->block_columns >= t->block_rows || !can_shorten))
            t->block_columns =
                smaller(t->output.columns.size, t->column_blocks, t->block_columns, width);
        else if (can_shorten)
            t->block_rows = smaller(t->output.rows.size, t->row_blocks, t->block_rows, WICK_MR);
        else
            break;
    }
    return blocks;
}

/* Rows an odd number of lines apart don't compete for one set of the cache. */
static ptrdiff_t pitch_for(ptrdiff_t bytes) {
    return wick_round_up(bytes, WICK_LINE_BYTES) | WICK_LINE_BYTES;
}

static ptrdiff_t copied_columns(const wick_gemm *t) {
    const wick_microkernel *kernels = t->kernels;
    if (t->path == WICK_PATH_BLOCKS)
        return wick_round_up(t->block_columns, kernels->width);
    const bool is_ragged = (t->output.columns.size & (kernels->lanes - 1)) != 0;
    return t->path == WICK_PATH_DIRECT && !t->b.in_panels && is_ragged ? kernels->width : 0;
}

/* Short rows are converted, finished and prefetched several strips at once. */
static ptrdiff_t rows_at_once(const wick_gemm *t, ptrdiff_t rows, ptrdiff_t length) {
    const ptrdiff_t bytes = length * t->kernels->size + WICK_LINE_BYTES;
    while (rows > 0 && rows < t->block_rows && 2 * rows * bytes <= BATCHED_BYTES)
        rows *= 2;
    return rows;
}

static void set_paces(wick_gemm *t) {
    t->finished_rows = rows_at_once(t, t->finished_rows, t->block_columns);
    t->copied_rows = rows_at_once(t, t->copied_rows, t->block_depth);
    t->rows_ahead = rows_at_once(t, WICK_MR, t->block_depth);
    t->rows_per_panel = 1;
    while (t->rows_per_panel < WICK_MR &&
           t->rows_per_panel * t->block_columns < WICK_MR * t->kernels->width)
        t->rows_per_panel++;
}

static bool is_small(const wick_gemm *t) {
    const ptrdiff_t rows = t->output.rows.size, columns = t->output.columns.size;
    const bool is_one_block =
        t->row_blocks == 1 && t->column_blocks == 1 && t->block_depth == t->depth;
    return is_one_block && t->path != WICK_PATH_DOTS && !t->needs_output && t->copied_rows == 0 &&
           rows <= SMALL_TERMS && rows * columns * t->depth <= SMALL_TERMS &&
           (copied_columns(t) == 0 || (columns <= t->kernels->width && !t->b.in_panels));
}

static void reserve(wick_plan *plan, wick_gemm *t) {
    const ptrdiff_t size = t->kernels->size;
    const ptrdiff_t b_bytes = copied_columns(t) * (t->block_depth | 1) * size;
    const ptrdiff_t sums_rows = t->in_output ? 0
                                : t->block_depth < t->depth
                                    ? t->block_rows
                                    : wick_lesser(t->block_rows, t->finished_rows);
    t->a_pitch = pitch_for(t->block_depth * size);
    t->sums_pitch = pitch_for(t->block_columns * size);
    t->b_offset = (size_t)(wick_lesser(t->copied_rows, t->block_rows) * t->a_pitch);
    t->sums_offset = t->b_offset + (size_t)wick_round_up(b_bytes, WICK_LINE_BYTES);
    t->thread_bytes = t->sums_offset + (size_t)(sums_rows * t->sums_pitch);
    t->workspace = wick_reserve(plan, (size_t)plan->threads, t->thread_bytes);
}

void wick_size_blocks(wick_plan *plan, wick_gemm *t) {
    const wick_microkernel *kernels = t->kernels;
    t->block_depth = even_pieces(t->depth, most_depth(t), STREAMS);
    t->block_columns = even_pieces(t->output.columns.size, most_columns(t), kernels->width);
    t->block_rows = t->output.rows.size;
    if (!t->in_output && t->block_depth < t->depth)
        t->block_rows =
            even_pieces(t->block_rows, SUMS_BYTES / (t->block_columns * kernels->size), WICK_MR);
    const int threads = threads_worth(plan->context, t);
    plan->threads = (int)wick_lesser(threads, share_blocks(t, threads));
    set_paces(t);
    t->is_small = is_small(t);
    reserve(plan, t);
}
