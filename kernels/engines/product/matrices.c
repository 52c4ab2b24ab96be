/* A batch of matrix products as a product. */
#include "cuda.h"

/* A loop along an axis of the output, given the factors' strides in bytes. */
static wick_loop output_loop(const wick_plan *plan, const wick_gemm_spec *spec,
                             const wick_output_axes *axes, int index, ptrdiff_t a, ptrdiff_t b) {
    if (index >= axes->count || axes->at[index].size == 1)
        return (wick_loop){.extent = 1};
    const struct wick_output_axis axis = axes->at[index];
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    wick_loop loop = {.extent = axis.size, .scale = axis.step, .axis = axis.of};
    loop.strides[WICK_X] = a / wick_dtype_bytes[spec->a.dtype];
    loop.strides[WICK_W] = b / wick_dtype_bytes[spec->b.dtype];
    loop.strides[WICK_OUT] = axis.step * out->strides[axis.of];
    if (spec->out.bias && axis.of == spec->out.bias_axis)
        loop.strides[WICK_BIAS] = axis.step * plan->operands[spec->out.bias].strides[0];
    return loop;
}

static void add_rows(wick_product *product, wick_loop rows) {
    const int64_t stride = rows.strides[WICK_X];
    rows.strides[WICK_X] = 0;
    product->windows[product->window_count++] = (wick_window){.rows = rows,
                                                              .taps = {.extent = 1},
                                                              .step = 1,
                                                              .dilation = 1,
                                                              .divisor = 1,
                                                              .size = rows.extent,
                                                              .stride = stride};
}

wick_status wick_cuda_plan_matrices(const wick_request *request, wick_plan *plan,
                                    const wick_gemm_spec *spec) {
    const wick_factor *a = &spec->a, *b = &spec->b;
    const ptrdiff_t a_size = wick_dtype_bytes[a->dtype], b_size = wick_dtype_bytes[b->dtype];
    wick_product product = {
        .operands = {a->operand, b->operand, plan->op->input_count,
                     spec->out.bias ? spec->out.bias : -1},
        .origins = {a->origin / a_size, b->origin / b_size},
        .batch_count = 1,
        .batch = {{.extent = 1}},
        .columns = output_loop(plan, spec, &spec->out.columns, 0, 0, b->pitch),
        .channels = {.extent = spec->depth, .strides = {a->step / a_size, b->step / b_size}}};
    for (int i = 0; i < spec->out.batch.count; i++) {
        const wick_loop loop =
            output_loop(plan, spec, &spec->out.batch, i, a->batch[i], b->batch[i]);
        if (b->batch[i] == 0 && product.window_count < WICK_MAX_WINDOWS - 1)
            add_rows(&product, loop); /* so that these matrices share tiles of b */
        else
            product.batch[product.batch_count++] = loop;
    }
    add_rows(&product, output_loop(plan, spec, &spec->out.rows, 0, a->pitch, 0));
    return wick_cuda_plan_product(request, plan, &product);
}
