/* bf16 factors, whose instructions take subnormals as zero; and f32 ones that may be rounded. */
#include "dense.h"

static const wick_tensor none;

static mix mix_of(wick_dtype a, wick_dtype b) {
    const mix t = {a, b, WICK_F32, WICK_F32};
    if (!is_built("linear", t) || !is_built("matmul", t))
        skip_test();
    return t;
}

static wick_tensor uniform(wick_dtype dtype, shape sizes) {
    const wick_tensor x = random_output(dtype, sizes);
    fill_uniform(x, -1, 1);
    return x;
}

/* Whole multiples of 2^exponent, so small that every sum of their products is exact. */
static wick_tensor multiples(shape sizes, int exponent) {
    const wick_tensor x = random_output(WICK_BF16, sizes);
    for (int64_t i = 0; i < count_of(x); i++)
        set_value(x, i, ldexpl((long double)between(-3, 3), exponent));
    return x;
}

/* Subnormal factors beside huge ones, and normal ones whose products or sums are subnormal. */
TEST(tiny_bf16_factors_are_not_flushed) {
    static const int exponents[][2] = {{-133, 110}, {-128, 0},  {-126, -23}, {-70, -70},
                                       {-64, -63},  {-63, -63}, {-120, -8},  {-126, 110}};
    const mix t = mix_of(WICK_BF16, WICK_BF16);
    FOR_CASES(160) {
        const int *pair = exponents[rounds.left % COUNT_OF(exponents)], first = (int)between(0, 1);
        const extents e = random_extents();
        const wick_tensor x = multiples(SHAPE(e.rows, e.depth), pair[first]);
        const wick_tensor weight = multiples(SHAPE(e.columns, e.depth), pair[!first]);
        const wick_tensor out = random_output(t.out, SHAPE(e.rows, e.columns));
        RUN_EVERY_WAY("linear", .inputs = {x, weight}, .outputs = {out}, .packs = between(0, 1));
        const truth expected = multiply(x, transposed(weight), none);
        for (int64_t i = 0; i < count_of(out); i++)
            check_close(out, i, expected.values[i], 0);
    }
}

/* One line of a factor is zero but for a subnormal, which meets huge elements of the other. */
static void plant_subnormal(wick_tensor own, wick_tensor other) {
    const int64_t line = between(0, own.shape[0] - 1), depth = own.shape[1];
    const int64_t k = between(0, 1) ? depth - 1 : between(0, depth - 1);
    for (int64_t i = 0; i < depth; i++)
        set_value(own, INDEX(own, line, i), 0);
    for (int64_t i = 0; i < own.shape[0]; i++)
        set_value(own, INDEX(own, i, k), i == line ? 0x1p-130L : 0);
    for (int64_t i = 0; i < other.shape[0]; i++)
        set_value(other, INDEX(other, i, k), 0x1p120L);
}

static void check_one_subnormal(extents e) {
    const mix t = mix_of(WICK_BF16, WICK_BF16);
    const wick_tensor x = uniform(t.a, SHAPE(e.rows, e.depth));
    const wick_tensor weight = uniform(t.b, SHAPE(e.columns, e.depth));
    const wick_tensor out = random_output(t.out, SHAPE(e.rows, e.columns));
    if (between(0, 1))
        plant_subnormal(x, weight);
    else
        plant_subnormal(weight, x);
    RUN_EVERY_WAY("linear", .inputs = {x, weight}, .outputs = {out}, .packs = between(0, 1));
    check_product(out, multiply(x, transposed(weight), none));
}

TEST(one_subnormal_is_found_wherever_it_is) {
    FOR_CASES(150) {
        const extents e = random_extents();
        if (e.rows * e.depth * e.columns > 0)
            check_one_subnormal(e);
    }
}

/* Threads cut other blocks, so other sums share a block with the subnormal. */
TEST(a_subnormal_changes_no_bit_with_the_thread_count) {
    need_effort(25);
    FOR_CASES(8) {
        check_one_subnormal((extents){PICK(3, 40, 100), between(500, 700), between(130, 200)});
    }
}

TEST(f32_factors_are_not_rounded_unasked) {
    FOR_CASES(60) {
        const mix t = mix_of(WICK_F32, (wick_dtype)PICK(WICK_F32, WICK_BF16));
        const extents e = {PICK(1, 7, 40, 100), between(1, 100), between(1, 100)};
        const wick_tensor x = filled(t.a, SHAPE(e.rows, e.depth), 1 + 0x1p-12L);
        const wick_tensor out = random_output(t.out, SHAPE(e.rows, e.columns));
        RUN("linear", .inputs = {x, filled(t.b, SHAPE(e.columns, e.depth), 2)}, .outputs = {out},
            .packs = between(0, 1),
            .params = {{between(0, 1) ? "precision" : NULL, wick_dtype_value(WICK_F32)}});
        check_all(out, (2 + 0x1p-11L) * (long double)e.depth);
    }
}

static void check_rounded(extents e) {
    const wick_dtype a = (wick_dtype)PICK(WICK_F32, WICK_F32, WICK_BF16);
    const mix t = mix_of(a, (wick_dtype)PICK(a, a, WICK_BF16));
    const wick_param precision = {"precision", wick_dtype_value(WICK_BF16)};
    const wick_tensor x = random_matrix(t.a, SHAPE(2, e.rows, e.depth));
    const wick_tensor weight = random_matrix(t.b, SHAPE(e.columns, e.depth));
    const wick_tensor bias = between(0, 1) ? random_matrix(t.bias, SHAPE(e.columns)) : none;
    const wick_tensor out = random_output(t.out, SHAPE(2, e.rows, e.columns));
    if (bias.dtype || between(0, 1))
        RUN_EVERY_WAY("linear", .inputs = {x, weight, bias}, .outputs = {out},
                      .params = {precision}, .packs = between(0, 1));
    else
        RUN_EVERY_WAY("matmul", .inputs = {x, transposed(weight)}, .outputs = {out},
                      .params = {precision});
    const truth expected = multiply(x, transposed(weight), bias);
    const int rounded = (t.a == WICK_F32) + (t.b == WICK_F32);
    for (int64_t i = 0; i < count_of(out); i++) /* Arm's instruction has twice f32's unit */
        expected.bounds[i] = 2 * expected.bounds[i] + rounded * 0x1p-8L * expected.sizes[i];
    check_product(out, expected);
}

TEST(a_precision_of_bf16_keeps_its_bound) {
    FOR_CASES(150) {
        check_rounded(random_extents());
    }
    need_effort(25);
    FOR_CASES(4) {
        check_rounded((extents){PICK(4, 35), between(1100, 1200), between(130, 200)});
    }
}

/* Cutting off its low half would make this NaN an infinity, and rounding it would make a zero. */
TEST(rounding_to_bf16_keeps_a_nan) {
    const mix t = mix_of(WICK_F32, WICK_F32);
    FOR_CASES(20) {
        const extents e = {PICK(1, 7, 70), between(1, 70), between(1, 70)};
        const wick_tensor x = filled(t.a, SHAPE(e.rows, e.depth), 1);
        const wick_tensor weight = filled(t.b, SHAPE(e.columns, e.depth), 1);
        const wick_tensor out = dense_tensor(t.out, SHAPE(e.rows, e.columns));
        set_bits(between(0, 1) ? x : weight, e.depth - 1, (uint64_t)PICK(0x7f800001, 0x7fffffff));
        RUN("linear", .inputs = {x, weight}, .outputs = {out}, .packs = between(0, 1),
            .params = {{"precision", wick_dtype_value(WICK_BF16)}});
        check_exact(out, 0, NAN);
    }
}
