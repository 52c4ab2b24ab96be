/* uniform and normal, against a plain Philox that gives the published known answers. */
#include "families/family.h"

FAMILY_OPS("uniform", "normal");

typedef struct words {
    uint32_t at[4];
} words;

static words philox(words x, uint32_t key0, uint32_t key1) {
    for (int round = 0; round < 10; round++, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
        const uint64_t a = x.at[0] * UINT64_C(0xD2511F53), b = x.at[2] * UINT64_C(0xCD9E8D57);
        x = (words){{(uint32_t)(b >> 32) ^ x.at[1] ^ key0, (uint32_t)b,
                     (uint32_t)(a >> 32) ^ x.at[3] ^ key1, (uint32_t)a}};
    }
    return x;
}

/* From 0 to below 1, in steps of 2^-24 or 2^-53. */
static long double fraction_at(wick_dtype dtype, uint64_t seed, uint64_t offset, int64_t index) {
    const integer element = (integer)offset + index,
                  word = dtype == WICK_F64 ? 2 * element : element;
    const words bits = philox((words){{(uint32_t)(word / 4), (uint32_t)(word / 4 >> 32)}},
                              (uint32_t)seed, (uint32_t)(seed >> 32));
    const uint32_t *own = &bits.at[word % 4];
    return dtype == WICK_F64 ? (long double)(((uint64_t)own[1] << 32 | own[0]) >> 11) * 0x1p-53L
                             : (long double)(own[0] >> 8) * 0x1p-24L;
}

/* The vectors are those published with Random123, by Salmon, Moraes, Dror and Shaw. */
TEST(philox_gives_the_known_answers) {
    const uint32_t ones = UINT32_MAX;
    const words found[] = {
        philox((words){{0}}, 0, 0), philox((words){{ones, ones, ones, ones}}, ones, ones),
        philox((words){{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}}, 0xa4093822, 0x299f31d0)};
    const words known[] = {{{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
                           {{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
                           {{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}};
    assert_memory_equal(found, known, sizeof known);

    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(4));
    RUN("uniform", .outputs = {out}, .params = {{"seed", wick_int(0)}, {"hi", wick_int(1 << 24)}});
    CHECK_VALUES(out, 0x6627e8, 0xe169c5, 0xbc57ac, 0x9b00db);
}

/* Some make the counter carry into its second word, or pass the last offset. */
static uint64_t random_offset(void) {
    return (uint64_t)PICK(0, between(0, 9), (INT64_C(1) << between(33, 34)) - between(0, 50),
                          between(-50, -1), (int64_t)random_bits(dice));
}

static long double rounded(wick_dtype dtype, long double x) {
    return decode(dtype, encode(dtype, x));
}

/* Steps one value of the dtype up or down from a number that it holds. */
static long double step(wick_dtype dtype, long double x, int direction) {
    if (x == 0)
        return direction * spacing(dtype, 0);
    return decode(dtype, encode(dtype, x) + (uint64_t)(x > 0 ? direction : -direction));
}

static void try_uniform(wick_tensor out, double lo, double hi) {
    const uint64_t seed = random_bits(dice), offset = random_offset();
    RUN_EVERY_WAY("uniform", .outputs = {out},
                  .params = {{"seed", wick_uint(seed)},
                             {"offset", wick_uint(offset)},
                             {"lo", wick_float(lo)},
                             {"hi", wick_float(hi)}});
    long double least = rounded(out.dtype, lo), most = rounded(out.dtype, hi);
    least = least < lo ? step(out.dtype, least, 1) : least;
    most = most >= hi ? step(out.dtype, most, -1) : most;
    for (int64_t i = 0; i < count_of(out); i++) {
        const long double u = fraction_at(out.dtype, seed, offset, i), found = value_at(out, i);
        const long double x = out.dtype == WICK_F64 ? lo + (double)u * (hi - lo)
                                                    : (float)lo + (float)u * (float)(hi - lo);
        check(found >= lo && found < hi, "%La is outside [%a, %a)", found, lo, hi);
        check_close(out, i, fminl(fmaxl(x, least), most), 0);
    }
}

TEST(uniform_is_the_same_in_any_layout) {
    FOR_CASES(200) {
        const wick_tensor out =
            strided_tensor(random_dtype("uniform", FLOATS), random_shape(dice, 5000));
        const double lo = (double)PICK(0, between(-1000, 1000)) / 10;
        try_uniform(out, lo, lo + (double)between(10, 1000) / 10);
    }
}

TEST(uniform_stays_in_ranges_that_rounding_would_leave) {
    FOR_DTYPES(dtype, "uniform", FLOATS) {
        const double tiny = (double)spacing(dtype, 0), unit = (double)spacing(dtype, 1),
                     most = (double)format_of(dtype)->highest;
        const double ranges[][2] = {
            {0, 1},    {-1, 0},    {1, 1 + unit}, {0.7, 0.7 + 2 * unit}, {-tiny, 3 * tiny},
            {0, most}, {-most, -1}};
        for (size_t i = 0; i < COUNT_OF(ranges); i++)
            try_uniform(dense_tensor(dtype, SHAPE((int64_t)scaled_by_effort(10000))), ranges[i][0],
                        ranges[i][1]);
    }
}

TEST(threads_and_far_rows_change_nothing) {
    need_effort(10);
    try_uniform(dense_tensor(WICK_F32, SHAPE(50001)), 0, 1);
    try_uniform(strided_tensor(WICK_F32, SHAPE(7, 5, 1001)), 0, 1);
    try_uniform(far_tensor(WICK_F32, SHAPE(2, 99)), 0, 1);
}

/* The z at which the normal distribution function is p, by Newton's method on its logarithm. */
static long double quantile(long double p) {
    if (p > 0.5L)
        return -quantile(1 - p);
    long double z = 0;
    for (int i = 0; i < 12; i++) {
        const long double below = erfcl(-z / sqrtl(2)) / 2,
                          density = expl(-z * z / 2) / sqrtl(2 * M_PIl);
        z -= (p > 0.25L ? erfl(z / sqrtl(2)) / 2 - (p - 0.5L) : below * logl(below / p)) / density;
    }
    return z;
}

TEST(normal_is_the_quantile_of_the_same_stream) {
    FOR_CASES(60) {
        const wick_tensor out =
            strided_tensor(random_dtype("normal", FLOATS), random_shape(dice, 2000));
        const uint64_t seed = random_bits(dice), offset = random_offset();
        const double mean = (double)PICK(0, between(-40, 40)) / 4, std = (double)between(0, 40) / 4;
        RUN_EVERY_WAY("normal", .outputs = {out},
                      .params = {{"seed", wick_uint(seed)},
                                 {"offset", wick_uint(offset)},
                                 {"mean", wick_float(mean)},
                                 {"std", wick_float(std)}});
        const long double unit = out.dtype == WICK_F64 ? 0x1p-53L : 0x1p-24L;
        for (int64_t i = 0; i < count_of(out); i++) {
            const long double z = quantile(fraction_at(out.dtype, seed, offset, i) + unit / 2);
            check_close(out, i, mean + std * z, unit * (10 * fabsl(std * z) + fabs(mean)));
        }
    }
}

enum {
    SIDE = 16,
    CELLS = SIDE * SIDE
};

/* Pearson's statistic for pairs of neighbours, each mapped to 0..1, has 255 degrees of freedom. The
 * limits are 5 of its standard deviations from its mean. */
static void check_evenly_spread(wick_tensor x, long double (*distribution)(long double)) {
    int64_t counts[CELLS] = {0};
    const int64_t pairs = count_of(x) / 2;
    for (int64_t i = 0; i < pairs; i++)
        counts[(int)(distribution(value_at(x, 2 * i)) * SIDE) * SIDE +
               (int)(distribution(value_at(x, 2 * i + 1)) * SIDE)]++;
    const double expected = (double)pairs / CELLS;
    double statistic = 0;
    for (int cell = 0; cell < CELLS; cell++)
        statistic += pow((double)counts[cell] - expected, 2) / expected;
    check(fabs(statistic - (CELLS - 1)) < 5 * sqrt(2 * (CELLS - 1)), "chi-squared is %g",
          statistic);
}

static long double normal_distribution(long double z) {
    return erfc((double)-z / M_SQRT2) / 2;
}

TEST(the_distributions_are_right) {
    need_effort(25);
    FOR_DTYPES(dtype, "normal", FLOATS) {
        /* A large sample would show that bf16 has few values in each cell. */
        const int64_t count = dtype == WICK_BF16 ? 20000 : 200000;
        const wick_tensor x = dense_tensor(dtype, SHAPE(count));
        RUN("uniform", .outputs = {x}, .params = {{"seed", wick_int(dtype)}});
        check_evenly_spread(x, fabsl);
        RUN_EVERY_WAY("normal", .outputs = {x}, .params = {{"seed", wick_int(dtype)}});
        check_evenly_spread(x, normal_distribution);
        long double squares = 0, beyond = 0;
        for (int64_t i = 0; i < count; i++) {
            squares += value_at(x, i) * value_at(x, i);
            beyond += fabsl(value_at(x, i)) > 3;
        }
        const long double rare = erfcl(3 / sqrtl(2)) * count;
        check(fabsl(squares - count) < 5 * sqrtl(2 * count), "the variance is %Lg",
              squares / count);
        check(fabsl(beyond - rare) < 5 * sqrtl(rare), "%Lg are beyond 3, not about %Lg", beyond,
              rare);
    }
}

static void refuse(const char *text, const char *op, wick_dtype dtype, double first,
                   double second) {
    const bool is_uniform = strcmp(op, "uniform") == 0;
    REFUSED(WICK_ERROR_ARGUMENT, text, op, .outputs = {dense_tensor(dtype, SHAPE(5))},
            .params = {{"seed", wick_int(1)},
                       {is_uniform ? "lo" : "mean", wick_float(first)},
                       {is_uniform ? "hi" : "std", wick_float(second)}});
}

TEST(bad_calls_are_refused) {
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(5));
    REFUSED(WICK_ERROR_ARGUMENT, "seed", "uniform", .outputs = {out});
    REFUSED(WICK_ERROR_ARGUMENT, "seed is -1", "normal", .outputs = {out},
            .params = {{"seed", wick_int(-1)}});
    REFUSED(WICK_ERROR_DTYPE, "i32", "uniform", .outputs = {dense_tensor(WICK_I32, SHAPE(5))},
            .params = {{"seed", wick_int(1)}});
    refuse("lo is 2 and hi is 1", "uniform", WICK_F32, 2, 1);
    refuse("holds no f32", "uniform", WICK_F32, 1, 1);
    refuse("lo is nan*finite", "uniform", WICK_F32, NAN, 1);
    refuse("overflows f32", "uniform", WICK_F32, -3e38, 3e38);
    refuse("std is -1", "normal", WICK_F32, 0, -1);
    refuse("mean is inf", "normal", WICK_F32, INFINITY, 1);
    refuse("holds no bf16", "uniform", WICK_BF16, 1.001, 1.002);
    refuse("hi is 70000*f16", "uniform", WICK_F16, 0, 70000);
}
