/* Loading the CUDA driver. */
#include "driver.h"

#include <pthread.h>
#include <stdio.h>

#include "../library.h"

enum {
    OLDEST_DRIVER = 12000,
    /* From cuda.h. */
    RESULT_OUT_OF_MEMORY = 2,
    RESULT_STUB_LIBRARY = 34,
    RESULT_NO_DEVICE = 100,
    RESULT_PTX_TOO_NEW = 222
};

wick_driver_functions wick_driver;

static struct {
    int (*start)(unsigned flags);
    int (*version)(int *version);
    int (*error_name)(int result, const char **name);
    int (*error_text)(int result, const char **text);
    int (*device_count)(int *count);
} own;

/* Without "_v2", dlsym finds the first form of a function, whose addresses have 32 bits. */
static const wick_import imports[] = {
    {"cuInit", &own.start},
    {"cuDriverGetVersion", &own.version},
    {"cuGetErrorName", &own.error_name},
    {"cuGetErrorString", &own.error_text},
    {"cuDeviceGetCount", &own.device_count},
    {"cuDeviceGet", &wick_driver.device},
    {"cuDeviceGetName", &wick_driver.device_name},
    {"cuDeviceGetAttribute", &wick_driver.attribute},
    {"cuDevicePrimaryCtxRetain", &wick_driver.retain_primary},
    {"cuDevicePrimaryCtxGetState", &wick_driver.primary_state},
    {"cuCtxGetId", &wick_driver.context_id},
    {"cuCtxSynchronize", &wick_driver.synchronize_context},
    {"cuCtxGetCurrent", &wick_driver.current},
    {"cuCtxPushCurrent_v2", &wick_driver.push},
    {"cuCtxPopCurrent_v2", &wick_driver.pop},
    {"cuMemAlloc_v2", &wick_driver.allocate},
    {"cuMemFree_v2", &wick_driver.release},
    {"cuMemPoolCreate", &wick_driver.create_pool},
    {"cuMemPoolSetAttribute", &wick_driver.set_pool_attribute},
    {"cuMemAllocFromPoolAsync", &wick_driver.allocate_queued},
    {"cuMemFreeAsync", &wick_driver.release_queued},
    {"cuMemsetD32Async", &wick_driver.fill_words},
    {"cuMemcpyHtoDAsync_v2", &wick_driver.upload},
    {"cuMemcpyDtoHAsync_v2", &wick_driver.download},
    {"cuMemcpyDtoDAsync_v2", &wick_driver.copy},
    {"cuMemcpyPeerAsync", &wick_driver.copy_peer},
    {"cuStreamSynchronize", &wick_driver.synchronize},
    {"cuModuleLoadData", &wick_driver.load_module},
    {"cuModuleUnload", &wick_driver.unload_module},
    {"cuModuleGetFunction", &wick_driver.find_function},
    {"cuFuncGetAttribute", &wick_driver.get_function_attribute},
    {"cuFuncSetAttribute", &wick_driver.set_function_attribute},
    {"cuLaunchKernel", &wick_driver.launch},
    {"cuStreamCreate", &wick_driver.create_stream},
    {"cuStreamIsCapturing", &wick_driver.is_capturing},
    {"cuThreadExchangeStreamCaptureMode", &wick_driver.swap_capture_mode},
    {"cuEventCreate", &wick_driver.create_event},
    {"cuEventRecord", &wick_driver.record_event},
    {"cuEventQuery", &wick_driver.query_event},
    {"cuEventSynchronize", &wick_driver.wait_for_event},
    {"cuEventElapsedTime", &wick_driver.time_between},
    {NULL, NULL}};

static int gpu_count;
static char problem[512]; /* why there are none */

wick_status wick_driver_status(const char *who, const char *action, int result) {
    if (result == 0)
        return WICK_OK;
    const char *name = NULL, *text = NULL;
    own.error_name(result, &name);
    own.error_text(result, &text);
    if (result == RESULT_PTX_TOO_NEW)
        text = "the CUDA driver is too old for the toolkit that made this PTX";
    return wick_fail(result == RESULT_OUT_OF_MEMORY ? WICK_ERROR_MEMORY : WICK_ERROR_DEVICE,
                     "%s: %s failed: %s (%s)", who, action, text ? text : "an unknown CUDA error",
                     name ? name : "no name");
}

static wick_status start_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return wick_fail(WICK_ERROR_DEVICE, "no CUDA driver is installed (%s)", dlerror());
    const char *missing = wick_import_all(library, imports);
    if (missing)
        return wick_fail(WICK_ERROR_DEVICE,
                         "the CUDA driver is too old: it lacks %s, and Wick needs CUDA 12.0",
                         missing);
    int result = own.start(0), count = 0;
    if (result == RESULT_STUB_LIBRARY)
        return wick_fail(WICK_ERROR_DEVICE, "no CUDA driver is installed, only the toolkit's stub");
    if (own.version(&wick_driver.version) == 0 && wick_driver.version < OLDEST_DRIVER)
        return wick_fail(WICK_ERROR_DEVICE,
                         "the CUDA driver is too old: it supports CUDA %d.%d, and Wick needs 12.0",
                         wick_driver.version / 1000, wick_driver.version % 1000 / 10);
    result = result ? result : own.device_count(&count);
    if (result == RESULT_NO_DEVICE || (result == 0 && count == 0))
        return wick_fail(WICK_ERROR_DEVICE, "there is no CUDA device, though there is a driver");
    WICK_TRY(wick_driver_status("CUDA", "starting the driver", result));
    gpu_count = count < WICK_MAX_GPUS ? count : WICK_MAX_GPUS;
    return WICK_OK;
}

static void start_once(void) {
    if (start_driver() != WICK_OK)
        snprintf(problem, sizeof problem, "%s", wick_error_message());
}

bool wick_cuda_available(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    return gpu_count > 0;
}

wick_status wick_gpu_count(const char *who, int *count) {
    *count = wick_cuda_available() ? gpu_count : 0;
    return *count ? WICK_OK : wick_fail(WICK_ERROR_DEVICE, "%s: %s", who, problem);
}
