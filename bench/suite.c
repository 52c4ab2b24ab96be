/* The suite: the cases that a run has selected. */
#include "suite.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_selected(bench_suite *suite, const char *group, const char *name) {
    char path[2 * BENCH_NAME_BYTES];
    snprintf(path, sizeof path, "%s/%s", group, name);
    bool selected = suite->options->filter_count == 0;
    for (int i = 0; i < suite->options->filter_count; i++) {
        const char *glob = suite->options->filters[i];
        if (!fnmatch(glob, group, 0) || !fnmatch(glob, name, 0) ||
            !fnmatch(glob, path, FNM_PATHNAME))
            selected = suite->matched[i] = true;
    }
    return selected;
}

static bool make_room(bench_suite *suite) {
    if (suite->count < suite->capacity)
        return true;
    size_t capacity = 2 * suite->capacity + 16;
    bench_entry *entries = realloc(suite->entries, capacity * sizeof *entries);
    if (!entries)
        return false;
    suite->entries = entries;
    suite->capacity = capacity;
    return true;
}

void bench_add_case(bench_suite *suite, const char *group, const char *name, bench_prepare *prepare,
                    const void *spec, size_t spec_bytes) {
    if (!is_selected(suite, group, name))
        return;
    void *copy = make_room(suite) ? malloc(spec_bytes) : NULL;
    if (!copy) {
        suite->out_of_memory = true;
        return;
    }
    bench_entry *entry = &suite->entries[suite->count++];
    *entry = (bench_entry){.prepare = prepare, .spec = memcpy(copy, spec, spec_bytes)};
    snprintf(entry->test.group, sizeof entry->test.group, "%s", group);
    snprintf(entry->test.name, sizeof entry->test.name, "%s", name);
}

void bench_note_plan(bench_case *test, const wick_plan_info *plan) {
    snprintf(test->variant, sizeof test->variant, "%s %s%s", wick_target_name(plan->target),
             plan->variant, plan->streams ? " streaming" : "");
    snprintf(test->slow, sizeof test->slow, "%s", plan->slow ? plan->slow : "");
}

bool bench_starts_group(const bench_suite *suite, size_t index) {
    return index == 0 ||
           strcmp(suite->entries[index].test.group, suite->entries[index - 1].test.group) != 0;
}

void bench_run_entry(const bench_setup *setup, bench_entry *entry) {
    bench_case *test = &entry->test;
    entry->prepare(setup, entry->spec, test);
    if (!test->failure[0] && !test->absence[0])
        bench_measure(test, &setup->effort, &entry->result);
    if (test->hooks.release)
        test->hooks.release(test->hooks.state);
}

void bench_release_suite(bench_suite *suite) {
    for (size_t i = 0; i < suite->count; i++)
        free(suite->entries[i].spec);
    free(suite->entries);
}
