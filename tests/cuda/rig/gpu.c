/* Loads the driver, and wraps the few steps that every test of a kernel takes. */
#include "gpu.h"

#include <dlfcn.h>

struct driver cuda;

#define QUOTE(name) #name
#define LOAD_POINTER(name) REQUIRE(*(void **)&cuda.name = dlsym(library, QUOTE(name)));

void *load_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    REQUIRE(library);
    DRIVER_FUNCTIONS(LOAD_POINTER)
    return library;
}

CUcontext enter_device(int index) {
    CUcontext context;
    load_driver();
    SUCCEED(cuda.cuInit(0));
    SUCCEED(cuda.cuDevicePrimaryCtxRetain(&context, index));
    SUCCEED(cuda.cuCtxPushCurrent(context));
    return context;
}

bool is_emulated(void) {
    return dlsym(load_driver(), "emulator_count") != NULL;
}

emulator_counters counted(void) {
    __typeof__(emulator_count) *count;
    *(void **)&count = dlsym(load_driver(), "emulator_count");
    return count ? count() : (emulator_counters){0};
}

CUfunction find_function(CUmodule module, const char *name) {
    CUfunction function;
    SUCCEED(cuda.cuModuleGetFunction(&function, module, name));
    return function;
}

CUdeviceptr upload(const void *data, size_t bytes) {
    CUdeviceptr address;
    SUCCEED(cuda.cuMemAlloc(&address, bytes));
    SUCCEED(cuda.cuMemcpyHtoDAsync(address, data, bytes, NULL));
    return address;
}

void download(void *data, CUdeviceptr from, size_t bytes) {
    SUCCEED(cuda.cuMemcpyDtoHAsync(data, from, bytes, NULL));
    SUCCEED(cuda.cuStreamSynchronize(NULL));
}

CUresult run_kernel(CUfunction kernel, unsigned blocks, unsigned threads, void **params) {
    CUresult result =
        cuda.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, NULL, params, NULL);
    return result ? result : cuda.cuStreamSynchronize(NULL);
}
