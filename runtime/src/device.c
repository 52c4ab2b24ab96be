/* Memory on any device. */
#include <string.h>

#include <wick/device.h>

#include "context.h"
#include "cuda/fault.h"

static wick_status check_device(const char *who, wick_context **context, wick_device device) {
    if ((unsigned)device.type > WICK_CUDA)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: %d is not a device type", who, (int)device.type);
    return context ? wick_resolve_context(context) : WICK_OK;
}

wick_status wick_device_count(wick_device_type type, int *count) {
    WICK_NEED(count);
    *count = type == WICK_CPU;
    WICK_TRY(check_device(__func__, NULL, (wick_device){type, 0}));
    return type == WICK_CPU ? WICK_OK : wick_gpu_count(__func__, count);
}

wick_status wick_device_describe(wick_device device, wick_device_info *info) {
    wick_device_info ours = {.name = "CPU"};
    WICK_TRY(check_device(__func__, NULL, device));
    if (device.type == WICK_CUDA) {
        const wick_gpu *gpu;
        WICK_TRY(wick_gpu_open(__func__, device.index, &gpu));
        ours = (wick_device_info){.name = gpu->name, .architecture = gpu->architecture};
    }
    return wick_write_sized(__func__, info, &ours, sizeof ours);
}

wick_status wick_allocate(wick_context *context, wick_device device, size_t bytes, void **memory) {
    WICK_NEED(memory);
    *memory = NULL;
    WICK_TRY(check_device(__func__, &context, device));
    if (device.type == WICK_CPU)
        return bytes ? wick_host_allocate(&context->allocator, __func__, bytes, memory) : WICK_OK;
    wick_visit visit;
    uint64_t address = 0;
    WICK_TRY(wick_gpu_enter(__func__, device.index, &visit));
    const int result = bytes ? wick_driver.allocate(&address, bytes) : 0;
    *memory = result ? NULL : (void *)(uintptr_t)address;
    const wick_status status = wick_gpu_leave(&visit, "allocating", result);
    if (status == WICK_ERROR_MEMORY)
        wick_set_message("%s: out of memory on cuda:%d, allocating %zu bytes", __func__,
                         device.index, bytes);
    return status;
}

wick_status wick_release(wick_context *context, wick_device device, void *memory, size_t bytes) {
    WICK_TRY(check_device(__func__, &context, device));
    if (!memory)
        return WICK_OK;
    if (device.type == WICK_CPU) {
        context->allocator.release(context->allocator.state, memory, bytes);
        return WICK_OK;
    }
    wick_visit visit;
    WICK_TRY(wick_gpu_enter(__func__, device.index, &visit));
    return wick_gpu_leave(&visit, "freeing memory", wick_driver.release((uintptr_t)memory));
}

wick_status wick_transfer(wick_context *context, wick_device to_device, void *to,
                          wick_device from_device, const void *from, size_t bytes) {
    WICK_TRY(check_device(__func__, &context, to_device));
    WICK_TRY(check_device(__func__, &context, from_device));
    if (bytes == 0)
        return WICK_OK;
    WICK_NEED(to);
    WICK_NEED(from);
    if (to_device.type == WICK_CPU && from_device.type == WICK_CPU) {
        memmove(to, from, bytes);
        return WICK_OK;
    }
    const wick_gpu *source = NULL;
    if (from_device.type == WICK_CUDA)
        WICK_TRY(wick_gpu_open(__func__, from_device.index, &source));
    wick_visit visit;
    const wick_device host = to_device.type == WICK_CUDA ? to_device : from_device;
    WICK_TRY(wick_gpu_enter(__func__, host.index, &visit));
    void *stream = context->stream;
    int result;
    if (!source)
        result = wick_driver.upload((uintptr_t)to, from, bytes, stream);
    else if (to_device.type == WICK_CPU)
        result = wick_driver.download(to, (uintptr_t)from, bytes, stream);
    else if (source == visit.gpu)
        result = wick_driver.copy((uintptr_t)to, (uintptr_t)from, bytes, stream);
    else
        result = wick_driver.copy_peer((uintptr_t)to, visit.gpu->primary, (uintptr_t)from,
                                       source->primary, bytes, stream);
    return wick_gpu_leave(&visit, "copying", result);
}

bool wick_is_capturing(wick_context *context, wick_device device) {
    wick_visit visit;
    if (device.type != WICK_CUDA || wick_resolve_context(&context) != WICK_OK ||
        wick_gpu_enter(__func__, device.index, &visit) != WICK_OK)
        return false;
    const bool is_captured = wick_is_captured(context->stream);
    wick_gpu_leave(&visit, "asking about its stream", 0);
    return is_captured;
}

/* The driver would refuse to wait for a captured stream, and spoil the graph as well. */
static wick_status wait_for_stream(const char *who, wick_context *context, wick_device device,
                                   bool collects) {
    WICK_TRY(check_device(who, &context, device));
    if (device.type == WICK_CPU)
        return WICK_OK;
    wick_visit visit;
    wick_status status;
    WICK_TRY(wick_gpu_enter(who, device.index, &visit));
    if (wick_is_captured(context->stream))
        status = wick_fail(WICK_ERROR_DEVICE,
                           "%s: the stream is being captured, so nothing may wait for it", who);
    else if (collects)
        status = wick_fault_collect(&visit, context->stream);
    else
        status = wick_driver_status(who, "queued work", wick_driver.synchronize(context->stream));
    return wick_gpu_leave_after(&visit, status, "waiting", 0);
}

wick_status wick_wait(wick_context *context, wick_device device) {
    return wait_for_stream(__func__, context, device, false);
}

wick_status wick_synchronize(wick_context *context, wick_device device) {
    return wait_for_stream(__func__, context, device, true);
}

wick_status wick_synchronize_device(wick_device device) {
    WICK_TRY(check_device(__func__, NULL, device));
    if (device.type == WICK_CPU)
        return WICK_OK;
    wick_visit visit;
    WICK_TRY(wick_gpu_enter(__func__, device.index, &visit));
    return wick_gpu_leave_after(&visit, wick_fault_collect_all(&visit), "waiting", 0);
}
