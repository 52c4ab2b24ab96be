/* What the CUDA kernel takes that prepares x for a quantized product. */
#ifndef WICK_ROUNDING_PROBLEM_H
#define WICK_ROUNDING_PROBLEM_H

#include "gathering.h"
#include "product_launch.h"

typedef struct wick_rounding_problem {
    const char *x;
    wick_gathering from;
    uint64_t rows, length; /* the second with a column map's padding */
    wick_element element;
    bool is_wide; /* what is rounded can be read four elements at a time */

    /* Each has whole rows, side by side. */
    char *gathered; /* if there is a column map */
    int8_t *codes;  /* null if x is only gathered */
    wick_rounded_unit *units;
} wick_rounding_problem;

#endif
