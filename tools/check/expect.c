/* Reading a trial's call, and noting what its outputs should be. */
#include <stdlib.h>
#include <string.h>

#include "tensors.h"

wick_value value_of(const tensor_trial *t, int param) {
    const wick_param_info info = describe_param(t->call.op, param);
    for (size_t i = 0; i < t->call.args.param_count; i++)
        if (strcmp(t->call.params[i].name, info.name) == 0)
            return t->call.params[i].value;
    return info.default_value;
}

ball param_ball(const tensor_trial *t, int param) {
    return (ball){exact_from_value(t->signature.param_dtypes[param], value_of(t, param)), 0};
}

int list_of(const tensor_trial *t, int param, int64_t entries[PHRASE_LIST]) {
    const wick_value value = value_of(t, param);
    if (value.kind != WICK_VALUE_LIST) {
        entries[0] = value.as.i;
        return value.kind != WICK_VALUE_DEFAULT;
    }
    memcpy(entries, value.as.pointer, (size_t)value.count * sizeof *entries);
    return value.count;
}

ball element_ball(const wick_tensor *x, const int64_t *coordinates) {
    int64_t offset = 0;
    for (int axis = 0; axis < x->rank; axis++)
        offset += coordinates[axis] * x->strides[axis];
    const char *element = (const char *)x->data + offset * (int64_t)wick_dtype_size(x->dtype);
    return (ball){load_element(x->dtype, element), 0};
}

void coordinates_of(size_t index, int rank, const int64_t *shape, int64_t *coordinates) {
    for (int axis = rank; axis-- > 0; index /= (size_t)shape[axis])
        coordinates[axis] = (int64_t)(index % (size_t)shape[axis]);
}

size_t row_at(size_t turn, size_t rows) {
    const size_t prime = 2147483647;
    return turn == 0 ? 0 : rows - 1 - (turn - 1) * prime % (rows - 1);
}

void expect(tensor_trial *t, int output, size_t index, ball value) {
    if (t->expected_count == t->capacity) {
        expectation *more = allocate(t->capacity = 2 * t->capacity + 64, sizeof *more);
        for (size_t i = 0; i < t->expected_count; i++)
            more[i] = t->expected[i];
        free(t->expected);
        t->expected = more;
    }
    t->expected[t->expected_count++] = (expectation){output, index, value};
}
