/* Broadcasting, and reducing a call's axes to the fewest. */
#include "layout.h"

#include <string.h>

/* The size of an axis counted from the last, which is 1 beyond the rank. */
static int64_t size_from_end(const wick_tensor *x, int back) {
    return back < x->rank ? x->shape[x->rank - 1 - back] : 1;
}

static wick_status mismatch(const wick_request *request, int one, int other, const char *problem) {
    const wick_tensor *a = request->operands[one], *b = request->operands[other];
    const char *const *names = request->op->operand_names;
    return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s and %s has shape %s, %s",
                     request->op->name, names[one], wick_format_shape(a->rank, a->shape).text,
                     names[other], wick_format_shape(b->rank, b->shape).text, problem);
}

wick_status wick_broadcast_inputs(const wick_request *request, int first, int *rank,
                                  int64_t *shape) {
    const int inputs = request->op->input_count;
    *rank = 0;
    for (int i = first; i < inputs; i++)
        *rank = request->operands[i]->rank > *rank ? request->operands[i]->rank : *rank;
    for (int back = 0; back < *rank; back++) {
        int64_t common = 1;
        for (int i = first, setter = 0; i < inputs; i++) {
            const int64_t size = size_from_end(request->operands[i], back);
            if (size != 1 && common != 1 && size != common)
                return mismatch(request, setter, i, "which do not broadcast together");
            if (size != 1)
                common = size, setter = i;
        }
        shape[*rank - 1 - back] = common;
    }
    return WICK_OK;
}

bool wick_broadcasts(const wick_tensor *x, int rank, const int64_t *shape) {
    bool fits = x->rank <= rank;
    for (int own = 0, axis = rank - x->rank; fits && own < x->rank; own++, axis++)
        fits = x->shape[own] == shape[axis] || x->shape[own] == 1;
    return fits;
}

wick_status wick_check_gradients(const wick_request *request, int rank, const int64_t *shape,
                                 uint32_t which) {
    const wick_op *op = request->op;
    for (int i = 0; op->gradient && i < op->gradient->results; i++) {
        const wick_tensor *x = request->operands[i];
        if (which >> i & 1 && !wick_broadcasts(x, rank, shape))
            return wick_fail(WICK_ERROR_SHAPE,
                             "%s: %s has shape %s, but is for a result of shape %s", op->name,
                             op->operand_names[i], wick_format_shape(x->rank, x->shape).text,
                             wick_format_shape(rank, shape).text);
    }
    return WICK_OK;
}

wick_status wick_broadcast_shape(const wick_request *request, int *rank, int64_t *shape) {
    const int first = request->op->input_count;
    const wick_tensor *out = request->operands[first];
    if (!out)
        return wick_broadcast_inputs(request, 0, rank, shape);
    for (int i = 0; i < wick_operand_count(request->op); i++) {
        const wick_tensor *x = request->operands[i];
        bool fits = i < first ? x->rank <= out->rank : x->rank == out->rank;
        for (int own = 0, axis = out->rank - x->rank; fits && own < x->rank; own++, axis++)
            fits = x->shape[own] == out->shape[axis] || (i < first && x->shape[own] == 1);
        if (fits)
            continue;
        WICK_TRY(
            wick_broadcast_inputs(request, 0, rank, shape)); /* the inputs' own fault comes first */
        return mismatch(request, i, first,
                        i < first ? "but an input must broadcast to the output's shape"
                                  : "but all outputs must have one shape");
    }
    *rank = out->rank;
    memcpy(shape, out->shape, sizeof out->shape);
    return WICK_OK;
}

void wick_promote_axis(wick_layout *layout, int axis, int place) {
    for (int i = -1; i < layout->count; i++) {
        ptrdiff_t *list = i < 0 ? layout->shape : layout->operands[i].strides;
        const ptrdiff_t moved = list[axis];
        for (int later = axis; later > place; later--)
            list[later] = list[later - 1];
        list[place] = moved;
    }
}

/* Adds the axis `back` from the last, turned so that the leading operand's stride is positive. */
static void add_axis(const wick_request *request, wick_layout *layout, int back) {
    const int leader = request->op->input_count, axis = layout->rank++;
    const wick_tensor *out = request->operands[leader];
    const ptrdiff_t size = (ptrdiff_t)size_from_end(out, back);
    const bool is_turned = out->strides[out->rank - 1 - back] < 0;
    layout->shape[axis] = size;
    for (int i = 0; i < layout->count; i++) {
        const wick_tensor *x = request->operands[i];
        wick_placement *placed = &layout->operands[i];
        const ptrdiff_t stride = size_from_end(x, back) == 1
                                     ? 0
                                     : (ptrdiff_t)x->strides[x->rank - 1 - back] * placed->size;
        *(stride < 0 ? &placed->low : &placed->high) += stride * (size - 1);
        placed->origin += is_turned ? stride * (size - 1) : 0;
        placed->strides[axis] = is_turned ? -stride : stride;
    }
    const ptrdiff_t *order = layout->operands[leader].strides;
    int place = axis;
    while (place > 0 && order[place - 1] > order[axis])
        place--;
    if (place < axis)
        wick_promote_axis(layout, axis, place);
}

static void merge_axes(wick_layout *layout) {
    int last = 0;
    for (int axis = 1; axis < layout->rank; axis++) {
        bool continues = true;
        for (int i = 0; i < layout->count; i++) {
            const ptrdiff_t *strides = layout->operands[i].strides;
            continues &= strides[axis] == strides[last] * layout->shape[last];
        }
        if (continues) {
            layout->shape[last] *= layout->shape[axis];
            continue;
        }
        layout->shape[++last] = layout->shape[axis];
        for (int i = 0; i < layout->count; i++)
            layout->operands[i].strides[last] = layout->operands[i].strides[axis];
    }
    layout->rank = last + 1;
}

void wick_lay_out(const wick_request *request, wick_layout *layout) {
    const wick_tensor *out = request->operands[request->op->input_count];
    layout->rank = 0;
    layout->count = wick_operand_count(request->op);
    layout->elements = layout->shape[0] = (ptrdiff_t)wick_element_count(out);
    for (int i = 0; i < layout->count; i++) {
        const ptrdiff_t size = wick_dtype_bytes[request->operands[i]->dtype];
        wick_placement *placed = &layout->operands[i];
        placed->size = placed->high = placed->strides[0] = size;
        placed->origin = placed->low = placed->strides[1] = 0;
    }
    for (int back = 0; back < out->rank && layout->elements > 1; back++)
        if (size_from_end(out, back) > 1)
            add_axis(request, layout, back);
    merge_axes(layout);
    if (layout->rank == 1)
        layout->shape[1] = 1;
}
