/* The oracle's rows for arithmetic, comparisons, logic and data movement. */
#include "oracle/oracle.h"

#include <tgmath.h>

/* Defines a row's `whole` from an expression in x and dtype. The result is wrapped afterwards. */
#define WHOLE(name, expression)                                                                    \
    static integer name##_whole(const integer *x, wick_dtype dtype) {                              \
        (void)dtype;                                                                               \
        return (integer)(expression);                                                              \
    }

/* For an expression that serves floats and integers alike. */
#define GENERIC(name, expression) FORMULA(name, expression) WHOLE(name, expression)

#define GENERIC_ROW(op, set) ROW(op, set), .whole = op##_whole
#define WHOLE_ROW(op, set) .name = #op, .dtypes = (set), .whole = op##_whole

static long double lesser(long double a, long double b) {
    if (isnan(a) || isnan(b))
        return NAN;
    return a < b || (a == b && signbit(a)) ? a : b;
}

static long double greater(long double a, long double b) {
    return -lesser(-a, -b);
}

static long double floored_remainder(long double a, long double b) {
    double rest = (double)fmod(a, b);
    if (rest == 0)
        return copysign(0.0L, b);
    return (rest < 0) == (b < 0) ? rest : rest + (double)b;
}

/* The whole number that goes with fmod, which rounding a / b first would sometimes miss. */
static long double truncated_quotient(long double a, long double b) {
    return isfinite(a / b) ? copysign(rint((a - fmod(a, b)) / b), a / b) : a / b;
}

static long double floored_quotient(long double a, long double b) {
    if (b == 0)
        return a / b;
    long double rest = fmod(a, b);
    if (isnan(rest))
        return NAN;
    return truncated_quotient(a, b) - (rest != 0 && (rest < 0) != (b < 0));
}

static integer floored_whole_quotient(integer a, integer b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static bool shifts_out(integer count, wick_dtype dtype) {
    return count < 0 || count >= format_of(dtype)->bits;
}

static int count_ones(uint64_t bits) {
    int count = 0;
    for (; bits; bits >>= 1)
        count += (int)(bits & 1);
    return count;
}

static int bit_length(uint64_t bits) {
    int length = 0;
    for (; bits; bits >>= 1)
        length++;
    return length;
}

/* Exact ops go through double. Its 53 bits make a second rounding to f32 or less harmless, while
 * the 64 of a long double would not do that for f64. */
FORMULA(add, (double)x[0] + (double)x[1])
FORMULA(sub, (double)x[0] - (double)x[1])
FORMULA(mul, (double)x[0] * (double)x[1])
FORMULA(div, (double)x[0] / (double)x[1])
FORMULA(sqrt, sqrt((double)x[0]))
FORMULA(abs, fabs(x[0]))
FORMULA(copysign, copysign(x[0], x[1]))
FORMULA(sign, isnan(x[0]) ? x[0] : (x[0] > 0) - (x[0] < 0))
FORMULA(relu, x[0] <= 0 ? 0 : x[0])
FORMULA(floor, floor(x[0]))
FORMULA(ceil, ceil(x[0]))
FORMULA(round, rint(x[0]))
FORMULA(trunc, trunc(x[0]))
FORMULA(isnan, isnan(x[0]) != 0)
FORMULA(isinf, isinf(x[0]) != 0)
FORMULA(isfinite, isfinite(x[0]) != 0)
FORMULA(minimum, lesser(x[0], x[1]))
FORMULA(maximum, greater(x[0], x[1]))
FORMULA(clamp, lesser(greater(x[0], x[1]), x[2]))
FORMULA(floor_div, floored_quotient(x[0], x[1]))
FORMULA(trunc_div, truncated_quotient(x[0], x[1]))
FORMULA(remainder, floored_remainder(x[0], x[1]))
FORMULA(fmod, fmod(x[0], x[1]))

WHOLE(add, x[0] + x[1])
WHOLE(sub, x[0] - x[1])
WHOLE(mul, (uint64_t)x[0] * (uint64_t)x[1])
WHOLE(fma, (uint64_t)x[0] * (uint64_t)x[1] + (uint64_t)x[2])
WHOLE(abs, x[0] < 0 ? -x[0] : x[0])
WHOLE(sign, (x[0] > 0) - (x[0] < 0))
WHOLE(relu, x[0] < 0 ? 0 : x[0])
WHOLE(floor_div, x[1] ? floored_whole_quotient(x[0], x[1]) : 0)
WHOLE(trunc_div, x[1] ? x[0] / x[1] : 0)
WHOLE(remainder, x[1] ? x[0] - x[1] * floored_whole_quotient(x[0], x[1]) : 0)
WHOLE(fmod, x[1] ? x[0] % x[1] : 0)
WHOLE(bitwise_not, dtype == WICK_BOOL ? !x[0] : ~x[0])
WHOLE(bitwise_and, x[0] & x[1])
WHOLE(bitwise_or, x[0] | x[1])
WHOLE(bitwise_xor, x[0] ^ x[1])
WHOLE(shift_left, shifts_out(x[1], dtype) ? 0 : (uint64_t)x[0] << (int)x[1])
WHOLE(shift_right, shifts_out(x[1], dtype) ? -(x[0] < 0) : x[0] >> (int)x[1])
WHOLE(popcount, count_ones(encode_integer(dtype, x[0])))
WHOLE(clz, format_of(dtype)->bits - bit_length(encode_integer(dtype, x[0])))

GENERIC(neg, -x[0])
GENERIC(cast, x[0])

FORMULA(eq, x[0] == x[1])
FORMULA(ne, x[0] != x[1])
FORMULA(lt, x[0] < x[1])
FORMULA(le, x[0] <= x[1])
FORMULA(gt, x[0] > x[1])
FORMULA(ge, x[0] >= x[1])
FORMULA(logical_not, x[0] == 0)
FORMULA(logical_and, x[0] != 0 && x[1] != 0)
FORMULA(logical_or, x[0] != 0 || x[1] != 0)
FORMULA(logical_xor, (x[0] != 0) != (x[1] != 0))

/* An op that moves data is given its inputs' bits. */
WHOLE(copy, x[0])
WHOLE(where, x[0] ? x[1] : x[2])

static long double fused(const long double *x, bool f32) {
    if (f32)
        return fmaf((float)x[0], (float)x[1], (float)x[2]);
    return fma((double)x[0], (double)x[1], (double)x[2]);
}

static long double unfused(const long double *x, bool f32) {
    if (f32)
        return (float)x[0] * (float)x[1] + (float)x[2];
    return (double)x[0] * (double)x[1] + (double)x[2];
}

/* Rounding the quotient before truncating it is what PyTorch does. */
static long double rounded_trunc_div(const long double *x, bool f32) {
    return f32 ? truncf((float)x[0] / (float)x[1]) : trunc((double)x[0] / (double)x[1]);
}

/* Nothing fixes the sign of an activation's zero. */
static long double relu_keeping_zeros(const long double *x, bool f32) {
    (void)f32;
    return x[0] < 0 ? 0 : x[0];
}

/* A row with no `whole` applies `real` to integers too, which a long double holds exactly. */
const oracle arithmetic_oracles[] = {
    {GENERIC_ROW(neg, SIGNED | FLOATS)},
    {GENERIC_ROW(abs, SIGNED | FLOATS)},
    {GENERIC_ROW(sign, SIGNED | FLOATS)},
    {GENERIC_ROW(relu, FLOATS), .also = relu_keeping_zeros},
    {ROW(copysign, FLOATS)},
    {ROW(sqrt, FLOATS)},
    {ROW(floor, FLOATS)},
    {ROW(ceil, FLOATS)},
    {ROW(round, FLOATS)},
    {ROW(trunc, FLOATS)},

    {GENERIC_ROW(add, NUMBERS)},
    {GENERIC_ROW(sub, NUMBERS)},
    {GENERIC_ROW(mul, NUMBERS)},
    {ROW(div, FLOATS)},
    {GENERIC_ROW(floor_div, NUMBERS), .accuracy = FUNCTION},
    {GENERIC_ROW(trunc_div, NUMBERS), .accuracy = FUNCTION, .also = rounded_trunc_div},
    {GENERIC_ROW(remainder, NUMBERS)},
    {GENERIC_ROW(fmod, NUMBERS)},
    {ROW(minimum, NUMBERS)},
    {ROW(maximum, NUMBERS)},
    {ROW(clamp, NUMBERS)},
    {WHOLE_ROW(fma, NUMBERS), .accuracy = FUSED, .real_in = fused},
    {"mad", FLOATS, FUSED, .real_in = fused, .unfused = unfused},
    {"affine", NUMBERS, FUSED, .real_in = fused, .whole = fma_whole, .unfused = unfused},

    {ROW(isnan, FLOATS), .typing = PREDICATE},
    {ROW(isinf, FLOATS), .typing = PREDICATE},
    {ROW(isfinite, FLOATS), .typing = PREDICATE},
    {ROW(eq, BOOLS | NUMBERS), .typing = PREDICATE},
    {ROW(ne, BOOLS | NUMBERS), .typing = PREDICATE},
    {ROW(lt, NUMBERS), .typing = PREDICATE},
    {ROW(le, NUMBERS), .typing = PREDICATE},
    {ROW(gt, NUMBERS), .typing = PREDICATE},
    {ROW(ge, NUMBERS), .typing = PREDICATE},
    {ROW(logical_not, BOOLS), .typing = PREDICATE},
    {ROW(logical_and, BOOLS), .typing = PREDICATE},
    {ROW(logical_or, BOOLS), .typing = PREDICATE},
    {ROW(logical_xor, BOOLS), .typing = PREDICATE},

    {WHOLE_ROW(bitwise_not, BOOLS | INTEGERS)},
    {WHOLE_ROW(bitwise_and, BOOLS | INTEGERS)},
    {WHOLE_ROW(bitwise_or, BOOLS | INTEGERS)},
    {WHOLE_ROW(bitwise_xor, BOOLS | INTEGERS)},
    {WHOLE_ROW(shift_left, INTEGERS)},
    {WHOLE_ROW(shift_right, INTEGERS)},
    {WHOLE_ROW(popcount, INTEGERS)},
    {WHOLE_ROW(clz, INTEGERS)},

    {WHOLE_ROW(copy, EVERY_DTYPE), .accuracy = MOVED},
    {WHOLE_ROW(where, EVERY_DTYPE), .accuracy = MOVED, .typing = SELECTION},
    {GENERIC_ROW(cast, EVERY_DTYPE), .typing = CONVERSION},
    {"fill", EVERY_DTYPE, EXACT, .real = cast_real},
    {0},
};
