/* Maps applied to a product as it is made. */
#include "dense.h"

static const wick_tensor none;

/* The operands of a random call of linear, and what it gives without an epilogue. */
typedef struct layer {
    wick_tensor x, weight, bias, out;
    truth plain;
    bool packs;
} layer;

static layer layer_of(extents e, dtype_set dtypes) {
    mix t = random_mix("linear");
    while (!is_in(t.out, dtypes))
        t = random_mix("linear");
    const int64_t batch = between(1, 2);
    layer l = {random_matrix(t.a, SHAPE(batch, e.rows, e.depth)),
               random_matrix(t.b, SHAPE(e.columns, e.depth)),
               between(0, 1) ? random_matrix(t.bias, SHAPE(e.columns)) : none,
               random_output(t.out, SHAPE(batch, e.rows, e.columns)), .packs = between(0, 1)};
    l.plain = multiply(l.x, transposed(l.weight), l.bias);
    return l;
}

/* An input of the epilogue, with any of the output's axes. */
static wick_tensor random_operand(wick_dtype dtype, wick_tensor out) {
    const shape whole = shape_of(out);
    return random_matrix(dtype, between(0, 1) ? whole : random_part(dice, &whole));
}

static wick_tensor spread_over(wick_tensor x, wick_tensor out) {
    check_ok(wick_broadcast(&x, out.rank, out.shape, &x));
    return x;
}

/* Of the dtype that the epilogue computes in. */
static long double unit_of(wick_tensor out) {
    return out.dtype == WICK_F64 ? 0x1p-53L : 0x1p-24L;
}

TEST(gelu_follows_the_bias_and_is_rounded_once) {
    FOR_CASES(60) {
        const layer l = layer_of(random_extents(), FLOATS);
        RUN_EVERY_WAY("linear", .inputs = {l.x, l.weight, l.bias}, .outputs = {l.out},
                      .packs = l.packs, .epilogue = {"gelu", 0, 0});
        for (int64_t i = 0; i < count_of(l.out); i++) {
            const long double sum = l.plain.values[i], y = sum * erfcl(-sum / sqrtl(2)) / 2;
            const long double own =
                16 * unit_of(l.out) * fabsl(y) + (l.out.dtype == WICK_F64 ? 1e-30L : 2e-7L);
            check_close(l.out, i, y, 1.13L * l.plain.bounds[i] + own); /* its steepest slope */
        }
    }
}

TEST(further_inputs_broadcast_in_any_layout) {
    FOR_CASES(150) {
        const layer l = layer_of(random_extents(), FLOATS);
        const wick_tensor scale = random_operand(l.out.dtype, l.out);
        const wick_tensor shift = random_operand(l.out.dtype, l.out);
        RUN_EVERY_WAY("linear", .inputs = {l.x, l.weight, l.bias, scale, shift}, .outputs = {l.out},
                      .packs = l.packs, .epilogue = {"fma", 2, 0});
        const long double *s = values_of(spread_over(scale, l.out));
        const long double *t = values_of(spread_over(shift, l.out));
        for (int64_t i = 0; i < count_of(l.out); i++) {
            const long double y = l.plain.values[i] * s[i] + t[i];
            check_close(l.out, i, y, l.plain.bounds[i] + 2 * unit_of(l.out) * fabsl(y));
        }
    }
}

TEST(parameters_reach_the_map) {
    FOR_CASES(20) {
        const layer l = layer_of(random_extents(), 1 << WICK_F32);
        RUN_EVERY_WAY("linear", .inputs = {l.x, l.weight, l.bias}, .outputs = {l.out},
                      .params = {{"scale", wick_float(0.25)}, {"shift", wick_int(3)}},
                      .epilogue = {"affine", .params = 2});
        for (int64_t i = 0; i < count_of(l.out); i++) {
            const long double y = l.plain.values[i] / 4 + 3;
            check_close(l.out, i, y, l.plain.bounds[i] / 4 + 2 * unit_of(l.out) * fabsl(y));
        }
    }
}

static void check_residual(layer l) {
    fill_uniform(l.out, 0, 9);
    for (int64_t i = 0; i < count_of(l.out); i++) {
        l.plain.values[i] += value_at(l.out, i);
        l.plain.bounds[i] += 2 * unit_of(l.out) * fabsl(l.plain.values[i]);
        l.plain.bits[i] += bits_at(l.out, i);
    }
    RUN_EVERY_WAY("linear", .inputs = {l.x, l.weight, l.bias, l.out}, .outputs = {l.out},
                  .packs = l.packs, .epilogue = {"add", 1, 0});
    check_product(l.out, l.plain);
}

TEST(the_output_may_be_the_residual) {
    FOR_CASES(100) {
        check_residual(layer_of(random_extents(), NUMBERS));
    }
}

TEST(a_residual_outlasts_every_block_of_the_depth) {
    need_effort(25);
    FOR_CASES(8) {
        check_residual(layer_of((extents){PICK(2, 20), 2100, between(130, 300)}, NUMBERS));
    }
}

TEST(integers_wrap_before_the_map) {
    const wick_tensor a = TENSOR(WICK_I8, SHAPE(2, 1), 100, 10),
                      b = TENSOR(WICK_I8, SHAPE(1, 1), 2);
    const wick_tensor narrow = dense_tensor(WICK_I8, SHAPE(2, 1));
    const wick_tensor wide = dense_tensor(WICK_I32, SHAPE(2, 1));
    RUN("matmul", .inputs = {a, b, TENSOR(WICK_I8, NO_AXES, 0)}, .outputs = {narrow},
        .epilogue = {"maximum", 1, 0});
    CHECK_VALUES(narrow, 0, 20);
    RUN("matmul", .inputs = {a, b, TENSOR(WICK_I32, NO_AXES, 0)}, .outputs = {wide},
        .epilogue = {"maximum", 1, 0});
    CHECK_VALUES(wide, 200, 20);
}

TEST(halves_are_not_rounded_before_the_map) {
    const wick_tensor a = TENSOR(WICK_F16, SHAPE(1, 2), 2048, 1);
    const wick_tensor out = dense_tensor(WICK_F16, SHAPE(1));
    RUN("matmul", .inputs = {a, TENSOR(WICK_F16, SHAPE(2), 1, 1), TENSOR(WICK_F16, NO_AXES, -2048)},
        .outputs = {out}, .epilogue = {"add", 1, 0});
    CHECK_VALUES(out, 1);
}

TEST(bad_epilogues_are_refused) {
    const wick_tensor a = random_input(WICK_F32, SHAPE(2, 2));
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(2, 2));
    REFUSED(WICK_ERROR_ARGUMENT, "epilogue linear is not a map", "matmul", .inputs = {a, a},
            .outputs = {out}, .epilogue = {"linear", 0, 0});
    REFUSED(WICK_ERROR_ARGUMENT, "epilogue add takes 1 input beside the result, but was given 0",
            "matmul", .inputs = {a, a}, .outputs = {out}, .epilogue = {"add", 0, 0});
    REFUSED(WICK_ERROR_SHAPE, "epilogue add: b has shape [3], which does not broadcast", "matmul",
            .inputs = {a, a, random_input(WICK_F32, SHAPE(3))}, .outputs = {out},
            .epilogue = {"add", 1, 0});
    REFUSED(WICK_ERROR_DTYPE, "epilogue add: a is f32 but b is i32", "matmul",
            .inputs = {a, a, random_input(WICK_I32, SHAPE(2))}, .outputs = {out},
            .epilogue = {"add", 1, 0});
    REFUSED(WICK_ERROR_ARGUMENT, "epilogue gelu: there is no parameter 'slope'", "matmul",
            .inputs = {a, a}, .outputs = {out}, .params = {{"slope", wick_int(1)}},
            .epilogue = {"gelu", .params = 1});
    REFUSED(WICK_ERROR_ARGUMENT, "epilogue must be given an epilogue", "matmul", .inputs = {a, a},
            .outputs = {out}, .params = {{"epilogue", wick_int(1)}});
    REFUSED(WICK_ERROR_OVERLAP, "overlaps epilogue input 0", "matmul",
            .inputs = {a, a, transposed(out)}, .outputs = {out}, .epilogue = {"add", 1, 0});
}
