/* The emulator's model of stream capture and of a reset, against cuda.h's account of them. */
#include <pthread.h>

#include "cuda/rig/compile.h"

#define GLOBAL CU_STREAM_CAPTURE_MODE_GLOBAL
#define LOCAL CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
#define RELAXED CU_STREAM_CAPTURE_MODE_RELAXED

static const char source[] = KERNEL "add(int *x, int step) { *x += step; }\n";

static CUresult add(CUfunction kernel, CUdeviceptr x, int step, CUstream stream) {
    return cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&x, &step}, NULL);
}

static CUstream captured_stream(unsigned flags, CUstreamCaptureMode mode) {
    CUstream stream;
    SUCCEED(cuda.cuStreamCreate(&stream, flags));
    SUCCEED(cuda.cuStreamBeginCapture(stream, mode));
    return stream;
}

static bool ends_well(CUstream stream) {
    CUgraph graph;
    const CUresult result = cuda.cuStreamEndCapture(stream, &graph);
    REQUIRE(result == CUDA_SUCCESS || (result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED && !graph));
    return result == CUDA_SUCCESS && cuda.cuGraphDestroy(graph) == CUDA_SUCCESS;
}

static void a_graph_keeps_arguments_but_not_host_memory(void) {
    enter_device(0);
    CUfunction kernel = find_function(load_source(source), "add");
    int start = 1, found;
    const CUdeviceptr x = upload(&start, sizeof start);
    CUstream stream = captured_stream(CU_STREAM_NON_BLOCKING, GLOBAL);
    SUCCEED(cuda.cuMemcpyHtoDAsync(x, &start, sizeof start, stream));
    SUCCEED(add(kernel, x, 5, stream));
    CUgraph graph;
    CUgraphExec executable;
    SUCCEED(cuda.cuStreamEndCapture(stream, &graph));
    SUCCEED(cuda.cuGraphInstantiate(&executable, graph, 0));
    SUCCEED(cuda.cuGraphDestroy(graph));
    SUCCEED(cuda.cuCtxSynchronize());
    download(&found, x, sizeof found);
    REQUIRE(found == 1);
    for (start = 10; start <= 20; start += 10) {
        SUCCEED(cuda.cuGraphLaunch(executable, NULL));
        download(&found, x, sizeof found);
        REQUIRE(found == start + 5);
    }
    SUCCEED(cuda.cuGraphExecDestroy(executable));
}

typedef struct attempt {
    CUstreamCaptureMode of_capture, of_thread;
    bool is_elsewhere, is_allowed;
} attempt;

static void *allocate_in_mode(void *given) {
    const attempt *a = given;
    CUstreamCaptureMode mode = a->of_thread;
    CUdeviceptr x;
    CUcontext context = enter_device(0);
    SUCCEED(cuda.cuThreadExchangeStreamCaptureMode(&mode));
    REQUIRE(cuda.cuMemAlloc(&x, 4) ==
            (a->is_allowed ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    SUCCEED(cuda.cuThreadExchangeStreamCaptureMode(&mode));
    SUCCEED(cuda.cuCtxPopCurrent(&context));
    return NULL;
}

static void the_modes_decide_on_unsafe_calls(void) {
    static attempt attempts[] = {{GLOBAL, GLOBAL, false, false}, {GLOBAL, LOCAL, false, false},
                                 {GLOBAL, RELAXED, false, true}, {LOCAL, GLOBAL, false, false},
                                 {LOCAL, LOCAL, false, false},   {RELAXED, GLOBAL, false, true},
                                 {GLOBAL, GLOBAL, true, false},  {GLOBAL, LOCAL, true, true},
                                 {GLOBAL, RELAXED, true, true},  {LOCAL, GLOBAL, true, true},
                                 {RELAXED, GLOBAL, true, true}};
    enter_device(0);
    for (attempt *a = attempts; a < attempts + sizeof attempts / sizeof *attempts; a++) {
        CUstream stream = captured_stream(CU_STREAM_NON_BLOCKING, a->of_capture);
        pthread_t thread;
        if (a->is_elsewhere)
            REQUIRE(!pthread_create(&thread, NULL, allocate_in_mode, a) &&
                    !pthread_join(thread, NULL));
        else
            allocate_in_mode(a);
        REQUIRE(ends_well(stream) == a->is_allowed);
    }
}

static void no_mode_allows_what_conflicts(void) {
    enter_device(0);
    CUfunction kernel = find_function(load_source(source), "add");
    const CUdeviceptr x = upload(&(int){0}, sizeof(int));
    REQUIRE(cuda.cuStreamBeginCapture(CU_STREAM_LEGACY, RELAXED) ==
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);

    CUstream stream = captured_stream(CU_STREAM_NON_BLOCKING, RELAXED);
    SUCCEED(add(kernel, x, 1, NULL));
    REQUIRE(cuda.cuStreamSynchronize(stream) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(add(kernel, x, 1, stream) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    REQUIRE(!ends_well(stream));

    stream = captured_stream(CU_STREAM_NON_BLOCKING, RELAXED);
    REQUIRE(cuda.cuCtxSynchronize() == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!ends_well(stream));

    stream = captured_stream(CU_STREAM_DEFAULT, RELAXED);
    REQUIRE(add(kernel, x, 1, NULL) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    REQUIRE(!ends_well(stream));
    SUCCEED(cuda.cuCtxSynchronize());
}

static void a_reset_keeps_only_the_contexts_handle(void) {
    CUcontext context = enter_device(0);
    CUfunction kernel = find_function(load_source(source), "add");
    CUdeviceptr x = upload(&(int){0}, sizeof(int)), y;
    CUstream stream;
    unsigned long long before, after;
    SUCCEED(cuda.cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    SUCCEED(cuda.cuCtxGetId(context, &before));
    SUCCEED(cuda.cuDevicePrimaryCtxReset(0));
    REQUIRE(cuda.cuMemAlloc(&y, 4) == CUDA_ERROR_CONTEXT_IS_DESTROYED);
    REQUIRE(enter_device(0) == context);
    SUCCEED(cuda.cuCtxGetId(context, &after));
    REQUIRE(after != before && counted().allocations == 0 && counted().modules == 0);
    REQUIRE(add(kernel, x, 1, NULL) == CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(cuda.cuStreamSynchronize(stream) == CUDA_ERROR_INVALID_HANDLE);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(a_graph_keeps_arguments_but_not_host_memory), .on_gpu_too = true},
        {SCENARIO(the_modes_decide_on_unsafe_calls), .on_gpu_too = true},
        {SCENARIO(no_mode_allows_what_conflicts), .on_gpu_too = true},
        {SCENARIO(a_reset_keeps_only_the_contexts_handle)},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
