/* What every op needs to run on CUDA. */
#include "../plan.h"
#include "cuda.h"
#include "kernel.h"

enum {
    BLOCKS_PER_MULTIPROCESSOR = 128 /* beyond this, blocks loop */
};

void wick_invert(uint64_t divisor, int bits, uint64_t *multiplier, uint64_t *shift) {
    for (*shift = 0; UINT64_C(1) << *shift < divisor;)
        ++*shift;
    uint64_t rest = (UINT64_C(1) << *shift) - divisor, quotient = 0;
    for (int bit = 0; bit < bits; bit++) {
        const bool fits = 2 * rest >= divisor;
        quotient = 2 * quotient + fits;
        rest = 2 * rest - (fits ? divisor : 0);
    }
    *multiplier = quotient + 1;
}

wick_status wick_cuda_plan(const wick_plan *plan) {
    const wick_gpu *gpu;
    const wick_format *format =
        plan->op->quantized_operand < plan->op->input_count ? wick_block_format(plan) : NULL;
    if (!(format ? format->cuda : plan->signature->cuda))
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: it was built without CUDA kernels; add cuda to WICK_TARGETS",
                         plan->op->name);
    return wick_gpu_open(plan->op->name, plan->device.index, &gpu);
}

wick_status wick_cuda_launch(const wick_plan *plan, const wick_run *run,
                             const wick_launch *launch) {
    wick_visit visit;
    void *function;
    WICK_TRY(wick_gpu_enter(plan->op->name, plan->device.index, &visit));
    const wick_status status = wick_cuda_kernel(
        &visit, launch->code ? launch->code : plan->signature->cuda, launch->variant, &function);
    const uint64_t most = (uint64_t)visit.gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    int result = 0;
    if (status == WICK_OK && !run->only_loads && launch->blocks > 0)
        result =
            wick_driver.launch(function, (unsigned)(launch->blocks < most ? launch->blocks : most),
                               1, 1, launch->threads, 1, 1, launch->shared_bytes,
                               plan->context->stream, launch->arguments, NULL);
    WICK_TRY(wick_gpu_leave(&visit, "launching its kernel", result));
    return status;
}

wick_status wick_cuda_execute_once(const wick_plan *plan, wick_run *run) {
    wick_visit visit;
    uint64_t address = 0;
    WICK_TRY(wick_gpu_enter(plan->op->name, plan->device.index, &visit));
    const int result =
        wick_driver.allocate_queued(&address, plan->workspace, plan->context->stream);
    if (result != 0)
        return wick_gpu_leave(&visit, "allocating its workspace", result);
    run->workspace = (char *)(uintptr_t)address;
    const wick_status status = wick_plan_execute(plan, run);
    WICK_TRY(wick_gpu_leave(&visit, "freeing its workspace",
                            wick_driver.release_queued(address, plan->context->stream)));
    return status;
}
