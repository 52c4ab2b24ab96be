/* wick quantize: writes a file's tensors as GGUF in other types, holding one at a time. */
#include "quantize.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/view.h"
#include "interrupt.h"
#include "output.h"

enum {
    BAND_ELEMENTS =
        1 << 19, /* rows are converted and measured about this many elements at a time */
    BAR_COLUMNS = 40
};

typedef struct job {
    request asked;
    wick_file *file;
    change *changes;
    const char *held; /* the input tensor that was read last */
    void *result;
    double done, total; /* elements */
    int percent;
} job;

static void advance(job *run, int64_t elements) {
    char bar[BAR_COLUMNS + 1] = "";
    run->done += (double)elements;
    const int percent = run->total > 0 ? (int)(100 * run->done / run->total) : 100;
    if (!run->asked.has_bar || percent == run->percent)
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

/* Quantizes some rows of one matrix, of which `first` is the first in the whole tensor. */
static wick_status encode_weighted(const wick_tensor *from, const wick_tensor *to,
                                   const change *tensor, int64_t first) {
    const size_t bytes = (size_t)from->shape[1] * sizeof(float);
    const size_t matrix = (size_t)(first / rows_per_matrix(&tensor->from.tensor));
    void *row = memcpy(allocate(bytes, 1), tensor->importance + matrix * bytes, bytes);
    const wick_tensor importance = wick_view(row, WICK_F32, 1, &from->shape[1]);
    const wick_status status = wick_quantize(NULL, from, &importance, to);
    free(row);
    return status;
}

/* `floats` has room for the band twice. */
static wick_status convert_band(const wick_tensor *from, const wick_tensor *to, float *floats,
                                change *tensor, int64_t first) {
    const wick_tensor before = wick_view(floats, WICK_F32, 2, from->shape);
    const wick_tensor after =
        wick_view(floats + wick_element_count(from), WICK_F32, 2, from->shape);
    wick_status status = convert(from, &before);
    if (status == WICK_OK)
        status = tensor->importance ? encode_weighted(&before, to, tensor, first)
                                    : convert(from->format || to->format ? &before : from, to);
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
    const int64_t height = tensor->importance ? rows_per_matrix(from) : rows;
    for (int64_t first = 0, count; status == WICK_OK && first < rows && !is_interrupted();
         first += count) {
        count = height - first % height < most ? height - first % height : most;
        const wick_tensor source = band_of(from, length, first, count);
        const wick_tensor result = band_of(to, length, first, count);
        status = convert_band(&source, &result, floats, tensor, first);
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
    if (status == WICK_OK && tensor->is_transposed)
        status = wick_transpose(&from, from.rank - 2, from.rank - 1, &from);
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

static bool write_output(job *run, size_t count) {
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
    const char *matrix = run->asked.importance ? basename(run->asked.importance) : NULL;
    const wick_string name = {matrix, matrix ? strlen(matrix) : 0};
    wick_metadata *items = carry_metadata(run->file, run->changes, &name, &contents.metadata_count);
    contents.metadata = items;
    const wick_status status = write_tensors(&run->asked.output, &contents, 1);
    if (run->asked.has_bar)
        fprintf(stderr, "\r%*s\r", BAR_COLUMNS + (int)strlen("[] 100%"), "");
    free(items);
    free(tensors);
    free(names);
    return succeeded(status);
}

static bool quantize(job *run) {
    importance_matrix matrix = {.path = run->asked.importance};
    const size_t count = describe_file(run->file).tensor_count;
    run->changes = allocate(count, sizeof *run->changes);
    for (size_t i = 0; i < count; i++)
        run->changes[i].from = describe_tensor(run->file, i);
    const bool is_written = choose_types(&run->asked.choices, run->file, run->changes, count) &&
                            read_importance(&matrix, run->changes, count) &&
                            write_output(run, count);
    if (is_written && !run->asked.is_quiet)
        print_summary(&run->asked, run->changes, count);
    close_importance(&matrix);
    free(run->result);
    free(run->changes);
    return is_written;
}

static bool open_files(job *run) {
    const request *asked = &run->asked;
    if (!open_input(asked->input, asked->options, &run->file) ||
        !check_for_checkpoint(asked, run->file))
        return false;
    /* Only the very same words may ask for a file of another type to become GGUF. */
    if (describe_file(run->file).type != WICK_FILE_GGUF && strcmp(asked->input, asked->output) != 0)
        use_file(wick_file_path(run->file, 0), USE_INPUT);
    return use_file(asked->importance, USE_INPUT) && use_file(asked->output, USE_OUTPUT);
}

int quantize_command(int argc, char **argv) {
    job run = {.percent = -1};
    const bool is_done = read_request(argc, argv, &run.asked) && open_files(&run) && quantize(&run);
    wick_file_close(run.file);
    free_request(&run.asked);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
