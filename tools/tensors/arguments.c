/* The files that a command line names. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

bool open_named(const char *word, const wick_module *module, wick_file **file, const char **name) {
    char *path = split_path(word, name);
    const bool is_open = succeeded(wick_file_open(
        path_exists(path) ? path : word, WICK_OPTIONS(wick_file_options, .module = module), file));
    free(path);
    return is_open;
}

wick_status write_tensors(const char *path, const wick_file_contents *contents) {
    signal(SIGXFSZ, SIG_IGN);
    return wick_file_write(path, contents);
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
