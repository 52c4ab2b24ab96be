/* Checking an op's epilogue, and choosing its kernel. */
#include "epilogue.h"

static bool is_half(wick_dtype dtype) {
    return dtype == WICK_F16 || dtype == WICK_BF16;
}

static bool is_byte(wick_dtype dtype) {
    return dtype == WICK_U8 || dtype == WICK_I8;
}

static wick_status check_map(const wick_op *map, size_t further_inputs) {
    if (!map->is_elementwise || map->output_count != 1 || map->input_count < 1)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s is not a map with inputs and one output",
                         map->name);
    if (further_inputs != (size_t)map->input_count - 1)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s takes %d input%s beside the result, but was given %zu", map->name,
                         map->input_count - 1, map->input_count == 2 ? "" : "s", further_inputs);
    return WICK_OK;
}

/* The map's signature for a call's dtypes, or with f32 in place of every half; or null. */
static const wick_signature *match(const wick_request *call, bool widens) {
    wick_dtype dtypes[WICK_MAX_OPERANDS] = {WICK_NO_DTYPE};
    for (int i = 0; i < wick_operand_count(call->op); i++) {
        const wick_dtype dtype = call->operands[i]->dtype;
        dtypes[i] = widens && is_half(dtype) ? WICK_F32 : dtype;
    }
    return wick_match_signature(call->op, dtypes);
}

/* The signature that computes a result of f32 or halves in f32, so that it is rounded once; or
 * null. A dtype parameter would say otherwise. */
static const wick_signature *widened_signature(const wick_request *call) {
    const wick_dtype result = call->operands[call->op->input_count]->dtype;
    for (int i = 0; i < call->op->param_count; i++)
        if (call->op->params[i].kind == WICK_PARAM_DTYPE)
            return NULL;
    return result == WICK_F32 || is_half(result) ? match(call, true) : NULL;
}

/* Chooses the map's signature from the result to the result. Where the sums are exact i32s, a map
 * that can take those gets them instead. */
static wick_status choose(wick_request *call, bool is_exact, const wick_signature **signature) {
    static const wick_tensor sums = {.dtype = WICK_I32}, open = {.dtype = WICK_NO_DTYPE};
    const wick_op *map = call->op;
    const wick_tensor *result = call->storage[map->input_count];
    call->storage[0] = &sums;
    if (!is_exact || !(widened_signature(call) || match(call, false)))
        call->storage[0] = result;
    *signature = widened_signature(call);
    const wick_status status = *signature ? WICK_OK : wick_choose_signature(call, signature);
    if (status != WICK_ERROR_DTYPE || match(call, false))
        return status;
    call->storage[map->input_count] = &open;
    const wick_signature *other = match(call, false);
    if (!other)
        return status;
    return wick_fail(status, "%s gives %s, but must give the result's dtype, which is %s",
                     map->name, wick_dtype_name(other->dtypes[map->input_count]),
                     wick_dtype_name(result->dtype));
}

/* Treats the epilogue as a call of its map. */
static wick_status resolve(const wick_request *request, const wick_epilogue *given,
                           const wick_tensor *result, bool is_exact,
                           wick_planned_epilogue *epilogue) {
    const wick_op *map = given->op;
    WICK_TRY(check_map(map, request->extra_count));
    wick_request call;
    call.op = map;
    call.operands = call.storage;
    call.storage[map->input_count] = result;
    for (int i = 1; i < map->input_count; i++) {
        call.storage[i] = &request->extras[i - 1];
        WICK_TRY(wick_check_broadcast(map->name, map->operand_names[i], call.storage[i],
                                      "the result's", result->rank, result->shape));
    }
    WICK_TRY(wick_request_params(&call, given->params, given->param_count));
    epilogue->op = map;
    WICK_TRY(choose(&call, is_exact, &epilogue->signature));
    return wick_convert_params(&call, epilogue->signature, epilogue->params);
}

static wick_status read_epilogue(const wick_request *request, const wick_plan *plan,
                                 const wick_tensor *result, wick_planned_epilogue *epilogue) {
    const wick_dtype *dtypes = plan->signature->dtypes;
    const bool is_exact = is_byte(dtypes[0]) && is_byte(dtypes[1]);
    wick_epilogue given;
    epilogue->op = NULL;
    epilogue->kernel = NULL;
    WICK_TRY(wick_request_epilogue(request, &given));
    const wick_status status =
        given.op ? resolve(request, &given, result, is_exact, epilogue) : WICK_OK;
    if (status == WICK_OK)
        return WICK_OK;
    return wick_fail(status, "%s: the epilogue %s", request->op->name, wick_error_message());
}

wick_status wick_check_epilogue(const wick_request *request, const wick_plan *plan,
                                const wick_tensor *result) {
    wick_planned_epilogue unused;
    wick_tensor typed = *result;
    typed.dtype = plan->signature->dtypes[request->op->input_count];
    return read_epilogue(request, plan, &typed, &unused);
}

wick_status wick_plan_epilogue(const wick_request *request, wick_plan *plan,
                               wick_planned_epilogue *epilogue) {
    WICK_TRY(read_epilogue(request, plan, &plan->operands[plan->op->input_count], epilogue));
    plan->extras_in_place = true;
    if (!epilogue->op)
        return WICK_OK;
    const wick_signature *signature = epilogue->signature;
    epilogue->kernel = wick_best_code(signature->cpu, plan->context->features)->map;
    plan->epilogue_operations =
        (double)wick_element_count(&plan->operands[plan->op->input_count]) * signature->operations;
    wick_add_helper(plan, epilogue->op, signature);
    return WICK_OK;
}
