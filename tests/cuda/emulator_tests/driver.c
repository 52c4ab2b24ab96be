/* The traps of the real driver that the emulator models. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/rig/compile.h"

static const char source[] =
    KERNEL "increment(int *x) { if (x) ++*x; }\n" KERNEL "__launch_bounds__(64) bounded() {}\n";

static CUresult launch(CUfunction kernel, CUdeviceptr x, CUstream stream) {
    return cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&x}, NULL);
}

static CUresult load_for(const char *architecture, CUmodule *module) {
    void *image = compile(source, architecture);
    CUresult result = cuda.cuModuleLoadData(module, image);
    free(image);
    return result;
}

static void calls_need_a_current_context(void) {
    load_driver();
    int count;
    REQUIRE(cuda.cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED);
    SUCCEED(cuda.cuInit(0));
    CUcontext primary, current;
    SUCCEED(cuda.cuDevicePrimaryCtxRetain(&primary, 0));
    SUCCEED(cuda.cuCtxGetCurrent(&current));
    REQUIRE(current == NULL);
    CUdeviceptr memory;
    REQUIRE(cuda.cuMemAlloc(&memory, 4) == CUDA_ERROR_INVALID_CONTEXT);
    SUCCEED(cuda.cuCtxPushCurrent(primary));
    SUCCEED(cuda.cuMemAlloc(&memory, 4));
    REQUIRE(cuda.cuMemAlloc(&memory, 0) == CUDA_ERROR_INVALID_VALUE);
    SUCCEED(cuda.cuCtxPopCurrent(&current));
    REQUIRE(current == primary);
    REQUIRE(cuda.cuCtxPopCurrent(&current) == CUDA_ERROR_INVALID_CONTEXT);
}

static void unversioned_names_fail(void) {
    enter_device(0);
    __typeof__(cuMemAlloc) *old;
    REQUIRE(*(void **)&old = dlsym(load_driver(), "cuMemAlloc"));
    CUdeviceptr memory;
    REQUIRE(old(&memory, 4) != CUDA_SUCCESS);
}

static void launches_have_limits(void) {
    static const unsigned beyond[][7] = {
        {0, 1, 1, 1, 1, 1, 0},     {1U << 31, 1, 1, 1, 1, 1, 0}, {1, 65536, 1, 1, 1, 1, 0},
        {1, 1, 65536, 1, 1, 1, 0}, {1, 1, 1, 0, 1, 1, 0},        {1, 1, 1, 1025, 1, 1, 0},
        {1, 1, 1, 64, 32, 1, 0},   {1, 1, 1, 1, 1, 65, 0},       {1, 1, 1, 1, 1, 1, 49153},
    };
    enter_device(0);
    CUmodule module = load_source(source);
    CUfunction kernel = find_function(module, "increment");
    void *params[] = {&(CUdeviceptr){0}};
    for (size_t i = 0; i < sizeof beyond / sizeof *beyond; i++) {
        const unsigned *n = beyond[i];
        REQUIRE(cuda.cuLaunchKernel(kernel, n[0], n[1], n[2], n[3], n[4], n[5], n[6], NULL, params,
                                    NULL) == CUDA_ERROR_INVALID_VALUE);
    }
    SUCCEED(cuda.cuLaunchKernel(kernel, 1, 65535, 1, 1, 1, 1, 0, NULL, params, NULL));
    SUCCEED(cuda.cuLaunchKernel(kernel, 1, 1, 1, 16, 1, 64, 49152, NULL, params, NULL));
    SUCCEED(run_kernel(find_function(module, "bounded"), 1, 64, NULL));
    REQUIRE(run_kernel(find_function(module, "bounded"), 1, 65, NULL) != CUDA_SUCCESS);
}

static void much_shared_memory_needs_an_opt_in(void) {
    const CUfunction_attribute dynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int most;
    enter_device(0);
    SUCCEED(
        cuda.cuDeviceGetAttribute(&most, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0));
    CUfunction kernel = find_function(load_source(source), "bounded");
    const unsigned all = (unsigned)most;
    REQUIRE(cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, all, NULL, NULL, NULL) ==
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(cuda.cuFuncSetAttribute(kernel, dynamic, most + 1) == CUDA_ERROR_INVALID_VALUE);
    SUCCEED(cuda.cuFuncSetAttribute(kernel, dynamic, most));
    SUCCEED(cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, all, NULL, NULL, NULL));
    REQUIRE(cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, all + 1, NULL, NULL, NULL) ==
            CUDA_ERROR_INVALID_VALUE);
    SUCCEED(cuda.cuStreamSynchronize(NULL));
}

static int read_on(CUstream stream, CUdeviceptr x) {
    int value = -1;
    SUCCEED(cuda.cuMemcpyDtoHAsync(&value, x, sizeof value, stream));
    REQUIRE(value == -1);
    SUCCEED(cuda.cuStreamSynchronize(stream));
    return value;
}

static void work_waits_until_it_is_waited_for(void) {
    enter_device(0);
    CUfunction increment = find_function(load_source(source), "increment");
    CUstream apart, blocking;
    SUCCEED(cuda.cuStreamCreate(&apart, CU_STREAM_NON_BLOCKING));
    SUCCEED(cuda.cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    CUdeviceptr x = upload(&(int){10}, sizeof(int));
    REQUIRE(read_on(blocking, x) == 10);

    SUCCEED(launch(increment, x, apart));
    REQUIRE(read_on(NULL, x) == 10 && counted().pending == 1);
    REQUIRE(read_on(apart, x) == 11 && counted().pending == 0);

    SUCCEED(launch(increment, x, blocking));
    REQUIRE(read_on(apart, x) == 11);
    REQUIRE(read_on(NULL, x) == 12);

    SUCCEED(launch(increment, x, apart));
    SUCCEED(cuda.cuStreamDestroy(apart));
    REQUIRE(launch(increment, x, apart) == CUDA_ERROR_INVALID_HANDLE);
    long waits = counted().waits;
    SUCCEED(cuda.cuMemFree(x));
    REQUIRE(counted().waits == waits + 1 && counted().pending == 0);
}

static void copies_keep_host_and_device_apart(void) {
    enter_device(0);
    int host[2] = {1, 2};
    CUdeviceptr x = upload(host, sizeof host);
    REQUIRE(cuda.cuMemcpyHtoDAsync((CUdeviceptr)host, host, 4, NULL) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE(cuda.cuMemcpyDtoHAsync((void *)x, x, 4, NULL) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE(cuda.cuMemcpyDtoHAsync(host, x + 4, 8, NULL) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE(cuda.cuMemFree(x + 4) == CUDA_ERROR_INVALID_VALUE);
    SUCCEED(cuda.cuMemcpyDtoDAsync(x, x + 4, 4, NULL));
    REQUIRE(read_on(NULL, x) == 2);
}

static void handles_belong_to_a_context(void) {
    CUcontext first = enter_device(0);
    CUfunction increment = find_function(load_source(source), "increment");
    CUstream stream;
    SUCCEED(cuda.cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    CUdeviceptr x = upload(&(int){7}, sizeof(int));
    SUCCEED(cuda.cuStreamSynchronize(NULL));

    CUcontext second = enter_device(1);
    CUdeviceptr y = upload(&(int){0}, sizeof(int));
    REQUIRE(launch(increment, y, NULL) == CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(cuda.cuStreamSynchronize(stream) == CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(cuda.cuMemcpyPeerAsync(y, first, x, second, 4, NULL) == CUDA_ERROR_INVALID_VALUE);
    SUCCEED(cuda.cuMemcpyPeerAsync(y, second, x, first, 4, NULL));
    REQUIRE(read_on(NULL, y) == 7);
}

static void memory_runs_out(void) {
    enter_device(0);
    CUdeviceptr first, second;
    SUCCEED(cuda.cuMemAlloc(&first, 600));
    REQUIRE(cuda.cuMemAlloc(&second, 600) == CUDA_ERROR_OUT_OF_MEMORY);
    SUCCEED(cuda.cuMemFree(first));
    SUCCEED(cuda.cuMemAlloc(&second, 1000));
}

static void there_may_be_no_device(void) {
    load_driver();
    const char *name;
    SUCCEED(cuda.cuGetErrorName(cuda.cuInit(0), &name));
    puts(name);
}

static void new_ptx_needs_a_new_driver(void) {
    enter_device(0);
    CUmodule module;
    REQUIRE(load_for("compute_80", &module) == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
}

static void images_must_suit_the_device(void) {
    enter_device(0);
    CUmodule module;
    CUfunction function;
    REQUIRE(cuda.cuModuleLoadData(&module, "neither") == CUDA_ERROR_INVALID_IMAGE);
    REQUIRE(load_for("compute_90", &module) == CUDA_ERROR_INVALID_PTX);
    REQUIRE(load_for("sm_90", &module) == CUDA_ERROR_NO_BINARY_FOR_GPU);
    REQUIRE(load_for("sm_86", &module) == CUDA_ERROR_NO_BINARY_FOR_GPU);
    SUCCEED(load_for("sm_80", &module));
    REQUIRE(cuda.cuModuleGetFunction(&function, module, "absent") == CUDA_ERROR_NOT_FOUND);
    REQUIRE(launch(find_function(module, "increment"), 0, NULL) == CUDA_ERROR_NOT_SUPPORTED);
    SUCCEED(cuda.cuModuleUnload(module));
    REQUIRE(cuda.cuModuleUnload(module) == CUDA_ERROR_INVALID_HANDLE);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(calls_need_a_current_context), .on_gpu_too = true},
        {SCENARIO(launches_have_limits), .on_gpu_too = true},
        {SCENARIO(much_shared_memory_needs_an_opt_in), .on_gpu_too = true},
        {SCENARIO(unversioned_names_fail), .says = "use cuMemAlloc_v2"},
        {SCENARIO(work_waits_until_it_is_waited_for)},
        {SCENARIO(copies_keep_host_and_device_apart)},
        {SCENARIO(handles_belong_to_a_context), .environment = "WICK_EMULATOR_DEVICES=2"},
        {SCENARIO(memory_runs_out), .environment = "WICK_EMULATOR_MEMORY=1000"},
        {SCENARIO(there_may_be_no_device), .environment = "WICK_EMULATOR_DEVICES=0",
         .says = "CUDA_ERROR_NO_DEVICE"},
        {SCENARIO(new_ptx_needs_a_new_driver), .environment = "WICK_EMULATOR_DRIVER=11080"},
        {SCENARIO(images_must_suit_the_device), .environment = "WICK_EMULATOR_CAPABILITY=80"},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
