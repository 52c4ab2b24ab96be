/* Launching a kernel, or showing its source. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../plan.h"
#include "kernel.h"
#include "nvrtc.h"

enum {
    BLOCKS_PER_MULTIPROCESSOR = 128 /* beyond this, blocks loop */
};

/* Who is given each kernel's source, while this thread is in wick_plan_sources. */
static _Thread_local struct reader {
    void (*receive)(void *state, const char *source);
    void *state;
} reader;

void wick_invert(uint64_t divisor, uint64_t *multiplier, uint64_t *shift) {
    for (*shift = 0; UINT64_C(1) << *shift < divisor;)
        ++*shift;
    uint64_t rest = (UINT64_C(1) << *shift) - divisor, quotient = 0;
    for (int bit = 0; bit < 64; bit++) {
        const bool fits = 2 * rest >= divisor;
        quotient = 2 * quotient + fits;
        rest = 2 * rest - (fits ? divisor : 0);
    }
    *multiplier = quotient + 1;
}

const wick_gpu *wick_gpu_of(const wick_plan *plan) {
    const wick_gpu *nominal = plan->context->nominal_gpu;
    return nominal ? nominal : wick_gpu_latest(plan->device.index);
}

bool wick_cuda_specialises(const wick_plan *plan, const wick_cuda_code *code) {
    static _Atomic signed char compiles[WICK_MAX_GPUS]; /* 0 until it is known */
    code = code ? code : plan->signature->cuda;
    if (!code || !code->ptx || plan->context->nominal_gpu)
        return true;
    const wick_gpu *gpu = wick_gpu_of(plan);
    wick_compilation unused;
    if (!compiles[gpu->index])
        compiles[gpu->index] =
            wick_nvrtc_choose(plan->op->name, wick_driver.version, gpu->architecture, &unused) ? -1
                                                                                               : 1;
    return compiles[gpu->index] > 0;
}

void wick_take_numbers(wick_plan *plan, const wick_cuda_code *code) {
    plan->by_value = plan->numbers && wick_cuda_specialises(plan, code) ? plan->numbers : 0;
}

static wick_status show_source(const char *who, const wick_launch *launch) {
    char title[384], *source;
    snprintf(title, sizeof title, "kernel %s_%s blocks=%" PRIu64 " threads=%u shared=%u",
             launch->code->name, launch->variant, launch->blocks, launch->threads,
             launch->shared_bytes);
    WICK_TRY(wick_cuda_source(who, launch, title, &source));
    reader.receive(reader.state, source);
    free(source);
    return WICK_OK;
}

static wick_status queue(const wick_plan *plan, const wick_run *run, const wick_launch *launch) {
    wick_visit visit;
    void *function;
    WICK_TRY(wick_gpu_enter(plan->op->name, plan->device.index, &visit));
    const wick_status status = wick_cuda_kernel(&visit, launch, &function);
    int result = 0;
    if (status == WICK_OK && !run->only_loads && launch->blocks > 0)
        result = wick_driver.launch(function, (unsigned)launch->blocks, 1, 1, launch->threads, 1, 1,
                                    launch->shared_bytes, plan->context->stream, launch->arguments,
                                    NULL);
    WICK_TRY(wick_gpu_leave(&visit, "launching its kernel", result));
    return status;
}

wick_status wick_cuda_launch(const wick_plan *plan, const wick_run *run,
                             const wick_launch *launch) {
    const char *who = plan->op->name;
    const uint64_t most = (uint64_t)wick_gpu_of(plan)->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    wick_launch settled = *launch;
    settled.code = launch->code ? launch->code : plan->signature->cuda;
    settled.blocks = launch->is_whole_grid || launch->blocks < most ? launch->blocks : most;
    if (launch->constants.write && !wick_cuda_specialises(plan, settled.code))
        settled.constants = (wick_constants){0};
    if (settled.blocks > INT32_MAX)
        return wick_fail(WICK_ERROR_SHAPE, "%s: it needs %" PRIu64 " blocks, more than a grid has",
                         who, settled.blocks);
    if (run->only_loads && reader.receive)
        return settled.blocks > 0 ? show_source(who, &settled) : WICK_OK;
    return plan->context->nominal_gpu ? WICK_OK : queue(plan, run, &settled);
}

wick_status wick_plan_sources(const wick_plan *plan,
                              void (*receive)(void *state, const char *source), void *state) {
    WICK_NEED(plan);
    WICK_NEED(receive);
    const struct reader outer = reader;
    reader = (struct reader){receive, state};
    const wick_status status = wick_plan_load(plan);
    reader = outer;
    return status;
}
