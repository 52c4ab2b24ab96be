/* Maps on CUDA that go through shared memory, as an input is nearest along another axis than the
 * outputs are. kernels/support/cuda/transpose.h runs them. */
#ifndef WICK_ENGINES_MAP_TRANSPOSE_H
#define WICK_ENGINES_MAP_TRANSPOSE_H

#include "map.h"
#include "map_problem.h"

typedef struct wick_transposition {
    ptrdiff_t side;  /* of a square, in elements */
    ptrdiff_t count; /* of tiles */
    unsigned threads;
    struct {
        WICK_TRANSPOSE_PROBLEM(WICK_MAX_OPERANDS);
    } problem;
} wick_transposition;

/* Cuts a map into tiles, given its operands' addresses; or returns false if that gains nothing. */
bool wick_tile_map(const wick_layout *layout, const uint64_t *origins, wick_transposition *tiles);

#endif
