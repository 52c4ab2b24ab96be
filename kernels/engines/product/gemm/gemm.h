/* The gemm path: a batch of matrix products on the CPU, out = output stage(a b). No bit depends on
 * the thread count. */
#ifndef WICK_ENGINES_PRODUCT_GEMM_GEMM_H
#define WICK_ENGINES_PRODUCT_GEMM_GEMM_H

#include "product/output.h"

/* x or w, as the kernels take it. Its lines are the rows of a, or the columns of b. */
typedef struct wick_factor {
    wick_role role;
    wick_dtype dtype;
    bool in_panels;        /* b alone: as wick_pack_panels wrote it */
    ptrdiff_t pitch, step; /* bytes to the next line, and along the depth */
} wick_factor;

/* Whether its elements are adjacent along the depth, and across its lines. */
static inline bool wick_is_deep(const wick_factor *factor) {
    return !factor->in_panels && factor->step == wick_dtype_bytes[factor->dtype];
}

static inline bool wick_is_wide(const wick_factor *factor) {
    return !factor->in_panels && factor->pitch == wick_dtype_bytes[factor->dtype];
}

typedef enum wick_gemm_variant {
    WICK_GEMM_BLOCKS, /* b is copied to panels, a block at a time */
    WICK_GEMM_DIRECT, /* b is read where it lies, as it is small, in panels, or little used */
    WICK_GEMM_DOTS    /* few rows, and b has adjacent elements along the depth */
} wick_gemm_variant;

/* Every choice that there is in computing a gemm. All the rest of its plan follows from these. */
typedef struct wick_gemm_schedule {
    const wick_microkernel *kernels;
    bool is_transposed; /* it computes the transpose, so a is w */
    wick_gemm_variant variant;
    /* MC, NC and KC. Unless they are the whole, they are multiples of MR, NR and KR. */
    ptrdiff_t block_rows, block_columns, block_depth;
    int threads;
} wick_gemm_schedule;

/* A planned product. It holds no pointer into itself, so it can be part of a plan's state. */
typedef struct wick_gemm {
    wick_product product;
    wick_output output;
    wick_factor a, b;
    ptrdiff_t depth;
    wick_gemm_schedule schedule;

    bool in_output;    /* sums are kept in the output */
    bool adds_bias;    /* the kernels do, and not the output stage */
    bool copies_bias;  /* for them, to convert it or make its elements adjacent */
    bool narrows;      /* they round the last of the sums, and store them in the output */
    bool is_small;     /* each matrix is one block, and needs at most one panel copied */
    bool needs_output; /* there is more to do after the kernels */
    ptrdiff_t row_blocks, column_blocks;
    ptrdiff_t copied_rows;    /* of a at once, to convert them or make elements adjacent; or 0 */
    ptrdiff_t copied_columns; /* of b, in each block */
    ptrdiff_t finished_rows;  /* how many go to the output stage at once */
    ptrdiff_t rows_ahead, rows_per_panel; /* how far ahead a is prefetched, and how fast */
    ptrdiff_t a_ahead;                    /* the first in bytes, if a must come from afar; or 0 */
    ptrdiff_t panels_ahead;               /* of b, that a micropanel prefetches together; or 0 */
    ptrdiff_t a_pitch, sums_pitch;
    size_t workspace, thread_bytes, b_offset, bias_offset, sums_offset; /* a's copy comes first */
} wick_gemm;

enum {
    WICK_DOTS_ROWS = 8, /* the most that dot products are used for */
    WICK_SOME_ROWS = 64 /* up to this many, reading a large b takes much of the time */
};

/* Whether b's rows are long, and too many to have stayed in the nearer caches. */
static inline bool wick_is_streamed(const wick_gemm *gemm, const wick_caches *caches) {
    const ptrdiff_t step = wick_magnitude(gemm->b.step);
    return wick_is_wide(&gemm->b) && step >= 1024 &&
           (double)step * (double)gemm->depth > 2 * (double)caches->second;
}

/* Whether a packed b comes from afar, for too few micropanels to prefetch it at their usual pace.
 * With half a tile's rows or less, the kernels read several panels at once, which is enough. */
static inline bool wick_is_hurried(const wick_gemm *gemm, const wick_caches *caches) {
    const ptrdiff_t rows = gemm->output.rows.size, mr = gemm->schedule.kernels->mr;
    return gemm->b.in_panels && gemm->schedule.variant == WICK_GEMM_DIRECT && 2 * rows > mr &&
           rows < WICK_AHEAD_STEPS * mr &&
           (double)gemm->b.pitch * (double)gemm->output.columns.size > (double)caches->second;
}

/* schedule.c has the heuristics, which fill in the schedule in this order. The first sees the gemm
 * as it was given, and the last once its routes are chosen. */
bool wick_should_transpose(const wick_gemm *gemm);
void wick_choose_variant(const wick_context *context, wick_gemm *gemm);
void wick_choose_blocks(const wick_context *context, wick_gemm *gemm);

/* weights.c. A packed weight's panels, less their data. Where the kernels screen their factors,
 * each panel ends with a further row, which starts with its least exponent as an int. */
const wick_microkernel *wick_packed_for(const wick_context *context, wick_dtype dtype,
                                        wick_dtype precision);
wick_b_panels wick_packed_panels(const wick_microkernel *kernels, wick_dtype dtype,
                                 ptrdiff_t depth);

/* The path for products in which no window slides. */
extern const wick_planner wick_gemm_planner;
extern const wick_packer wick_gemm_packer;

/* The two halves of its `plan`. The first fills in the gemm as far as `depth`, and
 * its kernels for now. */
void wick_begin_gemm(wick_plan *plan);
void wick_schedule_gemm(wick_plan *plan);

wick_status wick_gemm_run(const wick_plan *plan, const wick_run *run);

/* Where a line of one of the batch's matrices starts. */
const char *wick_factor_at(const wick_gemm *gemm, const wick_run *run, const wick_factor *factor,
                           ptrdiff_t batch, ptrdiff_t line);

#endif
