/* The default bound of a map's result. docs/checking.md gives the rules. */
#include "maps.h"

static const long double least_ordinary = 1e-6L, most_ordinary = 100;
static const long double least_moderate = 1e-3L, most_moderate = 1e3L;

static bool is_all_f64(const trial *t) {
    for (int i = 0; i < t->info.input_count + t->info.output_count; i++)
        if (is_float(t->signature.dtypes[i]) && t->signature.dtypes[i] != WICK_F64)
            return false;
    return true;
}

static long double tolerance(const trial *t) {
    return is_all_f64(t) ? 1e-13L : 1e-5L;
}

/* An input's size, or 0 if it is not a float. */
static long double size_of(const trial *t, const finding *f, int input) {
    return is_float(t->signature.dtypes[input]) ? fabsl(f->inputs[input].f) : 0;
}

/* That of the largest finite input, or 1 if that is more. */
static long double scale_of(const trial *t, const finding *f) {
    long double scale = 1;
    for (int i = 0; i < t->info.input_count; i++)
        scale = isfinite(size_of(t, f, i)) ? fmaxl(scale, size_of(t, f, i)) : scale;
    return scale;
}

static long double finite_size(long double x) {
    return isfinite(x) ? fabsl(x) : 0;
}

static long double result_of(const trial *t, const finding *f) {
    wick_exact outputs[WICK_MAX_OPERANDS];
    t->reference(&(wick_evaluation){f->inputs, f->params, outputs});
    return outputs[f->output].f;
}

static ball read_leaf(evaluator *e, const wick_node *node) {
    const finding *f = e->state;
    return (ball){(node->kind == WICK_NODE_PARAM ? f->params : f->inputs)[node->index], 0};
}

static as_written follow(const trial *t, const finding *f, const int *roots) {
    evaluator e = new_evaluator(t->definition, read_leaf, (void *)f);
    e.keeps_range = true;
    const ball value = evaluate(&e, roots[f->output]);
    const as_written found = {value, e.is_on_step};
    free_evaluator(&e);
    return found;
}

as_written follow_formula(const trial *t, const finding *f) {
    return follow(t, f, t->definition->roots);
}

long double relative_part(const trial *t, const finding *f) {
    return tolerance(t) * finite_size(f->wanted.f);
}

/* How far the exact result moves if each input and parameter does by 8 roundings. No formula can be
 * expected to do better. */
static long double sensitivity(const trial *t, const finding *f) {
    static const long double shifts[] = {1, -1, 0.73L, -0.73L, 0.51L, -0.51L, 0.29L, -0.29L};
    const long double epsilon = is_all_f64(t) ? 0x1p-52L : 0x1p-23L;
    long double total = 0;
    finding near = *f;
    for (int i = 0; i < t->info.input_count + t->info.param_count; i++) {
        wick_exact *x =
            i < t->info.input_count ? &near.inputs[i] : &near.params[i - t->info.input_count];
        const long double kept = x->f;
        long double most = 0;
        for (size_t n = 0; n < COUNT_OF(shifts) && finite_size(kept) > 0; n++) {
            x->f = kept * (1 + epsilon * shifts[n]);
            most = fmaxl(most, fabsl(result_of(t, &near) - f->wanted.f));
        }
        x->f = kept;
        total += 8 * most;
    }
    return total;
}

/* The largest result with one input moved near 1 or -1. */
static long double size_nearby(const trial *t, const finding *f, bool moves_any) {
    static const long double places[] = {0.7L, -0.7L, 1.9L, -1.9L};
    long double most = 0;
    for (int i = 0; i < t->info.input_count; i++) {
        const long double size = size_of(t, f, i);
        finding near = *f;
        if (!is_float(t->signature.dtypes[i]) ||
            !(moves_any || (size >= least_moderate && size <= most_moderate)))
            continue;
        for (size_t n = 0; n < COUNT_OF(places); n++) {
            near.inputs[i].f = fminl(t->ranges[i].highest, fmaxl(t->ranges[i].lowest, places[n]));
            most = fmaxl(most, finite_size(result_of(t, &near)));
        }
    }
    return most;
}

/* A radius, held to the tolerance's share of a size, plus the result's sensitivity. */
static long double within(const trial *t, const finding *f, long double radius, long double size) {
    const long double limit = tolerance(t) * size;
    return isinf(radius) ? 0 : radius <= limit ? radius : fminl(radius, limit + sensitivity(t, f));
}

long double rounding_part(const trial *t, const finding *f, ball formula) {
    const long double scale = scale_of(t, f);
    if (formula.radius <= tolerance(t) * scale)
        return formula.radius;
    return within(t, f, formula.radius, fmaxl(scale, size_nearby(t, f, false)));
}

long double absolute_part(const trial *t, const finding *f) {
    const bool underflows = fabsl(f->wanted.f) < (is_all_f64(t) ? 0x1p-1022L : 0x1p-126L);
    const int *tuned = t->definition->tuned_roots;
    const long double scale = scale_of(t, f);
    const long double own = tuned ? follow(t, f, tuned).value.radius : 0;
    return fmaxl(within(t, f, own, fminl(scale, size_nearby(t, f, true))),
                 tolerance(t) * fminl(scale, size_nearby(t, f, underflows)));
}

bool is_ordinary(const trial *t, const finding *f) {
    for (int i = 0; i < t->info.input_count; i++) {
        const long double size = size_of(t, f, i);
        if (size > most_ordinary || (size > 0 && size < least_ordinary))
            return false;
    }
    /* A gradient of 0 times a slope that overflows is NaN, and the op's author cannot help it. */
    const wick_dtype dtype = t->signature.dtypes[t->info.input_count + f->output];
    return !t->has_odd_params && !(t->info.forward && is_float(dtype) && isnan(f->got.f));
}
