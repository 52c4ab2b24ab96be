/* The files that a command line names. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "interrupt.h"
#include "output.h"
#include "tensors.h"

/* A tensor's name may end in anything. */
static bool is_module_path(const char *word) {
    return (ends_with(word, ".lua") || ends_with(word, ".so")) &&
           (!strchr(word, ':') || path_exists(word));
}

bool take_module(char **words, const wick_module **module) {
    const char *path = NULL;
    char **kept = words;
    for (char **word = words; *word; word++) {
        if (!is_module_path(*word))
            *kept++ = *word;
        else if (path)
            misuse("give one template or module, not both %s and %s", path, *word);
        else
            path = *word;
    }
    *kept = NULL;
    subject opened = {0};
    const bool is_loaded = !path || open_subject(path, NULL, WICK_TARGET_BEST, &opened);
    *module = opened.module;
    return is_loaded;
}

wick_dtype raw_flag(void) {
    wick_dtype dtype;
    if (wick_dtype_parse(optarg, &dtype) != WICK_OK)
        misuse("--raw takes a dtype, such as bf16, not '%s'", optarg);
    return dtype;
}

void join_flag(wick_file_options *options) {
    const bool is_none = strcmp(optarg, "none") == 0;
    options->joining = is_none ? WICK_JOIN_NONE : WICK_JOIN_ALL;
    options->checkpoint = is_none || strcmp(optarg, "all") == 0 ? NULL : optarg;
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

/* Paths and names may both hold colons, so the path is the longest one that exists. */
static char *split_path(const char *word, const char **name) {
    char *path = text_of("%s", word), *colon;
    *name = NULL;
    while (!path_exists(path) && (colon = strrchr(path, ':'))) {
        *colon = '\0';
        *name = word + (colon - path) + 1;
    }
    return path;
}

bool open_input(const char *path, wick_file_options options, wick_file **file) {
    options.size = sizeof options;
    bool is_open = succeeded(wick_file_open(path, &options, file));
    for (size_t i = 0; is_open && wick_file_path(*file, i); i++)
        is_open = use_file(wick_file_path(*file, i), i == 0 ? USE_REPLACEABLE : USE_INPUT);
    if (!is_open) {
        wick_file_close(*file);
        *file = NULL;
    }
    return is_open;
}

bool open_named(const char *word, wick_file_options options, wick_file **file, const char **name) {
    char *path = split_path(word, name);
    const bool is_open = open_input(path_exists(path) ? path : word, options, file);
    free(path);
    return is_open;
}

static bool is_cancelled(void *state) {
    (void)state;
    return is_interrupted();
}

wick_status write_tensors(const char *const *paths, wick_file_contents *contents, size_t count) {
    const wick_file_contents *each[WICK_MAX_OPERANDS];
    bool has_drafts = false;
    for (size_t i = 0; i < count; i++) {
        has_drafts |= !is_stream(paths[i]);
        contents[i].is_cancelled = is_cancelled;
        each[i] = &contents[i];
    }
    if (has_drafts)
        hold_interrupts();
    const wick_status status = wick_file_write_several(paths, each, count);
    if (has_drafts)
        release_interrupts();
    return status;
}

wick_file_info describe_file(const wick_file *file) {
    wick_file_info info = {.size = sizeof info};
    wick_file_describe(file, &info);
    return info;
}

wick_file_tensor_info describe_tensor(const wick_file *file, size_t index) {
    wick_file_tensor_info info = {.size = sizeof info};
    wick_file_describe_tensor(file, index, &info);
    return info;
}

wick_metadata describe_item(const wick_file *file, size_t index) {
    wick_metadata item = {.size = sizeof item};
    wick_file_metadata(file, index, &item);
    return item;
}

wick_metadata *list_items(const wick_file *file, size_t spare) {
    const size_t count = describe_file(file).metadata_count;
    wick_metadata *items = allocate(count + spare, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = describe_item(file, i);
    return items;
}
