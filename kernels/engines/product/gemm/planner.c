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
    wick_gemm *gemm = (wick_gemm *)plan->state;
    wick_product *product = &gemm->product;
    gemm->a = factor_of(product, WICK_X, keep_even_rows(product));
    gemm->b = factor_of(product, WICK_W, product->columns.strides[WICK_W]);
    gemm->depth = product->channels.extent;
    const wick_microkernel *packed_for = NULL;
    if (gemm->b
            .in_panels) { /* these strides lead to the first column of a panel, at a whole word */
        packed_for = wick_packed_for(
            plan->context, gemm->b.dtype,
            ((const wick_packing *)plan->operands[product->operands[WICK_W]].format)->precision);
        const wick_b_panels panels = wick_packed_panels(packed_for, gemm->b.dtype, gemm->depth);
        gemm->b.dtype = panels.dtype;
        gemm->b.pitch = panels.stride >> wick_log2(packed_for->nr);
        gemm->b.step = packed_for->nr * wick_dtype_bytes[panels.dtype];
    }
    const wick_factors factors = {gemm->a.dtype, gemm->b.dtype, product->precision,
                                  .packed_for = packed_for};
    gemm->schedule.kernels = product->step.leaves ? product->step.kernels[0]
                                                  : wick_choose_microkernel(plan->context, factors);
    wick_output_lay_out(plan, gemm->schedule.kernels, WICK_ALONG_COLUMNS, NULL, &gemm->output);
}

static void transpose(const wick_plan *plan, wick_gemm *gemm) {
    const wick_factor x = gemm->a;
    gemm->a = gemm->b;
    gemm->b = x;
    if (gemm->product.step.leaves)
        gemm->schedule.kernels = gemm->product.step.kernels[1];
    else if (gemm->a.dtype != gemm->b.dtype)
        gemm->schedule.kernels = wick_choose_microkernel(
            plan->context,
            (wick_factors){gemm->a.dtype, gemm->b.dtype, .precision = gemm->product.precision});
    wick_output_lay_out(plan, gemm->schedule.kernels, WICK_ALONG_ROWS, NULL, &gemm->output);
}

static ptrdiff_t rows_to_copy(const wick_gemm *gemm, const wick_caches *caches) {
    const wick_microkernel *kernels = gemm->schedule.kernels;
    const bool is_deep = wick_is_deep(&gemm->a),
               converts = wick_dtype_bytes[gemm->a.dtype] != kernels->size;
    if (gemm->schedule.variant == WICK_GEMM_DOTS)
        return is_deep && !converts ? 0 : WICK_DOTS_ROWS;
    const bool has_words = kernels->kr == 1 || (is_deep && (gemm->depth & (kernels->kr - 1)) == 0);
    /* Steps that are far apart would take a cache line each, and all from a few sets. */
    const bool is_scattered =
        wick_magnitude(gemm->a.step) > WICK_LINE_BYTES &&
        (double)wick_magnitude(gemm->a.step) * (double)gemm->depth > (double)caches->first;
    /* So would rows that are whole pages apart, which pays to avoid if they are read often. */
    const bool is_aliased = gemm->a.pitch != 0 && gemm->a.pitch % PAGE_BYTES == 0 &&
                            gemm->output.rows.size > WICK_SOME_ROWS &&
                            gemm->output.columns.size >= 16 * kernels->nr;
    return !converts && has_words && !is_aliased && !is_scattered ? 0
           : is_deep                                              ? kernels->mr
                                                                  : TURNED_ROWS;
}

/* Where a and the sums go on their way, and what the kernels can do in place of the output stage.
 */
static void choose_routes(wick_gemm *gemm, const wick_caches *caches) {
    wick_output *output = &gemm->output;
    const ptrdiff_t size = output->kernels->size;
    const ptrdiff_t out_step = wick_output_stride(output, WICK_OUTPUT_OUT, output->columns);
    const ptrdiff_t bias_step = wick_output_stride(output, WICK_OUTPUT_BIAS, output->columns);
    const bool uses_dots = gemm->schedule.variant == WICK_GEMM_DOTS;
    const bool is_matrix = output->rows.count == 1 && output->columns.count == 1 && gemm->depth > 0;
    /* Sums that are visited often might compete with b for the cache if they were in the output. */
    const bool is_contended = wick_is_streamed(gemm, caches) && output->rows.size > 1 &&
                              output->rows.size <= WICK_SOME_ROWS;
    gemm->in_output = gemm->depth > 0 && wick_output_holds_sums(output) && !is_contended;
    const bool takes_bias = output->adds_bias && is_matrix && !uses_dots;
    const bool is_ready = wick_dtype_bytes[output->dtypes[WICK_OUTPUT_BIAS]] == size &&
                          (bias_step == size || bias_step == 0);
    gemm->copies_bias = takes_bias && !is_ready &&
                        wick_output_stride(output, WICK_OUTPUT_BIAS, output->rows) == 0 &&
                        output->rows.size > WICK_SOME_ROWS;
    gemm->adds_bias = takes_bias && (is_ready || gemm->copies_bias);
    output->adds_bias &= !gemm->adds_bias;
    gemm->needs_output = !gemm->in_output || gemm->product.epilogue.op || output->adds_bias;
    gemm->narrows = wick_narrows_to(gemm->schedule.kernels, output->dtypes[WICK_OUTPUT_OUT]) &&
                    is_matrix && out_step == gemm->schedule.kernels->size &&
                    !gemm->product.epilogue.op && !output->adds_bias;
    gemm->finished_rows = uses_dots ? WICK_DOTS_ROWS
                          : out_step == wick_dtype_bytes[output->dtypes[WICK_OUTPUT_OUT]]
                              ? gemm->schedule.kernels->mr
                              : TURNED_ROWS;
    gemm->copied_rows = rows_to_copy(gemm, caches);
}

/* Short rows are converted, finished and prefetched several micropanels at once. */
static ptrdiff_t rows_at_once(const wick_gemm *gemm, ptrdiff_t rows, ptrdiff_t row_bytes) {
    while (rows > 0 && rows < gemm->schedule.block_rows &&
           2 * rows * (row_bytes + WICK_LINE_BYTES) <= BATCHED_BYTES)
        rows *= 2;
    return rows;
}

static void set_paces(wick_gemm *gemm, const wick_caches *caches) {
    const wick_gemm_schedule *s = &gemm->schedule;
    const wick_microkernel *kernels = s->kernels;
    gemm->finished_rows =
        rows_at_once(gemm, gemm->finished_rows, s->block_columns * kernels->sums->size);
    gemm->copied_rows = rows_at_once(gemm, gemm->copied_rows, s->block_depth * kernels->size);
    gemm->rows_ahead = rows_at_once(gemm, kernels->mr, s->block_depth * kernels->size);
    const double reach = (double)wick_magnitude(gemm->a.pitch) * (double)gemm->output.rows.size;
    const bool is_far = reach > (double)(kernels->careful ? caches->second : caches->last / 2);
    gemm->a_ahead = is_far && gemm->copied_rows == 0 && gemm->output.rows.size > gemm->rows_ahead
                        ? gemm->rows_ahead * gemm->a.pitch
                        : 0;
    gemm->panels_ahead = 0;
    if (wick_is_hurried(gemm, caches))
        gemm->panels_ahead =
            wick_pieces(WICK_AHEAD_STEPS, wick_greater(s->block_rows / kernels->mr, 1));
    gemm->rows_per_panel = 1;
    while (gemm->rows_per_panel < kernels->mr &&
           gemm->rows_per_panel * s->block_columns < kernels->mr * kernels->nr)
        gemm->rows_per_panel++;
}

static ptrdiff_t columns_to_copy(const wick_gemm *gemm) {
    const wick_gemm_schedule *s = &gemm->schedule;
    if (s->variant == WICK_GEMM_BLOCKS)
        return wick_round_up(s->block_columns, s->kernels->nr);
    const bool is_ragged = (gemm->output.columns.size & (s->kernels->lanes - 1)) != 0;
    return s->variant == WICK_GEMM_DIRECT && !gemm->b.in_panels && is_ragged ? s->kernels->nr : 0;
}

static bool is_small(const wick_gemm *gemm) {
    const wick_gemm_schedule *s = &gemm->schedule;
    const ptrdiff_t rows = gemm->output.rows.size, columns = gemm->output.columns.size;
    const bool is_one_block =
        gemm->row_blocks == 1 && gemm->column_blocks == 1 && s->block_depth == gemm->depth;
    const bool has_one_panel = columns <= s->kernels->nr && !gemm->b.in_panels;
    return is_one_block && s->variant != WICK_GEMM_DOTS && !gemm->copies_bias &&
           rows <= SMALL_TERMS && rows * columns * gemm->depth <= SMALL_TERMS &&
           (gemm->copied_rows == 0 || gemm->copied_rows >= rows) &&
           (gemm->in_output || gemm->finished_rows >= rows) &&
           (has_one_panel || (gemm->copied_columns == 0 && !s->kernels->careful));
}

static void reserve(wick_plan *plan, wick_gemm *gemm) {
    const wick_gemm_schedule *s = &gemm->schedule;
    const wick_microkernel *kernels = s->kernels;
    const ptrdiff_t word = kernels->kr * wick_dtype_bytes[wick_panel_dtype(kernels, gemm->b.dtype)];
    const ptrdiff_t b_bytes =
        gemm->copied_columns * (wick_steps(kernels, s->block_depth) | 1) * word;
    const ptrdiff_t sums_rows = gemm->in_output ? 0
                                : s->block_depth < gemm->depth
                                    ? s->block_rows
                                    : wick_lesser(s->block_rows, gemm->finished_rows);
    gemm->a_pitch = wick_odd_pitch(s->block_depth * kernels->size);
    gemm->sums_pitch = wick_odd_pitch(s->block_columns * kernels->sums->size);
    gemm->b_offset = (size_t)(wick_lesser(gemm->copied_rows, s->block_rows) * gemm->a_pitch);
    gemm->bias_offset = gemm->b_offset + (size_t)wick_round_up(b_bytes, WICK_LINE_BYTES);
    gemm->sums_offset = gemm->bias_offset + (size_t)(gemm->copies_bias ? gemm->sums_pitch : 0);
    gemm->thread_bytes = gemm->sums_offset + (size_t)(sums_rows * gemm->sums_pitch);
    gemm->workspace = wick_reserve(plan, (size_t)plan->threads, gemm->thread_bytes);
}

static void mark_strided(wick_plan *plan, const wick_gemm *gemm, const wick_factor *factor,
                         ptrdiff_t lines) {
    if (gemm->depth > 1 && lines > 1 && !factor->in_panels && !wick_is_deep(factor) &&
        !wick_is_wide(factor))
        wick_mark_slow(plan, gemm->product.operands[factor->role], WICK_STRIDED);
}

void wick_schedule_gemm(wick_plan *plan) {
    static const char *const variants[] = {"blocks", "direct", "dots"};
    wick_gemm *gemm = (wick_gemm *)plan->state;
    wick_gemm_schedule *s = &gemm->schedule;
    s->is_transposed = wick_should_transpose(gemm);
    if (s->is_transposed)
        transpose(plan, gemm);
    wick_choose_variant(plan->context, gemm);
    choose_routes(gemm, &plan->context->caches);
    wick_choose_blocks(plan->context, gemm);

    gemm->row_blocks = wick_pieces(gemm->output.rows.size, s->block_rows);
    gemm->column_blocks = wick_pieces(gemm->output.columns.size, s->block_columns);
    set_paces(gemm, &plan->context->caches);
    gemm->copied_columns = columns_to_copy(gemm);
    gemm->is_small = is_small(gemm);
    plan->target = s->kernels->target;
    plan->variant = variants[s->variant];
    plan->threads = s->threads;
    reserve(plan, gemm);
    mark_strided(plan, gemm, &gemm->b, gemm->output.columns.size);
    mark_strided(plan, gemm, &gemm->a, gemm->copied_rows ? gemm->output.rows.size : 0);
}

static wick_status plan_gemm(const wick_request *request, wick_plan *plan) {
    (void)request;
    wick_begin_gemm(plan);
    wick_schedule_gemm(plan);
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_gemm *gemm = (const wick_gemm *)plan->state;
    static const char *const variants[] = {"is copied to panels, a block at a time",
                                           "is read where it lies",
                                           "is read where it lies, for dot products"};
    const wick_output *output = &gemm->output;
    const wick_gemm_schedule *s = &gemm->schedule;
    wick_append(text, "  %td x (%td rows, %td deep, %td columns)%s, summed in %s\n",
                output->batch.size, output->rows.size, gemm->depth, output->columns.size,
                s->is_transposed ? ", transposed" : "", wick_dtype_name(output->kernels->dtype));
    wick_explain_microkernel(s->kernels, text);
    wick_append(text, "  blocks of %td rows, %td deep, %td columns; the second factor %s\n",
                s->block_rows, s->block_depth, s->block_columns, variants[s->variant]);
    if (gemm->product.epilogue.op)
        wick_append(
            text, "  %s is applied in %s, to %td rows at a time\n", gemm->product.epilogue.op->name,
            wick_dtype_name(gemm->product.epilogue.signature->dtypes[0]), gemm->finished_rows);
}

const wick_planner wick_gemm_planner = {
    .plan = plan_gemm, .run = wick_gemm_run, .explain = explain, .packer = &wick_gemm_packer};
