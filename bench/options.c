/* The benchmark's command line. */
#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "messages.h"

enum {
    MAX_THREADS = 1024
};

void bench_print_usage(FILE *out) {
    fputs("usage: wick bench [FILE.lua] [OPTION...]\n"
          "\n"
          "Times the built-in ops against their peers, or the ops in FILE.lua.\n"
          "\n"
          "  --filter GLOB  only cases whose group, name or group/name matches; may be repeated\n"
          "  --case PHRASE  time this call instead, as in 'sum f32:512x4096 axis=0'; may be "
          "repeated\n"
          "  --list         name the cases and run none\n"
          "  --quick        fewer rounds, in a quarter of the time\n"
          "  --limit S      give slow cases fewer rounds, so as to end in about S seconds\n"
          "  --threads N    threads for Wick, its peers and the ceilings (default: 1)\n"
          "  --target T     the highest CPU target for Wick to use; or cuda, for the first GPU\n"
          "  --schedules    with --target cuda, time each candidate schedule of a product too\n"
          "  --json         print JSON instead of a table\n",
          out);
}

static bool set_filter(bench_options *options, const char *value) {
    if (options->filter_count == BENCH_MAX_FILTERS)
        return bench_complain("more than %d filters", BENCH_MAX_FILTERS);
    options->filters[options->filter_count++] = value;
    return true;
}

static bool set_case(bench_options *options, const char *value) {
    if (options->case_count == BENCH_MAX_CASES)
        return bench_complain("more than %d cases", BENCH_MAX_CASES);
    options->cases[options->case_count++] = value;
    return true;
}

static bool set_threads(bench_options *options, const char *value) {
    char *end;
    long threads = strtol(value, &end, 10);
    if (*end || threads < 1 || threads > MAX_THREADS)
        return bench_complain("--threads takes a number from 1 to %d, not '%s'", MAX_THREADS,
                              value);
    options->threads = (int)threads;
    return true;
}

static bool set_limit(bench_options *options, const char *value) {
    char *end;
    options->limit = strtod(value, &end);
    return (!*end && options->limit > 0) ||
           bench_complain("--limit takes a number of seconds, not '%s'", value);
}

static bool set_target(bench_options *options, const char *value) {
    if (wick_target_parse(value, &options->target) != WICK_OK)
        return bench_complain("--target: %s", wick_error_message());
    if (options->target != WICK_TARGET_BEST && !wick_target_available(options->target))
        return bench_complain("--target: this build or this machine cannot run '%s'", value);
    return true;
}

static const struct valued_flag {
    const char *name;
    bool (*set)(bench_options *options, const char *value);
} valued_flags[] = {{"--filter", set_filter},
                    {"--case", set_case},
                    {"--limit", set_limit},
                    {"--threads", set_threads},
                    {"--target", set_target}};

/* Matches both "--flag" and "--flag=value". */
static const struct valued_flag *find_valued_flag(const char *argument) {
    size_t length = strcspn(argument, "=");
    for (size_t i = 0; i < sizeof valued_flags / sizeof *valued_flags; i++)
        if (strlen(valued_flags[i].name) == length &&
            strncmp(argument, valued_flags[i].name, length) == 0)
            return &valued_flags[i];
    return NULL;
}

static bool read_lone_argument(bench_options *options, const char *argument) {
    if (strcmp(argument, "--json") == 0)
        options->json = true;
    else if (strcmp(argument, "--quick") == 0)
        options->quick = true;
    else if (strcmp(argument, "--schedules") == 0)
        options->schedules = true;
    else if (strcmp(argument, "--list") == 0)
        options->list = true;
    else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
        options->help = true;
    else if (argument[0] == '-')
        return bench_complain("unknown option '%s'; --help lists the options", argument);
    else if (options->file)
        return bench_complain("one file at a time, not both '%s' and '%s'", options->file,
                              argument);
    else
        options->file = argument;
    return true;
}

bool bench_parse(int argc, char *const *argv, bench_options *options) {
    *options = (bench_options){.threads = 1};
    for (int i = 0; i < argc; i++) {
        const struct valued_flag *flag = find_valued_flag(argv[i]);
        if (!flag) {
            if (!read_lone_argument(options, argv[i]))
                return false;
            continue;
        }
        const char *equals = strchr(argv[i], '=');
        if (!equals && i + 1 == argc)
            return bench_complain("%s needs a value", flag->name);
        if (!flag->set(options, equals ? equals + 1 : argv[++i]))
            return false;
    }
    return !options->schedules || options->target == WICK_TARGET_CUDA ||
           bench_complain("--schedules needs --target cuda");
}
