/* A map's case on the first GPU: Wick's kernel, beside a copy of as many bytes within the device.
 */
#include <stdio.h>
#include <stdlib.h>

#include "gpu.h"
#include "maps/map.h"

struct bench_gpu_run {
    bench_map *map;
    void *buffers[WICK_MAX_OPERANDS], *pointers[WICK_MAX_OPERANDS];
    wick_plan *plan;
    bench_device_copy copy;
};

static size_t buffer_bytes(const bench_operand *operand) {
    return operand->span * wick_dtype_size(operand->dtype);
}

static const char *wait_for(const bench_gpu_run *run, wick_status status) {
    return bench_wait_for_gpu(run->map->setup->context, status);
}

static const char *run_kernel(void *state) {
    const bench_gpu_run *run = state;
    return wait_for(run, wick_plan_run(run->plan, (const void *const *)run->pointers,
                                       run->pointers + run->map->info.input_count, NULL));
}

/* The outputs are fetched, and then judged as the CPU's are. */
static bench_accuracy check(void *state, const bench_contender *contender) {
    const bench_map *map = state;
    wick_status status = WICK_OK;
    for (int i = 0; status == WICK_OK && i < map->info.output_count; i++) {
        const int position = map->info.input_count + i;
        const bench_operand *output = &map->operands[position];
        status = wick_transfer(map->setup->context, bench_cpu, output->buffer, bench_gpu,
                               map->gpu->buffers[position], buffer_bytes(output));
    }
    const char *problem = wait_for(map->gpu, status);
    if (problem) {
        bench_fail(map->test, "%s", problem);
        return (bench_accuracy){BENCH_WRONG, 0};
    }
    return bench_check_map(state, contender);
}

static wick_status mirror(bench_gpu_run *run, int position, wick_tensor *view) {
    wick_context *context = run->map->setup->context;
    const bench_operand *operand = &run->map->operands[position];
    wick_status status =
        wick_allocate(context, bench_gpu, buffer_bytes(operand), &run->buffers[position]);
    if (status != WICK_OK)
        return status;
    *view = run->map->tensors[position];
    view->device = bench_gpu;
    run->pointers[position] = (char *)run->buffers[position] + (operand->data - operand->buffer);
    return wick_transfer(context, bench_gpu, run->buffers[position], bench_cpu, operand->buffer,
                         buffer_bytes(operand));
}

void bench_add_gpu_contenders(bench_map *map) {
    bench_gpu_run *run = map->gpu = calloc(1, sizeof *run);
    if (!run) {
        bench_fail(map->test, "out of memory");
        return;
    }
    *run = (bench_gpu_run){.map = map};
    wick_context *context = map->setup->context;
    wick_tensor views[WICK_MAX_OPERANDS];
    wick_args args = map->args;
    wick_plan_info plan = {.size = sizeof plan};
    args.inputs = views;
    args.outputs = views + args.input_count;
    bench_reset_map(map);
    wick_status status = WICK_OK;
    for (int i = 0; status == WICK_OK && i < map->info.input_count + map->info.output_count; i++)
        status = mirror(run, i, &views[i]);
    status = status == WICK_OK ? wick_plan_create(context, map->op, &args, &run->plan) : status;
    status = status == WICK_OK ? wick_plan_describe(run->plan, &plan) : status;
    const char *problem = wait_for(run, status);
    if (problem) {
        bench_fail(map->test, "%s", problem);
        return;
    }
    snprintf(map->test->variant, sizeof map->test->variant, "cuda %s", plan.variant);
    map->test->goal = (bench_goal){0};
    map->test->check = check;
    bench_add_contender(map->test, "wick", BENCH_SUBJECT, 1, run_kernel, run);
    bench_add_device_copy(map->test, context, &run->copy);
}

void bench_release_gpu(bench_map *map) {
    bench_gpu_run *run = map->gpu;
    if (!run)
        return;
    wick_plan_destroy(run->plan);
    bench_release_device_copy(&run->copy);
    for (int i = 0; i < WICK_MAX_OPERANDS; i++)
        wick_release(map->setup->context, bench_gpu, run->buffers[i],
                     buffer_bytes(&map->operands[i]));
    free(run);
}
