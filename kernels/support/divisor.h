/* A number that a CUDA kernel divides by, with what lets it multiply instead. */
#ifndef WICK_DIVISOR_H
#define WICK_DIVISOR_H

#include <wick/arguments.h>

typedef struct wick_divisor {
    uint64_t extent, multiplier;
    uint32_t short_multiplier, shift;
} wick_divisor;

#ifdef __CUDACC__
/* Both of these divide `rest`, which is at most half its type's range, and return the remainder. */
WICK_INLINE uint64_t wick_divide(uint64_t &rest, const wick_divisor &by) {
    const uint64_t whole = rest;
    rest = (__umul64hi(whole, by.multiplier) + whole) >> by.shift;
    return whole - rest * by.extent;
}

WICK_INLINE uint32_t wick_divide(uint32_t &rest, const wick_divisor &by) {
    const uint32_t whole = rest;
    rest = (__umulhi(whole, by.short_multiplier) + whole) >> by.shift;
    return whole - rest * (uint32_t)by.extent;
}
#endif

#endif
