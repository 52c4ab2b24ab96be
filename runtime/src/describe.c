/* Saying what a lasting plan does, in a struct and in words. */
#include <inttypes.h>

#include "cuda/cuda.h"
#include "plan.h"

wick_status wick_plan_describe(const wick_plan *plan, wick_plan_info *info) {
    WICK_NEED(plan);
    const wick_facts *facts = &plan->facts;
    const wick_plan_info ours = {.workspace = facts->workspace,
                                 .target = facts->target,
                                 .threads = facts->threads,
                                 .variant = facts->variant,
                                 .streams = facts->streams,
                                 .bytes = facts->bytes,
                                 .operations = facts->operations,
                                 .slow = facts->slow[0] ? facts->slow : NULL};
    return wick_write_sized(__func__, info, &ours, sizeof ours);
}

static void explain_map(const wick_plan *plan, wick_text *text) {
    const wick_layout *layout = &plan->layout;
    wick_append(text, "layout:  %td elements, walked as ", layout->elements);
    for (int axis = layout->rank; axis-- > 0;)
        wick_append(text, "%td%s", layout->shape[axis], axis ? " x " : "\n");
    if (plan->device.type == WICK_CUDA)
        wick_cuda_explain(plan, text);
    else
        wick_map_explain(plan, text);
}

static void explain_other(const wick_plan *plan, wick_text *text) {
    const wick_facts *facts = &plan->facts;
    wick_append(text, "target:  %s\nvariant: %s\n", wick_target_name(facts->target),
                facts->variant);
    if (plan->is_empty)
        wick_append(text, "  nothing runs, as the result is empty\n");
    else
        plan->planner->explain(plan, text);
    if (plan->device.type == WICK_CPU)
        wick_append(text, "threads: %d of %d\n", facts->threads, plan->context->threads);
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
                    plan->planner && wick_is_quantized(&plan->operands[i])
                        ? plan->operands[i].format->name
                        : wick_dtype_name(plan->signature->dtypes[i]));
    wick_append(&out, "\n");
    (plan->planner ? explain_other : explain_map)(plan, &out);
    wick_append(&out, "work:    %" PRId64 " bytes, %" PRId64 " operations\n", plan->facts.bytes,
                plan->facts.operations);
    if (plan->facts.slow[0])
        wick_append(&out, "slow:    %s\n", plan->facts.slow);
    return out.length;
}
