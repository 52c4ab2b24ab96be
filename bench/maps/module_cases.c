/* The cases of a user's module, made from its registry alone. */
#include "maps/cases.h"
#include "maps/spec.h"

static const wick_dtype main_dtypes[] = {WICK_F32, WICK_F16, WICK_BF16,
                                         WICK_F64, WICK_I32, WICK_U8};

static bool is_among(int value, const int *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i] == value)
            return true;
    return false;
}

static void add_op(bench_suite *suite, const char *group, const wick_op *op, bench_map_spec spec) {
    wick_op_info info = {.size = sizeof info};
    wick_op_describe(op, &info);
    spec.op = info.name;

    /* With mixed inputs, two dtypes can pick one signature. */
    int picked[BENCH_COUNT(main_dtypes)];
    size_t count = 0;
    for (size_t i = 0; i < BENCH_COUNT(main_dtypes); i++) {
        spec.dtype = main_dtypes[i];
        int signature = bench_pick_signature(op, spec.dtype, WICK_NO_DTYPE);
        if (signature < 0 || is_among(signature, picked, count))
            continue;
        picked[count++] = signature;
        bench_add_map(suite, group, &spec);
    }

    wick_signature_info first = {.size = sizeof first};
    if (count == 0 && wick_op_signature(op, 0, &first) == WICK_OK) {
        spec.dtype = first.dtypes[0];
        bench_add_map(suite, group, &spec);
    }
}

static void add_group(bench_suite *suite, const char *group, const wick_module *module,
                      size_t length) {
    /* Through a plan, as the steps of the unfused form are. */
    const bench_map_spec spec = {
        .rows = length, .module = module, .calling = BENCH_PLANNED_CALL, .is_users = true};
    const wick_op *op;
    for (int i = 0; (op = wick_module_op(module, i)); i++)
        add_op(suite, group, op, spec);
}

void bench_add_module_cases(bench_suite *suite, const wick_module *module) {
    add_group(suite, "cache", module, BENCH_IN_CACHE);
    add_group(suite, "memory", module, BENCH_IN_MEMORY);
}
