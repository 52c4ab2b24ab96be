/* Runs the kernel suites on one target, as a cmocka test for each op in the registry. */
#include <stdio.h>
#include <string.h>

#include "kernels/selection.h"
#include "kernels/suites.h"
#include "kernels/trial.h"
#include "support/check.h"
#include "support/samples.h"

static const char USAGE[] =
    "wick_test_kernels --target T [OPTION...] [-- WORKER COMMAND...]\n"
    "  --suite S       values, layouts, guards, large or far; may be repeated; default: all\n"
    "  --filter GLOB   kernels whose labels match, such as 'cast f16 -> *'\n"
    "  --cover         only enough kernels to reach each op and each dtype\n" MACHINE_USAGE;

typedef struct suite {
    const char *name;
    void (*check_kernel)(const kernel *subject);
    void (*narrow)(selection *chosen);
} suite;

static const suite suites[] = {{"values", check_values, NULL},
                               {"layouts", check_layouts, NULL},
                               {"guards", check_guards, NULL},
                               {"large", check_large_layouts, keep_each_size},
                               {"far", check_far_rows, keep_each_uniform_size}};

typedef struct options {
    machine_choice where;
    unsigned suites; /* a bit for each, or 0 for all */
    const char *filter;
    bool cover;
} options;

static unsigned parse_suite(const char *name) {
    for (unsigned i = 0; i < COUNT_OF(suites); i++)
        if (strcmp(suites[i].name, name) == 0)
            return 1U << i;
    give_up("usage", USAGE);
}

static options parse(int argc, char **argv) {
    static const struct option known[] = {{"suite", required_argument, NULL, 's'},
                                          {"filter", required_argument, NULL, 'f'},
                                          {"cover", no_argument, NULL, 'c'},
                                          MACHINE_OPTIONS};
    options given = {.filter = "*"};
    for (int option; (option = next_option(argc, argv, known, USAGE, &given.where)) != -1;) {
        switch (option) {
        case 's': given.suites |= parse_suite(optarg); break;
        case 'f': given.filter = optarg; break;
        default: given.cover = true;
        }
    }
    return given;
}

/* One cmocka test: a suite on the chosen kernels of one op. */
typedef struct op_test {
    const suite *checks;
    const kernel *first, *end;
} op_test;

static bool unfinished;

/* Passing means nothing if a lower target's kernel is quietly run instead. */
static void check_own_kernel(const kernel *subject) {
    trial attempt = {subject, subject->defaults,
                     .output = vector_operand(subject->output, 1000, NULL)};
    for (int i = 0; i < subject->input_count; i++)
        attempt.inputs[i] = vector_operand(subject->dtypes[i], 1000, NULL);
    wick_target runs = plan_trial(&attempt).target;
    const char *name = wick_target_name(tested.target);
    const size_t base = strcspn(name, "_"); /* whose kernels an extension may borrow */
    const bool borrows = name[base] && strncmp(name, wick_target_name(runs), base) == 0;
    check(runs == tested.target || borrows, "%s runs on %s", subject->label,
          wick_target_name(runs));
}

static void run_op_test(void **state) {
    const op_test *test = *state;
    check(test->first->oracle, "%s has no row in tests/oracle", test->first->name);
    unfinished = true;
    for (const kernel *subject = test->first; subject < test->end; subject++) {
        check_own_kernel(subject);
        test->checks->check_kernel(subject);
    }
    unfinished = false;
}

static void describe_failure(void) {
    if (unfinished)
        print_latest_trial();
    unfinished = false;
}

static int after_op_test(void **state) {
    (void)state;
    describe_failure();
    return 0;
}

static int run_suite(const suite *checks, const options *given) {
    selection chosen = select_matching(given->filter);
    if (given->cover)
        keep_cover(&chosen);
    if (checks->narrow)
        checks->narrow(&chosen);
    if (chosen.count == 0)
        give_up(given->filter, "no kernel matches");
    printf("%s: %zu kernels\n", checks->name, chosen.count);

    op_test *ops = allocate_zeros(chosen.count, sizeof *ops);
    struct CMUnitTest *tests = allocate_zeros(chosen.count, sizeof *tests);
    size_t count = 0;
    for (const kernel *subject = chosen.kernels; subject < chosen.kernels + chosen.count;
         subject++) {
        if (count == 0 || ops[count - 1].first->op != subject->op) {
            ops[count] = (op_test){checks, .first = subject};
            tests[count] =
                (struct CMUnitTest){subject->name, run_op_test, NULL, after_op_test, &ops[count]};
            count++;
        }
        ops[count - 1].end = subject + 1;
    }
    int failures = _cmocka_run_group_tests(checks->name, tests, count, NULL, NULL);
    free(tests);
    free(ops);
    free(chosen.kernels);
    return failures;
}

int main(int argc, char **argv) {
    options given = parse(argc, argv);
    open_chosen(&given.where);
    atexit(describe_failure); /* for when a worker dies */

    int failures = 0;
    for (unsigned i = 0; i < COUNT_OF(suites); i++)
        if (!given.suites || given.suites >> i & 1)
            failures += run_suite(&suites[i], &given);
    release_buffers();
    tested.close();
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
