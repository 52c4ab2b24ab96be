/* The planner of tile ops: indexed ops that are sums of products. It sorts a call's loops into a
 * product, and falls back on the op's general kernel where they make none. */
#include "../indexed/indexed.h"
#include "conv/conv.h"
#include "cuda.h"
#include "describe.h"
#include "phases.h"

enum {
    CUDA_LINES = 4
};

static wick_status infer(const wick_request *request, const wick_plan *plan, wick_tensor *out) {
    int asked;
    WICK_TRY(wick_indexed_infer(request, plan, out));
    WICK_TRY(wick_read_winograd(plan, &asked));
    return wick_check_product(request, plan, out);
}

/* One that sums over a group of axes has none. */
static bool has_general_kernel(const wick_plan *plan) {
    return wick_indexed_base(plan)->nest->points != NULL;
}

static wick_status plan_general(const wick_request *request, wick_plan *plan, bool has_epilogue) {
    if (!has_general_kernel(plan))
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: a gradient's sum is too large for tiles, or reads out of range",
                         plan->op->name);
    if (has_epilogue || wick_packing_of(&plan->operands[WICK_WEIGHT_OPERAND]))
        return wick_fail(WICK_ERROR_UNSUPPORTED, "%s: this call has no tiles, so it cannot take %s",
                         plan->op->name, has_epilogue ? "an epilogue" : "a packed weight");
    plan->planner = &wick_indexed_planner;
    wick_mark_slow(plan, -1, "it runs its general kernel, as its loops don't make tiles");
    return plan->planner->plan(request, plan);
}

/* A GPU's tile would be nearly empty with few columns. But the general kernel has no phases, and so
 * visits every tap of a transposed convolution. */
static bool suits_cuda(const wick_product *product) {
    return product->columns.extent >= CUDA_LINES ||
           (wick_count_phases(product) > 1 && product->channels.extent >= CUDA_LINES);
}

/* Only tiles have epilogues. A weight was packed to be the w of a product with some terms. */
static bool suits_tiles(const wick_plan *plan, bool has_epilogue) {
    const wick_product *product = wick_product_of(plan);
    if (plan->device.type == WICK_CUDA)
        return (has_epilogue || !has_general_kernel(plan) || suits_cuda(product)) &&
               wick_cuda_takes(product);
    return !wick_packing_of(&plan->operands[WICK_WEIGHT_OPERAND]) ||
           (product->operands[WICK_W] == WICK_WEIGHT_OPERAND && product->channels.extent > 0);
}

static wick_status plan_call(const wick_request *request, wick_plan *plan) {
    wick_epilogue epilogue;
    bool is_sorted;
    WICK_TRY(wick_request_epilogue(request, &epilogue));
    WICK_TRY(wick_describe_call(request, plan, (wick_product *)plan->state, &is_sorted));
    if (is_sorted && suits_tiles(plan, epilogue.op != NULL))
        return wick_plan_product(request, plan, (wick_product_paths){.conv = &wick_conv_planner});
    return plan_general(request, plan, epilogue.op != NULL);
}

WICK_API const wick_planner wick_tile_planner = {
    .infer = infer, .plan = plan_call, .packer = &wick_conv_packer};
