/* Running a map's trial contiguously, and in other layouts. */
#include <stdlib.h>
#include <string.h>

#include "maps.h"

enum {
    LONGEST_TAIL = 520 /* past two steps of the widest kernel */
};

static int operand_count(const trial *t) {
    return t->info.input_count + t->info.output_count;
}

/* Complains if it fails. */
static bool run_trial(const trial *t, const runner *where, const operand *operands) {
    const wick_args args = {.size = sizeof args,
                            .input_count = (size_t)t->info.input_count,
                            .output_count = (size_t)t->info.output_count,
                            .params = t->named,
                            .param_count = (size_t)t->info.param_count};
    return succeeded(run_operands(where, t->op, &args, operands, false));
}

bool run_contiguous(const trial *t, const runner *where, char *const *arrays, size_t count) {
    operand operands[WICK_MAX_OPERANDS] = {0};
    for (int i = 0; i < operand_count(t); i++) {
        const wick_dtype dtype = t->signature.dtypes[i];
        operands[i] = (operand){arrays[i], count * wick_dtype_size(dtype),
                                wick_vector(arrays[i], dtype, (int64_t)count)};
    }
    return run_trial(t, where, operands);
}

/* A matrix, with the strides of its first input, its other inputs, and its outputs. */
typedef struct layout {
    const char *name;
    int64_t rows, columns, first[2], others[2], outputs[2];
} layout;

static const layout layouts[] = {
    {"padded rows", 5, 77, {80, 1}, {96, 1}, {83, 1}},
    {"every second element", 3, 150, {300, 2}, {150, 1}, {450, 3}},
    {"reversed", 2, 300, {-300, -1}, {300, 1}, {300, 1}},
    {"transposed", 70, 67, {1, 70}, {67, 1}, {67, 1}},
    {"a broadcast row", 4, 290, {0, 1}, {290, 1}, {290, 1}},
    {"a broadcast column", 4, 290, {290, 1}, {1, 0}, {290, 1}},
    {"a broadcast scalar", 1, 600, {0, 0}, {600, 1}, {600, 1}},
    {"rows of 3", 200, 3, {4, 1}, {0, 1}, {3, 1}},
};

static operand make_operand(const layout *shape, wick_dtype dtype, const int64_t *strides) {
    wick_tensor x = wick_view(NULL, dtype, 2, (int64_t[]){shape->rows, shape->columns});
    memcpy(x.strides, strides, 2 * sizeof *strides);
    return new_operand(x);
}

/* Whether an output holds `dense` in its view, and filler elsewhere. It is left all filler. */
static bool holds_only(const operand *x, const char *dense, size_t count) {
    const wick_dtype dtype = x->view.dtype;
    const size_t size = wick_dtype_size(dtype);
    bool is_same = true;
    for (size_t n = 0; n < count; n++) {
        const char *element = element_at(&x->view, n);
        is_same &= memcmp(element, dense + n * size, size) == 0 ||
                   (is_float(dtype) && isnan(load_element(dtype, element).f) &&
                    isnan(load_element(dtype, dense + n * size).f));
    }
    return clear_operand(x) && is_same;
}

/* The contiguous call is longer, so that it takes whole vectors where the layout has a tail. */
static bool try_layout(const trial *t, const runner *where, const layout *shape) {
    const size_t count = (size_t)(shape->rows * shape->columns), padded = count + LONGEST_TAIL;
    const int inputs = t->info.input_count, all = operand_count(t);
    operand operands[WICK_MAX_OPERANDS] = {0};
    char *dense[WICK_MAX_OPERANDS] = {0};
    for (int i = 0; i < all; i++) {
        const size_t size = wick_dtype_size(t->signature.dtypes[i]);
        operands[i] = make_operand(shape, t->signature.dtypes[i],
                                   i >= inputs ? shape->outputs
                                   : i         ? shape->others
                                               : shape->first);
        dense[i] = allocate(padded, size);
        if (i >= inputs)
            continue;
        for (size_t n = 0; n < count; n++)
            memcpy(element_at(&operands[i].view, n),
                   t->inputs[i] + (n * 7 + count) % t->count * size, size);
        for (size_t n = 0; n < padded; n++)
            memcpy(dense[i] + n * size, element_at(&operands[i].view, n % count), size);
    }
    bool is_same = run_contiguous(t, where, dense, padded) && run_trial(t, where, operands);
    for (int i = 0; i < all; i++) {
        is_same = is_same && (i < inputs || holds_only(&operands[i], dense[i], count));
        free(operands[i].memory);
        free(dense[i]);
    }
    return is_same;
}

bool check_layouts(const trial *t, const runner *where, const char **culprit) {
    *culprit = "a tail";
    for (int64_t length = 1; length <= LONGEST_TAIL; length += length < 17 ? 1 : length / 8 | 1)
        if (!try_layout(t, where, &(layout){NULL, 1, length, {0, 1}, {0, 1}, {0, 1}}))
            return false;
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        *culprit = layouts[i].name;
        if (!try_layout(t, where, &layouts[i]))
            return false;
    }
    return true;
}
