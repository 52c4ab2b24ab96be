/* wick run: calls an op on tensors from files, and prints or writes what it gives. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/element.h"
#include "common/phrase.h"
#include "common/view.h"
#include "output.h"
#include "tensors.h"

/* What an input was given as, and what it holds on to. */
typedef struct input {
    char *word;        /* without its @TYPE */
    element_type type; /* of no dtype if none was asked for */
    void *converted;
    wick_word number;
} input;

typedef struct job {
    phrase call;
    input inputs[WICK_MAX_OPERANDS];
    named_tensor sources[WICK_MAX_OPERANDS];
    void *results[WICK_MAX_OPERANDS];
    const char *paths[WICK_MAX_OPERANDS], *outs[WICK_MAX_OPERANDS], *format;
    int path_count, out_count;
    wick_file_contents files[WICK_MAX_OPERANDS]; /* what goes to each path */
    wick_file_type type;
    wick_file_options reading;
    bool is_whole;
} job;

static bool read_number(const char *word, long double *number) {
    char *end;
    *number = strtold(word, &end);
    return end != word && !*end;
}

static const char *skip_identifier(const char *text) {
    while (isalnum((unsigned char)*text) || *text == '_')
        text++;
    return text;
}

/* The @ of a word that ends in @TYPE, or null. A bare @ at the end shields one in a name. */
static const char *find_conversion(const char *word) {
    const char *at = strrchr(word, '@');
    return at && !*skip_identifier(at + 1) && !path_exists(word) ? at : NULL;
}

static bool is_param(const char *word) {
    if (*skip_identifier(word) != '=')
        return false;
    char *path = text_of("%.*s", (int)strcspn(word, ":@"), word); /* such as lr=0.1/w.npz:bias */
    const bool is_path = path_exists(path);
    free(path);
    return !is_path;
}

static bool read_word(phrase *call, const char *word) {
    return read_phrase_word(call, word) || complain("%s", call->problem);
}

/* A number's dtype depends on the other inputs, so it is left for later. */
static bool read_input(job *run, const char *word) {
    const int index = run->call.input_count;
    if (!read_word(&run->call, "none"))
        return false;
    input *given = &run->inputs[index];
    wick_tensor *x = &run->call.inputs[index];
    named_tensor *source = &run->sources[index];
    const char *at = find_conversion(word);
    if (at && at[1] && !find_type(run->call.module, at + 1, &given->type))
        return complain("%s: %s", word, wick_error_message());
    given->word = text_of("%.*s", (int)(at ? (size_t)(at - word) : strlen(word)), word);
    if (read_number(given->word, &(long double){0}))
        return true;
    wick_file_options options = run->reading;
    options.module = run->call.module;
    if (!open_named(given->word, options, &source->file, &source->name) ||
        !succeeded(wick_file_tensor(source->file, source->name, x)))
        return false;
    if (!given->type.dtype || is_same_type(given->type, type_of(x)))
        return true;
    const wick_tensor stored = *x;
    const wick_status status = convert_to(given->type, &stored, x);
    given->converted = x->data;
    return status == WICK_OK || complain("%s: %s", word, wick_error_message());
}

/* That of the first tensor that is not a condition. */
static wick_dtype usual_dtype(const job *run) {
    for (int i = 0; i < run->call.input_count; i++)
        if (run->sources[i].file && run->call.inputs[i].dtype != WICK_BOOL)
            return run->call.inputs[i].dtype;
    return WICK_F32;
}

static bool place_number(input *given, wick_dtype dtype, wick_tensor *x) {
    long double number;
    read_number(given->word, &number);
    const bool is_in_reach = number >= -0x1p63L && number < 0x1p64L;
    wick_exact value = {.f = number};
    if (!is_float(dtype))
        value.u = !is_in_reach ? 0 : number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
    store_element(dtype, &given->number, value);
    *x = wick_scalar(&given->number, dtype);
    /* A float may round or underflow, but not overflow or saturate. */
    const long double held = number_of(dtype, load_element(dtype, &given->number));
    const bool fits = !is_float(dtype) ? held == number
                                       : isnan(number) || held == number || fabsl(number) < 1 ||
                                             fabsl(held - number) <= fabsl(number) / 8;
    return fits || complain("the number %Lg does not fit %s", number, wick_dtype_name(dtype));
}

static bool read_out(phrase *call, char *word) {
    const bool is_read = read_word(call, word);
    free(word);
    return is_read;
}

/* quantize has no parameter for its format, as its output says which. */
static bool read_format(job *run) {
    const wick_tensor *x = &run->call.inputs[0];
    element_type type;
    if (!run->format)
        return run->out_count > 0 || complain("quantize needs a format, such as format=q4_k");
    if (!find_type(run->call.module, run->format, &type))
        return complain("%s", wick_error_message());
    run->call.args.output_count = 1;
    return succeeded(view_as(type, NULL, x->rank, x->shape, run->call.outputs));
}

static bool read_call(job *run, char *const *words) {
    phrase *call = &run->call;
    bool is_read = read_word(call, words[0]);
    const bool is_quantize = call->op == &wick_quantize_op;
    for (char *const *word = words + 1; is_read && *word; word++) {
        if (is_quantize && strncmp(*word, "format=", strlen("format=")) == 0)
            run->format = *word + strlen("format=");
        else if (is_param(*word) || strcmp(*word, "none") == 0)
            is_read = read_word(call, *word);
        else
            is_read = read_input(run, *word);
    }
    for (int i = 0; is_read && i < call->input_count; i++) {
        input *given = &run->inputs[i];
        if (given->word && !run->sources[i].file)
            is_read = place_number(given, given->type.dtype ? given->type.dtype : usual_dtype(run),
                                   &call->inputs[i]);
    }
    for (int i = 0; is_read && i < run->out_count; i++)
        is_read = read_out(call, text_of("--out=%s", run->outs[i]));
    return is_read && (!is_quantize || read_format(run)) &&
           (finish_phrase(call) || complain("%s", call->problem));
}

static bool prepare_files(job *run, const char *const *names, size_t count) {
    bool is_safe = true;
    for (int i = 0; is_safe && i < run->path_count; i++) {
        run->files[i] = (wick_file_contents){.size = sizeof *run->files,
                                             .type = run->type,
                                             .names = names + i,
                                             .tensors = run->call.outputs + i,
                                             .tensor_count = run->path_count == 1 ? count : 1};
        is_safe =
            prepare_to_replace(run->paths[i], run->sources, WICK_MAX_OPERANDS, &run->files[i]);
    }
    return is_safe;
}

static bool give_results(job *run, const char *const *names, size_t count) {
    if (run->path_count > 0)
        return succeeded(write_tensors(run->paths, run->files, (size_t)run->path_count));
    bool is_printed = true;
    for (size_t i = 0; is_printed && i < count; i++)
        is_printed = print_tensor(names[i], &run->call.outputs[i], run->is_whole);
    return is_printed;
}

static bool call_op(job *run) {
    phrase *call = &run->call;
    const wick_op_info op = describe_op(call->op);
    const char *const *names = op.operand_names + op.input_count;
    if (run->path_count > 1 && run->path_count != op.output_count)
        return complain("%s has %s, but -o is given %d times", op.name,
                        format_count((size_t)op.output_count, "output").text, run->path_count);
    if (!prepare_files(run, names, (size_t)op.output_count))
        return false;
    for (int i = 0; i < op.output_count; i++) {
        const extent memory = extent_of(&call->outputs[i]);
        run->results[i] = allocate(memory.bytes, 1);
        call->outputs[i].data = (char *)run->results[i] + memory.first;
    }
    return succeeded(wick_call(NULL, call->op, &call->args)) &&
           give_results(run, names, (size_t)op.output_count);
}

static wick_file_type type_flag(void) {
    char *path = text_of(".%s", optarg);
    const wick_file_type type = wick_file_type_of_path(path);
    free(path);
    if (!type)
        misuse("--type must be npy, npz, safetensors or gguf, not '%s'", optarg);
    return type;
}

static void check_paths(const job *run) {
    for (int i = 0; i < run->path_count; i++) {
        const char *path = run->paths[i];
        if (!run->type && !wick_file_type_of_path(path))
            misuse("%s must end in .npy, .npz, .safetensors or .gguf; or give --type", path);
        if (!use_file(path, USE_OUTPUT))
            exit(EXIT_USAGE);
    }
}

static void read_flags(int argc, char **argv, job *run) {
    static const struct option flags[] = {{"output", required_argument, NULL, 'o'},
                                          {"out", required_argument, NULL, 'u'},
                                          {"type", required_argument, NULL, 't'},
                                          {"raw", required_argument, NULL, 'r'},
                                          {"all", no_argument, NULL, 'a'},
                                          {"join", required_argument, NULL, 'j'},
                                          {0}};
    run->reading.joining = WICK_JOIN_NEW;
    for (int flag; (flag = next_flag(argc, argv, flags));) {
        if (run->path_count == WICK_MAX_OPERANDS || run->out_count == WICK_MAX_OPERANDS)
            misuse("there are too many outputs");
        if (flag == 'o')
            run->paths[run->path_count++] = optarg;
        else if (flag == 'u')
            run->outs[run->out_count++] = optarg;
        else if (flag == 't')
            run->type = type_flag();
        else if (flag == 'r')
            run->reading.raw_dtype = raw_flag();
        else if (flag == 'j')
            join_flag(&run->reading);
        else
            run->is_whole = true;
    }
    check_paths(run);
}

/* Hides the signs of negative numbers from getopt behind a space, which strtold passes over. */
static char **shield_numbers(int argc, char *const *argv, char **copies) {
    char **words = allocate((size_t)argc + 1, sizeof *words);
    for (int i = 0; i < argc; i++) {
        char *end;
        strtold(argv[i], &end);
        const bool is_negative = *argv[i] == '-' && end != argv[i] && (!*end || *end == '@');
        words[i] = copies[i] = text_of("%s%s", is_negative ? " " : "", argv[i]);
    }
    return words;
}

static void release_job(job *run) {
    for (int i = 0; i < WICK_MAX_OPERANDS; i++) {
        wick_file_close(run->sources[i].file);
        free((void *)run->files[i].metadata);
        free(run->inputs[i].word);
        free(run->inputs[i].converted);
        free(run->results[i]);
    }
}

int run_command(int argc, char **argv) {
    job run = {0};
    const wick_module *module;
    char **copies = allocate((size_t)argc, sizeof *copies);
    char **words = shield_numbers(argc, argv, copies);
    read_flags(argc, words, &run);
    bool is_done = take_module(words + optind, &module);
    if (is_done && !words[optind])
        misuse("give an op");
    begin_phrase(&run.call, module);
    is_done = is_done && read_call(&run, words + optind) && call_op(&run);
    release_job(&run);
    for (int i = 0; i < argc; i++)
        free(copies[i]);
    free(copies);
    free(words);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
