/* The benchmark, as the `wick` command sees it: parse the arguments, load any file, then run. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <wick/call.h>
#include <wick/notes.h>

enum {
    BENCH_MAX_FILTERS = 16,
    BENCH_MAX_CASES = 1024,
    BENCH_EXIT_USAGE = 2
};

struct bench_suite;

/* What a program other than the command brings to the benchmark. */
typedef struct bench_host {
    const char *plug_in_folder;
    const struct bench_guest *guests;
    int guest_count;
    void (*add_cases)(const void *state, struct bench_suite *suite);
    const void *state;
} bench_host;

typedef struct bench_options {
    const char *file; /* the one argument that is not a flag, or null */
    const char *filters[BENCH_MAX_FILTERS];
    int filter_count;
    const char *cases[BENCH_MAX_CASES]; /* phrases to time, in place of the usual cases */
    int case_count;
    int threads;
    double limit; /* seconds for the whole run, or 0 */
    wick_target target;
    bool json, quick, list, help, schedules;
    const bench_host *host; /* null in the command */
} bench_options;

/* A user's ops. */
typedef struct bench_module {
    const wick_module *module;
    const wick_op_notes *notes;          /* for each op */
    const struct bench_unfused *unfused; /* may be null */
} bench_module;

/* A user's op run one step at a time, through temporaries: what fusing it is measured against. */
typedef struct bench_unfused {
    /* Sets *prepared, to null if the op has no unfused form. `args` and the tensors' memory last
     * until `release`. A failure must leave its cause in wick_error_message(). */
    wick_status (*prepare)(void *state, wick_context *context, const wick_op *op, int signature,
                           const wick_args *args, void **prepared);
    wick_status (*run)(void *prepared);
    void (*release)(void *prepared);
    void *state;
} bench_unfused;

/* Reads the arguments that follow "bench". If they are bad, says why on stderr and returns false:
 * the command should then exit with status 2. */
bool bench_parse(int argc, char *const *argv, bench_options *options);

/* Times the ops that the caller made from options->file, or the built-in cases if `users` is null.
 * Serves --list and --help too. Returns the exit status. */
int bench_run(const bench_options *options, const bench_module *users);

#endif
