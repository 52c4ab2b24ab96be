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

/* A bare number in an initializer, as in `.axis = 0`, goes to a value's first member, and leaves
 * its kind as "not given". So that member is one that the compiler objects to. */
#define WICK_NOT_A_VALUE __attribute__((deprecated("a bare number is no wick_value")))
#if defined(__GNUC__) && defined(__cplusplus)
struct wick_bare_number {
    wick_bare_number() = default;
    WICK_NOT_A_VALUE wick_bare_number(const void *given) : pointer(given) {}
    const void *pointer;
};
#endif

/* Make one with the functions below. A number keeps all 64 bits until the op converts it, and is
 * refused if it doesn't fit. */
typedef struct wick_value {
    union {
#if defined(__GNUC__) && defined(__cplusplus)
        wick_bare_number use_wick_int_or_wick_float;
#elif defined(__GNUC__) && defined(__clang__)
        WICK_NOT_A_VALUE const void *use_wick_int_or_wick_float;
#elif defined(__GNUC__)
        __extension__ char use_wick_int_or_wick_float[0];
#endif
        const void *pointer;
        double f;
        int64_t i; /* WICK_VALUE_INT and WICK_VALUE_DTYPE */
        uint64_t u;
    } as;
    wick_value_kind kind;
    int32_t count; /* for kinds that hold a list; 0 otherwise */
} wick_value;
#undef WICK_NOT_A_VALUE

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
