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

/* Where a tensor lies around its data pointer, in bytes. All is 0 if it has no elements. */
typedef struct wick_extent {
    ptrdiff_t low, bytes; /* its lowest byte, and how many there are from there to its highest */
    ptrdiff_t filled;     /* those that hold its elements */
    ptrdiff_t alignment;  /* that the pointer needs */
} wick_extent;

/* For plain elements. Returns false if a size is negative, or the elements are out of reach. */
bool wick_find_extent(const wick_tensor *x, wick_extent *extent);

/* Its range of addresses. Returns whether the pointer is set, is aligned and doesn't wrap. */
static inline bool wick_locate(const wick_extent *extent, const void *data, uintptr_t *low,
                               uintptr_t *high) {
    *low = (uintptr_t)data + (uintptr_t)extent->low;
    *high = *low + (uintptr_t)extent->bytes;
    return data && !((uintptr_t)data & ((uintptr_t)extent->alignment - 1)) && *low < *high;
}

/* Checks all but the data pointer. Afterwards the element count and every byte offset fit 62 bits.
 * A message starts with `who` and calls the tensor `name`. */
wick_status wick_measure_tensor(const char *who, const char *name, const wick_tensor *x,
                                wick_extent *extent);

static inline wick_status wick_check_tensor(const char *who, const char *name,
                                            const wick_tensor *x) {
    wick_extent unused;
    return wick_measure_tensor(who, name, x, &unused);
}

#endif
