/* The path for products whose weight is quantized. */
#include "linear.h"

#include "engine.h"
#include "gpu.h"

enum {
    STAGE_BYTES = 20 * 1024, /* which leaves room in the L1 cache for a tile's records */
    BAND_ROWS = 128,         /* so many make the cost of staging small */
    WIDE_ROWS = 16, /* are made f32 together, so that a transposed x is read by whole lines */
    /* With more than an eighth of a row in outliers, all of it goes faster as f32. */
    OUTLIER_SHARE = 8,
    MOST_OUTLIERS = 512,
    ALIASING_BYTES = 1024, /* streams that are a multiple of this apart crowd a few cache sets */
    /* Rough cycles for 64 elements. */
    ROUNDING_CYCLES = 64,
    READING_CYCLES = 4,
    PRODUCT_CYCLES = 2
};

_Static_assert(sizeof(wick_quantized_linear) <= WICK_STATE_BYTES, "it must fit a plan's state");

static void choose_route(wick_quantized_linear *s, bool is_packed) {
    const ptrdiff_t tile = s->products->tile_rows;
    const bool stages = s->rows >= wick_lesser(tile, WICK_FEW_ROWS) && !s->is_unrounded;
    s->panels = wick_pieces(s->columns, WICK_PANEL_ROWS);
    s->route = stages                                          ? WICK_ROUTE_TILES
               : is_packed || s->is_unrounded || s->panels < 8 ? WICK_ROUTE_PANELS
                                                               : WICK_ROUTE_SPREAD;
    s->records = stages ? &s->products->staged_records : &s->products->direct_records;
    s->band_rows = wick_round_up(wick_pieces(s->rows, wick_pieces(s->rows, BAND_ROWS)), tile);
    s->stage_blocks = stages ? wick_lesser(STAGE_BYTES / s->products->staged_bytes, s->blocks) : 0;
    if (s->route == WICK_ROUTE_SPREAD && s->panels * s->weight.row_pitch % ALIASING_BYTES == 0)
        s->panels |= 1;
}

static void choose_threads(wick_plan *plan, wick_quantized_linear *s) {
    const ptrdiff_t depth = plan->operands[WICK_LINEAR_WEIGHT].shape[1];
    const ptrdiff_t cycles = READING_CYCLES + PRODUCT_CYCLES * wick_lesser(s->rows, INT16_MAX);
    const ptrdiff_t tasks = wick_pieces(s->rows, s->band_rows) * s->panels;
    s->rounding_threads = (int)wick_lesser(
        wick_threads_worth(plan->context, (double)(s->rows * depth) * ROUNDING_CYCLES / 64),
        s->rows);
    plan->threads = (int)wick_lesser(
        wick_threads_worth(plan->context, (double)(s->columns * depth) * (double)cycles / 64),
        tasks);
}

/* An odd number of cache lines, so that rows use all of the cache's sets. */
static ptrdiff_t pitch_for(ptrdiff_t bytes) {
    return wick_round_up(bytes, WICK_LINE_BYTES) | WICK_LINE_BYTES;
}

static void reserve_workspace(wick_plan *plan, wick_quantized_linear *s) {
    const bool is_spread = s->route == WICK_ROUTE_SPREAD;
    const ptrdiff_t columns = is_spread ? s->columns : WICK_STRIP_PANELS * WICK_PANEL_ROWS;
    const ptrdiff_t packed =
        s->readers->streams * s->block * WICK_STREAM_BYTES + s->readers->scale_bytes;
    s->record_pitch = s->is_unrounded ? 0 : pitch_for(s->blocks * s->records->bytes);
    s->records_at = wick_reserve(plan, (size_t)s->rows, (size_t)s->record_pitch);
    s->sums_pitch = pitch_for(columns * (ptrdiff_t)sizeof(float));
    s->scratch_bytes =
        (size_t)(is_spread ? s->sums_pitch
                           : pitch_for(s->band_rows * s->sums_pitch +
                                       s->stage_blocks * (s->products->staged_bytes + packed)));
    s->scratch_at =
        wick_reserve(plan, (size_t)(is_spread ? s->rows : plan->threads), s->scratch_bytes);
}

static void reserve_for_outliers(wick_plan *plan, wick_quantized_linear *s) {
    const wick_tensor *x = &plan->operands[WICK_LINEAR_X];
    const ptrdiff_t length = s->is_unrounded ? 0 : s->blocks * s->block;
    const size_t rows = (size_t)s->rows;
    s->wide_rows = x->strides[x->rank - 1] == 1 ? 1 : wick_lesser(s->rows, WIDE_ROWS);
    s->wide_pitch = pitch_for((length + wick_round_up(s->blocks, 4)) * (ptrdiff_t)sizeof(float));
    s->wide_at =
        wick_reserve(plan, (size_t)(s->rounding_threads * s->wide_rows), (size_t)s->wide_pitch);
    s->most_outliers = wick_lesser(length / OUTLIER_SHARE, MOST_OUTLIERS);
    s->counts_at = wick_reserve(plan, rows, sizeof(ptrdiff_t));
    s->bands_at =
        wick_reserve(plan, (size_t)wick_pieces(s->rows, s->band_rows), sizeof(wick_unrounded));
    s->starts_at = wick_reserve(plan, (size_t)length / WICK_UNIT, sizeof(ptrdiff_t));
    s->found_at = wick_reserve(plan, rows, (size_t)s->most_outliers * sizeof(wick_outlier));
    s->sorted_at = wick_reserve(plan, rows, (size_t)s->most_outliers * sizeof(wick_outlier));
}

bool wick_keeps_activations(const wick_plan *plan) {
    return wick_product_of(plan)->precision != WICK_NO_DTYPE;
}

static wick_status plan(const wick_request *request, wick_plan *plan) {
    const wick_tensor *weight = &plan->operands[WICK_LINEAR_WEIGHT];
    (void)request;
    if (plan->device.type == WICK_CUDA)
        return wick_plan_gpu_linear(plan);
    const wick_format *format = weight->format;
    wick_quantized_linear *s = (wick_quantized_linear *)plan->state;
    s->products = wick_use_code(plan, format->kernels, plan->context->features);
    s->readers = wick_best_code(format->readers, plan->context->features)->table;
    s->columns = weight->shape[0];
    s->rows = wick_product_rows(&s->product);
    s->block = format->block;
    s->blocks = weight->shape[1] / s->block;
    s->is_unrounded = s->blocks == 0 || wick_keeps_activations(plan);
    const bool is_packed = s->product.is_packed;
    s->weight = wick_lay_out_panels(weight, is_packed);
    wick_output_lay_out(plan, wick_microkernel_for(plan->context, WICK_F32), WICK_ALONG_COLUMNS,
                        NULL, &s->output);
    choose_route(s, is_packed);
    choose_threads(plan, s);
    reserve_workspace(plan, s);
    reserve_for_outliers(plan, s);
    plan->variant = wick_keeps_activations(plan)   ? "decoded"
                    : s->route == WICK_ROUTE_TILES ? "tiles"
                                                   : "dots";
    if (!is_packed)
        wick_mark_slow(plan, WICK_LINEAR_WEIGHT, "is not packed, so every call arranges it again");
    return WICK_OK;
}

static wick_status run(const wick_plan *plan, const wick_run *run) {
    if (plan->device.type == WICK_CUDA)
        return wick_run_gpu_linear(plan, run);
    const wick_quantized_job job = {(const wick_quantized_linear *)plan->state, plan, run};
    wick_round_activations(&job);
    wick_multiply_quantized(&job);
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_quantized_linear *s = (const wick_quantized_linear *)plan->state;
    const wick_tensor *weight = &plan->operands[WICK_LINEAR_WEIGHT];
    const int block = weight->format->block;
    if (wick_keeps_activations(plan))
        wick_append(text, "  x is not rounded, and the weight is decoded to f32\n");
    else
        wick_append(text, "  x is rounded to 8 bits, in blocks of %d, apart from any outliers\n",
                    block);
    if (plan->device.type == WICK_CUDA)
        return;
    wick_append(text, "  panels of %d weight rows are read %s\n", WICK_PANEL_ROWS,
                wick_packing_of(weight) ? "packed" : "from the format's own blocks");
    if (s->route == WICK_ROUTE_TILES)
        wick_append(text, "  each is unpacked %td elements at a time, for bands of %td rows\n",
                    s->stage_blocks * block, s->band_rows);
}

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    const wick_tensor *weight = request->operands[WICK_LINEAR_WEIGHT];
    (void)plan;
    packing->bytes = wick_lay_out_panels(weight, true).bytes;
    return WICK_OK;
}

static wick_status pack(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing) {
    wick_pack_quantized(plan->context, request->operands[WICK_LINEAR_WEIGHT], packing->memory);
    return WICK_OK;
}

const wick_planner wick_quantized_linear_planner = {
    .plan = plan,
    .run = run,
    .explain = explain,
    .packer = &(const wick_packer){WICK_LINEAR_WEIGHT, lay_out, pack}};
