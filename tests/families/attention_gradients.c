/* attention_backward, against its formulas in long double. */
#include "families/family.h"

FAMILY_OPS("attention_backward");

enum {
    Q,
    K,
    V,
    MASK,
    SINKS,
    DIFFERENTIATED
};

/* Its tensors are [heads, length, dim], but for a mask of [queries, keys] and sinks of [heads]. */
typedef struct trial {
    wick_tensor grad, inputs[DIFFERENTIATED];
    int64_t length, window; /* it is causal if it has a window */
    long double *values[DIFFERENTIATED], *grads;
    long double *sums[DIFFERENTIATED], *sizes[DIFFERENTIATED]; /* of each gradient's terms */
} trial;

static const long double SCALE = 0.5L;

static long double dot(const long double *a, const long double *b, int64_t count, bool of_sizes) {
    long double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += of_sizes ? fabsl(a[i] * b[i]) : a[i] * b[i];
    return sum;
}

static void add_term(const trial *t, int input, int64_t index, long double term, long double size) {
    t->sums[input][index] += term;
    t->sizes[input][index] += fabsl(size);
}

/* Fills in a query's weights, and returns its sink's. */
static long double weigh(const trial *t, int64_t head, int64_t query, const long double *q,
                         const long double *k, long double *weights) {
    const int64_t *sizes = t->inputs[Q].shape, keys = t->inputs[K].shape[1];
    const long double sink = t->inputs[SINKS].dtype ? expl(t->values[SINKS][head]) : 0;
    long double total = sink;
    for (int64_t key = 0; key < t->length; key++) {
        const int64_t back = t->length - sizes[1] + query - key;
        const long double bias = t->inputs[MASK].dtype ? t->values[MASK][query * keys + key] : 0;
        const bool is_seen = !t->window || (back >= 0 && back < t->window);
        weights[key] =
            is_seen ? expl(SCALE * dot(q, k + key * sizes[2], sizes[2], false) + bias) : 0;
        total += weights[key];
    }
    for (int64_t key = 0; key < t->length && total > 0; key++)
        weights[key] /= total;
    return total > 0 ? sink / total : 0;
}

static void add_query(const trial *t, int64_t head, int64_t query, long double *weights) {
    const int64_t *sizes = t->inputs[Q].shape, *of_v = t->inputs[V].shape;
    const int64_t dim = sizes[2], keys = of_v[1], width = of_v[2], row = head * sizes[1] + query;
    const int64_t first = head / (sizes[0] / of_v[0]) * keys;
    const long double *q = t->values[Q] + row * dim, *k = t->values[K] + first * dim;
    const long double *grad = t->grads + row * width, *v = t->values[V] + first * width;
    const long double sink = weigh(t, head, query, q, k, weights);
    long double shift = 0, shift_size = 0;
    for (int64_t key = 0; key < t->length; key++) {
        shift += weights[key] * dot(grad, v + key * width, width, false);
        shift_size += weights[key] * dot(grad, v + key * width, width, true);
    }
    if (t->inputs[SINKS].dtype)
        add_term(t, SINKS, head, -sink * shift, sink * shift_size);
    for (int64_t key = 0; key < t->length; key++) {
        const long double pull = weights[key] * (dot(grad, v + key * width, width, false) - shift);
        const long double size =
            weights[key] * (dot(grad, v + key * width, width, true) + shift_size);
        if (t->inputs[MASK].dtype)
            add_term(t, MASK, query * keys + key, pull, size);
        for (int64_t i = 0; i < dim; i++) {
            add_term(t, Q, row * dim + i, SCALE * pull * k[key * dim + i], size * k[key * dim + i]);
            add_term(t, K, (first + key) * dim + i, SCALE * pull * q[i], size * q[i]);
        }
        for (int64_t i = 0; i < width; i++)
            add_term(t, V, (first + key) * width + i, weights[key] * grad[i],
                     weights[key] * grad[i]);
    }
}

static void check_gradients(trial *t, const wick_tensor *found) {
    const int64_t *sizes = t->inputs[Q].shape;
    const long double unit = t->grad.dtype == WICK_F64 ? 0x1p-53L : 0x1p-24L;
    long double *weights = scratch((size_t)t->length + 1, sizeof *weights);
    t->grads = values_of(t->grad);
    for (int i = 0; i < DIFFERENTIATED; i++) {
        t->values[i] = t->inputs[i].dtype ? values_of(t->inputs[i]) : NULL;
        t->sums[i] = scratch((size_t)count_of(found[i]) + 1, sizeof(long double));
        t->sizes[i] = scratch((size_t)count_of(found[i]) + 1, sizeof(long double));
    }
    for (int64_t row = 0; row < sizes[0] * sizes[1]; row++)
        add_query(t, row / sizes[1], row % sizes[1], weights);
    for (int i = 0; i < DIFFERENTIATED; i++)
        for (int64_t at = 0; at < count_of(found[i]); at++)
            check_close(found[i], at, t->sums[i][at], 128 * unit * t->sizes[i][at]);
}

/* The keys and values past the length are NaNs. */
static wick_tensor cache_of(wick_dtype dtype, shape sizes, int64_t length) {
    const wick_tensor x = strided_tensor(dtype, sizes);
    fill_uniform(x, -1, 1);
    for (int64_t i = 0; i < count_of(x); i++)
        if (i / x.shape[2] % x.shape[1] >= length)
            set_value(x, i, NAN);
    return x;
}

static void try_call(wick_dtype dtype, int64_t queries, int64_t keys, int64_t most_dim) {
    const int64_t key_heads = between(1, 3), heads = key_heads * between(1, 2);
    const int64_t dim = between(1, most_dim), width = between(1, most_dim);
    trial t = {random_input(dtype, SHAPE(heads, queries, width)),
               .length = PICK(keys, between(0, keys)),
               .window = PICK(0, 1000, between(1, keys + 1))};
    t.inputs[Q] = random_input(dtype, SHAPE(heads, queries, dim));
    t.inputs[K] = cache_of(dtype, SHAPE(key_heads, keys, dim), t.length);
    t.inputs[V] = cache_of(dtype, SHAPE(key_heads, keys, width), t.length);
    t.inputs[MASK] = between(0, 1) ? random_input(dtype, SHAPE(queries, keys)) : (wick_tensor){0};
    t.inputs[SINKS] = between(0, 1) ? random_input(dtype, SHAPE(heads)) : (wick_tensor){0};
    call asked = {"attention_backward", .inputs = {t.grad},
                  .params = {{"scale", wick_float((double)SCALE)},
                             {"causal", wick_int(t.window > 0)},
                             {t.window ? "window" : NULL, wick_int(t.window)}}};
    for (int i = 0; i < DIFFERENTIATED; i++) {
        const shape none = i == MASK ? SHAPE(0, 0, 0) : SHAPE(0);
        asked.inputs[1 + i] = t.inputs[i];
        asked.outputs[i] = strided_tensor(dtype, t.inputs[i].dtype ? shape_of(t.inputs[i]) : none);
    }
    asked.inputs[1 + DIFFERENTIATED] = TENSOR(WICK_I32, NO_AXES, t.length);
    run_every_way(&asked);
    check_gradients(&t, asked.outputs);
}

TEST(one_tile) {
    FOR_CASES(20) {
        try_call(random_dtype("attention_backward", 1u << WICK_F32), between(0, 20), between(0, 20),
                 9);
    }
}

TEST(a_side_is_longer_than_any_tile) {
    const wick_dtype dtype = random_dtype("attention_backward", 1u << WICK_F32);
    try_call(dtype, 2, 1030, 2);
    try_call(dtype, 1030, 2, 2);
}

TEST(every_dtype_in_several_tiles) {
    need_effort(25);
    FOR_CASES(12) {
        const int64_t long_side = between(257, 600), short_side = between(1, 140);
        const bool is_tall = between(0, 1);
        try_call(random_dtype("attention_backward", FLOATS), is_tall ? long_side : short_side,
                 is_tall ? short_side : long_side, 4);
    }
}
