/* Rounding x to records, from any dtype and layout. */
#include "linear.h"

enum {
    WIDE_ROWS = 16, /* that are made f32 together, so that a transposed x is read by whole lines */
    WIDE_COLUMNS = 256
};

static char *find_row(const wick_tensor *x, char *data, ptrdiff_t row) {
    ptrdiff_t offset = 0;
    for (int axis = x->rank - 2; row > 0; row /= x->shape[axis--])
        offset += row % x->shape[axis] * x->strides[axis];
    return data + offset * wick_dtype_bytes[x->dtype];
}

/* Rounds rows that are not adjacent f32s, by way of the stack. */
static void round_widened(const wick_quantized_job *job, char *records, wick_grid from,
                          ptrdiff_t rows) {
    const wick_quantized_linear *s = job->state;
    const wick_plan *plan = job->plan;
    const ptrdiff_t block = plan->operands[WICK_LINEAR_WEIGHT].format->block;
    const ptrdiff_t most = WIDE_ROWS / rows * WIDE_COLUMNS / block;
    _Alignas(WICK_LINE_BYTES) float wide[WIDE_ROWS * WIDE_COLUMNS];
    for (ptrdiff_t first = 0; first < s->blocks; first += most) {
        const ptrdiff_t blocks = wick_lesser(most, s->blocks - first), length = blocks * block;
        wick_grid_widen(plan->context->movers, s->sink.kernels, (char *)wide,
                        length * (ptrdiff_t)sizeof *wide, wick_grid_at(from, 0, first * block),
                        plan->operands[WICK_LINEAR_X].dtype, rows, length);
        for (ptrdiff_t row = 0; row < rows; row++)
            s->records->write(records + row * s->record_pitch + first * s->records->bytes,
                              wide + row * length, blocks);
    }
}

static void round_rows(const void *argument, size_t thread, size_t first, size_t end) {
    const wick_quantized_job *job = argument;
    const wick_quantized_linear *s = job->state;
    const wick_tensor *x = &job->plan->operands[WICK_LINEAR_X];
    const ptrdiff_t size = wick_dtype_bytes[x->dtype], step = x->strides[x->rank - 1] * size;
    const ptrdiff_t height = x->rank > 1 ? x->shape[x->rank - 2] : 1;
    const ptrdiff_t pitch = height > 1 ? x->strides[x->rank - 2] * size : 0;
    (void)thread;
    for (ptrdiff_t row = (ptrdiff_t)first, rows; row < (ptrdiff_t)end; row += rows) {
        char *from = find_row(x, job->run->data[WICK_LINEAR_X], row);
        char *records = job->run->workspace + s->records_at + row * s->record_pitch;
        rows = step == size ? 1 : wick_lesser(height - row % height, WIDE_ROWS);
        rows = wick_lesser(rows, (ptrdiff_t)end - row);
        if (x->dtype == WICK_F32 && step == size)
            s->records->write(records, (const float *)from, s->blocks);
        else
            round_widened(job, records, (wick_grid){from, pitch, step}, rows);
    }
}

void wick_round_activations(const wick_quantized_job *job) {
    const wick_quantized_linear *s = job->state;
    if (s->blocks > 0)
        wick_share_work(job->plan->context, s->rounding_threads, (size_t)s->rows, round_rows, job);
}
