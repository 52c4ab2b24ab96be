/* The interface to the leaves of gen/skeletons/sweep.lua. */
#ifndef WICK_SWEEP_H
#define WICK_SWEEP_H

#include <stddef.h>

/* A matrix with no gaps, whose rows are whole vectors. There is a total for each column, or for
 * each row if the leaf goes along; and beside each total, a second operand for the leaf's map. */
typedef struct wick_sweep {
    void *elements;
    size_t rows, columns;
    const void *givens;
    void *totals;
} wick_sweep;

typedef void wick_sweep_kernel(const wick_sweep *sweep);

#endif
