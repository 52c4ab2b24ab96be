/* Planning a request and running it, and inferring outputs. */
#include "plan.h"

#include <stdio.h>
#include <string.h>

#include "cuda/cuda.h"
#include "shapes.h"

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

static inline wick_status check_operand(const wick_op *op, const char *name, const wick_tensor *x,
                                        const wick_tensor *first, bool takes_format,
                                        wick_extent *extent) {
    WICK_TRY(takes_format ? wick_check_weight(op->name, name, x)
                          : wick_measure_tensor(op->name, name, x, extent));
    if (takes_format)
        *extent = wick_extent_of(x);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): that check refuses null */
    if (is_same_device(first->device, x->device))
        return WICK_OK;
    return wick_fail(WICK_ERROR_DEVICE,
                     "%s: %s is on %s but %s is on %s; all must be on one device", op->name,
                     op->operand_names[0], format_device(first->device).text, name,
                     format_device(x->device).text);
}

const wick_planner_link *_Atomic wick_loadable_planners;

const wick_planner *wick_find_planner(const char *name) {
    const wick_planner_link *link = atomic_load(&wick_loadable_planners);
    while (link && link->name && strcmp(link->name, name) != 0)
        link++;
    return link ? link->planner : NULL;
}

/* It is null for an op that the build left out, which has no signature either. */
static wick_status choose_planner(const wick_request *request, const wick_planner **planner) {
    const wick_op *op = request->op;
    const wick_planner *special = wick_planner_of(&op->special_planner);
    *planner = special && special->takes(request) ? special : wick_planner_of(&op->planner);
    if ((op->planner.name && !*planner) || (op->special_planner.name && !special))
        return wick_fail(WICK_ERROR_MODULE,
                         "%s: a static program must include its module's header, or open the "
                         "module by wick_module_load",
                         op->name);
    return WICK_OK;
}

/* Whether an operand is quantized or packed in a way that the op's planner knows. */
static bool knows_format(const wick_plan *plan, int operand, const wick_tensor *x) {
    if (!x || !x->format)
        return false;
    if (x->format->is_packed)
        return ((const wick_packing *)x->format)->op == plan->op && plan->planner &&
               plan->planner->packer && plan->planner->packer->operand == operand;
    return plan->op->quantized_operand == operand;
}

/* Checks the first `count` operands one by one, then their dtypes, and then the parameters. */
static wick_status begin_plan(const wick_request *request, int count, wick_plan *plan) {
    const wick_op *op = request->op;
    plan->op = op;
    for (int i = 0; i < count; i++)
        if (request->operands[i] || !wick_is_optional(op, i))
            WICK_TRY(check_operand(op, op->operand_names[i], request->operands[i],
                                   request->operands[0],
                                   knows_format(plan, i, request->operands[i]), &plan->extents[i]));
        else
            plan->extents[i] = (wick_extent){0};
    wick_extent unused;
    for (size_t i = 0; i < request->extra_count; i++)
        WICK_TRY(check_operand(op, wick_extra_name(op, i).text, &request->extras[i],
                               request->operands[0], false, &unused));
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the first is never optional */
    plan->device = request->operands[0]->device;
    plan->extras = request->extras;
    plan->extra_count = request->extra_count;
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
        if (!wick_have_one_shape(given, due))
            return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s, but the result has shape %s",
                             op->name, op->operand_names[i],
                             wick_format_shape(given->rank, given->shape).text,
                             wick_format_shape(due->rank, due->shape).text);
    }
    return WICK_OK;
}

static wick_status keep_operands(const wick_request *request, wick_plan *plan) {
    const wick_op *op = request->op;
    plan->is_empty = true;
    for (int i = 0; i < wick_operand_count(op); i++) {
        static const wick_tensor left_out;
        const wick_tensor *x = request->operands[i] ? request->operands[i] : &left_out;
        plan->operands[i] = *x;
        if (i >= op->input_count && plan->extents[i].bytes > 0) {
            WICK_TRY(wick_check_output(op, i, x));
            plan->is_empty = false;
        }
    }
    return WICK_OK;
}

wick_status wick_plan_by(const wick_planner *planner, wick_context *context,
                         const wick_request *request, wick_plan *plan) {
    plan->planner = planner;
    plan->context = context;
    WICK_TRY(begin_plan(request, wick_operand_count(request->op), plan));
    WICK_TRY(infer_shapes(request, plan, plan->operands));
    WICK_TRY(keep_operands(request, plan));
    if (plan->device.type == WICK_CUDA)
        WICK_TRY(wick_cuda_plan(plan));
    plan->leaves = wick_use_code(plan, plan->signature->cpu, context->features);
    if (planner->packer)
        WICK_TRY(wick_check_packing(request, plan, planner->packer->operand));
    plan->threads = 1;
    plan->variant = "contiguous";
    plan->workspace = 0;
    plan->in_place = 0;
    plan->extras_in_place = plan->streams = false;
    plan->shortcut = NULL;
    plan->operations = plan->epilogue_operations = plan->most_reads = 0;
    plan->slowness.reason = NULL;
    plan->helper_count = 0;
    return plan->is_empty ? WICK_OK : planner->plan(request, plan);
}

wick_status wick_plan_request(wick_context *context, const wick_request *request, wick_plan *plan) {
    const wick_planner *planner;
    WICK_TRY(wick_resolve_context(&context));
    WICK_TRY(choose_planner(request, &planner));
    return wick_plan_by(planner, context, request, plan);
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
    if (!run->only_loads)
        WICK_TRY(wick_check_apart(plan, run));
    return plan->planner->run(plan, run);
}

wick_status wick_infer(const wick_op *op, const wick_args *args, wick_tensor *outputs) {
    wick_request request;
    WICK_NEED_CURRENT(op);
    WICK_TRY(wick_request_from_args(&request, op, args, op->input_count == 0));
    WICK_NEED(outputs);
    const bool has_outputs = request.operands[op->input_count] != NULL;
    wick_plan plan;
    wick_tensor found[WICK_MAX_OPERANDS];
    WICK_TRY(choose_planner(&request, &plan.planner));
    WICK_TRY(begin_plan(&request, has_outputs ? wick_operand_count(op) : op->input_count, &plan));
    plan.context = NULL;
    WICK_TRY(infer_shapes(&request, &plan, found));
    for (int i = 0; i < op->output_count; i++) {
        const int operand = op->input_count + i;
        found[i] = wick_view(NULL, plan.signature->dtypes[operand], found[i].rank, found[i].shape);
        found[i].device = plan.device;
        WICK_TRY(wick_check_tensor(op->name, op->operand_names[operand], &found[i]));
    }
    memcpy(outputs, found, (size_t)op->output_count * sizeof *found);
    return WICK_OK;
}
