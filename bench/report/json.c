/* A run as JSON, one case a line. docs/benchmark.md describes the fields. */
#include <math.h>

#include "machine.h"
#include "report/report.h"

/* Raised when a field is removed or changes its meaning, but not when one is added. */
enum {
    FORMAT_VERSION = 1
};

typedef struct writer {
    FILE *out;
    int depth;
    bool follows_value;
} writer;

/* The members of the top object, and of its own members, each get a line. */
enum {
    BROKEN_DEPTH = 2
};

static void write_quoted(writer *json, const char *text) {
    fputc('"', json->out);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fprintf(json->out, "\\%c", *text);
        else if ((unsigned char)*text < ' ')
            fprintf(json->out, "\\u%04x", (unsigned)*text);
        else
            fputc(*text, json->out);
    }
    fputc('"', json->out);
}

/* `key` is null inside an array. */
static void start_value(writer *json, const char *key) {
    if (json->follows_value)
        fputs(json->depth > BROKEN_DEPTH ? ", " : ",", json->out);
    if (json->depth > 0 && json->depth <= BROKEN_DEPTH)
        fprintf(json->out, "\n%*s", 2 * json->depth, "");
    if (key)
        fprintf(json->out, "\"%s\": ", key);
    json->follows_value = true;
}

static void open_bracket(writer *json, const char *key, char bracket) {
    start_value(json, key);
    fputc(bracket, json->out);
    json->depth++;
    json->follows_value = false;
}

static void close_bracket(writer *json, char bracket) {
    if (json->depth-- <= BROKEN_DEPTH && json->follows_value)
        fprintf(json->out, "\n%*s", 2 * json->depth, "");
    fprintf(json->out, "%c%s", bracket, json->depth == 0 ? "\n" : "");
    json->follows_value = true;
}

static void write_word(writer *json, const char *key, const char *word) {
    start_value(json, key);
    fputs(word, json->out);
}

/* No text and empty text both give null. */
static void write_text(writer *json, const char *key, const char *text) {
    start_value(json, key);
    if (text && *text)
        write_quoted(json, text);
    else
        fputs("null", json->out);
}

static void write_number(writer *json, const char *key, double value) {
    start_value(json, key);
    if (!isfinite(value))
        fputs("null", json->out);
    else
        fprintf(json->out, value == floor(value) ? "%.0f" : "%.5g", value);
}

static void write_quartiles(writer *json, const char *key, const bench_quartiles *quartiles) {
    if (!quartiles) {
        write_word(json, key, "null");
        return;
    }
    open_bracket(json, key, '{');
    write_number(json, "low", quartiles->low);
    write_number(json, "median", quartiles->median);
    write_number(json, "high", quartiles->high);
    close_bracket(json, '}');
}

static void write_contender(writer *json, const bench_contender *contender,
                            const bench_score *score) {
    static const char *const roles[] = {"subject", "peer", "ceiling", "candidate"};
    static const char *const verdicts[] = {"unchecked", "right", "less accurate", "wrong"};
    open_bracket(json, NULL, '{');
    write_text(json, "name", contender->name);
    write_text(json, "role", roles[contender->role]);
    write_number(json, "threads", contender->threads);
    write_text(json, "output", verdicts[score->accuracy.verdict]);
    bool is_checked = score->accuracy.verdict != BENCH_UNCHECKED;
    write_number(json, "ulp", is_checked ? score->accuracy.ulp : (double)NAN);
    write_number(json, "overhead_seconds",
                 contender->overhead && score->timed ? score->overhead_seconds : (double)NAN);
    write_quartiles(json, "seconds", score->timed ? &score->seconds : NULL);
    write_quartiles(json, "ratio", score->timed ? &score->ratio : NULL);
    close_bracket(json, '}');
}

static void write_target(writer *json, const char *key, double goal, const char *peer,
                         bench_outcome outcome) {
    static const char *const outcomes[] = {"null", "true", "false"};
    if (goal == 0) {
        write_word(json, key, "null");
        return;
    }
    open_bracket(json, key, '{');
    write_number(json, "value", goal);
    write_text(json, "peer", peer);
    write_word(json, "met", outcomes[outcome]);
    close_bracket(json, '}');
}

static void write_memory(writer *json, const bench_memory *memory) {
    if (memory->needed == 0) {
        write_word(json, "memory", "null");
        return;
    }
    const bool is_met = memory->resident <= BENCH_MEMORY_GOAL * memory->needed;
    open_bracket(json, "memory", '{');
    write_number(json, "resident_bytes", memory->resident);
    write_number(json, "needed_bytes", memory->needed);
    write_target(json, "target", BENCH_MEMORY_GOAL, NULL, is_met ? BENCH_MET : BENCH_MISSED);
    close_bracket(json, '}');
}

static void open_case(writer *json, const bench_case *test) {
    open_bracket(json, NULL, '{');
    write_text(json, "group", test->group);
    write_text(json, "name", test->name);
}

static void write_case(writer *json, const bench_report *report, size_t index) {
    const bench_entry *entry = &report->suite->entries[index];
    const bench_case *test = &entry->test;
    bench_standing standing = bench_standing_of(report, index);
    open_case(json, test);
    write_text(json, "failure", test->failure);
    write_text(json, "variant", test->variant);
    write_text(json, "schedule", test->schedule);
    write_text(json, "slow", test->slow);
    write_number(json, "elements", test->elements);
    write_number(json, "bytes", test->bytes);
    write_number(json, "operations", test->operations > 0 ? test->operations : (double)NAN);
    write_number(json, "rounds", entry->result.rounds);
    write_text(json, "best_peer",
               standing.best_peer < 0 ? NULL : test->contenders[standing.best_peer].name);
    write_number(json, "ratio", standing.ratio);
    write_target(json, "ratio_target", standing.goal.ratio, standing.goal.peer,
                 standing.ratio_outcome);
    write_number(json, "ceiling_share", standing.share);
    write_text(json, "like", test->like);
    write_target(json, "ceiling_target", standing.goal.share, NULL, standing.share_outcome);
    write_memory(json, &test->memory);
    open_bracket(json, "contenders", '[');
    for (int i = 0; i < test->contender_count; i++)
        write_contender(json, &test->contenders[i], &entry->result.scores[i]);
    close_bracket(json, ']');
    close_bracket(json, '}');
}

/* `first` is a group's first case, or null for a mean of the whole run. */
static void write_mean(writer *json, const char *key, bench_mean mean, const char *counted,
                       const bench_case *first) {
    open_bracket(json, key, '{');
    if (first) {
        write_text(json, "name", first->group);
        write_text(json, "not_measured", first->absence);
    }
    write_number(json, "ratio", mean.ratio);
    write_number(json, counted, mean.cases);
    write_number(json, "losses", mean.losses);
    close_bracket(json, '}');
}

static void write_conditions(writer *json, const bench_report *report) {
    const bench_setup *setup = report->setup;
    char cpu[BENCH_NAME_BYTES];
    bench_cpu_name(cpu, sizeof cpu);
    write_text(json, "wick", wick_version());
    write_text(json, "cpu", cpu);
    if (setup->wick.target == WICK_TARGET_CUDA)
        write_text(json, "gpu", bench_gpu_name());
    write_text(json, "compiler", bench_compiler());
    write_text(json, "target", wick_target_name(setup->wick.target));
    write_number(json, "threads", setup->wick.threads);
    write_word(json, "quick", report->suite->options->quick ? "true" : "false");

    open_bracket(json, "peers", '[');
    for (int i = 0; i < setup->peer_count; i++) {
        open_bracket(json, NULL, '{');
        write_text(json, "name", setup->peers[i].name);
        write_text(json, "version", setup->peers[i].version);
        write_text(json, "missing", setup->peers[i].absence);
        close_bracket(json, '}');
    }
    close_bracket(json, ']');

    const bench_ceilings *ceilings = &report->ceilings;
    open_bracket(json, "ceilings", '{');
    write_number(json, "vector_bytes", setup->simd->vector_bytes);
    write_number(json, "read_bytes_per_second", ceilings->read_bytes);
    write_number(json, "copy_bytes_per_second", ceilings->copy_bytes);
    write_number(json, "non_temporal_copy_bytes_per_second", ceilings->non_temporal_copy_bytes);
    write_number(json, "device_copy_bytes_per_second", ceilings->device_copy_bytes);
    write_number(json, "f32_operations_per_second", ceilings->operations[BENCH_F32]);
    write_number(json, "bf16_operations_per_second", ceilings->operations[BENCH_BF16]);
    write_number(json, "int8_operations_per_second", ceilings->operations[BENCH_BYTES]);
    close_bracket(json, '}');
}

static writer start_document(FILE *out, const char *format) {
    writer json = {.out = out};
    open_bracket(&json, NULL, '{');
    write_text(&json, "format", format);
    write_number(&json, "format_version", FORMAT_VERSION);
    return json;
}

void bench_print_json(FILE *out, const bench_report *report) {
    const bench_suite *suite = report->suite;
    writer json = start_document(out, "wick-bench");
    write_conditions(&json, report);
    open_bracket(&json, "cases", '[');
    for (size_t i = 0; i < suite->count; i++)
        if (!suite->entries[i].test.absence[0])
            write_case(&json, report, i);
    close_bracket(&json, ']');
    open_bracket(&json, "groups", '[');
    for (size_t i = 0; i < suite->count; i++) {
        const bench_case *test = &suite->entries[i].test;
        if (bench_starts_group(suite, i))
            write_mean(&json, NULL, bench_mean_of(report, test->group), "cases", test);
    }
    close_bracket(&json, ']');
    write_mean(&json, "mean_of_groups", bench_mean_of_groups(report), "groups", NULL);
    write_mean(&json, "mean", bench_mean_of_cases(report), "cases", NULL);
    close_bracket(&json, '}');
}

void bench_print_json_names(FILE *out, const bench_suite *suite) {
    writer json = start_document(out, "wick-bench-list");
    open_bracket(&json, "cases", '[');
    for (size_t i = 0; i < suite->count; i++) {
        open_case(&json, &suite->entries[i].test);
        close_bracket(&json, '}');
    }
    close_bracket(&json, ']');
    close_bracket(&json, '}');
}
