/* Gathering a plan's facts from what its planner noted. */
#include "facts.h"

#include <string.h>

#include "plan.h"

static int64_t whole(double count) {
    return count < 0x1p63 ? (int64_t)count : INT64_MAX;
}

static double count_bytes(const wick_plan *plan) {
    double total = 0;
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        const wick_tensor *x = &plan->operands[i];
        const double filled = (double)plan->extents[i].filled;
        total += filled;
        if (plan->most_reads > 0 && i < plan->op->input_count) {
            const double size = wick_is_quantized(x)
                                    ? (double)x->format->block_bytes / x->format->block
                                    : wick_dtype_bytes[x->dtype];
            total -= filled > plan->most_reads * size ? filled - plan->most_reads * size : 0;
        }
    }
    for (size_t i = 0; i < plan->extra_count; i++)
        total += (double)wick_extent_of(&plan->extras[i]).filled;
    return total;
}

/* A file's name may hold anything. */
static char *add_words(char *at, const wick_facts *facts, const char *words) {
    for (; *words && at < facts->slow + sizeof facts->slow - 1; at++) {
        *at = *words++;
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
            *at = '?';
    }
    *at = '\0';
    return at;
}

/* The planner's reason comes first, as the caller can usually do something about it. */
static void say_why_slow(const wick_plan *plan, wick_facts *facts) {
    const wick_slowness slowness = plan->slowness;
    char *at = facts->slow;
    const bool is_portable = facts->target == WICK_TARGET_PORTABLE;
    if (slowness.reason && slowness.operand >= 0)
        at = add_words(add_words(at, facts, plan->op->operand_names[slowness.operand]), facts, " ");
    if (slowness.reason)
        at = add_words(at, facts, slowness.reason);
    else if (is_portable && plan->context->features)
        at = add_words(at, facts, "it runs portable code, for want of a vector kernel");
    else if (!is_portable && facts->target != WICK_TARGET_CUDA && plan->signature->lanewise[0])
        at = add_words(add_words(at, facts, "it may do these one lane at a time: "), facts,
                       plan->signature->lanewise);
    if (at > facts->slow && at[-1] != ')' && strcmp(plan->op->module, "wick") != 0)
        add_words(add_words(add_words(at, facts, " ("), facts, plan->op->source), facts, ")");
}

void wick_find_facts(const wick_plan *plan, wick_facts *facts) {
    facts->target = plan->device.type == WICK_CPU ? plan->target : WICK_TARGET_CUDA;
    facts->variant = plan->variant;
    facts->threads = plan->threads;
    facts->workspace = plan->workspace ? plan->workspace + WICK_LINE_BYTES : 0;
    facts->bytes = plan->is_empty ? 0 : whole(count_bytes(plan));
    facts->operations = whole(plan->operations + plan->epilogue_operations);
    facts->slow[0] = '\0';
    if (!plan->is_empty)
        say_why_slow(plan, facts);
}
