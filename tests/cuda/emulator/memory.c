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
    CUmemoryPool pool; /* that it is from, if any */
    bool is_of_graph;
    bool is_dormant; /* a graph's, outside the part of a launch that has it */
} allocation;

/* It keeps no memory, but counts what a real one would have. */
struct CUmemPoolHandle_st {
    size_t used, kept, threshold;
    CUmemoryPool next;
};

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
    return found && found->context == context && !found->is_dormant
               ? found->data + offset_of(address)
               : NULL;
}

static void fill_with_junk(const allocation *block) {
    if (block->bytes <= MOST_JUNK_BYTES)
        memset(block->data, JUNK, block->bytes);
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
    allocations[slot] = (allocation){context, must_have(malloc(bytes)), .bytes = bytes};
    fill_with_junk(&allocations[slot]);
    context->allocated += bytes;
    counters.allocations++;
    *address = ADDRESS(SPACE_global, slot << OFFSET_BITS);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    return LOCKED(NEEDS_CONTEXT, check_capture_allows() ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                                                        : allocate(dptr, bytesize));
}

/* Memory is freed only when something waits, which is also when a pool trims itself. */
static void discard(allocation *block) {
    CUmemoryPool pool = block->pool;
    if (pool) {
        pool->used -= block->bytes;
        if (pool->kept > pool->threshold)
            pool->kept = pool->used > pool->threshold ? pool->used : pool->threshold;
    }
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
    TRY(check_capture_allows());
    CUresult result = wait_for_context(found->context);
    discard(found);
    return result;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    return LOCKED(NEEDS_CONTEXT, release(dptr));
}

/* What is from a pool outlives a reset. */
void forget_memory(CUcontext context) {
    for (allocation *block = allocations; block < allocations + SLOTS; block++)
        if (block->data && block->context == context && !block->pool && !block->is_of_graph)
            discard(block);
}

static CUresult create_pool(CUmemoryPool *pool, const CUmemPoolProps *given) {
    static CUmemoryPool pools;
    const CUmemPoolProps usual = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = given->location.id}};
    TRY(check_capture_allows());
    if (!settings.has_pools)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "the device has no memory pools");
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): it has no padding */
    if (memcmp(given, &usual, sizeof usual) != 0)
        return refuse(CUDA_ERROR_INVALID_VALUE, "only a plain pool on a device is emulated");
    *pool = pools = duplicate(&(struct CUmemPoolHandle_st){.next = pools}, sizeof *pools);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps) {
    return LOCKED(NEEDS_INIT, create_pool(pool, poolProps));
}

static CUresult set_pool_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    TRY(check_capture_allows());
    if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return refuse(CUDA_ERROR_INVALID_VALUE, "attribute %d is not emulated", attribute);
    pool->threshold = *(const cuuint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value) {
    return LOCKED(NEEDS_INIT, set_pool_attribute(pool, attr, value));
}

/* An allocation or a release, in a stream's order. */
typedef struct turn {
    work work;
    allocation *block;
} turn;

static void run_waking(work *self) {
    ((turn *)self)->block->is_dormant = false;
    fill_with_junk(((turn *)self)->block);
}

static void end_waking(work *self) {
    discard(((turn *)self)->block);
}

static void run_freeing(work *self) {
    allocation *block = ((turn *)self)->block;
    if (block->is_of_graph)
        block->is_dormant = true;
    else
        discard(block);
}

static CUresult check_turn(CUstream stream) {
    TRY(check_queueing(stream));
    return is_captured(stream) ? CUDA_SUCCESS : check_capture_allows();
}

static CUresult queue_allocation(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
    TRY(check_turn(stream));
    TRY(allocate(address, bytes));
    allocation *block = find_allocation(*address, 0);
    if (is_captured(stream)) {
        block->is_of_graph = block->is_dormant = true;
        enqueue(duplicate(&(turn){{.run = run_waking, .end = end_waking}, block}, sizeof(turn)),
                stream);
        return CUDA_SUCCESS;
    }
    block->pool = pool;
    pool->used += bytes;
    counters.pool_growths += pool->used > pool->kept;
    pool->kept = pool->used > pool->kept ? pool->used : pool->kept;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream) {
    return LOCKED(NEEDS_CONTEXT, queue_allocation(dptr, bytesize, pool, hStream));
}

static CUresult queue_freeing(CUdeviceptr address, CUstream stream) {
    allocation *found = find_allocation(address, 0);
    if (!found || offset_of(address) != 0)
        return refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not an allocation", address);
    if (!settings.has_pools)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "the device has no memory pools");
    TRY(check_turn(stream));
    if (is_captured(stream) && !found->is_of_graph)
        return refuse(CUDA_ERROR_INVALID_VALUE, "a graph can free only what a graph allocated");
    enqueue(duplicate(&(turn){{.run = run_freeing}, found}, sizeof(turn)), stream);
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

/* Pageable host memory is read before the call returns, so the caller may reuse it at once; but a
 * graph reads it at each launch. A copy
 * to the host is promised only after a wait, and arrives no sooner. */
static CUresult queue_copy(void *to, const void *from, size_t bytes, CUstream stream, bool stage) {
    if (!to || !from)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(check_queueing(stream));
    stage &= !is_captured(stream);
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

typedef struct filling {
    work work;
    u32 *to, value;
    size_t count;
} filling;

static void run_filling(work *self) {
    const filling *job = (const filling *)self;
    for (size_t i = 0; i < job->count && !self->context->failure; i++)
        job->to[i] = job->value;
}

static CUresult queue_filling(CUdeviceptr address, u32 value, size_t count, CUstream stream) {
    if (address % sizeof value != 0)
        return refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not aligned for words", address);
    const filling job = {
        {.run = run_filling}, device_side(address, count * sizeof value, NULL), value, count};
    if (!job.to)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(check_queueing(stream));
    enqueue(duplicate(&job, sizeof job), stream);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned int ui, size_t N, CUstream hStream) {
    return LOCKED(NEEDS_CONTEXT, queue_filling(dstDevice, ui, N, hStream));
}
