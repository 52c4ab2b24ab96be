/* The sweep's command line, threads and report. It fails if any result is out of bounds. */
#include <getopt.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sweep/sweep.h"

static const char USAGE[] =
    "usage: sweep [OPTION...] [OP...]\n"
    "Tries all 2^32 inputs of each one-input f32 op against libm in double.\n"
    "  --stride N     only every Nth bit pattern; an odd N reaches all the low bits\n"
    "  --samples N    instead, N random arguments of each inexact f32 and f64 op,\n"
    "                 with any number of inputs, against libm in long double\n"
    "  --dtype D      with --samples: only this dtype\n"
    "  --target T     only this target; may be repeated\n"
    "  --threads N    default: one for each CPU\n"
    "  --module FILE  a module's ops, judged as the built-in ones of the same names\n";

enum {
    MAX_THREADS = 256
};

typedef struct request {
    sweep job;
    const wick_module *module;
    wick_dtype dtype;
    uint32_t targets;
    uint64_t threads;
    char **names;
} request;

typedef struct worker {
    pthread_t thread;
    const sweep *job;
    atomic_uint_fast64_t *next_chunk;
    score scores[MAX_TARGETS];
} worker;

static void require(bool holds, const char *message) {
    if (!holds) {
        fprintf(stderr, "%s\n", message);
        exit(2);
    }
}

static void require_ok(wick_status status) {
    require(status == WICK_OK, wick_error_message());
}

static uint64_t parse_count(const char *text) {
    char *end;
    double count = strtod(text, &end);
    require(!*end && count >= 1 && count <= 0x1p48, USAGE);
    return (uint64_t)count;
}

static request parse(int argc, char **argv) {
    static const struct option options[] = {{"stride", required_argument, NULL, 's'},
                                            {"samples", required_argument, NULL, 'n'},
                                            {"dtype", required_argument, NULL, 'd'},
                                            {"target", required_argument, NULL, 't'},
                                            {"threads", required_argument, NULL, 'j'},
                                            {"module", required_argument, NULL, 'm'},
                                            {0}};
    request asked = {.job.stride = 1,
                     .module = wick_builtins(),
                     .threads = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN)};
    wick_target target;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 's': asked.job.stride = parse_count(optarg); break;
        case 'n': asked.job.samples = parse_count(optarg); break;
        case 'j': asked.threads = parse_count(optarg); break;
        case 'd': require_ok(wick_dtype_parse(optarg, &asked.dtype)); break;
        case 'm': require_ok(wick_module_load(optarg, &asked.module)); break;
        case 't':
            require_ok(wick_target_parse(optarg, &target));
            asked.targets |= 1U << target;
            break;
        default: require(false, USAGE);
        }
    }
    if (asked.threads > MAX_THREADS)
        asked.threads = MAX_THREADS;
    asked.names = argv + optind;
    for (char **name = asked.names; *name; name++) {
        const wick_op *op;
        require_ok(wick_module_find(asked.module, *name, &op));
    }
    return asked;
}

static void open_targets(request *asked) {
    /* The extensions of these have no kernel of their own for any map that is swept. */
    static const wick_target targets[] = {WICK_TARGET_PORTABLE, WICK_TARGET_AVX2,
                                          WICK_TARGET_AVX512, WICK_TARGET_NEON};
    unsetenv("WICK_TARGET");
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (!wick_target_available(targets[i]) ||
            (asked->targets && !(asked->targets >> targets[i] & 1)))
            continue;
        sweep_target *opened = &asked->job.targets[asked->job.target_count++];
        opened->target = targets[i];
        require_ok(wick_context_create(
            WICK_OPTIONS(wick_context_options, .target = targets[i], .threads = 1),
            &opened->context));
    }
    require(asked->job.target_count > 0, "none of those targets is available");
}

static bool is_wanted(const request *asked, const kernel *subject) {
    bool named = false;
    for (char **name = asked->names; *name; name++)
        named |= strcmp(*name, subject->name) == 0;
    if (!subject->oracle || subject->input_count == 0 || (*asked->names && !named))
        return false;
    wick_dtype dtype = subject->dtypes[0];
    if (!asked->job.samples)
        return dtype == WICK_F32 && subject->input_count == 1 && subject->oracle->quick &&
               subject->oracle->typing != CONVERSION;
    if (asked->dtype ? dtype != asked->dtype : dtype != WICK_F32 && dtype != WICK_F64)
        return false;
    return named || subject->oracle->accuracy >= FUNCTION;
}

static void *work(void *argument) {
    worker *self = argument;
    bool (*step)(const sweep *, uint64_t, score *) =
        self->job->samples ? sweep_samples : sweep_patterns;
    while (step(self->job, atomic_fetch_add(self->next_chunk, 1), self->scores))
        continue;
    return NULL;
}

static void merge(score *total, const score *part) {
    if (part->ulp.error > total->ulp.error)
        total->ulp = part->ulp;
    if (part->absolute.error > total->absolute.error)
        total->absolute = part->absolute;
    if (!total->failure[0])
        memcpy(total->failure, part->failure, sizeof total->failure);
}

static void print_arguments(const kernel *subject, const record *worst) {
    for (int i = 0; i < subject->argument_count; i++) {
        double x = (double)decode(subject->dtypes[i], worst->arguments[i]);
        printf("%s%a (%.9g)", i ? ", " : " at ", x, x);
    }
}

static void report(const kernel *subject, wick_target target, const score *total) {
    printf("%-12s %-4s %-9s", subject->name, wick_dtype_name(subject->dtypes[0]),
           wick_target_name(target));
    if (total->ulp.error > 0) {
        printf("%.3f ULP", total->ulp.error);
        print_arguments(subject, &total->ulp);
    } else if (!total->failure[0]) {
        printf("correctly rounded");
    }
    if (total->absolute.error > 0) {
        printf("; where allowed, %.3g absolute", total->absolute.error);
        print_arguments(subject, &total->absolute);
    }
    printf("\n");
    if (total->failure[0])
        printf("    FAILED: %s\n", total->failure);
    fflush(stdout);
}

static bool sweep_kernel(const sweep *job, size_t threads) {
    static worker workers[MAX_THREADS];
    atomic_uint_fast64_t next_chunk = 0;
    for (size_t i = 0; i < threads; i++) {
        workers[i] = (worker){.job = job, .next_chunk = &next_chunk};
        require(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0,
                "cannot start a thread");
    }
    for (size_t i = 0; i < threads; i++)
        pthread_join(workers[i].thread, NULL);

    bool passed = true;
    for (int t = 0; t < job->target_count; t++) {
        score total = {0};
        for (size_t i = 0; i < threads; i++)
            merge(&total, &workers[i].scores[t]);
        report(job->subject, job->targets[t].target, &total);
        passed &= !total.failure[0];
    }
    return passed;
}

int main(int argc, char **argv) {
    request asked = parse(argc, argv);
    open_targets(&asked);
    int swept = 0, failed = 0;
    kernel subject;
    asked.job.subject = &subject;
    for (kernel_walk walk = {.module = asked.module}; next_kernel(&walk, &subject);) {
        if (is_wanted(&asked, &subject)) {
            swept++;
            failed += !sweep_kernel(&asked.job, asked.threads);
        }
    }
    for (int t = 0; t < asked.job.target_count; t++)
        wick_context_destroy(asked.job.targets[t].context);
    require(swept > 0, "nothing to sweep: ops with several inputs, and f64, need --samples");
    printf("%d kernels swept, %d failed\n", swept, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
