/* The machine that is the first CUDA device, whether a GPU or a stand-in for the driver. */
#include "machine/machine.h"

#include <wick/device.h>

static const wick_device GPU = {WICK_CUDA, 0}, CPU = {WICK_CPU, 0};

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

machine open_cuda(void) {
    /* Its calls serve for tensors on any device. Like the default context, it uses stream 0. */
    const machine host = open_host(WICK_TARGET_BEST);
    return (machine){WICK_TARGET_CUDA, GPU,      allocate,    release,
                     upload,           download, host.submit, host.close};
}
