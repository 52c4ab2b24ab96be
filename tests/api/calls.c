/* The ways to call an op, its parameters, and asking what it would give. */
#include "api/api.h"

static const float ramp[] = {-2, -1, 0, 1, 2, 3};

TEST(typed_functions_take_operands_in_order) {
    const bool chosen[] = {true, false, true, false, false, true};
    float out[6];
    wick_tensor x = VECTOR(ramp, WICK_F32), y = VECTOR(out, WICK_F32);
    wick_tensor low = wick_scalar(&ramp[1], WICK_F32), high = wick_scalar(&ramp[4], WICK_F32);
    check_ok(wick_sub(NULL, &x, &high, &y));
    check_elements(out, -4, -3, -2, -1, 0, 1);
    check_ok(wick_clamp(NULL, &x, &low, &high, &y));
    check_elements(out, -1, -1, 0, 1, 2, 2);
    check_ok(wick_where(NULL, AT(VECTOR(chosen, WICK_BOOL)), &x, &low, &y));
    check_elements(out, -2, -1, 0, -1, -1, 3);
    check_ok(wick_fill(NULL, wick_int(3), &y));
    check_elements(out, 3, 3, 3, 3, 3, 3);

    uint8_t bytes[6];
    check_ok(wick_cast(NULL, &x, AT(VECTOR(bytes, WICK_U8))));
    check_elements(bytes, 0, 0, 0, 1, 2, 3);
}

TEST(options_left_out_have_their_defaults) {
    float out[6];
    wick_tensor x = VECTOR(ramp, WICK_F32), y = VECTOR(out, WICK_F32);
    check_ok(wick_leaky_relu(NULL, &x, &y, NULL));
    check_elements(out, -0.02F, -0.01F, 0, 1, 2, 3);
    check_ok(wick_affine(NULL, &x, &y, WICK_OPTIONS(wick_affine_options, .shift = wick_int(5))));
    check_elements(out, 3, 4, 5, 6, 7, 8);
    check_ok(wick_affine(NULL, &x, &y, WICK_OPTIONS(wick_affine_options, .scale = wick_float(0))));
    check_elements(out, 0, 0, 0, 0, 0, 0);
}

TEST(options_may_be_older_or_newer_than_the_library) {
    float out[6];
    wick_tensor x = VECTOR(ramp, WICK_F32), y = VECTOR(out, WICK_F32);
    wick_affine_options older = {offsetof(wick_affine_options, shift), wick_int(2), wick_int(9)};
    check_ok(wick_affine(NULL, &x, &y, &older));
    check_elements(out, -4, -2, 0, 2, 4, 6);

    struct {
        wick_affine_options known;
        wick_value added;
    } newer = {.known = {sizeof newer, .scale = wick_int(3)}};
    check_ok(wick_affine(NULL, &x, &y, &newer.known));
    check_elements(out, -6, -3, 0, 3, 6, 9);

    /* To ignore an option that was set would give a wrong result. */
    newer.added = wick_int(1);
    assert_int_not_equal(wick_affine(NULL, &x, &y, &newer.known), WICK_OK);
    check_refused(wick_affine(NULL, &x, &y, &(wick_affine_options){.scale = wick_int(2)}),
                  WICK_ERROR_ARGUMENT, "affine", "size*");
    check_elements(out, -6, -3, 0, 3, 6, 9);
}

TEST(arguments_may_be_older_or_newer_than_the_library) {
    float out[6];
    wick_tensor x[] = {VECTOR(ramp, WICK_F32)}, y = VECTOR(out, WICK_F32);
    wick_args older = *ARGS(x, &y, .param_count = 99);
    older.size = offsetof(wick_args, params);
    check_ok(wick_call(NULL, &wick_abs_op, &older));
    check_elements(out, 2, 1, 0, 1, 2, 3);

    struct {
        wick_args known;
        int64_t added;
    } newer = {*ARGS(x, &y, ), 0};
    newer.known.size = sizeof newer;
    check_ok(wick_call(NULL, &wick_sqr_op, &newer.known));
    newer.added = 1;
    assert_int_not_equal(wick_call(NULL, &wick_abs_op, &newer.known), WICK_OK);
    newer.known.size = 0;
    check_refused(wick_call(NULL, &wick_abs_op, &newer.known), WICK_ERROR_ARGUMENT, "size*");
    check_elements(out, 4, 1, 0, 1, 4, 9);
}

TEST(parameters_by_name_come_in_any_order) {
    float out[6];
    wick_tensor x[] = {VECTOR(ramp, WICK_F32)}, y = VECTOR(out, WICK_F32);
    wick_param params[] = {{"shift", wick_float(0.5)}, {"scale", wick_uint(2)}};
    check_ok(wick_call_by_name(NULL, "affine", ARGS(x, &y, .params = params, .param_count = 2)));
    check_elements(out, -3.5F, -1.5F, 0.5F, 2.5F, 4.5F, 6.5F);
    params[1].value = (wick_value){.kind = WICK_VALUE_DEFAULT};
    check_ok(wick_call_by_name(NULL, "affine", ARGS(x, &y, .params = params, .param_count = 2)));
    check_elements(out, -1.5F, -0.5F, 0.5F, 1.5F, 2.5F, 3.5F);
}

static uint64_t filled(wick_dtype dtype, wick_value value) {
    uint64_t element = 0;
    check_ok(wick_fill(NULL, value, AT(wick_scalar(&element, dtype))));
    return element;
}

TEST(parameters_keep_their_bits) {
    assert_int_equal(filled(WICK_I64, wick_int(INT64_MAX)), INT64_MAX);
    assert_int_equal(filled(WICK_I64, wick_float(-0x1p63)), INT64_MIN);
    assert_int_equal(filled(WICK_U64, wick_uint(UINT64_MAX)), UINT64_MAX);
    assert_int_equal(filled(WICK_U8, wick_float(255)), 255);
    assert_int_equal(filled(WICK_I8, wick_int(-128)), 0x80);
    assert_int_equal(filled(WICK_F64, wick_float(0.1)), encode(WICK_F64, 0.1));
    assert_int_equal(filled(WICK_F32, wick_float(0.1)), encode(WICK_F32, 0.1));

    /* By way of a double, this would become a tie and round down. */
    const int64_t above_a_tie = (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1;
    assert_int_equal(filled(WICK_F32, wick_int(above_a_tie)),
                     encode_integer(WICK_F32, above_a_tie));

    /* The scale would overflow f16, and the product does not. */
    uint16_t half = (uint16_t)encode(WICK_F16, 0x1p-10);
    wick_tensor x = wick_scalar(&half, WICK_F16);
    check_ok(
        wick_affine(NULL, &x, &x, WICK_OPTIONS(wick_affine_options, .scale = wick_int(1 << 20))));
    assert_int_equal(half, encode(WICK_F16, 1024));
}

TEST(parameters_that_do_not_fit_are_refused) {
    const struct {
        wick_dtype dtype;
        wick_value value;
    } cases[] = {{WICK_U8, wick_int(256)},
                 {WICK_U8, wick_int(-1)},
                 {WICK_I8, wick_int(-129)},
                 {WICK_I32, wick_float(0.5)},
                 {WICK_I32, wick_float(NAN)},
                 {WICK_I32, wick_float(INFINITY)},
                 {WICK_I64, wick_float(0x1p63)},
                 {WICK_I64, wick_uint(UINT64_C(1) << 63)},
                 {WICK_U64, wick_float(0x1p64)},
                 {WICK_U64, wick_int(-1)},
                 {WICK_F32, wick_float(1e39)},
                 {WICK_F32, wick_dtype_value(WICK_F32)},
                 {WICK_F32, {.kind = WICK_VALUE_DEFAULT}},
                 {WICK_F32, {.kind = (wick_value_kind)99}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t element = 77;
        check_refused(wick_fill(NULL, cases[i].value, AT(wick_scalar(&element, cases[i].dtype))),
                      WICK_ERROR_ARGUMENT, "fill", "value");
        assert_int_equal(element, 77);
    }
}

TEST(empty_tensors_need_no_data) {
    wick_tensor empty = wick_view(NULL, WICK_F32, SHAPE(3, 0));
    check_ok(wick_add(NULL, &empty, AT(wick_scalar(ramp, WICK_F32)), &empty));
    check_refused(wick_add(NULL, &empty, AT(VECTOR(ramp, WICK_F32)), &empty), WICK_ERROR_SHAPE,
                  "add");
}

TEST(infer_gives_each_kernel_its_broadcast_shape_and_dtype) {
    kernel subject;
    for (kernel_walk walk = {.module = wick_builtins()}; next_kernel(&walk, &subject);) {
        wick_tensor inputs[MAX_ARGUMENTS], result;
        for (int i = 0; i < subject.input_count; i++)
            inputs[i] = i ? wick_view(NULL, subject.dtypes[i], SHAPE(5, 1, 3))
                          : wick_view(NULL, subject.dtypes[i], SHAPE(1, 4, 3));
        wick_tensor given = wick_view(NULL, subject.output, SHAPE(1, 4, 3));
        wick_param params[MAX_ARGUMENTS];
        wick_args args = kernel_args(&subject, inputs, &given, subject.defaults, params);
        if (subject.input_count > 0 && subject.oracle->typing != CONVERSION)
            args.output_count = 0;
        check_ok(wick_infer(subject.op, &args, &result));
        check_view(&result, SHAPE(subject.input_count > 1 ? 5 : 1, 4, 3), STRIDES(12, 3, 1));
        assert_true(result.dtype == subject.output && !result.data);
    }
}

TEST(infer_takes_a_dtype_or_an_output) {
    wick_param_info info = {.size = sizeof info};
    check_ok(wick_op_param(&wick_cast_op, 0, &info));
    wick_param to_half = {info.name, wick_dtype_value(WICK_F16)};
    wick_tensor x[] = {VECTOR(ramp, WICK_F32)}, larger = wick_view(NULL, WICK_I8, SHAPE(2, 6)),
                result;
    wick_args args = {sizeof args, x, 1, .params = &to_half, .param_count = 1};
    check_ok(wick_infer(&wick_cast_op, &args, &result));
    assert_true(result.dtype == WICK_F16 && !result.data);

    check_ok(wick_infer(&wick_cast_op, ARGS(x, &larger, ), &result));
    check_view(&result, SHAPE(2, 6), STRIDES(6, 1));
    assert_int_equal(result.dtype, WICK_I8);

    check_refused(
        wick_infer(&wick_cast_op, ARGS(x, &larger, .params = &to_half, .param_count = 1), &result),
        WICK_ERROR_DTYPE, "cast", "f16", "i8");
    args.param_count = 0;
    check_refused(wick_infer(&wick_cast_op, &args, &result), WICK_ERROR_ARGUMENT, "cast",
                  info.name);
    check_refused(wick_infer(&wick_exp_op, &args, NULL), WICK_ERROR_ARGUMENT, "null");
    wick_param value = {"value", wick_int(1)};
    check_refused(wick_infer(&wick_fill_op,
                             WICK_OPTIONS(wick_args, .params = &value, .param_count = 1), &result),
                  WICK_ERROR_ARGUMENT, "fill");
}

int run_call_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(typed_functions_take_operands_in_order),
        cmocka_unit_test(options_left_out_have_their_defaults),
        cmocka_unit_test(options_may_be_older_or_newer_than_the_library),
        cmocka_unit_test(arguments_may_be_older_or_newer_than_the_library),
        cmocka_unit_test(parameters_by_name_come_in_any_order),
        cmocka_unit_test(parameters_keep_their_bits),
        cmocka_unit_test(parameters_that_do_not_fit_are_refused),
        cmocka_unit_test(empty_tensors_need_no_data),
        cmocka_unit_test(infer_gives_each_kernel_its_broadcast_shape_and_dtype),
        cmocka_unit_test(infer_takes_a_dtype_or_an_output),
    };
    return cmocka_run_group_tests_name("calls", tests, NULL, NULL);
}
