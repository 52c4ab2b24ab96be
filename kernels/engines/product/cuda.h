/* Sums of products on CUDA: matmul, the convolutions, and users' variants of them. */
#ifndef WICK_ENGINES_PRODUCT_CUDA_H
#define WICK_ENGINES_PRODUCT_CUDA_H

#include "problem.h"

/* The path for dense factors. */
extern const wick_planner wick_cuda_product_planner;

/* Its parts, for a path that has its kernel apply an epilogue. The first fails if this build has no
 * code for that. */
wick_status wick_cuda_check_product(const wick_plan *plan);
wick_status wick_cuda_run_product(const wick_plan *plan, const wick_run *run,
                                  const wick_product *product);

#endif
