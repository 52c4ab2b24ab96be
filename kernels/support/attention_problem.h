/* A softmax as its planner describes it, to the CPU's loops and to the CUDA kernels alike.
 *
 * The query heads that share a key head are taken together, as one list of rows: query by query,
 * and within a query head by head. A key head of one batch entry, with its rows, is a unit. */
#ifndef WICK_ATTENTION_PROBLEM_H
#define WICK_ATTENTION_PROBLEM_H

#include <wick/arguments.h>

/* Its accesses: the places where it reads or writes an element. */
enum {
    WICK_ATTENTION_Q,
    WICK_ATTENTION_K,
    WICK_ATTENTION_V,
    WICK_ATTENTION_OUT,
    WICK_ATTENTION_LSE,
    WICK_ATTENTION_HOOKS_OWN, /* the first of the others */
    WICK_ATTENTION_ACCESSES = 16
};

enum {
    WICK_HOOK_CHOICES = 3, /* each of which doubles the variants of a hook */
    WICK_HOOK_VARIANTS = 1 << WICK_HOOK_CHOICES
};

/* An access's steps, in bytes. With the first three the planner finds its origin for a row. To that
 * generated code adds its other subscripts, of which a key's is one. */
struct wick_attention_strides {
    int64_t unit[WICK_MAX_RANK];
    int64_t head, query; /* between the rows of one unit */
    int64_t key;         /* within a page */
    int64_t column;      /* along the product's depth, or the values' width */
};

/* Keys may be split into runs. Each row then has, for each run, its peak score in `peaks`, and in
 * `partials` its weighted values followed by the sum of its weights. These are merged at the end.
 */
struct wick_attention_problem {
    int64_t units, unit_rank, unit_shape[WICK_MAX_RANK];
    /* The template's loop that each of those axes counts, or -1. The counter of the head's loop is
     * its axis's times `group`, plus the row's head. */
    int8_t unit_loops[WICK_MAX_RANK];
    int64_t group, rows, keys, dim, value_dim;
    int64_t pages[2]; /* how many keys, and values, lie at even steps from each multiple of that */
    int64_t variant;  /* of the hook */
    int64_t runs, run_keys;
    int64_t peaks, partials; /* offsets into the workspace */
    double scale;            /* of the product, before the hook */
    struct wick_attention_strides strides[WICK_ATTENTION_ACCESSES];
};

#endif
