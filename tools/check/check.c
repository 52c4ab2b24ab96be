/* wick check: every signature of every op, on every target that this machine runs. */
#include <stdio.h>
#include <stdlib.h>

#include "check.h"
#include "common/printable.h"

/* A runner for each target that the ops have and that is allowed here. */
static bool add_runners(checker *c, wick_target only) {
    const uint32_t built = targets_of(&c->opened);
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

bool count_result(checker *c, bool has_passed) {
    fflush(stdout);
    ++*(has_passed ? &c->passed : &c->failed);
    return !c->is_brief || !has_passed;
}

void print_heading(bool has_passed, const char *what) {
    printf("  %-4s  %-12s  ", has_passed ? "ok" : "FAIL", what);
}

const char *why_thin(const coverage *seen) {
    const double useless = seen->left_out + seen->vague;
    if (2 * useless > seen->results)
        return seen->left_out > seen->vague
                   ? "most results were left out or excused; give the op a range"
                   : "most bounds were half of the result or more; declare a tighter one, or a "
                     "range";
    return 10 * (useless + seen->nans) > 9 * seen->results
               ? "nearly every result was NaN; give the op a range"
               : NULL;
}

void report_thin(checker *c, const char *reason) {
    c->thin += reason != NULL;
    if (reason)
        printf("      covered little: %s\n", reason);
}

static void check_op(checker *c, const wick_op *op) {
    const wick_op_info info = describe_op(op);
    const wick_signature_notes *notes = notes_of(&c->opened, op)->signatures;
    printf("%s (%s): ", info.name, info.source);
    if (!notes->evaluate && !notes->definition) {
        printf("skipped, as it is an algorithm with no formula to compare it with\n");
        return;
    }
    printf("%d signature%s\n", info.signature_count, info.signature_count == 1 ? "" : "s");
    for (int i = 0; i < info.signature_count; i++)
        if (describe_signature(op, i).slow) {
            char *reason = printable(describe_signature(op, i).slow);
            printf("  slow: %s\n", reason);
            free(reason);
            break;
        }
    (notes->evaluate ? check_map : check_tensor_op)(c, op);
    if (notes_of(&c->opened, op)->slopes)
        check_slopes(c, op);
}

static void check_all(checker *c) {
    const wick_op *op;
    const wick_format *format;
    for (int i = 0; (op = next_op(&c->opened, &i));)
        check_op(c, op);
    for (int i = 0; (format = next_format(&c->opened, &i));)
        check_format(c, format);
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
    const bool is_ready =
        open_subject(argv[optind], name, only, &c.opened) && add_runners(&c, only);

    if (is_ready)
        check_all(&c);
    for (int i = 0; i < c.runner_count; i++)
        wick_context_destroy(c.runners[i].context);
    if (is_ready && c.thin > 0)
        printf("%d passed, %d failed, but %d that passed covered little\n", c.passed, c.failed,
               c.thin);
    else if (is_ready)
        printf("%d passed, %d failed\n", c.passed, c.failed);
    return is_ready && c.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
