/* Elements as bits and as numbers, converted with no help from the library under test. */
#ifndef TESTS_ORACLE_NUMBER_H
#define TESTS_ORACLE_NUMBER_H

#include <float.h>

#include <wick/tensor.h>

_Static_assert(LDBL_MANT_DIG >= 64, "the oracle needs a long double that holds any 64-bit integer");

/* Wide enough for the value of any element, signed or not. */
__extension__ typedef __int128 integer;

/* Bit d is set if dtype d is a member. */
typedef uint32_t dtype_set;

enum {
    BOOLS = 1 << WICK_BOOL,
    UNSIGNED = 1 << WICK_U8 | 1 << WICK_U16 | 1 << WICK_U32 | 1 << WICK_U64,
    SIGNED = 1 << WICK_I8 | 1 << WICK_I16 | 1 << WICK_I32 | 1 << WICK_I64,
    INTEGERS = UNSIGNED | SIGNED,
    HALVES = 1 << WICK_F16 | 1 << WICK_BF16,
    FLOATS = HALVES | 1 << WICK_F32 | 1 << WICK_F64,
    MINIFLOATS = 1 << WICK_F8E4M3 | 1 << WICK_F8E5M2,
    NUMBERS = INTEGERS | FLOATS,
    EVERY_DTYPE = BOOLS | NUMBERS | MINIFLOATS
};

static inline bool is_in(wick_dtype dtype, dtype_set set) {
    return (set >> dtype & 1) != 0;
}

static inline bool is_float(wick_dtype dtype) {
    return is_in(dtype, FLOATS | MINIFLOATS);
}

typedef struct number_format {
    int bits;
    int fraction_bits; /* this and the rest are for floats */
    int bias;
    long double lowest, highest; /* finite */
} number_format;

const number_format *format_of(wick_dtype dtype);

static inline size_t size_of(wick_dtype dtype) {
    return (size_t)format_of(dtype)->bits / 8;
}

uint64_t load_element(const void *array, wick_dtype dtype, size_t index);
void store_element(void *array, wick_dtype dtype, size_t index, uint64_t bits);

/* Exact for every dtype. */
long double decode(wick_dtype dtype, uint64_t bits);
integer decode_integer(wick_dtype dtype, uint64_t bits);

bool is_signaling_nan(wick_dtype dtype, uint64_t bits);

/* As a cast from a float: rounds once, to even, or truncates and saturates. */
uint64_t encode(wick_dtype dtype, long double value);

/* As a cast from an integer: wraps, or rounds once. */
uint64_t encode_integer(wick_dtype dtype, integer value);

/* One ULP: the distance between the floats around `value`. */
long double spacing(wick_dtype dtype, long double value);

#endif
