/* Gathering a plan's facts from what its planner noted. */
#include "facts.h"

#include <string.h>

#include "cuda/cuda.h"
#include "plan.h"

wick_extent wick_extent_of(const wick_tensor *x) {
    wick_tensor storage;
    if (x->format) {
        storage = wick_storage_of(x);
        x = &storage;
    }
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] == 0)
            return (wick_extent){0};
    const ptrdiff_t size = wick_dtype_bytes[x->dtype];
    wick_extent extent = {0, size, size};
    for (int axis = 0; axis < x->rank; axis++) {
        const ptrdiff_t reach = (ptrdiff_t)((x->shape[axis] - 1) * x->strides[axis]) * size;
        extent.low += reach < 0 ? reach : 0;
        extent.bytes += wick_magnitude(reach);
        if (reach != 0 && __builtin_mul_overflow(extent.filled, x->shape[axis], &extent.filled))
            extent.filled = PTRDIFF_MAX;
    }
    extent.filled = extent.filled < extent.bytes ? extent.filled : extent.bytes;
    return extent;
}

static int64_t whole(double count) {
    return count < 0x1p63 ? (int64_t)count : INT64_MAX;
}

static double count_bytes(const wick_request *request, const wick_plan *plan) {
    double total = 0;
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        const wick_tensor *x = request->operands[i];
        const double filled = x ? (double)wick_extent_of(x).filled : 0;
        total += filled;
        if (x && plan->planner && plan->most_reads > 0 && i < plan->op->input_count) {
            const double size = wick_is_quantized(x)
                                    ? (double)x->format->block_bytes / x->format->block
                                    : wick_dtype_bytes[x->dtype];
            total -= filled > plan->most_reads * size ? filled - plan->most_reads * size : 0;
        }
    }
    for (size_t i = 0; i < request->extra_count; i++)
        total += (double)wick_extent_of(&request->extras[i]).filled;
    return total;
}

static char *add_words(char *at, const wick_facts *facts, const char *words) {
    const size_t length = strnlen(words, (size_t)(facts->slow + sizeof facts->slow - 1 - at));
    memcpy(at, words, length);
    at[length] = '\0';
    return at + length;
}

/* The planner's reason comes first, as the caller can usually do something about it. */
static void say_why_slow(const wick_plan *plan, wick_slowness slowness, wick_facts *facts) {
    char *at = facts->slow;
    const bool is_portable = facts->target == WICK_TARGET_PORTABLE;
    if (slowness.reason && slowness.operand >= 0)
        at = add_words(add_words(at, facts, plan->op->operand_names[slowness.operand]), facts, " ");
    if (slowness.reason)
        add_words(at, facts, slowness.reason);
    else if (is_portable && plan->context->features)
        add_words(at, facts, "it runs portable code, for want of a vector kernel");
    else if (!is_portable && facts->target != WICK_TARGET_CUDA && plan->signature->lanewise[0])
        add_words(add_words(at, facts, "it may do these one lane at a time: "), facts,
                  plan->signature->lanewise);
}

void wick_find_facts(const wick_request *request, const wick_plan *plan, wick_facts *facts) {
    const bool is_map = !plan->planner, is_on_cpu = plan->device.type == WICK_CPU;
    facts->target = is_on_cpu ? plan->target : WICK_TARGET_CUDA;
    facts->variant = !is_map     ? plan->variant
                     : is_on_cpu ? wick_map_variant(plan)
                                 : wick_cuda_variant(plan);
    facts->threads = !is_map ? plan->threads : is_on_cpu ? plan->schedule.threads : 1;
    facts->streams = is_map && is_on_cpu && plan->schedule.streams;
    facts->workspace = plan->workspace ? plan->workspace + WICK_LINE_BYTES : 0;
    facts->bytes = facts->operations = 0;
    facts->slow[0] = '\0';
    if (plan->is_empty)
        return;
    facts->bytes = whole(count_bytes(request, plan));
    facts->operations = whole(is_map ? (double)plan->layout.elements * plan->signature->operations
                                     : plan->operations + plan->epilogue_operations);
    say_why_slow(plan,
                 !is_map     ? plan->slowness
                 : is_on_cpu ? wick_map_slowness(plan)
                             : wick_cuda_slowness(plan),
                 facts);
}
