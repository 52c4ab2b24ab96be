/* A finished run: the figures derived from it, and its two printed forms. */
#ifndef BENCH_REPORT_REPORT_H
#define BENCH_REPORT_REPORT_H

#include <stdio.h>

#include "ceilings.h"

typedef struct bench_report {
    const bench_setup *setup;
    const bench_suite *suite;
    bench_ceilings ceilings;
} bench_report;

typedef enum bench_outcome {
    BENCH_NOT_JUDGED, /* no aim, or nothing in this run to judge it by */
    BENCH_MET,
    BENCH_MISSED
} bench_outcome;

/* Figures that a case doesn't have are NaN. */
typedef struct bench_standing {
    int best_peer;   /* an index among the contenders, or -1 */
    double ratio;    /* the best peer's time over the subject's */
    double share;    /* the ceiling's time over the subject's */
    bench_goal goal; /* for this run's thread count */
    bench_outcome ratio_outcome, share_outcome;
} bench_standing;

bench_standing bench_standing_of(const bench_report *report, size_t index);

typedef struct bench_mean {
    double ratio;      /* geometric, or NaN if no case has a peer */
    int cases, losses; /* those with a peer, and those of them that are slower than it */
} bench_mean;

bench_mean bench_mean_of(const bench_report *report, const char *group);
bench_mean bench_mean_of_cases(const bench_report *report);

/* The geometric mean of the groups' means, so that each counts the same however many cases it has.
 * Its `cases` and `losses` count groups. */
bench_mean bench_mean_of_groups(const bench_report *report);

void bench_print_table(FILE *out, const bench_report *report);
void bench_print_json(FILE *out, const bench_report *report);
void bench_print_json_names(FILE *out, const bench_suite *suite);

#endif
