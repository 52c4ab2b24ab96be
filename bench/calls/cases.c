/* From lines of text to cases. */
#include "calls/cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calls/call.h"
#include "timed.wick.h"

static void append(phrase_text *to, const char *words) {
    extend_phrase(to, "%s%s", to->text[0] ? " " : "", words + strspn(words, " "));
}

static bool read_option(const char *word, const char *name, double *value) {
    const size_t length = strlen(name);
    char *end;
    if (strncmp(word, name, length) != 0 || word[length] != '=')
        return false;
    *value = strtod(word + length + 1, &end);
    return !*end && *value >= 0;
}

static bool read_rival(const char *word, bench_goal *goal) {
    static const char *const words[] = {"--over=torch", "--over=cublas"};
    for (size_t i = 0; i < BENCH_COUNT(words); i++)
        if (strcmp(word, words[i]) == 0) {
            goal->peer = words[i] + strlen("--over=");
            return true;
        }
    return false;
}

static bool read_word(bench_call *call, const char *word) {
    if (strcmp(word, "--in-place") == 0)
        return call->is_in_place = true;
    return read_rival(word, &call->test->goal) ||
           read_option(word, "--goal", &call->test->goal.ratio) ||
           read_option(word, "--share", &call->test->goal.share) ||
           read_option(word, "--terms", &call->terms) ||
           read_option(word, "--bytes", &call->bytes) ||
           read_option(word, "--tolerance", &call->tolerance) ||
           read_phrase_word(&call->phrase, word);
}

/* The words after --like, up to the next option, are a phrase of their own. */
bool bench_read_call(bench_call *call, const bench_call_spec *spec) {
    phrase_text copy = spec->words;
    char *rest = NULL;
    bool is_like = false;
    call->spec = spec;
    call->tolerance = -1;
    call->like_spec.module = spec->module;
    begin_phrase(&call->phrase, spec->module);
    for (char *word = strtok_r(copy.text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        const bool is_option = strncmp(word, "--", 2) == 0;
        is_like = is_option ? strcmp(word, "--like") == 0 : is_like;
        if (!is_like && !read_word(call, word))
            return false;
        if (!is_like || !is_option)
            append(is_like ? &call->like_spec.words : &call->words, word);
    }
    return finish_phrase(&call->phrase);
}

wick_dtype bench_precision_of(const bench_call *call) {
    const phrase *words = &call->phrase;
    for (size_t i = 0; i < words->args.param_count; i++)
        if (strcmp(words->params[i].name, "precision") == 0)
            return (wick_dtype)words->params[i].value.as.i;
    return WICK_NO_DTYPE;
}

static bool runs_on_gpu(const phrase *call) {
    const wick_dtype any[WICK_MAX_OPERANDS] = {call->inputs->dtype};
    return wick_supports(call->op, WICK_CUDA, any);
}

void bench_add_call(bench_suite *suite, const char *group, const char *name,
                    const bench_call_spec *spec) {
    bench_case test;
    bench_call *call = calloc(1, sizeof *call);
    suite->out_of_memory |= !call;
    if (!call)
        return;
    call->test = &test;
    /* Any other problem is reported when the case runs. */
    const bool is_on_gpu = suite->options->target == WICK_TARGET_CUDA;
    const bool is_possible = bench_read_call(call, spec) ? !is_on_gpu || runs_on_gpu(&call->phrase)
                                                         : !call->phrase.is_left_out;
    if (is_possible && (read_phrase(&call->phrase, spec->module, call->like_spec.words) ||
                        !call->phrase.is_left_out))
        bench_add_case(suite, group, name, bench_prepare_call, spec, sizeof *spec);
    free(call);
}

/* What follows a mark in a group's line, or null if it has no such mark. */
static const char *words_after(const char *line, const char *mark) {
    const char *words = strstr(line, mark);
    return words ? words + strlen(mark) : NULL;
}

/* The factors that a group's line says it needs an instruction for. */
static bench_factors needs_of(const char *line) {
    const char *words = words_after(line, "] needs ");
    for (bench_factors kind = 0; words && kind < BENCH_FACTOR_KINDS; kind++)
        if (strcmp(words, bench_factor_names[kind]) == 0)
            return kind;
    return BENCH_F32;
}

/* A line is "[GROUP]", or a name and a phrase, which goes on in any lines that are indented. */
void bench_add_family_cases(bench_suite *suite) {
    char group[BENCH_NAME_BYTES] = "", name[BENCH_NAME_BYTES];
    const char *heading = "";
    for (const char *const *line = bench_family_lines; *line; line++) {
        int length = 0;
        if (sscanf(*line, "[%127[^]]]", group) == 1)
            heading = *line;
        if (**line == '[' || **line == '#' || sscanf(*line, "%127s%n", name, &length) != 1)
            continue;
        const char *gpu_words = words_after(heading, "] on gpu");
        const char *common_words = gpu_words ? gpu_words : words_after(heading, "] with");
        bench_call_spec spec = {
            .module = &timed_module, .needs = needs_of(heading), .has_cpu_goals = !gpu_words};
        append(&spec.words, *line + length);
        while (line[1] && line[1][0] == ' ')
            append(&spec.words, *++line);
        if (common_words && *common_words)
            append(&spec.words, common_words);
        if (!gpu_words || suite->options->target == WICK_TARGET_CUDA)
            bench_add_call(suite, group, name, &spec);
    }
}

void bench_add_given_cases(bench_suite *suite, const wick_module *module) {
    for (int i = 0; i < suite->options->case_count; i++) {
        bench_call_spec spec = {.module = module ? module : &timed_module};
        append(&spec.words, suite->options->cases[i]);
        bench_add_case(suite, "given", spec.words.text, bench_prepare_call, &spec, sizeof spec);
    }
}
