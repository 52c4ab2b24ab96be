/* What surrounds a planner on CUDA: checks, the workspace, numbers, and a record for faults. */
#include <string.h>

#include "cuda.h"
#include "fault.h"

enum {
    OLDEST_ARCHITECTURE = 70 /* the first with __grid_constant__ */
};

wick_status wick_cuda_plan(const wick_plan *plan) {
    const char *who = plan->op->name;
    const wick_gpu *gpu = plan->context->nominal_gpu;
    const wick_format *format =
        plan->op->quantized_operand < plan->op->input_count ? wick_block_format(plan) : NULL;
    if (format ? !format->cuda : !(plan->signature->targets >> WICK_TARGET_CUDA & 1))
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: it was built without CUDA kernels; add cuda to WICK_TARGETS", who);
    if (!gpu)
        WICK_TRY(wick_gpu_open(who, plan->device.index, &gpu));
    if (gpu->architecture < OLDEST_ARCHITECTURE)
        return wick_fail(WICK_ERROR_DEVICE,
                         "%s: the GPU, sm_%d, is too old: Wick needs sm_%d or later", who,
                         gpu->architecture, OLDEST_ARCHITECTURE);
    return WICK_OK;
}

/* Replaces a pointer to a number by the number's bits, or else by the next word in the
 * workspace. A fill carries its value with it, so unlike a copy it needs no wait, and a graph keeps
 * no pointer to the caller's memory. */
static int send_number(const wick_plan *plan, int input, wick_dtype dtype, const void **data,
                       char **word) {
    wick_word number = {.u64 = 0};
    memcpy(&number, *data, wick_dtype_bytes[dtype]);
    if (plan->by_value >> input & 1) {
        *data = (const void *)(uintptr_t)number.u64;
        return 0;
    }
    void *stream = plan->context->stream;
    const uint64_t to = (uintptr_t)*word;
    *data = *word;
    *word += WICK_SENT_BYTES;
    const int result = wick_driver.fill_words(to, number.u32, 1, stream);
    return result || wick_dtype_bytes[dtype] < sizeof number
               ? result
               : wick_driver.fill_words(to + 4, (uint32_t)(number.u64 >> 32), 1, stream);
}

static int send_numbers(const wick_plan *plan, wick_run *run, const void **extras) {
    const int inputs = plan->op->input_count;
    char *word = (char *)((uintptr_t)run->workspace + plan->numbers_at);
    int result = 0;
    for (int i = 0; i < inputs && result == 0; i++)
        if (plan->numbers >> i & 1)
            result =
                send_number(plan, i, plan->operands[i].dtype, (const void **)&run->data[i], &word);
    if (plan->numbers >> inputs == 0)
        return result;
    for (int i = 0; i < (int)plan->extra_count && result == 0; i++) {
        extras[i] = wick_extra_data(plan, run, (size_t)i);
        if (plan->numbers >> (inputs + i) & 1)
            result = send_number(plan, inputs + i, plan->extras[i].dtype, &extras[i], &word);
    }
    run->extras = extras;
    return result;
}

static wick_status run_in_visit(const wick_visit *visit, const wick_plan *plan, wick_run run) {
    const void *extras[WICK_MAX_OPERANDS];
    WICK_TRY(wick_driver_status(visit->who, "sending a number", send_numbers(plan, &run, extras)));
    return plan->faults ? wick_fault_run(visit, plan, &run) : plan->planner->run(plan, &run);
}

wick_status wick_cuda_execute(const wick_plan *plan, const wick_run *run) {
    if (plan->context->nominal_gpu && !run->only_loads)
        return wick_fail(WICK_ERROR_DEVICE, "%s: a nominal GPU runs nothing", plan->op->name);
    const bool borrows = plan->workspace > 0 && !run->workspace;
    if (run->only_loads || !(borrows || plan->faults || plan->numbers))
        return plan->planner->run(plan, run);

    wick_visit visit;
    uint64_t address = (uintptr_t)run->workspace;
    void *stream = plan->context->stream;
    WICK_TRY(wick_gpu_enter(plan->op->name, plan->device.index, &visit));
    const int result = borrows ? wick_gpu_borrow(visit.gpu, stream, plan->workspace, &address) : 0;
    if (result != 0)
        return wick_gpu_leave(&visit, "allocating its workspace", result);
    wick_run own = *run;
    own.workspace = (char *)(uintptr_t)address;
    const wick_status status = run_in_visit(&visit, plan, own);
    const int released = borrows ? wick_gpu_give_back(visit.gpu, stream, address) : 0;
    return wick_gpu_leave_after(&visit, status, "freeing its workspace", released);
}
