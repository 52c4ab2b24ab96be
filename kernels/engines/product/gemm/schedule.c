/* Choosing a product's orientation and path, and what its kernels can do in place of the output
 * stage. */
#include "schedule.h"

enum {
    FEW_ROWS = 8,   /* up to this many, b is read where it lies, whatever its layout */
    SOME_ROWS = 64, /* up to this many, reading a large b takes much of the time */

    PAGE_BYTES = 4096,
    SHORTEST_DOT = 32, /* below this depth, totalling the lanes outweighs the products */
    TURNED_ROWS = 48   /* whole strips, and whole blocks for any target's transposes */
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

/* Whether the transposed product is the better one. Vectors run along the columns. */
static bool should_swap(const wick_gemm *t) {
    const wick_output *output = &t->output;
    const ptrdiff_t rows = output->rows.size, columns = output->columns.size;
    const ptrdiff_t *out = output->operands[WICK_OUTPUT_OUT].strides;
    const ptrdiff_t size = wick_dtype_bytes[output->operands[WICK_OUTPUT_OUT].dtype];
    if (t->b.in_panels)
        return false;
    if (columns < rows && 2 * columns <= t->kernels->lanes) /* most lanes would be idle */
        return t->depth >= SHORTEST_DOT || (wick_is_wide(&t->a) && rows > FEW_ROWS);
    if (rows <= FEW_ROWS)
        return false;
    /* As the first factor, b needs no turning. The output then does, but it is smaller. */
    if (wick_is_deep(&t->b) && rows <= SOME_ROWS && columns > 2 * rows && t->depth > 2 * rows)
        return true;
    return out[output->columns.first] != size && out[output->rows.first] == size;
}

static void swap(const wick_plan *plan, wick_gemm *t) {
    const wick_factor x = t->a;
    t->a = t->b;
    t->b = x;
    wick_output_lay_out(plan, t->kernels, WICK_ALONG_ROWS, NULL, &t->output);
}

static wick_gemm_path choose_path(const wick_gemm *t) {
    const wick_microkernel *kernels = t->kernels;
    const wick_factor *b = &t->b;
    const ptrdiff_t rows = t->output.rows.size;
    if (rows <= FEW_ROWS && wick_is_deep(b) && t->depth >= SHORTEST_DOT && kernels->dots[b->dtype])
        return WICK_PATH_DOTS;
    if (!kernels->multiply[b->dtype] || !(b->in_panels || wick_is_wide(b)))
        return WICK_PATH_BLOCKS;
    if (rows <= (b->in_panels ? SOME_ROWS / 2 : WICK_MR))
        return WICK_PATH_DIRECT;
    const bool stays =
        b->in_panels || (wick_reach_of_b(t) <= WICK_SMALL_BYTES && rows <= SOME_ROWS);
    return stays && wick_dtype_bytes[b->dtype] == kernels->size ? WICK_PATH_DIRECT
                                                                : WICK_PATH_BLOCKS;
}

static ptrdiff_t rows_to_copy(const wick_gemm *t) {
    const bool is_ready = wick_dtype_bytes[t->a.dtype] == t->kernels->size;
    if (t->path == WICK_PATH_DOTS)
        return is_ready && wick_is_deep(&t->a) ? 0 : FEW_ROWS;
    /* Steps that are far apart would take a cache line each, and all from a few sets. */
    const bool is_scattered =
        wick_magnitude(t->a.step) > WICK_LINE_BYTES &&
        (double)wick_magnitude(t->a.step) * (double)t->depth > WICK_SMALL_BYTES;
    /* So would rows that are whole pages apart, which pays to avoid if they are read often. */
    const bool is_aliased = t->a.pitch != 0 && t->a.pitch % PAGE_BYTES == 0 &&
                            t->output.rows.size > SOME_ROWS &&
                            t->output.columns.size >= 16 * t->kernels->width;
    return is_ready && !is_aliased && !is_scattered ? 0
           : wick_is_deep(&t->a)                    ? WICK_MR
                                                    : TURNED_ROWS;
}

static void choose_routes(wick_gemm *t) {
    wick_output *output = &t->output;
    const ptrdiff_t size = output->kernels->size;
    const struct wick_output_operand *out = &output->operands[WICK_OUTPUT_OUT];
    const struct wick_output_operand *bias = &output->operands[WICK_OUTPUT_BIAS];
    const bool is_matrix = output->rows.count == 1 && output->columns.count == 1 && t->depth > 0;
    /* Sums that are visited often might compete with b for the cache if they were in the output. */
    const bool is_contended =
        wick_is_streamed(t) && output->rows.size > 1 && output->rows.size <= SOME_ROWS;
    t->in_output = t->depth > 0 && wick_output_holds_sums(output) && !is_contended;
    t->adds_bias = output->adds_bias && is_matrix && t->path != WICK_PATH_DOTS &&
                   wick_dtype_bytes[bias->dtype] == size &&
                   (bias->strides[0] == size || bias->strides[0] == 0);
    output->adds_bias &= !t->adds_bias;
    t->needs_output = !t->in_output || t->product.epilogue.op || output->adds_bias;
    t->finished_rows = t->path == WICK_PATH_DOTS                         ? FEW_ROWS
                       : out->strides[0] == wick_dtype_bytes[out->dtype] ? WICK_MR
                                                                         : TURNED_ROWS;
    t->copied_rows = rows_to_copy(t);
}

void wick_begin_gemm(wick_plan *plan) {
    wick_gemm *t = (wick_gemm *)plan->state;
    wick_product *product = &t->product;
    t->kernels = wick_microkernel_for(plan->context, product->dtypes[WICK_X]);
    plan->target = t->kernels->target;
    t->a = factor_of(product, WICK_X, keep_even_rows(product));
    t->b = factor_of(product, WICK_W, product->columns.strides[WICK_W]);
    t->depth = product->channels.extent;
    wick_output_lay_out(plan, t->kernels, WICK_ALONG_COLUMNS, NULL, &t->output);
    if (t->b.in_panels) { /* these strides lead to any column that starts a panel */
        t->b.pitch = t->depth * wick_dtype_bytes[t->b.dtype];
        t->b.step = t->kernels->width * wick_dtype_bytes[t->b.dtype];
    }
}

void wick_schedule_gemm(wick_plan *plan) {
    wick_gemm *t = (wick_gemm *)plan->state;
    static const char *const variants[] = {"blocks", "direct", "dots"};
    t->is_swapped = should_swap(t);
    if (t->is_swapped)
        swap(plan, t);
    t->path = choose_path(t);
    choose_routes(t);
    wick_size_blocks(plan, t);
    plan->variant = variants[t->path];
    if (t->depth > 1 && t->output.columns.size > 1 && !t->b.in_panels && !wick_is_deep(&t->b) &&
        !wick_is_wide(&t->b))
        wick_mark_slow(plan, t->product.operands[t->b.role], WICK_STRIDED);
    if (t->copied_rows && t->depth > 1 && t->output.rows.size > 1 && !wick_is_deep(&t->a) &&
        !wick_is_wide(&t->a))
        wick_mark_slow(plan, t->product.operands[t->a.role], WICK_STRIDED);
}

static wick_status plan_gemm(const wick_request *request, wick_plan *plan) {
    (void)request;
    wick_begin_gemm(plan);
    wick_schedule_gemm(plan);
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_gemm *t = (const wick_gemm *)plan->state;
    static const char *const paths[] = {"is copied to panels, a block at a time",
                                        "is read where it lies",
                                        "is read where it lies, for dot products"};
    const wick_output *output = &t->output;
    wick_append(text, "  %td x (%td rows, %td deep, %td columns)%s, summed in %s\n",
                output->batch.size, output->rows.size, t->depth, output->columns.size,
                t->is_swapped ? ", transposed" : "", wick_dtype_name(output->kernels->dtype));
    wick_append(text, "  blocks of %td rows, %td deep, %td columns; the second factor %s\n",
                t->block_rows, t->block_depth, t->block_columns, paths[t->path]);
    if (t->product.epilogue.op)
        wick_append(text, "  %s is applied in %s, to %td rows at a time\n",
                    t->product.epilogue.op->name,
                    wick_dtype_name(t->product.epilogue.signature->dtypes[0]), t->finished_rows);
}

const wick_planner wick_gemm_planner = {
    .plan = plan_gemm, .run = wick_gemm_run, .explain = explain, .packer = &wick_gemm_packer};
