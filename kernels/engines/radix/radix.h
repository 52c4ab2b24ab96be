/* The radix sort on CUDA, for the planners that use it. Its kernels are in
 * kernels/support/cuda/radix.h. */
#ifndef WICK_ENGINES_RADIX_RADIX_H
#define WICK_ENGINES_RADIX_RADIX_H

#include "engine.h"
#include "radix_problem.h"

typedef enum wick_item_kind {
    WICK_BARE_ITEMS,
    WICK_NARROW_ITEMS, /* a key and an index, of 32 bits each */
    WICK_WIDE_ITEMS    /* of 64 */
} wick_item_kind;

typedef struct wick_radix {
    /* What is sorted. Each `length` items are a row, and are ordered by their keys' low bits. */
    ptrdiff_t items, length;
    int key_bits;
    wick_item_kind kind;
    bool has_ends; /* the kernels read and write operands; if not, items start in buffer 0 */

    /* How. */
    int passes;
    ptrdiff_t span; /* of a part */
    size_t buffers[2], counts;
} wick_radix;

/* The bits that numbers below `count` need. */
static inline int wick_bits_for(ptrdiff_t count) {
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

static inline size_t wick_item_bytes(wick_item_kind kind, int key_bits) {
    return kind == WICK_BARE_ITEMS ? (size_t)key_bits / 8 : kind == WICK_NARROW_ITEMS ? 8 : 16;
}

/* Into how many parts to cut each of some rows, for a block each, so that they fill the GPU. */
ptrdiff_t wick_parts_to_fill(const wick_plan *plan, ptrdiff_t rows);

/* Fills in how, and reserves the workspace. */
void wick_plan_radix(wick_plan *plan, wick_radix *radix);

/* `code` has the kernels, or is null for the plan's own, and `job` is their second argument.
 * Without ends, the result is in buffer `passes % 2`. */
wick_status wick_run_radix(const wick_plan *plan, const wick_run *run, const wick_radix *radix,
                           const wick_cuda_code *code, void *job);

void wick_explain_radix(const wick_radix *radix, wick_text *text);

#endif
