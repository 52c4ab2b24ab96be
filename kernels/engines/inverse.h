/* Preparing a divisor for a CUDA kernel. */
#ifndef WICK_ENGINES_INVERSE_H
#define WICK_ENGINES_INVERSE_H

#include "divisor.h"
#include "engine.h"

static inline wick_divisor wick_divisor_of(uint64_t extent) {
    uint64_t multiplier = 1, shift = 0;
    if (extent > 1)
        wick_invert(extent, &multiplier, &shift);
    return (wick_divisor){extent, multiplier, (uint32_t)((multiplier - 1) >> 32) + 1,
                          (uint32_t)shift};
}

#endif
