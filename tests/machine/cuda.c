/* The machine that is the first CUDA device, whether a GPU or a stand-in for the driver. */
#include "machine/machine.h"

#include <stdio.h>

#include <wick/device.h>

static const wick_device GPU = {WICK_CUDA, 0}, CPU = {WICK_CPU, 0};

/* Its calls serve for tensors on any device. Like the default context, it uses stream 0. */
static machine host;

static void require_ok(wick_status status) {
    if (status != WICK_OK)
        give_up("CUDA", wick_error_message());
}

static void *allocate(size_t bytes) {
    void *address;
    require_ok(wick_allocate(NULL, GPU, bytes, &address));
    return address;
}

static void release(void *address, size_t bytes) {
    require_ok(wick_release(NULL, GPU, address, bytes));
}

static void upload(void *address, const void *source, size_t bytes) {
    require_ok(wick_transfer(NULL, GPU, address, CPU, source, bytes));
    require_ok(wick_synchronize(NULL, GPU));
}

static void download(void *destination, const void *address, size_t bytes) {
    require_ok(wick_transfer(NULL, CPU, destination, GPU, address, bytes));
    require_ok(wick_synchronize(NULL, GPU));
}

static const outcome *submit(const char *op, const wick_args *args, manner how) {
    static outcome result;
    result = *host.submit(op, args, how);
    if (result.status == WICK_OK && (result.status = wick_synchronize(NULL, GPU)) != WICK_OK)
        snprintf(result.message, sizeof result.message, "%s", wick_error_message());
    return &result;
}

machine open_cuda(void) {
    host = open_host(WICK_TARGET_BEST);
    return (machine){WICK_TARGET_CUDA, GPU,      allocate, release,
                     upload,           download, submit,   host.close};
}
