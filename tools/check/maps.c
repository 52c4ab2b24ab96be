/* Checking a map's signatures, and saying how each did. */
#include "maps.h"

#include <stdio.h>
#include <stdlib.h>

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
    if (result->on_steps > 0)
        printf("; %zu left out on a step", result->on_steps);
    printf("\n");
    if (worst->share > 0)
        print_finding(t, worst);
    if (result->extremes > 0) {
        printf("      note: the formula itself loses %zu results at extreme inputs, such as\n",
               result->extremes);
        print_finding(t, &result->extreme);
    }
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

static void check_signature(checker *c, const wick_op *op, int index) {
    const wick_op_notes *notes = notes_of(&c->opened, op);
    trial t = {.op = op,
               .info = describe_op(op),
               .signature = describe_signature(op, index),
               .reference = notes->signatures[index].evaluate,
               .ranges = notes->ranges};
    verdict result = {0};
    bool is_sound = true;
    choose_inputs(&t, c->samples, c->seed);
    for (int varied = 0; varied <= (t.info.param_count > 0); varied++) {
        choose_params(&t, varied);
        wick_exact *wanted = evaluate_all(&t);
        for (int i = 0; i < c->runner_count; i++)
            is_sound &= try_on(&t, &c->runners[i], wanted, !varied, &result);
        free(wanted);
    }
    is_sound &= result.worst.share <= 1;
    if (count_result(c, is_sound))
        print_verdict(&t, &result, is_sound);
    for (int i = 0; i < t.info.input_count; i++)
        free(t.inputs[i]);
}

void check_map(checker *c, const wick_op *op) {
    for (int i = 0; i < describe_op(op).signature_count; i++)
        check_signature(c, op, i);
}
