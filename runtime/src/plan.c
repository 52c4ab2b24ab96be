/* Planning a request and running it, and inferring outputs. */
#include "plan.h"

#include <stdio.h>
#include <string.h>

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

static wick_status check_operand(const wick_op *op, const char *name, const wick_tensor *x,
                                 const wick_tensor *first, bool takes_format) {
    WICK_TRY((takes_format ? wick_check_weight : wick_check_tensor)(op->name, name, x));
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): that check refuses null */
    if (is_same_device(first->device, x->device))
        return WICK_OK;
    return wick_fail(WICK_ERROR_DEVICE,
                     "%s: %s is on %s but %s is on %s; all must be on one device", op->name,
                     op->operand_names[0], format_device(first->device).text, name,
                     format_device(x->device).text);
}

const wick_planner *const *_Atomic wick_loaded_planners;

static const wick_planner *loaded_planner(wick_op_kind kind) {
    const wick_planner *const *planners = atomic_load(&wick_loaded_planners);
    return planners ? planners[kind] : NULL;
}

const wick_planner *wick_planner_of(const wick_op *op) {
    const bool is_known = op->planner || op->kind == WICK_KIND_MAP || op->signature_count == 0;
    return is_known ? op->planner : loaded_planner(op->kind);
}

/* Whether a backward op's inputs differ in shape, so that some gradient may be a sum. */
static bool must_sum(const wick_request *request) {
    const wick_tensor *first = request->operands[0];
    for (int i = 1; request->op->gradient && i < request->op->input_count; i++) {
        const wick_tensor *x = request->operands[i];
        if (!first || !x || (unsigned)x->rank > WICK_MAX_RANK || x->rank != first->rank ||
            memcmp(x->shape, first->shape, (size_t)x->rank * sizeof *x->shape) != 0)
            return true;
    }
    return false;
}

/* Whether an operand is quantized or packed in a way that the op's planner knows. */
static bool knows_format(const wick_plan *plan, int operand, const wick_tensor *x) {
    if (!x || !x->format)
        return false;
    if (x->format->is_packed)
        return ((const wick_packing *)x->format)->op == plan->op && plan->planner &&
               plan->planner->packer && plan->planner->packer->operand == operand;
    return plan->op->quantized_planner && plan->op->quantized_operand == operand;
}

/* Checks the first `count` operands one by one, then their dtypes, and then the parameters. */
static wick_status begin_plan(const wick_request *request, int count, bool sums, wick_plan *plan) {
    const wick_op *op = request->op;
    plan->op = op;
    plan->planner =
        op->quantized_planner && wick_is_quantized(request->operands[op->quantized_operand])
            ? op->quantized_planner
            : wick_planner_of(op);
    if (sums)
        plan->planner =
            op->gradient->planner ? op->gradient->planner : loaded_planner(WICK_KIND_GRADIENT);
    if (!plan->planner && (sums || op->kind != WICK_KIND_MAP) && op->signature_count > 0)
        return wick_fail(WICK_ERROR_MODULE,
                         "%s: in a static program, its module must be opened by wick_module_load",
                         op->name);
    for (int i = 0; i < count; i++)
        if (request->operands[i] || !wick_is_optional(op, i))
            WICK_TRY(check_operand(op, op->operand_names[i], request->operands[i],
                                   request->operands[0],
                                   knows_format(plan, i, request->operands[i])));
    for (size_t i = 0; i < request->extra_count; i++)
        WICK_TRY(check_operand(op, wick_extra_name(op, i).text, &request->extras[i],
                               request->operands[0], false));
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the first is never optional */
    plan->device = request->operands[0]->device;
    plan->extras = request->extras;
    plan->extra_count = request->extra_count;
    plan->workspace = 0;
    plan->helper_count = 0;
    plan->schedule.is_single = false;
    WICK_TRY(wick_choose_signature(request, &plan->signature));
    return wick_convert_params(request, plan->signature, plan->params);
}

/* Asks the planner for the outputs' shapes, and holds those that were given to them. */
static wick_status infer_shapes(const wick_request *request, const wick_plan *plan,
                                wick_tensor *outputs) {
    const wick_op *op = request->op;
    WICK_TRY(plan->planner->infer(request, plan, outputs));
    for (int i = op->input_count; i < wick_operand_count(op) && request->operands[i]; i++) {
        const wick_tensor *given = request->operands[i], *due = &outputs[i - op->input_count];
        bool fits = given->rank == due->rank;
        for (int axis = 0; fits && axis < due->rank; axis++)
            fits = given->shape[axis] == due->shape[axis];
        if (!fits)
            return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s, but the result has shape %s",
                             op->name, op->operand_names[i],
                             wick_format_shape(given->rank, given->shape).text,
                             wick_format_shape(due->rank, due->shape).text);
    }
    return WICK_OK;
}

static wick_status plan_map(const wick_request *request, wick_plan *plan) {
    int rank;
    int64_t shape[WICK_MAX_RANK];
    WICK_TRY(wick_broadcast_shape(request, &rank, shape));
    wick_lay_out(request, &plan->layout);
    WICK_TRY(wick_check_outputs(request, &plan->layout));
    plan->is_empty = plan->layout.elements == 0;
    if (plan->device.type == WICK_CUDA)
        return wick_cuda_plan(plan);
    wick_map_schedule(plan);
    return WICK_OK;
}

static wick_status plan_other(const wick_request *request, wick_plan *plan) {
    const wick_op *op = request->op;
    WICK_TRY(infer_shapes(request, plan, plan->operands));
    plan->is_empty = true;
    for (int i = 0; i < wick_operand_count(op); i++) {
        plan->operands[i] = request->operands[i] ? *request->operands[i] : (wick_tensor){0};
        if (i >= op->input_count && wick_element_count(&plan->operands[i]) > 0) {
            const wick_tensor storage = wick_storage_of(&plan->operands[i]);
            WICK_TRY(wick_check_output(op, i, &storage));
            plan->is_empty = false;
        }
    }
    if (plan->device.type == WICK_CUDA)
        WICK_TRY(wick_cuda_plan(plan));
    plan->leaves = wick_use_code(plan, plan->signature->cpu, plan->context->features);
    if (plan->planner->packer)
        WICK_TRY(wick_check_packing(request, plan, plan->planner->packer->operand));
    plan->threads = 1;
    plan->variant = "contiguous";
    plan->in_place = 0;
    plan->extras_in_place = false;
    plan->operations = plan->epilogue_operations = plan->most_reads = 0;
    plan->slowness.reason = NULL;
    return plan->is_empty ? WICK_OK : plan->planner->plan(request, plan);
}

static wick_status make_plan(wick_context *context, const wick_request *request, bool sums,
                             wick_plan *plan) {
    WICK_TRY(wick_resolve_context(&context));
    WICK_TRY(begin_plan(request, wick_operand_count(request->op), sums, plan));
    plan->context = context;
    return plan->planner ? plan_other(request, plan) : plan_map(request, plan);
}

wick_status wick_plan_request(wick_context *context, const wick_request *request, wick_plan *plan) {
    return make_plan(context, request, must_sum(request), plan);
}

wick_status wick_plan_unsummed(wick_context *context, const wick_request *request,
                               wick_plan *plan) {
    return make_plan(context, request, false, plan);
}

void wick_add_helper(wick_plan *plan, const wick_op *op, const wick_signature *signature) {
    bool is_known = signature == plan->signature;
    for (int i = 0; i < plan->helper_count; i++)
        is_known |= signature == plan->helpers[i].signature;
    if (!is_known && plan->helper_count < WICK_MAX_HELPERS)
        plan->helpers[plan->helper_count++] = (wick_kernel_use){op, signature};
}

wick_status wick_plan_execute(const wick_plan *plan, const wick_run *run) {
    if (plan->is_empty)
        return WICK_OK;
    if (plan->planner) {
        if (!run->only_loads)
            WICK_TRY(wick_check_apart(plan, run));
        return plan->planner->run(plan, run);
    }
    if (!run->only_loads)
        WICK_TRY(wick_check_data(plan->op, &plan->layout, run->data));
    if (plan->device.type == WICK_CUDA)
        return wick_cuda_map(plan, run);
    wick_map_run(plan, run->data);
    return WICK_OK;
}

wick_status wick_infer(const wick_op *op, const wick_args *args, wick_tensor *outputs) {
    wick_request request;
    WICK_NEED(op);
    WICK_TRY(wick_request_from_args(&request, op, args, op->input_count == 0));
    WICK_NEED(outputs);
    const bool has_outputs = request.operands[op->input_count] != NULL;
    wick_plan plan;
    wick_tensor found[WICK_MAX_OPERANDS];
    WICK_TRY(begin_plan(&request, has_outputs ? wick_operand_count(op) : op->input_count,
                        must_sum(&request), &plan));
    plan.context = NULL;
    WICK_TRY(plan.planner ? infer_shapes(&request, &plan, found)
                          : wick_broadcast_shape(&request, &found->rank, found->shape));
    for (int i = 0; i < op->output_count; i++) {
        const wick_tensor *model = plan.planner ? &found[i] : found;
        const int operand = op->input_count + i;
        found[i] = wick_view(NULL, plan.signature->dtypes[operand], model->rank, model->shape);
        found[i].device = plan.device;
        WICK_TRY(wick_check_tensor(op->name, op->operand_names[operand], &found[i]));
    }
    memcpy(outputs, found, (size_t)op->output_count * sizeof *found);
    return WICK_OK;
}
