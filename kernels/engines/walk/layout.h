/* A layout: operands that broadcast to one shape, over as few axes as will do. */
#ifndef WICK_WALK_LAYOUT_H
#define WICK_WALK_LAYOUT_H

#include <wick/leaf.h>

#include "axes.h"

typedef struct wick_layout {
    int inputs;                           /* the outputs follow them */
    ptrdiff_t sizes[WICK_MAX_OPERANDS];   /* of an element, in bytes */
    ptrdiff_t origins[WICK_MAX_OPERANDS]; /* from each data pointer to position 0 */
    wick_axes axes;
} wick_layout;

/* The shape is the first output's, and has elements. The axes are turned and sorted so that this
 * output is walked upwards, and then merged. */
void wick_lay_out(wick_layout *layout, const wick_tensor *const *operands, int inputs, int count);

/* Each operand's address at position 0. */
static inline void wick_find_origins(const wick_layout *layout, void *const *data, char **origins) {
    for (int i = 0; i < layout->axes.operands; i++)
        origins[i] = (char *)data[i] + layout->origins[i];
}

/* The bytes from an operand's lowest to its highest. */
static inline ptrdiff_t wick_bytes_spanned(const wick_layout *layout, int operand) {
    ptrdiff_t bytes = layout->sizes[operand];
    for (const wick_axis *axis = layout->axes.at; axis < layout->axes.at + layout->axes.rank;
         axis++)
        bytes += wick_magnitude(axis->strides[operand]) * (axis->size - 1);
    return bytes;
}

#endif
