#include "trial.h"

#include <float.h>

FAMILY_OPS("attention", "attention_with_lse", "paged_attention", "paged_attention_with_lse");

call call_of(const trial *t) {
    call asked = {
        t->lse.dtype ? "attention_with_lse" : "attention",
        .inputs = {t->q, t->k, t->v, t->mask, t->sinks, t->lengths}, .outputs = {t->out, t->lse},
        .params = {{"causal", wick_int(t->is_causal)}, {"softcap", wick_float(t->softcap)}}};
    wick_param *next = &asked.params[2];
    if (t->scale != 0)
        *next++ = (wick_param){"scale", wick_float(t->scale)};
    if (t->window != 0)
        *next++ = (wick_param){"window", wick_int(t->window)};
    if (t->may_round)
        *next = (wick_param){"precision", wick_dtype_value(WICK_BF16)};
    return asked;
}

/* The index of the start of a line, with axes of size 1 broadcast. */
static int64_t line_of(wick_tensor x, int64_t batch, int64_t head, int64_t line) {
    return ((batch % x.shape[0] * x.shape[1] + head % x.shape[1]) * x.shape[2] +
            line % x.shape[2]) *
           x.shape[3];
}

bool sees(const trial *t, int64_t batch, int64_t head, int64_t query, int64_t key) {
    const int64_t length = t->lengths.dtype ? (int64_t)value_at(t->lengths, batch) : t->k.shape[2];
    const int64_t back = length - t->q.shape[2] + query - key;
    if (key >= length || (t->is_causal && back < 0) || (t->window && back >= t->window))
        return false;
    return !t->mask.dtype ||
           value_at(t->mask, line_of(t->mask, batch, head, query) + key % t->mask.shape[3]) !=
               (t->mask.dtype == WICK_BOOL ? 0 : -INFINITY);
}

typedef struct definition {
    const trial *t;
    long double *q, *k, *v, *mask, *weights;
} definition;

/* Leaves a row's softmax in `weights`, and returns the greatest size that a score's terms have. */
static long double weigh_row(const definition *o, int64_t batch, int64_t head, int64_t query,
                             long double *lse) {
    const trial *t = o->t;
    const int64_t keys = t->k.shape[2], dim = t->q.shape[3];
    const int64_t key_head = head / (t->q.shape[1] / t->k.shape[1]);
    const long double scale = t->scale != 0 ? t->scale : dim ? 1 / sqrtl(dim) : 1;
    const long double *q = o->q + line_of(t->q, batch, head, query);
    const long double sink = t->sinks.dtype ? value_at(t->sinks, head) : -INFINITY;
    long double peak = sink, greatest = isfinite(sink) ? fabsl(sink) : 0;
    for (int64_t key = 0; key < keys; key++) {
        o->weights[key] = -INFINITY;
        if (!sees(t, batch, head, query, key))
            continue;
        const long double *k = o->k + line_of(t->k, batch, key_head, key);
        long double score = 0, size = 0, bias = 0;
        for (int64_t i = 0; i < dim; i++) {
            score += scale * q[i] * k[i];
            size += fabsl(scale * q[i] * k[i]);
        }
        if (t->softcap > 0)
            score = t->softcap * tanhl(score / t->softcap);
        if (t->mask.dtype && t->mask.dtype != WICK_BOOL)
            bias = o->mask[line_of(t->mask, batch, head, query) + key % t->mask.shape[3]];
        o->weights[key] = score + bias;
        peak = fmaxl(peak, score + bias);
        greatest = fmaxl(greatest, size + fabsl(bias));
    }
    long double total = isfinite(sink) ? expl(sink - peak) : 0;
    for (int64_t key = 0; key < keys; key++)
        total += o->weights[key] = peak == -INFINITY ? 0 : expl(o->weights[key] - peak);
    for (int64_t key = 0; key < keys && total > 0; key++)
        o->weights[key] /= total;
    *lse = peak + logl(total);
    return greatest;
}

/* The bound of docs/attention.md, as a share of the sum of the terms' sizes. */
static long double relative_bound(const trial *t, long double greatest) {
    const long double unit = t->q.dtype == WICK_F64 ? DBL_EPSILON / 2 : FLT_EPSILON / 2;
    const long double keys = t->k.shape[2];
    const long double roundings =
        (tested.target == WICK_TARGET_CUDA ? keys : fminl(keys, 512)) + keys / 4;
    const bool splits_weights = tested.target == WICK_TARGET_CUDA && is_in(t->q.dtype, HALVES);
    const long double bound = unit * (2 * (t->q.shape[3] + 12) * greatest + roundings + 64);
    return t->may_round ? 2 * bound + 0x1p-8L : bound + (splits_weights ? 0x1p-16L : 0);
}

void check_trial(const trial *t) {
    const int64_t keys = t->k.shape[2], *sizes = t->out.shape;
    const definition o = {t,
                          values_of(t->q),
                          values_of(t->k),
                          values_of(t->v),
                          t->mask.dtype ? values_of(t->mask) : NULL,
                          scratch((size_t)keys + 1, sizeof(long double))};
    for (int64_t row = 0; row < sizes[0] * sizes[1] * sizes[2]; row++) {
        const int64_t batch = row / sizes[2] / sizes[1], head = row / sizes[2] % sizes[1];
        long double lse;
        const long double bound =
            relative_bound(t, weigh_row(&o, batch, head, row % sizes[2], &lse));
        if (t->lse.dtype)
            check_close(t->lse, row, lse, isfinite(lse) ? bound : 0);
        const int64_t key_head = head / (sizes[1] / t->v.shape[1]);
        const long double *v = o.v + (keys ? line_of(t->v, batch, key_head, 0) : 0);
        for (int64_t i = 0; i < sizes[3]; i++) {
            long double sum = 0, size = 0;
            for (int64_t key = 0; key < keys; key++) {
                if (o.weights[key] == 0)
                    continue;
                sum += o.weights[key] * v[key * sizes[3] + i];
                size += o.weights[key] * fabsl(v[key * sizes[3] + i]);
            }
            check_close(t->out, row * sizes[3] + i, sum, bound * size);
        }
    }
}

static wick_tensor filled(wick_dtype dtype, shape sizes, bool is_dense) {
    const wick_tensor x = is_dense ? dense_tensor(dtype, sizes) : random_input(dtype, sizes);
    fill_uniform(x, -1, 1);
    return x;
}

trial make_trial(geometry g, wick_dtype dtype, wick_dtype cached, bool is_dense) {
    const shape result = SHAPE(g.batch, g.key_heads * g.group, g.queries, g.value_dim);
    return (trial){
        .q = filled(dtype, SHAPE(g.batch, g.key_heads * g.group, g.queries, g.dim), is_dense),
        .k = filled(cached, SHAPE(g.batch, g.key_heads, g.keys, g.dim), is_dense),
        .v = filled(cached, SHAPE(g.batch, g.key_heads, g.keys, g.value_dim), is_dense),
        .out = is_dense ? dense_tensor(dtype, result) : strided_tensor(dtype, result)};
}

/* Forbids keys at random, or all those outside a band, so that whole tiles and rows are masked. */
static wick_tensor random_mask(const trial *t, wick_dtype dtype) {
    shape sizes = shape_of(t->out);
    sizes.sizes[3] = t->k.shape[2];
    for (int axis = 0; axis < 4; axis++)
        sizes.sizes[axis] = between(0, axis + 1) ? sizes.sizes[axis] : 1;
    const wick_tensor mask =
        between(0, 1) ? dense_tensor(dtype, sizes) : strided_tensor(dtype, sizes);
    const int64_t keys = sizes.sizes[3], start = between(0, keys), band = PICK(0, 3, 40);
    fill_uniform(mask, dtype == WICK_BOOL ? 1 : -3, dtype == WICK_BOOL ? 1 : 3);
    for (int64_t i = 0; i < count_of(mask); i++) {
        const int64_t distance = i % keys - start + i / keys % sizes.sizes[2];
        if (band ? distance < 0 || distance > band : between(0, 2) == 0)
            set_value(mask, i, dtype == WICK_BOOL ? 0 : -INFINITY);
    }
    return mask;
}

/* Leaves a precision of bf16 nothing to round but the weights. */
static void keep_bf16_digits(wick_tensor x) {
    for (int64_t i = 0; x.dtype != WICK_BF16 && i < count_of(x); i++)
        set_value(x, i, roundl(value_at(x, i) * 256) / 256);
}

trial draw_trial(geometry g) {
    const wick_dtype dtype = random_dtype("attention", FLOATS);
    const wick_dtype cached =
        dtype == WICK_F32 ? random_dtype("attention", HALVES | 1 << WICK_F32) : dtype;
    trial t = make_trial(g, dtype, cached, between(0, 1));
    t.is_causal = between(0, 1);
    t.scale = (double)PICK(0, 0, 2, -8, 16) / 8;
    t.softcap = (double)PICK(0, 0, 0, 1, 60) / 2;
    if (between(0, 1))
        t.mask = random_mask(&t, between(0, 1) ? WICK_BOOL : dtype);
    t.may_round = dtype != WICK_F64 && between(0, 2) == 0;
    if (t.may_round) {
        keep_bf16_digits(t.q);
        keep_bf16_digits(t.k);
        keep_bf16_digits(t.v);
    }
    return t;
}

int64_t random_dim(void) {
    return between(0, 1) ? PICK(8, 16, 32, 64) : between(1, 40);
}

void run_trial(const call *asked) {
    (tested.target == WICK_TARGET_CUDA ? run_call : run_every_way)(asked);
}
