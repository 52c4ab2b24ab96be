/* Lasting plans: making, running and destroying them. */
#include <string.h>

#include "plan.h"
#include "trace/events.h"

static size_t plan_bytes(const wick_plan *plan) {
    return sizeof *plan + plan->extra_count * sizeof *plan->extras +
           (size_t)plan->note.operand_count * sizeof *plan->note.operands + plan->note.length;
}

static void keep_packing(wick_plan *plan) {
    for (int i = 0; i < plan->op->input_count; i++) {
        wick_tensor *weight = &plan->operands[i];
        if (weight->format && weight->format->is_packed) {
            plan->packing = *(const wick_packing *)weight->format;
            weight->format = &plan->packing.format;
        }
    }
}

static void *append(char **end, const void *data, size_t bytes) {
    *end += bytes;
    return bytes > 0 ? memcpy(*end - bytes, data, bytes) : NULL;
}

/* Moves a plan to the heap, followed by its extras and its note. Out of line, so that the note's
 * stack is not added to the planner's. */
__attribute__((noinline)) static wick_status keep(const wick_request *request, wick_plan *made,
                                                  wick_plan **plan) {
    char text[WICK_NOTE_BYTES];
    wick_noted_operand operands[WICK_NOTED_OPERANDS];
    wick_note note = {.text = text, .operands = operands};
    wick_find_facts(made, &made->facts);
    wick_take_note(request, made, &made->facts, &note);
    made->note = note;

    void *memory;
    WICK_TRY(
        wick_host_allocate(&made->context->allocator, made->op->name, plan_bytes(made), &memory));
    char *end = (char *)memory + sizeof *made;
    made->extras = append(&end, made->extras, made->extra_count * sizeof *made->extras);
    made->note.operands = append(&end, operands, (size_t)note.operand_count * sizeof *operands);
    made->note.text = append(&end, text, note.length);
    *plan = memcpy(memory, made, sizeof *made);
    keep_packing(*plan);
    return WICK_OK;
}

static wick_status create(wick_context *context, const wick_op *op, const wick_args *args,
                          wick_plan **plan) {
    wick_request request;
    wick_plan made = {0};
    WICK_TRY(wick_request_from_args(&request, op, args, true));
    WICK_TRY(wick_plan_request(context, &request, &made));
    WICK_TRY(wick_plan_load(&made));
    return keep(&request, &made, plan);
}

wick_status wick_plan_create(wick_context *context, const wick_op *op, const wick_args *args,
                             wick_plan **plan) {
    WICK_NEED(plan);
    *plan = NULL;
    wick_event event;
    const bool is_traced = wick_event_begin(&event);
    const wick_status status = create(context, op, args, plan);
    if (status != WICK_OK)
        return wick_record_refusal(op, status);
    if (is_traced) {
        wick_event_finish(&event);
        wick_record_planning(&event, *plan);
    }
    return WICK_OK;
}

void wick_plan_destroy(wick_plan *plan) {
    if (plan)
        plan->context->allocator.release(plan->context->allocator.state, plan, plan_bytes(plan));
}

/* Out of line, so that the short path needs no stack. */
__attribute__((noinline)) static wick_status check_and_run(const wick_plan *plan,
                                                           const void *const *inputs,
                                                           void *const *outputs, char *workspace) {
    const wick_op *op = plan->op;
    if (!outputs || (!inputs && op->input_count > 0))
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the %s pointer is null", op->name,
                         outputs ? "inputs" : "outputs");
    if (!workspace && plan->workspace > 0)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: the workspace is null, but the plan needs %zu bytes", op->name,
                         plan->workspace + WICK_LINE_BYTES);
    wick_run run;
    for (int i = 0; i < wick_operand_count(op); i++)
        run.data[i] = i >= op->input_count ? outputs[i - op->input_count]
                      : wick_is_optional(op, i) && !plan->operands[i].dtype ? NULL
                                                                            : (void *)inputs[i];
    run.extras = plan->extra_count > 0 ? inputs + op->input_count : NULL;
    run.workspace = workspace ? workspace + (-(uintptr_t)workspace & (WICK_LINE_BYTES - 1)) : NULL;
    run.only_loads = false;
    return wick_plan_execute(plan, &run);
}

static inline wick_status run(const wick_plan *plan, const void *const *inputs,
                              void *const *outputs, void *workspace) {
    if (plan->shortcut && inputs && outputs && plan->shortcut(plan, inputs, outputs))
        return WICK_OK;
    return check_and_run(plan, inputs, outputs, workspace);
}

__attribute__((noinline)) static wick_status run_traced(const wick_plan *plan,
                                                        const void *const *inputs,
                                                        void *const *outputs, void *workspace) {
    wick_event event;
    if (!wick_event_begin(&event))
        return run(plan, inputs, outputs, workspace);
    wick_event_launch(&event, plan);
    const wick_status status = run(plan, inputs, outputs, workspace);
    wick_event_finish(&event);
    if (status == WICK_OK)
        wick_record_run(&event, plan, inputs, outputs);
    else
        wick_record_failure(&event, plan->op, false, plan, status);
    return status;
}

wick_status wick_plan_run(const wick_plan *plan, const void *const *inputs, void *const *outputs,
                          void *workspace) {
    WICK_NEED(plan);
    return wick_may_be_traced() ? run_traced(plan, inputs, outputs, workspace)
                                : run(plan, inputs, outputs, workspace);
}
