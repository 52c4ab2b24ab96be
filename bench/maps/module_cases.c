/* The cases of a user's maps, made from the registry alone. */
#include <string.h>

#include "maps/cases.h"
#include "maps/spec.h"

static void add_op(bench_suite *suite, const char *group, const wick_op *op, bench_map_spec spec) {
    wick_op_info info = {.size = sizeof info};
    bench_choice choices[BENCH_MAX_CHOICES];
    wick_op_describe(op, &info);
    spec.op = info.name;
    const int count = strcmp(info.kind, "map") == 0 ? bench_main_signatures(op, choices) : 0;
    for (int i = 0; i < count; i++) {
        spec.dtype = choices[i].dtype;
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
