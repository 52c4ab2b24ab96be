/* What a host program may do around Wick's calls: capture them, reset the device, or lack pools. */
#include <pthread.h>

#include "calls.h"

enum {
    LONG_SUM = 1 << 17 /* enough to be split, and so to need a workspace */
};

#define NO_POOLS "WICK_EMULATOR_POOLS=0"

typedef struct host {
    CUstream stream;
    wick_context *context;
} host;

static host start_host(bool checks_data) {
    host made;
    enter_device(0);
    SUCCEED(cuda.cuStreamCreate(&made.stream, CU_STREAM_DEFAULT));
    OK(wick_context_create(
        WICK_OPTIONS(wick_context_options, .stream = made.stream, .checks_data = checks_data),
        &made.context));
    return made;
}

/* By the driver alone, so that Wick has not yet seen the GPU. */
static wick_tensor place(const void *data, wick_dtype dtype, int64_t length) {
    wick_tensor x =
        wick_vector((void *)upload(data, (size_t)length * wick_dtype_size(dtype)), dtype, length);
    x.device = GPU;
    SUCCEED(cuda.cuStreamSynchronize(NULL));
    return x;
}

static int32_t first_of(const wick_tensor *x) {
    int32_t value;
    download(&value, (CUdeviceptr)x->data, sizeof value);
    return value;
}

static void overwrite(const wick_tensor *x, int32_t value) {
    SUCCEED(cuda.cuMemcpyHtoDAsync((CUdeviceptr)x->data, &value, sizeof value, NULL));
    SUCCEED(cuda.cuStreamSynchronize(NULL));
}

static void begin_capture(const host *h) {
    SUCCEED(cuda.cuStreamBeginCapture(h->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraphExec end_capture(const host *h) {
    CUgraph graph;
    CUgraphExec executable;
    SUCCEED(cuda.cuStreamEndCapture(h->stream, &graph));
    SUCCEED(cuda.cuGraphInstantiate(&executable, graph, 0));
    SUCCEED(cuda.cuGraphDestroy(graph));
    return executable;
}

/* A table's element, by an index that may be out of range. */
typedef struct lookup {
    wick_tensor table, index, out;
} lookup;

static lookup prepare_lookup(int32_t index) {
    return (lookup){place((int32_t[]){10, 20, 30}, WICK_I32, 3), place(&index, WICK_I32, 1),
                    place(&(int32_t){0}, WICK_I32, 1)};
}

static wick_status look_up(wick_context *context, const lookup *job) {
    return wick_index_select(context, &job->table, &job->index, wick_int(0), &job->out);
}

typedef struct total {
    wick_tensor terms, out;
} total;

static total prepare_total(void) {
    static float ones[LONG_SUM];
    for (int i = 0; i < LONG_SUM; i++)
        ones[i] = 1;
    total job = {place(ones, WICK_F32, LONG_SUM), place(ones, WICK_F32, 1)};
    job.out.rank = 0;
    return job;
}

static wick_status add_up(wick_context *context, const total *job) {
    return wick_sum(context, &job->terms, &job->out, NULL);
}

static void check_total(const total *job) {
    float value;
    download(&value, (CUdeviceptr)job->out.data, sizeof value);
    REQUIRE(value == LONG_SUM);
    overwrite(&job->out, 0);
}

/* Opening the GPU, loading kernels, the record of faults and a workspace all come in the capture.
 */
static void first_calls_are_captured(void) {
    const host h = start_host(true);
    const lookup job = prepare_lookup(1);
    const total sums = prepare_total();
    int32_t step = 5;
    const wick_tensor number = wick_scalar(&step, WICK_I32);
    begin_capture(&h);
    OK(look_up(h.context, &job));
    OK(wick_add(h.context, &job.out, &number, &job.out));
    OK(add_up(h.context, &sums));
    step = -1;
    CUgraphExec graph = end_capture(&h);
    REQUIRE(first_of(&job.out) == 0);
    for (int32_t index = 0; index < 3; index++) {
        overwrite(&job.index, index);
        SUCCEED(cuda.cuGraphLaunch(graph, h.stream));
        OK(wick_synchronize(h.context, GPU));
        REQUIRE(first_of(&job.out) == 10 * index + 15);
        check_total(&sums);
    }
    SUCCEED(cuda.cuGraphExecDestroy(graph));
    wick_context_destroy(h.context);
}

static void a_graphs_fault_is_not_another_calls(void) {
    const host h = start_host(true), other = start_host(true);
    const lookup bad = prepare_lookup(7), good = prepare_lookup(2);
    begin_capture(&h);
    OK(look_up(h.context, &bad));
    CUgraphExec graph = end_capture(&h);
    SUCCEED(cuda.cuGraphLaunch(graph, h.stream));
    OK(look_up(h.context, &good));
    OK(wick_wait(h.context, GPU));
    REFUSED(wick_synchronize(h.context, GPU), WICK_ERROR_DATA, "the index 7 is out of range");
    SUCCEED(cuda.cuGraphLaunch(graph, other.stream));
    REFUSED(wick_synchronize_device(GPU), WICK_ERROR_DATA, "the index 7 is out of range");
    OK(wick_synchronize_device(GPU));
    SUCCEED(cuda.cuGraphExecDestroy(graph));
    wick_context_destroy(h.context);
    wick_context_destroy(other.context);
}

static void waits_are_refused_and_spoil_no_capture(void) {
    const host h = start_host(false);
    wick_tensor weight = place((float[]){1, 2}, WICK_F32, 2), packed;
    OK(wick_reshape(&weight, 2, (int64_t[]){1, 2}, &weight));
    REQUIRE(!wick_is_capturing(h.context, GPU));
    begin_capture(&h);
    REQUIRE(wick_is_capturing(h.context, GPU) && !wick_is_capturing(h.context, CPU));
    REFUSED(wick_synchronize(h.context, GPU), WICK_ERROR_DEVICE, "being captured");
    REFUSED(wick_wait(NULL, GPU), WICK_ERROR_DEVICE, "being captured");
    REFUSED(wick_pack(h.context, &wick_linear_op, &weight, NULL, 0, &packed), WICK_ERROR_DEVICE,
            "being captured");
    SUCCEED(cuda.cuGraphExecDestroy(end_capture(&h)));
    wick_context_destroy(h.context);
}

static void *sum_on_own_stream(void *context) {
    run_sum(context, GPU);
    return NULL;
}

static void another_threads_capture_is_not_spoiled(void) {
    const host h = start_host(false), other = start_host(false);
    pthread_t thread;
    begin_capture(&h);
    REQUIRE(pthread_create(&thread, NULL, sum_on_own_stream, other.context) == 0);
    pthread_join(thread, NULL);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    sum_on_own_stream(other.context);
    SUCCEED(cuda.cuThreadExchangeStreamCaptureMode(&mode));
    REQUIRE(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
    SUCCEED(cuda.cuGraphExecDestroy(end_capture(&h)));
    wick_context_destroy(h.context);
    wick_context_destroy(other.context);
}

static void only_a_context_that_checks_data_waits(void) {
    const host checking = start_host(true), deferring = start_host(false);
    const lookup job = prepare_lookup(-1);
    const long waits = counted().waits;
    OK(look_up(deferring.context, &job));
    REQUIRE(counted().waits == waits);
    REFUSED(wick_synchronize(deferring.context, GPU), WICK_ERROR_DATA, "the index -1");
    const long allocations = counted().allocations;
    REFUSED(look_up(checking.context, &job), WICK_ERROR_DATA, "the index -1");
    OK(wick_synchronize(checking.context, GPU));
    REQUIRE(counted().allocations == allocations);
    wick_context_destroy(checking.context);
    wick_context_destroy(deferring.context);
}

/* A plan reads the number at each run. */
static void a_plan_takes_scalars_from_the_cpu(void) {
    enter_device(0);
    const lookup job = prepare_lookup(0);
    const wick_tensor inputs[] = {job.table, wick_scalar(NULL, WICK_I64)};
    wick_plan *plan;
    wick_plan_info info = {.size = sizeof info};
    void *workspace;
    OK(wick_plan_create(NULL, &wick_index_select_op,
                        WICK_OPTIONS(wick_args, .inputs = inputs, .input_count = 2,
                                     .outputs = &job.out, .output_count = 1,
                                     .params = &(wick_param){"axis", wick_int(0)},
                                     .param_count = 1),
                        &plan));
    OK(wick_plan_describe(plan, &info));
    OK(wick_allocate(NULL, GPU, info.workspace, &workspace));
    int64_t index = 2;
    OK(wick_plan_run(plan, (const void *[]){job.table.data, &index}, &job.out.data, workspace));
    REQUIRE(first_of(&job.out) == 30);
    index = INT64_C(1) << 32;
    OK(wick_plan_run(plan, (const void *[]){job.table.data, &index}, &job.out.data, workspace));
    REFUSED(wick_synchronize(NULL, GPU), WICK_ERROR_DATA, "the index 4294967296");
    wick_plan_destroy(plan);
}

static void the_pool_keeps_a_workspace(void) {
    enter_device(0);
    const total job = prepare_total();
    for (int round = 0; round < 3; round++) {
        OK(add_up(NULL, &job));
        check_total(&job);
    }
    REQUIRE(counted().pool_growths == 1 && counted().allocations == 2);
}

static void a_workspace_needs_no_pool(void) {
    enter_device(0);
    const total job = prepare_total();
    OK(add_up(NULL, &job));
    check_total(&job);
    REQUIRE(counted().allocations == 2);
}

static void use_everything(const wick_plan *plan) {
    enter_device(0);
    const sum terms = prepare_sum(NULL, GPU);
    const wick_tensor *x = terms.operands;
    OK(wick_plan_run(plan, (const void *[]){x[0].data, x[1].data}, &x[2].data, NULL));
    check_sum(NULL, &terms);
    const lookup job = prepare_lookup(3);
    OK(look_up(NULL, &job));
    REFUSED(wick_synchronize(NULL, GPU), WICK_ERROR_DATA, "the index 3");
    const total sums = prepare_total();
    OK(add_up(NULL, &sums));
    check_total(&sums);
    OK(look_up(NULL, &job)); /* a reset loses this fault */
}

/* After the first reset Wick wakes the context, and after the second the host does. */
static void a_reset_leaves_no_stale_handle(void) {
    const sum shapes = prepare_sum(NULL, GPU);
    wick_plan *plan;
    OK(plan_sum(NULL, &shapes, &plan));
    use_everything(plan);
    SUCCEED(cuda.cuDevicePrimaryCtxReset(0));
    run_sum(NULL, GPU);
    use_everything(plan);
    SUCCEED(cuda.cuDevicePrimaryCtxReset(0));
    use_everything(plan);
    wick_plan_destroy(plan);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(first_calls_are_captured), .on_gpu_too = true},
        {SCENARIO(first_calls_are_captured), .environment = NO_POOLS},
        {SCENARIO(a_graphs_fault_is_not_another_calls), .on_gpu_too = true},
        {SCENARIO(waits_are_refused_and_spoil_no_capture), .on_gpu_too = true},
        {SCENARIO(another_threads_capture_is_not_spoiled), .on_gpu_too = true},
        {SCENARIO(only_a_context_that_checks_data_waits), .on_gpu_too = true},
        {SCENARIO(only_a_context_that_checks_data_waits), .environment = NO_POOLS},
        {SCENARIO(a_plan_takes_scalars_from_the_cpu), .on_gpu_too = true},
        {SCENARIO(the_pool_keeps_a_workspace)},
        {SCENARIO(a_workspace_needs_no_pool), .environment = NO_POOLS},
        {SCENARIO(a_reset_leaves_no_stale_handle), .on_gpu_too = true},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
