/* Comparing elements with what they should be. */
#include "families/rig/rig.h"

/* Bochs 2.7 rounds a tie to f16 away from zero, and not to even. */
static bool is_bochs_tie(wick_dtype dtype, long double found, long double expected) {
    return in_bochs && dtype == WICK_F16 && fabsl(found) > fabsl(expected) &&
           fabsl(found - expected) == spacing(dtype, expected) / 2;
}

static long double rounded(wick_dtype dtype, long double value) {
    return decode(dtype, encode(dtype, value));
}

void check_exact(wick_tensor x, int64_t index, long double expected) {
    const long double found = value_at(x, index);
    check(bits_at(x, index) == encode(x.dtype, expected) || (isnan(found) && isnan(expected)) ||
              is_bochs_tie(x.dtype, found, expected),
          "element %" PRId64 " is %.21Lg, not %.21Lg", index, found, expected);
}

void check_close(wick_tensor x, int64_t index, long double expected, long double bound) {
    const long double found = value_at(x, index);
    const long double least = expected - bound, most = expected + bound;
    const bool is_close = isnan(expected) ? isnan(found)
                          : isinf(expected)
                              ? found == rounded(x.dtype, expected)
                              : found >= rounded(x.dtype, least) && found <= rounded(x.dtype, most);
    check(is_close || is_bochs_tie(x.dtype, found, found < 0 ? least : most),
          "element %" PRId64 " is %.21Lg, not %.21Lg: off by %.3Lg, where %.3Lg is allowed", index,
          found, expected, fabsl(found - expected), bound);
}

void check_values(wick_tensor x, const long double *expected, size_t count) {
    check(count_of(x) == (int64_t)count, "%zu values for %" PRId64 " elements", count, count_of(x));
    for (size_t i = 0; i < count; i++)
        check_exact(x, (int64_t)i, expected[i]);
}

void check_same_bits(wick_tensor x, wick_tensor expected) {
    check(x.dtype == expected.dtype && count_of(x) == count_of(expected),
          "the tensors differ in dtype or size");
    for (int64_t i = 0, count = count_of(x); i < count; i++)
        check(bits_at(x, i) == bits_at(expected, i),
              "element %" PRId64 " is %.21Lg (0x%" PRIx64 "), not %.21Lg (0x%" PRIx64 ")", i,
              value_at(x, i), bits_at(x, i), value_at(expected, i), bits_at(expected, i));
}
