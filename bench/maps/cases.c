/* The built-in cases of the elementwise ops, and their targets. */
#include "maps/cases.h"

#include "maps/spec.h"
#include "timed.wick.h"

/* clang-format off */
#define WIDE .range = {-4, 4} /* takes in both sides of where functions change their method */
#define POSITIVE .range = {0.01, 100}
#define UNIT .range = {-0.999, 0.999}
#define BYTES .range = {0, 256}
#define LARGE .range = {-2e9, 2e9}
#define DIVISORS .second_range = {1, 1000}
/* clang-format on */

enum {
    SIDE = 4096
};

#define CEILING_SHARE 0.85

static const float scale_and_shift[BENCH_LOOP_PARAMS] = {1.5f, 0.25f};

/* In place, any other scale would reach zero or infinity as the runs repeat. */
static const float negation[BENCH_LOOP_PARAMS] = {-1, 0};

/* A bare loop checks nothing, so these targets are over a library that does. */
static const bench_map_spec calls[] = {
    {"add", WICK_F32, 16, WIDE, .calling = BENCH_TYPED_CALL, .goal = {7, "ggml", 0}},
    {"add", WICK_F32, 16, WIDE, .calling = BENCH_PLANNED_CALL, .goal = {15, "ggml", 0}},
    {"add", WICK_F32, 16, WIDE, .calling = BENCH_TYPED_CALL, .is_traced = true},
    {"add", WICK_F32, 16, WIDE, .calling = BENCH_PLANNED_CALL, .is_traced = true},
};

static const bench_map_spec memory[] = {
    {"copy", WICK_F32, WIDE, .goal.share = CEILING_SHARE},
    {"add", WICK_F32, WIDE, .goal = {1.25, NULL, CEILING_SHARE}},
    {"add", WICK_F32, WIDE, .layout = BENCH_IN_PLACE},
    {"add", WICK_F32, SIDE, WIDE, .columns = SIDE, .layout = BENCH_ROW, .goal.ratio = 1.25},
    {"add", WICK_F32, SIDE, WIDE, .columns = SIDE, .layout = BENCH_COLUMN, .goal.ratio = 1.25},
    {"add", WICK_F16, WIDE, .goal.ratio = 1},
    {"add", WICK_BF16, WIDE, .goal.ratio = 1.5},
    {"affine", WICK_F32, WIDE, .params = scale_and_shift, .goal.ratio = 1.25},
    {"affine", WICK_F32, WIDE, .layout = BENCH_IN_PLACE, .params = negation},
    {"cast", WICK_F32, WIDE, .to = WICK_F16, .goal.ratio = 1.25},
    {"cast", WICK_F16, WIDE, .to = WICK_F32, .goal.ratio = 1.25},
    {"cast", WICK_F32, WIDE, .to = WICK_BF16, .goal.ratio = 1.25},
    {"cast", WICK_BF16, WIDE, .to = WICK_F32, .goal.ratio = 1.25},
    {"cast", WICK_U8, BYTES, .to = WICK_F32, .goal.ratio = 1.25},
    /* A vectorised loop is held back by memory alone, so this target is over a library too. */
    {"where", WICK_F32, WIDE, .goal = {3, "ort", CEILING_SHARE}},
    {"copy", WICK_F32, SIDE, WIDE, .columns = SIDE, .layout = BENCH_TRANSPOSED, .goal.ratio = 2.5},
    {"add", WICK_F32, SIDE, WIDE, .columns = SIDE, .layout = BENCH_TRANSPOSED, .goal.ratio = 2.5},
    {"swiglu", WICK_F32, WIDE, .goal.ratio = 1.4},
    {"silu_mul_add", WICK_F32, WIDE, .module = &timed_module, .goal.ratio = 1.4},
};

static const bench_map_spec math[] = {
    {"exp", WICK_F32, .range = {-20, 20}, .goal.ratio = 1.4},
    {"exp2", WICK_F32, .range = {-20, 20}},
    {"expm1", WICK_F32, WIDE},
    {"log", WICK_F32, POSITIVE, .goal.ratio = 2},
    {"log2", WICK_F32, POSITIVE},
    {"log10", WICK_F32, POSITIVE},
    {"log1p", WICK_F32, .range = {-0.9, 4}},
    {"sin", WICK_F32, .range = {-10, 10}, .goal.ratio = 1.3},
    {"cos", WICK_F32, .range = {-10, 10}},
    {"tan", WICK_F32, .range = {-10, 10}},
    {"asin", WICK_F32, UNIT},
    {"acos", WICK_F32, UNIT},
    {"atan", WICK_F32, WIDE},
    {"atan2", WICK_F32, WIDE},
    {"sinh", WICK_F32, WIDE},
    {"cosh", WICK_F32, WIDE},
    {"tanh", WICK_F32, WIDE, .goal.ratio = 1},
    {"asinh", WICK_F32, WIDE},
    {"acosh", WICK_F32, .range = {1, 10}},
    {"atanh", WICK_F32, UNIT},
    {"erf", WICK_F32, WIDE, .goal.ratio = 1.2},
    {"erfc", WICK_F32, WIDE},
    {"sqrt", WICK_F32, POSITIVE},
    {"rsqrt", WICK_F32, POSITIVE},
    {"cbrt", WICK_F32, WIDE},
    {"pow", WICK_F32, POSITIVE, .second_range = {-4, 4}},
    {"fmod", WICK_F32, .range = {-100, 100}, .second_range = {0.5, 4}},
    {"sigmoid", WICK_F32, WIDE},
    {"silu", WICK_F32, WIDE, .goal.ratio = 1},
    {"gelu", WICK_F32, WIDE, .goal.ratio = 1.3},
    {"gelu_tanh", WICK_F32, WIDE},
    {"softplus", WICK_F32, WIDE},
    {"mish", WICK_F32, WIDE},
    {"elu", WICK_F32, WIDE},
};

static const bench_map_spec math64[] = {
    {"exp", WICK_F64, .range = {-20, 20}},
    {"log", WICK_F64, POSITIVE},
    {"sin", WICK_F64, .range = {-10, 10}},
    {"cos", WICK_F64, .range = {-10, 10}},
    {"tanh", WICK_F64, WIDE},
    {"erf", WICK_F64, WIDE},
    {"pow", WICK_F64, POSITIVE, .second_range = {-4, 4}},
    {"sigmoid", WICK_F64, WIDE},
    {"silu", WICK_F64, WIDE},
    {"gelu", WICK_F64, WIDE},
};

/* Integer ranges keep results from wrapping, which the reference doesn't model. */
static const bench_map_spec cache[] = {
    {"copy", WICK_F32, WIDE},
    {"add", WICK_F32, WIDE},
    {"add", WICK_F32, WIDE, .layout = BENCH_IN_PLACE},
    {"add", WICK_F64, WIDE},
    {"add", WICK_F16, WIDE},
    {"add", WICK_BF16, WIDE},
    {"add", WICK_U8, .range = {0, 128}},
    {"add", WICK_I64, LARGE},
    {"mul", WICK_U8, .range = {0, 16}},
    {"mul", WICK_I64, LARGE},
    {"div", WICK_F32, WIDE, DIVISORS},
    {"trunc_div", WICK_U8, BYTES, .second_range = {1, 256}},
    {"trunc_div", WICK_I32, LARGE, DIVISORS},
    {"floor_div", WICK_I32, LARGE, DIVISORS},
    {"floor_div", WICK_I64, .range = {-1e12, 1e12}, DIVISORS},
    {"shift_right", WICK_U8, BYTES, .second_range = {0, 8}},
    {"maximum", WICK_F32, WIDE},
    {"maximum", WICK_U8, BYTES},
    {"relu", WICK_F32, WIDE},
    {"affine", WICK_F32, WIDE, .params = scale_and_shift},
    {"lt", WICK_F32, WIDE},
    {"lt", WICK_I64, LARGE},
    {"where", WICK_F32, WIDE},
    {"where", WICK_U8, BYTES},
    {"cast", WICK_F32, WIDE, .to = WICK_F16},
    {"cast", WICK_F32, WIDE, .to = WICK_BF16},
    {"cast", WICK_F32, WIDE, .to = WICK_F64},
    {"cast", WICK_F32, LARGE, .to = WICK_I32},
    {"cast", WICK_F32, BYTES, .to = WICK_U8},
    {"cast", WICK_F64, WIDE, .to = WICK_F32},
    {"cast", WICK_U8, BYTES, .to = WICK_F32},
    {"cast", WICK_I64, LARGE, .to = WICK_F32},
};

static const bench_map_spec layouts[] = {
    {"add", WICK_F32, WIDE, .layout = BENCH_SCALAR},
    {"add", WICK_F32, 4 * BENCH_K, WIDE, .columns = 3, .layout = BENCH_ROW},
    {"add", WICK_F32, 4 * BENCH_K, WIDE, .columns = 3, .layout = BENCH_COLUMN},
    {"add", WICK_F32, 256, WIDE, .columns = 67, .layout = BENCH_ROW},
    {"add", WICK_F32, 256, WIDE, .columns = 67, .layout = BENCH_COLUMN},
    {"copy", WICK_F32, WIDE, .layout = BENCH_STEP_2},
    {"add", WICK_F32, WIDE, .layout = BENCH_STEP_2},
    {"copy", WICK_F32, WIDE, .layout = BENCH_REVERSED},
    {"add", WICK_F32, WIDE, .layout = BENCH_REVERSED},
    {"copy", WICK_F32, 128, WIDE, .columns = 128, .layout = BENCH_TRANSPOSED},
    {"copy", WICK_F32, 4 * BENCH_K, WIDE, .columns = 3, .layout = BENCH_TRANSPOSED},
    {"copy", WICK_F32, 1001, WIDE, .columns = 999, .layout = BENCH_TRANSPOSED},
    {"add", WICK_F32, BENCH_IN_CACHE - 1, WIDE},
    {"add", WICK_F32, BENCH_IN_CACHE - 1, WIDE, .layout = BENCH_UNALIGNED},
    {"add", WICK_F32, BENCH_IN_MEMORY + 1, WIDE, .layout = BENCH_UNALIGNED},
};

/* Only on a GPU. */
static const bench_map_spec transposes[] = {
    {"copy", WICK_F32, 2 * SIDE, WIDE, .columns = 2 * SIDE, .layout = BENCH_TRANSPOSED},
    {"copy", WICK_F16, 2 * SIDE, WIDE, .columns = 2 * SIDE, .layout = BENCH_TRANSPOSED},
    {"copy", WICK_U8, 2 * SIDE, BYTES, .columns = 2 * SIDE, .layout = BENCH_TRANSPOSED},
    {"copy", WICK_F32, 5001, WIDE, .columns = 4999, .layout = BENCH_TRANSPOSED},
    {"copy", WICK_F32, 8 * BENCH_M, WIDE, .columns = 3, .layout = BENCH_TRANSPOSED},
    {"add", WICK_F16, 2 * SIDE, WIDE, .columns = 2 * SIDE, .layout = BENCH_TRANSPOSED},
};

/* A selective build leaves some ops and dtypes out. */
static bool is_built(const char *name, const bench_map_spec *spec) {
    const wick_op *op;
    return wick_module_find(spec->module ? spec->module : wick_builtins(), name, &op) == WICK_OK &&
           bench_pick_signature(op, spec->dtype, spec->to) >= 0;
}

static void add_case(bench_suite *suite, const char *group, const bench_map_spec *spec) {
    if (is_built(spec->op, spec) && (!spec->then || is_built(spec->then, spec)))
        bench_add_map(suite, group, spec);
}

static void add_group(bench_suite *suite, const char *group, const bench_map_spec *specs,
                      size_t count, size_t default_length) {
    for (size_t i = 0; i < count; i++) {
        bench_map_spec spec = specs[i];
        if (spec.rows == 0)
            spec.rows = default_length;
        add_case(suite, group, &spec);
    }
}

#define ADD_GROUP(suite, specs, length) add_group(suite, #specs, specs, BENCH_COUNT(specs), length)

/* A producer and its consumer, from sizes that fit a small cache to those that fit none. Stores
 * that bypass the cache too early show here as a loss to the loop. */
static void add_chains(bench_suite *suite) {
    for (size_t length = 64 * BENCH_K; length <= 8 * BENCH_M; length *= 2)
        add_case(suite, "chains", &(bench_map_spec){"add", WICK_F32, length, WIDE, .then = "relu"});
}

/* Only large cases say anything about a GPU. */
static void add_gpu_cases(bench_suite *suite) {
    for (size_t i = 0; i < BENCH_COUNT(memory); i++)
        if (memory[i].layout != BENCH_IN_PLACE)
            add_group(suite, "memory", &memory[i], 1, BENCH_IN_MEMORY);
    ADD_GROUP(suite, math, BENCH_IN_MEMORY);
    ADD_GROUP(suite, transposes, 0);
}

void bench_add_map_cases(bench_suite *suite) {
    if (suite->options->target == WICK_TARGET_CUDA) {
        add_gpu_cases(suite);
        return;
    }
    ADD_GROUP(suite, calls, 0);
    ADD_GROUP(suite, memory, BENCH_IN_MEMORY);
    ADD_GROUP(suite, math, BENCH_IN_CACHE);
    ADD_GROUP(suite, math64, BENCH_IN_CACHE);
    ADD_GROUP(suite, cache, BENCH_IN_CACHE);
    ADD_GROUP(suite, layouts, BENCH_IN_CACHE);
    add_chains(suite);
}
