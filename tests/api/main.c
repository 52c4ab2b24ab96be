/* Runs the named groups of tests of the C API. */
#include <stdio.h>

#include "api/api.h"

static const struct {
    const char *name;
    int (*run)(void);
} groups[] = {{"defaults", run_default_tests},  {"oracle", run_oracle_tests},
              {"registry", run_registry_tests}, {"views", run_view_tests},
              {"calls", run_call_tests},        {"refusals", run_refusal_tests},
              {"overlap", run_overlap_tests},   {"plans", run_plan_tests},
              {"contexts", run_context_tests},  {"threads", run_thread_tests},
              {"hazards", run_hazard_tests},    {"leaves", run_leaf_tests},
              {"weights", run_weight_tests},    {"checkpoints", run_checkpoint_tests},
              {"huge", run_huge_tests}};

static int usage(void) {
    fprintf(stderr, "usage: wick_test_api GROUP...\nThe groups:");
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        fprintf(stderr, " %s", groups[i].name);
    fprintf(stderr, "\n");
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    unsetenv("WICK_TARGET");
    unsetenv("WICK_THREADS");
    unsetenv("WICK_MATMUL");
    if (argc < 2)
        return usage();
    int failures = 0;
    for (char **name = argv + 1; *name; name++) {
        size_t i = 0;
        while (i < COUNT_OF(groups) && strcmp(groups[i].name, *name) != 0)
            i++;
        if (i == COUNT_OF(groups))
            return usage();
        failures += groups[i].run();
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
