/* Loading the CUDA driver, and entering a GPU's primary context. */
#include "driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "../library.h"

enum {
    OLDEST_DRIVER = 12000,
    /* From cuda.h. */
    RESULT_OUT_OF_MEMORY = 2,
    RESULT_STUB_LIBRARY = 34,
    RESULT_NO_DEVICE = 100,
    RESULT_PTX_TOO_NEW = 222,
    ATTRIBUTE_MULTIPROCESSORS = 16,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    ATTRIBUTE_SHARED_BYTES = 97
};

wick_driver_functions wick_driver;

static struct {
    int (*start)(unsigned flags);
    int (*version)(int *version);
    int (*error_name)(int result, const char **name);
    int (*error_text)(int result, const char **text);
    int (*device_count)(int *count);
    int (*device)(int *device, int index);
    int (*device_name)(char *name, int capacity, int device);
    int (*attribute)(int *value, int attribute, int device);
    int (*retain_primary)(void **context, int device);
    int (*current)(void **context);
    int (*push)(void *context);
    int (*pop)(void **context);
} own;

/* Without "_v2", dlsym finds the first form of a function, whose addresses have 32 bits. */
static const wick_import imports[] = {
    {"cuInit", &own.start},
    {"cuDriverGetVersion", &own.version},
    {"cuGetErrorName", &own.error_name},
    {"cuGetErrorString", &own.error_text},
    {"cuDeviceGetCount", &own.device_count},
    {"cuDeviceGet", &own.device},
    {"cuDeviceGetName", &own.device_name},
    {"cuDeviceGetAttribute", &own.attribute},
    {"cuDevicePrimaryCtxRetain", &own.retain_primary},
    {"cuCtxGetCurrent", &own.current},
    {"cuCtxPushCurrent_v2", &own.push},
    {"cuCtxPopCurrent_v2", &own.pop},
    {"cuMemAlloc_v2", &wick_driver.allocate},
    {"cuMemFree_v2", &wick_driver.release},
    {"cuMemAllocAsync", &wick_driver.allocate_queued},
    {"cuMemFreeAsync", &wick_driver.release_queued},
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
        return wick_fail(WICK_ERROR_DEVICE, "the CUDA driver is too old: it lacks %s", missing);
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

#define NOMINAL(number, count, kilobytes)                                                          \
    { "sm_" #number, number, count, .shared_bytes = (kilobytes) << 10 }

wick_status wick_gpu_nominal(const char *architecture, const wick_gpu **gpu) {
    /* A T4, an A100, an A10, an L40S, an H100, a B200 and an RTX 5090. */
    static const wick_gpu cards[] = {
        NOMINAL(75, 40, 64),   NOMINAL(80, 108, 163),  NOMINAL(86, 72, 99),  NOMINAL(89, 142, 99),
        NOMINAL(90, 132, 227), NOMINAL(100, 148, 227), NOMINAL(120, 170, 99)};
    char known[128];
    wick_text text = {known, sizeof known, 0};
    for (*gpu = cards; *gpu < cards + sizeof cards / sizeof *cards; ++*gpu) {
        if (strcmp(architecture, (*gpu)->name) == 0)
            return WICK_OK;
        wick_append(&text, " %s", (*gpu)->name);
    }
    return wick_fail(WICK_ERROR_ARGUMENT, "there is no nominal GPU '%s'; there are%s", architecture,
                     known);
}

static int describe_gpu(wick_gpu *gpu, int index) {
    int device, major = 0, minor = 0, result = own.device(&device, index);
    result = result ? result : own.device_name(gpu->name, sizeof gpu->name, device);
    result = result ? result : own.attribute(&major, ATTRIBUTE_MAJOR, device);
    result = result ? result : own.attribute(&minor, ATTRIBUTE_MINOR, device);
    result =
        result ? result : own.attribute(&gpu->multiprocessors, ATTRIBUTE_MULTIPROCESSORS, device);
    result = result ? result : own.attribute(&gpu->shared_bytes, ATTRIBUTE_SHARED_BYTES, device);
    gpu->index = index;
    gpu->architecture = 10 * major + minor;
    return result ? result : own.retain_primary(&gpu->primary, device);
}

wick_status wick_gpu_open(const char *who, int index, const wick_gpu **gpu) {
    static wick_gpu gpus[WICK_MAX_GPUS];
    static atomic_bool is_open[WICK_MAX_GPUS];
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int count, result = 0;
    WICK_TRY(wick_gpu_count(who, &count));
    if (index < 0 || index >= count)
        return wick_fail(WICK_ERROR_DEVICE, "%s: there is no device cuda:%d; the last is cuda:%d",
                         who, index, count - 1);
    if (!is_open[index]) {
        pthread_mutex_lock(&mutex);
        result = is_open[index] ? 0 : describe_gpu(&gpus[index], index);
        is_open[index] = result == 0;
        pthread_mutex_unlock(&mutex);
    }
    *gpu = &gpus[index];
    return wick_driver_status(who, "opening the GPU", result);
}

wick_status wick_gpu_enter(const char *who, int index, wick_visit *visit) {
    void *current = NULL;
    visit->who = who;
    WICK_TRY(wick_gpu_open(who, index, &visit->gpu));
    /* Retaining a primary context doesn't make it current, and the caller may be in another. */
    int result = own.current(&current);
    visit->has_pushed = current != visit->gpu->primary;
    if (result == 0 && visit->has_pushed)
        result = own.push(visit->gpu->primary);
    return wick_driver_status(who, "entering the GPU's context", result);
}

wick_status wick_gpu_leave(const wick_visit *visit, const char *action, int result) {
    void *popped;
    const int pop_result = visit->has_pushed ? own.pop(&popped) : 0;
    return wick_driver_status(visit->who, action, result ? result : pop_result);
}
