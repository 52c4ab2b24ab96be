/* A nest in which no window slides is a batch of matrix products, which the tile engine does. */
#include "plain.h"

static bool add_axis(wick_sink_axes *axes, const wick_loop *loop) {
    if (axes->count == WICK_MAX_RANK)
        return false;
    axes->at[axes->count++] = (struct wick_sink_axis){loop->extent, loop->scale, loop->axis};
    return true;
}

static bool add_batch(wick_tiling_spec *spec, const wick_loop *loop, ptrdiff_t x_stride) {
    const int at = spec->out.batch.count;
    if (loop->extent == 1)
        return true;
    if (!add_axis(&spec->out.batch, loop))
        return false;
    spec->a.batch[at] = x_stride * wick_dtype_bytes[spec->a.dtype];
    spec->b.batch[at] = loop->strides[WICK_W] * wick_dtype_bytes[spec->b.dtype];
    return true;
}

/* The engine's bias is a vector along one axis of the output. */
static bool add_bias(const wick_nest *nest, const wick_plan *plan, wick_sink_spec *out) {
    if (nest->operands[WICK_BIAS] < 0)
        return true;
    const wick_tensor *bias = &plan->operands[nest->operands[WICK_BIAS]];
    out->bias = nest->operands[WICK_BIAS];
    out->bias_axis = nest->columns.axis;
    bool fits = bias->rank == 1 && nest->origins[WICK_BIAS] == 0 && out->bias > 0 &&
                bias->shape[0] == plan->operands[nest->operands[WICK_OUT]].shape[out->bias_axis];
    for (int i = 0; fits && i <= nest->batch_count; i++) {
        const wick_loop *loop = i < nest->batch_count ? &nest->batch[i] : &nest->columns;
        fits = loop->strides[WICK_BIAS] ==
               (loop->axis == out->bias_axis ? loop->scale * bias->strides[0] : 0);
    }
    return fits;
}

static wick_factor factor_of(const wick_nest *nest, const wick_plan *plan, wick_role role) {
    const wick_dtype dtype = plan->operands[nest->operands[role]].dtype;
    const ptrdiff_t size = wick_dtype_bytes[dtype];
    return (wick_factor){.operand = nest->operands[role],
                         .dtype = dtype,
                         .origin = nest->origins[role] * size,
                         .pitch = nest->columns.strides[role] * size,
                         .step = nest->channels.strides[role] * size};
}

bool wick_as_matrices(const wick_nest *nest, const wick_plan *plan, wick_tiling_spec *spec) {
    *spec = (wick_tiling_spec){factor_of(nest, plan, WICK_X),
                               factor_of(nest, plan, WICK_W),
                               nest->channels.extent,
                               {.bias = 0}};
    const ptrdiff_t size = wick_dtype_bytes[spec->a.dtype];
    bool fits = add_bias(nest, plan, &spec->out) && add_axis(&spec->out.columns, &nest->columns);
    /* The last windows that x steps through evenly are the rows, and the others more batches. */
    int first_row = nest->window_count;
    ptrdiff_t rows = 1;
    for (int i = nest->window_count; i-- > 0;) {
        const wick_window *window = &nest->windows[i];
        if (window->taps.extent > 1 || window->step > 1 || wick_is_padded(window))
            return false;
        spec->a.origin += window->offset * window->stride * size;
        spec->a.pitch = rows == 1 ? window->stride * size : spec->a.pitch;
        if (first_row == i + 1 &&
            (window->rows.extent == 1 || window->stride * size == rows * spec->a.pitch)) {
            first_row = i;
            rows *= window->rows.extent;
        }
    }
    for (int i = 0; i < nest->batch_count; i++)
        fits &= add_batch(spec, &nest->batch[i], nest->batch[i].strides[WICK_X]);
    for (int i = 0; i < nest->window_count; i++)
        fits &= i < first_row ? add_batch(spec, &nest->windows[i].rows, nest->windows[i].stride)
                              : add_axis(&spec->out.rows, &nest->windows[i].rows);
    return fits;
}
