/* What attention's CUDA kernels are compiled for, and what they are given besides the problem. */
#ifndef WICK_ATTENTION_LAUNCH_H
#define WICK_ATTENTION_LAUNCH_H

#include "attention_problem.h"
#include "tiling.h"

enum {
    WICK_ATTENTION_MERGE_THREADS = 128,
    WICK_ATTENTION_MERGERS = 8 /* threads that share an element's runs */
};

/* A block's number runs through these, fastest first, and then the bands. A place is some columns
 * of the values in a run of a unit, and a band is as many places as keep their keys in the cache.
 */
struct wick_attention_grid {
    wick_divisor in_band, down;
    wick_divisor across, runs, units[WICK_MAX_RANK]; /* which make a place */
    wick_divisor group;                                         /* which parts a row's number */
    uint64_t blocks, places;
};

struct wick_attention_data {
    char *at[WICK_ATTENTION_ACCESSES], *workspace;
    int64_t wide; /* a bit for each operand whose rows are made of aligned pieces of 16 bytes */
    struct wick_attention_grid grid;
};

/* What a block of threads takes on. */
typedef struct wick_attention_block {
    int rows, keys, dim, values; /* the sizes of its tiles */
    int terms;                   /* how much of that dim is multiplied */
    int is_deep;                 /* the call's dim may be longer */
    int adjusts;                 /* there may be a mask, a softcap or an extreme scale */
    int pieces;                  /* the halves whose sum stands for a weight */
    int in_groups;               /* of four warps, which multiply by wgmma */
    int resident;                /* blocks that a multiprocessor's registers must hold */
} wick_attention_block;

WICK_SHARED_RULE int wick_attention_threads(wick_attention_block block) {
    return 2 * block.rows;
}

/* That of a kernel that serves any call, and so may be compiled ahead of time. */
WICK_SHARED_RULE wick_attention_block wick_general_attention_block(int query_size) {
    const int dim = 128 / query_size;
    const wick_attention_block block = {64, 32, dim, 2 * dim, dim, 1, 1, 2, 0, 1};
    return block;
}

#endif
