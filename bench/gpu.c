/* Waiting for a GPU, and its ceiling. */
#include "gpu.h"

const wick_device bench_cpu = {WICK_CPU, 0}, bench_gpu = {WICK_CUDA, 0};

static const double goal_share = 0.85;

const char *bench_wait_for_gpu(wick_context *context, wick_status status) {
    status = status == WICK_OK ? wick_synchronize(context, bench_gpu) : status;
    return status == WICK_OK ? NULL : wick_error_message();
}

static const char *run_copy(void *state) {
    const bench_device_copy *copy = state;
    return bench_wait_for_gpu(
        copy->context, wick_transfer(copy->context, bench_gpu, copy->memory + copy->half_bytes,
                                     bench_gpu, copy->memory, copy->half_bytes));
}

void bench_add_device_copy(bench_case *test, wick_context *context, bench_device_copy *copy) {
    *copy = (bench_device_copy){.context = context, .half_bytes = (size_t)test->bytes / 32 * 16};
    test->goal.share = goal_share;
    if (wick_allocate(context, bench_gpu, 2 * copy->half_bytes, (void **)&copy->memory) == WICK_OK)
        bench_add_contender(test, "device copy", BENCH_CEILING, 1, run_copy, copy);
    else
        bench_fail(test, "%s", wick_error_message());
}

void bench_release_device_copy(const bench_device_copy *copy) {
    if (copy->memory)
        wick_release(copy->context, bench_gpu, copy->memory, 2 * copy->half_bytes);
}
