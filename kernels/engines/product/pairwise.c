/* The planner of pairwise ops. It describes a call as the product that reads the same elements, and
 * falls back on the op's general kernel where that is no batch of matrices, or they are too thin.
 */
#include "pairwise.h"

#include "../indexed/indexed.h"
#include "cuda.h"
#include "describe.h"
#include "gemm/gemm.h"

enum {
    LEAST_TERMS = 2048, /* in each matrix */
    LEAST_CUDA_RESULTS = 400,
    SHORT_DEPTH = 32, /* too short for dot products */
    FEW_LINES = 4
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
    if (!join_depth((wick_product *)plan->state, leaves->is_ordered))
        return leaves->is_ordered
                   ? "it runs its general kernel, as tiles keep the order of only one loop"
                   : "it runs its general kernel, as its terms are not evenly spaced";
    if (plan->device.type == WICK_CUDA && !wick_cuda_specialises(plan, NULL))
        return "it runs its general kernel, as its tiles need NVRTC";
    return NULL;
}

/* Whether a factor's elements are adjacent only from one matrix of the batch to the next. */
static bool is_interleaved(const wick_product *product, wick_role role) {
    bool found = false;
    for (int i = 0; i < product->batch_count; i++)
        found |= product->batch[i].strides[role] == 1;
    return found && product->channels.strides[role] != 1;
}

/* The general kernel runs its vectors or threads along any axis, and through the batch. So it is
 * the faster where tiles would be nearly empty, or would copy elements that they use only a few
 * times. */
static bool repays_tiles(const wick_plan *plan) {
    const wick_product *product = wick_product_of(plan);
    const int64_t rows = wick_product_rows(product), columns = product->columns.extent;
    const int64_t lines = wick_lesser(rows, columns), depth = product->channels.extent;
    if ((double)rows * (double)columns * (double)depth < LEAST_TERMS)
        return false;
    if (depth < SHORT_DEPTH && (lines <= FEW_LINES || lines * depth < SHORT_DEPTH))
        return false;
    if (plan->device.type == WICK_CUDA)
        return lines <= WICK_DOTS_ROWS || rows * columns >= LEAST_CUDA_RESULTS;
    return lines >= WICK_SOME_ROWS ||
           !(is_interleaved(product, WICK_X) || is_interleaved(product, WICK_W));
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

/* The sizes of a product's three matrices multiply to the square of its terms. Describing one
 * with few would take longer than running it. */
static bool is_tiny(const wick_plan *plan) {
    int64_t largest = 1;
    for (int i = 0; i < plan->op->input_count; i++)
        largest = wick_greater(largest, wick_element_count(&plan->operands[i]));
    const int64_t results = wick_element_count(&plan->operands[plan->op->input_count]);
    return (double)largest * (double)largest * (double)results < LEAST_TERMS * LEAST_TERMS;
}

static wick_status plan_general(const wick_request *request, wick_plan *plan,
                                const char *obstacle) {
    plan->planner = &wick_indexed_planner;
    if (obstacle)
        wick_mark_slow(plan, -1, obstacle);
    return plan->planner->plan(request, plan);
}

static wick_status plan_call(const wick_request *request, wick_plan *plan) {
    const struct wick_indexed_leaves *best =
        wick_best_code(plan->signature->cpu, plan->context->features)->table;
    const wick_pairwise_leaves *leaves = wick_indexed_base(plan)->special, *own = best->special;
    wick_product *product = (wick_product *)plan->state;
    wick_epilogue epilogue;
    bool is_sorted;
    WICK_TRY(wick_request_epilogue(request, &epilogue));
    if (!epilogue.op && is_tiny(plan))
        return plan_general(request, plan, NULL);
    WICK_TRY(wick_describe_call(request, plan, product, &is_sorted));
    const char *obstacle = is_sorted ? find_obstacle(plan, leaves)
                                     : "it runs its general kernel, as its loops don't make tiles";
    /* An epilogue needs tiles, and totals in lanes of their own width. */
    const bool takes_epilogue =
        !obstacle && (plan->device.type == WICK_CUDA ||
                      own->kernels[0]->sums->size == wick_dtype_bytes[leaves->total]);
    /* A composite op can run its epilogue as a part of its own. */
    const bool is_part = !wick_indexed_base(plan)->rule->derive;
    if (epilogue.op ? takes_epilogue && (!is_part || repays_tiles(plan))
                    : !obstacle && repays_tiles(plan))
        return plan_tiles(request, plan, leaves, own->kernels);
    if (epilogue.op)
        return wick_fail(WICK_ERROR_UNSUPPORTED, "%s: this call cannot take an epilogue, since %s",
                         plan->op->name,
                         obstacle ? obstacle : "its step works in more bits than its total has");
    return plan_general(request, plan, obstacle);
}

WICK_API const wick_planner wick_pairwise_planner = {.infer = infer, .plan = plan_call};
