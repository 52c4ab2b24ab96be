/* Views: other arrangements of a tensor's memory. */
#include <inttypes.h>

#include "shapes.h"
#include "weights.h"

static wick_status check_view(const char *who, const wick_tensor *x, const wick_tensor *view) {
    WICK_TRY(wick_check_tensor(who, "x", x));
    return view ? WICK_OK : wick_fail(WICK_ERROR_ARGUMENT, "%s: view is null", who);
}

/* A row-major tensor with x's memory and another shape. */
static wick_status with_shape(const char *who, const wick_tensor *x, int rank, const int64_t *shape,
                              wick_tensor *result) {
    if (rank > 0 && !shape)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: shape is null", who);
    if (rank < 0 || rank > WICK_MAX_RANK)
        return wick_fail(WICK_ERROR_SHAPE, "%s: the new rank is %d, but must be from 0 to %d", who,
                         rank, WICK_MAX_RANK);
    *result = wick_view(x->data, x->dtype, rank, shape);
    result->device = x->device;
    return WICK_OK;
}

/* Moves the first element along an axis. An empty or unplaced tensor has none to move. */
static void advance(wick_tensor *x, int axis, int64_t positions) {
    if (x->data && wick_element_count(x) > 0)
        x->data = (char *)x->data +
                  positions * x->strides[axis] * (x->format ? 1 : wick_dtype_bytes[x->dtype]);
}

/* Gives `view` strides that visit x's elements in row-major order, if any can. Each of its axes
 * must fall within a run of x's axes that one stride spans. */
static bool restride(const wick_tensor *x, wick_tensor *view) {
    int next = x->rank;
    int64_t run = 1, stride = 1;
    for (int axis = view->rank; axis-- > 0;) {
        while (run % view->shape[axis] != 0 && next > 0) {
            if (x->shape[--next] == 1)
                continue;
            if (run == 1)
                stride = x->strides[next];
            else if (x->strides[next] != stride * run)
                return false;
            run *= x->shape[next];
        }
        view->strides[axis] = stride;
        run /= view->shape[axis];
        stride *= view->shape[axis];
    }
    return true;
}

wick_status wick_reshape(const wick_tensor *x, int rank, const int64_t *shape, wick_tensor *view) {
    wick_tensor result;
    WICK_TRY(check_view(__func__, x, view));
    WICK_TRY(with_shape(__func__, x, rank, shape, &result));
    const int64_t count = wick_element_count(x);
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] == -1) {
            result.shape[axis] = 1;
            const int64_t rest = wick_element_count(&result);
            result.shape[axis] = rest > 0 ? count / rest : -1;
            break;
        }
    }
    if (wick_element_count(&result) != count)
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: x has shape %s, whose %" PRId64 " elements don't fit %s", __func__,
                         wick_format_shape(x->rank, x->shape).text, count,
                         wick_format_shape(rank, shape).text);
    if (count > 0 && !restride(x, &result))
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: x has shape %s and strides %s, so it must be copied to have shape %s",
                         __func__, wick_format_shape(x->rank, x->shape).text,
                         wick_format_shape(x->rank, x->strides).text,
                         wick_format_shape(rank, shape).text);
    *view = result;
    return WICK_OK;
}

wick_status wick_permute(const wick_tensor *x, const int *axes, wick_tensor *view) {
    WICK_TRY(check_view(__func__, x, view));
    wick_tensor result = *x;
    unsigned seen = 0;
    for (int i = 0; i < x->rank; i++) {
        WICK_NEED(axes);
        int axis;
        WICK_TRY(wick_resolve_axis(__func__, "x", x, x->rank, axes[i], &axis));
        if (seen >> axis & 1)
            return wick_fail(WICK_ERROR_SHAPE, "%s: axis %d is repeated", __func__, axes[i]);
        seen |= 1u << axis;
        result.shape[i] = x->shape[axis];
        result.strides[i] = x->strides[axis];
    }
    *view = result;
    return WICK_OK;
}

wick_status wick_transpose(const wick_tensor *x, int axis, int other, wick_tensor *view) {
    WICK_TRY(check_view(__func__, x, view));
    WICK_TRY(wick_resolve_axis(__func__, "x", x, x->rank, axis, &axis));
    WICK_TRY(wick_resolve_axis(__func__, "x", x, x->rank, other, &other));
    int axes[WICK_MAX_RANK];
    for (int i = 0; i < WICK_MAX_RANK; i++)
        axes[i] = i == axis ? other : i == other ? axis : i;
    return wick_permute(x, axes, view);
}

wick_status wick_narrow(const wick_tensor *x, int axis, int64_t start, int64_t length,
                        wick_tensor *view) {
    const bool is_quantized = wick_is_quantized(x) && !x->format->is_packed;
    WICK_TRY((is_quantized ? wick_check_weight : wick_check_tensor)(__func__, "x", x));
    WICK_NEED(view);
    WICK_TRY(wick_resolve_axis(__func__, "x", x, x->rank, axis, &axis));
    const int64_t size = x->shape[axis], first = start < 0 ? start + size : start;
    if (first < 0 || length < 0 || length > size - first)
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: start %" PRId64 " and length %" PRId64
                         " are out of range for axis %d, of size %" PRId64,
                         __func__, start, length, axis, size);
    int64_t positions = first;
    if (is_quantized && axis == x->rank - 1 && length < size) {
        if (x->format->map)
            return wick_fail(WICK_ERROR_UNSUPPORTED,
                             "%s: x has a column map, so its rows must stay whole", __func__);
        if (first % x->format->block || length % x->format->block)
            return wick_fail(WICK_ERROR_SHAPE,
                             "%s: start %" PRId64 " and length %" PRId64
                             " must be multiples of %d, the block of %s",
                             __func__, start, length, x->format->block, x->format->name);
        positions = first / x->format->block * x->format->block_bytes;
    }
    *view = *x;
    view->shape[axis] = length;
    advance(view, axis, positions);
    return WICK_OK;
}

wick_status wick_broadcast(const wick_tensor *x, int rank, const int64_t *shape,
                           wick_tensor *view) {
    wick_tensor result;
    WICK_TRY(check_view(__func__, x, view));
    WICK_TRY(with_shape(__func__, x, rank, shape, &result));
    WICK_TRY(wick_check_broadcast(__func__, "x", x, "the shape", rank, shape));
    for (int axis = 0, own = x->rank - rank; axis < rank; axis++, own++)
        result.strides[axis] = own >= 0 && x->shape[own] == shape[axis] ? x->strides[own] : 0;
    WICK_TRY(wick_check_tensor(__func__, "the view", &result));
    *view = result;
    return WICK_OK;
}

wick_status wick_reverse(const wick_tensor *x, int axis, wick_tensor *view) {
    WICK_TRY(check_view(__func__, x, view));
    WICK_TRY(wick_resolve_axis(__func__, "x", x, x->rank, axis, &axis));
    *view = *x;
    advance(view, axis, view->shape[axis] - 1);
    view->strides[axis] = (int64_t)(0 - (uint64_t)view->strides[axis]);
    return WICK_OK;
}
