/* Checking a map's signatures, and saying how each did. */
#include "maps.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ODD_RUN = 50 /* samples for each choice of odd parameters */
};

static void print_finding(const trial *t, const finding *f) {
    const int inputs = t->info.input_count;
    const wick_dtype dtype = t->signature.dtypes[inputs + f->output];
    printf("      at");
    for (int i = 0; i < inputs + t->info.param_count; i++) {
        if (i >= inputs && describe_param(t->op, i - inputs).kind == WICK_PARAM_DTYPE)
            continue;
        const element_text value =
            i < inputs
                ? format_element(t->signature.dtypes[i], f->inputs[i])
                : format_element(t->signature.param_dtypes[i - inputs], f->params[i - inputs]);
        printf(" %s=%s", i < inputs ? t->info.operand_names[i] : t->named[i - inputs].name,
               value.text);
    }
    printf(", %s gives %s=%s for %s\n", wick_target_name(f->target),
           t->info.operand_names[inputs + f->output], format_element(dtype, f->got).text,
           format_wanted(dtype, f->wanted).text);
}

static void print_remark(const trial *t, const remark *kind, const char *what) {
    if (kind->count == 0)
        return;
    printf("      note: %zu results %s, such as\n", kind->count, what);
    print_finding(t, &kind->first);
}

static void print_verdict(const trial *t, const verdict *result, bool has_passed) {
    const finding *worst = &result->worst;
    print_heading(has_passed, format_dtypes(&t->info, t->signature.dtypes).text);
    if (worst->share == 0)
        printf("no error");
    else if (isinf(worst->share))
        printf("a wrong value");
    else if (t->signature.ulp >= 0)
        printf("worst error %.3g ULP, %.3g of the declared bound", worst->ulps, worst->share);
    else
        printf("worst error %.3g ULP, %.3g of the default bound", worst->ulps, worst->share);
    if (result->undecided > 0)
        printf("; %zu left out, as rounding decides them", result->undecided);
    printf("\n");
    if (worst->share > 0)
        print_finding(t, worst);
    if (worst->share > 1 && worst->follows_formula)
        printf(
            "      The formula itself loses this in its dtype. Rewrite it, or give it a range.\n");
    print_remark(t, &result->extremes, "at extreme inputs are lost by the formula itself");
    print_remark(t, &result->near_zero, "near zero are right only to an absolute error");
}

/* Returns false if a call failed, or a layout changed its results. */
static bool try_on(const trial *t, const runner *where, const wick_exact *wanted,
                   bool tries_layouts, verdict *result) {
    char *arrays[WICK_MAX_OPERANDS] = {0}, **outputs = arrays + t->info.input_count;
    const char *culprit;
    for (int i = 0; i < t->info.input_count + t->info.output_count; i++)
        arrays[i] = i < t->info.input_count
                        ? t->inputs[i]
                        : allocate(t->count, wick_dtype_size(t->signature.dtypes[i]));
    const bool has_run = run_contiguous(t, where, arrays, t->count);
    if (has_run)
        judge(t, where->target, outputs, wanted, result);
    for (int i = 0; i < t->info.output_count; i++)
        free(outputs[i]);
    if (has_run && tries_layouts && !check_layouts(t, where, &culprit)) {
        printf("  on %s, %s gives other results than a contiguous call\n",
               wick_target_name(where->target), culprit);
        return false;
    }
    return has_run;
}

static bool try_everywhere(const checker *c, const trial *t, bool tries_layouts, verdict *result) {
    wick_exact *wanted = evaluate_all(t);
    bool is_sound = true;
    for (int i = 0; i < c->runner_count; i++)
        is_sound &= try_on(t, &c->runners[i], wanted, tries_layouts, result);
    free(wanted);
    return is_sound;
}

/* Each run of the samples gets parameters of its own. */
static bool try_odd_params(const checker *c, const trial *t, uint64_t *state, verdict *result) {
    trial run = *t;
    run.count = ODD_RUN;
    for (size_t first = 0; first + ODD_RUN <= t->count; first += ODD_RUN) {
        for (int i = 0; i < t->info.input_count; i++)
            run.inputs[i] = t->inputs[i] + first * wick_dtype_size(t->signature.dtypes[i]);
        choose_params(&run, ODD_PARAMS, state);
        if (!try_everywhere(c, &run, false, result))
            return false;
    }
    return true;
}

static void check_signature(checker *c, const wick_op *op, int index) {
    const wick_op_notes *notes = notes_of(&c->opened, op);
    trial t = {.op = op,
               .info = describe_op(op),
               .signature = describe_signature(op, index),
               .reference = notes->signatures[index].evaluate,
               .definition = notes->signatures[index].definition,
               .ranges = notes->ranges};
    verdict result = {0};
    uint64_t state = c->seed;
    choose_inputs(&t, c->samples, c->seed);
    choose_params(&t, DEFAULTS, &state);
    bool is_sound = try_everywhere(c, &t, true, &result);
    if (t.info.param_count > 0) {
        choose_params(&t, BESIDE_DEFAULTS, &state);
        is_sound &= try_everywhere(c, &t, false, &result) && try_odd_params(c, &t, &state, &result);
    }
    is_sound &= result.worst.share <= 1;
    if (count_result(c, is_sound))
        print_verdict(&t, &result, is_sound);
    report_thin(c, is_sound ? why_thin(&result.seen) : NULL);
    for (int i = 0; i < t.info.input_count; i++)
        free(t.inputs[i]);
}

void check_map(checker *c, const wick_op *op) {
    for (int i = 0; i < describe_op(op).signature_count; i++)
        check_signature(c, op, i);
}
