/* What the two halves of planning a product share. */
#ifndef WICK_SRC_TILE_SCHEDULE_H
#define WICK_SRC_TILE_SCHEDULE_H

#include "engine.h"

enum {
    WICK_SMALL_BYTES = 32 * 1024,  /* about what the first-level cache holds */
    WICK_LARGE_BYTES = 1024 * 1024 /* more than the second does */
};

/* From b's first row to its last. */
static inline double wick_reach_of_b(const wick_tiling *tiling) {
    return (double)wick_magnitude(tiling->b.step) * (double)tiling->depth;
}

/* Whether b's rows are long, and too many to have stayed in the nearer caches. */
static inline bool wick_is_streamed(const wick_tiling *tiling) {
    return wick_is_wide(&tiling->b) && wick_magnitude(tiling->b.step) >= 1024 &&
           wick_reach_of_b(tiling) > WICK_LARGE_BYTES;
}

/* Sets the blocks of a product whose path and routes are chosen, and the plan's threads and
 * workspace. */
void wick_size_blocks(wick_plan *plan, wick_tiling *tiling);

#endif
