/* Between the planner of `quantize` and its leaves on the CPU. */
#ifndef WICK_ENCODE_LEAVES_H
#define WICK_ENCODE_LEAVES_H

#include <math.h>

#include <wick/leaf.h>

#include "encode/batch.h"

struct wick_quantize_leaves {
    /* Returns a fault if any lane has one, and then sets `lane`. */
    wick_encode_fault (*encode)(const wick_encode_batch *batch, int *lane);
    wick_map_kernel *widen; /* x's dtype to f32 */
};

#endif
