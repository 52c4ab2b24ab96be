/* Making and running plans, and inferring outputs. */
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
    plan->level = wick_plan_level(plan);
    if (plan->planner->packer)
        WICK_TRY(wick_check_packing(request, plan, plan->planner->packer->operand));
    plan->threads = 1;
    plan->variant = "contiguous";
    plan->in_place = 0;
    plan->extras_in_place = false;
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

static size_t plan_bytes(const wick_plan *plan) {
    return sizeof *plan + plan->extra_count * sizeof *plan->extras;
}

static void keep_packing(wick_plan *plan) {
    if (!plan->planner || !plan->planner->packer)
        return;
    wick_tensor *weight = &plan->operands[plan->planner->packer->operand];
    if (weight->format && weight->format->is_packed) {
        plan->packing = *(const wick_packing *)weight->format;
        weight->format = &plan->packing.format;
    }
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
    if (made.device.type == WICK_CUDA) {
        wick_run loading = {.only_loads = true};
        WICK_TRY(wick_plan_execute(&made, &loading));
    }
    WICK_TRY(wick_host_allocate(&made.context->allocator, op->name, plan_bytes(&made), &memory));
    *plan = memory;
    if (made.extra_count > 0)
        made.extras = memcpy(*plan + 1, made.extras, made.extra_count * sizeof *made.extras);
    **plan = made;
    keep_packing(*plan);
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

wick_status wick_plan_run(const wick_plan *plan, const void *const *inputs, void *const *outputs,
                          void *workspace) {
    WICK_NEED(plan);
    if (plan->schedule.is_single && inputs && outputs && wick_map_run_direct(plan, inputs, outputs))
        return WICK_OK;
    return check_and_run(plan, inputs, outputs, workspace);
}

wick_status wick_plan_describe(const wick_plan *plan, wick_plan_info *info) {
    WICK_NEED(plan);
    wick_plan_info ours = {.target = WICK_TARGET_CUDA, .threads = 1};
    if (plan->planner) {
        ours.workspace = plan->workspace ? plan->workspace + WICK_LINE_BYTES : 0; /* to align it */
        ours.target =
            plan->device.type == WICK_CUDA ? WICK_TARGET_CUDA : wick_level_target(plan->level);
        ours.threads = plan->threads;
        ours.variant = plan->variant;
    } else if (plan->device.type == WICK_CUDA) {
        ours.variant = wick_cuda_variant(plan);
    } else {
        ours.target = wick_level_target(plan->schedule.level);
        ours.threads = plan->schedule.threads;
        ours.variant = wick_map_variant(plan);
        ours.streams = plan->schedule.streams;
    }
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
    wick_plan_info info = {.size = sizeof info};
    wick_plan_describe(plan, &info);
    wick_append(text, "target:  %s\nvariant: %s\n", wick_target_name(info.target), info.variant);
    if (plan->is_empty)
        wick_append(text, "  nothing runs, as the result is empty\n");
    else
        plan->planner->explain(plan, text);
    if (plan->device.type == WICK_CPU)
        wick_append(text, "threads: %d of %d\n", info.threads, plan->context->threads);
    wick_append(text, "workspace: %zu bytes\n", info.workspace);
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
    return out.length;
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
