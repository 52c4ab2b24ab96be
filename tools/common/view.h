/* Where a view's elements are, for programs that lay out operands of their own. */
#ifndef TOOLS_COMMON_VIEW_H
#define TOOLS_COMMON_VIEW_H

#include <wick/wick.h>

/* The memory from a view's lowest byte to its highest. */
typedef struct extent {
    size_t bytes;
    size_t first; /* the offset of the view's data in that */
} extent;

/* A quantized view must have no gaps between its rows. */
extent extent_of(const wick_tensor *x);

/* The address of an element of a plain view, counted in row-major order. */
char *element_at(const wick_tensor *x, size_t index);

#endif
