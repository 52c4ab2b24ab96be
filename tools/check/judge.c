/* Judging results against an op's definition in long double. docs/checking.md gives the rules. */
#include <string.h>

#include "maps.h"

static const long double reference_ulps = 0x1p-9L; /* long double is only 11 bits better than f64 */

enum {
    SURVEYED = 7 /* one result in this many has its bound worked out, whether it needs it or not */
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

error measure_error(const wick_signature_info *signature, wick_dtype dtype, wick_exact result,
                    wick_exact wanted, long double allowed, bool minds_zero_sign) {
    static const error none = {0, 0, false}, wrong = {INFINITY, INFINITY, false};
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
    const long double bound = fmaxl(
        declared >= 0 ? (declared + reference_ulps) * ulp : allowed + ulp, signature->absolute);
    const bool is_normal = fabsl(want) >= ldexpl(ulp, format.mantissa_bits);
    return (error){(double)(gap / ulp), (double)(gap / bound),
                   is_normal && 2 * bound >= fabsl(want)};
}

element_text format_wanted(wick_dtype dtype, wick_exact wanted) {
    return format_element(is_float(dtype) && dtype != WICK_F64 ? WICK_F32 : dtype, wanted);
}

static wick_dtype dtype_of(const trial *t, const finding *f) {
    return t->signature.dtypes[t->info.input_count + f->output];
}

/* Sets how far a finding's result is from what is wanted. Returns whether the bound is vague. */
static bool measure(const trial *t, finding *f, long double allowed) {
    const error found =
        measure_error(&t->signature, dtype_of(t, f), f->got, f->wanted, allowed, true);
    f->share = found.share;
    f->ulps = found.ulps;
    return found.is_vague;
}

static void add_remark(remark *kind, const finding *f) {
    kind->first = kind->count++ ? kind->first : *f;
}

static bool is_within(const trial *t, const finding *f, ball formula) {
    const wick_dtype dtype = dtype_of(t, f);
    finding other = *f;
    other.wanted = formula.centre;
    if (!is_float(dtype))
        return fabsl(number_of(dtype, f->got) - number_of(dtype, formula.centre)) <= formula.radius;
    measure(t, &other, relative_part(t, &other) + formula.radius);
    return other.share <= 1;
}

/* Whether a result that is past its bound is one that the formula's own steps account for. */
static bool excuse(const trial *t, finding *f, as_written formula, verdict *result) {
    const bool is_unknown = isinf(formula.value.radius);
    f->follows_formula = is_unknown || is_within(t, f, formula.value);
    if (is_unknown || (f->follows_formula && formula.is_on_step))
        result->undecided++;
    else if (f->follows_formula && !is_ordinary(t, f))
        add_remark(&result->extremes, f);
    else
        return false;
    result->seen.left_out++;
    return true;
}

/* Each part of the default bound costs more than the last, and is worked out only if it matters. */
static void judge_result(const trial *t, finding *f, bool is_surveyed, verdict *result) {
    const bool is_real = is_float(dtype_of(t, f));
    f->follows_formula = false;
    long double allowed = relative_part(t, f);
    bool is_vague = measure(t, f, allowed);
    if (t->signature.ulp < 0 && t->definition && (is_surveyed || f->share > result->worst.share)) {
        const as_written formula = follow_formula(t, f);
        allowed += is_real ? rounding_part(t, f, formula.value) : 0;
        is_vague = measure(t, f, allowed);
        if (f->share > 1 && is_real && isfinite(f->share)) {
            measure(t, f, allowed + absolute_part(t, f));
            if (f->share <= 1)
                add_remark(&result->near_zero, f);
        }
        if (f->share > 1 && excuse(t, f, formula, result))
            return;
    }
    result->seen.vague += is_surveyed && is_vague ? SURVEYED : 0;
    result->seen.nans += is_real && isnan(f->wanted.f);
    if (f->share > result->worst.share)
        result->worst = *f;
}

void judge(const trial *t, wick_target target, char *const *outputs, const wick_exact *wanted,
           verdict *result) {
    finding f = {.target = target};
    memcpy(f.params, t->params, sizeof f.params);
    for (size_t sample = 0; sample < t->count; sample++) {
        load_inputs(t, sample, f.inputs);
        for (f.output = 0; f.output < t->info.output_count; f.output++) {
            const wick_dtype dtype = dtype_of(t, &f);
            f.got = load_element(dtype, outputs[f.output] + sample * wick_dtype_size(dtype));
            f.wanted = *wanted++;
            judge_result(t, &f, sample % SURVEYED == 0, result);
            result->seen.results++;
        }
    }
}
