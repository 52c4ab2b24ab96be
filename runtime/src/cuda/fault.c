/* The records in which kernels leave the errors that they find. */
#include "fault.h"

#include <stdlib.h>

/* Like loaded kernels, records are kept for the life of the process. */
typedef struct known_stream {
    const struct known_stream *next;
    int gpu;
    const void *stream;
    uint64_t record;
} known_stream;

static const known_stream *_Atomic streams;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

static uint64_t find_record(int gpu, const void *stream) {
    const known_stream *known = atomic_load_explicit(&streams, memory_order_acquire);
    while (known && (known->gpu != gpu || known->stream != stream))
        known = known->next;
    return known ? known->record : 0;
}

/* Waits, so that the record is clear for any graph that the next kernel is captured in. */
static int clear(uint64_t address, void *stream) {
    static const wick_fault_record zeros;
    const int result = wick_driver.upload(address, &zeros, sizeof zeros, stream);
    return result ? result : wick_driver.synchronize(stream);
}

static wick_status add_stream(const wick_plan *plan) {
    wick_visit visit;
    uint64_t address = 0;
    WICK_TRY(wick_gpu_enter(plan->op->name, plan->device.index, &visit));
    int result = wick_driver.allocate(&address, sizeof(wick_fault_record));
    result = result ? result : clear(address, plan->context->stream);
    known_stream *added = result ? NULL : malloc(sizeof *added);
    if (added) {
        *added = (known_stream){streams, plan->device.index, plan->context->stream, address};
        atomic_store_explicit(&streams, added, memory_order_release);
    } else if (address) {
        wick_driver.release(address);
    }
    WICK_TRY(wick_gpu_leave(&visit, "allocating its record of errors", result));
    return added ? WICK_OK : wick_fail(WICK_ERROR_MEMORY, "%s: out of memory", plan->op->name);
}

wick_status wick_fault_prepare(const wick_plan *plan) {
    if (plan->context->nominal_gpu || find_record(plan->device.index, plan->context->stream))
        return WICK_OK;
    pthread_mutex_lock(&adding);
    const wick_status status =
        find_record(plan->device.index, plan->context->stream) ? WICK_OK : add_stream(plan);
    pthread_mutex_unlock(&adding);
    return status;
}

wick_fault_target wick_fault_target_of(const wick_plan *plan, wick_fault_reader *read) {
    const uintptr_t record = find_record(plan->device.index, plan->context->stream);
    return (wick_fault_target){(wick_fault_record *)record, (uintptr_t)plan->op, (uintptr_t)read};
}

wick_status wick_fault_collect(void *stream, const wick_visit *visit) {
    const uint64_t address = find_record(visit->gpu->index, stream);
    wick_fault_record found = {0};
    int result = address ? wick_driver.download(&found, address, sizeof found, stream) : 0;
    result = result ? result : wick_driver.synchronize(stream);
    if (result == 0 && found.is_claimed)
        result = clear(address, stream);
    WICK_TRY(wick_gpu_leave(visit, "queued work", result));
    wick_fault_reader *read = (wick_fault_reader *)(uintptr_t)found.read;
    return found.is_claimed ? read((const wick_op *)(uintptr_t)found.op, found.numbers) : WICK_OK;
}
