/* What the built-in cases should compute, in long double. */
#ifndef BENCH_MAPS_REFERENCE_H
#define BENCH_MAPS_REFERENCE_H

/* `x` holds the inputs, then the parameters. */
typedef long double bench_reference(const long double *x);

/* Null if the op has none. */
bench_reference *bench_find_reference(const char *op);

#endif
