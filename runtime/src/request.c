/* Putting a call's arguments into the op's own order. */
#include "request.h"

#include <stdio.h>
#include <string.h>

static wick_status check_list(const wick_op *op, const char *what, const void *list, size_t count,
                              int expected) {
    if (count != (size_t)expected)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: it takes %d %s%s, but was given %zu", op->name,
                         expected, what, expected == 1 ? "" : "s", count);
    if (count > 0 && !list)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the %ss pointer is null", op->name, what);
    return WICK_OK;
}

wick_name_text wick_extra_name(const wick_op *op, size_t index) {
    wick_name_text name;
    snprintf(name.text, sizeof name.text, "%sinput %zu", op->takes_more ? "" : "epilogue ",
             op->takes_more ? (size_t)op->input_count + index : index);
    return name;
}

static wick_status set_named(wick_request *request, const wick_param *param) {
    const wick_op *op = request->op;
    if (!param->name)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: a parameter's name is null", op->name);
    for (int i = 0; i < op->param_count; i++) {
        if (strcmp(param->name, op->params[i].name) != 0)
            continue;
        if (request->values[i].kind != WICK_VALUE_DEFAULT)
            return wick_fail(WICK_ERROR_ARGUMENT, "%s: the parameter %s is given twice", op->name,
                             param->name);
        request->values[i] = param->value;
        return WICK_OK;
    }
    char known[512] = " none";
    wick_text text = {known, sizeof known, 0};
    for (int i = 0; i < op->param_count; i++)
        wick_append(&text, "%s %s", i ? "," : "", op->params[i].name);
    return wick_fail(WICK_ERROR_ARGUMENT, "%s: there is no parameter '%s'; it has%s", op->name,
                     param->name, known);
}

wick_status wick_request_epilogue(const wick_request *request, wick_epilogue *epilogue) {
    const wick_op *op = request->op;
    epilogue->op = NULL;
    for (int i = 0; i < op->param_count; i++) {
        if (request->values[i].kind == WICK_VALUE_DEFAULT ||
            op->params[i].kind != WICK_PARAM_EPILOGUE)
            continue;
        const wick_value value = request->values[i];
        if (value.kind != WICK_VALUE_EPILOGUE || !value.as.pointer)
            return wick_fail(WICK_ERROR_ARGUMENT, "%s: the parameter %s must be given an epilogue",
                             op->name, op->params[i].name);
        WICK_TRY(wick_read_sized(op->name, epilogue, sizeof *epilogue, value.as.pointer));
        if (!epilogue->op || (epilogue->input_count > 0 && !epilogue->inputs))
            return wick_fail(WICK_ERROR_ARGUMENT, "%s: the epilogue's %s is null", op->name,
                             epilogue->op ? "inputs pointer" : "op");
        if (!WICK_IS_CURRENT(epilogue->op))
            return wick_refuse_outdated(op->name, "epilogue's op");
    }
    return WICK_OK;
}

/* An epilogue's inputs are checked and passed as the op's further ones. */
static inline wick_status add_epilogue_inputs(wick_request *request) {
    wick_epilogue epilogue;
    WICK_TRY(wick_request_epilogue(request, &epilogue));
    if (epilogue.op) {
        request->extras = epilogue.inputs;
        request->extra_count = epilogue.input_count;
    }
    return WICK_OK;
}

wick_status wick_request_params(wick_request *request, const wick_param *params, size_t count) {
    const wick_op *op = request->op;
    if (count > 0 && !params)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the params pointer is null", op->name);
    for (int i = 0; i < op->param_count; i++)
        request->values[i].kind = WICK_VALUE_DEFAULT;
    for (size_t i = 0; i < count; i++)
        WICK_TRY(set_named(request, &params[i]));
    return count == 0 ? WICK_OK : add_epilogue_inputs(request);
}

wick_status wick_request_from_args(wick_request *request, const wick_op *op, const wick_args *args,
                                   bool needs_outputs) {
    if (!op)
        return wick_fail(WICK_ERROR_ARGUMENT, "the op is null");
    if (!WICK_IS_CURRENT(op))
        return wick_refuse_outdated("a call", "op");
    if (!args)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: args is null", op->name);
    wick_args padded;
    if (args->size != sizeof *args) {
        WICK_TRY(wick_read_sized(op->name, &padded, sizeof padded, args));
        args = &padded;
    }
    const bool has_outputs = needs_outputs || args->output_count > 0;
    size_t inputs = (size_t)op->input_count;
    while (inputs > args->input_count && wick_is_optional(op, (int)inputs - 1))
        inputs--;
    request->extra_count =
        op->takes_more && args->input_count > inputs ? args->input_count - inputs : 0;
    WICK_TRY(check_list(op, "input", args->inputs, args->input_count - request->extra_count,
                        (int)inputs));
    if (has_outputs)
        WICK_TRY(check_list(op, "output", args->outputs, args->output_count, op->output_count));

    request->op = op;
    request->operands = request->storage;
    request->extras = request->extra_count ? args->inputs + inputs : NULL;
    for (int i = 0; i < op->input_count; i++) {
        const bool is_left_out = wick_is_optional(op, i) &&
                                 ((size_t)i >= inputs || args->inputs[i].dtype == WICK_NO_DTYPE);
        request->storage[i] = is_left_out ? NULL : &args->inputs[i];
    }
    for (int i = 0; i < op->output_count; i++)
        request->storage[op->input_count + i] = has_outputs ? &args->outputs[i] : NULL;
    return wick_request_params(request, args->params, args->param_count);
}

/* Moves the keywords from among a call's options to its operands, and leaves only the values. */
static void take_keywords(wick_request *request, char *options, size_t count) {
    const wick_op *op = request->op;
    for (int i = 0; i < wick_operand_count(op); i++)
        request->storage[i] = request->operands[i];
    request->operands = request->storage;
    const wick_tensor **keyword = request->storage + op->input_count - op->keyword_count;
    char *kept = options;
    for (size_t i = 0; i < count; i++) {
        const bool is_tensor = op->tensor_options >> i & 1;
        const size_t size = is_tensor ? sizeof(void *) : sizeof(wick_value);
        memmove(is_tensor ? (void *)keyword++ : kept, options, size);
        kept += is_tensor ? 0 : size;
        options += size;
    }
}

wick_status wick_request_options(wick_request *request, const wick_value *required,
                                 const void *options) {
    _Static_assert(_Alignof(wick_value) == _Alignof(void *), "options have no padding");
    const wick_op *op = request->op;
    struct any_options {
        size_t size;
        wick_value values[WICK_MAX_PARAMS];
    } given;
    size_t optional = 0;
    for (int i = 0; i < op->param_count; i++)
        optional += !op->params[i].is_required && op->params[i].kind != WICK_PARAM_DTYPE;
    const size_t keywords = (size_t)op->keyword_count;
    const size_t size = offsetof(struct any_options, values) + optional * sizeof(wick_value) +
                        keywords * sizeof(void *);
    if (options)
        WICK_TRY(wick_read_sized(op->name, &given, size, options));
    if (options && keywords > 0)
        take_keywords(request, (char *)given.values, optional + keywords);

    const wick_value *option = options ? given.values : NULL;
    for (int i = 0; i < op->param_count; i++) {
        const wick_value **next = op->params[i].is_required ? &required : &option;
        const bool is_passed = *next && op->params[i].kind != WICK_PARAM_DTYPE;
        request->values[i] = is_passed ? *(*next)++ : (wick_value){.kind = WICK_VALUE_DEFAULT};
    }
    return options ? add_epilogue_inputs(request) : WICK_OK;
}
