/* The harness: checks a case's contenders, then times them in interleaved rounds. It knows nothing
 * of ops or tensors. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stdbool.h>

#define BENCH_COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    BENCH_MAX_CONTENDERS = 64,
    BENCH_NAME_BYTES = 128,
    BENCH_MESSAGE_BYTES = 320
};

typedef enum bench_role {
    BENCH_SUBJECT,  /* what the case is about: the first contender, and the base of every ratio */
    BENCH_PEER,     /* another way to get the same output */
    BENCH_CEILING,  /* as much work with another output, so it is not checked */
    BENCH_CANDIDATE /* a schedule that the subject might have had, and so no rival */
} bench_role;

typedef struct bench_contender {
    char name[BENCH_NAME_BYTES];
    bench_role role;
    int threads;                     /* the most that it may use */
    const char *(*run)(void *state); /* does the work once; returns null, or why it failed */
    void *state;

    /* If not null, a call with next to no work. Its time is taken off each run's. */
    const char *(*overhead)(void *state);

    /* If not null, copies the last run's results to where they are checked. It is not timed. */
    const char *(*collect)(void *state);
} bench_contender;

/* From better to worse. */
typedef enum bench_verdict {
    BENCH_UNCHECKED,
    BENCH_RIGHT,
    BENCH_LESS_ACCURATE, /* the same function, but outside the op's error bound */
    BENCH_WRONG          /* never timed */
} bench_verdict;

typedef struct bench_accuracy {
    bench_verdict verdict;
    double ulp; /* the worst error seen, or NaN if there is no reference to measure it from */
} bench_accuracy;

/* What a case aims for. Zero means no aim. */
typedef struct bench_goal {
    double ratio;     /* over the best peer */
    const char *peer; /* if not null, `ratio` is over this peer only */
    double share;     /* of the ceiling */
} bench_goal;

/* Of a model that has been loaded, in bytes. Zeros mean that it was not measured. */
typedef struct bench_memory {
    double resident; /* beyond the interpreter's own */
    double needed;   /* by its weights and its cache */
} bench_memory;

#define BENCH_MEMORY_GOAL 1.2 /* the most that is resident, over what is needed */

/* Any may be null. */
typedef struct bench_hooks {
    /* Before timing, each contender but the ceilings is run once between `reset` and `check`, in
     * order. With no `check`, both are left out. */
    void (*reset)(void *state);
    bench_accuracy (*check)(void *state, const bench_contender *contender);
    void (*release)(void *state);

    /* If runs only queue their work, this waits for it, once for each sample. It returns null, or
     * why the work failed. */
    const char *(*wait)(void *state);
    void *state;
} bench_hooks;

typedef struct bench_case {
    char group[BENCH_NAME_BYTES], name[BENCH_NAME_BYTES];
    char variant[BENCH_NAME_BYTES];  /* how the subject does the work */
    char schedule[BENCH_NAME_BYTES]; /* the one that it chose, if it has candidates */
    char slow[BENCH_MESSAGE_BYTES];  /* why the subject is off the fastest path, or "" */
    char like[BENCH_NAME_BYTES];     /* the call of Wick's that is its ceiling, or "" */
    double elements, bytes;          /* of one run; bytes read and written together */
    double operations;               /* multiplications and additions, or 0 if not counted */
    bench_goal goal;
    bench_memory memory;
    bench_contender contenders[BENCH_MAX_CONTENDERS];
    int contender_count;
    bench_hooks hooks;

    char failure[BENCH_MESSAGE_BYTES]; /* the first thing that went wrong, or "" */
    char absence[BENCH_NAME_BYTES];    /* why its whole group is not measured here, or "" */
} bench_case;

typedef struct bench_effort {
    double case_seconds;   /* rounds go on for this long */
    double sample_seconds; /* a short run is repeated to fill this */
    int min_rounds;
    double longest_seconds; /* past this, a slow case gets fewer rounds than that */
} bench_effort;

typedef struct bench_quartiles {
    double low, median, high;
} bench_quartiles;

typedef struct bench_score {
    bench_accuracy accuracy;
    bool timed;
    double overhead_seconds; /* the median of what was taken off */
    bench_quartiles seconds; /* of one run */
    bench_quartiles ratio;   /* its time over the subject's, round by round */
} bench_score;

typedef struct bench_result {
    int rounds;                               /* 0 if nothing was timed */
    bench_score scores[BENCH_MAX_CONTENDERS]; /* one for each contender */
} bench_result;

/* In seconds, from some fixed time. */
double bench_now(void);

/* Returns null, and fails the case, if there is no room. */
bench_contender *bench_add_contender(bench_case *test, const char *name, bench_role role,
                                     int threads, const char *(*run)(void *state), void *state);

/* Records a failure unless there is one already, and returns false for the caller to pass on. */
bool bench_fail(bench_case *test, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A wrong or failing contender fails the case. The rest are still timed, if the subject is right.
 */
void bench_measure(bench_case *test, const bench_effort *effort, bench_result *result);

/* The index of the fastest timed contender that has this role, or -1. */
int bench_fastest(const bench_case *test, const bench_result *result, bench_role role);

#endif
