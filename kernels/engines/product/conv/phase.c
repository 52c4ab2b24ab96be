/* Entering a phase, and where its rows are in the output. */
#include "task.h"

void wick_enter_phase(wick_conv_task *task, ptrdiff_t number) {
    const wick_conv *conv = task->conv;
    ptrdiff_t inner_taps = 1, first_rows[WICK_MAX_WINDOWS];
    task->staged.start = task->widened = NULL;
    task->taps = 1;
    task->taps_before = 0;
    int64_t phases[WICK_MAX_WINDOWS], phase[WICK_MAX_WINDOWS];
    for (int i = 0; i <= conv->last; i++)
        phases[i] = wick_phases_of(&conv->product.windows[i]);
    wick_unravel(number, conv->last + 1, phases, phase);
    for (int i = conv->last; i >= 0; i--) {
        const wick_window *window = &conv->product.windows[i];
        first_rows[i] = phase[i];
        const wick_phase_axis axis = task->axes[i] = wick_axis_of_phase(window, first_rows[i]);
        const ptrdiff_t period = wick_period(window), taps = window->taps.extent;
        const ptrdiff_t before =
            axis.first_tap * (taps / period) + wick_lesser(axis.first_tap, taps % period);
        task->taps_before = before * inner_taps + axis.taps * task->taps_before;
        task->taps *= axis.taps;
        inner_taps *= taps;
    }
    if (conv->in_output && conv->schedule.path != WICK_CONV_WINOGRAD)
        return;
    const bool is_along = conv->schedule.path == WICK_CONV_ALONG;
    wick_output_lay_out(task->plan, conv->kernels,
                        is_along ? WICK_ALONG_LAST_WINDOW : WICK_ALONG_COLUMNS, first_rows,
                        &task->output);
    task->output.adds_bias = false; /* the kernels do */
}

ptrdiff_t wick_row_number(const wick_conv_task *task, const ptrdiff_t *rows, int count) {
    ptrdiff_t number = 0;
    for (int i = 0; i < count; i++)
        number = number * task->axes[i].rows + rows[i];
    return number;
}

char *wick_output_at(const wick_conv_task *task, const ptrdiff_t *rows, ptrdiff_t column) {
    const wick_product *product = &task->conv->product;
    ptrdiff_t offset = wick_batch_offset(product, WICK_OUT, task->batch) +
                       column * product->columns.strides[WICK_OUT];
    for (int i = 0; i < product->window_count; i++)
        offset += (task->axes[i].start + rows[i] * product->windows[i].divisor) *
                  product->windows[i].rows.strides[WICK_OUT];
    return (char *)task->run->data[product->operands[WICK_OUT]] +
           offset * wick_dtype_bytes[product->dtypes[WICK_OUT]];
}
