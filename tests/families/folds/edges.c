/* Inputs that break other libraries, and calls that must be refused. */
#include "rows.h"

static wick_tensor filled(wick_dtype dtype, shape sizes, long double value) {
    const wick_tensor x = dense_tensor(dtype, sizes);
    for (int64_t i = 0; i < count_of(x); i++)
        set_value(x, i, value);
    return x;
}

static long double of_all(const char *op, wick_tensor x, wick_dtype dtype) {
    const wick_tensor out = dense_tensor(dtype, NO_AXES);
    RUN(op, .inputs = {x}, .outputs = {out});
    return value_at(out, 0);
}

TEST(the_first_nan_wins) {
    const wick_tensor x = TENSOR(WICK_F32, SHAPE(4), 1, 3, NAN, 5), out = copy_of(x);
    assert_true(of_all("argmax", TENSOR(WICK_F32, SHAPE(5), 3, NAN, 1, 5, NAN), WICK_I64) == 1);
    assert_true(of_all("argmax", filled(WICK_F32, SHAPE(67), -INFINITY), WICK_I64) == 0);
    RUN("cummax", .inputs = {x}, .outputs = {out});
    CHECK_VALUES(out, 1, 3, NAN, NAN);
}

TEST(halves_are_totalled_in_f32) {
    const wick_tensor equal = filled(WICK_F16, SHAPE(4096), 7),
                      sums = dense_tensor(WICK_F16, SHAPE(2));
    RUN("softmax", .inputs = {equal}, .outputs = {equal});
    check_same_bits(equal, filled(WICK_F16, SHAPE(4096), 1 / 4096.0L));
    RUN("sum", .inputs = {filled(WICK_F16, SHAPE(4096, 2), 1)}, .outputs = {sums},
        .params = {{"axis", wick_int(0)}});
    CHECK_VALUES(sums, 4096, 4096);
}

TEST(a_constant_row_has_no_variance) {
    const long double constants[] = {1234, 1234.567L, 1e20L / 3};
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        const shape sizes = SHAPE(i == 0 ? 256 : 777);
        const wick_tensor x = filled(WICK_F32, sizes, constants[i]),
                          zeros = filled(WICK_F32, sizes, 0);
        assert_true(of_all("var", x, WICK_F32) == 0);
        RUN("layer_norm", .inputs = {x, filled(WICK_F32, sizes, 1), zeros}, .outputs = {x});
        check_same_bits(x, zeros);
    }
}

TEST(empty_and_masked_rows_have_their_results) {
    const wick_tensor empty = dense_tensor(WICK_F32, SHAPE(3, 0));
    const wick_tensor masked = filled(WICK_F32, SHAPE(19), -INFINITY);
    assert_true(of_all("sum", empty, WICK_F32) == 0 && of_all("prod", empty, WICK_F32) == 1);
    assert_true(of_all("all", empty, WICK_BOOL) == 1 && of_all("any", empty, WICK_BOOL) == 0);
    assert_true(isnan(of_all("mean", empty, WICK_F32)));
    assert_true(of_all("logsumexp", masked, WICK_F32) == -INFINITY);
    RUN("softmax", .inputs = {masked}, .outputs = {masked});
    for (int64_t i = 0; i < 19; i++)
        check_exact(masked, i, NAN);
}

TEST(rows_may_be_many_or_far_apart) {
    const wick_tensor far = far_tensor(WICK_F32, SHAPE(2, 37)),
                      out = far_tensor(WICK_F32, SHAPE(2, 37));
    fill_uniform(far, 1, 1);
    RUN("cumsum", .inputs = {far}, .outputs = {out}, .params = {{"axis", wick_int(0)}});
    assert_true(of_all("sum", out, WICK_F32) == 3 * 37);
    need_effort(4);
    const wick_tensor sums = dense_tensor(WICK_F32, SHAPE(70000));
    RUN("sum", .inputs = {filled(WICK_F32, SHAPE(70000, 3), 2)}, .outputs = {sums},
        .params = {{"axis", wick_int(1)}});
    check_same_bits(sums, filled(WICK_F32, SHAPE(70000), 6));
}

TEST(long_rows_may_be_far_apart) {
    const wick_tensor far = far_tensor(WICK_F32, SHAPE(2, 4096));
    const wick_tensor sums = dense_tensor(WICK_F32, SHAPE(4096));
    fill_uniform(far, 7, 7);
    RUN("softmax", .inputs = {far}, .outputs = {far});
    RUN("sum", .inputs = {far}, .outputs = {sums}, .params = {{"axis", wick_int(0)}});
    check_same_bits(sums, filled(WICK_F32, SHAPE(4096), 2 / 4096.0L));
}

TEST(a_column_may_be_past_32_bits) {
    need_effort(1000);
    wick_tensor marks = TENSOR(WICK_U8, SHAPE(3, 1), 1, 1, 2), x;
    check_ok(wick_broadcast(&marks, 2, (const int64_t[]){3, (INT64_C(1) << 31) + 1}, &x));
    assert_true(of_all("argmax", x, WICK_I64) == 0x1p32L + 2);
}

TEST(bad_axes_are_named) {
    const wick_tensor x = filled(WICK_F32, SHAPE(2, 3), 1), out = dense_tensor(WICK_F32, SHAPE(2));
    REFUSED(WICK_ERROR_SHAPE, "axis 2 is out of range for x, of shape [2, 3]", "sum", .inputs = {x},
            .outputs = {out}, .params = {{"axis", wick_int(2)}});
    REFUSED(WICK_ERROR_SHAPE, "axis -3 is out of range", "softmax", .inputs = {x}, .outputs = {x},
            .params = {{"axis", wick_int(-3)}});
    REFUSED(WICK_ERROR_SHAPE, "axis 1 is repeated in [1, -1]", "sum", .inputs = {x},
            .outputs = {out}, .params = {{"axis", LIST(1, -1)}});
    REFUSED(WICK_ERROR_SHAPE, "has shape [2], but the result has shape [3]", "sum", .inputs = {x},
            .outputs = {out}, .params = {{"axis", wick_int(0)}});
    REFUSED(WICK_ERROR_SHAPE, "axis 1 of shape [2, 0] is empty", "max",
            .inputs = {dense_tensor(WICK_F32, SHAPE(2, 0))}, .outputs = {out},
            .params = {{"axis", wick_int(1)}});
}

TEST(mismatched_weights_are_named) {
    const wick_tensor x = filled(WICK_F32, SHAPE(2, 6, 1), 1), out = copy_of(x);
    const wick_tensor five = filled(WICK_F32, SHAPE(5), 1), six = filled(WICK_F32, SHAPE(6), 1);
    REFUSED(WICK_ERROR_SHAPE, "weight has shape [5]*x, which has shape [2, 6, 1]", "rms_norm",
            .inputs = {x, five}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "bias has shape [5]*each channel", "group_norm",
            .inputs = {x, six, five}, .outputs = {out}, .params = {{"groups", wick_int(2)}});
    REFUSED(WICK_ERROR_ARGUMENT, "groups is 4, which does not divide the 6 channels", "group_norm",
            .inputs = {x, six, six}, .outputs = {out}, .params = {{"groups", wick_int(4)}});
    REFUSED(WICK_ERROR_DTYPE, "weight is f64", "rms_norm",
            .inputs = {x, filled(WICK_F64, SHAPE(1), 1)}, .outputs = {out});
}

TEST(a_reduction_may_not_write_into_its_input) {
    const wick_tensor x = filled(WICK_F32, SHAPE(4, 1), 1);
    REFUSED(WICK_ERROR_OVERLAP, "overlaps x", "sum", .inputs = {x}, .outputs = {x},
            .params = {{"axis", wick_int(1)}, {"keepdims", wick_int(1)}});
}
