/* The registry: that it holds what is documented, and describes it truly. */
#include <wick/abi.h>

#include "api/api.h"

static const wick_op *find(const char *name) {
    const wick_op *op;
    check_ok(wick_find(name, &op));
    return op;
}

static wick_op_info describe(const wick_op *op) {
    wick_op_info info = {.size = sizeof info};
    check_ok(wick_op_describe(op, &info));
    return info;
}

TEST(every_op_has_an_oracle_and_a_description) {
    const char *previous = "";
    const wick_op *op;
    for (int i = 0; (op = wick_module_op(wick_builtins(), i)); i++) {
        wick_op_info info = describe(op);
        check(find_oracle(info.name) || strcmp(info.kind, "map") != 0,
              "%s has no row in tests/oracle", info.name);
        check(strcmp(previous, info.name) < 0, "%s is out of order", info.name);
        check(info.doc && strstr(info.source, ".lua:") && info.signature_count > 0,
              "%s lacks a source or a signature", info.name);
        assert_ptr_equal(find(info.name), op);
        previous = info.name;
    }
    assert_null(wick_module_op(wick_builtins(), -1));
    assert_ptr_equal(find("add"), &wick_add_op);
}

static void check_signature(const oracle *row, wick_dtype input, wick_dtype output) {
    const wick_op *op = find(row->name);
    wick_dtype dtypes[MAX_ARGUMENTS + 1];
    int count = describe(op).input_count;
    for (int i = 0; i < count; i++)
        dtypes[i] = i == 0 && row->typing == SELECTION ? WICK_BOOL : input;
    dtypes[count] = output;
    check(wick_supports(op, WICK_CPU, dtypes), "%s lacks %s -> %s", row->name,
          wick_dtype_name(input), wick_dtype_name(output));
}

TEST(every_documented_op_has_the_dtypes_that_make_sense) {
    const oracle *row;
    for (size_t i = 0; (row = oracle_at(i)); i++) {
        for (wick_dtype input = WICK_BOOL; wick_dtype_name(input); input++) {
            wick_dtype usual = row->typing == PREDICATE ? WICK_BOOL : input;
            for (wick_dtype output = WICK_BOOL; wick_dtype_name(output); output++)
                if (is_in(input, row->dtypes) && (output == usual || row->typing == CONVERSION))
                    check_signature(row, input, output);
        }
    }
}

TEST(no_signature_promotes_and_halves_keep_f32_parameters) {
    kernel subject;
    for (kernel_walk walk = {.module = wick_builtins()}; next_kernel(&walk, &subject);) {
        typing rule = subject.oracle->typing;
        int first = rule == SELECTION;
        wick_dtype common = subject.input_count ? subject.dtypes[first] : subject.output;
        for (int i = 0; i < subject.input_count; i++)
            check(subject.dtypes[i] == (i < first ? WICK_BOOL : common), "%s", subject.label);
        check(rule == CONVERSION || subject.output == (rule == PREDICATE ? WICK_BOOL : common),
              "%s", subject.label);
        for (int i = subject.input_count; i < subject.argument_count; i++)
            check(!is_in(common, HALVES) || is_in(subject.dtypes[i], FLOATS & ~HALVES),
                  "%s narrows a parameter", subject.label);
    }
}

TEST(every_signature_is_built_for_every_target) {
    const wick_op *op;
    for (int i = 0; (op = wick_module_op(wick_builtins(), i)); i++) {
        for (int k = 0; k < describe(op).signature_count; k++) {
            wick_signature_info info = {.size = sizeof info};
            check_ok(wick_op_signature(op, k, &info));
            assert_non_null(info.lanewise);
            assert_true(wick_supports(op, WICK_CPU, info.dtypes));
            for (wick_target target = WICK_TARGET_BEST; next_target(&target);)
                check(info.targets >> target & 1 || strchr(wick_target_name(target), '_'),
                      "%s lacks %s", describe(op).name, wick_target_name(target));
        }
    }
}

static bool supports(const wick_op *op, wick_dtype first, wick_dtype second, wick_dtype third) {
    return wick_supports(op, WICK_CPU, (wick_dtype[]){first, second, third});
}

TEST(supports_answers_for_each_operand) {
    assert_true(supports(&wick_add_op, WICK_F32, WICK_F32, WICK_NO_DTYPE));
    assert_true(supports(&wick_lt_op, WICK_I8, WICK_I8, WICK_BOOL));
    assert_false(supports(&wick_lt_op, WICK_I8, WICK_I8, WICK_I8));
    assert_false(supports(&wick_add_op, WICK_F32, WICK_F16, WICK_NO_DTYPE));
    assert_false(supports(&wick_div_op, WICK_I32, WICK_I32, WICK_NO_DTYPE));
    assert_false(supports(&wick_bitwise_or_op, WICK_F32, WICK_F32, WICK_NO_DTYPE));
    assert_false(supports(&wick_add_op, WICK_F8E4M3, WICK_F8E4M3, WICK_NO_DTYPE));
    assert_false(supports(&wick_add_op, (wick_dtype)(256 + WICK_F32), WICK_F32, WICK_F32));
    assert_false(supports(NULL, WICK_F32, WICK_F32, WICK_F32));
    assert_false(wick_supports(&wick_add_op, WICK_CPU, NULL));
    assert_false(
        wick_supports(&wick_neg_op, (wick_device_type)9, (wick_dtype[]){WICK_F32, WICK_F32}));
}

static void check_default(const wick_op *op, int index, const char *name, double value) {
    wick_param_info info = {.size = sizeof info};
    check_ok(wick_op_param(op, index, &info));
    assert_string_equal(info.name, name);
    wick_value found = info.default_value;
    check((found.kind == WICK_VALUE_FLOAT ? found.as.f : (double)found.as.i) == value &&
              found.kind != WICK_VALUE_DEFAULT && info.kind != WICK_PARAM_DTYPE,
          "the default of %s", name);
}

TEST(parameters_have_their_documented_names_and_defaults) {
    check_default(&wick_affine_op, 0, "scale", 1);
    check_default(&wick_affine_op, 1, "shift", 0);
    check_default(&wick_elu_op, 0, "alpha", 1);
    check_default(&wick_leaky_relu_op, 0, "slope", 0.01);

    wick_param_info info = {.size = sizeof info};
    check_ok(wick_op_param(&wick_fill_op, 0, &info));
    assert_string_equal(info.name, "value");
    assert_int_equal(info.default_value.kind, WICK_VALUE_DEFAULT);
    check_ok(wick_op_param(&wick_cast_op, 0, &info));
    assert_true(info.kind == WICK_PARAM_DTYPE);
}

/* As a program has them if it linked a module that an older Wick built. Before version 3, an op and
 * a format started with their name. */
TEST(what_was_built_for_another_abi_is_refused) {
    static const char *const unversioned[32] = {"snake"};
    static const uint32_t later[64] __attribute__((aligned(8))) = {WICK_ABI_VERSION + 1};
    float values[4] = {0};
    const wick_tensor x = wick_view(values, WICK_F32, SHAPE(1, 1)), *operands[] = {&x, &x};
    const wick_tensor y = wick_view(values + 1, WICK_F32, SHAPE(1, 1));
    const wick_args args = {sizeof args, &x, 1, &x, 1, NULL, 0};
    const void *const others[] = {unversioned, later};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        const void *other = others[i];
        wick_tensor out;
        wick_plan *plan;
        const wick_op *op;
        const wick_format *format;
#define CHECK_OUTDATED(call) check_refused(call, WICK_ERROR_MODULE, "ABI", "rebuild")
        CHECK_OUTDATED(wick_call(NULL, other, &args));
        CHECK_OUTDATED(wick_call_typed(NULL, other, operands, NULL, NULL));
        CHECK_OUTDATED(wick_call_typed_list(NULL, other, operands, 1, NULL, NULL));
        CHECK_OUTDATED(wick_infer(other, &args, &out));
        CHECK_OUTDATED(wick_plan_create(NULL, other, &args, &plan));
        CHECK_OUTDATED(wick_pack(NULL, other, &x, NULL, 0, &out));
        CHECK_OUTDATED(
            wick_linear(NULL, &x, &x, NULL, &y,
                        WICK_OPTIONS(wick_linear_options, .epilogue = WICK_EPILOGUE(.op = other))));
        CHECK_OUTDATED(wick_op_describe(other, &(wick_op_info){.size = sizeof(wick_op_info)}));
        CHECK_OUTDATED(wick_op_param(other, 0, NULL));
        CHECK_OUTDATED(wick_op_signature(other, 0, NULL));
        CHECK_OUTDATED(wick_format_describe(other, NULL));
        CHECK_OUTDATED(wick_quantized_view(values, sizeof values, other, SHAPE(32), &out));
        CHECK_OUTDATED(wick_module_find(other, "snake", &op));
        CHECK_OUTDATED(wick_module_find_format(other, "snake", &format));
        assert_false(wick_supports(other, WICK_CPU, (wick_dtype[]){WICK_F32, WICK_F32}));
        assert_null(wick_module_op(other, 0));
        assert_null(wick_module_format(other, 0));
    }
}

TEST(names_parse_back_to_what_they_name) {
    static const char *const dtypes[] = {"bool", "u8",  "i8",  "u16",    "i16",
                                         "u32",  "i32", "u64", "i64",    "f16",
                                         "bf16", "f32", "f64", "f8e4m3", "f8e5m2"};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        wick_dtype dtype;
        check_ok(wick_dtype_parse(dtypes[i], &dtype));
        assert_int_equal(dtype, WICK_BOOL + i);
        assert_string_equal(wick_dtype_name(dtype), dtypes[i]);
        assert_int_equal(wick_dtype_size(dtype), size_of(dtype));
    }
    static const char *const targets[] = {"portable",    "avx2",      "avx512",   "avx512_vnni",
                                          "neon",        "neon_dot",  "cuda",     "avx2_vnni",
                                          "avx512_bf16", "neon_i8mm", "neon_bf16"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        wick_target target;
        check_ok(wick_target_parse(targets[i], &target));
        assert_int_equal(target, WICK_TARGET_PORTABLE + i);
        assert_string_equal(wick_target_name(target), targets[i]);
    }
    for (wick_status status = WICK_OK; status < WICK_ERROR_FILE; status++)
        assert_string_not_equal(wick_status_name(status), wick_status_name(status + 1));
    assert_string_equal(wick_version(), WICK_VERSION);
}

TEST(numbers_that_name_nothing_are_harmless) {
    const int numbers[] = {-1, 99, INT32_MAX, INT32_MIN};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        assert_null(wick_dtype_name((wick_dtype)numbers[i]));
        assert_int_equal(wick_dtype_size((wick_dtype)numbers[i]), 0);
        assert_null(wick_target_name((wick_target)numbers[i]));
        assert_false(wick_target_available((wick_target)numbers[i]));
        assert_non_null(wick_status_name((wick_status)numbers[i]));
    }
}

TEST(bad_lookups_are_refused) {
    const wick_op *op;
    const wick_module *module;
    check_refused(wick_find("addd", &op), WICK_ERROR_NOT_FOUND, "addd");
    check_refused(wick_module_find(wick_builtins(), "zzz", &op), WICK_ERROR_NOT_FOUND, "zzz");
    check_refused(wick_dtype_parse("f128", &(wick_dtype){0}), WICK_ERROR_NOT_FOUND, "f128");
    check_refused(wick_target_parse("sse", &(wick_target){0}), WICK_ERROR_NOT_FOUND, "sse");
    check_refused(wick_module_load("./absent.so", &module), WICK_ERROR_MODULE, "absent.so");

    check_refused(wick_find(NULL, &op), WICK_ERROR_ARGUMENT, "null");
    check_refused(wick_find("add", NULL), WICK_ERROR_ARGUMENT, "null");
    check_refused(wick_module_find(NULL, "add", &op), WICK_ERROR_ARGUMENT, "null");
    check_refused(wick_module_load(NULL, &module), WICK_ERROR_ARGUMENT, "null");
    check_refused(wick_dtype_parse(NULL, &(wick_dtype){0}), WICK_ERROR_ARGUMENT, "null");
    check_refused(wick_target_parse("avx2", NULL), WICK_ERROR_ARGUMENT, "null");
    check_refused(wick_op_describe(NULL, WICK_OPTIONS(wick_op_info, )), WICK_ERROR_ARGUMENT,
                  "null");
    check_refused(wick_op_describe(&wick_add_op, NULL), WICK_ERROR_ARGUMENT, "null");

    check_refused(wick_op_param(&wick_elu_op, 1, WICK_OPTIONS(wick_param_info, )),
                  WICK_ERROR_ARGUMENT, "elu");
    check_refused(wick_op_signature(&wick_add_op, -1, WICK_OPTIONS(wick_signature_info, )),
                  WICK_ERROR_ARGUMENT, "add");
}

TEST(a_description_fills_only_the_size_it_is_given) {
    wick_op_info older = {.size = offsetof(wick_op_info, input_count), .input_count = -7};
    check_ok(wick_op_describe(&wick_add_op, &older));
    assert_string_equal(older.name, "add");
    assert_int_equal(older.input_count, -7);
    assert_int_equal(older.size, offsetof(wick_op_info, input_count));

    struct {
        wick_op_info known;
        int64_t added;
    } newer = {.known.size = sizeof newer};
    check_ok(wick_op_describe(&wick_add_op, &newer.known));
    assert_int_equal(newer.known.input_count, 2);
    assert_int_equal(newer.added, 0);

    check_refused(wick_op_describe(&wick_add_op, &(wick_op_info){0}), WICK_ERROR_ARGUMENT, "size*");
}

int run_registry_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_has_an_oracle_and_a_description),
        cmocka_unit_test(every_documented_op_has_the_dtypes_that_make_sense),
        cmocka_unit_test(no_signature_promotes_and_halves_keep_f32_parameters),
        cmocka_unit_test(every_signature_is_built_for_every_target),
        cmocka_unit_test(supports_answers_for_each_operand),
        cmocka_unit_test(parameters_have_their_documented_names_and_defaults),
        cmocka_unit_test(what_was_built_for_another_abi_is_refused),
        cmocka_unit_test(names_parse_back_to_what_they_name),
        cmocka_unit_test(numbers_that_name_nothing_are_harmless),
        cmocka_unit_test(bad_lookups_are_refused),
        cmocka_unit_test(a_description_fills_only_the_size_it_is_given),
    };
    return cmocka_run_group_tests_name("registry", tests, NULL, NULL);
}
