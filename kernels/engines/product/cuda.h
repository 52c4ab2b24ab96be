/* Sums of products on CUDA: matmul, the convolutions, and users' variants of them. */
#ifndef WICK_ENGINES_PRODUCT_CUDA_H
#define WICK_ENGINES_PRODUCT_CUDA_H

#include "problem.h"
#include "product/gemm/gemm.h"

/* All of a planner's `plan`, the epilogue included. The plan's state, `run` and `explain` are then
 * this file's. The product's channels may be 0. */
wick_status wick_cuda_plan_product(const wick_request *request, wick_plan *plan,
                                   const wick_product *product);

/* The same for a batch of matrices, with at most one axis of rows and one of columns. */
wick_status wick_cuda_plan_matrices(const wick_request *request, wick_plan *plan,
                                    const wick_gemm_spec *spec);

/* The parts of those, for a planner that keeps its own state. */
wick_status wick_cuda_plan_epilogue(const wick_request *request, wick_plan *plan,
                                    wick_planned_epilogue *epilogue);
wick_status wick_cuda_run_product(const wick_plan *plan, const wick_run *run,
                                  const wick_product *product,
                                  const wick_planned_epilogue *epilogue);

#endif
