/* The planners of sort, argsort and topk. */
#include <inttypes.h>

#include "sorting.h"

/* The three ops' parameters end alike: the axis, and whether the greatest come first. */
static const wick_word *last_params(const wick_plan *plan) {
    return &plan->params[plan->op->param_count - 2];
}

static bool is_topk(const wick_plan *plan) {
    return plan->op->output_count == 2;
}

/* A scalar is a sequence of one. */
static wick_tensor with_an_axis(const wick_tensor *x) {
    wick_tensor view = *x;
    if (view.rank == 0)
        view.shape[0] = view.strides[0] = view.rank = 1;
    return view;
}

static wick_status read_axis(const wick_request *request, const wick_plan *plan, int *axis) {
    const wick_tensor *x = request->operands[0];
    return wick_resolve_axis(plan->op->name, "x", x, x->rank > 0 ? x->rank : 1,
                             last_params(plan)[0].i64, axis);
}

static wick_status infer_sorted(const wick_request *request, const wick_plan *plan,
                                wick_tensor *outputs) {
    const wick_tensor x = with_an_axis(request->operands[0]);
    int axis;
    WICK_TRY(read_axis(request, plan, &axis));
    outputs[0] = *request->operands[0];
    if (!is_topk(plan))
        return WICK_OK;
    const int64_t k = plan->params[0].i64, least = outputs[0].rank == 0;
    if (k < least || k > x.shape[axis])
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "topk: k is %" PRId64 ", but must be from %" PRId64 " to %" PRId64
                         ", the size of x on axis %d",
                         k, least, x.shape[axis], axis);
    outputs[0].shape[axis] = k;
    outputs[1] = outputs[0];
    return WICK_OK;
}

/* Takes the axis out of each operand, and lays out the rest as a map would. */
static void lay_out(wick_plan *plan, int axis, wick_sorting *sorting) {
    wick_tensor others[3];
    sorting->length = with_an_axis(&plan->operands[0]).shape[axis];
    sorting->kept = with_an_axis(&plan->operands[1]).shape[axis];
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        others[i] = with_an_axis(&plan->operands[i]);
        const ptrdiff_t stride = others[i].shape[axis] > 1 ? others[i].strides[axis] : 1;
        sorting->steps[i] = stride * wick_dtype_bytes[others[i].dtype];
        others[i].shape[axis] = 1;
        plan->variant = stride == 1 ? plan->variant : "strided";
    }
    const wick_tensor *operands[] = {&others[0], &others[1], &others[2]};
    wick_lay_out(&sorting->layout, operands, 1, wick_operand_count(plan->op));
    /* As many comparisons as the best methods need. */
    plan->operations = (double)wick_element_count(&plan->operands[0]) *
                       (64 - __builtin_clzll((uint64_t)sorting->kept));
}

static wick_status plan_outputs(const wick_request *request, wick_plan *plan, int values,
                                int indices) {
    wick_sorting *sorting = (wick_sorting *)plan->state;
    const ptrdiff_t size = wick_dtype_bytes[plan->operands[0].dtype];
    *sorting = (wick_sorting){.values = values,
                              .indices = indices,
                              .flip.i64 = -(int64_t)last_params(plan)[1].u8,
                              .element_size = size,
                              .key_size = size == 8 ? 8 : 4};
    int axis;
    WICK_TRY(read_axis(request, plan, &axis));
    lay_out(plan, axis, sorting);
    if (plan->device.type == WICK_CUDA)
        wick_plan_cuda_sort(plan);
    else
        wick_schedule_sort(plan);
    return WICK_OK;
}

static wick_status plan_sort(const wick_request *request, wick_plan *plan) {
    return plan_outputs(request, plan, 1, 0);
}

static wick_status plan_argsort(const wick_request *request, wick_plan *plan) {
    return plan_outputs(request, plan, 0, 1);
}

static wick_status plan_topk(const wick_request *request, wick_plan *plan) {
    return plan_outputs(request, plan, 1, 2);
}

static wick_status run_sorting(const wick_plan *plan, const wick_run *run) {
    if (plan->device.type == WICK_CUDA)
        return wick_run_cuda_sort(plan, run);
    if (wick_sorting_of(plan)->method == WICK_BY_SELECTION)
        wick_select(plan, run);
    else
        wick_sort_blocks(plan, run);
    return WICK_OK;
}

static void explain_sorting(const wick_plan *plan, wick_text *text) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    wick_append(text, "layout:  sequences of %td, %td in all\n  ", sorting->length,
                sorting->layout.axes.count);
    if (plan->device.type == WICK_CUDA) {
        wick_explain_cuda_sort(plan, text);
        return;
    }
    if (sorting->method == WICK_BY_COLUMNS)
        wick_append(text, "%d at a time are sorted side by side", 1 << sorting->width_bits);
    else if (sorting->method == WICK_BY_SEQUENCES)
        wick_append(text, "each is sorted in lanes, which are merged");
    else
        wick_append(text, "only what may be among the best %td of each is sorted", sorting->kept);
    wick_append(text, ", as %zu-bit words\n", 8 * sorting->network->size);
}

const wick_planner wick_sort_planner = {
    .infer = infer_sorted, .plan = plan_sort, .run = run_sorting, .explain = explain_sorting};
const wick_planner wick_argsort_planner = {
    .infer = infer_sorted, .plan = plan_argsort, .run = run_sorting, .explain = explain_sorting};
const wick_planner wick_topk_planner = {
    .infer = infer_sorted, .plan = plan_topk, .run = run_sorting, .explain = explain_sorting};
