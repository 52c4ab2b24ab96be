/* Experts: out[row] = x[row] times the transpose of weight[index[row]]. The rows are grouped by
 * their index, so that each matrix is read once, by a product like `linear`'s. */
#ifndef WICK_ENGINES_PRODUCT_EXPERTS_H
#define WICK_ENGINES_PRODUCT_EXPERTS_H

#include "experts_problem.h"
#include "product/problem.h"

enum {
    WICK_EXPERTS_INDEX = 2, /* where `linear` has its bias */
    WICK_EXPERTS_OUT
};

typedef struct wick_experts {
    wick_expert_rows rows;
    wick_packing matrix;     /* of one expert, if the weight is packed */
    ptrdiff_t matrix_stride; /* in bytes */
    int64_t block_rows;      /* the most in one product; on a GPU, in one tile */
    int64_t tiles;           /* on a GPU */
    size_t order_at, picks_at, cursors_at, grouped_at[WICK_ROW_OPERANDS],
        inner_at; /* in the workspace */
} wick_experts;

static inline const wick_experts *wick_experts_of(const wick_plan *plan) {
    return (const wick_experts *)plan->state;
}

/* The call of `linear` for some grouped rows and one matrix, with no data. */
void wick_request_matrix(const wick_plan *plan, int64_t rows, wick_tensor operands[3],
                         wick_request *request);

/* Each device's plan ends by reserving the workspace, for so many grouped rows. */
void wick_reserve_for_experts(wick_plan *plan, int64_t places, int64_t rows, const wick_plan *inner,
                              size_t inner_bytes);

wick_status wick_plan_experts_cpu(wick_plan *plan);
wick_status wick_run_experts_cpu(const wick_plan *plan, const wick_run *run);
wick_status wick_plan_experts_cuda(wick_plan *plan);
wick_status wick_run_experts_cuda(const wick_plan *plan, const wick_run *run);

#endif
