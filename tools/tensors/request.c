/* The command line of wick quantize. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/element.h"
#include "quantize.h"

static element_type type_flag(const wick_module *module, const char *name) {
    element_type type = {0};
    if (strcmp(name, "keep") != 0 && !find_type(module, name, &type))
        misuse("%s", wick_error_message());
    if (type.dtype && (!is_float(type.dtype) || wick_dtype_size(type.dtype) == 1))
        misuse("a format is a quantized one, f16, bf16, f32, f64 or keep, but not %s", name);
    return type;
}

/* Some formats can only be read. A block of zeros finds that out. */
static bool can_be_written(element_type type) {
    if (!type.format)
        return true;
    const int64_t shape[] = {1, describe_format(type.format).block};
    const wick_tensor zeros =
        wick_view(allocate((size_t)shape[1], sizeof(float)), WICK_F32, 2, shape);
    wick_tensor block;
    const wick_status status = convert_to(type, &zeros, &block);
    free(block.data);
    free(zeros.data);
    return succeeded(status);
}

/* The names of types wait for the module, which may have formats of its own. */
static bool read_policy(policy *choices, const wick_module *module, const char *format,
                        const char *fallback) {
    choices->format = type_flag(module, format);
    choices->has_fallback = fallback != NULL;
    choices->fallback = type_flag(module, fallback ? fallback : "keep");
    for (rule *given = choices->rules; given < choices->rules + choices->rule_count; given++) {
        char *equals = strrchr(given->pattern, '=');
        if (!equals)
            misuse("--tensor takes GLOB=FORMAT, not '%s'", given->pattern);
        *equals = '\0';
        given->type = type_flag(module, equals + 1);
        if (!can_be_written(given->type))
            return false;
    }
    return can_be_written(choices->format) && can_be_written(choices->fallback);
}

static bool is_standard_output(const char *path) {
    struct stat named, standard;
    return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
           named.st_dev == standard.st_dev && named.st_ino == standard.st_ino;
}

static void read_flags(int argc, char **argv, request *asked) {
    static const struct option flags[] = {{"format", required_argument, NULL, 'f'},
                                          {"tensor", required_argument, NULL, 't'},
                                          {"fallback", required_argument, NULL, 'b'},
                                          {"imatrix", required_argument, NULL, 'i'},
                                          {"transpose", required_argument, NULL, 'T'},
                                          {"bare", no_argument, NULL, 'B'},
                                          {"verbose", no_argument, NULL, 'v'},
                                          {"quiet", no_argument, NULL, 'q'},
                                          {"raw", required_argument, NULL, 'r'},
                                          {"join", required_argument, NULL, 'j'},
                                          {0}};
    policy *choices = &asked->choices;
    for (int flag; (flag = next_flag(argc, argv, flags));) {
        switch (flag) {
        case 'f': asked->format = optarg; break;
        case 't': choices->rules[choices->rule_count++].pattern = optarg; break;
        case 'b': asked->fallback = optarg; break;
        case 'i': asked->importance = optarg; break;
        case 'T': choices->transposed[choices->transposed_count++] = optarg; break;
        case 'B': asked->is_bare = true; break;
        case 'v': asked->is_verbose = true; break;
        case 'q': asked->is_quiet = true; break;
        case 'j': join_flag(&asked->options); break;
        default: asked->options.raw_dtype = raw_flag();
        }
    }
}

bool read_request(int argc, char **argv, request *asked) {
    *asked = (request){.choices = {.rules = allocate((size_t)argc, sizeof(rule)),
                                   .transposed = allocate((size_t)argc, sizeof(char *))}};
    read_flags(argc, argv, asked);
    char **paths = argv + optind;
    if (!take_module(paths, &asked->options.module))
        return false;
    if (!paths[0] || !paths[1] || paths[2] || !asked->format)
        misuse("give an input, an output and --format");
    asked->input = paths[0];
    asked->output = paths[1];
    const wick_file_type type = wick_file_type_of_path(asked->output);
    if (type != WICK_FILE_ANY && type != WICK_FILE_GGUF)
        misuse("the output is GGUF, so it must not be named as .%s", wick_file_type_name(type));
    asked->has_bar = !asked->is_quiet && isatty(STDERR_FILENO);
    asked->is_quiet |= is_standard_output(asked->output); /* the summary would land in the file */
    return read_policy(&asked->choices, asked->options.module, asked->format, asked->fallback);
}

void free_request(request *asked) {
    free(asked->choices.transposed);
    free(asked->choices.rules);
}
