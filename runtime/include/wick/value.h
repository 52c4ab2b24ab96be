/* Values: what an op's parameters are given as. */
#ifndef WICK_VALUE_H
#define WICK_VALUE_H

#include <wick/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum wick_value_kind {
    WICK_VALUE_DEFAULT = 0, /* not given: the parameter has its default */
    WICK_VALUE_FLOAT = 1,
    WICK_VALUE_INT = 2,
    WICK_VALUE_UINT = 3,
    WICK_VALUE_DTYPE = 4,
    WICK_VALUE_LIST = 5,    /* `count` of int64_t at `pointer` */
    WICK_VALUE_EPILOGUE = 6 /* a wick_epilogue at `pointer` */
} wick_value_kind;

/* Make one with the functions below. A number keeps all 64 bits until the op converts it, and is
 * refused if it doesn't fit. */
typedef struct wick_value {
    union {
        const void *pointer; /* first, so that C objects to `.alpha = 0.5` in an initializer */
        double f;
        int64_t i; /* WICK_VALUE_INT and WICK_VALUE_DTYPE */
        uint64_t u;
    } as;
    wick_value_kind kind;
    int32_t count; /* for kinds that hold a list; 0 otherwise */
} wick_value;

WICK_API wick_value wick_float(double value);
WICK_API wick_value wick_int(int64_t value);
WICK_API wick_value wick_uint(uint64_t value);
WICK_API wick_value wick_dtype_value(wick_dtype dtype);

/* Several integers, such as axes. They are read during the call that is given the value. */
WICK_API wick_value wick_list(int count, const int64_t *integers);

#ifdef __cplusplus
}
#endif
#endif
