/* The benchmark as a shared library, for Python to run with peers and cases of its own. */
#include "bench.h"
#include "messages.h"
#include "suite.h"

/* A case in which Wick too is called through Python. */
typedef struct python_case {
    const char *group, *name;
    double elements, bytes;
    double goal; /* the ratio aimed for, or 0 */

    /* Writes Wick's offer and then any rival's, and counts them; or returns -1 if it failed. */
    int (*offer)(bench_guest_offer *offers, bench_memory *memory);
} python_case;

typedef struct python_host {
    const char *plug_in_folder;
    const bench_guest *guests;
    int guest_count;
    const python_case *cases;
    int case_count;

    /* Called once before any offer is asked for. It fills in the guests' versions or absences. */
    void (*start)(int threads, bool on_gpu);
} python_host;

WICK_API int wick_bench_main(int argc, char *const *argv, const python_host *python);

static void prepare(const bench_setup *setup, const void *spec, bench_case *test) {
    static bench_guest_offer offers[BENCH_MAX_OFFERS]; /* one case runs at a time */
    const python_case *own = spec;
    (void)setup;
    test->elements = own->elements;
    test->bytes = own->bytes;
    test->goal.ratio = own->goal;
    const int count = own->offer(offers, &test->memory);
    if (count < 1)
        bench_fail(test, "it could not be set up");
    for (int i = 0; i < count; i++)
        bench_add_guest_offer(test, i == 0 ? BENCH_SUBJECT : BENCH_PEER, &offers[i]);
}

static void add_cases(const void *state, bench_suite *suite) {
    const python_host *python = state;
    for (const python_case *own = python->cases; own < python->cases + python->case_count; own++)
        bench_add_case(suite, own->group, own->name, prepare, own, sizeof *own);
}

int wick_bench_main(int argc, char *const *argv, const python_host *python) {
    bench_options options;
    if (!bench_parse(argc, argv, &options) ||
        (options.file && !bench_complain("these peers know only the built-in cases")) ||
        (python->guest_count > BENCH_MAX_GUESTS && !bench_complain("too many peers")))
        return BENCH_EXIT_USAGE;
    if (!options.help && !options.list)
        python->start(options.threads, options.target == WICK_TARGET_CUDA);
    options.host = &(bench_host){python->plug_in_folder, python->guests, python->guest_count,
                                 add_cases, python};
    return bench_run(&options, NULL);
}
