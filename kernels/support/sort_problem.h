/* One step of a sort on CUDA, as its planner describes it to the kernel. */
#ifndef WICK_SORT_PROBLEM_H
#define WICK_SORT_PROBLEM_H

#include <wick/arguments.h>

enum {
    WICK_SORTED_ITEMS = 2048, /* by each block, in shared memory */
    WICK_MERGED_ITEMS = 8     /* by each thread */
};

/* Arrays by operand have x, the values and the indices. */
typedef struct wick_sort_problem {
    char *data[3], *from, *to; /* `to` is null in the last step */
    wick_word flip;
    uint64_t rows, length, kept;
    uint64_t span;  /* how many elements each run that this step makes is chosen from */
    uint64_t pitch; /* items from one row's runs to the next's */
    int64_t step[3], rank, size[WICK_MAX_RANK], stride[3][WICK_MAX_RANK];
} wick_sort_problem;

#endif
