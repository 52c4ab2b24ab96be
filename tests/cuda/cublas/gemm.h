/* The argument of the stand-in's kernel, which is compiled with this file too. */
#ifndef TESTS_CUDA_CUBLAS_GEMM_H
#define TESTS_CUDA_CUBLAS_GEMM_H

typedef enum element_type {
    TYPE_F16,
    TYPE_BF16,
    TYPE_F32,
    TYPE_F64
} element_type;

/* Its steps count elements. */
typedef struct matrix {
    void *data;
    element_type type;
    long long row_step, column_step, batch_step;
} matrix;

/* d = alpha a b + beta c + bias */
typedef struct gemm {
    matrix a, b, c, d, bias;
    long long m, n, k, count;
    double alpha, beta;
    char *workspace;
    long long workspace_bytes;
} gemm;

#endif
