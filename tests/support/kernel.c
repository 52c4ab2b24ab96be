/* Reads kernels out of the registry. */
#include "support/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "cannot read the registry: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static void require_ok(wick_status status) {
    require(status == WICK_OK, wick_error_message());
}

static uint64_t value_bits(wick_dtype dtype, wick_value value) {
    switch (value.kind) {
    case WICK_VALUE_FLOAT: return encode(dtype, value.as.f);
    case WICK_VALUE_INT: return encode_integer(dtype, value.as.i);
    case WICK_VALUE_UINT: return encode_integer(dtype, value.as.u);
    default: return 0;
    }
}

static void append_word(char *text, size_t capacity, const char *word) {
    size_t length = strlen(text);
    snprintf(text + length, capacity - length, "%s%s", length ? " " : "", word);
}

static kernel describe(const wick_op *op, const wick_op_info *info, int index) {
    wick_signature_info signature = {.size = sizeof signature};
    require_ok(wick_op_signature(op, index, &signature));
    require(info->output_count == 1 && info->input_count + info->param_count <= MAX_ARGUMENTS,
            "the tests take ops with one output and a few arguments");
    kernel found = {.op = op,
                    .oracle = find_oracle(info->name),
                    .name = info->name,
                    .operand_names = info->operand_names,
                    .input_count = info->input_count,
                    .output = signature.dtypes[info->input_count],
                    .declared_ulp = signature.ulp,
                    .declared_absolute = signature.absolute};

    append_word(found.label, sizeof found.label, info->name);
    for (int i = 0; i < info->input_count; i++) {
        found.dtypes[found.argument_count++] = signature.dtypes[i];
        append_word(found.label, sizeof found.label, wick_dtype_name(signature.dtypes[i]));
    }
    append_word(found.label, sizeof found.label, "->");
    append_word(found.label, sizeof found.label, wick_dtype_name(found.output));

    for (int i = 0; i < info->param_count; i++) {
        wick_param_info param = {.size = sizeof param};
        require_ok(wick_op_param(op, i, &param));
        if (param.kind == WICK_PARAM_DTYPE)
            continue; /* the output says it */
        int at = found.argument_count++;
        found.dtypes[at] = signature.param_dtypes[i];
        found.param_names[at] = param.name;
        found.defaults[at] = value_bits(found.dtypes[at], param.default_value);
    }
    return found;
}

bool next_kernel(kernel_walk *walk, kernel *found) {
    for (const wick_op *op; (op = wick_module_op(walk->module, walk->op)); walk->op++) {
        wick_op_info info = {.size = sizeof info};
        require_ok(wick_op_describe(op, &info));
        if (strcmp(info.kind, "map") == 0 && walk->signature < info.signature_count) {
            *found = describe(op, &info, walk->signature++);
            return true;
        }
        walk->signature = 0;
    }
    return false;
}

static wick_value bits_value(wick_dtype dtype, uint64_t bits) {
    if (is_float(dtype))
        return wick_float((double)decode(dtype, bits));
    integer value = decode_integer(dtype, bits);
    return value > INT64_MAX ? wick_uint((uint64_t)value) : wick_int((int64_t)value);
}

wick_args kernel_args(const kernel *subject, const wick_tensor *inputs, const wick_tensor *output,
                      const uint64_t *arguments, wick_param *params) {
    size_t count = 0;
    for (int i = subject->input_count; i < subject->argument_count; i++)
        params[count++] =
            (wick_param){subject->param_names[i], bits_value(subject->dtypes[i], arguments[i])};
    return (wick_args){
        sizeof(wick_args), inputs, (size_t)subject->input_count, output, 1, params, count};
}

size_t widest_size(const kernel *subject) {
    size_t widest = size_of(subject->output);
    for (int i = 0; i < subject->input_count; i++)
        if (size_of(subject->dtypes[i]) > widest)
            widest = size_of(subject->dtypes[i]);
    return widest;
}
