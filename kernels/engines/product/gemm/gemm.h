/* The tile engine: a batch of matrix products on the CPU, out = output stage(a b). It chooses a
 * path, cuts blocks for the caches and shares them among threads. No bit depends on the thread
 * count. */
#ifndef WICK_ENGINES_PRODUCT_GEMM_GEMM_H
#define WICK_ENGINES_PRODUCT_GEMM_GEMM_H

#include "product/output.h"

/* One of the two operands. Its lines are the rows of a, or the columns of b. */
typedef struct wick_factor {
    int operand; /* among the op's */
    wick_dtype dtype;
    bool in_panels;                 /* b alone: as wick_pack_panels wrote it, so with no strides */
    ptrdiff_t origin;               /* bytes from the operand's data pointer */
    ptrdiff_t pitch, step;          /* bytes to the next line, and along the depth */
    ptrdiff_t batch[WICK_MAX_RANK]; /* bytes along each of the output stage spec's batch axes */
} wick_factor;

/* Whether its elements are adjacent along the depth, and across its lines. */
static inline bool wick_is_deep(const wick_factor *factor) {
    return !factor->in_panels && factor->step == wick_dtype_bytes[factor->dtype];
}

static inline bool wick_is_wide(const wick_factor *factor) {
    return !factor->in_panels && factor->pitch == wick_dtype_bytes[factor->dtype];
}

typedef struct wick_gemm_spec {
    wick_factor a, b;     /* of dtypes that are summed in the same one */
    ptrdiff_t depth;      /* may be 0 */
    wick_output_spec out; /* which also gives the batch, the rows and the columns; none is empty */
} wick_gemm_spec;

typedef enum wick_gemm_path {
    WICK_PATH_BLOCKS, /* b is copied to panels, a block at a time */
    WICK_PATH_DIRECT, /* b is read where it lies, as it is small, in panels, or little used */
    WICK_PATH_DOTS    /* few rows, and b has adjacent elements along the depth */
} wick_gemm_path;

/* A planned product. It holds no pointer into itself, so it can be part of a plan's state. */
typedef struct wick_gemm {
    wick_output output;
    const wick_microkernel *kernels;
    wick_factor a, b;
    ptrdiff_t depth;
    int batch_rank;
    ptrdiff_t batch_shape[WICK_MAX_RANK];
    wick_gemm_path path;
    bool is_swapped;   /* it computes the transpose, so a is the spec's b */
    bool in_output;    /* sums are kept in the output */
    bool is_small;     /* each matrix is one block, and needs at most one panel copied */
    bool needs_output; /* there is more to do after the kernels */
    ptrdiff_t block_rows, block_columns, block_depth, row_blocks, column_blocks;
    ptrdiff_t copied_rows;   /* of a at once, to convert them or make elements adjacent; or 0 */
    ptrdiff_t finished_rows; /* how many go to the output stage at once */
    ptrdiff_t rows_ahead, rows_per_panel; /* how far ahead a is prefetched, and how fast */
    ptrdiff_t a_pitch, sums_pitch;
    size_t workspace, thread_bytes, b_offset, sums_offset; /* a thread's part starts with a's */
} wick_gemm;

/* All of a planner's `plan`: it checks the epilogue, and sets the plan's target, threads, variant
 * and workspace. It may change the spec. */
wick_status wick_plan_gemm(const wick_request *request, wick_plan *plan, wick_gemm_spec *spec,
                           wick_gemm *gemm);

/* Its two halves. The first fills in the gemm as far as `batch_shape`. */
wick_status wick_begin_gemm(const wick_request *request, wick_plan *plan, wick_gemm_spec *spec,
                            wick_gemm *gemm);
void wick_schedule_gemm(wick_plan *plan, wick_gemm_spec *spec, wick_gemm *gemm);

void wick_gemm_run(const wick_gemm *gemm, const wick_plan *plan, const wick_run *run);
void wick_gemm_explain(const wick_gemm *gemm, wick_text *text);

/* Where a line of one of the batch's matrices starts. */
const char *wick_factor_at(const wick_gemm *gemm, const wick_run *run, const wick_factor *factor,
                           ptrdiff_t batch, ptrdiff_t line);

#endif
