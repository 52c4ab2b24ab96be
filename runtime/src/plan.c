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

/* A GPU's call may have these among its inputs. Those of a list may be too many for a mask. */
static bool may_be_number(const wick_request *request, const wick_tensor *x) {
    return x && x->rank == 0 && x->device.type == WICK_CPU && !x->format &&
           !request->op->takes_more && request->extra_count <= WICK_MAX_OPERANDS;
}

static wick_status refuse_devices(const wick_request *request, int lead, const char *name,
                                  const wick_tensor *x) {
    const wick_op *op = request->op;
    return wick_fail(WICK_ERROR_DEVICE,
                     "%s: %s is on %s but %s is on %s; all must be on one device", op->name,
                     op->operand_names[lead], format_device(request->operands[lead]->device).text,
                     name, format_device(x->device).text);
}

/* The device is that of the first of `count` operands that is no number. */
static wick_status choose_device(const wick_request *request, int count, wick_plan *plan) {
    const int inputs = request->op->input_count;
    const wick_tensor *const *operands = request->operands;
    int lead = 0;
    for (int i = 1; i < count && lead < inputs && may_be_number(request, operands[lead]); i++)
        lead = operands[i] ? i : lead;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the first is never optional */
    plan->device = operands[lead]->device;
    plan->numbers = 0;
    for (int i = 0; i < count; i++) {
        if (!operands[i] || is_same_device(plan->device, operands[i]->device))
            continue;
        if (i >= inputs || !may_be_number(request, operands[i]))
            return refuse_devices(request, lead, request->op->operand_names[i], operands[i]);
        plan->numbers |= 1u << i;
    }
    for (size_t i = 0; i < request->extra_count; i++) {
        const wick_tensor *x = &request->extras[i];
        if (is_same_device(plan->device, x->device))
            continue;
        if (!may_be_number(request, x))
            return refuse_devices(request, lead, wick_extra_name(request->op, i).text, x);
        plan->numbers |= 1u << ((size_t)inputs + i);
    }
    return WICK_OK;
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
    if (plan->op->weights >> operand & 1) /* a composite op leaves the rest to its parts */
        return !wick_is_quantized(x) || plan->op->quantized_operand == operand ||
               (plan->planner &&
                (!plan->planner->packer || plan->planner->packer->operand == WICK_ANY_INPUT));
    if (x->format->is_packed)
        return ((const wick_packing *)x->format)->op == plan->op && plan->planner &&
               plan->planner->packer &&
               (plan->planner->packer->operand == operand ||
                (plan->planner->packer->operand == WICK_ANY_INPUT &&
                 operand < plan->op->input_count));
    return plan->op->quantized_operand == operand;
}

static inline wick_status check_operand(wick_plan *plan, int operand, const wick_tensor *x) {
    const char *who = plan->op->name, *name = plan->op->operand_names[operand];
    if (!knows_format(plan, operand, x))
        return wick_measure_tensor(who, name, x, &plan->extents[operand]);
    if (x->format->map && plan->planner && !plan->planner->follows_maps)
        return wick_fail(WICK_ERROR_UNSUPPORTED, "%s: %s cannot have a column map", who, name);
    WICK_TRY(wick_check_weight(who, name, x));
    plan->extents[operand] = wick_extent_of(x);
    return WICK_OK;
}

/* Checks the first `count` operands one by one, then their dtypes, and then the parameters. */
static wick_status begin_plan(const wick_request *request, int count, wick_plan *plan) {
    const wick_op *op = request->op;
    plan->op = op;
    for (int i = 0; i < count; i++)
        if (request->operands[i] || !wick_is_optional(op, i))
            WICK_TRY(check_operand(plan, i, request->operands[i]));
        else
            plan->extents[i] = (wick_extent){0};
    wick_extent unused;
    for (size_t i = 0; i < request->extra_count; i++)
        WICK_TRY(wick_measure_tensor(op->name, wick_extra_name(op, i).text, &request->extras[i],
                                     &unused));
    WICK_TRY(choose_device(request, count, plan));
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
        if (i < op->input_count && plan->numbers >> i & 1)
            plan->operands[i].device = plan->device;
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
    if (planner->packer && planner->packer->operand != WICK_ANY_INPUT)
        WICK_TRY(wick_check_packing(request, plan, planner->packer->operand));
    plan->threads = 1;
    plan->variant = "contiguous";
    plan->workspace = 0;
    plan->in_place = plan->by_value = 0;
    plan->faults = WICK_FAULTS_NONE;
    plan->extras_in_place = plan->streams = false;
    plan->shortcut = NULL;
    plan->operations = plan->epilogue_operations = plan->most_reads = 0;
    plan->slowness = (wick_slowness){plan->signature->slow, -1};
    plan->helper_count = 0;
    if (plan->is_empty)
        return WICK_OK;
    WICK_TRY(planner->plan(request, plan));
    const uint32_t sent = plan->numbers & ~plan->by_value;
    plan->numbers_at =
        sent ? wick_reserve(plan, (size_t)__builtin_popcount(sent), WICK_SENT_BYTES) : 0;
    return WICK_OK;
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
    return plan->device.type == WICK_CUDA ? wick_cuda_execute(plan, run)
                                          : plan->planner->run(plan, run);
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
