/* What the encoder is given and what it reports, on the CPU and on a GPU. */
#ifndef WICK_ENCODE_BATCH_H
#define WICK_ENCODE_BATCH_H

#include "encoding.h"
#include <wick/rank.h>

#ifdef __CUDACC__
#define WICK_ROUTINE WICK_OUTLINE /* inlined, the kernel would be ten times as long */
#else
#define WICK_ROUTINE static __attribute__((unused))
#endif

typedef enum wick_encode_fault {
    WICK_ENCODED = 0,
    WICK_NOT_FINITE,
    WICK_BAD_IMPORTANCE,
    WICK_OVERFLOWS
} wick_encode_fault;

/* As many blocks as a vector has lanes, one to a lane. Each array is of aligned vectors. */
typedef struct wick_encode_batch {
    const struct wick_encoding *encoding;
    void *fields;     /* the elements, with room for all of a block's fields, which replace them */
    void *importance; /* of each element; it is rescaled */
    bool has_importance; /* if not, `importance` is not read */
    void *words;         /* receives the blocks, once `importance` is no longer needed */
} wick_encode_batch;

/* A CUDA kernel's argument. Its arrays are for x, the importance and the output, in bytes. */
typedef struct wick_encode_job {
    struct wick_encoding encoding; /* with pointers to copies on the device */
    char *data[3];
    int64_t strides[3][WICK_MAX_RANK];  /* the last axis's are from one block to the next */
    int64_t steps[2];                   /* from one element to the next */
    int64_t rank, shape[WICK_MAX_RANK]; /* in blocks */
    int64_t blocks, block_bytes, format;
    int64_t x_bytes, x_is_bf16;
} wick_encode_job;

/* Which of a faulty block's elements, or of their importances, is to blame. */
WICK_ROUTINE int wick_find_culprit(const float *values, int count, wick_encode_fault fault) {
    int largest = 0;
    for (int i = 0; i < count; i++) {
        const float size = fabsf(values[i]);
        if (!(size < INFINITY) || (fault == WICK_BAD_IMPORTANCE && values[i] < 0))
            return i;
        largest = size > fabsf(values[largest]) ? i : largest;
    }
    return largest;
}

#endif
