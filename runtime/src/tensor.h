/* Checking that a tensor describes memory that could exist. */
#ifndef WICK_SRC_TENSOR_H
#define WICK_SRC_TENSOR_H

#include "integers.h"
#include <wick/failure.h>

enum {
    WICK_DTYPE_COUNT = WICK_F8E5M2 + 1
};

/* Bytes in an element of each dtype. */
extern const uint8_t wick_dtype_bytes[WICK_DTYPE_COUNT];

static inline bool wick_is_dtype(wick_dtype dtype) {
    return (unsigned)dtype - 1 < WICK_DTYPE_COUNT - 1;
}

/* Checks all but the data pointer. Afterwards the element count and every byte offset fit 62 bits.
 * A message starts with `who` and calls the tensor `name`. */
wick_status wick_check_tensor(const char *who, const char *name, const wick_tensor *x);

#endif
