/* A batch of small products, each a single block that the kernels finish by themselves. Walking
 * blocks and prefetching would take longer than the arithmetic. */
#include "task.h"

/* `call` has all that is the same for every micropanel of the batch. */
static void multiply_one(const wick_gemm_task *task, wick_micropanel *call, const char **rows) {
    const wick_gemm *gemm = task->gemm;
    const wick_microkernel *kernels = task->kernels;
    const bool copies = task->workspace != NULL;
    const wick_dtype dtype = copies ? wick_panel_dtype(kernels, gemm->b.dtype) : gemm->b.dtype;
    if (!copies)
        call->b = task->b.data;
    else if (wick_is_wide(&gemm->b))
        kernels->pack[gemm->b.dtype](&(wick_conversion){task->workspace, task->b.data,
                                                        call->b_pitch, 0, task->b.step, gemm->depth,
                                                        call->columns});
    else
        wick_pack_panels(task->plan->context->movers, kernels,
                         (wick_b_panels){task->workspace, 0, dtype},
                         (wick_grid){task->b.data, task->b.step, task->b.pitch}, gemm->b.dtype,
                         gemm->depth, call->columns);
    wick_micropanel_kernel *const *multiply = kernels->multiply[dtype];
    for (ptrdiff_t row = 0, count; row < gemm->schedule.block_rows; row += count) {
        count = wick_lesser(gemm->schedule.block_rows - row, kernels->mr);
        for (ptrdiff_t i = 0; i < count; i++)
            rows[i] = task->a.data + (row + i) * task->a.pitch;
        call->out = task->sums.data + row * call->out_pitch;
        call->addend.data = task->bias.data ? task->bias.data + row * task->bias.pitch : NULL;
        multiply[count - 1](call);
    }
}

static void begin_call(const wick_gemm_task *task, const char **rows, wick_micropanel *call) {
    const wick_gemm *gemm = task->gemm;
    const wick_microkernel *kernels = task->kernels;
    const bool copies = task->workspace != NULL; /* it needs one for nothing else */
    call->a = rows, call->a_step = gemm->a.step * kernels->kr;
    call->taps = 1, call->b_skip = 0, call->depth = wick_steps(kernels, gemm->depth);
    call->columns = gemm->schedule.block_columns;
    call->b = copies ? task->workspace : task->b.data;
    call->b_pitch = copies ? wick_panel_pitch(kernels, wick_panel_dtype(kernels, gemm->b.dtype))
                           : gemm->b.step * kernels->kr;
    call->b_panel = kernels->width * gemm->b.pitch;
    call->out_pitch = task->sums.pitch;
    call->addend.pitch = task->bias.pitch, call->addend.step = task->bias.step != 0;
    call->ahead = (uintptr_t)call, call->ahead_step = call->ahead_panel = 0;
}

void wick_multiply_small(wick_gemm_task *task, ptrdiff_t first, ptrdiff_t end) {
    const wick_gemm *gemm = task->gemm;
    const wick_output *output = &gemm->output;
    /* Along the fastest loop of the batch, pointers only step. */
    const wick_loop *loop = &gemm->product.batch[gemm->product.batch_count - 1];
    const ptrdiff_t a_step = loop->strides[gemm->a.role] * wick_dtype_bytes[gemm->a.dtype];
    const ptrdiff_t b_step = loop->strides[gemm->b.role] * wick_dtype_bytes[gemm->b.dtype];
    const char *rows[WICK_MR];
    wick_micropanel call;
    for (ptrdiff_t batch = first, left = 0; batch < end; batch++, left--) {
        if (left > 0) {
            task->a.data += a_step;
            task->b.data += b_step;
            task->sums.data += output->operands[WICK_OUTPUT_OUT].strides[output->batch.first];
            if (task->bias.data)
                task->bias.data += output->operands[WICK_OUTPUT_BIAS].strides[output->batch.first];
        } else {
            left = loop->extent - (batch < loop->extent ? batch : batch % loop->extent);
            task->block.batch = batch, task->block.row = task->block.column = 0;
            task->a.data = (char *)wick_factor_at(gemm, task->run, &gemm->a, batch, 0);
            task->b.data = (char *)wick_factor_at(gemm, task->run, &gemm->b, batch, 0);
            wick_find_sums(task);
            begin_call(task, rows, &call);
        }
        multiply_one(task, &call, rows);
    }
}
