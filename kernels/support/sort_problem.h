/* sort, argsort and topk on CUDA, as their planner describes them to the kernels. */
#ifndef WICK_SORT_PROBLEM_H
#define WICK_SORT_PROBLEM_H

#include "divisor.h"

enum {
    WICK_SORT_THREADS = 256,
    WICK_SIFTED_ITEMS = 4 * WICK_SORT_THREADS /* that a block of a selection reads at a time */
};

/* Arrays by operand have x, the values and the indices. Either output may be null. */
typedef struct wick_sort_problem {
    char *data[3];
    wick_word flip;
    uint64_t rows, length, kept;
    int64_t step[3], rank, stride[3][WICK_MAX_RANK];
    wick_divisor size[WICK_MAX_RANK];

    uint32_t room;      /* the items that a block holds, which is a power of two */
    uint32_t is_across; /* rows are nearer to each other than a row's elements are */

    /* A selection's block takes one part of a row. It reads x if `from` is null, and writes the
     * outputs if `to` is. */
    char *from, *to;
    uint64_t span;
    wick_divisor parts;
} wick_sort_problem;

#endif
