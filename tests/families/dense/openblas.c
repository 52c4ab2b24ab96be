/* OpenBLAS as a provider, which runs in this process, and as an oracle for large products. */
#include <dlfcn.h>
#include <stdlib.h>

#include <wick/wick.h>

#include "dense.h"

static const wick_tensor none;

static wick_context *context_with(wick_provider provider) {
    wick_context *context;
    check_ok(wick_context_create(WICK_OPTIONS(wick_context_options, .matmul = provider), &context));
    return context;
}

/* Sanitizers cannot follow its threads, and an emulated machine would only repeat these tests. */
static void *need_openblas(void) {
    need_effort(100);
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        skip_test();
    return library;
}

static bool goes_to_openblas(wick_context *context, const wick_op *op, const wick_args *args) {
    wick_plan *plan;
    wick_plan_info info = {.size = sizeof info};
    check_ok(wick_plan_create(context, op, args, &plan));
    check_ok(wick_plan_describe(plan, &info));
    wick_plan_destroy(plan);
    return strcmp(info.variant, "openblas") == 0;
}

/* This comes first, as a library that has been loaded stays. */
TEST(a_missing_openblas_is_an_error_only_where_it_is_needed) {
    const wick_tensor a = TENSOR(WICK_F32, SHAPE(2, 2), 1, 2, 3, 4), out = copy_of(a);
    wick_context *chosen = context_with(WICK_PROVIDER_OPENBLAS),
                 *own = context_with(WICK_PROVIDER_WICK);
    setenv("WICK_OPENBLAS", "no-such-openblas.so", 1);
    assert_int_equal(wick_matmul(chosen, &a, &a, &out, NULL), WICK_ERROR_UNSUPPORTED);
    assert_non_null(strstr(wick_error_message(), "no-such-openblas.so"));
    setenv("WICK_OPENBLAS", "libm.so.6", 1);
    assert_int_equal(wick_matmul(chosen, &a, &a, &out, NULL), WICK_ERROR_UNSUPPORTED);
    assert_non_null(strstr(wick_error_message(), "libm.so.6 is not OpenBLAS"));
    CHECK_VALUES(out, 1, 2, 3, 4);
    check_ok(wick_matmul(own, &a, &a, &out, NULL));
    CHECK_VALUES(out, 7, 10, 15, 22);
    unsetenv("WICK_OPENBLAS");
    wick_context_destroy(chosen);
    wick_context_destroy(own);
}

static wick_provider provider_given(wick_provider option) {
    wick_context *context = context_with(option);
    wick_context_info info = {.size = sizeof info};
    check_ok(wick_context_describe(context, &info));
    wick_context_destroy(context);
    return info.matmul;
}

TEST(the_environment_chooses_unless_the_context_does) {
    wick_context *context;
    setenv("WICK_MATMUL", "openblas", 1);
    assert_int_equal(provider_given(WICK_PROVIDER_DEFAULT), WICK_PROVIDER_OPENBLAS);
    assert_int_equal(provider_given(WICK_PROVIDER_WICK), WICK_PROVIDER_WICK);
    setenv("WICK_MATMUL", "mkl", 1);
    assert_int_equal(wick_context_create(NULL, &context), WICK_ERROR_ARGUMENT);
    assert_non_null(strstr(wick_error_message(), "WICK_MATMUL is 'mkl'"));
    unsetenv("WICK_MATMUL");
    assert_int_equal(provider_given(WICK_PROVIDER_DEFAULT), WICK_PROVIDER_WICK);
}

TEST(openblas_takes_what_it_can_and_wick_the_rest) {
    need_openblas();
    wick_context *context = context_with(WICK_PROVIDER_OPENBLAS);
    size_t taken = 0, left = 0;
    FOR_CASES(200) {
        const wick_dtype dtype = random_dtype("linear", 1 << WICK_F32 | 1 << WICK_F64);
        const extents e = random_extents();
        const int64_t batch = between(1, 2);
        const wick_tensor inputs[] = {random_matrix(dtype, SHAPE(batch, e.rows, e.depth)),
                                      random_matrix(dtype, SHAPE(e.columns, e.depth)),
                                      between(0, 1) ? random_matrix(dtype, SHAPE(e.columns))
                                                    : none};
        const wick_tensor out = random_output(dtype, SHAPE(batch, e.rows, e.columns));
        const wick_param epilogue = {"epilogue", WICK_EPILOGUE(.op = &wick_relu_op)};
        const wick_args args = {sizeof args, inputs, 3, &out, 1, &epilogue, (size_t)between(0, 1)};
        const truth expected = multiply(inputs[0], transposed(inputs[1]), inputs[2]);
        for (int64_t i = 0; args.param_count > 0 && i < count_of(out); i++)
            expected.values[i] = fmaxl(expected.values[i], 0);
        ++*(goes_to_openblas(context, &wick_linear_op, &args) ? &taken : &left);
        check_ok(wick_call(context, &wick_linear_op, &args));
        check_product(out, expected);
    }
    assert_true(taken > 10 && left > 10);
    const wick_tensor image[] = {dense_tensor(WICK_F32, SHAPE(8, 8)),
                                 dense_tensor(WICK_F32, SHAPE(8, 8, 1)), none};
    const wick_tensor filtered = dense_tensor(WICK_F32, SHAPE(8, 8));
    assert_false(
        goes_to_openblas(context, &wick_conv1d_op,
                         &(wick_args){sizeof(wick_args), image, 3, &filtered, 1, NULL, 0}));
    wick_context_destroy(context);
}

TEST(its_thread_count_stays_the_hosts) {
    void *library = need_openblas(), *found[] = {dlsym(library, "openblas_set_num_threads"),
                                                 dlsym(library, "openblas_get_num_threads")};
    void (*set_threads)(int);
    int (*get_threads)(void);
    memcpy(&set_threads, &found[0], sizeof *found);
    memcpy(&get_threads, &found[1], sizeof *found);
    const int before = get_threads();
    set_threads(before + 1);
    const int hosts = get_threads();
    const wick_tensor a = TENSOR(WICK_F32, SHAPE(2, 2), 1, 2, 3, 4), out = copy_of(a);
    wick_context *context = context_with(WICK_PROVIDER_OPENBLAS);
    check_ok(wick_matmul(context, &a, &a, &out, NULL));
    wick_context_destroy(context);
    assert_int_equal(get_threads(), hosts);
    set_threads(before);
}

static wick_tensor whole_numbers(wick_dtype dtype, int64_t rows, int64_t columns, bool is_turned) {
    const wick_tensor x =
        dense_tensor(dtype, is_turned ? SHAPE(columns, rows) : SHAPE(rows, columns));
    for (int64_t i = 0; i < rows * columns; i++) {
        if (dtype == WICK_F32)
            ((float *)x.data)[i] = (float)between(1, 60);
        else
            ((double *)x.data)[i] = (double)between(1, 60);
    }
    return is_turned ? transposed(x) : x;
}

/* Small whole numbers, so that both must be exact, at sizes that plain loops are too slow for. */
TEST(large_products_equal_those_of_openblas) {
    static const extents sizes[] = {
        {530, 1024, 300}, {33, 1100, 2100}, {5, 1100, 2100}, {130, 600, 1100}, {600, 2100, 40}};
    need_openblas();
    wick_context *context = context_with(WICK_PROVIDER_OPENBLAS);
    FOR_CASES(5) {
        const wick_dtype dtype = random_dtype("matmul", 1 << WICK_F32 | 1 << WICK_F64);
        const extents e = sizes[rounds.left % COUNT_OF(sizes)];
        const bool is_plain = rounds.left % COUNT_OF(sizes) < 3 || between(0, 1);
        const wick_tensor inputs[] = {
            whole_numbers(dtype, e.rows, e.depth, !is_plain && between(0, 1)),
            whole_numbers(dtype, e.depth, e.columns, !is_plain)};
        const wick_tensor out = dense_tensor(dtype, SHAPE(e.rows, e.columns));
        const wick_tensor expected = dense_tensor(dtype, SHAPE(e.rows, e.columns));
        const wick_args args = {sizeof args, inputs, 2, &expected, 1, NULL, 0};
        assert_true(goes_to_openblas(context, &wick_matmul_op, &args));
        check_ok(wick_call(context, &wick_matmul_op, &args));
        RUN("matmul", .inputs = {inputs[0], inputs[1]}, .outputs = {out});
        check_same_bits(out, expected);
    }
    wick_context_destroy(context);
}
