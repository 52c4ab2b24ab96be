/* Device memory and copies. An address is a slot in a table and an offset, not a host pointer, so
 * the host cannot follow it, and a kernel that strays any distance lands in no other allocation. */
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum {
    OFFSET_BITS = 36,
    SLOTS = 1 << 16,
    MOST_JUNK_BYTES = 1 << 26 /* larger blocks stay untouched, so that sparse ones are cheap */
};

typedef struct allocation {
    CUcontext context;
    char *data;
    size_t bytes;
} allocation;

static allocation allocations[SLOTS];

static u64 offset_of(u64 address) {
    return address & (((u64)1 << OFFSET_BITS) - 1);
}

static allocation *find_allocation(u64 address, size_t bytes) {
    u64 slot = (address - ADDRESS(SPACE_global, 0)) >> OFFSET_BITS;
    if (slot >= SLOTS || !allocations[slot].data)
        return NULL;
    size_t room = allocations[slot].bytes;
    return bytes <= room && offset_of(address) <= room - bytes ? &allocations[slot] : NULL;
}

void *find_global(CUcontext context, u64 address, size_t bytes) {
    const allocation *found = find_allocation(address, bytes);
    return found && found->context == context ? found->data + offset_of(address) : NULL;
}

static CUresult allocate(CUdeviceptr *address, size_t bytes) {
    static u64 slot; /* goes round, so that a freed address stays invalid for long */
    CUcontext context = current_context();
    if (bytes == 0)
        return refuse(CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
    if (bytes > settings.memory - context->allocated || counters.allocations == SLOTS)
        return refuse(CUDA_ERROR_OUT_OF_MEMORY, "no room for %zu bytes", bytes);
    do
        slot = (slot + 1) % SLOTS;
    while (allocations[slot].data);
    allocations[slot] = (allocation){context, must_have(malloc(bytes)), bytes};
    if (bytes <= MOST_JUNK_BYTES)
        memset(allocations[slot].data, JUNK, bytes);
    context->allocated += bytes;
    counters.allocations++;
    *address = ADDRESS(SPACE_global, slot << OFFSET_BITS);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    return LOCKED(NEEDS_CONTEXT, allocate(dptr, bytesize));
}

static void discard(allocation *block) {
    block->context->allocated -= block->bytes;
    counters.allocations--;
    free(block->data);
    block->data = NULL;
}

static CUresult release(CUdeviceptr address) {
    if (!address)
        return CUDA_SUCCESS;
    allocation *found = find_allocation(address, 0);
    if (!found || offset_of(address) != 0)
        return refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not an allocation", address);
    CUresult result = wait_for_context(found->context);
    discard(found);
    return result;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    return LOCKED(NEEDS_CONTEXT, release(dptr));
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream) {
    return LOCKED(NEEDS_CONTEXT,
                  check_stream(hStream) ? CUDA_ERROR_INVALID_HANDLE : allocate(dptr, bytesize));
}

typedef struct freeing {
    work work;
    allocation *block;
} freeing;

static void run_freeing(work *self) {
    discard(((freeing *)self)->block);
}

static CUresult queue_freeing(CUdeviceptr address, CUstream stream) {
    allocation *found = find_allocation(address, 0);
    if (!found || offset_of(address) != 0)
        return refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not an allocation", address);
    if (check_stream(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    freeing *job = must_have(malloc(sizeof *job));
    *job = (freeing){.work.run = run_freeing, .block = found};
    enqueue(&job->work, stream);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
    return LOCKED(NEEDS_CONTEXT, queue_freeing(dptr, hStream));
}

typedef struct copy {
    work work;
    void *to;
    const void *from;
    size_t bytes;
    char staged[];
} copy;

static void run_copy(work *self) {
    const copy *job = (const copy *)self;
    if (!self->context->failure)
        memcpy(job->to, job->from, job->bytes);
}

/* A null `owner` accepts any device's memory, as unified addressing does. */
static void *device_side(CUdeviceptr address, size_t bytes, CUcontext owner) {
    const allocation *found = find_allocation(address, bytes);
    if (found && (!owner || found->context == owner))
        return found->data + offset_of(address);
    refuse(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %#llx are not the device's", bytes, address);
    return NULL;
}

static void *host_side(const void *pointer) {
    if (pointer && (u64)pointer >> SPACE_SHIFT == 0)
        return (void *)pointer;
    refuse(CUDA_ERROR_INVALID_VALUE, "%p is not a host pointer", pointer);
    return NULL;
}

/* Pageable host memory is read before the call returns, so the caller may reuse it at once. A copy
 * to the host is promised only after a wait, and arrives no sooner. */
static CUresult queue_copy(void *to, const void *from, size_t bytes, CUstream stream, bool stage) {
    if (!to || !from)
        return CUDA_ERROR_INVALID_VALUE;
    if (check_stream(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    copy *job = must_have(malloc(sizeof *job + (stage ? bytes : 0)));
    *job = (copy){.work.run = run_copy, .to = to, .from = from, .bytes = bytes};
    if (stage)
        job->from = memcpy(job->staged, from, bytes);
    enqueue(&job->work, stream);
    return CUDA_SUCCESS;
}

#define COPY(to, from, stage)                                                                      \
    LOCKED(NEEDS_CONTEXT,                                                                          \
           ByteCount ? queue_copy(to, from, ByteCount, hStream, stage) : CUDA_SUCCESS)

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
    return COPY(device_side(dstDevice, ByteCount, NULL), host_side(srcHost), true);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    return COPY(host_side(dstHost), device_side(srcDevice, ByteCount, NULL), false);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    return COPY(device_side(dstDevice, ByteCount, NULL), device_side(srcDevice, ByteCount, NULL),
                false);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                           CUcontext srcContext, size_t ByteCount, CUstream hStream) {
    return COPY(device_side(dstDevice, ByteCount, dstContext),
                device_side(srcDevice, ByteCount, srcContext), false);
}
