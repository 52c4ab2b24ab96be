/* What the two halves of planning a product share. */
#ifndef WICK_ENGINES_PRODUCT_GEMM_SCHEDULE_H
#define WICK_ENGINES_PRODUCT_GEMM_SCHEDULE_H

#include "gemm.h"

enum {
    WICK_SMALL_BYTES = 32 * 1024,  /* about what the first-level cache holds */
    WICK_LARGE_BYTES = 1024 * 1024 /* more than the second does */
};

/* From b's first row to its last. */
static inline double wick_reach_of_b(const wick_gemm *gemm) {
    return (double)wick_magnitude(gemm->b.step) * (double)gemm->depth;
}

/* Whether b's rows are long, and too many to have stayed in the nearer caches. */
static inline bool wick_is_streamed(const wick_gemm *gemm) {
    return wick_is_wide(&gemm->b) && wick_magnitude(gemm->b.step) >= 1024 &&
           wick_reach_of_b(gemm) > WICK_LARGE_BYTES;
}

/* Sets the blocks of a product whose path and routes are chosen, and the plan's threads and
 * workspace. */
void wick_size_blocks(wick_plan *plan, wick_gemm *gemm);

#endif
