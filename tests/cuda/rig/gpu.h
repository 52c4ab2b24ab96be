/* The CUDA driver, used directly: the emulator or a real one, whichever the loader finds. */
#ifndef TESTS_CUDA_RIG_GPU_H
#define TESTS_CUDA_RIG_GPU_H

#include <cuda.h>

#include "cuda/emulator/counters.h"
#include "scenario.h"

/* cuda.h's macros give each name its version, here and where it is called. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit)                                                                                      \
    X(cuDriverGetVersion)                                                                          \
    X(cuGetErrorName)                                                                              \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDevicePrimaryCtxReset)                                                                     \
    X(cuCtxGetId)                                                                                  \
    X(cuCtxSynchronize)                                                                            \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuCtxPopCurrent)                                                                             \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemcpyHtoDAsync)                                                                           \
    X(cuMemcpyDtoHAsync)                                                                           \
    X(cuMemcpyDtoDAsync)                                                                           \
    X(cuMemcpyPeerAsync)                                                                           \
    X(cuStreamCreate)                                                                              \
    X(cuStreamBeginCapture)                                                                        \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamEndCapture)                                                                          \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuGraphInstantiate)                                                                          \
    X(cuGraphLaunch)                                                                               \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphExecDestroy)                                                                          \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamSynchronize)                                                                         \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleUnload)                                                                              \
    X(cuFuncSetAttribute)                                                                          \
    X(cuLaunchKernel)

#define DECLARE_POINTER(name) __typeof__(name) *(name);

extern struct driver { DRIVER_FUNCTIONS(DECLARE_POINTER) } cuda;

#define SUCCEED(call) REQUIRE((call) == CUDA_SUCCESS)

/* Fills `cuda`, and returns the dlopen handle. */
void *load_driver(void);

/* Starts the driver if need be, and pushes a device's primary context. */
CUcontext enter_device(int index);

bool is_emulated(void);

/* All zeros on a real GPU. */
emulator_counters counted(void);

CUfunction find_function(CUmodule module, const char *name);

/* These three use the default stream, and the last two wait for it. */
CUdeviceptr upload(const void *data, size_t bytes);
void download(void *data, CUdeviceptr from, size_t bytes);
CUresult run_kernel(CUfunction kernel, unsigned blocks, unsigned threads, void **params);

#endif
