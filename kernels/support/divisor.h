/* A number that a CUDA kernel divides by, with what lets it multiply instead. */
#ifndef WICK_DIVISOR_H
#define WICK_DIVISOR_H

#include <wick/arguments.h>

typedef struct wick_divisor {
    uint64_t extent, multiplier;
    uint32_t short_multiplier, shift;
} wick_divisor;

#ifdef __CUDACC__
template <bool is_large> struct wick_index_type { typedef uint64_t type; };
template <> struct wick_index_type<false> { typedef uint32_t type; };

/* Returns the remainder, and leaves the quotient. The number is at most half its type's range. */
template <class Index> WICK_INLINE Index wick_divide(Index &number, const wick_divisor &by) {
    const Index whole = number,
                multiplier = sizeof(Index) == 4 ? by.short_multiplier : by.multiplier;
    number = (wick_multiply_high(whole, multiplier) + whole) >> by.shift;
    return whole - number * (Index)by.extent;
}
#endif

#endif
