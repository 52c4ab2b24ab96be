/* Plans: made once with no data, run many times, and able to say what they do. */
#include "api/api.h"

TEST(a_plan_keeps_its_own_copy_of_everything_but_data) {
    wick_tensor x[] = {wick_view(NULL, WICK_I32, SHAPE(2, 3))},
                y = wick_view(NULL, WICK_I32, SHAPE(3, 2));
    check_ok(wick_transpose(x, 0, 1, x));
    char name[] = "scale";
    wick_param scale = {name, wick_int(10)};
    wick_plan *plan;
    check_ok(wick_plan_create(NULL, &wick_affine_op,
                              ARGS(x, &y, .params = &scale, .param_count = 1), &plan));
    x[0] = y = wick_scalar(NULL, WICK_U8);
    scale.value = wick_int(name[0] = 0);

    int32_t first[] = {1, 2, 3, 4, 5, 6}, second[6];
    check_ok(wick_plan_run(plan, (const void *[]){first}, (void *[]){second}, NULL));
    check_elements(second, 10, 40, 20, 50, 30, 60);
    check_ok(wick_plan_run(plan, (const void *[]){second}, (void *[]){first}, NULL));
    check_elements(first, 100, 500, 400, 300, 200, 600);
    assert_string_equal(describe_plan(plan).variant, "strided");
    wick_plan_destroy(plan);
}

TEST(a_plan_gives_the_bits_of_a_call_for_every_kernel) {
    enum {
        LENGTH = 67
    };
    kernel subject;
    for (kernel_walk walk = {.module = wick_builtins()}; next_kernel(&walk, &subject);) {
        random_state random = seeded(subject.label, 4);
        uint64_t arguments[MAX_ARGUMENTS], data[MAX_ARGUMENTS][LENGTH];
        uint64_t called[LENGTH] = {0}, planned[LENGTH] = {0};
        wick_tensor inputs[MAX_ARGUMENTS], output = VECTOR(called, subject.output);
        const void *pointers[MAX_ARGUMENTS];
        for (int k = 0; k < subject.input_count; k++) {
            random_array(&random, subject.dtypes[k], data[k], LENGTH);
            inputs[k] = VECTOR(data[k], subject.dtypes[k]);
            pointers[k] = data[k];
        }
        random_params(&random, &subject, arguments);
        wick_param params[MAX_ARGUMENTS];
        wick_args args = kernel_args(&subject, inputs, &output, arguments, params);
        wick_plan *plan;
        check_ok(wick_call(NULL, subject.op, &args));
        check_ok(wick_plan_create(NULL, subject.op, &args, &plan));
        check_ok(
            wick_plan_run(plan, subject.input_count ? pointers : NULL, (void *[]){planned}, NULL));
        wick_plan_destroy(plan);
        check(memcmp(called, planned, sizeof called) == 0, "%s", subject.label);
    }
}

/* Nothing is allocated for the vectors, so they may be of any length. */
static wick_plan *plan_sum(wick_context *context, int64_t length) {
    wick_tensor x = wick_vector(NULL, WICK_F32, length);
    return plan_workload(context, &(workload){{x, x}, x, NULL});
}

TEST(only_large_plans_use_threads_and_stream) {
    for (wick_target target = WICK_TARGET_BEST; next_target(&target);) {
        wick_context *context =
            make_context(WICK_OPTIONS(wick_context_options, target, .threads = 4));
        wick_plan *small = plan_sum(context, 16), *large = plan_sum(context, INT64_C(1) << 33);
        wick_plan_info info = describe_plan(small);
        assert_true(info.threads == 1 && !info.streams && info.workspace == 0);
        assert_string_equal(info.variant, "contiguous");
        info = describe_plan(large);
        assert_true(info.threads == 4 && info.workspace == 0);
        if (target == WICK_TARGET_AVX2 || target == WICK_TARGET_AVX512)
            assert_true(info.streams && info.target == target);
        wick_plan_destroy(small);
        wick_plan_destroy(large);
        wick_context_destroy(context);
    }
}

TEST(explain_truncates_like_snprintf) {
    wick_plan *plan = plan_sum(NULL, 1000);
    char whole[4096], part[12];
    size_t length = wick_plan_explain(plan, whole, sizeof whole);
    assert_int_equal(length, strlen(whole));
    assert_non_null(strstr(whole, "add"));
    assert_non_null(strstr(whole, wick_target_name(describe_plan(plan).target)));
    assert_int_equal(wick_plan_explain(plan, NULL, 0), length);

    memset(part, '#', sizeof part);
    assert_int_equal(wick_plan_explain(plan, part, 10), length);
    assert_memory_equal(part, whole, 9);
    assert_memory_equal(part + 9, "\0##", 3);
    wick_plan_destroy(plan);
}

TEST(an_empty_plan_runs_on_null_data) {
    wick_plan *plan = plan_sum(NULL, 0);
    check_ok(wick_plan_run(plan, (const void *[]){NULL, NULL}, (void *[]){NULL}, NULL));
    wick_plan_destroy(plan);
}

TEST(null_arguments) {
    const wick_status bad = WICK_ERROR_ARGUMENT;
    float data[1] = {0};
    const void *inputs[] = {data, data};
    wick_tensor x[] = {VECTOR(data, WICK_F32)};
    wick_plan *plan = plan_sum(NULL, 1), *other;
    check_refused(wick_plan_create(NULL, &wick_neg_op, ARGS(x, x, ), NULL), bad, "null");
    check_refused(wick_plan_create(NULL, NULL, ARGS(x, x, ), &other), bad, "null");
    check_refused(wick_plan_create(NULL, &wick_neg_op, NULL, &other), bad, "null");
    check_refused(wick_plan_run(NULL, inputs, &x->data, NULL), bad, "null");
    check_refused(wick_plan_run(plan, NULL, &x->data, NULL), bad, "add", "null");
    check_refused(wick_plan_run(plan, inputs, NULL, NULL), bad, "add", "null");
    check_refused(wick_plan_describe(NULL, WICK_OPTIONS(wick_plan_info, )), bad, "null");
    check_refused(wick_plan_describe(plan, NULL), bad, "null");
    check_refused(wick_plan_describe(plan, &(wick_plan_info){0}), bad, "size*");
    wick_plan_destroy(plan);
    wick_plan_destroy(NULL);
}

int run_plan_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_keeps_its_own_copy_of_everything_but_data),
        cmocka_unit_test(a_plan_gives_the_bits_of_a_call_for_every_kernel),
        cmocka_unit_test(only_large_plans_use_threads_and_stream),
        cmocka_unit_test(explain_truncates_like_snprintf),
        cmocka_unit_test(an_empty_plan_runs_on_null_data),
        cmocka_unit_test(null_arguments),
    };
    return cmocka_run_group_tests_name("plans", tests, NULL, NULL);
}
