/* Rounding x to records, from any dtype and layout. */
#include "linear.h"

wick_grid wick_activations_from(const wick_quantized_job *job, ptrdiff_t row) {
    const wick_tensor *x = &job->plan->operands[WICK_LINEAR_X];
    const ptrdiff_t size = wick_dtype_bytes[x->dtype], last = x->rank - 1;
    ptrdiff_t offset = 0;
    for (ptrdiff_t axis = last - 1; row > 0; row /= x->shape[axis--])
        offset += row % x->shape[axis] * x->strides[axis];
    return (wick_grid){(char *)job->run->data[WICK_LINEAR_X] + offset * size,
                       last > 0 && x->shape[last - 1] > 1 ? x->strides[last - 1] * size : 0,
                       x->strides[last] * size};
}

/* Rows that are not adjacent f32s are made so first, in the thread's own memory. */
static void round_rows(const void *argument, size_t thread, size_t first, size_t end) {
    const wick_quantized_job *job = argument;
    const wick_quantized_linear *s = job->state;
    const wick_tensor *x = &job->plan->operands[WICK_LINEAR_X];
    const ptrdiff_t height = x->rank > 1 ? x->shape[x->rank - 2] : 1;
    char *wide =
        job->run->workspace + s->wide_at + (ptrdiff_t)thread * s->wide_rows * s->wide_pitch;
    for (ptrdiff_t row = (ptrdiff_t)first, rows; row < (ptrdiff_t)end; row += rows) {
        const wick_grid from = wick_activations_from(job, row);
        const bool is_plain = x->dtype == WICK_F32 && from.step == sizeof(float);
        rows = wick_lesser(wick_lesser(height - row % height, s->wide_rows), (ptrdiff_t)end - row);
        if (!is_plain)
            wick_grid_widen(job->plan->context->movers, s->sink.kernels, wide, s->wide_pitch, from,
                            x->dtype, rows, s->blocks * s->block);
        for (ptrdiff_t i = 0; i < rows; i++) {
            float *own = (float *)(void *)(wide + i * s->wide_pitch);
            wick_round_row(job, row + i, is_plain ? (const float *)(void *)from.data : own, own);
        }
    }
}

void wick_round_activations(const wick_quantized_job *job) {
    const wick_quantized_linear *s = job->state;
    if (!s->is_unrounded)
        wick_share_work(job->plan->context, s->rounding_threads, (size_t)s->rows, round_rows, job);
    wick_list_unrounded(job);
}
