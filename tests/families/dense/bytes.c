/* Products of 8-bit factors, in every pairing of signs. */
#include "dense.h"

static const wick_tensor none;

static long double least_of(wick_dtype dtype) {
    return dtype == WICK_U8 ? 0 : -128;
}

static long double most_of(wick_dtype dtype) {
    return dtype == WICK_U8 ? 255 : 127;
}

/* The four pairings in turn. The test is skipped in a build that lacks one. */
static mix pairing(size_t number, wick_dtype out) {
    const mix t = {number & 1 ? WICK_I8 : WICK_U8, number & 2 ? WICK_I8 : WICK_U8, WICK_I32, out};
    if (!is_built("linear", t) || !is_built("matmul", t))
        skip_test();
    return t;
}

/* Runs of each extreme, so that neighbouring products are too large for 16 bits together. */
static wick_tensor extremes(wick_dtype dtype, shape sizes) {
    const wick_tensor x = random_output(dtype, sizes);
    bool is_high = between(0, 1);
    for (int64_t i = 0; i < count_of(x); i++, is_high ^= between(0, 4) == 0)
        set_value(x, i, is_high ? most_of(dtype) : least_of(dtype));
    return x;
}

TEST(extreme_bytes_never_saturate) {
    FOR_CASES(240) {
        const mix t = pairing(rounds.left, WICK_I32);
        const extents e = random_extents();
        const wick_tensor x = extremes(t.a, SHAPE(e.rows, e.depth));
        const wick_tensor weight = extremes(t.b, SHAPE(e.columns, e.depth));
        const wick_tensor bias = between(0, 1) ? random_matrix(WICK_I32, SHAPE(e.columns)) : none;
        const wick_tensor out = random_output(WICK_I32, SHAPE(e.rows, e.columns));
        if (bias.dtype || between(0, 1))
            RUN_EVERY_WAY("linear", .inputs = {x, weight, bias}, .outputs = {out},
                          .packs = between(0, 1));
        else
            RUN_EVERY_WAY("matmul", .inputs = {x, transposed(weight)}, .outputs = {out});
        check_product(out, multiply(x, transposed(weight), bias));
    }
}

/* Each operand ends at a guard page, so a kernel that read a whole word there would fault. */
TEST(every_short_depth_of_bytes_is_exact) {
    FOR_CASES(4 * 70) {
        const mix t = pairing(rounds.left, WICK_I32);
        const extents e = {PICK(1, 3, 7, 13, 70), (int64_t)rounds.left / 4 % 70 + 1,
                           PICK(1, 5, 17, 67)};
        const wick_tensor x = dense_tensor(t.a, SHAPE(e.rows, e.depth));
        const wick_tensor weight = between(0, 1)
                                       ? dense_tensor(t.b, SHAPE(e.columns, e.depth))
                                       : transposed(dense_tensor(t.b, SHAPE(e.depth, e.columns)));
        const wick_tensor out = dense_tensor(WICK_I32, SHAPE(e.rows, e.columns));
        fill_any(x);
        fill_any(weight);
        RUN("linear", .inputs = {x, weight}, .outputs = {out}, .packs = between(0, 1));
        check_product(out, multiply(x, transposed(weight), none));
    }
}

/* The sums are odd, and pass 2^24, where floats would round them. */
static void check_long_sums(mix t, extents e) {
    const long double a = t.a == WICK_U8 ? 255 : -127, b = t.b == WICK_U8 ? 255 : PICK(-127, 127);
    const wick_tensor weight = between(0, 1)
                                   ? filled(t.b, SHAPE(e.columns, e.depth), b)
                                   : transposed(filled(t.b, SHAPE(e.depth, e.columns), b));
    const wick_tensor out = dense_tensor(WICK_I32, SHAPE(e.rows, e.columns));
    RUN("linear", .inputs = {filled(t.a, SHAPE(e.rows, e.depth), a), weight}, .outputs = {out},
        .packs = between(0, 1));
    check_all(out, (int32_t)(uint32_t)((int64_t)(a * b) * e.depth));
}

TEST(long_sums_of_bytes_are_exact) {
    static const extents sizes[] = {{1, 5001, 5}, {7, 1101, 9}, {13, 1101, 9}};
    need_effort(4);
    FOR_CASES(48) {
        check_long_sums(pairing(rounds.left, WICK_I32), sizes[rounds.left % COUNT_OF(sizes)]);
    }
}

TEST(sums_of_bytes_wrap_as_i32_does) {
    need_effort(25);
    FOR_CASES(16) {
        check_long_sums(pairing(rounds.left, WICK_I32),
                        (extents){PICK(1, 10), 140001, PICK(2, 10)});
    }
}

/* `cast` can take an i32, and `mul` needs the result's dtype. */
TEST(an_epilogue_takes_exact_sums_or_their_floats) {
    FOR_CASES(80) {
        const mix t =
            pairing(rounds.left, (wick_dtype)PICK(WICK_F32, WICK_BF16, WICK_F16, WICK_I8));
        const extents e = random_extents();
        const wick_tensor x = extremes(t.a, SHAPE(e.rows, e.depth));
        const wick_tensor weight = random_matrix(t.b, SHAPE(e.columns, e.depth));
        const wick_tensor bias = random_matrix(WICK_I32, SHAPE(e.columns));
        const wick_tensor out = random_output(t.out, SHAPE(e.rows, e.columns));
        const truth sums = multiply(x, transposed(weight), bias);
        RUN_EVERY_WAY("linear", .inputs = {x, weight, bias}, .outputs = {out},
                      .packs = between(0, 1), .epilogue = {"cast", 0, 0});
        if (t.out == WICK_I8) {
            check_product(out, sums);
            continue;
        }
        for (int64_t i = 0; i < count_of(out); i++)
            check_exact(out, i, sums.values[i]);
        const wick_tensor scales = random_matrix(WICK_F32, SHAPE(e.columns));
        RUN_EVERY_WAY("linear", .inputs = {x, weight, bias, scales}, .outputs = {out},
                      .packs = between(0, 1), .epilogue = {"mul", 1, 0});
        for (int64_t i = 0; i < count_of(out); i++)
            check_exact(out, i, (float)sums.values[i] * (float)value_at(scales, i % e.columns));
    }
}

TEST(bytes_take_no_other_partner_and_no_precision) {
    const mix t = pairing(2, WICK_I32);
    const wick_tensor a = random_input(t.a, SHAPE(2, 2)), b = random_input(t.b, SHAPE(2, 2));
    const wick_tensor out = dense_tensor(WICK_I32, SHAPE(2, 2));
    REFUSED(WICK_ERROR_DTYPE, "b is i16, but must be one of u8 i8", "matmul",
            .inputs = {a, random_input(WICK_I16, SHAPE(2, 2))}, .outputs = {out});
    REFUSED(WICK_ERROR_DTYPE, "bias is f32, but must be i32", "linear",
            .inputs = {a, b, random_input(WICK_F32, SHAPE(2))}, .outputs = {out});
    REFUSED(WICK_ERROR_ARGUMENT, "precision is bf16, but integer factors are never rounded",
            "matmul", .inputs = {a, b}, .outputs = {out},
            .params = {{"precision", wick_dtype_value(WICK_BF16)}});
    REFUSED(WICK_ERROR_DTYPE, "epilogue lt gives bool, but must give the result's dtype", "matmul",
            .inputs = {a, b, random_input(WICK_I32, NO_AXES)}, .outputs = {out},
            .epilogue = {"lt", 1, 0});
}
