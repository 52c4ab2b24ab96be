/* Tests of the oracle itself: a judge that passes everything would prove nothing. */
#include "api/api.h"

#include "oracle/judge.h"

TEST(rounding_agrees_with_the_hardware) {
    random_state random = seeded("rounding", 0);
    for (int i = 0; i < 200000; i++) {
        uint64_t bits = random_element(&random, WICK_F64),
                 whole = random_element(&random, WICK_U64);
        double wide, from_whole = (double)whole;
        memcpy(&wide, &bits, sizeof wide);
        if (isnan(wide))
            continue;
        float narrow = (float)wide;
        check(decode(WICK_F64, bits) == wide, "%a is decoded wrongly", wide);
        assert_int_equal(encode(WICK_F64, wide), bits);
        assert_int_equal(encode(WICK_F32, wide), load_element(&narrow, WICK_F32, 0));
        assert_int_equal(encode_integer(WICK_F64, whole), load_element(&from_whole, WICK_F64, 0));
    }
}

TEST(narrow_floats_round_to_nearest_and_ties_to_even) {
    const wick_dtype dtypes[] = {WICK_F16, WICK_BF16, WICK_F8E4M3, WICK_F8E5M2};
    for (const wick_dtype *dtype = dtypes; dtype < dtypes + COUNT_OF(dtypes); dtype++) {
        for (uint64_t bits = 0; decode(*dtype, bits) < format_of(*dtype)->highest; bits++) {
            long double low = decode(*dtype, bits), gap = decode(*dtype, bits + 1) - low;
            check(gap == spacing(*dtype, low), "the spacing at %La is wrong", low);
            assert_int_equal(encode(*dtype, low + gap * 0.499L), bits);
            assert_int_equal(encode(*dtype, low + gap / 2), bits + bits % 2);
            assert_int_equal(encode(*dtype, low + gap * 0.501L), bits + 1);
        }
    }
}

TEST(narrow_floats_have_their_published_patterns) {
    assert_int_equal(encode(WICK_F16, 1), 0x3C00);
    assert_int_equal(encode(WICK_F16, 0x1p-24L), 0x0001);
    assert_int_equal(encode(WICK_F16, 65519), 0x7BFF);
    assert_int_equal(encode(WICK_F16, -65520), 0xFC00);
    assert_int_equal(encode(WICK_BF16, 3.14L), 0x4049);
    assert_int_equal(encode(WICK_F8E4M3, 1), 0x38);
    assert_int_equal(encode(WICK_F8E4M3, -INFINITY), 0xFE);
    assert_int_equal(encode(WICK_F8E5M2, 57344), 0x7B);
    assert_int_equal(encode(WICK_F8E5M2, 61440), 0x7C);
    assert_true(isnan(decode(WICK_F8E4M3, 0x7F)) && decode(WICK_F8E4M3, 0x78) == 256);
}

/* The fault in a result that is `steps` floats further from zero than the right one. */
static const char *fault_of(const char *op, wick_dtype dtype, double x, int64_t steps,
                            double declared_ulp) {
    kernel subject = {.oracle = find_oracle(op),
                      .input_count = 1,
                      .argument_count = 1,
                      .dtypes = {dtype},
                      .output = dtype,
                      .declared_ulp = declared_ulp};
    uint64_t arguments[MAX_ARGUMENTS] = {encode(dtype, x)};
    expectation expected = expect(&subject, arguments);
    return judge(&subject, &expected, expected.bits + (uint64_t)steps, WICK_TARGET_AVX2).fault;
}

TEST(the_judge_passes_each_bound_and_nothing_past_it) {
    static const struct {
        const char *op;
        wick_dtype dtype;
        double x;
        int passes, fails;
    } cases[] = {{"sqrt", WICK_F32, 2, 0, 1},
                 {"exp", WICK_F32, 1, 1, 3},
                 {"exp2", WICK_F32, 3, 3, 4},
                 {"exp2", WICK_F64, 3, 3, 4},
                 {"exp2", WICK_F16, 3, 1, 2},
                 {"exp2", WICK_F32, -140, 3, 4},
                 {"exp", WICK_F32, 0, 0, 1},
                 {"exp", WICK_F32, 100, 0, -1},
                 {"log", WICK_F32, 1, 0, 1},
                 {"tanh", WICK_F32, INFINITY, 0, -1},
                 {"silu", WICK_F32, 100, 8, 9},
                 {"silu", WICK_F32, -90, 1000, 1 << 29},
                 {"sigmoid", WICK_F16, INFINITY, 0, -1},
                 {"gelu", WICK_F32, -3, 400, 500},
                 {"gelu", WICK_F64, -3, 7, 9}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        check(!fault_of(cases[i].op, cases[i].dtype, cases[i].x, cases[i].passes, -1),
              "case %zu is judged too harshly", i);
        check(fault_of(cases[i].op, cases[i].dtype, cases[i].x, cases[i].fails, -1),
              "case %zu is judged too kindly", i);
    }
}

TEST(the_judge_minds_signs_nans_and_declared_bounds) {
    const int64_t sign = INT64_C(1) << 31, infinity_to_nan = 1;
    assert_non_null(fault_of("sin", WICK_F32, 0, sign, -1));
    assert_non_null(fault_of("floor", WICK_F32, 0.5, sign, -1));
    assert_non_null(fault_of("exp", WICK_F32, -200, sign, -1));
    assert_non_null(fault_of("exp", WICK_F32, 100, infinity_to_nan, -1));
    assert_non_null(fault_of("log", WICK_F32, -1, -(INT64_C(1) << 23), -1));
    assert_null(fault_of("exp2", WICK_F32, 3, 1, 1));
    assert_non_null(fault_of("exp2", WICK_F32, 3, 2, 1));
}

TEST(erfinv_inverts_libm) {
    const oracle *row = find_oracle("erfinv");
    for (int exponent = -60; exponent < 0; exponent++) {
        long double small = ldexpl(0.7L, exponent), large = (double)(1 - fmaxl(small, 0x1p-53L));
        check(fabsl(erfl(row->real(&small)) / small - 1) < 0x1p-60L, "at %La", small);
        check(fabsl(erfcl(row->real(&large)) / (1 - large) - 1) < 0x1p-55L, "at %La", large);
    }
}

int run_oracle_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounding_agrees_with_the_hardware),
        cmocka_unit_test(narrow_floats_round_to_nearest_and_ties_to_even),
        cmocka_unit_test(narrow_floats_have_their_published_patterns),
        cmocka_unit_test(the_judge_passes_each_bound_and_nothing_past_it),
        cmocka_unit_test(the_judge_minds_signs_nans_and_declared_bounds),
        cmocka_unit_test(erfinv_inverts_libm)};
    return cmocka_run_group_tests_name("oracle", tests, NULL, NULL);
}
