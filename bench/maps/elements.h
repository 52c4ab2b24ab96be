/* Elements of any dtype, read and made without Wick's help. */
#ifndef BENCH_MAPS_ELEMENTS_H
#define BENCH_MAPS_ELEMENTS_H

#include <wick/tensor.h>

typedef struct bench_range {
    double low, high; /* `high` is left out */
} bench_range;

bool bench_is_float(wick_dtype dtype);
long double bench_load(const void *data, wick_dtype dtype, ptrdiff_t index);

/* The gap between floats of this dtype near `value`. */
long double bench_ulp(wick_dtype dtype, long double value);

/* Uniform in `range`; bools are true half the time. The same seed gives the same elements. */
void bench_fill(void *data, wick_dtype dtype, size_t count, bench_range range, uint64_t seed);

#endif
