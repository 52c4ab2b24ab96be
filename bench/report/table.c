/* A run as a table, in 100 columns of ASCII. */
#include <math.h>

#include "machine.h"
#include "report/report.h"

typedef struct row {
    char name[BENCH_NAME_BYTES + 4], time[16], each[16], rate[16], peer[32], ratio[16], spread[16],
        goal[32], share[16];
} row;

#define SET(cell, ...) snprintf(cell, sizeof(cell), __VA_ARGS__)

enum {
    NAME_COLUMNS = 32,
    NOTE_COLUMNS = 90
};

static void print_row(FILE *out, const row *cells) {
    /* A long name gets a line of its own, so that the columns stay in place. */
    bool fits = strlen(cells->name) <= NAME_COLUMNS;
    if (!fits)
        fprintf(out, "%s\n", cells->name);
    char line[sizeof *cells + 100];
    int length = SET(line, "%-*s %8s %7s %6s  %-11s %5s %6s %9s %7s", NAME_COLUMNS,
                     fits ? cells->name : "", cells->time, cells->each, cells->rate, cells->peer,
                     cells->ratio, cells->spread, cells->goal, cells->share);
    while (length > 0 && line[length - 1] == ' ')
        length--;
    fprintf(out, "%.*s\n", length, line);
}

/* How many decimals give three significant digits. */
static int decimals(double value) {
    return value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
}

static void set_time(row *cells, double seconds) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = seconds * 1e9;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < BENCH_COUNT(units); unit++)
        value /= 1000;
    SET(cells->time, "%.*f %s", decimals(value), value, units[unit]);
}

static const char *accuracy_mark(const bench_score *score) {
    return score->accuracy.verdict == BENCH_LESS_ACCURATE ? "*" : "";
}

static char outcome_mark(bench_outcome outcome) {
    return outcome == BENCH_MISSED ? '!' : ' ';
}

static void set_comparisons(row *cells, const bench_entry *entry, const bench_standing *standing) {
    if (standing->best_peer >= 0) {
        const bench_score *score = &entry->result.scores[standing->best_peer];
        SET(cells->peer, "%.24s%s", entry->test.contenders[standing->best_peer].name,
            accuracy_mark(score));
        SET(cells->ratio, "%.*fx", decimals(standing->ratio), standing->ratio);
        SET(cells->spread, "%.0f%%",
            100 * (score->ratio.high - score->ratio.low) / standing->ratio);
    }
    const bench_goal *goal = &standing->goal;
    if (goal->ratio > 0 && goal->peer)
        SET(cells->goal, "%.3gx %s%c", goal->ratio, goal->peer,
            outcome_mark(standing->ratio_outcome));
    else if (goal->ratio > 0)
        SET(cells->goal, "%.2fx%c", goal->ratio, outcome_mark(standing->ratio_outcome));
    if (!isnan(standing->share))
        SET(cells->share, "%s%.0f%%%c", entry->test.like[0] ? "^" : "", 100 * standing->share,
            outcome_mark(standing->share_outcome));
}

/* Whether any case of the group that starts at `first` counts its arithmetic. */
static bool counts_operations(const bench_suite *suite, size_t first) {
    for (size_t i = first; i < suite->count && (i == first || !bench_starts_group(suite, i)); i++)
        if (suite->entries[i].test.operations > 0)
            return true;
    return false;
}

static void print_memory(FILE *out, const bench_memory *memory) {
    const double ratio = memory->resident / memory->needed;
    fprintf(out, "    resident: %.0f MB, or %.2fx its weights and cache; target at most %.1fx%s\n",
            memory->resident * 1e-6, ratio, BENCH_MEMORY_GOAL,
            ratio > BENCH_MEMORY_GOAL ? "!" : "");
}

/* On as many lines as it takes, broken at spaces. */
static void print_slowness(FILE *out, const char *reason) {
    for (const char *label = "slow:"; *reason; label = "") {
        size_t length = strlen(reason);
        if (length > NOTE_COLUMNS) {
            const char *space = memrchr(reason, ' ', NOTE_COLUMNS + 1);
            length = space ? (size_t)(space - reason) : NOTE_COLUMNS;
        }
        fprintf(out, "    %5s %.*s\n", label, (int)length, reason);
        reason += length + strspn(reason + length, " ");
    }
}

static void print_contender(FILE *out, const bench_score *score, char mark, const char *name) {
    row cells = {.time = "FAILED"};
    if (score->timed) {
        set_time(&cells, score->seconds.median);
        SET(cells.ratio, "%.*fx", decimals(score->ratio.median), score->ratio.median);
    }
    fprintf(out, "    %8s %6s %c %s\n", cells.time, cells.ratio, mark, name);
}

/* On a GPU each peer has a line, as the targets are over several. Wick has one more to give its
 * schedule, or if another's failure has taken the place of its time. */
static void print_contenders(FILE *out, const bench_entry *entry) {
    const bench_case *test = &entry->test;
    const bench_score *scores = entry->result.scores;
    if (entry->result.rounds == 0)
        return;
    if (test->schedule[0] || test->failure[0])
        print_contender(out, scores, '>', test->schedule[0] ? test->schedule : "wick");
    for (int i = 1; i < test->contender_count; i++)
        if (test->contenders[i].role != BENCH_CEILING)
            print_contender(out, &scores[i], ' ', test->contenders[i].name);
}

static void print_case(FILE *out, const bench_report *report, size_t index, bool shows_operations) {
    const bench_entry *entry = &report->suite->entries[index];
    const bench_score *subject = &entry->result.scores[0];
    row cells = {0};
    SET(cells.name, "  %s%s", entry->test.name, accuracy_mark(subject));
    if (entry->test.failure[0]) {
        SET(cells.time, "FAILED");
    } else {
        double seconds = subject->seconds.median, rate = entry->test.bytes / seconds * 1e-9;
        set_time(&cells, seconds);
        if (entry->test.operations > 0)
            SET(cells.each, "%.1f", entry->test.operations / seconds * 1e-9);
        else if (entry->test.elements > 0 && !shows_operations)
            SET(cells.each, "%.3f", seconds / entry->test.elements * 1e9);
        if (entry->test.bytes > 0)
            SET(cells.rate, "%.1f", rate);
        bench_standing standing = bench_standing_of(report, index);
        set_comparisons(&cells, entry, &standing);
    }
    print_row(out, &cells);
    print_slowness(out, entry->test.slow);
    if (entry->test.memory.needed > 0)
        print_memory(out, &entry->test.memory);
    if (report->setup->wick.target == WICK_TARGET_CUDA)
        print_contenders(out, entry);
}

static void print_mean(FILE *out, const char *label, bench_mean mean) {
    if (mean.cases > 0)
        fprintf(out, "%s: %.2fx the best peer (geometric mean); slower in %d of %d\n", label,
                mean.ratio, mean.losses, mean.cases);
}

static void print_heading(FILE *out, const bench_report *report) {
    const bench_setup *setup = report->setup;
    char cpu[BENCH_NAME_BYTES];
    bench_cpu_name(cpu, sizeof cpu);
    fprintf(out, "wick      %s, target %s, %d thread%s, built with %s\n", wick_version(),
            wick_target_name(setup->wick.target), setup->wick.threads,
            setup->wick.threads == 1 ? "" : "s (peers and ceilings too)", bench_compiler());
    fprintf(out, "cpu       %s\n", cpu);
    if (setup->wick.target == WICK_TARGET_CUDA)
        fprintf(out, "gpu       %s\n", bench_gpu_name());
    for (const bench_peer *peer = setup->peers; peer < setup->peers + setup->peer_count; peer++)
        fprintf(out, "%-9s %s%s\n", peer->name, peer->absence[0] ? "missing: " : peer->version,
                peer->absence);
    const bench_ceilings *ceilings = &report->ceilings;
    if (setup->wick.target == WICK_TARGET_CUDA) {
        fprintf(out, "ceiling   device copy %.1f GB/s\n", ceilings->device_copy_bytes * 1e-9);
        return;
    }
    fprintf(out, "ceilings  read %.1f GB/s, copy %.1f, non-temporal copy %.1f (%s)\n",
            ceilings->read_bytes * 1e-9, ceilings->copy_bytes * 1e-9,
            ceilings->non_temporal_copy_bytes * 1e-9, setup->simd->name);
    for (bench_factors kind = 0; kind < BENCH_FACTOR_KINDS; kind++) {
        const bench_multiply_add *way = bench_find_multiply_add(setup->simd, kind);
        fprintf(out, "%s%s ", kind == 0 ? "          " : "; ", bench_factor_names[kind]);
        if (way)
            fprintf(out, "%.1f GOP/s (%s)", ceilings->operations[kind] * 1e-9, way->instruction);
        else
            fputs("not measured", out);
    }
    fputc('\n', out);
}

void bench_print_table(FILE *out, const bench_report *report) {
    const bench_suite *suite = report->suite;
    bool shows_operations = false;
    print_heading(out, report);
    for (size_t i = 0; i < suite->count; i++) {
        const char *group = suite->entries[i].test.group, *absence = suite->entries[i].test.absence;
        if (absence[0]) {
            if (bench_starts_group(suite, i))
                fprintf(out, "\n%s: not measured, as %s\n", group, absence);
            continue;
        }
        if (bench_starts_group(suite, i)) {
            row titles = {"",      "time",   "ns/elem", "GB/s",   "best peer",
                          "ratio", "spread", "target ", "ceiling"};
            shows_operations = counts_operations(suite, i);
            SET(titles.name, "%s", group);
            if (shows_operations)
                SET(titles.each, "GOP/s");
            fputc('\n', out);
            print_row(out, &titles);
        }
        print_case(out, report, i, shows_operations);
        if (i + 1 == suite->count || bench_starts_group(suite, i + 1))
            print_mean(out, "  mean", bench_mean_of(report, group));
    }
    fputc('\n', out);
    print_mean(out, "all groups, each with the same weight", bench_mean_of_groups(report));
    print_mean(out, "all cases", bench_mean_of_cases(report));
    fputs("ratio: the best peer's time over Wick's.  spread: the range of the middle half of the "
          "rounds.\n"
          "ceiling: Wick's speed as a share of only moving the same bytes, or only multiplying.\n"
          "^ a share of the speed of the built-in op that does as much work, such as linear.\n"
          "* less accurate than the op's bound.  ! below its target.\n",
          out);
    if (report->setup->wick.target == WICK_TARGET_CUDA)
        fputs(
            "Below a case: each peer's or candidate's time, and that over Wick's.  > the schedule "
            "that Wick chose.\n",
            out);
}
