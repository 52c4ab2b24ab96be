/* The shapes of an op on rows, and the layout of its operands. */
#include <inttypes.h>
#include <string.h>

#include "rows.h"

/* The first input that is not the gradient of a result. */
static int first_input(const wick_op *op) {
    return op->gradient ? op->gradient->results : 0;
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
static wick_status take_first_shape(const wick_request *request, wick_space *s) {
    s->rank = request->operands[first_input(request->op)]->rank;
    memcpy(s->shape, request->operands[first_input(request->op)]->shape, sizeof s->shape);
    for (int i = first_input(request->op) + 1; i < request->op->input_count; i++) {
        const wick_tensor *x = request->operands[i];
        if (is_per_channel(s, x) && x->shape[0] != s->shape[1])
            return mismatch(request, i, "but needs one element for each channel, on axis 1, of");
        if (!is_per_channel(s, x) && !wick_broadcasts(x, s->rank, s->shape))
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

static wick_status read_axes(const wick_request *request, const wick_plan *plan, wick_space *s) {
    const int rank = s->rank > 0 ? s->rank : 1; /* a scalar is a row of one */
    wick_integers list;
    WICK_TRY(wick_read_list(request, wick_details_of(plan)->axis, &list));
    s->folded = list.is_given ? 0 : UINT32_MAX;
    for (int i = 0; i < list.count; i++) {
        const int64_t axis = list.at[i] < 0 ? list.at[i] + rank : list.at[i];
        if (axis < 0 || axis >= rank)
            return wick_fail(WICK_ERROR_ARGUMENT,
                             "%s: axis %" PRId64 " is out of range for shape %s", request->op->name,
                             list.at[i], wick_format_shape(s->rank, s->shape).text);
        if (s->folded >> axis & 1)
            return wick_fail(WICK_ERROR_ARGUMENT, "%s: axis %" PRId64 " is repeated in %s",
                             request->op->name, axis, wick_format_shape(list.count, list.at).text);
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

wick_status wick_find_space(const wick_request *request, const wick_plan *plan, wick_space *s) {
    const wick_fold_details *details = wick_details_of(plan);
    s->groups = 0;
    s->keeps_axes = details->keepdims < 0 || plan->params[details->keepdims].u8;
    if (details->groups >= 0)
        WICK_TRY(read_groups(request, plan, s));
    WICK_TRY(details->keepdims < 0
                 ? take_first_shape(request, s)
                 : wick_broadcast_inputs(request, first_input(request->op), &s->rank, s->shape));
    if (details->groups < 0)
        WICK_TRY(read_axes(request, plan, s));
    for (int axis = 0; details->needs_elements && axis < s->rank; axis++)
        if (s->folded >> axis & 1 && s->shape[axis] == 0)
            return wick_fail(WICK_ERROR_SHAPE,
                             "%s: axis %d of shape %s is empty, so it has no result",
                             request->op->name, axis, wick_format_shape(s->rank, s->shape).text);
    wick_tensor whole = wick_view(NULL, WICK_U8, s->rank, s->shape);
    if (request->op->input_count == 1)
        return WICK_OK;
    WICK_TRY(wick_check_tensor(request->op->name, "the inputs' common shape", &whole));
    const uint32_t of_rows = request->op->gradient ? request->op->gradient->row_results : 0;
    WICK_TRY(wick_check_gradients(request, whole.rank, whole.shape, ~of_rows));
    shape_result(s, s->folded, &whole);
    return wick_check_gradients(request, whole.rank, whole.shape, of_rows);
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

/* An operand's stride in bytes on one axis of the space. */
static ptrdiff_t stride_on(const wick_plan *plan, const wick_space *s, int operand, int axis) {
    const wick_tensor *x = &plan->operands[operand];
    int own = axis - (s->rank - x->rank);
    if (is_per_channel(s, x))
        own = axis == 1 ? 0 : -1;
    else if (!s->keeps_axes &&
             (operand < first_input(plan->op) || !wick_is_per_element(plan, operand)))
        own = s->folded >> axis & 1
                  ? -1
                  : x->rank - __builtin_popcount((~s->folded & ((1U << s->rank) - 1)) >> axis);
    for (int i = 0; i < x->rank; i++)
        if (x->shape[i] == 0)
            return 0;
    return own < 0 || x->shape[own] == 1 ? 0
                                         : (ptrdiff_t)x->strides[own] * wick_dtype_bytes[x->dtype];
}

/* The axis after the last, to be filled in. It counts only if its size is not 1. */
static wick_axis *add_axis(wick_axes *axes, int64_t size) {
    wick_axis *axis = &axes->at[axes->rank];
    axis->size = (ptrdiff_t)size;
    axes->count = (ptrdiff_t)((size_t)axes->count * (size_t)size); /* it wraps only before a 0 */
    axes->rank += size != 1;
    return axis;
}

static void add_axes(const wick_plan *plan, const wick_space *s, wick_row_layout *layout) {
    for (int axis = s->rank; axis-- > 0;) {
        const int64_t groups = axis == 1 && s->groups > 0 ? s->groups : 0;
        wick_axes *axes = s->folded >> axis & 1 ? &layout->folded : &layout->kept;
        wick_axis *own = add_axis(axes, groups ? s->shape[axis] / groups : s->shape[axis]);
        wick_axis *outer = groups ? add_axis(&layout->kept, groups) : NULL;
        for (int i = 0; i < wick_operand_count(plan->op); i++) {
            const ptrdiff_t stride = stride_on(plan, s, i, axis);
            const bool is_split = wick_is_per_element(plan, i);
            own->strides[i] = outer && !is_split ? 0 : stride;
            if (outer)
                outer->strides[i] = is_split ? stride * own->size : stride;
        }
    }
}

static void move_axis(wick_axes *axes, int from, int to) {
    const wick_axis moved = axes->at[from];
    memmove(&axes->at[to + 1], &axes->at[to], (size_t)(from - to) * sizeof moved);
    axes->at[to] = moved;
}

void wick_lead_with(wick_axes *axes, int axis) {
    move_axis(axes, axis, 0);
}

static void sort_axes(wick_row_layout *layout, wick_axes *axes, int operands) {
    for (int i = 0; i < axes->rank; i++) {
        wick_axis *axis = &axes->at[i];
        for (int j = axis->strides[layout->leader] < 0 ? 0 : operands; j < operands; j++) {
            layout->origins[j] += axis->strides[j] * (axis->size - 1);
            axis->strides[j] = -axis->strides[j];
        }
        int place = i;
        while (place > 0 &&
               wick_distance(layout, &axes->at[place - 1]) > wick_distance(layout, axis))
            place--;
        if (place < i)
            move_axis(axes, i, place);
    }
}

static void merge_axes(wick_axes *axes, int operands) {
    int last = 0;
    for (int i = 1; i < axes->rank; i++) {
        wick_axis *inner = &axes->at[last];
        bool continues = true;
        for (int j = 0; j < operands; j++)
            continues &= axes->at[i].strides[j] == inner->strides[j] * inner->size;
        if (continues)
            inner->size *= axes->at[i].size;
        else if (++last < i)
            axes->at[last] = axes->at[i];
    }
    for (int i = axes->rank == 0 ? 0 : last + 1; i < 2; i++)
        axes->at[i] = (wick_axis){.size = 1};
    axes->rank = last + 1;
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

wick_status wick_lay_out_rows(const wick_request *request, const wick_plan *plan,
                              wick_row_layout *layout) {
    const int operands = wick_operand_count(plan->op);
    wick_space s;
    WICK_TRY(wick_find_space(request, plan, &s));
    layout->kept.rank = layout->folded.rank = 0;
    layout->kept.count = layout->folded.count = 1;
    memset(layout->origins, 0, sizeof layout->origins);
    add_axes(plan, &s, layout);
    layout->leader = choose_leader(plan, layout);
    sort_axes(layout, &layout->kept, operands);
    if (layout->folded.count == 0)
        layout->folded.rank = 0;
    if (!wick_details_of(plan)->is_ordered)
        sort_axes(layout, &layout->folded, operands);
    merge_axes(&layout->kept, operands);
    merge_axes(&layout->folded, operands);
    memcpy(layout->params, plan->params, sizeof plan->params);
    layout->params[WICK_LENGTH_F32].f32 = (float)layout->folded.count;
    layout->params[WICK_LENGTH_F64].f64 = (double)layout->folded.count;
    layout->params[WICK_LENGTH_I64].i64 = layout->folded.count;
    return WICK_OK;
}
