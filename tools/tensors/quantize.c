/* wick quantize: writes a file's tensors as GGUF in other types, holding one at a time. */
#include "quantize.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/element.h"
#include "common/view.h"
#include "interrupt.h"
#include "output.h"

enum {
    BAND_ELEMENTS =
        1 << 19, /* rows are converted and measured about this many elements at a time */
    BAR_COLUMNS = 40
};

typedef struct job {
    wick_file *file;
    change *changes;
    const char *held; /* the input tensor that was read last */
    void *result;
    bool has_bar, is_quiet, is_verbose;
    double done, total; /* elements */
    int percent;
} job;

static void advance(job *run, int64_t elements) {
    char bar[BAR_COLUMNS + 1] = "";
    run->done += (double)elements;
    const int percent = run->total > 0 ? (int)(100 * run->done / run->total) : 100;
    if (!run->has_bar || percent == run->percent)
        return;
    run->percent = percent;
    memset(bar, '#', (size_t)(percent * BAR_COLUMNS / 100));
    fprintf(stderr, "\r[%-*s] %3d%%", BAR_COLUMNS, bar, percent);
}

/* Some rows of a row-major tensor, as a matrix. */
static wick_tensor band_of(const wick_tensor *x, int64_t length, int64_t first, int64_t rows) {
    wick_tensor band;
    view_as(type_of(x), x->data, 2, (const int64_t[]){wick_element_count(x) / length, length},
            &band);
    wick_narrow(&band, 0, first, rows, &band);
    return band;
}

static wick_status measure(const wick_tensor *before, const wick_tensor *after, change *tensor) {
    const float *was = before->data, *is = after->data;
    const int64_t count = wick_element_count(before);
    double signal = 0, noise = 0;
    for (int64_t i = 0; i < count; i++) {
        const double value = was[i], error = is[i] - value;
        signal += isfinite(value) ? value * value : 0;
        noise += isfinite(value) ? error * error : 0;
    }
    tensor->signal += signal;
    tensor->noise += noise;
    if (isfinite(noise))
        return WICK_OK;
    wick_set_error_message("an element is too large for that");
    return WICK_ERROR_DATA;
}

/* `floats` has room for the band twice. */
static wick_status convert_band(const wick_tensor *from, const wick_tensor *to, float *floats,
                                change *tensor) {
    const wick_tensor before = wick_view(floats, WICK_F32, 2, from->shape);
    const wick_tensor after =
        wick_view(floats + wick_element_count(from), WICK_F32, 2, from->shape);
    wick_status status = convert(from, &before);
    if (status == WICK_OK)
        status = convert(from->format || to->format ? &before : from, to);
    if (status == WICK_OK)
        status = convert(to, &after);
    return status == WICK_OK ? measure(&before, &after, tensor) : status;
}

static wick_status convert_rows(job *run, const wick_tensor *from, const wick_tensor *to,
                                change *tensor) {
    if (wick_element_count(from) == 0)
        return WICK_OK;
    const int64_t length = from->rank ? from->shape[from->rank - 1] : 1;
    const int64_t rows = wick_element_count(from) / length, most = BAND_ELEMENTS / length + 1;
    float *floats = allocate(2 * (size_t)((rows < most ? rows : most) * length), sizeof *floats);
    wick_status status = WICK_OK;
    for (int64_t first = 0; status == WICK_OK && first < rows && !is_interrupted(); first += most) {
        const int64_t count = rows - first < most ? rows - first : most;
        const wick_tensor source = band_of(from, length, first, count);
        const wick_tensor result = band_of(to, length, first, count);
        status = convert_band(&source, &result, floats, tensor);
        advance(run, count * length);
        if (status != WICK_OK) {
            char *text = text_of("tensor '%s' cannot be %s: counting from row %" PRId64 ", %s",
                                 escape_name(tensor->from.name).text, type_name(tensor->to), first,
                                 wick_error_message());
            wick_set_error_message(text);
            free(text);
        }
    }
    free(floats);
    return status;
}

static wick_status fetch(void *state, size_t index, wick_tensor *to) {
    job *run = state;
    change *tensor = &run->changes[index];
    wick_tensor from, ordered = {0};
    if (run->held)
        wick_file_release(run->file, run->held);
    free(run->result);
    run->result = NULL;
    run->held = tensor->from.name;
    wick_status status = wick_file_tensor(run->file, run->held, &from);
    if (status != WICK_OK)
        return status;
    if (is_same_type(type_of(&from), tensor->to)) {
        *to = from;
        advance(run, wick_element_count(to));
        return WICK_OK;
    }
    to->data = run->result = allocate(tensor->bytes, 1);
    if (!from.format && !wick_is_contiguous(&from))
        status = convert_to(type_of(&from), &from, &ordered);
    if (status == WICK_OK)
        status = convert_rows(run, ordered.data ? &ordered : &from, to, tensor);
    free(ordered.data);
    return status;
}

static bool write_output(job *run, const char *path, size_t count) {
    const char **names = allocate(count, sizeof *names);
    wick_tensor *tensors = allocate(count, sizeof *tensors);
    for (size_t i = 0; i < count; i++) {
        change *tensor = &run->changes[i];
        const wick_tensor *x = &tensor->from.tensor;
        names[i] = tensor->from.name;
        tensor->bytes = tensor->from.bytes;
        if (tensor->from.problem) /* it is declared with no dtype, and so is copied */
            continue;
        view_as(tensor->to, NULL, x->rank, x->shape, &tensors[i]);
        tensor->bytes = extent_of(&tensors[i]).bytes;
        run->total += (double)wick_element_count(x);
    }
    wick_file_contents contents = {.size = sizeof contents,
                                   .type = WICK_FILE_GGUF,
                                   .names = names,
                                   .tensors = tensors,
                                   .tensor_count = count,
                                   .fetch = fetch,
                                   .state = run,
                                   .source = run->file};
    wick_metadata *items = carry_metadata(run->file, run->changes, &contents.metadata_count);
    contents.metadata = items;
    const wick_status status = write_tensors(&path, &contents, 1);
    if (run->has_bar)
        fprintf(stderr, "\r%*s\r", BAR_COLUMNS + (int)strlen("[] 100%"), "");
    free(items);
    free(tensors);
    free(names);
    return succeeded(status);
}

static bool quantize(job *run, policy *choices, const char *path) {
    const size_t count = describe_file(run->file).tensor_count;
    run->changes = allocate(count, sizeof *run->changes);
    for (size_t i = 0; i < count; i++)
        run->changes[i].from = describe_tensor(run->file, i);
    const bool is_written =
        choose_types(choices, run->file, run->changes, count) && write_output(run, path, count);
    if (is_written && !run->is_quiet)
        print_summary(run->changes, count, run->is_verbose);
    free(run->result);
    free(run->changes);
    return is_written;
}

static element_type type_flag(const wick_module *module, const char *name) {
    element_type type = {0};
    if (strcmp(name, "keep") != 0 && !find_type(module, name, &type))
        misuse("%s", wick_error_message());
    if (type.dtype && (!is_float(type.dtype) || wick_dtype_size(type.dtype) == 1))
        misuse("a format is a quantized one, f16, bf16, f32, f64 or keep, but not %s", name);
    return type;
}

/* The names of types wait for the module, which may have formats of its own. */
static void read_policy(policy *choices, const wick_module *module, const char *format,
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
    }
}

static bool is_standard_output(const char *path) {
    struct stat named, standard;
    return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
           named.st_dev == standard.st_dev && named.st_ino == standard.st_ino;
}

static bool read_arguments(int argc, char **argv, job *run, policy *choices) {
    static const struct option flags[] = {{"format", required_argument, NULL, 'f'},
                                          {"tensor", required_argument, NULL, 't'},
                                          {"fallback", required_argument, NULL, 'b'},
                                          {"verbose", no_argument, NULL, 'v'},
                                          {"quiet", no_argument, NULL, 'q'},
                                          {"raw", required_argument, NULL, 'r'},
                                          {0}};
    const char *format = NULL, *fallback = NULL;
    const wick_module *module;
    wick_dtype raw = WICK_NO_DTYPE;
    for (int flag; (flag = next_flag(argc, argv, flags));) {
        format = flag == 'f' ? optarg : format;
        fallback = flag == 'b' ? optarg : fallback;
        raw = flag == 'r' ? raw_flag() : raw;
        run->is_verbose |= flag == 'v';
        run->is_quiet |= flag == 'q';
        if (flag == 't')
            choices->rules[choices->rule_count++].pattern = optarg;
    }
    char **paths = argv + optind;
    if (!take_module(paths, &module))
        return false;
    if (!paths[0] || !paths[1] || paths[2] || !format)
        misuse("give an input, an output and --format");
    const wick_file_type type = wick_file_type_of_path(paths[1]);
    if (type != WICK_FILE_ANY && type != WICK_FILE_GGUF)
        misuse("the output is GGUF, so it must not be named as .%s", wick_file_type_name(type));
    read_policy(choices, module, format, fallback);
    run->has_bar = !run->is_quiet && isatty(STDERR_FILENO);
    run->is_quiet |= is_standard_output(paths[1]); /* the summary would land in the file */
    if (!open_input(paths[0], (wick_file_options){.module = module, .raw_dtype = raw}, &run->file))
        return false;
    /* Only the very same words may ask for a file of another type to become GGUF. */
    if (describe_file(run->file).type != WICK_FILE_GGUF && strcmp(paths[0], paths[1]) != 0)
        use_file(wick_file_path(run->file, 0), USE_INPUT);
    return use_file(paths[1], USE_OUTPUT);
}

int quantize_command(int argc, char **argv) {
    job run = {.percent = -1};
    policy choices = {.rules = allocate((size_t)argc, sizeof(rule))};
    const bool is_done =
        read_arguments(argc, argv, &run, &choices) && quantize(&run, &choices, argv[optind + 1]);
    wick_file_close(run.file);
    free(choices.rules);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
