/* Planning a quantized product: its kernels, its schedule and its workspace. */
#include "path.h"

enum {
    LEAST_BAND_ROWS = 64, /* so many make the cost of staging small */
    MOST_BAND_ROWS = 256,
    WIDENED_ROWS = 16, /* so that a transposed x is read by whole lines */
    LEAST_SPREAD_PANELS = 8,
    ALIASING_BYTES = 1024, /* streams that are a multiple of this apart crowd a few cache sets */
    /* With more than an eighth of a row in outliers, all of it goes faster as f32. */
    OUTLIER_SHARE = 8,
    MOST_OUTLIERS = 512
};

/* Rough cycles for an element of x, for one of the weight, and for a product of the two. */
static const double ROUNDING_CYCLES = 1, READING_CYCLES = 1.0 / 16, PRODUCT_CYCLES = 1.0 / 32;

_Static_assert(sizeof(wick_quantized) <= WICK_STATE_BYTES, "it must fit a plan's state");

static const wick_format *format_of(const wick_plan *plan) {
    return plan->operands[wick_product_of(plan)->operands[WICK_W]].format;
}

/* Stands in for the microkernel of a format that has none, as it never meets a rounded x. */
static const wick_format_microkernel no_microkernel = {.mr = WICK_MR};

static wick_quantized_route choose_route(const wick_quantized *s) {
    if (s->rows >= s->microkernel->least_rows && !s->is_unrounded)
        return WICK_ROUTE_STAGED;
    const bool is_narrow = wick_pieces(s->columns, WICK_PANEL_ROWS) < LEAST_SPREAD_PANELS;
    return s->product.is_packed || s->is_unrounded || is_narrow ? WICK_ROUTE_PANELS
                                                                : WICK_ROUTE_SPREAD;
}

/* A band's rounded rows stay in the second-level cache. The stage takes half of the first, and
 * leaves the rest to the rows that stream past it. */
static wick_quantized_schedule schedule_for(const wick_context *context, const wick_quantized *s) {
    const wick_format_microkernel *kernel = s->microkernel;
    const ptrdiff_t fitting = context->caches.second / wick_odd_pitch(s->blocks * kernel->a.bytes);
    const ptrdiff_t most_rows = wick_lesser(wick_greater(fitting, LEAST_BAND_ROWS), MOST_BAND_ROWS);
    const double rounding = (double)s->rows * (double)(s->blocks * s->block) * ROUNDING_CYCLES;
    wick_quantized_schedule schedule = {
        .route = choose_route(s),
        .band_rows = wick_pieces(wick_even_piece(s->rows, most_rows), kernel->mr) * kernel->mr,
        .task_panels = 1,
        .widened_rows =
            s->product.channels.strides[WICK_X] == 1 ? 1 : wick_lesser(s->rows, WIDENED_ROWS),
        .rounding_threads = (int)wick_lesser(wick_threads_worth(context, rounding), s->rows)};
    if (schedule.route == WICK_ROUTE_STAGED) {
        schedule.task_panels = kernel->nr / WICK_PANEL_ROWS;
        const ptrdiff_t most =
            context->caches.first / 2 / (schedule.task_panels * kernel->staged_bytes);
        schedule.stage_blocks = wick_even_piece(s->blocks, wick_greater(most, 1));
    }
    schedule.column_tasks = wick_pieces(s->columns, schedule.task_panels * WICK_PANEL_ROWS);
    if (schedule.route == WICK_ROUTE_SPREAD &&
        schedule.column_tasks * s->weight.row_pitch % ALIASING_BYTES == 0)
        schedule.column_tasks |= 1;
    return schedule;
}

static void reserve_for_products(wick_plan *plan, wick_quantized *s) {
    const wick_quantized_schedule *schedule = &s->schedule;
    const bool is_spread = schedule->route == WICK_ROUTE_SPREAD;
    const ptrdiff_t columns = is_spread ? s->columns : WICK_OUTPUT_PANELS * WICK_PANEL_ROWS;
    const ptrdiff_t staged = schedule->task_panels * s->microkernel->staged_bytes;
    const ptrdiff_t packed =
        s->readers->streams * s->block * WICK_STREAM_BYTES + s->readers->scale_bytes;
    s->rounded_pitch = s->is_unrounded ? 0 : wick_odd_pitch(s->blocks * s->rounder->bytes);
    s->rounded_at = wick_reserve(plan, (size_t)s->rows, (size_t)s->rounded_pitch);
    s->sums_pitch = wick_odd_pitch(columns * (ptrdiff_t)sizeof(float));
    s->scratch_bytes =
        (size_t)(is_spread ? s->sums_pitch
                           : wick_odd_pitch(schedule->band_rows * s->sums_pitch +
                                            schedule->stage_blocks * (staged + packed)));
    s->scratch_at =
        wick_reserve(plan, (size_t)(is_spread ? s->rows : plan->threads), s->scratch_bytes);
}

static void reserve_for_rounding(wick_plan *plan, wick_quantized *s) {
    const wick_quantized_schedule *schedule = &s->schedule;
    const ptrdiff_t length = s->is_unrounded ? 0 : s->blocks * s->block;
    const size_t rows = (size_t)s->rows;
    s->wide_pitch =
        wick_odd_pitch((length + 2 * wick_round_up(s->blocks, 4)) * (ptrdiff_t)sizeof(float));
    s->wide_at = wick_reserve(plan, (size_t)(schedule->rounding_threads * schedule->widened_rows),
                              (size_t)s->wide_pitch);
    s->most_outliers = wick_lesser(length / OUTLIER_SHARE, MOST_OUTLIERS);
    s->counts_at = wick_reserve(plan, rows, sizeof(ptrdiff_t));
    s->bands_at =
        wick_reserve(plan, (size_t)wick_pieces(s->rows, schedule->band_rows), sizeof(wick_band));
    s->starts_at = wick_reserve(plan, (size_t)length / WICK_UNIT, sizeof(ptrdiff_t));
    s->found_at = wick_reserve(plan, rows, (size_t)s->most_outliers * sizeof(wick_outlier));
    s->sorted_at = wick_reserve(plan, rows, (size_t)s->most_outliers * sizeof(wick_outlier));
}

static void describe(wick_plan *plan, wick_quantized *s) {
    const wick_format *format = format_of(plan);
    const wick_features features = plan->context->features;
    s->readers = wick_best_code(format->readers, features)->table;
    s->unrounded = wick_best_code(format->unrounded, features)->table;
    s->dots = format->dots ? wick_best_code(format->dots, features)->table : NULL;
    s->microkernel =
        format->dots ? wick_best_code(format->microkernel, features)->table : &no_microkernel;
    s->weight =
        wick_lay_out_panels(&plan->operands[s->product.operands[WICK_W]], s->product.is_packed);
    s->rows = wick_product_rows(&s->product);
    s->columns = s->product.columns.extent;
    s->block = format->block;
    s->blocks = s->product.channels.extent / s->block;
    s->is_unrounded = s->blocks == 0 || s->product.precision != WICK_NO_DTYPE;
    wick_output_lay_out(plan, wick_microkernel_for(plan->context, WICK_F32), WICK_ALONG_COLUMNS,
                        NULL, &s->output);
}

static wick_status plan(const wick_request *request, wick_plan *plan) {
    wick_quantized *s = (wick_quantized *)plan->state;
    (void)request;
    describe(plan, s);
    s->schedule = schedule_for(plan->context, s);
    const bool is_staged = s->schedule.route == WICK_ROUTE_STAGED;
    const wick_format *format = format_of(plan);
    const wick_cpu_code *code = is_staged ? format->microkernel
                                : s->dots ? format->dots
                                          : format->unrounded;
    const double cycles = (double)s->columns * (double)(s->blocks * s->block) *
                          (READING_CYCLES + PRODUCT_CYCLES * (double)s->rows);
    const ptrdiff_t tasks = wick_pieces(s->rows, s->schedule.band_rows) * s->schedule.column_tasks;
    s->rounder = is_staged || !s->dots ? &s->microkernel->a : &s->dots->a;
    plan->target = wick_best_code(code, plan->context->features)->target;
    plan->threads = (int)wick_lesser(wick_threads_worth(plan->context, cycles), tasks);
    plan->variant = s->product.precision != WICK_NO_DTYPE ? "decoded"
                    : is_staged                           ? "tiles"
                                                          : "dots";
    reserve_for_products(plan, s);
    reserve_for_rounding(plan, s);
    if (!s->product.is_packed)
        wick_mark_slow(plan, s->product.operands[WICK_W], WICK_UNPACKED);
    return WICK_OK;
}

static wick_status run(const wick_plan *plan, const wick_run *run) {
    const wick_quantized_job job = {(const wick_quantized *)plan->state, plan, run};
    wick_round_activations(&job);
    wick_multiply_quantized(&job);
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_quantized *s = (const wick_quantized *)plan->state;
    wick_explain_rounding(plan, text);
    wick_append(text, "  panels of %d weight rows are read %s\n", WICK_PANEL_ROWS,
                s->product.is_packed ? "packed" : "from the format's own blocks");
    if (s->schedule.route != WICK_ROUTE_STAGED)
        return;
    wick_append(text, "  each is unpacked %td elements at a time, for bands of %td rows\n",
                s->schedule.stage_blocks * s->block, s->schedule.band_rows);
    wick_append(text, "  the microkernel is %td x %td, on %s\n", s->microkernel->mr,
                s->microkernel->nr, s->microkernel->instruction);
}

const wick_planner wick_quantized_planner = {
    .plan = plan, .run = run, .explain = explain, .packer = &wick_quantized_packer};
