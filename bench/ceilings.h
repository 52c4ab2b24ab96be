/* Ceilings: how fast this machine can move memory and multiply, measured in the same run. */
#ifndef BENCH_CEILINGS_H
#define BENCH_CEILINGS_H

#include "suite.h"

/* Each is per second. A copy counts the bytes read and the bytes written. */
typedef struct bench_ceilings {
    double read_bytes, copy_bytes, non_temporal_copy_bytes;
    double operations[BENCH_FACTOR_KINDS]; /* NaN where the CPU has no instruction */
    double device_copy_bytes;              /* on a GPU, where it is the only one that is not NaN */
} bench_ceilings;

/* Returns false if there is no memory for it. */
bool bench_measure_ceilings(const bench_setup *setup, bench_ceilings *ceilings);

/* The same, quickly, and outside any run. Complains if it fails. */
bool bench_measure_machine(int threads, bench_ceilings *ceilings);

/* The state of a contender that only moves memory. */
typedef struct bench_mover {
    const bench_setup *setup;
    bench_traffic traffic;
    size_t steps;
    bool threaded;
} bench_mover;

/* Adds a case's own ceiling: `model` with ordinary stores, and with non-temporal ones. */
void bench_add_movers(bench_case *test, const bench_mover *model, bench_mover movers[2]);

/* The state of a contender that only multiplies and adds. */
typedef struct bench_multiplier {
    const bench_setup *setup;
    const bench_multiply_add *way;
    double operations;
} bench_multiplier;

/* Adds nothing if there is no `way`. */
void bench_add_multiplier(bench_case *test, bench_multiplier *multiplier);

#endif
