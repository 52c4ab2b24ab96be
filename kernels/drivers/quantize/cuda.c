/* Encoding on a GPU. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <wick/device.h>

#include "driver.h"
#include "engine.h"

enum {
    BLOCK_THREADS = 64 /* few, as each has kilobytes of local memory to keep in the cache */
};

wick_status wick_quantize_plan_cuda(wick_plan *plan, schedule *s) {
    const wick_format *format = plan->operands[OUT].format;
    const struct wick_encoding *encoding = format->encoding;
    if (encoding->words > WICK_MAX_BLOCK)
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "quantize: a block of %s has %d bytes, but on a GPU the most is %d",
                         format->name, format->block_bytes, 4 * WICK_MAX_BLOCK);
    s->runs = 0;
    for (int i = 0; i < encoding->words; i++)
        s->runs += encoding->run_counts[i];
    wick_reserve(plan, s->runs, sizeof *encoding->runs);
    s->counts_at = wick_reserve(plan, (size_t)encoding->words, 1);
    s->digits_at = wick_reserve(plan, (size_t)encoding->digit_bytes, sizeof *encoding->digits);
    plan->faults = WICK_FAULTS_OF_DATA;
    return WICK_OK;
}

/* The numbers are a row, a column, the value's bits above the fault, and the format. */
static wick_status read_fault(const wick_op *op, const int64_t *numbers) {
    (void)op;
    char element[64];
    snprintf(element, sizeof element, "element %" PRId64 " of row %" PRId64, numbers[1],
             numbers[0]);
    const wick_word value = {.u32 = (uint32_t)(numbers[2] >> 8)};
    return wick_quantize_refuse((wick_encode_fault)(numbers[2] & 0xff), element, value.f32,
                                (const wick_format *)(uintptr_t)numbers[3]);
}

static void describe_job(const wick_plan *plan, const wick_run *run, wick_encode_job *job) {
    const schedule *s = schedule_of(plan);
    const wick_tensor *x = &plan->operands[X], *out = &plan->operands[OUT];
    const int last = x->rank - 1;
    *job = (wick_encode_job){.encoding = *out->format->encoding,
                             .rank = x->rank,
                             .blocks = s->blocks,
                             .block_bytes = out->format->block_bytes,
                             .format = (int64_t)(uintptr_t)out->format,
                             .x_bytes = wick_dtype_bytes[x->dtype],
                             .x_is_bf16 = x->dtype == WICK_BF16};
    memcpy(job->data, run->data, sizeof job->data);
    for (int axis = 0; axis <= last; axis++) {
        job->shape[axis] = axis < last ? x->shape[axis] : s->row_blocks;
        if (x->shape[axis] == 1) /* its strides may be anything */
            continue;
        job->strides[X][axis] = x->strides[axis] * job->x_bytes;
        job->strides[IMPORTANCE][axis] = s->importance.strides[axis] * (int64_t)sizeof(float);
        job->strides[OUT][axis] = out->strides[axis];
    }
    for (int i = X; i <= IMPORTANCE; i++) {
        job->steps[i] = job->strides[i][last];
        job->strides[i][last] *= out->format->block;
    }
    job->strides[OUT][last] = job->block_bytes;
}

/* The tables are too large to be arguments. */
static wick_status send_tables(const wick_plan *plan, char *workspace,
                               struct wick_encoding *encoding) {
    const schedule *s = schedule_of(plan);
    const wick_device host = {WICK_CPU, 0};
    char *counts = workspace + s->counts_at, *digits = workspace + s->digits_at;
    WICK_TRY(wick_transfer(plan->context, plan->device, workspace, host, encoding->runs,
                           s->runs * sizeof *encoding->runs));
    WICK_TRY(wick_transfer(plan->context, plan->device, counts, host, encoding->run_counts,
                           (size_t)encoding->words));
    if (encoding->digit_bytes)
        WICK_TRY(wick_transfer(plan->context, plan->device, digits, host, encoding->digits,
                               (size_t)encoding->digit_bytes * sizeof *encoding->digits));
    encoding->digits = (const wick_digits *)digits;
    encoding->runs = (const wick_bit_run *)workspace;
    encoding->run_counts = (const uint8_t *)counts;
    return WICK_OK;
}

wick_status wick_quantize_run_cuda(const wick_plan *plan, const wick_run *run) {
    wick_encode_job job;
    wick_fault_target fault = wick_fault_target_of(plan, run, read_fault);
    describe_job(plan, run, &job);
    if (!run->only_loads)
        WICK_TRY(send_tables(plan, run->workspace, &job.encoding));
    return wick_cuda_launch(
        plan, run,
        &(wick_launch){.variant = "blocks",
                       .blocks = (uint64_t)wick_pieces(job.blocks, BLOCK_THREADS),
                       .threads = BLOCK_THREADS,
                       .arguments = (void *[]){&job, &fault}});
}
