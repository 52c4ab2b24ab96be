/* What the tests of matmul and linear share. */
#ifndef TESTS_FAMILIES_DENSE_DENSE_H
#define TESTS_FAMILIES_DENSE_DENSE_H

#include "families/family.h"

/* The dtypes of a product. */
typedef struct mix {
    wick_dtype a, b, bias, out;
} mix;

bool is_built(const char *op, mix t);

/* Any that the op takes and this build has. */
mix random_mix(const char *op);

/* Rows, depth and columns, chosen to reach each of the engine's paths and edges. */
typedef struct extents {
    int64_t rows, depth, columns;
} extents;

extents random_extents(void);

/* As often as not with adjacent elements along one of its last two axes, as the fast paths need. */
wick_tensor random_matrix(wick_dtype dtype, shape sizes);
wick_tensor random_output(wick_dtype dtype, shape sizes);

wick_tensor filled(wick_dtype dtype, shape sizes, long double value);
void check_all(wick_tensor x, long double value);

wick_tensor transposed(wick_tensor x);

/* Each element of a product by plain loops, with its documented bound. Integers wrap in `bits`. */
typedef struct truth {
    long double *values, *bounds, *sizes; /* the last are sums of the terms' magnitudes */
    uint64_t *bits;
} truth;

/* NumPy's product of a and b, which have two axes or more, plus any bias along the last. */
truth multiply(wick_tensor a, wick_tensor b, wick_tensor bias);

void check_product(wick_tensor out, truth expected);

#endif
