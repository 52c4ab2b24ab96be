/* Runs a family's tests on one target. */
#include <fnmatch.h>
#include <stdio.h>

#include "families/rig/rig.h"

static const char USAGE[] =
    "wick_family_NAME --target T [OPTION...] [-- WORKER COMMAND...]\n"
    "  --filter GLOB   the tests whose names match\n"
    "  --ops           only print the ops that this family tests\n" MACHINE_USAGE;

#ifdef SELECTIVE_BUILD
static const bool is_selective = true;
#else
static const bool is_selective = false;
#endif

enum {
    MOST_TESTS = 256,
    MOST_OPS = 256
};

typedef struct test {
    const char *name;
    CMUnitTestFunction function;
} test;

static test tests[MOST_TESTS];
static size_t test_count;
static bool has_run[MOST_OPS], has_planned_target;

static const test *unfinished;
static uint64_t case_number;
static random_state random_numbers;
random_state *const dice = &random_numbers;

void add_test(const char *name, CMUnitTestFunction function) {
    if (test_count == MOST_TESTS)
        give_up(name, "the family has too many tests");
    tests[test_count++] = (test){name, function};
}

void skip_test(void) {
    unfinished = NULL;
    skip();
}

void need_effort(int least) {
    if (effort < least)
        skip_test();
}

void skip_if_left_out(const outcome *result) {
    if (is_selective && result->status != WICK_OK && strstr(result->message, "not in this build"))
        skip_test();
}

void note_success(const char *op) {
    for (size_t i = 0; i < MOST_OPS && family_ops[i]; i++)
        has_run[i] |= strcmp(family_ops[i], op) == 0;
}

void note_target(wick_target planned) {
    has_planned_target |= planned == tested.target;
}

cases begin_cases(size_t count) {
    return (cases){scaled_by_effort(count), buffer_count()};
}

bool next_case(cases *loop) {
    free_buffers(loop->buffers);
    *dice = seeded(unfinished->name, ++case_number);
    return loop->left-- > 0;
}

int64_t between(int64_t least, int64_t most) {
    return least + random_below(dice, most - least + 1);
}

/* The CUDA emulator takes a second to compile a kernel, so a short run takes f32 and one other. */
static dtype_set affordable(const char *name, dtype_set dtypes) {
    dtype_set others = dtypes & ~(1U << WICK_F32);
    if (tested.target != WICK_TARGET_CUDA || effort >= 100 || others == 0)
        return dtypes;
    random_state choice = seeded(name, 0);
    for (int64_t skipped = random_below(&choice, __builtin_popcount(others)); skipped > 0;
         skipped--)
        others &= others - 1;
    return (dtypes & 1U << WICK_F32) | (others & -others);
}

dtype_set built_dtypes(const char *name, dtype_set dtypes) {
    const wick_op *op;
    if (!is_selective)
        return affordable(name, dtypes);
    dtype_set built = 0;
    wick_signature_info info = {.size = sizeof info};
    for (int i = 0; wick_find(name, &op) == WICK_OK && wick_op_signature(op, i, &info) == WICK_OK;
         i++)
        built |= 1U << info.dtypes[0];
    return affordable(name, dtypes & built);
}

wick_dtype random_dtype(const char *op, dtype_set dtypes) {
    dtypes = built_dtypes(op, dtypes);
    if (dtypes == 0)
        skip_test();
    for (;;) {
        const wick_dtype dtype = (wick_dtype)between(WICK_BOOL, WICK_F8E5M2);
        if (is_in(dtype, dtypes))
            return dtype;
    }
}

static void perform_test(void **state) {
    unfinished = *state;
    case_number = 0;
    *dice = seeded(unfinished->name, 0);
    unfinished->function(state);
    unfinished = NULL;
}

static void describe_failure(void) {
    if (unfinished)
        fprintf(stderr, "%s stopped in case %" PRIu64 "\n", unfinished->name, case_number);
    finish_calls(unfinished != NULL);
    unfinished = NULL;
}

static int after_test(void **state) {
    (void)state;
    describe_failure();
    restore_schedule();
    free_buffers(0);
    return 0;
}

static int run_matching(const char *filter) {
    static struct CMUnitTest chosen[MOST_TESTS];
    size_t count = 0;
    for (test *next = tests; next < tests + test_count; next++)
        if (fnmatch(filter, next->name, 0) == 0)
            chosen[count++] = (struct CMUnitTest){next->name, perform_test, NULL, after_test, next};
    if (count == 0)
        give_up(filter, "no test matches");
    return _cmocka_run_group_tests("family", chosen, count, NULL, NULL);
}

static int count_untested(void) {
    int count = 0;
    for (size_t i = 0; i < MOST_OPS && family_ops[i]; i++) {
        if (!has_run[i])
            fprintf(stderr, "%s is in FAMILY_OPS, but no test ran it\n", family_ops[i]);
        count += !has_run[i];
    }
    const char *target = wick_target_name(tested.target);
    const bool is_unused = strchr(target, '_') && !has_planned_target;
    if (is_unused)
        fprintf(stderr, "no test's plan used the kernels of %s\n", target);
    return count + is_unused;
}

int main(int argc, char **argv) {
    static const struct option known[] = {
        {"filter", required_argument, NULL, 'f'}, {"ops", no_argument, NULL, 'o'}, MACHINE_OPTIONS};
    machine_choice where = {0};
    const char *filter = NULL;
    for (int option; (option = next_option(argc, argv, known, USAGE, &where)) != -1;) {
        if (option == 'o') {
            for (const char *const *op = family_ops; *op; op++)
                puts(*op);
            return EXIT_SUCCESS;
        }
        filter = optarg;
    }
    open_chosen(&where);
    atexit(describe_failure); /* for when a worker dies */

    int failures = run_matching(filter ? filter : "*");
    if (!failures && !filter && !is_selective)
        failures = count_untested();
    release_slots();
    tested.close();
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
