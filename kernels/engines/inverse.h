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

/* For the sizes of the values at some places, whose list ends with -1. */
static inline void wick_set_divisors(wick_divisor *to, const int8_t *places,
                                     const int64_t *values) {
    for (; *places >= 0; places++) {
        const int64_t by = values[*places];
        *to++ = wick_divisor_of(by < 0 ? 0 - (uint64_t)by : (uint64_t)by + (by == 0));
    }
}

#endif
