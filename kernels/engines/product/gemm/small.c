/* A batch of small products, each a single block. Walking blocks and prefetching would take longer
 * than the arithmetic. */
#include "task.h"

/* Points `call` at b, after copying that to its one panel if need be. */
static inline void find_b(const wick_gemm_task *task, wick_micropanel *call, wick_dtype dtype) {
    const wick_gemm *gemm = task->gemm;
    const wick_grid from = {task->b.data, task->b.step, task->b.pitch};
    if (!gemm->copied_columns) {
        call->b = from.data;
        return;
    }
    char *to = task->workspace + gemm->b_offset;
    call->b = to;
    if (wick_is_wide(&gemm->b))
        task->kernels->pack[gemm->b.dtype](&(wick_conversion){
            to, from.data, call->b_pitch, 0, from.pitch, gemm->depth, call->columns});
    else
        wick_pack_panels(task->plan->context->movers, task->kernels, (wick_b_panels){to, 0, dtype},
                         from, gemm->b.dtype, gemm->depth, call->columns);
}

/* `call` has all that is the same for every micropanel of the batch. */
static inline void multiply_rows(const wick_gemm_task *task,
                                 wick_micropanel_kernel *const *multiply, wick_grid a,
                                 wick_micropanel *call, const char **rows) {
    for (ptrdiff_t row = 0, count; row < task->block.rows; row += count) {
        count = wick_lesser(task->block.rows - row, task->kernels->mr);
        for (ptrdiff_t i = 0; i < count; i++)
            rows[i] = a.data + (row + i) * a.pitch;
        call->out = task->sums.data + row * call->out_pitch;
        call->addend.data = task->bias.data ? task->bias.data + row * task->bias.pitch : NULL;
        multiply[count - 1](call);
    }
}

/* The same, if the microkernel cannot do it all. */
static void multiply_in_stages(const wick_gemm_task *task, wick_dtype dtype, wick_micropanel *call,
                               const char **rows) {
    const wick_microkernel *kernels = task->kernels;
    const wick_grid a = wick_rows_of_a(task, 0, 0, task->gemm->depth);
    const int least_of_a =
        wick_least_exponent(kernels, a.data, a.pitch, task->block.rows, task->gemm->depth);
    const int least_of_b = wick_least_exponent(kernels, call->b, call->b_pitch, call->depth,
                                               call->columns * kernels->kr);
    call->a_step = a.step * kernels->kr;
    multiply_rows(task, wick_screened(kernels, least_of_a, least_of_b)->multiply[dtype], a, call,
                  rows);
    wick_finish_rows(task, 0, task->block.rows, task->sums.data);
}

static void begin_call(const wick_gemm_task *task, wick_dtype dtype, const char **rows,
                       wick_micropanel *call) {
    const wick_gemm *gemm = task->gemm;
    const wick_microkernel *kernels = task->kernels;
    call->a = rows, call->a_step = gemm->a.step * kernels->kr;
    call->narrows = false, call->taps = 1;
    call->words = gemm->product.step.words;
    call->depth = wick_steps(kernels, gemm->depth), call->columns = task->block.columns;
    call->b_pitch = gemm->b.step * kernels->kr, call->b_panel = kernels->nr * gemm->b.pitch;
    if (gemm->copied_columns)
        call->b_pitch = wick_panel_pitch(kernels, dtype);
    call->out_pitch = task->sums.pitch;
    call->addend.pitch = task->bias.pitch, call->addend.step = task->bias.step != 0;
    call->ahead = (uintptr_t)call, call->ahead_step = call->ahead_panel = 0;
    call->more_ahead = call->a_ahead = 0;
}

void wick_multiply_small(wick_gemm_task *task, ptrdiff_t first, ptrdiff_t end) {
    const wick_gemm *gemm = task->gemm;
    const wick_output *output = &gemm->output;
    /* Along the fastest loop of the batch, pointers only step. */
    const wick_loop *loop = &gemm->product.batch[gemm->product.batch_count - 1];
    const ptrdiff_t a_step = loop->strides[gemm->a.role] * wick_dtype_bytes[gemm->a.dtype];
    const ptrdiff_t b_step = loop->strides[gemm->b.role] * wick_dtype_bytes[gemm->b.dtype];
    const wick_dtype dtype =
        gemm->copied_columns ? wick_panel_dtype(task->kernels, gemm->b.dtype) : gemm->b.dtype;
    wick_micropanel_kernel *const *multiply = task->kernels->multiply[dtype];
    const bool has_stages = gemm->copied_rows || gemm->needs_output || task->kernels->careful;
    const char *rows[WICK_MR];
    wick_micropanel call;
    task->block = (wick_block){.rows = output->rows.size, .columns = output->columns.size};
    for (ptrdiff_t batch = first, left = 0; batch < end; batch++, left--) {
        task->block.batch = batch;
        if (left > 0) {
            task->a.data += a_step;
            task->b.data += b_step;
            if (gemm->in_output)
                task->sums.data += wick_output_stride(output, WICK_OUTPUT_OUT, output->batch);
            if (task->bias.data)
                task->bias.data += wick_output_stride(output, WICK_OUTPUT_BIAS, output->batch);
        } else {
            left = loop->extent - (batch < loop->extent ? batch : batch % loop->extent);
            task->a.data = (char *)wick_factor_at(gemm, task->run, &gemm->a, batch, 0);
            task->b.data = (char *)wick_factor_at(gemm, task->run, &gemm->b, batch, 0);
            wick_find_sums(task);
            begin_call(task, dtype, rows, &call);
        }
        find_b(task, &call, dtype);
        if (has_stages)
            multiply_in_stages(task, dtype, &call, rows);
        else
            multiply_rows(task, multiply, task->a, &call, rows);
    }
}
