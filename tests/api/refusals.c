/* Bad input gets the right status and a message that names op, operand and cause. Nothing is
 * written. */
#include "api/api.h"

enum {
    ROWS = 3,
    COLUMNS = 5
};

/* A valid call, which a test then spoils. */
typedef struct call {
    const kernel *subject;
    wick_tensor operands[MAX_ARGUMENTS + 1];
    wick_param params[MAX_ARGUMENTS + 2];
    wick_args args;
} call;

static uint64_t memory[MAX_ARGUMENTS + 1][ROWS * COLUMNS + 1];

static void prepare(call *made, const kernel *subject) {
    int count = subject->input_count;
    made->subject = subject;
    for (int i = 0; i <= count; i++)
        made->operands[i] = wick_view(memory[i], i < count ? subject->dtypes[i] : subject->output,
                                      SHAPE(ROWS, COLUMNS));
    made->args = kernel_args(subject, made->operands, &made->operands[count], subject->defaults,
                             made->params);
    for (size_t i = 0; i < sizeof memory; i++)
        ((unsigned char *)memory)[i] = (unsigned char)(i % 251);
}

static void check_nothing_written(void) {
    for (size_t i = 0; i < sizeof memory; i++)
        check(((unsigned char *)memory)[i] == i % 251, "a refused call wrote to memory");
}

/* Planning and inferring look at no data, so they may take what a call does not. */
static void check_spoilt(const call *made, bool about_data, wick_status status, const char *operand,
                         const char *cause) {
    const kernel *subject = made->subject;
    const char *words[] = {subject->name, cause, operand, NULL};
    check_refusal(subject->label, wick_call(NULL, subject->op, &made->args), status, words);

    wick_plan *plan = NULL;
    wick_status planned = wick_plan_create(NULL, subject->op, &made->args, &plan);
    if (about_data) {
        void *data[MAX_ARGUMENTS + 1];
        for (int i = 0; i <= subject->input_count; i++)
            data[i] = made->operands[i].data;
        check_ok(planned);
        planned = wick_plan_run(plan, (const void **)data, data + subject->input_count, NULL);
        wick_plan_destroy(plan);
    }
    check_refusal(subject->label, planned, status, words);

    wick_tensor result;
    assert_int_equal(wick_infer(subject->op, &made->args, &result), about_data ? WICK_OK : status);
    check_nothing_written();
}

static void for_each_operand(void (*spoil_and_check)(call *made, wick_tensor *x,
                                                     const char *name)) {
    kernel subject;
    for (kernel_walk walk = {.module = wick_builtins()}; next_kernel(&walk, &subject);) {
        for (int i = 0; i <= subject.input_count; i++) {
            call made;
            prepare(&made, &subject);
            spoil_and_check(&made, &made.operands[i], subject.operand_names[i]);
        }
    }
}

/* A test that runs its body on each operand `x`, called `name`, of a call `made` of each kernel. */
#define OPERAND_TEST(test)                                                                         \
    static void test##_body(call *made, wick_tensor *x, const char *name);                         \
    TEST(test) {                                                                                   \
        for_each_operand(test##_body);                                                             \
    }                                                                                              \
    static void test##_body(call *made, wick_tensor *x, const char *name)

OPERAND_TEST(null_data) {
    x->data = NULL;
    check_spoilt(made, true, WICK_ERROR_ARGUMENT, name, "null");
}

OPERAND_TEST(misaligned_data) {
    if (size_of(x->dtype) == 1)
        return;
    x->data = (char *)x->data + size_of(x->dtype) / 2;
    check_spoilt(made, true, WICK_ERROR_ARGUMENT, name, "align*");
}

OPERAND_TEST(bad_ranks) {
    const int32_t ranks[] = {WICK_MAX_RANK + 1, -1, INT32_MAX};
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        x->rank = ranks[i];
        check_spoilt(made, false, WICK_ERROR_SHAPE, name, "rank");
    }
}

OPERAND_TEST(negative_sizes) {
    x->shape[1] = -COLUMNS;
    check_spoilt(made, false, WICK_ERROR_SHAPE, name, "negative");
    x->shape[0] = 0;
    check_spoilt(made, false, WICK_ERROR_SHAPE, name, "negative");
}

OPERAND_TEST(sizes_that_overflow) {
    x->shape[0] = x->shape[1] = INT64_C(1) << 32;
    check_spoilt(made, false, WICK_ERROR_SHAPE, name, "overflow*");
}

OPERAND_TEST(strides_that_overflow) {
    const int64_t strides[] = {INT64_MAX, INT64_MIN, INT64_MAX / (int64_t)size_of(x->dtype)};
    for (size_t i = 0; i < COUNT_OF(strides); i++) {
        x->strides[0] = strides[i];
        check_spoilt(made, false, WICK_ERROR_SHAPE, name, "overflow*");
    }
}

OPERAND_TEST(shapes_that_do_not_broadcast) {
    if (made->subject->input_count == 0)
        return;
    x->shape[1] = COLUMNS - 1;
    check_spoilt(made, false, WICK_ERROR_SHAPE, name, "broadcast*");
    if (x == made->args.outputs) { /* an output is never stretched */
        x->shape[1] = 1;
        check_spoilt(made, false, WICK_ERROR_SHAPE, name, "broadcast*");
        *x = wick_vector(x->data, x->dtype, COLUMNS);
        check_spoilt(made, false, WICK_ERROR_SHAPE, name, "broadcast*");
    }
}

OPERAND_TEST(numbers_that_are_not_dtypes) {
    const int numbers[] = {99, -1, 256 + (int)x->dtype, WICK_NO_DTYPE};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        x->dtype = (wick_dtype)numbers[i];
        check_spoilt(made, false, WICK_ERROR_DTYPE, name, "dtype");
    }
}

OPERAND_TEST(dtypes_with_no_kernel) {
    (void)name;
    wick_dtype dtypes[MAX_ARGUMENTS + 1];
    for (x->dtype = WICK_BOOL; wick_dtype_name(x->dtype); x->dtype++) {
        for (int i = 0; i <= made->subject->input_count; i++)
            dtypes[i] = made->operands[i].dtype;
        if (!wick_supports(made->subject->op, WICK_CPU, dtypes))
            check_spoilt(made, false, WICK_ERROR_DTYPE, NULL, wick_dtype_name(x->dtype));
    }
}

OPERAND_TEST(numbers_that_are_not_devices) {
    x->device.type = (wick_device_type)9;
    check_spoilt(made, false, WICK_ERROR_ARGUMENT, name, "device*");
}

TEST(wrong_counts_and_unknown_parameters) {
    kernel subject;
    for (kernel_walk walk = {.module = wick_builtins()}; next_kernel(&walk, &subject);) {
        call made;
        prepare(&made, &subject);
        made.args.input_count++;
        check_spoilt(&made, false, WICK_ERROR_ARGUMENT, NULL, "input*");
        made.args.input_count--;
        made.args.output_count++;
        check_spoilt(&made, false, WICK_ERROR_ARGUMENT, NULL, "output*");
        made.args.output_count--;

        wick_param *extra = &made.params[made.args.param_count++];
        *extra = (wick_param){"gamma", wick_int(1)};
        check_spoilt(&made, false, WICK_ERROR_ARGUMENT, "gamma", "parameter*");
        extra->name = NULL;
        check_spoilt(&made, false, WICK_ERROR_ARGUMENT, NULL, "null");
        if (extra > made.params) {
            *extra = made.params[0];
            check_spoilt(&made, false, WICK_ERROR_ARGUMENT, extra->name, "twice");
        }
    }
}

TEST(mixed_dtypes_name_both_and_point_to_cast) {
    wick_tensor single = wick_vector(memory[0], WICK_F32, 2),
                half = wick_vector(memory[1], WICK_F16, 2);
    check_refused(wick_add(NULL, &single, &half, &single), WICK_ERROR_DTYPE, "add", "f32", "f16",
                  "cast", operand_name(&wick_add_op, 0), operand_name(&wick_add_op, 1));
    check_refused(wick_exp(NULL, &single, &half), WICK_ERROR_DTYPE, "exp", "f32", "f16",
                  operand_name(&wick_exp_op, 1));
    check_refused(wick_where(NULL, &single, &single, &single, &single), WICK_ERROR_DTYPE, "where",
                  "bool", operand_name(&wick_where_op, 0));
}

TEST(null_arguments) {
    const wick_status bad = WICK_ERROR_ARGUMENT;
    wick_tensor x[] = {wick_vector(memory[0], WICK_F32, 2)};
    check_refused(wick_add(NULL, x, NULL, x), bad, "add", operand_name(&wick_add_op, 1), "null");
    check_refused(wick_add(NULL, x, x, NULL), bad, "add", operand_name(&wick_add_op, 2), "null");
    check_refused(wick_call(NULL, NULL, ARGS(x, x, )), bad, "null");
    check_refused(wick_call(NULL, &wick_neg_op, NULL), bad, "null");
    check_refused(wick_call(NULL, &wick_neg_op, ARGS(x, NULL, )), bad, "neg", "null");
    check_refused(
        wick_call(NULL, &wick_neg_op, &(wick_args){sizeof(wick_args), NULL, 1, x, 1, NULL, 0}), bad,
        "neg", "null");
    check_refused(wick_call(NULL, &wick_elu_op, ARGS(x, x, .param_count = 1)), bad, "elu", "null");
    check_refused(wick_call_by_name(NULL, NULL, ARGS(x, x, )), bad, "null");
    check_refused(wick_call_by_name(NULL, "negate", ARGS(x, x, )), WICK_ERROR_NOT_FOUND, "negate");
}

TEST(a_message_outlasts_calls_that_succeed_and_survives_a_long_name) {
    static char name[100000];
    memset(name, 'q', sizeof name - 1);
    const wick_op *op;
    assert_int_equal(wick_find(name, &op), WICK_ERROR_NOT_FOUND);
    check_ok(wick_find("add", &op));
    assert_non_null(strstr(wick_error_message(), "qqqq"));
}

/* One op of each planner that has an axis, and the views. */
TEST(an_axis_out_of_range_is_a_bad_shape_everywhere) {
    const wick_tensor x = wick_view(memory[0], WICK_F32, SHAPE(ROWS, COLUMNS));
    const wick_tensor index = wick_view(memory[1], WICK_I64, SHAPE(ROWS, COLUMNS));
    const struct {
        const char *name;
        size_t count;
        wick_tensor inputs[2];
    } ops[] = {{"sum", 1, {x}},  {"softmax", 1, {x}},       {"softmax_backward", 2, {x, x}},
               {"sort", 1, {x}}, {"gather", 2, {x, index}}, {"concat", 2, {x, x}}};
    const struct {
        int axis;
        const char *words;
    } strays[] = {{2, "axis 2 is out of range"}, {-3, "axis -3 is out of range"}};
    wick_tensor result;
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        for (size_t j = 0; j < COUNT_OF(ops); j++) {
            const wick_op *op;
            wick_param axis = {"axis", wick_int(-2)};
            const wick_args args = {sizeof args, ops[j].inputs, ops[j].count, NULL, 0, &axis, 1};
            check_ok(wick_find(ops[j].name, &op));
            check_ok(wick_infer(op, &args, &result));
            axis.value = wick_int(strays[i].axis);
            check_refused(wick_infer(op, &args, &result), WICK_ERROR_SHAPE, ops[j].name,
                          strays[i].words, "[3, 5]");
        }
        check_refused(wick_reverse(&x, strays[i].axis, &result), WICK_ERROR_SHAPE, "wick_reverse",
                      strays[i].words, "[3, 5]");
    }
}

int run_refusal_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_data),
        cmocka_unit_test(misaligned_data),
        cmocka_unit_test(bad_ranks),
        cmocka_unit_test(negative_sizes),
        cmocka_unit_test(sizes_that_overflow),
        cmocka_unit_test(strides_that_overflow),
        cmocka_unit_test(shapes_that_do_not_broadcast),
        cmocka_unit_test(an_axis_out_of_range_is_a_bad_shape_everywhere),
        cmocka_unit_test(numbers_that_are_not_dtypes),
        cmocka_unit_test(dtypes_with_no_kernel),
        cmocka_unit_test(numbers_that_are_not_devices),
        cmocka_unit_test(wrong_counts_and_unknown_parameters),
        cmocka_unit_test(mixed_dtypes_name_both_and_point_to_cast),
        cmocka_unit_test(null_arguments),
        cmocka_unit_test(a_message_outlasts_calls_that_succeed_and_survives_a_long_name),
    };
    return cmocka_run_group_tests_name("refusals", tests, NULL, NULL);
}
