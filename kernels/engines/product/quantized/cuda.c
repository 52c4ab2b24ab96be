/* Quantized products on CUDA: one kernel rounds x, and another multiplies. With an epilogue the
 * sums go to the workspace, and a third applies it. */
#include "product/cuda.h"

#include "path.h"
#include "quantized_launch.h"

enum {
    WARPS = WICK_QUANTIZED_THREADS / 32
};

typedef struct state {
    wick_product product;
    size_t codes_at, unit_sums_at, outliers_at, has_outliers_at, sums_at; /* in the workspace */
} state;

static wick_status plan(const wick_request *request, wick_plan *plan) {
    state *s = (state *)plan->state;
    const size_t rows = (size_t)wick_product_rows(&s->product);
    const size_t units = rows * (size_t)s->product.channels.extent / WICK_UNIT;
    const size_t sums = s->product.epilogue.op ? rows * (size_t)s->product.columns.extent : 0;
    (void)request;
    WICK_TRY(wick_cuda_check_product(plan));
    s->codes_at = wick_reserve(plan, units, WICK_UNIT);
    s->unit_sums_at = wick_reserve(plan, units, sizeof(struct wick_unit_sums));
    s->outliers_at = wick_reserve(plan, units, sizeof(uint32_t));
    s->has_outliers_at = wick_reserve(plan, rows, 1);
    s->sums_at = wick_reserve(plan, sums, sizeof(float));
    plan->variant = rows == 1 ? "dots" : "tiles";
    return WICK_OK;
}

/* Makes one of a product's operands a plain matrix of f32. */
static void put_sums_in(wick_product *product, wick_role role) {
    int64_t pitch = product->columns.extent;
    product->dtypes[role] = WICK_F32;
    product->columns.strides[role] = 1;
    for (int i = product->window_count; i-- > 0; pitch *= product->windows[i].rows.extent)
        product->windows[i].rows.strides[role] = pitch;
}

/* The kernel of dense products applies it, to a product with no terms whose bias is the sums. They
 * take the place of x, which is not read. */
static wick_status apply_epilogue(const wick_plan *plan, wick_run run, void *sums) {
    wick_product product = *wick_product_of(plan);
    product.channels.extent = 0;
    product.dtypes[WICK_X] = product.dtypes[WICK_W] = WICK_F32;
    product.operands[WICK_BIAS] = product.operands[WICK_X];
    put_sums_in(&product, WICK_BIAS);
    run.data[product.operands[WICK_BIAS]] = sums;
    return wick_cuda_run_product(plan, &run, &product);
}

static void *in_workspace(const wick_run *run, size_t offset) {
    return run->workspace ? run->workspace + offset : NULL;
}

static wick_status run(const wick_plan *plan, const wick_run *run) {
    const state *s = (const state *)plan->state;
    const int *operands = s->product.operands;
    const wick_format *format = plan->operands[operands[WICK_W]].format;
    void *sums = s->product.epilogue.op ? in_workspace(run, s->sums_at) : NULL;
    wick_product product = s->product;
    if (sums)
        put_sums_in(&product, WICK_OUT);
    struct wick_quantized_launch launch = {
        .rounded = {in_workspace(run, s->codes_at), in_workspace(run, s->unit_sums_at),
                    in_workspace(run, s->outliers_at), in_workspace(run, s->has_outliers_at)},
        .rows = wick_product_rows(&product),
        .blocks = product.channels.extent / format->block,
        .is_unrounded = product.precision != WICK_NO_DTYPE};
    for (int role = 0; role < WICK_ROLES; role++)
        launch.operands[role] = (struct wick_floats){
            operands[role] < 0         ? NULL
            : sums && role == WICK_OUT ? sums
                                       : run->data[operands[role]],
            product.dtypes[role] == WICK_F16, product.dtypes[role] == WICK_BF16};
    const ptrdiff_t tasks = wick_pieces(launch.rows, WICK_TILES_ROWS) *
                            wick_pieces(product.columns.extent,
                                        launch.rows == 1 ? WICK_DOTS_COLUMNS : WICK_TILES_COLUMNS);
    const ptrdiff_t warps = wick_lesser(wick_greater(launch.blocks, 1), WICK_ROUNDING_THREADS / 32);
    wick_launch kernel = {.code = format->cuda,
                          .variant = "round",
                          .blocks = (uint64_t)launch.rows,
                          .threads = (unsigned)warps * 32,
                          .arguments = (void *[]){&launch, &product}};
    WICK_TRY(wick_cuda_launch(plan, run, &kernel));
    kernel.variant = plan->variant;
    kernel.blocks = (uint64_t)wick_pieces(tasks, WARPS);
    kernel.threads = WICK_QUANTIZED_THREADS;
    WICK_TRY(wick_cuda_launch(plan, run, &kernel));
    return sums ? apply_epilogue(plan, *run, sums) : WICK_OK;
}

const wick_planner wick_cuda_quantized_planner = {
    .plan = plan, .run = run, .explain = wick_explain_rounding};
