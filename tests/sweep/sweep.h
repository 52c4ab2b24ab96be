/* The parts of the sweep, which measures each kernel's worst error on each native target. */
#ifndef TESTS_SWEEP_SWEEP_H
#define TESTS_SWEEP_SWEEP_H

#include "oracle/judge.h"

enum {
    CHUNK = 2048, /* elements in one call, few enough to stay in the first cache levels */
    MAX_TARGETS = 4
};

/* The largest error of one kind so far, and the arguments that gave it. */
typedef struct record {
    double error;
    uint64_t arguments[MAX_ARGUMENTS];
} record;

typedef struct score {
    record ulp;        /* where only a bound in ULP holds */
    record absolute;   /* where an absolute error is allowed too */
    char failure[512]; /* the first, or empty */
} score;

typedef struct sweep_target {
    wick_target target;
    wick_context *context;
} sweep_target;

typedef struct sweep {
    const kernel *subject;
    sweep_target targets[MAX_TARGETS];
    int target_count;
    uint64_t stride;  /* between f32 bit patterns */
    uint64_t samples; /* if not 0, that many random arguments are tried instead */
} sweep;

/* Each judges chunk `index` on every target, or returns false if there is no such chunk. */
bool sweep_patterns(const sweep *job, uint64_t index, score *scores);
bool sweep_samples(const sweep *job, uint64_t index, score *scores);

#endif
