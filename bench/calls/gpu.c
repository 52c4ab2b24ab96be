/* A call's case on the first GPU. Its output is compared with what Wick gives on the CPU. */
#include "gpu.h"

#include "calls/call.h"

static bench_accuracy check(void *state, const bench_contender *contender) {
    return bench_compare_call(state, contender->role == BENCH_SUBJECT ? "cuda" : contender->name);
}

/* From here on, the buffer's views are of the device's memory. */
static bool mirror(bench_gpu_case *gpu, bench_call *call, int index) {
    bench_buffer *buffer = &call->buffers[index];
    if (index == 0 && call->is_in_place) {
        buffer->on_gpu = call->buffers[call->input_count].on_gpu;
    } else if (buffer->view.dtype) {
        char *memory = bench_mirror(gpu, buffer->memory,
                                    buffer->extent.bytes + (call->copies - 1) * buffer->pitch,
                                    index >= call->input_count);
        if (!memory)
            return false;
        buffer->on_gpu = memory + buffer->extent.first;
    }
    if (buffer->packed && !bench_pack(call, index))
        return false;
    *(index < call->input_count ? &call->phrase.inputs[index]
                                : &call->phrase.outputs[index - call->input_count]) =
        buffer->packed ? *buffer->packed : bench_view_of(call, index, 0);
    return true;
}

void bench_move_call_to_gpu(bench_call *call) {
    bench_case *test = call->test;
    const bench_contender on_cpu = test->contenders[--test->contender_count];
    bench_reset_call(call);
    const char *failure = on_cpu.run(on_cpu.state);
    if (failure) {
        bench_fail(test, "%s", failure);
        return;
    }
    bench_check_call(call, &on_cpu);
    test->hooks.check = check;
    if (call->spec->has_cpu_goals)
        test->goal = (bench_goal){0};

    bench_gpu_case *gpu = bench_move_to_gpu(call->setup, test);
    bool is_ready = gpu != NULL;
    for (int i = call->count; is_ready && i-- > 0;) /* an output before an input that it may be */
        is_ready = mirror(gpu, call, i);
    if (!is_ready || !bench_add_gpu_plans(gpu, call->phrase.op, &call->phrase.args,
                                          call->input_count, bench_next_pointers))
        return;
    bench_add_call_guests(call);
    if (bench_is_bound_by_memory(test))
        bench_add_device_copy(gpu, call->copies);
}
