/* The suite: the cases that a run has selected, and what they all share. */
#ifndef BENCH_SUITE_H
#define BENCH_SUITE_H

#include <wick/plan.h>

#include "bench.h"
#include "harness.h"
#include "peers/peers.h"
#include "team.h"

typedef struct bench_setup {
    wick_context *context;
    wick_context *cublas; /* one that insists on it, if this is a GPU's run and it can be loaded */
    wick_context_info wick;
    bench_team *team;       /* as many threads as the context has */
    const bench_simd *simd; /* the widest that the CPU has, for the ceilings */
    bench_peer peers[BENCH_MAX_PEERS];
    int peer_count;
    const bench_unfused *unfused; /* may be null */
    bench_effort effort;
    bool times_schedules;
} bench_setup;

/* Allocates a case's data and adds its contenders, or calls bench_fail. Either way, `release` is
 * called afterwards if it was set. */
typedef void bench_prepare(const bench_setup *setup, const void *spec, bench_case *test);

typedef struct bench_entry {
    bench_prepare *prepare;
    void *spec;
    bench_case test;
    bench_result result;
} bench_entry;

typedef struct bench_suite {
    const bench_options *options;
    bool matched[BENCH_MAX_FILTERS]; /* whether each filter has selected a case */
    bool out_of_memory;
    bench_entry *entries;
    size_t count, capacity;
} bench_suite;

/* Adds a case, with a copy of `spec`, if the filters select it. Add a group's cases together. */
void bench_add_case(bench_suite *suite, const char *group, const char *name, bench_prepare *prepare,
                    const void *spec, size_t spec_bytes);

/* Notes how the subject's plan does the work, and why if that is slow. */
void bench_note_plan(bench_case *test, const wick_plan_info *plan);

bool bench_starts_group(const bench_suite *suite, size_t index);
void bench_run_entry(const bench_setup *setup, bench_entry *entry);
void bench_release_suite(bench_suite *suite);

#endif
