/* The mistakes that a C program can make, and that Wick can see. */
#include "fuzz.h"

static int long_axis(const wick_tensor *x) {
    int axis = x->rank - 1;
    while (axis >= 0 && x->shape[axis] < 2)
        axis--;
    return axis;
}

static const char *spoil_tensor(wick_tensor *x, bool is_output) {
    static const int bad_numbers[] = {-1, 99, INT32_MAX, INT32_MIN};
    const int axis = long_axis(x);
    if (!x->dtype)
        return NULL;
    switch (below(10)) {
    case 0: x->dtype = (wick_dtype)PICK(bad_numbers); return "no dtype";
    case 1: x->rank = PICK(bad_numbers); return "a bad rank";
    case 2: x->data = NULL; return "null data";
    case 3: x->device.type = (wick_device_type)PICK(bad_numbers); return "no device";
    case 4:
        x->data = (char *)x->data + 1;
        return wick_dtype_size(x->dtype) > 1 && !x->format ? "misaligned data" : NULL;
    default: break;
    }
    if (axis < 0)
        return NULL;
    switch (below(4)) {
    case 0: x->shape[axis] = below(2) ? -x->shape[axis] : INT64_MIN; return "a negative size";
    case 1: x->strides[axis] = below(2) ? INT64_MAX : INT64_MIN; return "a stride that overflows";
    case 2:
        x->shape[axis] = x->shape[0] = INT64_MAX;
        return axis > 0 ? "a count that overflows" : NULL;
    default: x->strides[axis] = 0; return is_output ? "an output that repeats" : NULL;
    }
}

const char *spoil(phrase *call) {
    wick_args *args = &call->args;
    for (int i = 0; i < WICK_MAX_OPERANDS; i++) /* then the others' data may not be looked at */
        if (wick_element_count(&call->inputs[i]) == 0 || wick_element_count(&call->outputs[i]) == 0)
            return NULL;
    switch (below(12)) {
    case 0: args->size = below(sizeof(size_t)); return "a bad size";
    case 1:
        args->output_count = below(2) ? 0 : args->output_count + 1;
        return "a wrong count of outputs";
    case 2: args->outputs = NULL; return "null outputs";
    case 3: args->inputs = NULL; return args->input_count ? "null inputs" : NULL;
    case 4:
        call->params[0].name = below(2) ? NULL : "absent";
        return args->param_count ? "a bad name" : NULL;
    case 5:
        call->params[0].value.kind = (wick_value_kind)77;
        return args->param_count ? "a bad kind" : NULL;
    case 6:
        call->params[0].value = wick_list(below(2) ? -1 : 2, NULL);
        return args->param_count ? "a bad list" : NULL;
    default: break;
    }
    const size_t index = below((size_t)call->input_count + args->output_count);
    return index < args->output_count
               ? spoil_tensor(&call->outputs[index], true)
               : spoil_tensor(&call->inputs[index - args->output_count], false);
}
