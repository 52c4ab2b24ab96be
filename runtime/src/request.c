/* Putting a call's arguments into the op's own order. */
#include "request.h"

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

wick_status wick_request_from_args(wick_request *request, const wick_op *op, const wick_args *args,
                                   bool needs_outputs) {
    if (!op)
        return wick_fail(WICK_ERROR_ARGUMENT, "the op is null");
    if (!args)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: args is null", op->name);
    wick_args padded;
    if (args->size != sizeof *args) {
        WICK_TRY(wick_read_sized(op->name, &padded, sizeof padded, args));
        args = &padded;
    }
    const bool has_outputs = needs_outputs || args->output_count > 0;
    WICK_TRY(check_list(op, "input", args->inputs, args->input_count, op->input_count));
    if (has_outputs)
        WICK_TRY(check_list(op, "output", args->outputs, args->output_count, op->output_count));
    if (args->param_count > 0 && !args->params)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the params pointer is null", op->name);

    request->op = op;
    request->operands = request->storage;
    for (int i = 0; i < op->input_count; i++)
        request->storage[i] = &args->inputs[i];
    for (int i = 0; i < op->output_count; i++)
        request->storage[op->input_count + i] = has_outputs ? &args->outputs[i] : NULL;
    for (int i = 0; i < op->param_count; i++)
        request->values[i].kind = WICK_VALUE_DEFAULT;
    for (size_t i = 0; i < args->param_count; i++)
        WICK_TRY(set_named(request, &args->params[i]));
    return WICK_OK;
}

wick_status wick_request_options(wick_request *request, const wick_value *required,
                                 const void *options) {
    const wick_op *op = request->op;
    struct any_options {
        size_t size;
        wick_value values[WICK_MAX_PARAMS];
    } given;
    size_t optional = 0;
    for (int i = 0; i < op->param_count; i++)
        optional += op->params[i].default_value.kind != WICK_VALUE_DEFAULT;
    const size_t size = offsetof(struct any_options, values) + optional * sizeof(wick_value);
    if (options)
        WICK_TRY(wick_read_sized(op->name, &given, size, options));

    const wick_value *option = options ? given.values : NULL;
    for (int i = 0; i < op->param_count; i++) {
        const bool is_optional = op->params[i].default_value.kind != WICK_VALUE_DEFAULT;
        const wick_value **next = is_optional ? &option : &required;
        request->values[i] = *next && !op->params[i].is_dtype ? *(*next)++ : (wick_value){0};
    }
    return WICK_OK;
}
