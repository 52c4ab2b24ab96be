/* Judging results against an op's definition in long double. docs/checking.md gives the rules. */
#include <string.h>

#include "maps.h"

static const long double default_f32 = 1e-5L, default_f64 = 1e-13L;
static const long double least_ordinary = 1e-6L, most_ordinary = 100;
static const long double reference_ulps = 0x1p-9L; /* long double is only 11 bits better than f64 */

enum {
    NUDGE = 4 /* ULPs: as much as a library function may be off */
};

static void load_inputs(const trial *t, size_t sample, wick_exact *inputs) {
    for (int i = 0; i < t->info.input_count; i++) {
        const wick_dtype dtype = t->signature.dtypes[i];
        inputs[i] = load_element(dtype, t->inputs[i] + sample * wick_dtype_size(dtype));
    }
}

wick_exact *evaluate_all(const trial *t) {
    const size_t outputs = (size_t)t->info.output_count;
    wick_exact *wanted = allocate(t->count * outputs, sizeof *wanted), inputs[WICK_MAX_OPERANDS];
    for (size_t sample = 0; sample < t->count; sample++) {
        load_inputs(t, sample, inputs);
        t->reference(&(wick_evaluation){
            .inputs = inputs, .params = t->params, .outputs = wanted + sample * outputs});
    }
    return wanted;
}

/* The default bound, which grows with the inputs so that honest cancellation passes. */
static long double default_bound(const trial *t, const finding *f, long double wanted) {
    long double scale = 1, tolerance = default_f64;
    for (int i = 0; i < t->info.input_count + t->info.output_count; i++) {
        const wick_dtype dtype = t->signature.dtypes[i];
        if (is_float(dtype) && dtype != WICK_F64)
            tolerance = default_f32;
        if (is_float(dtype) && i < t->info.input_count && isfinite(f->inputs[i].f))
            scale = fmaxl(scale, fabsl(f->inputs[i].f));
    }
    return tolerance * (scale + (isfinite(wanted) ? fabsl(wanted) : 0));
}

error measure_error(const wick_signature_info *signature, wick_dtype dtype, wick_exact result,
                    wick_exact wanted, long double allowed, bool minds_zero_sign) {
    static const error none = {0, 0}, wrong = {INFINITY, INFINITY};
    const double declared = signature->ulp;
    if (!is_float(dtype))
        return result.u == rounded(dtype, wanted).u ? none : wrong;
    if (isnan(result.f) || isnan(wanted.f))
        return isnan(result.f) && isnan(wanted.f) ? none : wrong;
    const wick_float_format format = float_format(dtype);
    /* An infinity stands one step past the largest number, so that overflow is judged like
     * rounding. */
    const long double top = format.finite_only ? wick_float_round(INFINITY, format)
                                               : ldexpl(1, 1 << (format.exponent_bits - 1));
    const long double got = fminl(top, fmaxl(-top, result.f)),
                      want = fminl(top, fmaxl(-top, wanted.f));
    if (minds_zero_sign && declared >= 0 && declared <= 0.5 && got == 0 && want == 0)
        return !signbit(got) == !signbit(want) ? none : wrong;
    const long double gap = fabsl(got - want), ulp = ldexpl(1, wick_last_place(want, format));
    const long double bound = declared >= 0 ? (declared + reference_ulps) * ulp : allowed + ulp;
    return (error){(double)(gap / ulp), (double)(gap / fmaxl(bound, signature->absolute))};
}

element_text format_wanted(wick_dtype dtype, wick_exact wanted) {
    return format_element(is_float(dtype) && dtype != WICK_F64 ? WICK_F32 : dtype, wanted);
}

/* Sets how far a finding's result is from `wanted`. */
static void measure(const trial *t, finding *f, wick_exact wanted) {
    const wick_dtype dtype = t->signature.dtypes[t->info.input_count + f->output];
    const error found =
        measure_error(&t->signature, dtype, f->got, wanted, default_bound(t, f, wanted.f), true);
    f->wanted = wanted;
    f->share = found.share;
    f->ulps = found.ulps;
}

static bool is_ordinary(const trial *t, const finding *f) {
    for (int i = 0; i < t->info.input_count; i++) {
        const long double size = is_float(t->signature.dtypes[i]) ? fabsl(f->inputs[i].f) : 0;
        if (size > most_ordinary || (size > 0 && size < least_ordinary))
            return false;
    }
    return true;
}

/* Looks again at a result that is past its bound, with every step rounded as a kernel must round
 * it. Returns whether that accounts for it. */
static bool excuse(const trial *t, const finding *f, verdict *result) {
    wick_exact outputs[WICK_MAX_OPERANDS];
    wick_evaluation exact = {.inputs = f->inputs, .params = t->params, .outputs = outputs};
    const wick_evaluation fresh = exact;
    const bool is_declared = t->signature.ulp >= 0;
    bool is_on_step = false, follows_formula = false;
    t->reference(&exact);
    for (int nudge = -NUDGE; nudge <= NUDGE && !is_declared; nudge++) {
        wick_evaluation stepwise = fresh;
        finding again = *f;
        stepwise.stepwise = true;
        stepwise.nudge = nudge;
        t->reference(&stepwise);
        measure(t, &again, outputs[f->output]);
        is_on_step |= stepwise.path != exact.path;
        follows_formula |= again.share <= 1;
    }
    /* A gradient of 0 times a slope that overflows is NaN, and the op's author cannot help it. */
    const wick_dtype dtype = t->signature.dtypes[t->info.input_count + f->output];
    const bool is_extreme =
        !is_ordinary(t, f) || (t->info.forward && is_float(dtype) && isnan(f->got.f));
    if (follows_formula && is_extreme && !is_on_step) {
        result->extreme = result->extremes++ ? result->extreme : *f;
        return true;
    }
    result->on_steps += follows_formula && is_on_step;
    return follows_formula && is_on_step;
}

void judge(const trial *t, wick_target target, char *const *outputs, const wick_exact *wanted,
           verdict *result) {
    finding f = {.target = target};
    memcpy(f.params, t->params, sizeof f.params);
    for (size_t sample = 0; sample < t->count; sample++) {
        load_inputs(t, sample, f.inputs);
        for (f.output = 0; f.output < t->info.output_count; f.output++) {
            const wick_dtype dtype = t->signature.dtypes[t->info.input_count + f.output];
            f.got = load_element(dtype, outputs[f.output] + sample * wick_dtype_size(dtype));
            measure(t, &f, *wanted++);
            if (f.share > result->worst.share && (f.share <= 1 || !excuse(t, &f, result)))
                result->worst = f;
        }
    }
}
