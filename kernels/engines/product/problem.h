/* A product: a sum of products with its loops sorted by what they index, for any device.
 *
 *   out[batch, rows, column] = bias[batch, column] + the sum over taps and channel of
 *       x[batch, rows + taps, channel] * w[batch, taps, channel, column]
 *
 * Strides and origins count elements. */
#ifndef WICK_ENGINES_PRODUCT_PROBLEM_H
#define WICK_ENGINES_PRODUCT_PROBLEM_H

#include <wick/formula.h>

#include "engine.h"

typedef enum wick_role {
    WICK_X,
    WICK_W,
    WICK_OUT,
    WICK_BIAS,
    WICK_ROLES
} wick_role;

enum {
    WICK_MAX_WINDOWS = 6
};

/* An output loop steps `scale` along the output's axis `axis`. So an operand that is broadcast to
 * the output, as an epilogue's are, has the stride scale * strides[axis]. */
typedef struct wick_loop {
    int64_t extent, strides[WICK_ROLES];
    int64_t scale;
    int axis;
} wick_loop;

/* A loop of rows and a loop of taps that index one axis of x together, at
 * (offset + row * step + tap * dilation) / divisor. Where that is not a whole number from 0 to
 * below `size`, the term is 0. Step, dilation and divisor are positive. A plain loop of rows is a
 * window with one tap, and a plain loop of depth is one with one row. */
typedef struct wick_window {
    wick_loop rows, taps; /* their strides in x are 0 */
    int64_t offset, step, dilation, divisor;
    int64_t size, stride; /* of that axis */
} wick_window;

typedef struct wick_product {
    int operands[WICK_ROLES]; /* each role's place among the op's; -1 if there is no bias */
    int64_t origins[WICK_ROLES];
    int batch_count, window_count;  /* there is at least one of each */
    wick_loop batch[WICK_MAX_RANK]; /* outermost first, as are the windows */
    wick_loop columns, channels;    /* x doesn't vary with the first, nor out with the second */
    wick_window windows[WICK_MAX_WINDOWS];
} wick_product;

/* Returns false if the formula doesn't have this form, or might index an operand out of range
 * where it is not padded. `operands` are the op's, with no dtype if left out. A sum with no
 * terms has 0 channels, and no strides in x and w. */
bool wick_sort_loops(const wick_formula *formula, const wick_tensor *operands,
                     wick_product *product);

/* Whether any of its terms may be 0 for want of an element. */
static inline bool wick_is_padded(const wick_window *window) {
    const int64_t reach =
        (window->rows.extent - 1) * window->step + (window->taps.extent - 1) * window->dilation;
    return window->divisor > 1 || window->offset < 0 || window->offset + reach >= window->size;
}

static inline int64_t wick_product_batches(const wick_product *product) {
    int64_t count = 1;
    for (int i = 0; i < product->batch_count; i++)
        count *= product->batch[i].extent;
    return count;
}

static inline int64_t wick_product_rows(const wick_product *product) {
    int64_t count = 1;
    for (int i = 0; i < product->window_count; i++)
        count *= product->windows[i].rows.extent;
    return count;
}

static inline int64_t wick_product_depth(const wick_product *product) {
    int64_t count = product->channels.extent;
    for (int i = 0; i < product->window_count; i++)
        count *= product->windows[i].taps.extent;
    return count;
}

/* A multiply and an add for each term, padding included. */
static inline double wick_product_operations(const wick_product *product) {
    double count = 2 * (double)wick_product_batches(product) * (double)wick_product_rows(product) *
                   (double)product->columns.extent * (double)wick_product_depth(product);
    for (int i = 0; i < product->window_count; i++)
        count /= (double)product->windows[i].divisor;
    return count;
}

#endif
