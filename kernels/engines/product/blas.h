/* What OpenBLAS and cuBLAS both ask of a matrix. */
#ifndef WICK_ENGINES_PRODUCT_BLAS_H
#define WICK_ENGINES_PRODUCT_BLAS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct wick_blas_matrix {
    int pitch;      /* the leading dimension, or 0 if no BLAS takes such a matrix */
    bool is_turned; /* it lies in columns */
} wick_blas_matrix;

/* The pitch of lines that have adjacent elements and don't overlap, if it fits an int; or 0. */
static inline int wick_blas_pitch(int64_t lines, int64_t length, int64_t pitch, int64_t step) {
    pitch = lines == 1 ? length : pitch;
    const bool fits = (step == 1 || length == 1) && pitch >= length;
    return fits && pitch <= INT_MAX && lines <= INT_MAX ? (int)pitch : 0;
}

/* Strides count elements. */
static inline wick_blas_matrix wick_as_blas_matrix(int64_t rows, int64_t columns,
                                                   int64_t row_stride, int64_t column_stride) {
    const int pitch = wick_blas_pitch(rows, columns, row_stride, column_stride);
    if (pitch)
        return (wick_blas_matrix){pitch, false};
    return (wick_blas_matrix){wick_blas_pitch(columns, rows, column_stride, row_stride), true};
}

#endif
