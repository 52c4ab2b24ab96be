/* Five instructions that Bochs 2.7 gets wrong. Each excuse is as narrow as it can be made.
 */
#include "bochs/errata.h"

#include <string.h>

/* vcvtps2ph rounds a tie away from zero, and not to even. */
static bool is_f16_tie_rounded_away(const kernel *subject, const expectation *expected,
                                    uint64_t result) {
    if (subject->output != WICK_F16 || result != expected->bits + 1)
        return false;
    long double below = decode(WICK_F16, expected->bits), above = decode(WICK_F16, result);
    return expected->value == (below + above) / 2;
}

/* vcvttpd2uqq overflows from 2^63, and not from 2^64. */
static bool is_early_u64_overflow(const kernel *subject, const expectation *expected,
                                  uint64_t result) {
    return subject->oracle->typing == CONVERSION && is_float(subject->dtypes[0]) &&
           subject->output == WICK_U64 && expected->bits > INT64_MAX && result == UINT64_MAX;
}

/* From 2^31, vcvtudq2ps drops the lowest bit, and so takes a number just above a tie for one. */
static bool is_lost_sticky_bit(const kernel *subject, const expectation *expected,
                               uint64_t result) {
    uint64_t x = expected->arguments[0];
    return subject->oracle->typing == CONVERSION && subject->dtypes[0] == WICK_U32 &&
           subject->output == WICK_F32 && x > INT32_MAX &&
           result == encode_integer(WICK_F32, x & ~UINT64_C(1));
}

/* vpsravq by exactly 64 does not shift. */
static bool is_skipped_shift(const kernel *subject, const expectation *expected, uint64_t result) {
    return strcmp(subject->name, "shift_right") == 0 && subject->output == WICK_I64 &&
           expected->arguments[1] == 64 && result == expected->arguments[0];
}

/* vgetmantpd doubles the significand of a subnormal, which spoils the functions that use it. */
static bool is_subnormal_split(const kernel *subject, const expectation *expected) {
    if (subject->output != WICK_F64 || subject->input_count == 0 ||
        fpclassify((double)decode(subject->dtypes[0], expected->arguments[0])) != FP_SUBNORMAL)
        return false;
    const char *const users[] = {"cbrt", "log", "log2", "log10", "pow", NULL};
    for (const char *const *name = users; *name; name++)
        if (strcmp(*name, subject->name) == 0)
            return true;
    return false;
}

bool is_bochs_erratum(const kernel *subject, const expectation *expected, uint64_t result) {
    return is_f16_tie_rounded_away(subject, expected, result) ||
           is_early_u64_overflow(subject, expected, result) ||
           is_lost_sticky_bit(subject, expected, result) ||
           is_skipped_shift(subject, expected, result) || is_subnormal_split(subject, expected);
}
