/* Cutting a call into chunks of whole rows, so that what lies between its steps stays in the cache.
 * Chunks depend only on shapes and strides, so bits don't depend on the number of threads. */
#ifndef WICK_ENGINES_FOLD_CHUNKS_H
#define WICK_ENGINES_FOLD_CHUNKS_H

#include "rows.h"

typedef struct wick_chunks {
    int order[WICK_MAX_RANK]; /* of the axes in memory, from the outermost */
    int axis;                 /* that chunks are cut along, or -1 */
    int64_t places, count;    /* on that axis in each chunk, and of chunks */
} wick_chunks;

/* `first` has the space's rank, and its strides give the order. */
void wick_cut_chunks(const wick_plan *plan, const wick_space *space, const wick_tensor *first,
                     wick_chunks *chunks);

/* Some places of an axis, unless that is -1, or x has only one there. */
static inline wick_tensor wick_cut(wick_tensor x, int axis, int64_t first, int64_t count) {
    if (axis < 0 || x.shape[axis] == 1)
        return x;
    x.data = (void *)((uintptr_t)x.data +
                      (uintptr_t)(first * x.strides[axis] * wick_dtype_bytes[x.dtype]));
    x.shape[axis] = count;
    return x;
}

#endif
