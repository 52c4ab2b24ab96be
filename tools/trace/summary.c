/* wick trace summary and wick trace view, which differ only in their default form. */
#include <stdlib.h>
#include <unistd.h>

#include "benchmark.h"
#include "commands.h"
#include "report.h"

typedef struct request {
    const char *output, *ceilings;
    document_kind kind;
    profile profile;
    const json *benchmark;
} request;

static bool read_files(request *asked, char **paths, int count) {
    for (int i = 0; i < count; i++) {
        source opened;
        if (!open_source(paths[i], &opened))
            return false;
        if (opened.is_benchmark && count == 1)
            return (asked->benchmark = read_benchmark(&opened)) != NULL;
        if (!add_trace(&asked->profile, &opened))
            return false;
    }
    return true;
}

static bool write_report(const request *asked) {
    document doc;
    limits within;
    const profile *of = &asked->profile;
    const char *title = asked->benchmark     ? "Wick benchmark"
                        : of->file_count > 1 ? lasting_text("%d traces", of->file_count)
                                             : lasting_text("Trace of %s", of->facts.program);
    if (asked->kind == DOCUMENT_CHART && !asked->benchmark)
        return complain("a trace's report is text or a page; only a benchmark's can be a chart");
    if ((!asked->benchmark && !find_limits(asked->ceilings, of, &within)) ||
        !open_document(asked->output, asked->kind, title, &doc))
        return false;
    if (asked->benchmark)
        put_benchmark(&doc, asked->benchmark);
    else
        put_report(&doc, of, &within);
    return close_document(&doc);
}

static int report(int argc, char **argv, document_kind usual) {
    static const struct option flags[] = {{"output", required_argument, NULL, 'o'},
                                          {"ceilings", required_argument, NULL, 'c'},
                                          {"numbered", no_argument, NULL, 'n'},
                                          {0}};
    request asked = {.profile.flow = lasting(1, sizeof(flow))};
    for (int flag; (flag = next_flag(argc, argv, flags));) {
        asked.output = flag == 'o' ? optarg : asked.output;
        asked.ceilings = flag == 'c' ? optarg : asked.ceilings;
        asked.profile.keeps_numbers |= flag == 'n';
    }
    if (optind == argc)
        misuse("give a trace");
    if (usual == DOCUMENT_PAGE && !asked.output && isatty(STDOUT_FILENO))
        misuse("give -o PAGE.html");
    use_file(asked.ceilings, USE_INPUT);
    refuse_to_replace(asked.output, argv + optind);
    asked.kind = kind_of_path(asked.output, usual);
    return read_files(&asked, argv + optind, argc - optind) && write_report(&asked) ? EXIT_SUCCESS
                                                                                    : EXIT_FAILURE;
}

int summary_command(int argc, char **argv) {
    return report(argc, argv, DOCUMENT_TEXT);
}

int view_command(int argc, char **argv) {
    return report(argc, argv, DOCUMENT_PAGE);
}
