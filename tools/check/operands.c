/* The layouts and the data of a whole call's operands. */
#include <stdlib.h>

#include "tensors.h"

typedef enum data_style {
    WHOLE,     /* small integers, whose sums are exact in any order, so that no error is allowed */
    UNIT,      /* from -1 to 1 */
    OFFSET,    /* far from zero beside their spread */
    WIDE,      /* from -8 to 8; integers take every value */
    POSITIVE,  /* from 0 to 4, for roots and logarithms */
    NEGATIVE,  /* from -100 to 0 */
    LARGE,     /* of one size in each input */
    TINY,      /* likewise */
    SCATTERED, /* each of a size of its own */
    MARKED,    /* half are near the formula's constants */
    FACTORS    /* near 1 or -1, so that a long product stays in range */
} data_style;

static const data_style styles[STYLE_COUNT] = {WHOLE,  UNIT, OFFSET, WIDE,      LARGE,   POSITIVE,
                                               MARKED, TINY, WHOLE,  SCATTERED, NEGATIVE};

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

/* An exponent up to the top of a dtype's range, but mostly one whose square is in range too. */
static int draw_power(wick_dtype dtype, uint64_t *state) {
    const uint64_t bits = next_random(state), top = 1u << (float_format(dtype).exponent_bits - 1);
    const uint64_t limit = bits >> 62 == 0 || top < 56 ? top - 1 : 56;
    return (int)(limit - bits % (limit - limit / 8));
}

static wick_exact draw(wick_dtype dtype, data_style style, int power, uint64_t *state) {
    const uint64_t bits = next_random(state);
    const long double unit = ldexpl((long double)(int64_t)bits, -63);
    if (!is_float(dtype))
        return (wick_exact){.u = style == WIDE || style == LARGE ? bits
                                 : style == SCATTERED            ? bits >> bits % 64
                                 : style == WHOLE                ? bits % 3
                                                                 : bits % 15 - 7};
    switch (style) {
    case WHOLE: return (wick_exact){.f = rintl(unit * 3)};
    case OFFSET: return (wick_exact){.f = 10 + unit};
    case WIDE: return (wick_exact){.f = 8 * unit};
    case POSITIVE: return (wick_exact){.f = 2 + 2 * unit};
    case NEGATIVE: return (wick_exact){.f = 50 * unit - 50};
    case LARGE: return (wick_exact){.f = ldexpl(unit, power)};
    case TINY: return (wick_exact){.f = ldexpl(unit, -power)};
    case SCATTERED: return (wick_exact){.f = ldexpl(unit, power * ((int)(bits % 65) - 32) / 96)};
    case FACTORS: return (wick_exact){.f = (bits & 1 ? -1 : 1) * exp2l(unit / 64)};
    default: return (wick_exact){.f = unit};
    }
}

static bool has_fold(const wick_definition *definition, wick_fold_shape shape) {
    for (int i = 0; i < definition->fold_count; i++)
        if (definition->folds[i].shape == shape)
            return true;
    return false;
}

/* An indexed sum gets no infinities, since a kernel may skip the products that padding makes 0. */
static void fill(const tensor_trial *t, int input, data_style style, uint64_t *state) {
    static const long double specials[] = {INFINITY, -INFINITY, NAN, -0.0L};
    const wick_definition *definition = t->definition;
    const wick_tensor *x = &t->operands[input].view;
    const size_t count = (size_t)wick_element_count(x);
    const bool has_specials = is_float(x->dtype) && style == WIDE &&
                              !(definition->indexing && has_fold(definition, WICK_FOLD_SUM));
    if (is_float(x->dtype) && has_fold(definition, WICK_FOLD_PRODUCT))
        style = FACTORS;
    else if (style == SCATTERED && multiplies_totals(definition))
        style = UNIT;
    const int power = is_float(x->dtype) ? draw_power(x->dtype, state) : 0;
    for (size_t i = 0; i < count; i++) {
        wick_exact value = rounded(x->dtype, draw(x->dtype, style, power, state));
        if (style == MARKED && definition->landmark_count > 0 && next_random(state) % 2) {
            const wick_exact marked = near_landmark(definition, x->dtype, state);
            value = isinf(marked.f) ? value : marked;
        }
        if (has_specials && next_random(state) % (count + 1) < 2)
            value.f = specials[next_random(state) % 4];
        store_element(x->dtype, element_at(x, i),
                      confine(x->dtype, value, t->ranges[input], state));
    }
}

void make_operands(tensor_trial *t, unsigned turn, uint64_t *state) {
    const int inputs = t->info.input_count;
    for (int i = 0; i < inputs + t->info.output_count; i++) {
        wick_tensor x = i < inputs ? t->call.inputs[i] : t->call.outputs[i - inputs];
        choose_strides(&x, state);
        t->operands[i] = x.dtype ? new_operand(x) : (operand){0};
        if (i < inputs && x.dtype)
            fill(t, i, styles[turn % STYLE_COUNT], state);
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
