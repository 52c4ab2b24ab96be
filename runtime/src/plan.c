/* Making and running plans, and inferring outputs. */
#include "plan.h"

#include <stdio.h>

#include "cuda/cuda.h"

static bool is_same_device(wick_device a, wick_device b) {
    return a.type == b.type && (a.type == WICK_CPU || a.index == b.index);
}

typedef struct device_text {
    char text[24];
} device_text;

static device_text format_device(wick_device device) {
    device_text name = {"the CPU"};
    if (device.type == WICK_CUDA)
        snprintf(name.text, sizeof name.text, "cuda:%d", device.index);
    return name;
}

/* Checks the first `count` operands one by one, and that they are on one device. */
static wick_status check_operands(const wick_request *request, int count) {
    const wick_op *op = request->op;
    for (int i = 0; i < count; i++) {
        WICK_TRY(wick_check_tensor(op->name, op->operand_names[i], request->operands[i]));
        const wick_device first = request->operands[0]->device, own = request->operands[i]->device;
        if (!is_same_device(first, own))
            return wick_fail(WICK_ERROR_DEVICE,
                             "%s: %s is on %s but %s is on %s; all must be on one device", op->name,
                             op->operand_names[0], format_device(first).text, op->operand_names[i],
                             format_device(own).text);
    }
    return WICK_OK;
}

wick_status wick_plan_request(wick_context *context, const wick_request *request, wick_plan *plan) {
    int rank;
    int64_t shape[WICK_MAX_RANK];
    WICK_TRY(wick_resolve_context(&context));
    WICK_TRY(check_operands(request, wick_operand_count(request->op)));
    WICK_TRY(wick_choose_signature(request, &plan->signature));
    WICK_TRY(wick_convert_params(request, plan->signature, plan->params));
    WICK_TRY(wick_broadcast_shape(request, &rank, shape));
    wick_lay_out(request, &plan->layout);
    WICK_TRY(wick_check_outputs(request, &plan->layout));
    plan->context = context;
    plan->op = request->op;
    plan->device = request->operands[0]->device;
    plan->schedule.is_single = false;
    if (plan->device.type == WICK_CUDA)
        return wick_cuda_plan(plan);
    wick_map_schedule(plan);
    return WICK_OK;
}

wick_status wick_plan_execute(const wick_plan *plan, void *const *data) {
    if (plan->layout.elements == 0)
        return WICK_OK;
    WICK_TRY(wick_check_data(plan->op, &plan->layout, data));
    if (plan->device.type == WICK_CUDA)
        return wick_cuda_run(plan, data);
    wick_map_run(plan, data);
    return WICK_OK;
}

wick_status wick_plan_create(wick_context *context, const wick_op *op, const wick_args *args,
                             wick_plan **plan) {
    WICK_NEED(plan);
    *plan = NULL;
    wick_request request;
    wick_plan made = {0};
    void *memory;
    WICK_TRY(wick_request_from_args(&request, op, args, true));
    WICK_TRY(wick_plan_request(context, &request, &made));
    if (made.device.type == WICK_CUDA && made.layout.elements > 0)
        WICK_TRY(wick_cuda_prepare(&made));
    WICK_TRY(wick_host_allocate(&made.context->allocator, op->name, sizeof made, &memory));
    *plan = memory;
    **plan = made;
    return WICK_OK;
}

void wick_plan_destroy(wick_plan *plan) {
    if (plan)
        plan->context->allocator.release(plan->context->allocator.state, plan, sizeof *plan);
}

/* Out of line, so that the short path needs no stack. */
__attribute__((noinline)) static wick_status
check_and_run(const wick_plan *plan, const void *const *inputs, void *const *outputs) {
    const wick_op *op = plan->op;
    if (!outputs || (!inputs && op->input_count > 0))
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the %s pointer is null", op->name,
                         outputs ? "inputs" : "outputs");
    void *data[WICK_MAX_OPERANDS];
    for (int i = 0; i < plan->layout.count; i++)
        data[i] = i < op->input_count ? (void *)inputs[i] : outputs[i - op->input_count];
    return wick_plan_execute(plan, data);
}

wick_status wick_plan_run(const wick_plan *plan, const void *const *inputs, void *const *outputs,
                          void *workspace) {
    (void)workspace; /* maps need none */
    WICK_NEED(plan);
    if (plan->schedule.is_single && inputs && outputs && wick_map_run_direct(plan, inputs, outputs))
        return WICK_OK;
    return check_and_run(plan, inputs, outputs);
}

wick_status wick_plan_describe(const wick_plan *plan, wick_plan_info *info) {
    WICK_NEED(plan);
    wick_plan_info ours = {.target = WICK_TARGET_CUDA, .threads = 1};
    if (plan->device.type == WICK_CUDA) {
        ours.variant = wick_cuda_variant(plan);
    } else {
        ours.target = wick_level_target(plan->schedule.level);
        ours.threads = plan->schedule.threads;
        ours.variant = wick_map_variant(plan);
        ours.streams = plan->schedule.streams;
    }
    return wick_write_sized(__func__, info, &ours, sizeof ours);
}

size_t wick_plan_explain(const wick_plan *plan, char *text, size_t capacity) {
    wick_text out = {text, text ? capacity : 0, 0};
    if (!plan) {
        wick_append(&out, "the plan is null\n");
        return out.length;
    }
    const wick_layout *layout = &plan->layout;
    wick_append(&out, "%s:", plan->op->name);
    for (int i = 0; i < layout->count; i++)
        wick_append(&out, "%s %s %s",
                    i == 0                       ? ""
                    : i == plan->op->input_count ? " ->"
                                                 : ",",
                    plan->op->operand_names[i], wick_dtype_name(plan->signature->dtypes[i]));
    wick_append(&out, "\nlayout:  %td elements, walked as ", layout->elements);
    for (int axis = layout->rank; axis-- > 0;)
        wick_append(&out, "%td%s", layout->shape[axis], axis ? " x " : "\n");
    if (plan->device.type == WICK_CUDA)
        wick_cuda_explain(plan, &out);
    else
        wick_map_explain(plan, &out);
    return out.length;
}

wick_status wick_infer(const wick_op *op, const wick_args *args, wick_tensor *outputs) {
    wick_request request;
    WICK_NEED(op);
    WICK_TRY(wick_request_from_args(&request, op, args, op->input_count == 0));
    WICK_NEED(outputs);
    const bool has_outputs = request.operands[op->input_count] != NULL;
    const wick_signature *signature;
    wick_word params[WICK_MAX_PARAMS];
    wick_tensor common = {0};
    WICK_TRY(check_operands(&request, has_outputs ? wick_operand_count(op) : op->input_count));
    WICK_TRY(wick_choose_signature(&request, &signature));
    WICK_TRY(wick_convert_params(&request, signature, params));
    WICK_TRY(wick_broadcast_shape(&request, &common.rank, common.shape));
    common = wick_view(NULL, WICK_NO_DTYPE, common.rank, common.shape);
    common.device = (op->input_count ? args->inputs : args->outputs)->device;
    for (int i = op->input_count; i < wick_operand_count(op); i++) {
        common.dtype = signature->dtypes[i];
        WICK_TRY(wick_check_tensor(op->name, op->operand_names[i], &common));
    }
    for (int i = 0; i < op->output_count; i++) {
        outputs[i] = common;
        outputs[i].dtype = signature->dtypes[op->input_count + i];
    }
    return WICK_OK;
}
