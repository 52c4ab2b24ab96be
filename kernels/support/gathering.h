/* Where a quantized product's x is, and in what order it is read. A CUDA kernel takes this too.
 * Every stride is in bytes. */
#ifndef WICK_GATHERING_H
#define WICK_GATHERING_H

#include <wick/rank.h>

typedef struct wick_gathering {
    const int32_t *columns; /* the weight's column map, on the product's device; or null */
    int64_t rank, shape[WICK_MAX_RANK - 1], strides[WICK_MAX_RANK - 1]; /* of x's rows */
    int64_t step, size;                                                 /* of its elements */
} wick_gathering;

#endif
