/* wick check: every signature of every op, on every target that this machine runs. */
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

enum {
    MAX_RUNNERS = WICK_TARGET_CUDA + 1
};

typedef struct checker {
    subject opened;
    runner runners[MAX_RUNNERS];
    int runner_count;
    size_t samples;
    uint64_t seed;
    bool is_brief; /* print a signature only if it fails */
    int passed, failed;
} checker;

/* A runner for each target that the ops have and that is allowed here. */
static bool add_runners(checker *c, wick_target only) {
    const uint32_t built = describe_signature(wick_module_op(c->opened.module, 0), 0).targets;
    if (!built)
        return complain("this build has no built-in ops to check; see WICK_OPS");
    if (only && !(built >> only & 1))
        return complain("there are no %s kernels to check; see WICK_TARGETS",
                        wick_target_name(only));
    for (wick_target target = WICK_TARGET_PORTABLE; wick_target_name(target); target++) {
        if (!(built >> target & 1) || (only && target != only))
            continue;
        const bool is_gpu = target == WICK_TARGET_CUDA;
        runner *next = &c->runners[c->runner_count];
        wick_context_info info = {.size = sizeof info};
        *next = (runner){target, NULL, {is_gpu ? WICK_CUDA : WICK_CPU, 0}};
        if (!succeeded(wick_context_create(
                WICK_OPTIONS(wick_context_options, .target = is_gpu ? WICK_TARGET_BEST : target),
                &next->context)))
            return false;
        wick_context_describe(next->context, &info);
        const bool runs = is_gpu ? wick_target_available(target) : info.target == target;
        printf("%s%s%s", target == WICK_TARGET_PORTABLE || only ? "Targets: " : ", ",
               wick_target_name(target), runs ? "" : " (skipped: it cannot run here)");
        if (runs)
            c->runner_count++;
        else
            wick_context_destroy(next->context);
    }
    printf(".\n");
    return c->runner_count > 0 || complain("no target can run here");
}

static void print_finding(const trial *t, const finding *f) {
    const int inputs = t->info.input_count;
    const wick_dtype dtype = t->signature.dtypes[inputs + f->output];
    printf("      at");
    for (int i = 0; i < inputs + t->info.param_count; i++) {
        if (i >= inputs && describe_param(t->op, i - inputs).kind == WICK_PARAM_DTYPE)
            continue;
        printf(" %s=", i < inputs ? t->info.operand_names[i] : t->named[i - inputs].name);
        print_element(i < inputs ? t->signature.dtypes[i] : t->signature.param_dtypes[i - inputs],
                      i < inputs ? f->inputs[i] : f->params[i - inputs]);
    }
    printf(", %s gives %s=", wick_target_name(f->target),
           t->info.operand_names[inputs + f->output]);
    print_element(dtype, f->got);
    printf(" for ");
    print_element(is_float(dtype) && dtype != WICK_F64 ? WICK_F32 : dtype, f->wanted);
    printf("\n");
}

static void print_verdict(const trial *t, const verdict *result, bool has_passed) {
    const finding *worst = &result->worst;
    printf("  %-4s  %-12s  ", has_passed ? "ok" : "FAIL",
           format_dtypes(&t->info, t->signature.dtypes).text);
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

static bool check_signature(const checker *c, const wick_op *op, int index) {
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
    if (!c->is_brief || !is_sound)
        print_verdict(&t, &result, is_sound);
    for (int i = 0; i < t.info.input_count; i++)
        free(t.inputs[i]);
    return is_sound;
}

static void check_op(checker *c, const wick_op *op) {
    const wick_op_info info = describe_op(op);
    printf("%s (%s): %d signature%s\n", info.name, info.source, info.signature_count,
           info.signature_count == 1 ? "" : "s");
    for (int i = 0; i < info.signature_count; i++) {
        ++*(check_signature(c, op, i) ? &c->passed : &c->failed);
        fflush(stdout);
    }
}

int check_command(int argc, char **argv) {
    static const struct option flags[] = {{"op", required_argument, NULL, 'p'},
                                          {"target", required_argument, NULL, 't'},
                                          {"samples", required_argument, NULL, 'n'},
                                          {"seed", required_argument, NULL, 's'},
                                          {0}};
    checker c = {.seed = 1};
    const char *name = NULL;
    wick_target only = WICK_TARGET_BEST;
    for (int flag; (flag = next_flag(argc, argv, flags));) {
        if (flag == 'p')
            name = optarg;
        else if (flag == 'n')
            c.samples = (size_t)number_flag("--samples", 1000, 10000000);
        else if (flag == 's')
            c.seed = (uint64_t)number_flag("--seed", 0, INT32_MAX);
        else if (wick_target_parse(optarg, &only) != WICK_OK)
            misuse("%s", wick_error_message());
    }
    if (argc - optind > 1)
        misuse("give at most one file");
    c.is_brief = optind == argc && !name;
    c.samples = c.samples ? c.samples : c.is_brief ? 4000 : 20000;
    const bool is_ready = open_subject(argv[optind], name, &c.opened) && add_runners(&c, only);

    const wick_op *op;
    for (int i = 0; is_ready && (op = wick_module_op(c.opened.module, i)); i++)
        if (!c.opened.only || op == c.opened.only)
            check_op(&c, op);
    for (int i = 0; i < c.runner_count; i++)
        wick_context_destroy(c.runners[i].context);
    if (is_ready)
        printf("%d passed, %d failed\n", c.passed, c.failed);
    return is_ready && c.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
