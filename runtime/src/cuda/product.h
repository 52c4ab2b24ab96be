/* Sums of products on CUDA: matmul, the convolutions, and users' variants of them. */
#ifndef WICK_SRC_CUDA_PRODUCT_H
#define WICK_SRC_CUDA_PRODUCT_H

#include "../nest/nest.h"
#include "../tile/engine.h"

/* All of a planner's `plan`, the epilogue included. The plan's state, `run` and `explain` are then
 * this file's. The nest's channels may be 0. */
wick_status wick_cuda_plan_nest(const wick_request *request, wick_plan *plan,
                                const wick_nest *nest);

/* The same for a batch of matrices, with at most one axis of rows and one of columns. */
wick_status wick_cuda_plan_matrices(const wick_request *request, wick_plan *plan,
                                    const wick_tiling_spec *spec);

/* The parts of those, for a planner that keeps its own state. */
wick_status wick_cuda_plan_epilogue(const wick_request *request, wick_plan *plan,
                                    wick_planned_epilogue *epilogue);
wick_status wick_cuda_run_nest(const wick_plan *plan, const wick_run *run, const wick_nest *nest,
                               const wick_planned_epilogue *epilogue);

#endif
