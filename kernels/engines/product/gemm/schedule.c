/* The heuristics that schedule a gemm, from its shape and the machine's caches. Only a block's rows
 * and columns depend on the thread count, and no sum depends on those. */
#include "gemm.h"

enum {
    SHORTEST_DOT = 32,     /* below this depth, totalling the lanes outweighs the products */
    SHORTEST_SCREENED = 8, /* and below this, screening and pairing the factors does */
    DEEPEST = 2048,        /* the documented error bound counts on this */
    STREAMS = 8,           /* and on this: the rows of a large b that are read side by side */
    WIDEST = 1024,
    WIDEST_DOTS = 256
};

/* Vectors run along the columns. */
bool wick_should_transpose(const wick_gemm *gemm) {
    const wick_output *output = &gemm->output;
    const ptrdiff_t rows = output->rows.size, columns = output->columns.size;
    const ptrdiff_t size = wick_dtype_bytes[output->dtypes[WICK_OUTPUT_OUT]];
    if (gemm->b.in_panels)
        return false;
    if (columns < rows && 2 * columns <= output->kernels->lanes) /* most lanes would be idle */
        return gemm->depth >= SHORTEST_DOT || (wick_is_wide(&gemm->a) && rows > WICK_DOTS_ROWS);
    if (rows <= WICK_DOTS_ROWS)
        return false;
    /* As the first factor, b needs no turning. The output then does, but it is smaller. */
    if (wick_is_deep(&gemm->b) && rows <= WICK_SOME_ROWS && columns > 2 * rows &&
        gemm->depth > 2 * rows)
        return true;
    return wick_output_stride(output, WICK_OUTPUT_OUT, output->columns) != size &&
           wick_output_stride(output, WICK_OUTPUT_OUT, output->rows) == size;
}

/* Whether the tiles can read b where it lies, and should. */
static bool reads_in_place(const wick_gemm *gemm, const wick_caches *caches) {
    const wick_microkernel *kernels = gemm->schedule.kernels;
    const wick_factor *b = &gemm->b;
    const ptrdiff_t rows = gemm->output.rows.size;
    const bool converts = wick_dtype_bytes[b->dtype] != kernels->size;
    if (!kernels->multiply[b->dtype])
        return false;
    if (b->in_panels)
        return kernels->kr > 1 || !converts || rows <= WICK_SOME_ROWS / 2;
    const bool is_near =
        (double)wick_magnitude(b->step) * (double)gemm->depth <= (double)caches->first;
    return wick_is_wide(b) && kernels->kr == 1 &&
           (rows <= kernels->mr || (is_near && !converts && rows <= WICK_SOME_ROWS));
}

/* With few rows, not having to copy b is worth more than the cheapest instruction. Returns the
 * kernels that read it where it lies, or null. */
static const wick_microkernel *for_few_rows(const wick_context *context, const wick_gemm *gemm,
                                            wick_b_reading reading) {
    const wick_microkernel *kernels = gemm->schedule.kernels;
    if (gemm->product.step.leaves) /* it has no others */
        return kernels->dots[gemm->b.dtype] ? kernels : NULL;
    if (kernels->kr == 1 && kernels->dots[gemm->b.dtype])
        return kernels; /* which saves a tiny product a second search */
    return wick_choose_microkernel(
        context, (wick_factors){gemm->a.dtype, gemm->b.dtype, .reading = reading});
}

void wick_choose_variant(const wick_context *context, wick_gemm *gemm) {
    wick_gemm_schedule *s = &gemm->schedule;
    const ptrdiff_t rows = gemm->output.rows.size;
    const bool suits_dots =
        rows <= WICK_DOTS_ROWS && wick_is_deep(&gemm->b) && gemm->depth >= SHORTEST_DOT;
    const wick_microkernel *few = suits_dots ? for_few_rows(context, gemm, WICK_ALONG_ITS_DEPTH)
                                  : rows <= WICK_MR && wick_is_wide(&gemm->b)
                                      ? for_few_rows(context, gemm, WICK_ALONG_ITS_ROWS)
                                      : NULL;
    if (few && (suits_dots || rows <= few->mr))
        s->kernels = few;
    else if (s->kernels->careful && !gemm->b.in_panels && gemm->depth < SHORTEST_SCREENED)
        s->kernels = s->kernels->sums;
    s->variant = few && suits_dots                        ? WICK_GEMM_DOTS
                 : reads_in_place(gemm, &context->caches) ? WICK_GEMM_DIRECT
                                                          : WICK_GEMM_BLOCKS;
}

/* The size of equal pieces, in whole units, that cover a count and are about `most` or less. */
static ptrdiff_t even_pieces(ptrdiff_t count, ptrdiff_t most, ptrdiff_t unit) {
    if (count <= most)
        return wick_greater(count, 1);
    return ((wick_even_piece(count, most) - 1) / unit + 1) * unit;
}

/* The bytes of an element of b, as the kernels read it from a block. */
static ptrdiff_t size_in_block(const wick_gemm *gemm) {
    return wick_dtype_bytes[wick_panel_dtype(gemm->schedule.kernels, gemm->b.dtype)];
}

/* A block of b stays in the second-level cache, with room beside it for the next. */
static ptrdiff_t block_elements(const wick_gemm *gemm, const wick_caches *caches) {
    return caches->second / 2 >> wick_log2(size_in_block(gemm));
}

/* Up to half of the first-level cache, in a power of two, so that long rows are cut into pages. */
static ptrdiff_t first_cache_share(const wick_caches *caches) {
    return (ptrdiff_t)1 << (30 - __builtin_clz((unsigned)caches->first));
}

/* KC. A micropanel of a stays in the first-level cache, and takes about a quarter of it. */
static ptrdiff_t most_depth(const wick_gemm *gemm, const wick_caches *caches) {
    const wick_microkernel *kernels = gemm->schedule.kernels;
    const int shift = wick_log2(kernels->size);
    const ptrdiff_t deepest = wick_lesser(kernels->deepest, DEEPEST) *
                              (kernels->sums->dtype == WICK_F32 ? 1 : kernels->kr);
    const ptrdiff_t columns = wick_round_up(gemm->output.columns.size, kernels->nr);
    const bool is_streamed = wick_is_streamed(gemm, caches);
    if (gemm->schedule.variant == WICK_GEMM_DOTS)
        return wick_lesser(first_cache_share(caches) >> shift, deepest * kernels->lanes);
    if (gemm->schedule.variant == WICK_GEMM_DIRECT && is_streamed)
        return STREAMS;
    /* If a is turned again for each block of columns, blocks had better be wide. */
    ptrdiff_t depth =
        caches->first / (4 * WICK_MR) >> shift >> (gemm->copied_rows > 0 && wick_is_wide(&gemm->a));
    /* Memory is read fastest along a few long rows: of b if it is large, and of a if b is narrow.
     */
    if (is_streamed)
        depth = wick_lesser(depth, wick_greater(gemm->output.rows.size, 4 * STREAMS) * kernels->kr);
    while (!is_streamed && depth < gemm->depth && depth < deepest &&
           columns <= block_elements(gemm, caches) / (2 * depth))
        depth *= 2;
    return wick_lesser(depth, deepest);
}

/* NC. */
static ptrdiff_t most_columns(const wick_gemm *gemm, const wick_caches *caches) {
    const wick_gemm_schedule *s = &gemm->schedule;
    if (s->variant == WICK_GEMM_DOTS)
        return WIDEST_DOTS;
    if (s->variant == WICK_GEMM_DIRECT &&
        wick_is_streamed(gemm, caches)) /* the sums are what must stay near */
        return first_cache_share(caches) /
               (gemm->output.kernels->size * wick_lesser(gemm->output.rows.size, 4));
    const ptrdiff_t room = block_elements(gemm, caches);
    const ptrdiff_t widest =
        wick_is_hurried(gemm, caches) ? WICK_AHEAD_STEPS * s->kernels->nr : WIDEST;
    return s->block_depth * widest <= room ? widest
                                           : wick_greater(room / s->block_depth, s->kernels->nr);
}

/* MC, which is bounded only if sums must wait outside the output for the next part of the depth.
 * Those are read far less often than b, so they may spill from the second-level cache. */
static ptrdiff_t most_rows(const wick_gemm *gemm, const wick_caches *caches) {
    const wick_gemm_schedule *s = &gemm->schedule;
    if (gemm->in_output || s->block_depth >= gemm->depth)
        return gemm->output.rows.size;
    return wick_greater(caches->second / (s->block_columns * gemm->output.kernels->size),
                        WICK_DOTS_ROWS);
}

static double count_cycles(const wick_gemm *gemm) {
    const wick_output *output = &gemm->output;
    const wick_microkernel *kernels = gemm->schedule.kernels;
    const double rows = (double)output->rows.size;
    const double columns = (double)wick_round_up(output->columns.size, kernels->lanes);
    const double terms =
        (double)gemm->depth * (rows + 2); /* fetching b takes as long as two rows */
    return (double)output->batch.size *
           (columns * (terms * kernels->cost + 2 * rows / (double)kernels->lanes) + 100);
}

/* The size, in whole units and at least one fewer than now, that cuts a count into one more piece.
 */
static ptrdiff_t smaller(ptrdiff_t count, ptrdiff_t size, ptrdiff_t unit) {
    const ptrdiff_t piece = wick_pieces(count, wick_pieces(count, size) + 1);
    return unit * wick_lesser(wick_pieces(piece, unit), wick_pieces(size, unit) - 1);
}

/* Cuts the blocks further, until the threads have equal shares or several each. Narrower blocks
 * read a more often, and shorter ones b, which may be copied again too. */
static void share_blocks(const wick_output *output, wick_gemm_schedule *s) {
    const ptrdiff_t rows = output->rows.size, columns = output->columns.size;
    while (s->threads > 1) {
        const ptrdiff_t blocks = output->batch.size * wick_pieces(rows, s->block_rows) *
                                 wick_pieces(columns, s->block_columns);
        const bool can_shorten = s->block_rows > 2 * s->kernels->mr;
        if (blocks >= 4 * s->threads || blocks % s->threads == 0)
            return;
        if (s->block_columns > s->kernels->nr &&
            (2 * s->block_columns >= s->block_rows || !can_shorten))
            s->block_columns = smaller(columns, s->block_columns, s->kernels->nr);
        else if (can_shorten)
            s->block_rows = smaller(rows, s->block_rows, s->kernels->mr);
        else if (blocks < s->threads)
            s->threads = (int)blocks;
        else
            return;
    }
}

void wick_choose_blocks(const wick_context *context, wick_gemm *gemm) {
    const wick_caches *caches = &context->caches;
    wick_gemm_schedule *s = &gemm->schedule;
    s->block_depth = even_pieces(gemm->depth, most_depth(gemm, caches), STREAMS * s->kernels->kr);
    s->block_columns =
        even_pieces(gemm->output.columns.size, most_columns(gemm, caches), s->kernels->nr);
    s->block_rows = even_pieces(gemm->output.rows.size, most_rows(gemm, caches), s->kernels->mr);
    s->threads = wick_threads_worth(context, count_cycles(gemm));
    share_blocks(&gemm->output, s);
}
