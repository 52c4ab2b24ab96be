/* The runtime as a guest in a CUDA program: the caller's stream and context, and no waiting. */
#include <pthread.h>

#include "calls.h"

static CUcontext current_context(void) {
    CUcontext current;
    SUCCEED(cuda.cuCtxGetCurrent(&current));
    return current;
}

static wick_context *context_with_stream(CUstream *stream) {
    wick_context *context;
    SUCCEED(cuda.cuStreamCreate(stream, CU_STREAM_NON_BLOCKING));
    OK(wick_context_create(WICK_OPTIONS(wick_context_options, .stream = *stream), &context));
    return context;
}

/* The default stream is never waited for, so anything queued there would still be pending. */
static void work_goes_to_the_callers_stream(void) {
    CUstream stream;
    enter_device(0);
    wick_context *context = context_with_stream(&stream);
    sum job = prepare_sum(context, GPU);
    OK(add(context, &job));
    OK(wick_transfer(context, GPU, job.operands[0].data, GPU, job.operands[1].data, 4));
    SUCCEED(cuda.cuStreamSynchronize(stream));
    REQUIRE(counted().pending == 0);
    check_sum(context, &job);
    wick_context_destroy(context);
}

static void a_wait_is_for_one_stream_only(void) {
    CUstream stream;
    enter_device(0);
    wick_context *context = context_with_stream(&stream);
    prepare_sum(context, GPU);
    OK(wick_synchronize(NULL, GPU));
    REQUIRE(counted().pending == 3);
    OK(wick_synchronize(context, GPU));
    REQUIRE(counted().pending == 0);
    wick_context_destroy(context);
}

static void another_devices_stream_is_refused(void) {
    CUstream stream;
    enter_device(1);
    wick_context *context = context_with_stream(&stream);
    sum job = prepare_sum(NULL, GPU);
    REFUSED(add(context, &job), WICK_ERROR_DEVICE, "CUDA_ERROR_INVALID_HANDLE");
    wick_context_destroy(context);
}

static void the_callers_own_memory_serves(void) {
    enter_device(0);
    int32_t values[] = {1, -2, 3};
    wick_tensor x = wick_vector((void *)upload(values, sizeof values), WICK_I32, 3);
    x.device = GPU;
    OK(wick_add(NULL, &x, &x, &x));
    download(values, (CUdeviceptr)x.data, sizeof values);
    REQUIRE(values[0] == 2 && values[1] == -4 && values[2] == 6);
}

/* Through calls that succeed and one that fails. */
static void require_context_kept(CUcontext callers) {
    void *memory;
    run_sum(NULL, GPU);
    REQUIRE(current_context() == callers);
    REFUSED(wick_allocate(NULL, GPU, (size_t)1 << 50, &memory), WICK_ERROR_MEMORY, "");
    REQUIRE(current_context() == callers);
    if (callers)
        SUCCEED(cuda.cuCtxPopCurrent(&callers));
    REQUIRE(current_context() == NULL);
}

static void no_context_is_left_current(void) {
    load_driver();
    require_context_kept(NULL);
}

static void the_primary_context_stays_current(void) {
    require_context_kept(enter_device(0));
}

static void another_context_stays_current(void) {
    require_context_kept(enter_device(1));
}

static void nothing_waits_unless_asked(void) {
    sum job = prepare_sum(NULL, GPU);
    const wick_tensor *x = job.operands;
    wick_plan *plan;
    int32_t last = 0;
    OK(plan_sum(NULL, &job, &plan));
    REQUIRE(counted().modules == 1 && counted().launches == 0);
    OK(wick_sub(NULL, &x[0], &x[1], &x[2]));
    OK(wick_plan_run(plan, (const void *[]){x[0].data, x[1].data}, &x[2].data, NULL));
    OK(add(NULL, &job));
    wick_plan_destroy(plan);
    OK(wick_transfer(NULL, CPU, &last, GPU, x[2].data, sizeof last));
    emulator_counters before = counted();
    REQUIRE(before.waits == 0 && before.pending == 3 + 3 + 1 && before.allocations == 3);
    REQUIRE(before.modules == 2); /* each kernel was loaded once */
    check_sum(NULL, &job);
    REQUIRE(counted().waits == 1);
}

static void an_empty_tensor_is_not_launched(void) {
    wick_tensor empty = wick_view(NULL, WICK_I32, 3, (int64_t[]){5, 0, 7});
    empty.device = GPU;
    sum job = {{empty, empty, empty}};
    wick_plan *plan;
    OK(add(NULL, &job));
    OK(plan_sum(NULL, &job, &plan));
    OK(wick_plan_run(plan, (const void *[]){NULL, NULL}, (void *[]){NULL}, NULL));
    wick_plan_destroy(plan);
    OK(wick_synchronize(NULL, GPU));
    REQUIRE(counted().launches == 0 && counted().modules == 0);
}

static void *run_sums(void *barrier) {
    pthread_barrier_wait(barrier);
    for (int round = 0; round < 20; round++)
        run_sum(NULL, GPU);
    return NULL;
}

static void threads_may_all_come_first(void) {
    run_together(run_sums);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(work_goes_to_the_callers_stream), .on_gpu_too = true},
        {SCENARIO(a_wait_is_for_one_stream_only)},
        {SCENARIO(another_devices_stream_is_refused), .environment = TWO_DEVICES},
        {SCENARIO(the_callers_own_memory_serves), .on_gpu_too = true},
        {SCENARIO(no_context_is_left_current), .on_gpu_too = true},
        {SCENARIO(the_primary_context_stays_current), .on_gpu_too = true},
        {SCENARIO(another_context_stays_current), .environment = TWO_DEVICES},
        {SCENARIO(nothing_waits_unless_asked)},
        {SCENARIO(an_empty_tensor_is_not_launched), .on_gpu_too = true},
        {SCENARIO(threads_may_all_come_first), .on_gpu_too = true},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
