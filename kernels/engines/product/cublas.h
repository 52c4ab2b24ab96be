/* cuBLAS as the provider of large plain products on CUDA. */
#ifndef WICK_ENGINES_PRODUCT_CUBLAS_H
#define WICK_ENGINES_PRODUCT_CUBLAS_H

#include "problem.h"

/* The path for matmul and linear. It leaves to Wick's kernels what cuBLAS cannot do, and unless the
 * context insists, what is small, and everything if cuBLAS cannot be loaded. */
extern const wick_planner wick_cublas_planner;

#endif
