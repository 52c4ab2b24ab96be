/* Planning a gemm: its factors, and all that follows from its schedule. */
#include "gemm.h"

enum {
    PAGE_BYTES = 4096,
    TURNED_ROWS = 48,         /* whole micropanels, and whole blocks for any target's transposes */
    BATCHED_BYTES = 8 * 1024, /* of short rows that are handled together */
    SMALL_TERMS = 32 * 32 * 32
};

_Static_assert(sizeof(wick_gemm) <= WICK_STATE_BYTES, "a gemm must fit a plan's state");

/* Among the loops of the batch, in the order of the output's axes. */
static void add_to_batch(wick_product *product, const wick_window *window) {
    int at = product->batch[0].extent == 1 ? 0 : product->batch_count;
    product->batch_count = at + 1;
    for (; at > 0 && product->batch[at - 1].axis > window->rows.axis; at--)
        product->batch[at] = product->batch[at - 1];
    product->batch[at] = window->rows;
    product->batch[at].strides[WICK_X] = window->stride;
}

/* The kernels need rows that are evenly spaced in x. So the last windows stay, as far as they are,
 * and the others join the batch. Returns that spacing. */
static ptrdiff_t keep_even_rows(wick_product *product) {
    ptrdiff_t rows = 1, pitch = 0;
    bool is_even = true;
    for (int i = product->window_count; i-- > 0;) {
        wick_window *window = &product->windows[i];
        product->origins[WICK_X] += window->offset * window->stride;
        window->offset = 0;
        if (window->rows.extent == 1)
            continue;
        pitch = rows == 1 ? window->stride : pitch;
        is_even = is_even && window->stride == rows * pitch;
        if (is_even) {
            rows *= window->rows.extent;
        } else {
            add_to_batch(product, window);
            window->rows.extent = 1;
        }
    }
    return pitch;
}

static wick_factor factor_of(const wick_product *product, wick_role role, ptrdiff_t pitch) {
    const ptrdiff_t size = wick_dtype_bytes[product->dtypes[role]];
    return (wick_factor){role, product->dtypes[role], role == WICK_W && product->is_packed,
                         pitch * size, product->channels.strides[role] * size};
}

void wick_begin_gemm(wick_plan *plan) {
    wick_gemm *t = (wick_gemm *)plan->state;
    wick_product *product = &t->product;
    t->a = factor_of(product, WICK_X, keep_even_rows(product));
    t->b = factor_of(product, WICK_W, product->columns.strides[WICK_W]);
    t->depth = product->channels.extent;
    const wick_microkernel *packed_for = NULL;
    if (t->b.in_panels) { /* these strides lead to the first column of a panel, at a whole word */
        packed_for = wick_packed_for(
            plan->context, t->b.dtype,
            ((const wick_packing *)plan->operands[product->operands[WICK_W]].format)->precision);
        const wick_b_panels panels = wick_packed_panels(packed_for, t->b.dtype, t->depth);
        t->b.dtype = panels.dtype;
        t->b.pitch = panels.stride >> wick_log2(packed_for->nr);
        t->b.step = packed_for->nr * wick_dtype_bytes[panels.dtype];
    }
    t->schedule.kernels = wick_choose_microkernel(
        plan->context,
        (wick_factors){t->a.dtype, t->b.dtype, product->precision, .packed_for = packed_for});
    wick_output_lay_out(plan, t->schedule.kernels, WICK_ALONG_COLUMNS, NULL, &t->output);
}

static void transpose(const wick_plan *plan, wick_gemm *t) {
    const wick_factor x = t->a;
    t->a = t->b;
    t->b = x;
    if (t->a.dtype != t->b.dtype)
        t->schedule.kernels = wick_choose_microkernel(
            plan->context,
            (wick_factors){t->a.dtype, t->b.dtype, .precision = t->product.precision});
    wick_output_lay_out(plan, t->schedule.kernels, WICK_ALONG_ROWS, NULL, &t->output);
}

static ptrdiff_t rows_to_copy(const wick_gemm *t, const wick_caches *caches) {
    const wick_microkernel *kernels = t->schedule.kernels;
    const bool is_deep = wick_is_deep(&t->a),
               converts = wick_dtype_bytes[t->a.dtype] != kernels->size;
    if (t->schedule.variant == WICK_GEMM_DOTS)
        return is_deep && !converts ? 0 : WICK_DOTS_ROWS;
    const bool has_words = kernels->kr == 1 || (is_deep && (t->depth & (kernels->kr - 1)) == 0);
    /* Steps that are far apart would take a cache line each, and all from a few sets. */
    const bool is_scattered =
        wick_magnitude(t->a.step) > WICK_LINE_BYTES &&
        (double)wick_magnitude(t->a.step) * (double)t->depth > (double)caches->first;
    /* So would rows that are whole pages apart, which pays to avoid if they are read often. */
    const bool is_aliased = t->a.pitch != 0 && t->a.pitch % PAGE_BYTES == 0 &&
                            t->output.rows.size > WICK_SOME_ROWS &&
                            t->output.columns.size >= 16 * kernels->nr;
    return !converts && has_words && !is_aliased && !is_scattered ? 0
           : is_deep                                              ? kernels->mr
                                                                  : TURNED_ROWS;
}

/* Where a and the sums go on their way, and what the kernels can do in place of the output stage.
 */
static void choose_routes(wick_gemm *t, const wick_caches *caches) {
    wick_output *output = &t->output;
    const ptrdiff_t size = output->kernels->size;
    const ptrdiff_t out_step = wick_output_stride(output, WICK_OUTPUT_OUT, output->columns);
    const ptrdiff_t bias_step = wick_output_stride(output, WICK_OUTPUT_BIAS, output->columns);
    const bool uses_dots = t->schedule.variant == WICK_GEMM_DOTS;
    const bool is_matrix = output->rows.count == 1 && output->columns.count == 1 && t->depth > 0;
    /* Sums that are visited often might compete with b for the cache if they were in the output. */
    const bool is_contended =
        wick_is_streamed(t, caches) && output->rows.size > 1 && output->rows.size <= WICK_SOME_ROWS;
    t->in_output = t->depth > 0 && wick_output_holds_sums(output) && !is_contended;
    const bool takes_bias = output->adds_bias && is_matrix && !uses_dots;
    const bool is_ready = wick_dtype_bytes[output->dtypes[WICK_OUTPUT_BIAS]] == size &&
                          (bias_step == size || bias_step == 0);
    t->copies_bias = takes_bias && !is_ready &&
                     wick_output_stride(output, WICK_OUTPUT_BIAS, output->rows) == 0 &&
                     output->rows.size > WICK_SOME_ROWS;
    t->adds_bias = takes_bias && (is_ready || t->copies_bias);
    output->adds_bias &= !t->adds_bias;
    t->needs_output = !t->in_output || t->product.epilogue.op || output->adds_bias;
    t->narrows = wick_narrows_to(t->schedule.kernels, output->dtypes[WICK_OUTPUT_OUT]) &&
                 is_matrix && out_step == t->schedule.kernels->size && !t->product.epilogue.op &&
                 !output->adds_bias;
    t->finished_rows = uses_dots ? WICK_DOTS_ROWS
                       : out_step == wick_dtype_bytes[output->dtypes[WICK_OUTPUT_OUT]]
                           ? t->schedule.kernels->mr
                           : TURNED_ROWS;
    t->copied_rows = rows_to_copy(t, caches);
}

/* Short rows are converted, finished and prefetched several micropanels at once. */
static ptrdiff_t rows_at_once(const wick_gemm *t, ptrdiff_t rows, ptrdiff_t row_bytes) {
    while (rows > 0 && rows < t->schedule.block_rows &&
           2 * rows * (row_bytes + WICK_LINE_BYTES) <= BATCHED_BYTES)
        rows *= 2;
    return rows;
}

static void set_paces(wick_gemm *t, const wick_caches *caches) {
    const wick_gemm_schedule *s = &t->schedule;
    const wick_microkernel *kernels = s->kernels;
    t->finished_rows = rows_at_once(t, t->finished_rows, s->block_columns * kernels->sums->size);
    t->copied_rows = rows_at_once(t, t->copied_rows, s->block_depth * kernels->size);
    t->rows_ahead = rows_at_once(t, kernels->mr, s->block_depth * kernels->size);
    const double reach = (double)wick_magnitude(t->a.pitch) * (double)t->output.rows.size;
    const bool is_far = reach > (double)(kernels->careful ? caches->second : caches->last / 2);
    t->a_ahead = is_far && t->copied_rows == 0 && t->output.rows.size > t->rows_ahead
                     ? t->rows_ahead * t->a.pitch
                     : 0;
    t->rows_per_panel = 1;
    while (t->rows_per_panel < kernels->mr &&
           t->rows_per_panel * s->block_columns < kernels->mr * kernels->nr)
        t->rows_per_panel++;
}

static ptrdiff_t columns_to_copy(const wick_gemm *t) {
    const wick_gemm_schedule *s = &t->schedule;
    if (s->variant == WICK_GEMM_BLOCKS)
        return wick_round_up(s->block_columns, s->kernels->nr);
    const bool is_ragged = (t->output.columns.size & (s->kernels->lanes - 1)) != 0;
    return s->variant == WICK_GEMM_DIRECT && !t->b.in_panels && is_ragged ? s->kernels->nr : 0;
}

static bool is_small(const wick_gemm *t) {
    const wick_gemm_schedule *s = &t->schedule;
    const ptrdiff_t rows = t->output.rows.size, columns = t->output.columns.size;
    const bool is_one_block =
        t->row_blocks == 1 && t->column_blocks == 1 && s->block_depth == t->depth;
    const bool has_one_panel = columns <= s->kernels->nr && !t->b.in_panels;
    return is_one_block && s->variant != WICK_GEMM_DOTS && !t->copies_bias && rows <= SMALL_TERMS &&
           rows * columns * t->depth <= SMALL_TERMS &&
           (t->copied_rows == 0 || t->copied_rows >= rows) &&
           (t->in_output || t->finished_rows >= rows) &&
           (has_one_panel || (t->copied_columns == 0 && !s->kernels->careful));
}

/* Rows an odd number of lines apart don't compete for one set of the cache. */
static ptrdiff_t pitch_for(ptrdiff_t bytes) {
    return wick_round_up(bytes, WICK_LINE_BYTES) | WICK_LINE_BYTES;
}

static void reserve(wick_plan *plan, wick_gemm *t) {
    const wick_gemm_schedule *s = &t->schedule;
    const wick_microkernel *kernels = s->kernels;
    const ptrdiff_t word = kernels->kr * wick_dtype_bytes[wick_panel_dtype(kernels, t->b.dtype)];
    const ptrdiff_t b_bytes = t->copied_columns * (wick_steps(kernels, s->block_depth) | 1) * word;
    const ptrdiff_t sums_rows = t->in_output ? 0
                                : s->block_depth < t->depth
                                    ? s->block_rows
                                    : wick_lesser(s->block_rows, t->finished_rows);
    t->a_pitch = pitch_for(s->block_depth * kernels->size);
    t->sums_pitch = pitch_for(s->block_columns * kernels->sums->size);
    t->b_offset = (size_t)(wick_lesser(t->copied_rows, s->block_rows) * t->a_pitch);
    t->bias_offset = t->b_offset + (size_t)wick_round_up(b_bytes, WICK_LINE_BYTES);
    t->sums_offset = t->bias_offset + (size_t)(t->copies_bias ? t->sums_pitch : 0);
    t->thread_bytes = t->sums_offset + (size_t)(sums_rows * t->sums_pitch);
    t->workspace = wick_reserve(plan, (size_t)plan->threads, t->thread_bytes);
}

static void mark_strided(wick_plan *plan, const wick_gemm *t, const wick_factor *factor,
                         ptrdiff_t lines) {
    if (t->depth > 1 && lines > 1 && !factor->in_panels && !wick_is_deep(factor) &&
        !wick_is_wide(factor))
        wick_mark_slow(plan, t->product.operands[factor->role], WICK_STRIDED);
}

void wick_schedule_gemm(wick_plan *plan) {
    static const char *const variants[] = {"blocks", "direct", "dots"};
    wick_gemm *t = (wick_gemm *)plan->state;
    wick_gemm_schedule *s = &t->schedule;
    s->is_transposed = wick_should_transpose(t);
    if (s->is_transposed)
        transpose(plan, t);
    wick_choose_variant(plan->context, t);
    choose_routes(t, &plan->context->caches);
    wick_choose_blocks(plan->context, t);

    t->row_blocks = wick_pieces(t->output.rows.size, s->block_rows);
    t->column_blocks = wick_pieces(t->output.columns.size, s->block_columns);
    set_paces(t, &plan->context->caches);
    t->copied_columns = columns_to_copy(t);
    t->is_small = is_small(t);
    plan->target = s->kernels->target;
    plan->variant = variants[s->variant];
    plan->threads = s->threads;
    reserve(plan, t);
    mark_strided(plan, t, &t->b, t->output.columns.size);
    mark_strided(plan, t, &t->a, t->copied_rows ? t->output.rows.size : 0);
}

static wick_status plan_gemm(const wick_request *request, wick_plan *plan) {
    (void)request;
    wick_begin_gemm(plan);
    wick_schedule_gemm(plan);
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_gemm *t = (const wick_gemm *)plan->state;
    static const char *const variants[] = {"is copied to panels, a block at a time",
                                           "is read where it lies",
                                           "is read where it lies, for dot products"};
    const wick_output *output = &t->output;
    const wick_gemm_schedule *s = &t->schedule;
    wick_append(text, "  %td x (%td rows, %td deep, %td columns)%s, summed in %s\n",
                output->batch.size, output->rows.size, t->depth, output->columns.size,
                s->is_transposed ? ", transposed" : "", wick_dtype_name(output->kernels->dtype));
    wick_explain_microkernel(s->kernels, text);
    wick_append(text, "  blocks of %td rows, %td deep, %td columns; the second factor %s\n",
                s->block_rows, s->block_depth, s->block_columns, variants[s->variant]);
    if (t->product.epilogue.op)
        wick_append(text, "  %s is applied in %s, to %td rows at a time\n",
                    t->product.epilogue.op->name,
                    wick_dtype_name(t->product.epilogue.signature->dtypes[0]), t->finished_rows);
}

const wick_planner wick_gemm_planner = {
    .plan = plan_gemm, .run = wick_gemm_run, .explain = explain, .packer = &wick_gemm_packer};
