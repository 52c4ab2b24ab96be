/* Hugging Face's models, whose tensors are no model for an engine until they are converted. */
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process.h"
#include "quantize.h"

/* The folder, if the input is one or is a model's weights in one; or else null. */
static char *folder_of(const char *path) {
    static const char weights[] = "@(model*|pytorch_model*|consolidated*|*.index.json)";
    char *inside = text_of("%s/.", path);
    const bool is_folder = path_exists(inside);
    const char *slash = strrchr(path, '/');
    free(inside);
    if (is_folder)
        return text_of("%s", path);
    if (fnmatch(weights, slash ? slash + 1 : path, FNM_EXTMATCH) != 0)
        return NULL;
    return slash ? text_of("%.*s", (int)(slash + 1 - path), path) : text_of(".");
}

static char *read_config(const char *folder) {
    char *path = text_of("%s/config.json", folder);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char *text = descriptor < 0 ? NULL : read_all(descriptor);
    if (descriptor >= 0)
        close(descriptor);
    free(path);
    return text;
}

/* By how the names of its classes end, or by a setting that only such models have. */
static bool generates_text(const char *config) {
    return strstr(config, "ForCausalLM\"") || strstr(config, "LMHeadModel\"") ||
           strstr(config, "ForConditionalGeneration\"") ||
           strstr(config, "\"num_key_value_heads\"");
}

/* As one word for a shell. */
static char *quoted(const char *path) {
    if (fnmatch("+([[:alnum:]_./+-])", path, FNM_EXTMATCH) == 0)
        return text_of("%s", path);
    char *word = allocate(4 * strlen(path) + 3, 1), *end = stpcpy(word, "'");
    for (; *path; path++)
        end = *path == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, path, 1);
    *end = '\'';
    return word;
}

static bool say_what_to_run(const request *asked, const char *folder) {
    char *model = quoted(folder), *output = quoted(asked->output);
    complain("%s is a language model in Hugging Face's layout. No engine loads its tensors without "
             "GGUF's names, settings and tokenizer.\n"
             "Convert it first. Wick's example does that for Llama, Mistral, Qwen2 and the like, "
             "and llama.cpp's script for others:\n"
             "    python examples/llama --model %s --format none --save %s\n"
             "    python convert_hf_to_gguf.py %s --outfile %s\n"
             "Then quantize that, with any other flags of yours:\n"
             "    wick quantize %s %s --format %s\n"
             "For the bare tensors, which only a program of your own can use, add --bare",
             asked->input, model, output, model, output, output, output, asked->format);
    free(output);
    free(model);
    return false;
}

bool check_for_checkpoint(const request *asked, const wick_file *file) {
    if (asked->is_bare || describe_file(file).type == WICK_FILE_GGUF)
        return true;
    char *folder = folder_of(asked->input), *config = folder ? read_config(folder) : NULL;
    const bool may_go_on = !config || !generates_text(config) || say_what_to_run(asked, folder);
    if (config && may_go_on && !asked->is_quiet)
        complain("note: the output has the model's bare tensors, for a program of your own. For "
                 "llama.cpp, quantize what its convert_hf_to_gguf.py makes");
    free(config);
    free(folder);
    return may_go_on;
}
