/* cuLaunchKernel: the limits that a GPU sets, and the copy of the parameters. */
#include <fenv.h>
#include <stdlib.h>

#include "driver.h"

enum {
    MOST_PARAM_BYTES = 4096
};

static CUresult check_size(const char *what, triple size, triple most) {
    if (size.x && size.y && size.z && size.x <= most.x && size.y <= most.y && size.z <= most.z)
        return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_VALUE, "a %s of (%u, %u, %u) is empty or beyond (%u, %u, %u)",
                  what, size.x, size.y, size.z, most.x, most.y, most.z);
}

static CUresult check_total(const char *what, size_t total, size_t most) {
    if (total <= most)
        return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_VALUE, "%zu %s, but the limit is %zu", total, what, most);
}

static size_t packed_bytes(const variable *list) {
    size_t total = 0;
    for (; list->alignment; list++)
        if (list->bytes)
            total = (total + list->alignment - 1) / list->alignment * list->alignment + list->bytes;
    return total;
}

static size_t static_shared_bytes(CUfunction function) {
    return function->kernel ? packed_bytes(function->kernel->shared) : 0;
}

static CUresult check_function(CUfunction function) {
    if (function && function->context == current_context())
        return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_HANDLE, "the kernel is not of the current context");
}

static CUresult get_attribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    if (check_function(function))
        return CUDA_ERROR_INVALID_HANDLE;
    if (attribute != CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
        return refuse(CUDA_ERROR_INVALID_VALUE, "attribute %d is not emulated", attribute);
    *value = (int)static_shared_bytes(function);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
    return LOCKED(NEEDS_CONTEXT, get_attribute(pi, attrib, hfunc));
}

static CUresult set_attribute(CUfunction function, CUfunction_attribute attribute, int value) {
    if (check_function(function))
        return CUDA_ERROR_INVALID_HANDLE;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return refuse(CUDA_ERROR_INVALID_VALUE, "attribute %d is not emulated", attribute);
    if (check_total("bytes of shared memory", static_shared_bytes(function) + (unsigned)value,
                    (size_t)most_shared_bytes()))
        return CUDA_ERROR_INVALID_VALUE;
    function->most_dynamic_bytes = (size_t)value;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    return LOCKED(NEEDS_CONTEXT, set_attribute(hfunc, attrib, value));
}

static bool within_limits(const launch *request, CUfunction function) {
    const size_t fixed = static_shared_bytes(function), asked = function->most_dynamic_bytes;
    const entry *code = request->kernel;
    triple block = request->block;
    if (check_size("grid", request->grid, (triple){INT32_MAX, 65535, 65535}) ||
        check_size("block", block, (triple){MOST_THREADS, MOST_THREADS, 64}))
        return false;
    size_t threads = (size_t)block.x * block.y * block.z;
    if (check_total("threads in a block", threads, MOST_THREADS))
        return false;
    return !code ||
           !(check_total("threads under launch bounds", threads,
                         code->most_threads ? code->most_threads : MOST_THREADS) ||
             check_total("bytes of shared memory", fixed + request->dynamic_bytes,
                         asked ? fixed + asked : USUAL_SHARED_BYTES) ||
             check_total("bytes of parameters", packed_bytes(code->params), MOST_PARAM_BYTES));
}

static void run_launch(work *self) {
    launch *grid = (launch *)self;
    fenv_t callers; /* a GPU knows nothing of the host's rounding mode and flags */
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    if (!self->context->failure)
        self->context->failure = run_grid(grid);
    fesetenv(&callers);
}

static void end_launch(work *self) {
    for (void **param = ((launch *)self)->params; *param; param++)
        free(*param);
}

/* Each parameter gets a block of its own, so that AddressSanitizer sees a read past its end. */
static launch *with_params(const launch *request, void *const *params) {
    const variable *declared = request->kernel->params;
    size_t count = 0;
    while (declared[count].alignment)
        count++;
    launch *grid = must_have(calloc(1, sizeof *grid + (count + 1) * sizeof(void *)));
    *grid = *request;
    for (size_t i = 0; i < count; i++)
        grid->params[i] = duplicate(params[i], declared[i].bytes);
    return grid;
}

static CUresult queue_launch(CUfunction function, launch *request, CUstream stream, void **params,
                             void **extra) {
    TRY(check_function(function));
    TRY(check_queueing(stream));
    request->kernel = function->kernel;
    if (!within_limits(request, function))
        return CUDA_ERROR_INVALID_VALUE;
    if (!request->kernel)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "a cubin can be loaded, but only PTX can be run");
    if (extra || (!params && request->kernel->params->alignment))
        return refuse(CUDA_ERROR_INVALID_VALUE, "parameters must come in kernelParams");
    enqueue(&with_params(request, params)->work, stream);
    counters.launches++;
    counters.blocks += (long)request->grid.x * request->grid.y * request->grid.z;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra) {
    launch request = {.work = {.run = run_launch, .end = end_launch},
                      .grid = {gridDimX, gridDimY, gridDimZ},
                      .block = {blockDimX, blockDimY, blockDimZ},
                      .dynamic_bytes = sharedMemBytes};
    return LOCKED(NEEDS_CONTEXT, queue_launch(f, &request, hStream, kernelParams, extra));
}
