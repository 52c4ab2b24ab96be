/* A batch of small products, each a single block that the kernels finish by themselves. Walking
 * blocks and prefetching would take longer than the arithmetic. */
#include "task.h"

/* `strip` has all that is the same for every strip of the batch. */
static void multiply_one(const wick_gemm_task *task, wick_micropanel *strip, const char **rows) {
    const wick_gemm *gemm = task->gemm;
    const wick_microkernel *kernels = task->kernels;
    const bool copies = task->workspace != NULL;
    if (!copies)
        strip->b = task->b.data;
    else if (wick_is_wide(&gemm->b))
        kernels->widen[gemm->b.dtype](&(wick_conversion){task->workspace, task->b.data,
                                                         strip->b_pitch, 0, task->b.step,
                                                         strip->depth, strip->columns});
    else
        wick_grid_widen(task->plan->context->movers, kernels, task->workspace, strip->b_pitch,
                        (wick_grid){task->b.data, task->b.step, task->b.pitch}, gemm->b.dtype,
                        strip->depth, strip->columns);
    wick_micropanel_kernel *const *strips =
        kernels->multiply[copies ? kernels->dtype : gemm->b.dtype];
    for (ptrdiff_t row = 0; row < gemm->block_rows; row += WICK_MR) {
        const ptrdiff_t count = wick_lesser(gemm->block_rows - row, WICK_MR);
        for (ptrdiff_t i = 0; i < count; i++)
            rows[i] = task->a.data + (row + i) * task->a.pitch;
        strip->out = task->sums.data + row * strip->out_pitch;
        strip->addend.data = task->bias.data ? task->bias.data + row * task->bias.pitch : NULL;
        strips[count - 1](strip);
    }
}

static void begin_strip(const wick_gemm_task *task, const char **rows, wick_micropanel *strip) {
    const wick_gemm *gemm = task->gemm;
    const ptrdiff_t width = task->kernels->width;
    const bool copies = task->workspace != NULL; /* it needs one for nothing else */
    strip->a = rows, strip->a_step = gemm->a.step;
    strip->taps = 1, strip->b_skip = 0, strip->depth = gemm->depth,
    strip->columns = gemm->block_columns;
    strip->b = copies ? task->workspace : task->b.data;
    strip->b_pitch = copies ? width * task->kernels->size : gemm->b.step;
    strip->b_panel = width * gemm->b.pitch;
    strip->out_pitch = task->sums.pitch;
    strip->addend.pitch = task->bias.pitch, strip->addend.step = task->bias.step != 0;
    strip->ahead = (uintptr_t)strip, strip->ahead_step = strip->ahead_panel = 0;
}

void wick_multiply_small(wick_gemm_task *task, ptrdiff_t first, ptrdiff_t end) {
    const wick_gemm *gemm = task->gemm;
    const wick_output *output = &gemm->output;
    /* Along the fastest loop of the batch, pointers only step. */
    const wick_loop *loop = &gemm->product.batch[gemm->product.batch_count - 1];
    const ptrdiff_t a_step = loop->strides[gemm->a.role] * wick_dtype_bytes[gemm->a.dtype];
    const ptrdiff_t b_step = loop->strides[gemm->b.role] * wick_dtype_bytes[gemm->b.dtype];
    const char *rows[WICK_MR];
    wick_micropanel strip;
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
            begin_strip(task, rows, &strip);
        }
        multiply_one(task, &strip, rows);
    }
}
