/* The planner of pairwise ops. It describes a call as the product that reads the same elements, and
 * falls back on the op's general kernel where that is no batch of matrices. */
#include "pairwise.h"

#include "../indexed/indexed.h"
#include "cuda.h"
#include "describe.h"

enum {
    CUDA_LINES = 4 /* with fewer rows and fewer columns, a GPU's tile would be nearly empty */
};

static wick_status infer(const wick_request *request, const wick_plan *plan, wick_tensor *out) {
    WICK_TRY(wick_indexed_infer(request, plan, out));
    return wick_check_product(request, plan, out);
}

static bool continues(const wick_loop *inner, const wick_loop *outer) {
    return outer->strides[WICK_X] == inner->strides[WICK_X] * inner->extent &&
           outer->strides[WICK_W] == inner->strides[WICK_W] * inner->extent;
}

/* Nothing is padded, so a window's rows and taps are plain loops. Returns the taps. */
static wick_loop take_taps(wick_product *product, wick_window *window) {
    wick_loop taps = window->taps;
    taps.strides[WICK_X] = taps.extent > 1 ? window->dilation * window->stride : 0;
    window->rows.strides[WICK_X] = window->rows.extent > 1 ? window->step * window->stride : 0;
    product->origins[WICK_X] += window->offset * window->stride;
    wick_make_plain(window);
    return taps;
}

/* Makes one loop of the depth, if its terms are evenly spaced in both factors. Several loops are
 * then taken in the order of memory, which need not be the fold's. */
static bool join_depth(wick_product *product, bool is_ordered) {
    wick_loop loops[WICK_MAX_WINDOWS], *depth = &product->channels;
    int count = 0;
    for (int i = 0; i < product->window_count; i++) {
        loops[count] = take_taps(product, &product->windows[i]);
        count += loops[count].extent > 1;
    }
    for (int i = 0; i < count && !is_ordered; i++) {
        const bool is_inner = depth->extent == 1 || continues(&loops[i], depth);
        if (!is_inner && !continues(depth, &loops[i]))
            continue;
        const int64_t extent = depth->extent * loops[i].extent;
        *depth = is_inner ? loops[i] : *depth;
        depth->extent = extent;
        loops[i] = loops[--count];
        i = -1;
    }
    return count == 0;
}

/* Why a call that makes a product has no tiles; or null. */
static const char *find_obstacle(wick_plan *plan, const wick_pairwise_leaves *leaves) {
    wick_product *product = (wick_product *)plan->state;
    if (!join_depth(product, leaves->is_ordered))
        return leaves->is_ordered
                   ? "it runs its general kernel, as tiles keep the order of only one loop"
                   : "it runs its general kernel, as its terms are not evenly spaced";
    if (plan->device.type != WICK_CUDA)
        return NULL;
    if (wick_greater(wick_product_rows(product), product->columns.extent) < CUDA_LINES)
        return "it runs its general kernel, as its matrices are too small for tiles";
    return wick_cuda_specialises(plan, NULL) ? NULL
                                             : "it runs its general kernel, as its tiles need NVRTC";
}

static wick_status plan_tiles(const wick_request *request, wick_plan *plan,
                              const wick_pairwise_leaves *leaves,
                              const wick_microkernel *const *kernels) {
    wick_product *product = (wick_product *)plan->state;
    wick_geometry geometry;
    WICK_TRY(wick_indexed_measure(request, plan, &geometry));
    leaves->prepare(plan->params, geometry.values, product->step.words);
    for (int i = 0; i < 2; i++) {
        const int first = i ^ (product->operands[WICK_X] != leaves->first_operand);
        product->step.kernels[i] = kernels[first];
        product->step.cuda[i] = leaves->cuda[first];
    }
    WICK_TRY(wick_plan_product(request, plan, (wick_product_paths){.pairwise = leaves}));
    plan->operations = wick_product_operations(product) / 2 * leaves->operations;
    return WICK_OK;
}

static wick_status plan_call(const wick_request *request, wick_plan *plan) {
    const struct wick_indexed_leaves *best =
        wick_best_code(plan->signature->cpu, plan->context->features)->table;
    const wick_pairwise_leaves *leaves = wick_indexed_base(plan)->special, *own = best->special;
    wick_product *product = (wick_product *)plan->state;
    wick_epilogue epilogue;
    bool is_sorted;
    WICK_TRY(wick_request_epilogue(request, &epilogue));
    WICK_TRY(wick_describe_call(request, plan, product, &is_sorted));
    const char *obstacle = is_sorted ? find_obstacle(plan, leaves)
                                     : "it runs its general kernel, as its loops don't make tiles";
    if (!obstacle && product->channels.extent > 0) {
        const bool is_widened = plan->device.type == WICK_CPU &&
                                own->kernels[0]->sums->size > wick_dtype_bytes[leaves->total];
        if (epilogue.op && is_widened)
            return wick_fail(WICK_ERROR_UNSUPPORTED,
                             "%s: its step works in 64 bits, but its total is narrower, so it "
                             "cannot take an epilogue",
                             plan->op->name);
        return plan_tiles(request, plan, leaves, own->kernels);
    }
    if (epilogue.op)
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: this call has no tiles, so it cannot take an epilogue",
                         plan->op->name);
    plan->planner = &wick_indexed_planner;
    if (obstacle)
        wick_mark_slow(plan, -1, obstacle);
    return plan->planner->plan(request, plan);
}

WICK_API const wick_planner wick_pairwise_planner = {.infer = infer, .plan = plan_call};
