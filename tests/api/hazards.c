/* Inputs that have broken other kernel libraries, with results written out and not computed. */
#include "api/api.h"

enum {
    LENGTH = 67 /* whole vectors and a tail, on any target */
};

typedef struct hazard {
    const char *op;
    wick_dtype input, output;
    int input_count;
    long double x[3], result;
} hazard;

static const hazard hazards[] = {
    {"minimum", WICK_F32, WICK_F32, 2, {0.0, -0.0}, -0.0},
    {"minimum", WICK_F32, WICK_F32, 2, {-0.0, 0.0}, -0.0},
    {"maximum", WICK_F64, WICK_F64, 2, {0.0, -0.0}, 0.0},
    {"maximum", WICK_F32, WICK_F32, 2, {NAN, 1}, NAN},
    {"mul", WICK_F32, WICK_F32, 2, {INFINITY, 0}, NAN},
    {"clamp", WICK_F32, WICK_F32, 3, {5, 3, 1}, 1},
    {"relu", WICK_F16, WICK_F16, 1, {NAN}, NAN},
    {"round", WICK_F32, WICK_F32, 1, {2.5}, 2},

    {"remainder", WICK_I64, WICK_I64, 2, {INT64_MIN, -1}, 0},
    {"trunc_div", WICK_I32, WICK_I32, 2, {INT32_MIN, -1}, INT32_MIN},
    {"floor_div", WICK_I32, WICK_I32, 2, {-7, 2}, -4},
    {"floor_div", WICK_U8, WICK_U8, 2, {7, 0}, 0},
    {"remainder", WICK_I32, WICK_I32, 2, {-7, 2}, 1},
    {"remainder", WICK_F32, WICK_F32, 2, {6, -2}, -0.0},
    {"shift_left", WICK_U64, WICK_U64, 2, {1, 64}, 0},
    {"shift_right", WICK_I8, WICK_I8, 2, {-100, -1}, -1},
    {"pow", WICK_I32, WICK_I32, 2, {-1, -3}, -1},

    {"cast", WICK_F32, WICK_U32, 1, {5e9}, 4294967295},
    {"cast", WICK_F32, WICK_U8, 1, {-2}, 0},
    {"cast", WICK_F32, WICK_BF16, 1, {3.14}, 3.140625},
    {"cast", WICK_F32, WICK_F8E4M3, 1, {465}, 448},
    {"cast", WICK_F64, WICK_F16, 1, {1 + 0x1p-11 + 0x1p-30}, 1.0009765625},

    {"gelu_tanh", WICK_F32, WICK_F32, 1, {12}, 12},
    {"gelu_tanh", WICK_F32, WICK_F32, 1, {-14}, 0},
    {"silu", WICK_F32, WICK_F32, 1, {-200}, 0},
    {"silu", WICK_F32, WICK_F32, 1, {-INFINITY}, 0},
};

static void check_hazard(wick_context *context, const hazard *row) {
    uint64_t data[4][LENGTH] = {{0}};
    wick_tensor inputs[3], output = VECTOR(data[3], row->output);
    for (int k = 0; k < row->input_count; k++) {
        inputs[k] = VECTOR(data[k], row->input);
        for (size_t i = 0; i < LENGTH; i++)
            store_element(data[k], row->input, i, encode(row->input, row->x[k]));
    }
    wick_args args = {sizeof args, inputs, (size_t)row->input_count, &output, .output_count = 1};
    check_ok(wick_call_by_name(context, row->op, &args));

    bool any_zero = find_oracle(row->op)->accuracy == ACTIVATION;
    for (size_t i = 0; i < LENGTH; i++) {
        long double found = decode(row->output, load_element(data[3], row->output, i));
        bool same = found == row->result && (any_zero || !signbit(found) == !signbit(row->result));
        check(isnan(row->result) ? isnan(found) : same, "%s of %Lg gave %Lg at element %zu",
              row->op, row->x[0], found, i);
    }
}

static void check_strided_hazards(wick_context *context) {
    const float counting[] = {0, 1, 2, 3};
    float powers[2] = {0};
    wick_tensor x = wick_vector(counting, WICK_F32, 2), y = VECTOR(powers, WICK_F32);
    x.strides[0] = 2;
    check_ok(wick_exp(context, &x, &y));
    assert_true(powers[0] == 1 && fabsf(powers[1] - 7.389056F) < 1e-6F);

    check_ok(wick_fill(context, wick_float(INFINITY), &y));
    check_ok(wick_affine(context, &y, &y, WICK_OPTIONS(wick_affine_options, .scale = wick_int(0))));
    assert_true(isnan(powers[0]) && isnan(powers[1]));
}

TEST(known_hazards_on_every_target) {
    for (wick_target target = WICK_TARGET_BEST; next_target(&target);) {
        wick_context *context = make_context(WICK_OPTIONS(wick_context_options, target));
        for (size_t i = 0; i < COUNT_OF(hazards); i++)
            check_hazard(context, &hazards[i]);
        check_strided_hazards(context);
        wick_context_destroy(context);
    }
}

int run_hazard_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_hazards_on_every_target),
    };
    return cmocka_run_group_tests_name("hazards", tests, NULL, NULL);
}
