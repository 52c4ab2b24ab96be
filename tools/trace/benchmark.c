/* Reading a benchmark's results, and showing them. */
#include "benchmark.h"

#include <stdlib.h>

#include "command.h"
#include "plots.h"

enum {
    BENCHMARK_VERSION = 1,
    MOST_BYTES = 16 << 20 /* a whole run is under 1 MB */
};

const json *read_benchmark(source *from) {
    char *text = allocate(MOST_BYTES, 1);
    const size_t length = from->is_benchmark ? fread(text, 1, MOST_BYTES, from->file) : 0;
    fclose(from->file);
    const json *run =
        parse_json(lasting(1, sizeof(json_store)), text, length < MOST_BYTES ? length : 0);
    free(text);
    const double version = number_at(run, "format_version");
    if (strcmp(text_or(run, "format", ""), "wick-bench") != 0 || !(version >= 1))
        complain("%s is %s the whole output of `wick bench --json`", from->path,
                 from->is_benchmark ? "not a trace, as WICK_TRACE=FILE records, nor" : "not");
    else if (version > BENCHMARK_VERSION)
        complain("%s is a benchmark of version %g, and this Wick reads only up to %d", from->path,
                 version, BENCHMARK_VERSION);
    else
        return run;
    return NULL;
}

const json *subject_seconds(const json *test) {
    const json *seconds = member(first_of(member(test, "contenders")), "seconds");
    return amount_at(seconds, "median") > 0 ? seconds : NULL;
}

static const char *aim(const json *target, const char *(*as_figure)(double)) {
    const json *met = member(target, "met");
    if (!met)
        return "";
    return lasting_text("%s%s", as_figure(number_at(target, "value")),
                        met->kind == JSON_IS_FLAG && met->number == 0 ? " missed" : "");
}

static row case_row(const json *test) {
    const double ratio = number_at(test, "ratio"), share = number_at(test, "ceiling_share");
    const char *name = text_or(test, "name", ""), *failure = text_at(test, "failure");
    return (row){.cells = {as_share(share), aim(member(test, "ceiling_target"), as_share),
                           as_time(number_at(subject_seconds(test), "median")), as_ratio(ratio),
                           aim(member(test, "ratio_target"), as_ratio),
                           text_or(test, "best_peer", ""),
                           failure ? lasting_text("%s failed: %s", name, failure) : name},
                 .share = share,
                 .tone = failure || ratio < 1 ? "bad" : NULL};
}

static const char *mean_in_words(const json *mean) {
    if (text_at(mean, "not_measured"))
        return lasting_text("not measured, as %s", text_at(mean, "not_measured"));
    if (amount_at(mean, "cases") == 0)
        return "no peers";
    return lasting_text("%s the best peer over %s cases, %s lost",
                        as_ratio(number_at(mean, "ratio")), as_count(number_at(mean, "cases")),
                        as_count(number_at(mean, "losses")));
}

static void put_group(document *doc, const json *run, const json *group) {
    const char *name = text_or(group, "name", "");
    table rows = {
        .header.cells = {"Of ceiling", "Aim", "Time", "Ratio", "Aim", "Best peer", "Case"},
        .figures = 5};
    FOR_MEMBERS(test, member(run, "cases")) {
        if (strcmp(text_or(test, "group", ""), name) == 0)
            add_row(&rows, case_row(test));
    }
    put_heading(doc, lasting_text("%s: %s", name, mean_in_words(group)));
    put_table(doc, &rows);
}

static void put_chart(document *doc, const json *run) {
    size_t count = 0;
    FOR_MEMBERS(group, member(run, "groups")) {
        count++;
    }
    bar *bars = lasting(count, sizeof *bars), *end = bars;
    FOR_MEMBERS(group, member(run, "groups")) {
        if (amount_at(group, "ratio") > 0)
            *end++ = (bar){text_or(group, "name", ""), number_at(group, "ratio")};
    }
    put_bars(doc, "Speed over the best peer, as each group's geometric mean", bars,
             (size_t)(end - bars));
}

void put_benchmark(document *doc, const json *run) {
    phrase_text peers = {""};
    FOR_MEMBERS(peer, member(run, "peers")) {
        if (!text_at(peer, "missing"))
            extend_phrase(&peers, "%s%s %s", *peers.text ? "; " : "", text_or(peer, "name", ""),
                          text_or(peer, "version", ""));
    }
    const double threads = number_at(run, "threads");
    put_paragraph(doc, "Wick %s on %s, %s, %s thread%s%s: %s.", text_or(run, "wick", ""),
                  text_or(run, "gpu", text_or(run, "cpu", "")), text_or(run, "target", ""),
                  as_count(threads), threads == 1 ? "" : "s",
                  flag_at(run, "quick") ? ", a quick run" : "", mean_in_words(member(run, "mean")));
    if (*peers.text)
        put_paragraph(doc, "Peers: %s.", peers.text);
    put_chart(doc, run);
    FOR_MEMBERS(group, member(run, "groups")) {
        put_group(doc, run, group);
    }
}
