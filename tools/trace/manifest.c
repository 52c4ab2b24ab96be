/* wick trace manifest: the entries of WICK_OPS for the kernels that some traces used. */
#include <stdlib.h>
#include <string.h>

#include "catalog.h"
#include "commands.h"
#include "output.h"
#include "read.h"

/* A pack needs any one kernel of its op that takes its kind of weight, and names the first. That
 * one is left out if a call with such a weight has brought another. */
typedef struct entry {
    const char *text;
    const char *weight; /* such as "linear f16", if only a pack needs it */
    struct entry *next;
} entry;

typedef struct manifest {
    catalog known, packed_weights;
    entry *entries;
    size_t count;
    bool is_damaged;
} manifest;

static bool is_entry(const char *text) {
    return text && *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_:")];
}

/* Returns whether it is new. */
static bool remember(catalog *in, const char *key) {
    return !look_up(in, NULL, key, strlen(key)) && enter(in, NULL, key, strlen(key), 1);
}

static void add_entry(manifest *list, const char *text, const char *weight) {
    char *key = text_of("%s %s", text, weight ? weight : "");
    if (remember(&list->known, key)) {
        entry *added = lasting(1, sizeof *added);
        *added = (entry){lasting_text("%s", text), weight ? lasting_text("%s", weight) : NULL,
                         list->entries};
        list->entries = added;
        list->count++;
    }
    free(key);
}

/* The kind of the packed weight among some operands, to be freed; or null. */
static char *packed_weight(const char *op, const json *operands) {
    FOR_MEMBERS(x, operands) {
        if (flag_at(x, "packed"))
            return text_of("%s %s", op, text_or(x, "format", text_or(x, "dtype", "")));
    }
    return NULL;
}

static void take_event(void *state, const trace_event *event) {
    manifest *list = state;
    if (event->is_repeat)
        return;
    char *taken = packed_weight(event->name, member(event->args, "inputs"));
    char *made =
        packed_weight(text_or(event->args, "packed_for", ""), member(event->args, "outputs"));
    if (taken && strcmp(text_or(event->args, "module", ""), "wick") == 0)
        remember(&list->packed_weights, taken);
    FOR_MEMBERS(kernel, member(event->args, "kernels")) {
        list->is_damaged |= !is_entry(kernel->text);
        if (is_entry(kernel->text)) /* a format has no dtypes, and is always needed */
            add_entry(list, kernel->text, strchr(kernel->text, ':') ? made : NULL);
    }
    free(taken);
    free(made);
}

static bool read_file(const char *path, manifest *list) {
    source opened;
    trace_facts facts;
    if (!open_source(path, &opened))
        return false;
    opened.gives_plans = true;
    if (!read_trace(&opened, take_event, list, &facts))
        return false;
    if (list->is_damaged)
        return complain("%s is damaged: a call's kernels are not entries of WICK_OPS", path);
    if (facts.dropped > 0 || !facts.is_complete)
        complain("warning: %s %s, so the list may lack kernels", path,
                 facts.dropped > 0 ? "has dropped events" : "ends before its program did");
    return true;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void print_manifest(FILE *out, const manifest *list) {
    const char **texts = lasting(list->count + 1, sizeof *texts);
    size_t count = 0;
    for (const entry *each = list->entries; each; each = each->next)
        if (!each->weight ||
            !look_up(&list->packed_weights, NULL, each->weight, strlen(each->weight)))
            texts[count++] = each->text;
    qsort(texts, count, sizeof *texts, compare_texts);
    fprintf(out,
            "# The kernels in a trace, listed by Wick %s. Build with -DWICK_OPS=<this file>.\n",
            wick_version());
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(texts[i], texts[i - 1]) != 0)
            fprintf(out, "%s\n", texts[i]);
    if (count == 0)
        fputs("none\n", out);
}

int manifest_command(int argc, char **argv) {
    static const struct option flags[] = {{"output", required_argument, NULL, 'o'}, {0}};
    const char *path = NULL;
    while (next_flag(argc, argv, flags))
        path = optarg;
    if (optind == argc)
        misuse("give a trace");
    refuse_to_replace(path, argv + optind);
    manifest list = {0};
    for (int i = optind; i < argc; i++)
        if (!read_file(argv[i], &list))
            return EXIT_FAILURE;
    output_file out;
    if (!open_output(path, 0666, &out))
        return EXIT_FAILURE;
    print_manifest(out.file, &list);
    return close_outputs(&out, 1, true) ? EXIT_SUCCESS : EXIT_FAILURE;
}
