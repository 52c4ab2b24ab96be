/* A call of uniform or normal as its planner describes it, to the CPU's loops and to CUDA alike. */
#ifndef WICK_RANDOM_PROBLEM_H
#define WICK_RANDOM_PROBLEM_H

#include <wick/arguments.h>

enum {
    WICK_COUNTER_BYTES = 16 /* of random bits, from each value of the counter */
};

/* Axis 0 is the last, and strides are in bytes. */
typedef struct wick_random_problem {
    wick_word seed, params[4];
    uint64_t first_counter, skipped, count; /* `skipped` words of that counter's come before */
    int64_t rank, size[WICK_MAX_RANK], stride[WICK_MAX_RANK];
} wick_random_problem;

#endif
