/* The shapes of an op on rows, and the layout of its operands. */
#include <inttypes.h>
#include <string.h>

#include "rows.h"

/* The first input that is not the gradient of a result. */
static int first_input(const wick_op *op) {
    return wick_gradient_of(op) ? wick_gradient_of(op)->results : 0;
}

static wick_status mismatch(const wick_request *request, int input, const char *problem) {
    const wick_tensor *first = request->operands[first_input(request->op)],
                      *x = request->operands[input];
    const char *const *names = request->op->operand_names;
    return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s, %s %s, which has shape %s",
                     request->op->name, names[input], wick_format_shape(x->rank, x->shape).text,
                     problem, names[first_input(request->op)],
                     wick_format_shape(first->rank, first->shape).text);
}

static bool is_per_channel(const wick_space *s, const wick_tensor *x) {
    return s->groups > 0 && x->rank == 1;
}

/* A row op's other inputs must broadcast to its first, so that a wrong weight is never a larger
 * result. */
static wick_status take_first_shape(const wick_request *request, const wick_space *s,
                                    wick_tensor *whole) {
    const int first = first_input(request->op);
    *whole = *request->operands[first];
    for (int i = first + 1; i < request->op->input_count; i++) {
        const wick_tensor *x = request->operands[i];
        if (is_per_channel(s, x) && x->shape[0] != whole->shape[1])
            return mismatch(request, i, "but needs one element for each channel, on axis 1, of");
        if (!is_per_channel(s, x) && !wick_broadcasts(x->rank, x->shape, whole->rank, whole->shape))
            return mismatch(request, i, "and does not broadcast to");
    }
    return WICK_OK;
}

static wick_status read_groups(const wick_request *request, const wick_plan *plan, wick_space *s) {
    const wick_op *op = request->op;
    const wick_tensor *x = request->operands[first_input(request->op)];
    const int index = wick_details_of(plan)->groups;
    s->groups = plan->params[index].i64;
    if (x->rank < 2)
        return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s, but needs a batch and channels",
                         op->name, op->operand_names[first_input(op)],
                         wick_format_shape(x->rank, x->shape).text);
    if (s->groups <= 0 || x->shape[1] % s->groups != 0)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: %s is %" PRId64 ", which does not divide the %" PRId64
                         " channels of %s, of shape %s",
                         op->name, op->params[index].name, s->groups, x->shape[1],
                         op->operand_names[first_input(op)],
                         wick_format_shape(x->rank, x->shape).text);
    s->folded = ~UINT32_C(1);
    return WICK_OK;
}

static wick_status read_axes(const wick_request *request, const wick_plan *plan,
                             const wick_tensor *whole, wick_space *s) {
    const wick_op *op = request->op;
    const bool is_shared =
        wick_details_of(plan)->keepdims >= 0 && op->input_count > first_input(op) + 1;
    const char *name = is_shared ? "the inputs together" : op->operand_names[first_input(op)];
    const int rank = s->rank > 0 ? s->rank : 1; /* a scalar is a row of one */
    wick_integers list;
    WICK_TRY(wick_read_list(request, wick_details_of(plan)->axis, &list));
    s->folded = list.is_given ? 0 : UINT32_MAX;
    for (int i = 0, axis; i < list.count; i++) {
        WICK_TRY(wick_resolve_axis(op->name, name, whole, rank, list.at[i], &axis));
        if (s->folded >> axis & 1)
            return wick_fail(WICK_ERROR_SHAPE, "%s: axis %d is repeated in %s", op->name, axis,
                             wick_format_shape(list.count, list.at).text);
        s->folded |= UINT32_C(1) << axis;
    }
    return WICK_OK;
}

static void shape_result(const wick_space *s, uint32_t gone, wick_tensor *out) {
    out->rank = 0;
    for (int axis = 0; axis < s->rank; axis++)
        if (!(gone >> axis & 1))
            out->shape[out->rank++] = s->shape[axis];
        else if (s->keeps_axes)
            out->shape[out->rank++] = axis == 1 && s->groups > 0 ? s->groups : 1;
}

/* Each gradient that a backward op is given must broadcast to the result that it is for. */
static wick_status check_gradients(const wick_request *request, const wick_space *s) {
    const wick_op *op = request->op;
    for (int i = 0; i < first_input(op); i++) {
        wick_tensor result;
        shape_result(s, wick_gradient_of(op)->row_results >> i & 1 ? s->folded : 0, &result);
        WICK_TRY(wick_check_broadcast(op->name, op->operand_names[i], request->operands[i],
                                      "the result's", result.rank, result.shape));
    }
    return WICK_OK;
}

static wick_status find_folded(const wick_request *request, const wick_plan *plan,
                               const wick_tensor *whole, wick_space *s) {
    const wick_fold_details *details = wick_details_of(plan);
    if (details->groups < 0)
        WICK_TRY(read_axes(request, plan, whole, s));
    s->keeps_axes = details->keepdims < 0 || plan->params[details->keepdims].u8;
    for (int axis = 0; details->needs_elements && axis < s->rank; axis++)
        if (s->folded >> axis & 1 && s->shape[axis] == 0)
            return wick_fail(WICK_ERROR_SHAPE,
                             "%s: axis %d of shape %s is empty, so it has no result",
                             request->op->name, axis, wick_format_shape(s->rank, s->shape).text);
    return WICK_OK;
}

wick_status wick_find_space(const wick_request *request, const wick_plan *plan, wick_space *s) {
    const wick_op *op = request->op;
    const bool has_rows = !op->is_elementwise;
    wick_tensor whole;
    s->groups = s->folded = 0;
    s->keeps_axes = true;
    if (has_rows && wick_details_of(plan)->groups >= 0)
        WICK_TRY(read_groups(request, plan, s));
    WICK_TRY(has_rows && wick_details_of(plan)->keepdims < 0
                 ? take_first_shape(request, s, &whole)
                 : wick_broadcast_operands(request, first_input(op), op->input_count, 0, &whole));
    s->rank = whole.rank;
    for (int axis = 0; axis < s->rank; axis++)
        s->shape[axis] = whole.shape[axis];
    if (has_rows)
        WICK_TRY(find_folded(request, plan, &whole, s));
    if (op->input_count == 1)
        return WICK_OK;
    whole = wick_view(NULL, WICK_U8, s->rank, s->shape);
    WICK_TRY(wick_check_tensor(op->name, "the inputs' common shape", &whole));
    return check_gradients(request, s);
}

wick_status wick_infer_rows(const wick_request *request, const wick_plan *plan,
                            wick_tensor *outputs) {
    wick_space s;
    WICK_TRY(wick_find_space(request, plan, &s));
    for (int i = 0; i < plan->op->output_count; i++)
        shape_result(&s, wick_is_per_element(plan, plan->op->input_count + i) ? 0 : s.folded,
                     &outputs[i]);
    return WICK_OK;
}

ptrdiff_t wick_stride_on(const wick_plan *plan, const wick_space *s, int operand, int axis) {
    const wick_tensor *x = &plan->operands[operand];
    int own = axis - (s->rank - x->rank);
    if (is_per_channel(s, x))
        own = axis == 1 ? 0 : -1;
    else if (!s->keeps_axes &&
             (operand < first_input(plan->op) || !wick_is_per_element(plan, operand)))
        own = s->folded >> axis & 1
                  ? -1
                  : x->rank - __builtin_popcount((~s->folded & ((1U << s->rank) - 1)) >> axis);
    return own < 0 || plan->extents[operand].bytes == 0 ? 0
                                                        : wick_stride_from_end(x, x->rank - own);
}

static void add_axes(const wick_plan *plan, const wick_space *s, wick_row_layout *layout) {
    for (int axis = s->rank; axis-- > 0;) {
        const int64_t groups = axis == 1 && s->groups > 0 ? s->groups : 0;
        wick_axes *axes = s->folded >> axis & 1 ? &layout->folded : &layout->kept;
        wick_axis *own = wick_add_axis(axes, groups ? s->shape[axis] / groups : s->shape[axis]);
        wick_axis *outer = groups ? wick_add_axis(&layout->kept, groups) : NULL;
        for (int i = 0; i < wick_operand_count(plan->op); i++) {
            const ptrdiff_t stride = wick_stride_on(plan, s, i, axis);
            const bool is_split = wick_is_per_element(plan, i);
            own->strides[i] = outer && !is_split ? 0 : stride;
            if (outer)
                outer->strides[i] = is_split ? stride * own->size : stride;
        }
    }
}

/* The first of the inputs that are broadcast along the fewest axes. */
static int choose_leader(const wick_plan *plan, const wick_row_layout *layout) {
    int leader = 0, most = -1;
    for (int i = 0; i < plan->op->input_count; i++) {
        int own = 0;
        for (int axis = 0; axis < layout->kept.rank; axis++)
            own += layout->kept.at[axis].strides[i] != 0;
        for (int axis = 0; axis < layout->folded.rank; axis++)
            own += layout->folded.at[axis].strides[i] != 0;
        if (own > most)
            leader = i, most = own;
    }
    return leader;
}

static void order_axes(wick_row_layout *layout, wick_axes *axes) {
    wick_turn_axes(axes, layout->leader, layout->origins);
    wick_sort_axes(axes, layout->leader);
}

wick_status wick_lay_out_rows(const wick_request *request, const wick_plan *plan,
                              wick_row_layout *layout) {
    const int operands = wick_operand_count(plan->op);
    wick_space s;
    WICK_TRY(wick_find_space(request, plan, &s));
    wick_begin_axes(&layout->kept, operands);
    wick_begin_axes(&layout->folded, operands);
    memset(layout->origins, 0, sizeof layout->origins);
    add_axes(plan, &s, layout);
    layout->leader = choose_leader(plan, layout);
    order_axes(layout, &layout->kept);
    if (!wick_details_of(plan)->is_ordered && layout->folded.count > 0)
        order_axes(layout, &layout->folded);
    wick_merge_axes(&layout->kept);
    wick_merge_axes(&layout->folded);
    memcpy(layout->params, plan->params, sizeof plan->params);
    layout->params[WICK_LENGTH_F32].f32 = (float)layout->folded.count;
    layout->params[WICK_LENGTH_F64].f64 = (double)layout->folded.count;
    layout->params[WICK_LENGTH_I64].i64 = layout->folded.count;
    return WICK_OK;
}
