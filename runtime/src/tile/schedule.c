/* Choosing a product's orientation, path, blocks and threads. Only the block's rows and columns
 * depend on the thread count, and no sum depends on those. */
#include "engine.h"

enum {
    FEW_ROWS = 12,           /* up to this many, copying b costs more than it saves */
    STREAMED_ROWS = 64,      /* up to this many, a large b is better streamed as the other factor */
    SHORTEST_DOT = 32,       /* below this depth, totalling the lanes outweighs the products */
    SMALL_BYTES = 32 * 1024, /* a b that stays in the first-level cache where it lies */
    BLOCK_BYTES = 256 * 1024, /* of b's block, which stays in the second-level cache */
    SUMS_BYTES = 256 * 1024,  /* of a block's sums, if they must wait outside the output */
    STRIP_BYTES = 2048,       /* of each row of a's strip, which stays in the first-level cache */
    DOT_BYTES = 16 * 1024,
    STREAMS = 8,      /* rows of a large b that are read side by side */
    TURNED_ROWS = 48, /* whole strips, and whole blocks for any target's transposes */
};

static ptrdiff_t count_of(const wick_sink_axes *axes) {
    ptrdiff_t count = 1;
    for (int i = 0; i < axes->count; i++)
        count *= axes->at[i].size;
    return count;
}

static bool is_deep(const wick_factor *factor) {
    return !factor->in_panels && factor->step == wick_dtype_bytes[factor->dtype];
}

static bool is_wide(const wick_factor *factor) {
    return !factor->in_panels && factor->pitch == wick_dtype_bytes[factor->dtype];
}

/* Batch axes that share one b, and continue the rows of a, are more rows. */
static void fold_batch(wick_tiling_spec *spec) {
    wick_sink_axes *batch = &spec->out.batch, *rows = &spec->out.rows;
    for (; batch->count > 0; batch->count--) {
        const int last = batch->count - 1;
        const ptrdiff_t count = count_of(rows);
        if (batch->at[last].size == 1)
            continue;
        if (spec->b.batch[last] != 0 || rows->count == WICK_MAX_RANK ||
            (count > 1 && spec->a.batch[last] != count * spec->a.pitch))
            return;
        spec->a.pitch = count > 1 ? spec->a.pitch : spec->a.batch[last];
        for (int i = rows->count++; i > 0; i--)
            rows->at[i] = rows->at[i - 1];
        rows->at[0] = batch->at[last];
    }
}

/* Whether the transposed product is the better one. Vectors run along the columns. */
static bool should_swap(const wick_tiling *t, const wick_tiling_spec *spec) {
    const wick_sink *sink = &t->sink;
    const ptrdiff_t rows = sink->rows.size, columns = sink->columns.size;
    const ptrdiff_t *out = sink->operands[WICK_SINK_OUT].strides;
    const ptrdiff_t size = wick_dtype_bytes[sink->operands[WICK_SINK_OUT].dtype];
    if (spec->b.in_panels)
        return false;
    if (columns < rows && 2 * columns <= sink->kernels->lanes)
        return is_wide(&spec->a) || spec->depth >= SHORTEST_DOT;
    if (rows <= FEW_ROWS)
        return false;
    if (is_deep(&spec->b) && rows <= STREAMED_ROWS && columns > 2 * rows && spec->depth > 2 * rows)
        return true;
    return out[sink->columns.first] != size && out[sink->rows.first] == size;
}

static void swap(wick_tiling_spec *spec) {
    const wick_factor a = spec->a;
    const wick_sink_axes rows = spec->out.rows;
    spec->a = spec->b;
    spec->b = a;
    spec->out.rows = spec->out.columns;
    spec->out.columns = rows;
}

static bool is_small(const wick_tiling *t) {
    return wick_magnitude(t->b.step) <= SMALL_BYTES && t->depth <= SMALL_BYTES &&
           wick_magnitude(t->b.step) * t->depth <= SMALL_BYTES;
}

static wick_tile_path choose_path(const wick_tiling *t) {
    const wick_tile_kernels *kernels = t->sink.kernels;
    const ptrdiff_t rows = t->sink.rows.size;
    const bool is_ready = wick_dtype_bytes[t->b.dtype] == kernels->size;
    if (rows <= FEW_ROWS && is_deep(&t->b) && t->depth >= SHORTEST_DOT && kernels->dots[t->b.dtype])
        return WICK_PATH_DOTS;
    if (!kernels->strips[t->b.dtype] || !(t->b.in_panels || is_wide(&t->b)))
        return WICK_PATH_BLOCKS;
    const bool stays = t->b.in_panels || (is_small(t) && rows <= 128);
    return rows <= FEW_ROWS || (is_ready && stays) ? WICK_PATH_DIRECT : WICK_PATH_BLOCKS;
}

/* The size of equal pieces, in whole units, that cover a count and are no larger than `most`. */
static ptrdiff_t even_pieces(ptrdiff_t count, ptrdiff_t most, ptrdiff_t unit) {
    if (count <= most)
        return count;
    return wick_pieces(wick_pieces(count, wick_pieces(count, most)), unit) * unit;
}

static void choose_blocks(wick_tiling *t) {
    const wick_tile_kernels *kernels = t->sink.kernels;
    const ptrdiff_t rows = t->sink.rows.size, columns = t->sink.columns.size;
    const int shift = wick_log2(kernels->size);
    ptrdiff_t depth = STRIP_BYTES >> shift, width;
    if (t->path == WICK_PATH_DOTS) {
        depth = DOT_BYTES >> shift;
        width = 256;
    } else if (t->path == WICK_PATH_DIRECT && !t->b.in_panels && !is_small(t) &&
               wick_magnitude(t->b.step) > 4 * kernels->width * kernels->size) {
        depth = STREAMS;
        width = (SMALL_BYTES / 2 >> shift) / wick_lesser(rows, 4);
    } else {
        const ptrdiff_t elements = BLOCK_BYTES >> shift;
        if (columns <
            elements / depth) /* a narrow b can be deep, and then a is read in long runs */
            depth = wick_lesser(elements / wick_round_up(columns, kernels->width), 4 * depth);
        width = wick_lesser(elements / wick_lesser(depth, t->depth + 1), 1024);
    }
    t->block_depth = even_pieces(t->depth, depth, STREAMS);
    t->block_columns = even_pieces(columns, wick_round_up(width, kernels->width), kernels->width);
    t->block_rows = rows;
    if (!t->in_output && t->block_depth < t->depth)
        t->block_rows =
            even_pieces(rows, (SUMS_BYTES >> shift) / t->block_columns, WICK_STRIP_ROWS);
}

static int choose_threads(const wick_context *context, const wick_tiling *t) {
    const wick_sink *sink = &t->sink;
    const double matrices = (double)sink->batch.size, rows = (double)sink->rows.size;
    const double vectors = (double)wick_pieces(sink->columns.size, sink->kernels->lanes);
    const double cycles = matrices * vectors * ((double)t->depth * (rows / 2 + 1) + 2 * rows);
    const double worth = cycles / WICK_CYCLES_PER_THREAD;
    return worth < 2 ? 1 : worth < context->threads ? (int)worth : context->threads;
}

/* Cuts the blocks further, until each thread has a few. Narrower blocks read a more often, and
 * shorter ones b, which may also have to be copied again; so the longer side is cut. */
static void share_blocks(wick_tiling *t, int threads) {
    const ptrdiff_t rows = t->sink.rows.size, columns = t->sink.columns.size;
    const ptrdiff_t width = t->sink.kernels->width, batch = t->sink.batch.size;
    t->row_blocks = wick_pieces(rows, t->block_rows);
    t->column_blocks = wick_pieces(columns, t->block_columns);
    for (ptrdiff_t tasks = batch * t->row_blocks * t->column_blocks;
         threads > 1 && tasks < 4 * (ptrdiff_t)threads && tasks % threads != 0;
         tasks = batch * t->row_blocks * t->column_blocks) {
        const bool can_narrow = t->block_columns > width;
        if (can_narrow && (2 * t->block_columns >= t->block_rows || t->block_rows <= FEW_ROWS))
            t->block_columns =
                wick_lesser(wick_round_up(wick_pieces(columns, t->column_blocks + 1), width),
                            wick_round_up(t->block_columns, width) - width);
        else if (t->block_rows > FEW_ROWS)
            t->block_rows =
                WICK_STRIP_ROWS *
                wick_lesser(wick_pieces(wick_pieces(rows, t->row_blocks + 1), WICK_STRIP_ROWS),
                            wick_pieces(t->block_rows, WICK_STRIP_ROWS) - 1);
        else
            return;
        t->row_blocks = wick_pieces(rows, t->block_rows);
        t->column_blocks = wick_pieces(columns, t->block_columns);
    }
}

/* Decides what the kernels can do in place of the sink. */
static void choose_routes(wick_tiling *t) {
    wick_sink *sink = &t->sink;
    const ptrdiff_t size = sink->kernels->size;
    const struct wick_sink_operand *out = &sink->operands[WICK_SINK_OUT];
    const struct wick_sink_operand *bias = &sink->operands[WICK_SINK_BIAS];
    const bool is_matrix = sink->rows.count == 1 && sink->columns.count == 1 && t->depth > 0;
    t->in_output = is_matrix && wick_dtype_bytes[out->dtype] == size && out->strides[0] == size;
    for (int i = WICK_SINK_EXTRAS; i < sink->count; i++) /* it may turn out to be the output */
        t->in_output &=
            sink->operands[i].strides[0] != size || sink->operands[i].strides[1] != out->strides[1];
    sink->has_bias_already = sink->bias && is_matrix && t->path != WICK_PATH_DOTS &&
                             wick_dtype_bytes[bias->dtype] == size &&
                             (bias->strides[0] == size || bias->strides[0] == 0);
    t->finished_rows = t->path == WICK_PATH_DOTS                         ? FEW_ROWS
                       : out->strides[0] == wick_dtype_bytes[out->dtype] ? WICK_STRIP_ROWS
                                                                         : TURNED_ROWS;
    /* A strip whose steps are far apart would take a cache line, and perhaps a page, for each. */
    const bool is_scattered = wick_magnitude(t->a.step) > WICK_LINE_BYTES && t->depth > 64;
    t->copies_a = wick_dtype_bytes[t->a.dtype] != size ||
                  (t->path == WICK_PATH_DOTS ? !is_deep(&t->a) : is_scattered);
}

static void reserve(wick_plan *plan, wick_tiling *t) {
    const wick_tile_kernels *kernels = t->sink.kernels;
    const ptrdiff_t size = kernels->size, columns = wick_round_up(t->block_columns, kernels->width);
    const ptrdiff_t a_rows = t->path == WICK_PATH_DOTS ? t->block_rows : WICK_STRIP_ROWS;
    const ptrdiff_t b_columns = t->path == WICK_PATH_BLOCKS                   ? columns
                                : t->path == WICK_PATH_DOTS || t->b.in_panels ? 0
                                : t->sink.columns.size & (kernels->lanes - 1) ? kernels->width
                                                                              : 0;
    const ptrdiff_t sums_rows = t->in_output ? 0
                                : t->block_depth < t->depth
                                    ? t->block_rows
                                    : wick_lesser(t->block_rows, t->finished_rows);
    /* Odd numbers of lines, so that rows don't compete for one set of the cache. */
    t->a_pitch = wick_round_up(t->block_depth * size, WICK_LINE_BYTES) | WICK_LINE_BYTES;
    t->sums_pitch = wick_round_up(columns * size, WICK_LINE_BYTES) | WICK_LINE_BYTES;
    t->b_offset = t->copies_a ? (size_t)(a_rows * t->a_pitch) : 0;
    t->sums_offset =
        t->b_offset + (size_t)wick_round_up(b_columns * t->block_depth * size, WICK_LINE_BYTES);
    t->thread_bytes = t->sums_offset + (size_t)(sums_rows * t->sums_pitch);
    t->workspace = wick_reserve(plan, (size_t)plan->threads, t->thread_bytes);
}

wick_status wick_plan_tiling(const wick_request *request, wick_plan *plan, wick_tiling_spec *spec,
                             wick_tiling *t) {
    static const char *const variants[] = {"blocks", "direct", "dots"};
    const wick_tile_kernels *kernels = wick_tile_kernels_for(plan->context->level, spec->a.dtype);
    WICK_TRY(wick_plan_epilogue(request, plan, &t->sink.epilogue));
    fold_batch(spec);
    wick_sink_lay_out(plan, kernels, &spec->out, &t->sink);
    t->is_swapped = should_swap(t, spec);
    if (t->is_swapped) {
        swap(spec);
        wick_sink_lay_out(plan, kernels, &spec->out, &t->sink);
    }
    t->a = spec->a;
    t->b = spec->b;
    t->depth = spec->depth;
    if (t->b.in_panels) { /* these strides lead to any column that starts a panel */
        t->b.pitch = t->depth * wick_dtype_bytes[t->b.dtype];
        t->b.step = kernels->width * wick_dtype_bytes[t->b.dtype];
    }
    t->batch_rank = spec->out.batch.count;
    for (int i = 0; i < t->batch_rank; i++)
        t->batch_shape[i] = spec->out.batch.at[i].size;
    t->path = choose_path(t);
    choose_routes(t);
    choose_blocks(t);
    plan->threads = choose_threads(plan->context, t);
    share_blocks(t, plan->threads);
    plan->threads =
        (int)wick_lesser(plan->threads, t->sink.batch.size * t->row_blocks * t->column_blocks);
    plan->level = wick_tile_level(plan->context->level, spec->a.dtype);
    plan->variant = variants[t->path];
    reserve(plan, t);
    return WICK_OK;
}

void wick_tiling_explain(const wick_tiling *t, wick_text *text) {
    static const char *const paths[] = {"is copied to panels, a block at a time",
                                        "is read where it lies",
                                        "is read where it lies, for dot products"};
    const wick_sink *sink = &t->sink;
    wick_append(text, "  %td x (%td rows, %td deep, %td columns)%s, summed in %s\n",
                sink->batch.size, sink->rows.size, t->depth, sink->columns.size,
                t->is_swapped ? ", transposed" : "", wick_dtype_name(sink->kernels->dtype));
    wick_append(text, "  blocks of %td rows, %td deep, %td columns; the second factor %s\n",
                t->block_rows, t->block_depth, t->block_columns, paths[t->path]);
    if (sink->epilogue.op)
        wick_append(text, "  %s is applied in %s, to %td rows at a time\n", sink->epilogue.op->name,
                    wick_dtype_name(sink->epilogue.signature->dtypes[0]), t->finished_rows);
}
