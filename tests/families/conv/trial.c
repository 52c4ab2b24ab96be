/* Drawing convolutions, and working them out by plain loops. */
#include "trial.h"

#include <float.h>

static const dtype_set floats = 1 << WICK_F16 | 1 << WICK_BF16 | 1 << WICK_F32 | 1 << WICK_F64;

static const dtype_set bytes = 1 << WICK_U8 | 1 << WICK_I8;

static const char *name_of(const geometry *g) {
    static const char *const names[2][2] = {{"conv1d", "conv2d"},
                                            {"conv_transpose1d", "conv_transpose2d"}};
    return names[g->is_transposed][g->rank - 1];
}

static int64_t output_size(const geometry *g, const extent *e) {
    const int64_t reach = e->dilation * (e->taps - 1) + 1, padding = e->before + e->after;
    if (g->is_transposed)
        return (e->size - 1) * e->stride + reach - padding + e->extra;
    return e->size + padding < reach ? 0 : (e->size + padding - reach) / e->stride + 1;
}

void draw_axes(geometry *g, int64_t largest) {
    for (int i = 0; i < g->rank; i++) {
        extent *e = &g->axes[i];
        do {
            *e = (extent){between(1, largest),
                          PICK(1, 1, 2, 3, 3, 3, 4, 5, 7),
                          PICK(1, 1, 1, 2, 2, 3, 5),
                          PICK(1, 1, 1, 1, 2, 3, 6),
                          PICK(0, 0, 1, 1, 2, 9),
                          PICK(0, 0, 1, 1, 3),
                          0};
            e->extra = g->is_transposed ? between(0, e->stride - 1) : 0;
        } while (output_size(g, e) < 1 || output_size(g, e) > 2 * largest + 8);
    }
}

/* Bytes take every value, and integer sums stay far from overflowing. */
wick_tensor filled(wick_tensor x) {
    if (is_in(x.dtype, bytes))
        fill_any(x);
    else
        fill_uniform(x, x.dtype == WICK_I32 ? -1e6 : -1, x.dtype == WICK_I32 ? 1e6 : 1);
    return x;
}

wick_tensor image_tensor(wick_dtype dtype, shape sizes, layout how, int rank) {
    arrangement order = row_major();
    const int channel = sizes.rank - rank - 1;
    for (int i = channel; how == CHANNELS_LAST && i < sizes.rank; i++)
        order.order[i] = i + 1 < sizes.rank ? i + 1 : channel;
    return filled(how == ANY_STRIDES ? strided_tensor(dtype, sizes)
                                     : arranged_tensor(dtype, sizes, order));
}

static void add_list(trial *t, const char *name, int count, const int64_t *values) {
    int64_t *kept = memcpy(scratch(4, sizeof *kept), values, (size_t)count * sizeof *kept);
    t->call.params[t->params++] = (wick_param){name, wick_list(count, kept)};
}

static void add_params(trial *t) {
    const geometry *g = &t->is;
    const extent *a = &g->axes[0], *b = &g->axes[1];
    add_list(t, "stride", g->rank, (const int64_t[]){a->stride, b->stride});
    add_list(t, "dilation", g->rank, (const int64_t[]){a->dilation, b->dilation});
    add_list(t, "padding", 2 * g->rank,
             (const int64_t[]){a->before, a->after, b->before, b->after});
    if (g->is_transposed)
        add_list(t, "output_padding", g->rank, (const int64_t[]){a->extra, b->extra});
    t->call.params[t->params++] = (wick_param){"groups", wick_int(g->groups)};
    if (g->rank == 2)
        t->call.params[t->params++] = (wick_param){"winograd", wick_int(0)};
}

trial make_trial(geometry g, wick_dtype dtype, wick_dtype weights, layout x, layout out) {
    shape from = {g.images > 0, {g.images}}, to = from;
    shape weight = g.is_transposed ? SHAPE(g.groups * g.channels, g.filters)
                                   : SHAPE(g.groups * g.filters, g.channels);
    from.sizes[from.rank++] = g.groups * g.channels;
    to.sizes[to.rank++] = g.groups * g.filters;
    for (int i = 0; i < g.rank; i++) {
        g.axes[i].stride += g.axes[i].stride == 0;
        g.axes[i].dilation += g.axes[i].dilation == 0;
        from.sizes[from.rank++] = g.axes[i].size;
        weight.sizes[weight.rank++] = g.axes[i].taps;
        to.sizes[to.rank++] = output_size(&g, &g.axes[i]);
    }
    trial t = {g, {.op = name_of(&g)}, 0};
    t.call.inputs[0] =
        x == ANY_STRIDES ? random_input(dtype, from) : image_tensor(dtype, from, x, g.rank);
    t.call.inputs[1] =
        x == ANY_STRIDES ? random_input(weights, weight) : image_tensor(weights, weight, x, g.rank);
    const wick_dtype result = is_in(dtype, bytes) ? WICK_I32 : dtype;
    t.call.inputs[2] = filled(random_input(result, SHAPE(g.groups * g.filters)));
    t.call.outputs[0] = image_tensor(result, to, out, g.rank);
    add_params(&t);
    return t;
}

/* The CUDA emulator takes seconds to compile each kernel, so unless asked it keeps to a few. */
wick_dtype draw_dtype(const geometry *g, dtype_set dtypes) {
    const bool is_brief = tested.target == WICK_TARGET_CUDA && effort < 100;
    if (is_brief)
        dtypes &= g->rank == 2 && !g->is_transposed ? 1 << WICK_F32 | 1 << WICK_F16 | 1 << WICK_I8
                                                    : 1 << WICK_F32;
    return random_dtype(name_of(g), dtypes);
}

trial draw_trial(geometry g, layout x, layout out) {
    const wick_dtype dtype = between(0, 2) ? draw_dtype(&g, floats | bytes) : WICK_F32;
    const bool mixes = dtype == WICK_F32 && between(0, 1);
    const wick_dtype weights = mixes                 ? draw_dtype(&g, floats & ~(1u << WICK_F64))
                               : is_in(dtype, bytes) ? draw_dtype(&g, bytes)
                                                     : dtype;
    trial t = make_trial(g, dtype, weights, x, out);
    if (between(0, 3) == 0)
        t.call.inputs[2] = (wick_tensor){0};
    t.call.packs = between(0, 1);
    return t;
}

/* A transposed convolution is the same loops, with the images' parts exchanged. */
typedef struct pairing {
    const geometry *g;
    extent axes[2];
    int64_t sparse[2], dense[2]; /* the sizes of the image that is stepped through, and the other */
    const long double *x, *w;
    expectation found;
} pairing;

static void add_plane(const pairing *p, int64_t from, int64_t weight, int64_t to) {
    const extent *a = &p->axes[0], *b = &p->axes[1];
    for (int64_t tap = 0; tap < a->taps * b->taps; tap++) {
        for (int64_t i = 0; i < p->dense[0]; i++) {
            const int64_t u = i * a->stride + tap / b->taps * a->dilation - a->before;
            const int64_t shift = tap % b->taps * b->dilation - b->before;
            for (int64_t j = 0; u >= 0 && u < p->sparse[0] && j < p->dense[1]; j++) {
                const int64_t v = j * b->stride + shift;
                if (v < 0 || v >= p->sparse[1])
                    continue;
                const int64_t sparse = u * p->sparse[1] + v, dense = i * p->dense[1] + j;
                const int64_t at = to + (p->g->is_transposed ? sparse : dense);
                const long double term =
                    p->x[from + (p->g->is_transposed ? dense : sparse)] * p->w[weight + tap];
                p->found.values[at] += term;
                p->found.magnitudes[at] += fabsl(term);
            }
        }
    }
}

expectation expect(const trial *t) {
    const geometry *g = &t->is;
    const wick_tensor *inputs = t->call.inputs, out = t->call.outputs[0];
    const extent single = {1, 1, 1, 1, 0, 0, 0};
    pairing p = {g,
                 {g->rank == 2 ? g->axes[0] : single, g->axes[g->rank - 1]},
                 .x = values_of(inputs[0]),
                 .w = values_of(inputs[1])};
    int64_t from = 1, to = 1, taps = 1;
    for (int i = 0; i < 2; i++) {
        const int64_t size = p.axes[i].size, result = output_size(g, &p.axes[i]);
        p.sparse[i] = g->is_transposed ? result : size;
        p.dense[i] = g->is_transposed ? size : result;
        from *= size, to *= result, taps *= p.axes[i].taps;
    }
    p.found = (expectation){
        scratch((size_t)count_of(out), sizeof(long double)),
        scratch((size_t)count_of(out), sizeof(long double)),
        out.dtype == WICK_I32 ? 0 : (out.dtype == WICK_F64 ? DBL_EPSILON : FLT_EPSILON) / 2,
        taps * g->channels + 1};
    for (int64_t plane = 0; plane * to < count_of(out); plane++) {
        const int64_t filter = plane % (g->groups * g->filters), group = filter / g->filters;
        const long double bias = inputs[2].dtype ? value_at(inputs[2], filter) : 0;
        for (int64_t i = plane * to; i < (plane + 1) * to; i++)
            p.found.values[i] = bias, p.found.magnitudes[i] = fabsl(bias);
        for (int64_t c = 0; c < g->channels; c++) {
            const int64_t weight =
                g->is_transposed ? (group * g->channels + c) * g->filters + filter % g->filters
                                 : filter * g->channels + c;
            add_plane(&p, (plane / g->filters * g->channels + c) * from, weight * taps, plane * to);
        }
    }
    return p.found;
}

void check_trial(const trial *t) {
    const expectation e = expect(t);
    run_every_way(&t->call);
    for (int64_t i = 0; i < count_of(t->call.outputs[0]); i++)
        check_close(t->call.outputs[0], i, e.values[i], e.terms * e.unit * e.magnitudes[i]);
}
