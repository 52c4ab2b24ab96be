/* The records in which kernels leave the errors that they find. */
#include "fault.h"

typedef struct record {
    uint64_t is_claimed; /* by the first thread to find an error, which fills in the rest */
    const wick_op *op;
    wick_fault_reader *read;
    int64_t numbers[4];
} record;

/* Waits, so that the record is clear for whatever stream or graph the next kernel is in. */
static int clear(const wick_context *context, void *address) {
    static const record zeros;
    const int result =
        wick_driver.upload((uintptr_t)address, &zeros, sizeof zeros, context->stream);
    return result ? result : wick_driver.synchronize(context->stream);
}

wick_status wick_fault_prepare(const wick_plan *plan) {
    if (plan->device.index >= WICK_FAULT_RECORDS)
        return wick_fail(WICK_ERROR_UNSUPPORTED, "%s: it runs only on the first %d GPUs",
                         plan->op->name, WICK_FAULT_RECORDS);
    void *_Atomic *own = &plan->context->faults[plan->device.index];
    if (*own)
        return WICK_OK;
    wick_visit visit;
    uint64_t address;
    WICK_TRY(wick_gpu_enter(plan->op->name, plan->device.index, &visit));
    int result = wick_driver.allocate(&address, sizeof(record));
    if (result == 0) {
        void *made = (void *)(uintptr_t)address, *none = NULL;
        result = clear(plan->context, made);
        if (result != 0 || !atomic_compare_exchange_strong(own, &none, made))
            wick_driver.release(address);
    }
    return wick_gpu_leave(&visit, "allocating its record of errors", result);
}

wick_fault_target wick_fault_target_of(const wick_plan *plan, wick_fault_reader *read) {
    return (wick_fault_target){plan->context->faults[plan->device.index], plan->op, read};
}

wick_status wick_fault_collect(wick_context *context, const wick_visit *visit) {
    void *address =
        visit->gpu->index < WICK_FAULT_RECORDS ? context->faults[visit->gpu->index] : NULL;
    record found = {0};
    int result =
        address ? wick_driver.download(&found, (uintptr_t)address, sizeof found, context->stream)
                : 0;
    result = result ? result : wick_driver.synchronize(context->stream);
    if (result == 0 && found.is_claimed)
        result = clear(context, address);
    WICK_TRY(wick_gpu_leave(visit, "queued work", result));
    return found.is_claimed ? found.read(found.op, found.numbers) : WICK_OK;
}

void wick_fault_release(wick_context *context) {
    wick_visit visit;
    for (int i = 0; i < WICK_FAULT_RECORDS; i++)
        if (context->faults[i] && wick_gpu_enter("wick_context_destroy", i, &visit) == WICK_OK)
            wick_gpu_leave(&visit, "freeing memory",
                           wick_driver.release((uintptr_t)context->faults[i]));
}
