/* Turns a map's spec into a case, with Wick as its subject. */
#include "maps/map.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <wick/wick.h>

#include "machine.h"

static const char *failure_of(wick_status status) {
    return status == WICK_OK ? NULL : wick_error_message();
}

static const char *call_generic(void *state) {
    const bench_map *map = state;
    wick_status status = wick_call(map->setup->context, map->op, &map->args);
    if (status == WICK_OK && map->consumer)
        status = wick_call(map->setup->context, map->consumer, &map->consumer_args);
    return failure_of(status);
}

static const char *call_typed(void *state) {
    const bench_map *map = state;
    const wick_tensor *tensors = map->tensors;
    return failure_of(wick_add(map->setup->context, &tensors[0], &tensors[1], &tensors[2]));
}

static const char *call_planned(void *state) {
    const bench_map *map = state;
    return failure_of(wick_plan_run(map->plan, (const void *const *)map->pointers,
                                    map->pointers + map->info.input_count, map->workspace));
}

static bool succeeds(bench_map *map, wick_status status) {
    return status == WICK_OK || bench_fail(map->test, "%s", wick_error_message());
}

static bool find_ops(bench_map *map) {
    const bench_map_spec *spec = map->spec;
    const wick_module *module = spec->module ? spec->module : wick_builtins();
    map->info.size = sizeof map->info;
    map->signature.size = sizeof map->signature;
    if (!succeeds(map, wick_module_find(module, spec->op, &map->op)) ||
        !succeeds(map, wick_op_describe(map->op, &map->info)) ||
        (spec->then && !succeeds(map, wick_find(spec->then, &map->consumer))))
        return false;
    map->signature_index = bench_pick_signature(map->op, spec->dtype, spec->to);
    if (map->signature_index < 0)
        return bench_fail(map->test, "this build has no kernel for these dtypes");
    return succeeds(map, wick_op_signature(map->op, map->signature_index, &map->signature));
}

/* A broadcast axis has size 1, as a user would pass it. */
static wick_tensor tensor_of(const bench_map *map, const bench_operand *operand) {
    return (wick_tensor){.data = operand->data,
                         .dtype = operand->dtype,
                         .rank = map->spec->columns ? 2 : 1,
                         .shape = {operand->row_stride ? (int64_t)map->rows : 1,
                                   operand->column_stride ? (int64_t)map->columns : 1},
                         .strides = {operand->row_stride, operand->column_stride}};
}

static wick_value param_value(const bench_map *map, int index, const wick_param_info *param) {
    if (param->kind == WICK_PARAM_DTYPE)
        return wick_dtype_value(map->signature.dtypes[map->info.input_count]);
    if (map->spec->params)
        return wick_float(map->spec->params[index]);
    if (param->default_value.kind != WICK_VALUE_DEFAULT)
        return param->default_value;
    return is_float(map->signature.param_dtypes[index]) ? wick_float(0.5) : wick_int(1);
}

static void make_args(bench_map *map) {
    int inputs = map->info.input_count, outputs = map->info.output_count;
    for (int i = 0; i < inputs + outputs; i++) {
        map->tensors[i] = tensor_of(map, bench_input(map, i));
        map->pointers[i] = map->tensors[i].data;
    }
    for (int i = 0; i < map->info.param_count; i++) {
        wick_param_info param = {.size = sizeof param};
        wick_op_param(map->op, i, &param);
        map->params[i] = (wick_param){param.name, param_value(map, i, &param)};
    }
    map->args = (wick_args){.size = sizeof(wick_args),
                            .inputs = map->tensors,
                            .input_count = (size_t)inputs,
                            .outputs = map->tensors + inputs,
                            .output_count = (size_t)outputs,
                            .params = map->params,
                            .param_count = (size_t)map->info.param_count};
    if (!map->consumer)
        return;
    map->final_output = map->tensors[inputs];
    map->tensors[inputs] = tensor_of(map, &map->temporary);
    map->consumer_args = (wick_args){.size = sizeof(wick_args),
                                     .inputs = &map->tensors[inputs],
                                     .input_count = 1,
                                     .outputs = &map->final_output,
                                     .output_count = 1};
}

/* Every case has a plan, if only to say what Wick does with it. */
static bool add_subject(bench_map *map) {
    static const char *(*const callings[])(void *) = {[BENCH_GENERIC_CALL] = call_generic,
                                                      [BENCH_TYPED_CALL] = call_typed,
                                                      [BENCH_PLANNED_CALL] = call_planned};
    wick_plan_info plan = {.size = sizeof plan};
    if (!succeeds(map, wick_plan_create(map->setup->context, map->op, &map->args, &map->plan)) ||
        !succeeds(map, wick_plan_describe(map->plan, &plan)))
        return false;
    map->workspace = bench_allocate(plan.workspace);
    if (!map->workspace)
        return bench_fail(map->test, "out of memory");
    bench_note_plan(map->test, &plan);
    bench_add_contender(map->test, "wick", BENCH_SUBJECT, plan.threads,
                        callings[map->spec->calling], map);
    return true;
}

/* Into a real file, with no limit, so that every call is written. Its name goes at once. */
static void start_trace(bench_map *map) {
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/wick-trace-XXXXXX", folder && *folder ? folder : "/tmp");
    const int file = mkstemp(path);
    if (file < 0) {
        bench_fail(map->test, "cannot create %s", path);
        return;
    }
    close(file);
    map->has_trace =
        succeeds(map, wick_trace_start(path, WICK_OPTIONS(wick_trace_options, .limit = INT64_MAX)));
    remove(path);
}

/* Gaps in a view aren't counted, and a broadcast element is counted once. */
static size_t bytes_used(const bench_map *map, const bench_operand *operand) {
    size_t count = map->rows * map->columns;
    return (operand->span < count ? operand->span : count) * wick_dtype_size(operand->dtype);
}

static void count_work(bench_map *map) {
    size_t bytes = map->consumer ? 2 * bytes_used(map, &map->temporary) : 0;
    for (int i = 0; i < map->info.input_count + map->info.output_count; i++)
        bytes += bytes_used(map, &map->operands[i]);
    map->test->bytes = (double)bytes;
    map->test->elements = (double)(map->rows * map->columns);
}

static void release(void *state) {
    bench_map *map = state;
    if (map->has_trace && wick_trace_stop() != WICK_OK)
        bench_fail(map->test, "%s", wick_error_message());
    if (map->unfused)
        map->setup->unfused->release(map->unfused);
    wick_plan_destroy(map->plan);
    free(map->workspace);
    bench_release_operands(map);
    free(map);
}

void bench_prepare_map(const bench_setup *setup, const void *spec, bench_case *test) {
    bench_map *map = malloc(sizeof *map);
    if (!map) {
        bench_fail(test, "out of memory");
        return;
    }
    *map = (bench_map){.setup = setup, .spec = spec, .test = test};
    map->rows = map->spec->rows;
    map->columns = map->spec->columns ? map->spec->columns : 1;
    test->goal = map->spec->goal;
    test->hooks = (bench_hooks){bench_reset_map, bench_check_map, release, .state = map};
    if (!find_ops(map))
        return;
    if (!bench_make_operands(map)) {
        bench_fail(test, "out of memory");
        return;
    }
    make_args(map);
    count_work(map);
    if (setup->wick.target == WICK_TARGET_CUDA)
        bench_move_map_to_gpu(map);
    else if (!add_subject(map))
        return;
    else if (!map->spec->is_traced)
        bench_add_rivals(map);
    else if (!wick_trace_is_on())
        start_trace(map);
}
