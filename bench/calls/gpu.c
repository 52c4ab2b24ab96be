/* A call's case on the first GPU. Its output is compared with what Wick gives on the CPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calls/call.h"
#include "gpu.h"

struct bench_gpu_call {
    bench_call *call;
    void *memory[2 * WICK_MAX_OPERANDS], *pointers[2 * WICK_MAX_OPERANDS];
    wick_tensor packed[WICK_MAX_OPERANDS];
    wick_plan *plan;
    void *workspace;
    size_t workspace_bytes;
    bench_device_copy copy;
};

static const char *run_plan(void *state) {
    const bench_gpu_call *gpu = state;
    return bench_wait_for_gpu(gpu->call->setup->context,
                              wick_plan_run(gpu->plan, (const void *const *)gpu->pointers,
                                            gpu->pointers + gpu->call->input_count,
                                            gpu->workspace));
}

/* The host's memory for an operand; for an input that is the output, the output's. */
static char *memory_of(const bench_call *call, int index) {
    return call->buffers[index == 0 && call->is_in_place ? call->input_count : index].memory;
}

/* Sends an operand to the device, and points the phrase's view of it there. */
static bool mirror(bench_gpu_call *gpu, int index) {
    bench_call *call = gpu->call;
    wick_context *context = call->setup->context;
    const extent used = call->buffers[index].extent;
    const bool is_input = index < call->input_count;
    wick_tensor *view =
        is_input ? &call->phrase.inputs[index] : &call->phrase.outputs[index - call->input_count];
    *view = call->buffers[index].view;
    if (!view->dtype)
        return true;
    const bool is_joined = index == call->input_count && call->is_in_place;
    if (!is_joined &&
        (!bench_call_succeeds(call,
                              wick_allocate(context, bench_gpu, used.bytes, &gpu->memory[index])) ||
         !bench_call_succeeds(call, wick_transfer(context, bench_gpu, gpu->memory[index], bench_cpu,
                                                  memory_of(call, index), used.bytes))))
        return false;
    view->device = bench_gpu;
    view->data = (char *)gpu->memory[is_joined ? 0 : index] + used.first;
    if (is_input && call->phrase.traits[index].is_packed) {
        if (!bench_pack(call, view, &gpu->packed[index]))
            return false;
        *view = gpu->packed[index];
    }
    gpu->pointers[index] = view->data;
    return true;
}

static bench_accuracy check(void *state, const bench_contender *contender) {
    bench_call *call = state;
    wick_context *context = call->setup->context;
    wick_status status = WICK_OK;
    for (int i = call->input_count; status == WICK_OK && i < call->count; i++) {
        const bench_buffer *output = &call->buffers[i];
        status = wick_transfer(context, bench_cpu, output->memory, bench_gpu,
                               (char *)call->gpu->pointers[i] - output->extent.first,
                               output->extent.bytes);
    }
    const char *problem = bench_wait_for_gpu(context, status);
    if (!problem)
        return bench_compare_call(call, "cuda");
    bench_fail(call->test, "%s failed: %s", contender->name, problem);
    return (bench_accuracy){BENCH_WRONG, NAN};
}

static bool plan(bench_gpu_call *gpu) {
    bench_call *call = gpu->call;
    wick_context *context = call->setup->context;
    wick_plan_info info = {.size = sizeof info};
    if (!bench_call_succeeds(
            call, wick_plan_create(context, call->phrase.op, &call->phrase.args, &gpu->plan)) ||
        !bench_call_succeeds(call, wick_plan_describe(gpu->plan, &info)))
        return false;
    snprintf(call->test->variant, sizeof call->test->variant, "cuda %s", info.variant);
    gpu->workspace_bytes = info.workspace;
    return bench_call_succeeds(call,
                               wick_allocate(context, bench_gpu, info.workspace, &gpu->workspace));
}

void bench_move_call_to_gpu(bench_call *call) {
    bench_case *test = call->test;
    const bench_contender on_cpu = test->contenders[--test->contender_count];
    bench_gpu_call *gpu = call->gpu = calloc(1, sizeof *gpu);
    bench_reset_call(call);
    const char *failure = gpu ? on_cpu.run(on_cpu.state) : "out of memory";
    if (failure) {
        bench_fail(test, "%s", failure);
        return;
    }
    gpu->call = call;
    bench_check_call(call, &on_cpu);
    bench_reset_call(call);
    for (int i = 0; i < call->count; i++)
        if (!mirror(gpu, i))
            return;
    if (!plan(gpu))
        return;
    test->check = check;
    test->goal = (bench_goal){0};
    bench_add_contender(test, "wick", BENCH_SUBJECT, 1, run_plan, gpu);
    if (bench_is_bound_by_memory(test))
        bench_add_device_copy(test, call->setup->context, &gpu->copy);
}

void bench_release_gpu_call(bench_call *call) {
    bench_gpu_call *gpu = call->gpu;
    wick_context *context = call->setup->context;
    if (!gpu)
        return;
    wick_plan_destroy(gpu->plan);
    wick_release(context, bench_gpu, gpu->workspace, gpu->workspace_bytes);
    bench_release_device_copy(&gpu->copy);
    for (int i = 0; i < call->input_count; i++)
        wick_packed_release(&gpu->packed[i]);
    for (int i = 0; i < call->count; i++)
        wick_release(context, bench_gpu, gpu->memory[i], call->buffers[i].extent.bytes);
    free(gpu);
}
