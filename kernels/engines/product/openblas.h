/* OpenBLAS as the provider of f32 and f64 products, for contexts that choose it. */
#ifndef WICK_ENGINES_PRODUCT_OPENBLAS_H
#define WICK_ENGINES_PRODUCT_OPENBLAS_H

#include "product/gemm/gemm.h"

/* The path for them. It leaves to gemm what OpenBLAS cannot do, or does slowly. */
extern const wick_planner wick_openblas_planner;

#endif
