/* Cutting a transposed convolution into phases, so that it multiplies no inserted zeros. */
#ifndef WICK_ENGINES_PRODUCT_PHASES_H
#define WICK_ENGINES_PRODUCT_PHASES_H

#include "problem.h"

/* With a divisor, the rows that are equal modulo it meet the same taps. Each such phase is a
 * problem with no divisor, whose row i is the window's row `start` + i * divisor. */
typedef struct wick_phase_axis {
    ptrdiff_t start, rows, first_tap, taps, offset, step, dilation;
} wick_phase_axis;

static inline ptrdiff_t wick_phases_of(const wick_window *window) {
    return wick_lesser(window->divisor, window->rows.extent);
}

ptrdiff_t wick_count_phases(const wick_product *product);

/* Taps of one phase are a period apart. */
ptrdiff_t wick_period(const wick_window *window);

wick_phase_axis wick_axis_of_phase(const wick_window *window, ptrdiff_t start);

/* What no phase exceeds. */
wick_phase_axis wick_widest_axis(const wick_window *window);

#endif
