/* wick trace compare: two sets of traces or benchmarks, line by line. */
#include <stdlib.h>

#include "benchmark.h"
#include "commands.h"
#include "plots.h"
#include "verdict.h"

enum {
    EXIT_SLOWER = 1,
    EXIT_CANNOT_TELL = 2,
    MOST_LINES = 20000
};

/* Of all the time in a section. Less than this is too little to judge, or to matter. */
static const double least_share = 0.01;

typedef struct line {
    tally total; /* of both sets, to order them by */
    sample sides[2];
} line;

typedef struct comparison {
    bool keeps_numbers, is_of_benchmarks;
    double threshold;
    int runs[2], side;
    tallies whole, spans, ops, cases;
    catalog names;
    int verdicts[VERDICT_GONE + 1], failed_cases;
    bar *bars;
    size_t bar_count;
} comparison;

static sample *add_time(comparison *c, tallies *section, const char *name, double seconds) {
    line *to = (line *)tally_for(&c->names, section, name, sizeof *to, MOST_LINES);
    sample *side = &to->sides[c->side];
    count_once(&to->total, seconds);
    side->count++;
    side->sum += seconds;
    side->squares += seconds * seconds;
    return side;
}

static void add_spans(comparison *c, const span *parent) {
    for (const tally *each = parent->spans.first; each; each = each->next) {
        add_time(c, &c->spans, span_path((const span *)each), each->seconds);
        add_spans(c, (const span *)each);
    }
}

static bool add_traced_run(comparison *c, source *from) {
    profile *run = lasting(1, sizeof *run);
    run->keeps_numbers = c->keeps_numbers;
    if (!add_trace(run, from))
        return false;
    if (run->facts.dropped > 0 || !run->facts.is_complete)
        return complain("%s %s, so its totals cannot be compared", from->path,
                        run->facts.dropped > 0 ? "has dropped events"
                                               : "ends before its program did");
    add_time(c, &c->whole, "all calls", run->calls.seconds);
    add_spans(c, &run->root);
    for (const tally *op = run->ops.first; op; op = op->next)
        add_time(c, &c->ops, op->name, op->seconds);
    return true;
}

static bool add_benchmark_run(comparison *c, source *from) {
    const json *run = read_benchmark(from);
    FOR_MEMBERS(test, member(run, "cases")) {
        const json *seconds = subject_seconds(test);
        const char *name =
            lasting_text("%s/%s", text_or(test, "group", ""), text_or(test, "name", ""));
        if (!seconds) {
            c->failed_cases += !complain("%s has no time for %s", from->path, name);
            continue;
        }
        sample *side = add_time(c, &c->cases, name, amount_at(seconds, "median"));
        side->low = amount_at(seconds, "low");
        side->high = amount_at(seconds, "high");
    }
    return run != NULL;
}

static bool add_run(comparison *c, const char *path) {
    source opened;
    if (!open_source(path, &opened))
        return false;
    if (c->runs[0] > 0 && opened.is_benchmark != c->is_of_benchmarks) {
        fclose(opened.file);
        return complain("%s is not of the first file's kind: give all traces, or all benchmarks",
                        path);
    }
    c->is_of_benchmarks = opened.is_benchmark;
    c->runs[c->side]++;
    return opened.is_benchmark ? add_benchmark_run(c, &opened) : add_traced_run(c, &opened);
}

static void add_verdict(comparison *c, table *to, line *l) {
    static const char *const words[] = {
        "within noise", "under threshold", "faster", "SLOWER", "cannot tell", "new", "gone"};
    sample *before = &l->sides[0], *after = &l->sides[1];
    if (!c->is_of_benchmarks) { /* a run that lacks it spent no time on it */
        before->count = c->runs[0];
        after->count = c->runs[1];
    }
    const verdict found = judge_change(before, after, c->threshold);
    const double was = mean_of(before), is = mean_of(after), change = 100 * (is / was - 1);
    c->verdicts[found]++;
    c->bars[c->bar_count++] = (bar){l->total.name, was / is};
    add_row(to, (row){.cells = {as_time(was), as_share(spread_of(before) / was), as_time(is),
                                as_share(spread_of(after) / is),
                                isfinite(change) ? lasting_text("%+.1f%%", change) : "-",
                                words[found], l->total.name},
                      .tone = found == VERDICT_SLOWER   ? "bad"
                              : found == VERDICT_FASTER ? "good"
                                                        : NULL});
}

static void put_section(document *doc, comparison *c, const char *name, const tallies *section) {
    table rows = {
        .header.cells = {"Before", "Spread", "After", "Spread", "Change", "Verdict", name},
        .figures = 5};
    const double least = c->whole.first ? least_share * c->whole.first->seconds : 0;
    for (tally **each = by_cost(section); *each && (*each)->seconds >= least; each++)
        add_verdict(c, &rows, (line *)*each);
    if (!rows.last)
        return;
    put_heading(doc, lasting_text("By %s", name));
    put_table(doc, &rows);
}

static int put_comparison(document *doc, comparison *c) {
    c->bars = lasting(c->whole.count + c->spans.count + c->ops.count + c->cases.count, sizeof(bar));
    put_section(doc, c, "run", &c->whole);
    put_section(doc, c, "span", &c->spans);
    put_section(doc, c, "op", &c->ops);
    put_section(doc, c, "case", &c->cases);
    const int *counts = c->verdicts, same = counts[VERDICT_NOISE] + counts[VERDICT_SMALL];
    put_heading(doc, "Result");
    put_paragraph(doc, "%d slower and %d faster by over %g%%; %d the same.", counts[VERDICT_SLOWER],
                  counts[VERDICT_FASTER], 100 * c->threshold, same);
    if (counts[VERDICT_UNKNOWN] > 0)
        put_paragraph(doc, "One trace says nothing of the noise: give several on each side.");
    put_bars(doc, "Speed after, over speed before", c->bars, c->bar_count);
    if (counts[VERDICT_SLOWER] > 0)
        return EXIT_SLOWER;
    const bool is_judged =
        !counts[VERDICT_UNKNOWN] && !c->failed_cases && same + counts[VERDICT_FASTER] > 0;
    return is_judged ? EXIT_SUCCESS : EXIT_CANNOT_TELL;
}

/* The index of "vs", or 0 for two files without it. */
static int find_divide(char **paths, int count) {
    for (int i = 1; i < count - 1; i++)
        if (strcmp(paths[i], "vs") == 0)
            return i;
    if (count != 2 || strcmp(paths[0], "vs") == 0 || strcmp(paths[1], "vs") == 0)
        misuse("give two files, or two sets of them with 'vs' between");
    return 0;
}

int compare_command(int argc, char **argv) {
    static const struct option flags[] = {{"output", required_argument, NULL, 'o'},
                                          {"threshold", required_argument, NULL, 't'},
                                          {"numbered", no_argument, NULL, 'n'},
                                          {0}};
    comparison c = {.threshold = 0.05};
    const char *output = NULL;
    for (int flag; (flag = next_flag(argc, argv, flags));) {
        char *end = NULL;
        output = flag == 'o' ? optarg : output;
        c.keeps_numbers |= flag == 'n';
        c.threshold = flag == 't' ? strtod(optarg, &end) / 100 : c.threshold;
        if (end && (end == optarg || (*end && strcmp(end, "%") != 0) || !(c.threshold >= 0)))
            misuse("--threshold is a percentage, such as 2.5, not '%s'", optarg);
    }
    char **paths = argv + optind;
    const int divide = find_divide(paths, argc - optind);
    refuse_to_replace(output, paths);
    for (int i = 0; paths[i]; i++) {
        c.side = i > divide;
        if ((divide == 0 || i != divide) && !add_run(&c, paths[i]))
            return EXIT_CANNOT_TELL;
    }
    document doc;
    const char *title = lasting_text("%d run%s before, and %d after", c.runs[0],
                                     c.runs[0] == 1 ? "" : "s", c.runs[1]);
    if (!open_document(output, kind_of_path(output, DOCUMENT_TEXT), title, &doc))
        return EXIT_CANNOT_TELL;
    const int status = put_comparison(&doc, &c);
    return close_document(&doc) ? status : EXIT_CANNOT_TELL;
}
