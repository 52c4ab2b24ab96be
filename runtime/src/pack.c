/* Packing a weight: the op's planner arranges it, and this owns the memory. */
#include <string.h>

#include <wick/device.h>
#include <wick/weights.h>

#include "plan.h"
#include "trace/events.h"

/* The first signature in which an input has the weight's dtype, trying the second input first. */
static wick_status choose_for_any(const wick_request *request, wick_plan *plan) {
    const wick_op *op = request->op;
    for (int i = 1; i <= op->input_count; i++) {
        wick_dtype dtypes[WICK_MAX_OPERANDS] = {WICK_NO_DTYPE};
        dtypes[i % op->input_count] =
            wick_is_quantized(request->operands[1]) ? WICK_NO_DTYPE : request->operands[1]->dtype;
        plan->signature = wick_match_signature(op, dtypes);
        if (plan->signature)
            return WICK_OK;
    }
    return wick_fail(WICK_ERROR_DTYPE, "pack: %s has no input of dtype %s", op->name,
                     wick_dtype_name(request->operands[1]->dtype));
}

/* Plans as much of a call as the weight and the parameters settle. */
static wick_status begin_packing(const wick_op *op, const wick_tensor *weight,
                                 const wick_param *geometry, size_t count, wick_request *request,
                                 wick_plan *plan) {
    WICK_TRY(wick_check_weight("pack", "weight", weight));
    if (weight->format && weight->format->is_packed)
        return wick_fail(WICK_ERROR_ARGUMENT, "pack: weight is packed already");
    const wick_planner *planner = wick_planner_of(
        weight->format && op->special_planner.name ? &op->special_planner : &op->planner);
    if (!planner || !planner->packer ||
        (weight->format && ((op->quantized_operand < 0 && !op->weights) ||
                            (weight->format->map && !planner->follows_maps))))
        return wick_fail(WICK_ERROR_ARGUMENT, "pack: %s takes no packed %sweight", op->name,
                         weight->format ? "quantized " : "");
    *request = (wick_request){.op = op, .operands = request->storage};
    const int operand = wick_packed_operand(planner->packer);
    plan->operands[operand] = *weight; /* which the result may replace */
    request->storage[operand] = &plan->operands[operand];
    WICK_TRY(wick_request_params(request, geometry, count));
    plan->op = op;
    plan->planner = planner;
    plan->device = weight->device;
    WICK_TRY(operand != planner->packer->operand
                 ? choose_for_any(request, plan)
                 : wick_choose_signature(request, &plan->signature));
    plan->leaves = wick_use_code(plan, plan->signature->cpu, plan->context->features);
    return wick_convert_params(request, plan->signature, plan->params);
}

static wick_status check_pointer(const wick_tensor *weight) {
    const ptrdiff_t alignment = wick_extent_of(weight).alignment;
    if (alignment > 0 && (!weight->data || (uintptr_t)weight->data % (size_t)alignment))
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "pack: the data of weight, at %p, is null or not aligned to %td bytes",
                         weight->data, alignment);
    return WICK_OK;
}

/* Allocates and writes the packed memory. GPU kernels read a plain tensor, so it is copied. */
static wick_status fill(const wick_request *request, const wick_plan *plan, wick_packing *packing,
                        wick_tensor *result) {
    const wick_packer *packer = plan->planner->packer;
    const wick_tensor *weight = &packing->weight;
    packing->is_arranged = weight->device.type == WICK_CPU && wick_element_count(weight) > 0;
    if (packing->is_arranged)
        WICK_TRY(packer->lay_out(request, plan, packing));
    const wick_extent copied = packing->is_arranged ? (wick_extent){0} : wick_extent_of(weight);
    packing->bytes += (size_t)copied.bytes;
    WICK_TRY(wick_allocate(plan->context, weight->device, packing->bytes, &packing->memory));
    if (!packing->memory)
        return WICK_OK;
    result->data = (char *)packing->memory - copied.low;
    if (packing->is_arranged)
        return packer->pack(request, plan, packing);
    WICK_TRY(wick_transfer(plan->context, weight->device, packing->memory, weight->device,
                           (const char *)weight->data + copied.low, packing->bytes));
    if (packer->reorder)
        WICK_TRY(packer->reorder(plan->context, packing, result));
    memcpy(packing->weight.strides, result->strides, sizeof result->strides);
    return wick_wait(plan->context, weight->device);
}

static wick_status pack(const wick_request *request, const wick_plan *plan, wick_tensor *packed) {
    const wick_tensor *weight = request->operands[wick_packed_operand(plan->planner->packer)];
    wick_context *context = plan->context;
    WICK_TRY(check_pointer(weight));
    if (wick_is_capturing(context, weight->device))
        return wick_fail(WICK_ERROR_DEVICE,
                         "pack: the stream is being captured; pack weights before that");

    void *memory;
    WICK_TRY(wick_host_allocate(&context->allocator, "pack", sizeof(wick_packing), &memory));
    static const wick_format dense = {WICK_ABI_VERSION, .name = "", .doc = "", .source = "",
                                      .gguf_type = -1};
    wick_packing *packing = memory;
    *packing = (wick_packing){.format = weight->format ? *weight->format : dense,
                              .op = plan->op,
                              .context = context,
                              .target = context->target,
                              .weight = *weight,
                              .precision = wick_precision_of(plan)};
    packing->format.is_packed = true;
    wick_tensor result = *weight;
    result.data = NULL;
    result.format = &packing->format;
    const wick_status status = fill(request, plan, packing, &result);
    if (status == WICK_OK)
        *packed = result;
    else
        wick_packed_release(&result);
    return status;
}

wick_status wick_pack(wick_context *context, const wick_op *op, const wick_tensor *weight,
                      const wick_param *geometry, size_t count, wick_tensor *packed) {
    WICK_NEED_CURRENT(op);
    WICK_NEED(packed);
    WICK_TRY(wick_resolve_context(&context));
    wick_event event;
    wick_request request;
    wick_plan plan = {.context = context};
    const bool is_traced = wick_event_begin(&event);
    wick_status status = begin_packing(op, weight, geometry, count, &request, &plan);
    status = status == WICK_OK ? pack(&request, &plan, packed) : status;
    if (!is_traced)
        return status;
    wick_event_finish(&event);
    if (status == WICK_OK)
        wick_record_packing(&event, &request, &plan, packed);
    else
        wick_record_failure(&event, op, true, NULL, status);
    return status;
}

void wick_packed_release(wick_tensor *packed) {
    if (!packed || !packed->format || !packed->format->is_packed)
        return;
    wick_packing *packing = (wick_packing *)packed->format;
    const wick_allocator *allocator = &packing->context->allocator;
    if (packing->memory)
        wick_release(packing->context, packing->weight.device, packing->memory, packing->bytes);
    allocator->release(allocator->state, packing, sizeof *packing);
    *packed = (wick_tensor){0};
}
