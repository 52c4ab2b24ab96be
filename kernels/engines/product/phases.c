#include "phases.h"

ptrdiff_t wick_count_phases(const wick_product *product) {
    ptrdiff_t count = 1;
    for (int i = 0; i < product->window_count; i++)
        count *= wick_phases_of(&product->windows[i]);
    return count;
}

ptrdiff_t wick_period(const wick_window *window) {
    ptrdiff_t a = window->divisor, b = window->dilation;
    if (a == 1)
        return 1;
    while (b > 0) {
        const ptrdiff_t rest = a % b;
        a = b;
        b = rest;
    }
    return window->divisor / a;
}

wick_phase_axis wick_widest_axis(const wick_window *window) {
    const ptrdiff_t period = wick_period(window);
    return (wick_phase_axis){.rows = wick_pieces(window->rows.extent, window->divisor),
                             .taps = wick_pieces(window->taps.extent, period),
                             .offset = window->offset,
                             .step = window->step,
                             .dilation = window->dilation / (window->divisor / period)};
}

wick_phase_axis wick_axis_of_phase(const wick_window *window, ptrdiff_t start) {
    const ptrdiff_t period = wick_period(window), taps = window->taps.extent;
    const ptrdiff_t divisor = window->divisor, first = window->offset + start * window->step;
    wick_phase_axis axis = wick_widest_axis(window);
    axis.start = start;
    axis.rows = wick_pieces(window->rows.extent - start, divisor);
    axis.taps = 0;
    /* Adjacent taps need no search, which would be long with a stride of hundreds. */
    const ptrdiff_t least = window->dilation == 1 ? (divisor - first % divisor) % divisor : 0;
    for (ptrdiff_t tap = least; tap < wick_lesser(period, taps) && axis.taps == 0; tap++) {
        const ptrdiff_t index = first + tap * window->dilation;
        if (index % divisor == 0) {
            axis.first_tap = tap;
            axis.taps = wick_pieces(taps - tap, period);
            axis.offset = index / divisor;
        }
    }
    return axis;
}
