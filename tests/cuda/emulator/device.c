/* Start-up, the devices that the environment describes, and their contexts. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum {
    MULTIPROCESSORS = 2, /* few, so that grid-stride loops go round on small tensors */
    DEEPEST_CONTEXT_STACK = 16
};

struct settings settings;
emulator_counters counters;
CUresult entry_failure;
const char *entry_name;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool initialised;
static struct CUctx_st primary_contexts[MOST_DEVICES];
static _Thread_local CUcontext context_stack[DEEPEST_CONTEXT_STACK];
static _Thread_local int context_depth;

static _Noreturn void reject_setting(const char *name) {
    fprintf(stderr, "emulator: %s=%s is not valid\n", name, getenv(name));
    abort();
}

static long long number_setting(const char *name, long long usual, long long most) {
    const char *text = getenv(name);
    if (!text)
        return usual;
    char *end;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || value < 0 || value > most)
        reject_setting(name);
    return value;
}

static order order_setting(const char *name) {
    static const char *const names[] = {"forward", "backward", "shuffled", "each"};
    const char *text = getenv(name);
    for (order i = 0; i <= ORDER_EACH; i++)
        if (strcmp(text ? text : "each", names[i]) == 0)
            return i;
    reject_setting(name);
}

__attribute__((constructor)) static void read_settings(void) {
    /* No card is 8.1, so no compiler has a cubin for it, and callers fall back on PTX. */
    settings.capability = (int)number_setting("WICK_EMULATOR_CAPABILITY", 81, 999);
    settings.devices = (int)number_setting("WICK_EMULATOR_DEVICES", 1, MOST_DEVICES);
    settings.driver = (int)number_setting("WICK_EMULATOR_DRIVER", CUDA_VERSION, 99999);
    settings.memory = (size_t)number_setting("WICK_EMULATOR_MEMORY", 1LL << 35, 1LL << 35);
    settings.counts_traffic = number_setting("WICK_EMULATOR_TRAFFIC", 0, 1);
    settings.has_pools = (int)number_setting("WICK_EMULATOR_POOLS", 1, 1);
    settings.multiprocessors =
        (int)number_setting("WICK_EMULATOR_MULTIPROCESSORS", MULTIPROCESSORS, 999);
    settings.order = order_setting("WICK_EMULATOR_ORDER");
}

CUcontext current_context(void) {
    return context_depth ? context_stack[context_depth - 1] : NULL;
}

bool enter(needs what, const char *function) {
    pthread_mutex_lock(&lock);
    entry_name = function;
    if (!initialised)
        entry_failure = refuse(CUDA_ERROR_NOT_INITIALIZED, "%s before cuInit", function);
    else if (what == NEEDS_INIT)
        entry_failure = CUDA_SUCCESS;
    else if (!current_context())
        entry_failure = refuse(CUDA_ERROR_INVALID_CONTEXT, "%s with no current context", function);
    else if (!current_context()->id)
        entry_failure = refuse(CUDA_ERROR_CONTEXT_IS_DESTROYED, "%s after a reset", function);
    else
        entry_failure = current_context()->failure;
    return entry_failure == CUDA_SUCCESS;
}

CUresult leave(CUresult result) {
    pthread_mutex_unlock(&lock);
    return result;
}

emulator_counters emulator_count(void) {
    pthread_mutex_lock(&lock);
    emulator_counters copy = counters;
    pthread_mutex_unlock(&lock);
    return copy;
}

CUresult cuInit(unsigned int Flags) {
    if (Flags != 0)
        return refuse(CUDA_ERROR_INVALID_VALUE, "cuInit takes no flags");
    pthread_mutex_lock(&lock);
    initialised = settings.devices > 0;
    return leave(initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE);
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = settings.driver;
    return CUDA_SUCCESS;
}

/* NVRTC asks for the driver's private tables, and crashes unless it can at least be refused. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId) {
    (void)pExportTableId;
    *ppExportTable = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult check_device(CUdevice device) {
    if (device < 0 || device >= settings.devices)
        return refuse(CUDA_ERROR_INVALID_DEVICE, "there is no device %d", device);
    return CUDA_SUCCESS;
}

static CUresult answer(int *place, int value) {
    *place = value;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    return LOCKED(NEEDS_INIT, answer(count, settings.devices));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return LOCKED(NEEDS_INIT, check_device(ordinal));
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    snprintf(name, (size_t)len, "Emulated GPU %d", dev);
    return LOCKED(NEEDS_INIT, check_device(dev));
}

int most_shared_bytes(void) {
    switch (settings.capability) {
    case 80:
    case 81:
    case 87: return 163 << 10;
    case 90:
    case 100: return 227 << 10;
    default: return (settings.capability < 70 ? 48 : settings.capability < 80 ? 64 : 99) << 10;
    }
}

static CUresult get_attribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    if (check_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return answer(value, settings.capability / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return answer(value, settings.capability % 10);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return answer(value, settings.multiprocessors);
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return answer(value, settings.has_pools);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return answer(value, most_shared_bytes());
    default: return refuse(CUDA_ERROR_INVALID_VALUE, "attribute %d is not emulated", attribute);
    }
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    return LOCKED(NEEDS_INIT, get_attribute(pi, attrib, dev));
}

/* This does not make the context current. */
static CUresult retain_primary(CUcontext *context, CUdevice device) {
    static unsigned long long last_id;
    TRY(check_device(device));
    *context = &primary_contexts[device];
    (*context)->retained = true;
    if (!(*context)->id)
        (*context)->id = ++last_id;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    return LOCKED(NEEDS_INIT, retain_primary(pctx, dev));
}

static CUresult read_state(CUdevice device, unsigned *flags, int *is_active) {
    TRY(check_device(device));
    *flags = 0;
    return answer(is_active, primary_contexts[device].id != 0);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned int *flags, int *active) {
    return LOCKED(NEEDS_INIT, read_state(dev, flags, active));
}

/* The context keeps its handle, and stays current wherever it is. */
static CUresult reset_primary(CUdevice device) {
    TRY(check_device(device));
    CUcontext context = &primary_contexts[device];
    wait_for_context(context);
    forget_streams(context);
    forget_events(context);
    forget_modules(context);
    forget_memory(context);
    context->id = 0;
    context->failure = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
    return LOCKED(NEEDS_INIT, reset_primary(dev));
}

static CUresult read_id(CUcontext context, unsigned long long *id) {
    if (!context || !context->id)
        return refuse(CUDA_ERROR_CONTEXT_IS_DESTROYED, "only an active context has an id");
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId) {
    return LOCKED(NEEDS_INIT, read_id(ctx ? ctx : current_context(), ctxId));
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    *pctx = current_context();
    return LOCKED(NEEDS_INIT, CUDA_SUCCESS);
}

static CUresult push_context(CUcontext context) {
    if (!context || !context->retained)
        return refuse(CUDA_ERROR_INVALID_CONTEXT, "pushing what is not a context");
    if (context_depth == DEEPEST_CONTEXT_STACK)
        return refuse(CUDA_ERROR_INVALID_VALUE, "contexts are being pushed and never popped");
    context_stack[context_depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    return LOCKED(NEEDS_INIT, push_context(ctx));
}

static CUresult pop_context(CUcontext *context) {
    if (context_depth == 0)
        return refuse(CUDA_ERROR_INVALID_CONTEXT, "there is no context to pop");
    if (context)
        *context = current_context();
    context_depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    return LOCKED(NEEDS_INIT, pop_context(pctx));
}
