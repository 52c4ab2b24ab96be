/* A product in which no window slides is a batch of matrix products, which the tile engine does. */
#include "plain.h"

static bool add_axis(wick_output_axes *axes, const wick_loop *loop) {
    if (axes->count == WICK_MAX_RANK)
        return false;
    axes->at[axes->count++] = (struct wick_output_axis){loop->extent, loop->scale, loop->axis};
    return true;
}

static bool add_batch(wick_gemm_spec *spec, const wick_loop *loop, ptrdiff_t x_stride) {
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
static bool add_bias(const wick_product *product, const wick_plan *plan, wick_output_spec *out) {
    if (product->operands[WICK_BIAS] < 0)
        return true;
    const wick_tensor *bias = &plan->operands[product->operands[WICK_BIAS]];
    out->bias = product->operands[WICK_BIAS];
    out->bias_axis = product->columns.axis;
    bool fits = bias->rank == 1 && product->origins[WICK_BIAS] == 0 && out->bias > 0 &&
                bias->shape[0] == plan->operands[product->operands[WICK_OUT]].shape[out->bias_axis];
    for (int i = 0; fits && i <= product->batch_count; i++) {
        const wick_loop *loop = i < product->batch_count ? &product->batch[i] : &product->columns;
        fits = loop->strides[WICK_BIAS] ==
               (loop->axis == out->bias_axis ? loop->scale * bias->strides[0] : 0);
    }
    return fits;
}

static wick_factor factor_of(const wick_product *product, const wick_plan *plan, wick_role role) {
    const wick_dtype dtype = plan->operands[product->operands[role]].dtype;
    const ptrdiff_t size = wick_dtype_bytes[dtype];
    return (wick_factor){.operand = product->operands[role],
                         .dtype = dtype,
                         .origin = product->origins[role] * size,
                         .pitch = product->columns.strides[role] * size,
                         .step = product->channels.strides[role] * size};
}

bool wick_as_matrices(const wick_product *product, const wick_plan *plan, wick_gemm_spec *spec) {
    *spec = (wick_gemm_spec){factor_of(product, plan, WICK_X),
                             factor_of(product, plan, WICK_W),
                             product->channels.extent,
                             {.bias = 0}};
    const ptrdiff_t size = wick_dtype_bytes[spec->a.dtype];
    bool fits =
        add_bias(product, plan, &spec->out) && add_axis(&spec->out.columns, &product->columns);
    /* The last windows that x steps through evenly are the rows, and the others more batches. */
    int first_row = product->window_count;
    ptrdiff_t rows = 1;
    for (int i = product->window_count; i-- > 0;) {
        const wick_window *window = &product->windows[i];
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
    for (int i = 0; i < product->batch_count; i++)
        fits &= add_batch(spec, &product->batch[i], product->batch[i].strides[WICK_X]);
    for (int i = 0; i < product->window_count; i++)
        fits &= i < first_row
                    ? add_batch(spec, &product->windows[i].rows, product->windows[i].stride)
                    : add_axis(&spec->out.rows, &product->windows[i].rows);
    return fits;
}
