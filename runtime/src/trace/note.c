/* Describing a call in JSON. */
#include "note.h"

static char *put_field(char *at, const char *start, size_t length, const char *name) {
    return WICK_PUT(wick_put_name(wick_put(at, start, length), name), "\"");
}

/* A field whose value is a name. `key` ends with the colon. */
#define PUT_FIELD(at, key, name) put_field((at), key "\"", sizeof(key), (name))

/* Ends a list or an object, each of whose items is followed by a comma. */
static char *put_end(char *at, char bracket) {
    at -= at[-1] == ',';
    *at++ = bracket;
    return at;
}

char *wick_put_op(char *at, const wick_op *op, bool packs) {
    at = PUT_FIELD(at, ",\"name\":", packs ? "pack" : op->name);
    at = PUT_FIELD(at, ",\"args\":{\"kind\":", packs ? "pack" : op->kind_name);
    at = PUT_FIELD(at, ",\"module\":", op->module);
    return packs ? PUT_FIELD(at, ",\"packed_for\":", op->name) : at;
}

static char *put_operand(char *at, const char *name, const wick_tensor *x, int index,
                         wick_note *note) {
    const wick_extent extent = wick_extent_of(x);
    note->operands[note->operand_count++] = (wick_noted_operand){index, extent.low};
    at = PUT_FIELD(at, "{\"name\":", name);
    at = PUT_FIELD(at, ",\"dtype\":", wick_dtype_name(x->dtype));
    if (wick_is_quantized(x))
        at = PUT_FIELD(at, ",\"format\":", x->format->name);
    if (x->format && x->format->is_packed)
        at = WICK_PUT(at, ",\"packed\":true");
    if (x->device.type == WICK_CUDA)
        at = wick_put_integer(WICK_PUT(at, ",\"device\":"), x->device.index);
    at = wick_put_list(WICK_PUT(at, ",\"shape\":"), x->rank, x->shape);
    at = wick_put_list(WICK_PUT(at, ",\"strides\":"), x->rank, x->strides);
    return WICK_PUT(wick_put_integer(WICK_PUT(at, ",\"extent\":"), extent.bytes), "},");
}

static char *put_operands(char *at, const wick_request *request, int first, int end,
                          wick_note *note) {
    for (int i = first; i < end; i++)
        if (request->operands[i])
            at = put_operand(at, request->op->operand_names[i], request->operands[i], i, note);
    return at;
}

/* An epilogue's inputs have the names that it gives them, and a list's share one. */
static char *put_extras(char *at, const wick_request *request, const wick_op *epilogue,
                        wick_note *note) {
    const wick_op *op = request->op;
    const char *end = at + WICK_EXTRAS_BYTES;
    size_t i = 0;
    for (; i < request->extra_count && i < WICK_NOTED_EXTRAS && at < end; i++)
        at = put_operand(
            at, epilogue ? epilogue->operand_names[i + 1] : op->operand_names[op->input_count - 1],
            &request->extras[i], wick_operand_count(op) + (int)i, note);
    at = put_end(at, ']');
    if (i < request->extra_count)
        at = wick_put_unsigned(WICK_PUT(at, ",\"more_inputs\":"), request->extra_count - i);
    return at;
}

/* A value may be of any kind here, as a planner need not have read it. */
static char *put_value(char *at, wick_value value) {
    const char *dtype = wick_dtype_name((wick_dtype)value.as.i);
    if (value.kind == WICK_VALUE_FLOAT)
        return wick_put_real(at, value.as.f);
    if (value.kind == WICK_VALUE_INT)
        return wick_put_integer(at, value.as.i);
    if (value.kind == WICK_VALUE_UINT)
        return wick_put_unsigned(at, value.as.u);
    if (value.kind == WICK_VALUE_DTYPE && dtype)
        return PUT_FIELD(at, "", dtype);
    if (value.kind == WICK_VALUE_LIST && (unsigned)value.count <= WICK_MAX_LIST &&
        (value.as.pointer || value.count == 0))
        return wick_put_list(at, value.count, value.as.pointer);
    return WICK_PUT(at, "null");
}

static char *put_params(char *start, const wick_request *request) {
    char *const first = WICK_PUT(start, ",\"params\":{"), *at = first;
    for (int i = 0; i < request->op->param_count; i++) {
        const wick_param_spec *param = &request->op->params[i];
        if (request->values[i].kind == WICK_VALUE_DEFAULT || param->kind == WICK_PARAM_EPILOGUE)
            continue;
        at = WICK_PUT(PUT_FIELD(at, "", param->name), ":");
        at = WICK_PUT(put_value(at, request->values[i]), ",");
    }
    return at == first ? start : put_end(at, '}');
}

static char *put_epilogue(char *at, const wick_epilogue *epilogue) {
    wick_request call;
    call.op = epilogue->op;
    at = PUT_FIELD(at, ",\"epilogue\":{\"op\":", call.op->name);
    at = PUT_FIELD(at, ",\"module\":", call.op->module);
    at = wick_put_unsigned(WICK_PUT(at, ",\"inputs\":"), epilogue->input_count);
    if (wick_request_params(&call, epilogue->params, epilogue->param_count) == WICK_OK)
        at = put_params(at, &call);
    return WICK_PUT(at, "}");
}

static char *put_facts(char *at, const wick_facts *facts) {
    at = PUT_FIELD(at, ",\"target\":", wick_target_name(facts->target));
    at = PUT_FIELD(at, ",\"variant\":", facts->variant);
    at = wick_put_integer(WICK_PUT(at, ",\"threads\":"), facts->threads);
    at = wick_put_unsigned(WICK_PUT(at, ",\"workspace\":"), facts->workspace);
    at = wick_put_integer(WICK_PUT(at, ",\"bytes\":"), facts->bytes);
    at = wick_put_integer(WICK_PUT(at, ",\"operations\":"), facts->operations);
    if (!facts->slow[0])
        return at;
    return WICK_PUT(wick_put(WICK_PUT(at, ",\"slow\":\""), facts->slow, strlen(facts->slow)), "\"");
}

static bool is_built_in(const char *module) {
    return strcmp(module, "wick") == 0;
}

static char *put_kernel(char *at, wick_kernel_use use) {
    if (!is_built_in(use.op->module))
        return at;
    at = WICK_PUT(wick_put_name(WICK_PUT(at, "\""), use.op->name), ":");
    return WICK_PUT(wick_put_name(at, use.signature->selector), "\",");
}

char *wick_put_kernels(char *at, const wick_plan *plan) {
    at = put_kernel(WICK_PUT(at, ",\"kernels\":["), (wick_kernel_use){plan->op, plan->signature});
    for (int i = 0; i < plan->helper_count; i++)
        at = put_kernel(at, plan->helpers[i]);
    const wick_format *format = wick_block_format(plan);
    if (format && is_built_in(format->module))
        at = WICK_PUT(PUT_FIELD(at, "", (format->map ? format->map->unmapped : format)->name), ",");
    return put_end(at, ']');
}

void wick_take_note(const wick_request *request, const wick_plan *plan, const wick_facts *facts,
                    wick_note *note) {
    const wick_op *op = request->op;
    wick_epilogue epilogue;
    wick_request_epilogue(request, &epilogue);
    note->operand_count = 0;
    char *at = WICK_PUT(wick_put_op(note->text, op, false), ",\"inputs\":[");
    at = put_operands(at, request, 0, op->input_count, note);
    at = WICK_PUT(put_extras(at, request, epilogue.op, note), ",\"outputs\":[");
    at = put_end(put_operands(at, request, op->input_count, wick_operand_count(op), note), ']');
    at = put_params(at, request);
    if (epilogue.op)
        at = put_epilogue(at, &epilogue);
    at = wick_put_kernels(put_facts(at, facts), plan);
    note->length = (size_t)(at - note->text);
}

void wick_note_packing(const wick_request *request, const wick_plan *plan,
                       const wick_tensor *packed, wick_note *note) {
    const wick_tensor *weight = request->operands[wick_packed_operand(plan->planner->packer)];
    const wick_facts facts = {
        .target = plan->device.type == WICK_CUDA ? WICK_TARGET_CUDA : plan->target,
        .variant = wick_packing_of(packed) ? "arranged" : "copied",
        .threads = 1,
        .bytes = wick_extent_of(weight).filled + wick_extent_of(packed).filled};
    note->operand_count = 0;
    char *at = WICK_PUT(wick_put_op(note->text, plan->op, true), ",\"inputs\":[");
    at = WICK_PUT(put_end(put_operand(at, "weight", weight, 0, note), ']'), ",\"outputs\":[");
    at = put_params(put_end(put_operand(at, "packed", packed, 1, note), ']'), request);
    at = wick_put_kernels(put_facts(at, &facts), plan);
    note->length = (size_t)(at - note->text);
}
