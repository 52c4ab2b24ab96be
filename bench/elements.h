/* The data that cases run on, made and read without Wick's kernels. */
#ifndef BENCH_ELEMENTS_H
#define BENCH_ELEMENTS_H

#include "common/element.h"

typedef struct bench_range {
    double low, high; /* `high` is left out */
} bench_range;

long double bench_load(const void *data, wick_dtype dtype, ptrdiff_t index);

/* The gap between floats of this dtype near `value`. */
long double bench_ulp(wick_dtype dtype, long double value);

/* How far apart two results may be, relative to their scale, and still be the same function. It
 * allows for careless formulas; accuracy is judged apart. */
double bench_tolerance(wick_dtype dtype);

/* Whether `a` is within that of `b`, where errors below `tolerance * scale` are always allowed. */
bool bench_agree(long double a, long double b, double tolerance, long double scale);

/* Uniform in `range`; bools are true half the time. The same seed gives the same elements. */
void bench_fill(void *data, wick_dtype dtype, size_t count, bench_range range, uint64_t seed);

/* Evenly spaced over `range`, in rising order or shuffled. */
void bench_fill_evenly(void *data, wick_dtype dtype, size_t count, bench_range range,
                       bool is_shuffled);

/* Fills `bytes` with copies of their first `period`. */
void bench_repeat(void *data, size_t period, size_t bytes);

#endif
