/* The layouts and the data of a whole call's operands. */
#include <stdlib.h>

#include "tensors.h"

typedef enum data_style {
    WHOLE,  /* small integers, whose sums are exact in any order, so that no error is allowed */
    UNIT,   /* from -1 to 1 */
    OFFSET, /* far from zero beside their spread */
    WIDE,   /* from -8 to 8, with some infinities and NaNs; integers take every value */
    STYLES
} data_style;

/* Row-major; or with its axes in another order, with gaps, and backwards. */
static void choose_strides(wick_tensor *x, uint64_t *state) {
    int order[WICK_MAX_RANK] = {0};
    const uint64_t manner = next_random(state) % 4;
    for (int i = 0; i < x->rank; i++) {
        const int other = manner % 2 ? (int)(next_random(state) % (uint64_t)(i + 1)) : i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t step = 1;
    for (int i = x->rank; i-- > 0;) {
        const uint64_t oddity = manner == 3 ? next_random(state) % 4 : 0;
        step += oddity == 1;
        x->strides[order[i]] = oddity == 2 ? -step : step;
        step *= x->shape[order[i]];
    }
}

static wick_exact draw(wick_dtype dtype, data_style style, size_t count, uint64_t *state) {
    static const long double specials[] = {INFINITY, -INFINITY, NAN, -0.0L};
    const uint64_t bits = next_random(state);
    const long double unit = ldexpl((long double)(int64_t)bits, -63);
    if (!is_float(dtype))
        return (wick_exact){.u = style == WIDE ? bits : style == WHOLE ? bits % 3 : bits % 15 - 7};
    if (style == WIDE && next_random(state) % (count + 1) < 2)
        return (wick_exact){.f = specials[bits % 4]};
    return (wick_exact){.f = style == WHOLE    ? rintl(unit * 3)
                             : style == OFFSET ? 10 + unit
                             : style == WIDE   ? 8 * unit
                                               : unit};
}

static void fill(const wick_tensor *x, wick_range range, data_style style, uint64_t *state) {
    const size_t count = (size_t)wick_element_count(x);
    for (size_t i = 0; i < count; i++) {
        const wick_exact value = rounded(x->dtype, draw(x->dtype, style, count, state));
        store_element(x->dtype, element_at(x, i), confine(x->dtype, value, range, state));
    }
}

/* A kernel may skip the products that padding makes zero, so then 0 times infinity is not defined.
 */
static bool has_padded_sums(const wick_definition *definition) {
    for (int i = 0; definition->indexing && i < definition->fold_count; i++)
        if (definition->folds[i].shape == WICK_FOLD_SUM)
            return true;
    return false;
}

void make_operands(tensor_trial *t, unsigned style, uint64_t *state) {
    const int inputs = t->info.input_count;
    for (int i = 0; i < inputs + t->info.output_count; i++) {
        wick_tensor x = i < inputs ? t->call.inputs[i] : t->call.outputs[i - inputs];
        choose_strides(&x, state);
        t->operands[i] = x.dtype ? new_operand(x) : (operand){0};
        const bool is_finite = is_float(x.dtype) && has_padded_sums(t->definition);
        if (i < inputs && x.dtype)
            fill(&t->operands[i].view, t->ranges[i],
                 style % STYLES == WIDE && is_finite ? UNIT : style % STYLES, state);
    }
}

void free_operands(tensor_trial *t) {
    for (int i = 0; i < t->info.input_count + t->info.output_count; i++)
        free(t->operands[i].memory);
}

void fill_indices(const tensor_trial *t, int64_t limit, uint64_t *state) {
    for (int i = 0; i < t->info.input_count; i++) {
        const wick_tensor *x = &t->operands[i].view;
        const bool holds_indices = x->dtype && t->definition->indexing->index_inputs >> i & 1;
        for (size_t n = 0; holds_indices && n < (size_t)wick_element_count(x); n++) {
            const wick_value index = wick_uint(next_random(state) % (uint64_t)limit);
            store_element(x->dtype, element_at(x, n), exact_from_value(x->dtype, index));
        }
    }
}
