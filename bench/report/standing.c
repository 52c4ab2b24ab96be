/* The figures derived from a run: each case against its best peer, ceiling and aims; the means. */
#include <math.h>

#include "report/report.h"

/* Memory binds sooner on several threads, so less of a lead is asked for. */
static const double threaded_goal_factor = 0.8;

static bench_outcome judge(double value, double goal) {
    if (goal == 0 || isnan(value))
        return BENCH_NOT_JUDGED;
    return value >= goal ? BENCH_MET : BENCH_MISSED;
}

static double median_ratio(const bench_entry *entry, int contender) {
    return contender < 0 ? (double)NAN : entry->result.scores[contender].ratio.median;
}

static int find_timed(const bench_entry *entry, const char *name) {
    for (int i = 0; i < entry->test.contender_count; i++)
        if (entry->result.scores[i].timed && strcmp(entry->test.contenders[i].name, name) == 0)
            return i;
    return -1;
}

bench_standing bench_standing_of(const bench_report *report, size_t index) {
    const bench_entry *entry = &report->suite->entries[index];
    bench_standing standing = {
        .best_peer = -1, .ratio = NAN, .share = NAN, .goal = entry->test.goal};
    bench_goal *goal = &standing.goal;
    if (goal->ratio > 0 && report->setup->wick.threads > 1 &&
        report->setup->wick.target != WICK_TARGET_CUDA)
        goal->ratio = fmax(1, goal->ratio * threaded_goal_factor);
    if (entry->test.failure[0])
        return standing;

    standing.best_peer = bench_fastest(&entry->test, &entry->result, BENCH_PEER);
    standing.ratio = median_ratio(entry, standing.best_peer);
    standing.share =
        median_ratio(entry, bench_fastest(&entry->test, &entry->result, BENCH_CEILING));
    int rival = goal->peer ? find_timed(entry, goal->peer) : standing.best_peer;
    standing.ratio_outcome = judge(median_ratio(entry, rival), goal->ratio);
    standing.share_outcome = judge(standing.share, goal->share);
    return standing;
}

/* Takes one more ratio into a mean, unless it is NaN. */
static void include(bench_mean *mean, double ratio) {
    if (isnan(ratio))
        return;
    mean->losses += ratio < 1;
    mean->cases++;
    mean->ratio =
        mean->cases == 1 ? ratio : mean->ratio * pow(ratio / mean->ratio, 1.0 / mean->cases);
}

bench_mean bench_mean_of(const bench_report *report, const char *group) {
    bench_mean mean = {.ratio = NAN};
    for (size_t i = 0; i < report->suite->count; i++)
        if (strcmp(group, report->suite->entries[i].test.group) == 0)
            include(&mean, bench_standing_of(report, i).ratio);
    return mean;
}

bench_mean bench_mean_of_cases(const bench_report *report) {
    bench_mean mean = {.ratio = NAN};
    for (size_t i = 0; i < report->suite->count; i++)
        include(&mean, bench_standing_of(report, i).ratio);
    return mean;
}

bench_mean bench_mean_of_groups(const bench_report *report) {
    bench_mean mean = {.ratio = NAN};
    for (size_t i = 0; i < report->suite->count; i++)
        if (bench_starts_group(report->suite, i))
            include(&mean, bench_mean_of(report, report->suite->entries[i].test.group).ratio);
    return mean;
}
