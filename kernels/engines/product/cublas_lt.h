/* cuBLASLt, loaded at first use. Unlike cuBLAS's older interface it adds a bias before it rounds,
 * and its handles hold no stream, workspace or mode, so that threads can share them. */
#ifndef WICK_ENGINES_PRODUCT_CUBLAS_LT_H
#define WICK_ENGINES_PRODUCT_CUBLAS_LT_H

#include "engine.h"

enum {
    WICK_LT_A,
    WICK_LT_B,
    WICK_LT_D,
    WICK_LT_MATRICES
};

enum {
    WICK_LT_ALIGNMENT = 16 /* what its fastest kernels need, and a bias must have */
};

/* It lies in columns. These two structs are compared as bytes, so they have no padding. */
typedef struct wick_lt_matrix {
    int64_t dtype, is_transposed;
    int64_t pitch, stride; /* in elements: to the next column, and to the next of the batch */
    int64_t alignment;
} wick_lt_matrix;

/* `count` times D = A B, where D is m by n. A bias has an element for each of D's rows. */
typedef struct wick_lt_gemm {
    int64_t m, n, k, count;
    int64_t has_bias, lacks_workspace;
    wick_lt_matrix matrices[WICK_LT_MATRICES];
} wick_lt_gemm;

typedef struct wick_lt_algorithm {
    void *handle;
    uint64_t opaque[8];
    size_t workspace; /* with room to align it */
} wick_lt_algorithm;

typedef struct wick_lt_data {
    void *matrices[WICK_LT_MATRICES];
    const void *bias;
    char *workspace;
} wick_lt_data;

/* Returns null, or why it cannot be loaded. It tries only once. The rest need it to have succeeded.
 */
const char *wick_lt_load(void);

int wick_lt_major(void);

/* Finds the best algorithm that keeps Wick's precision, on the plan's GPU. There may be none. */
bool wick_lt_choose(const wick_plan *plan, const wick_lt_gemm *gemm, wick_lt_algorithm *algorithm);

/* Queues it on the plan's stream. */
wick_status wick_lt_multiply(const wick_plan *plan, const wick_lt_gemm *gemm,
                             const wick_lt_algorithm *algorithm, const wick_lt_data *data);

#endif
