/* Ops on rows on CUDA. These follow wick_lay_out_rows. */
#ifndef WICK_ENGINES_FOLD_CUDA_H
#define WICK_ENGINES_FOLD_CUDA_H

#include "rows.h"

/* It depends on the layout alone, and not on the GPU or the pointers, so that results repeat. */
typedef struct wick_row_schedule {
    wick_row_layout layout;
    bool is_general; /* it takes the one kernel that serves any call, and is embedded as PTX */
    bool is_across;  /* neighbouring threads take neighbouring rows, not packs */
    bool has_lead;   /* a row's first pack may start before it, so as to be aligned */
    bool holds;      /* one round takes the whole row, which stays in registers */
    ptrdiff_t lanes, packs;      /* columns in a pack, and packs in a row */
    ptrdiff_t steps;             /* packs that a thread loads in a round */
    ptrdiff_t members, rows;     /* threads of a block that share a row, and its rows */
    ptrdiff_t parts, part_packs; /* blocks that share a row */
    uint32_t weights;            /* a bit for each input that many rows share */
    uint32_t summed;             /* and for each output that is summed over a group of rows */
    ptrdiff_t blocks;            /* for each part */
    int launches;
} wick_row_schedule;

/* cuda_schedule.c */
void wick_cuda_schedule_rows(wick_plan *plan);
void wick_cuda_explain_rows(const wick_plan *plan, wick_text *text);

/* Has a plan's kernel sum some outputs over groups of rows, in registers. Each must have been
 * planned as dense rows, and becomes a row for each group, in f32 or else f64. Returns how many
 * groups there are, or 0 if the plan cannot do that, and is unchanged. */
ptrdiff_t wick_cuda_sum_rows(wick_plan *plan, uint32_t outputs);

/* Whether, from an aligned origin, an operand's packs are aligned elements that are adjacent: along
 * a row, or if it `is_turned`, across as many rows. */
bool wick_is_wide(const wick_plan *plan, int operand, bool is_turned);

static inline ptrdiff_t wick_element_bytes(const wick_plan *plan, int operand) {
    return wick_dtype_bytes[plan->signature->dtypes[operand]];
}

/* How many lanes further into a pack an operand is, with each place on an axis. */
static inline ptrdiff_t wick_drift(const wick_plan *plan, const wick_axis *axis, int operand) {
    const wick_row_schedule *s = (const wick_row_schedule *)plan->state;
    return axis->strides[operand] / wick_element_bytes(plan, operand) & (s->lanes - 1);
}

/* cuda.c */
wick_status wick_cuda_run_rows(const wick_plan *plan, const wick_run *run);

#endif
