/* A batch of small products, each a single block that the kernels finish by themselves. Walking
 * blocks and prefetching would take longer than the arithmetic. */
#include "task.h"

/* `strip` has all that is the same for every strip of the batch. */
static void multiply_one(const wick_tile_task *task, wick_strip *strip, const char **rows) {
    const wick_tiling *tiling = task->tiling;
    const wick_tile_kernels *kernels = task->kernels;
    const bool copies = task->workspace != NULL;
    if (!copies)
        strip->b = task->b.data;
    else if (wick_is_wide(&tiling->b))
        kernels->widen[tiling->b.dtype](&(wick_conversion){task->workspace, task->b.data,
                                                           strip->b_pitch, 0, task->b.step,
                                                           strip->depth, strip->columns});
    else
        wick_grid_widen(task->plan->context->movers, kernels, task->workspace, strip->b_pitch,
                        (wick_grid){task->b.data, task->b.step, task->b.pitch}, tiling->b.dtype,
                        strip->depth, strip->columns);
    wick_strip_kernel *const *strips = kernels->strips[copies ? kernels->dtype : tiling->b.dtype];
    for (ptrdiff_t row = 0; row < tiling->block_rows; row += WICK_STRIP_ROWS) {
        const ptrdiff_t count = wick_lesser(tiling->block_rows - row, WICK_STRIP_ROWS);
        for (ptrdiff_t i = 0; i < count; i++)
            rows[i] = task->a.data + (row + i) * task->a.pitch;
        strip->out = task->sums.data + row * strip->out_pitch;
        strip->addend.data = task->bias.data ? task->bias.data + row * task->bias.pitch : NULL;
        strips[count - 1](strip);
    }
}

static void begin_strip(const wick_tile_task *task, const char **rows, wick_strip *strip) {
    const wick_tiling *tiling = task->tiling;
    const ptrdiff_t width = task->kernels->width;
    const bool copies = task->workspace != NULL; /* it needs one for nothing else */
    strip->a = rows, strip->a_step = tiling->a.step;
    strip->taps = 1, strip->b_skip = 0, strip->depth = tiling->depth,
    strip->columns = tiling->block_columns;
    strip->b = copies ? task->workspace : task->b.data;
    strip->b_pitch = copies ? width * task->kernels->size : tiling->b.step;
    strip->b_panel = width * tiling->b.pitch;
    strip->out_pitch = task->sums.pitch;
    strip->addend.pitch = task->bias.pitch, strip->addend.step = task->bias.step != 0;
    strip->ahead = (uintptr_t)strip, strip->ahead_step = strip->ahead_panel = 0;
}

void wick_multiply_small(wick_tile_task *task, ptrdiff_t first, ptrdiff_t end) {
    const wick_tiling *tiling = task->tiling;
    const wick_sink *sink = &tiling->sink;
    const int axis = tiling->batch_rank - 1; /* the fastest, along which pointers only step */
    const char *rows[WICK_STRIP_ROWS];
    wick_strip strip;
    for (ptrdiff_t batch = first, left = 0; batch < end; batch++, left--) {
        if (left > 0) {
            task->a.data += tiling->a.batch[axis];
            task->b.data += tiling->b.batch[axis];
            task->sums.data += sink->operands[WICK_SINK_OUT].strides[sink->batch.first];
            if (task->bias.data)
                task->bias.data += sink->operands[WICK_SINK_BIAS].strides[sink->batch.first];
        } else {
            left = axis < 0 ? 1 : tiling->batch_shape[axis] - batch % tiling->batch_shape[axis];
            task->block.batch = batch, task->block.row = task->block.column = 0;
            task->a.data = (char *)wick_factor_at(tiling, task->run, &tiling->a, batch, 0);
            task->b.data = (char *)wick_factor_at(tiling, task->run, &tiling->b, batch, 0);
            wick_find_sums(task);
            begin_strip(task, rows, &strip);
        }
        multiply_one(task, &strip, rows);
    }
}
