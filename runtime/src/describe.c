/* Saying what a lasting plan does, in a struct and in words. */
#include <inttypes.h>

#include "cuda/driver.h"
#include "plan.h"

wick_status wick_plan_describe(const wick_plan *plan, wick_plan_info *info) {
    WICK_NEED(plan);
    const wick_facts *facts = &plan->facts;
    const wick_plan_info ours = {.workspace = facts->workspace,
                                 .target = facts->target,
                                 .threads = facts->threads,
                                 .variant = facts->variant,
                                 .streams = plan->streams,
                                 .bytes = facts->bytes,
                                 .operations = facts->operations,
                                 .slow = facts->slow[0] ? facts->slow : NULL};
    return wick_write_sized(__func__, info, &ours, sizeof ours);
}

static void explain_choices(const wick_plan *plan, wick_text *text) {
    const wick_facts *facts = &plan->facts;
    const wick_context *context = plan->context;
    const bool is_on_cpu = plan->device.type == WICK_CPU;
    wick_append(text, "target:  %s, ", wick_target_name(facts->target));
    if (is_on_cpu)
        wick_append(text, "the best that suits the call %s\n",
                    context->is_capped ? "within the cap on targets" : "on this CPU");
    else if (context->nominal_gpu)
        wick_append(text, "for a nominal %s with %d multiprocessors\n", context->nominal_gpu->name,
                    context->nominal_gpu->multiprocessors);
    else
        wick_append(text, "as the tensors are on cuda:%d\n", plan->device.index);
    if (is_on_cpu && facts->target != WICK_TARGET_PORTABLE && plan->signature->lanewise[0])
        wick_append(text, "  one lane at a time: %s\n", plan->signature->lanewise);
    wick_append(text, "variant: %s\n", facts->variant);
    if (plan->is_empty)
        wick_append(text, "  nothing runs, as the result is empty\n");
    else
        plan->planner->explain(plan, text);
    if (is_on_cpu)
        wick_append(text, "threads: %d of %d\n", facts->threads, context->threads);
    wick_append(text, "workspace: %zu bytes\n", facts->workspace);
}

size_t wick_plan_explain(const wick_plan *plan, char *text, size_t capacity) {
    wick_text out = {text, text ? capacity : 0, 0};
    if (!plan) {
        wick_append(&out, "the plan is null\n");
        return out.length;
    }
    wick_append(&out, "%s:", plan->op->name);
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        wick_append(&out, "%s %s %s",
                    i == 0                       ? ""
                    : i == plan->op->input_count ? " ->"
                                                 : ",",
                    plan->op->operand_names[i],
                    wick_is_quantized(&plan->operands[i])
                        ? plan->operands[i].format->name
                        : wick_dtype_name(plan->signature->dtypes[i]));
    wick_append(&out, "\n");
    explain_choices(plan, &out);
    wick_append(&out, "work:    %" PRId64 " bytes, %" PRId64 " operations\n", plan->facts.bytes,
                plan->facts.operations);
    if (plan->facts.slow[0])
        wick_append(&out, "slow:    %s\n", plan->facts.slow);
    return out.length;
}
