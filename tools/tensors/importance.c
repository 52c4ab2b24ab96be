/* llama.cpp's importance matrices: for each weight, the squares of the activations that its columns
 * met. Only ratios within a row matter, so the counts that would make them means are not read. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "quantize.h"

typedef struct entry {
    const char *name;
    size_t name_length;
    const char *values; /* floats, at any address */
    size_t count;
} entry;

static bool has_right_size(const importance_matrix *matrix, const change *tensor, size_t count) {
    const wick_tensor *x = &tensor->from.tensor;
    const size_t wanted = (size_t)(wick_element_count(x) / rows_per_matrix(x));
    return count == wanted ||
           complain("%s has %s for '%s', whose shape %s needs %s; is it for another model?",
                    matrix->path, format_count(count, "value").text,
                    escape_name(tensor->from.name).text, format_shape(x).text,
                    format_count(wanted, NULL).text);
}

static bool are_valid(const importance_matrix *matrix, const change *tensor, entry given) {
    for (size_t i = 0; i < given.count; i++) {
        float value;
        memcpy(&value, given.values + i * sizeof value, sizeof value);
        if (!isfinite(value) || value < 0)
            return complain("%s has %g for '%s', but an importance is finite and not negative",
                            matrix->path, (double)value, escape_name(tensor->from.name).text);
    }
    return true;
}

static bool take_entry(importance_matrix *matrix, entry given, change *changes, size_t count) {
    matrix->entry_count++;
    for (change *tensor = changes; tensor < changes + count; tensor++) {
        const char *name = tensor->from.name;
        if (strlen(name) != given.name_length || memcmp(name, given.name, given.name_length) != 0)
            continue;
        matrix->matched_count++;
        if (!is_encoded(tensor))
            return true;
        tensor->importance = given.values;
        return has_right_size(matrix, tensor, given.count) && are_valid(matrix, tensor, given);
    }
    return true;
}

/* A weight has the tensors NAME.in_sum2 and NAME.counts. */
static bool read_gguf(importance_matrix *matrix, change *changes, size_t count) {
    static const char ending[] = ".in_sum2";
    if (wick_file_open_memory(matrix->data, matrix->bytes, NULL, &matrix->file) != WICK_OK)
        return complain("%s: %s", matrix->path, wick_error_message());
    for (size_t i = 0; i < describe_file(matrix->file).tensor_count; i++) {
        const char *name = describe_tensor(matrix->file, i).name;
        wick_tensor sums;
        if (!ends_with(name, ending))
            continue;
        if (!succeeded(wick_file_tensor(matrix->file, name, &sums)))
            return false;
        if (sums.format || sums.dtype != WICK_F32)
            return complain("%s: '%s' must be f32", matrix->path, escape_name(name).text);
        const entry given = {name, strlen(name) - strlen(ending), sums.data,
                             (size_t)wick_element_count(&sums)};
        if (!take_entry(matrix, given, changes, count))
            return false;
    }
    return true;
}

typedef struct cursor {
    const char *at;
    size_t left;
    bool has_overrun;
} cursor;

static const char *take(cursor *from, size_t count, size_t size) {
    const char *taken = from->at;
    from->has_overrun |= count > from->left / size;
    from->at += from->has_overrun ? 0 : count * size;
    from->left -= from->has_overrun ? 0 : count * size;
    return taken;
}

static size_t take_number(cursor *from) {
    uint32_t number = 0;
    const char *bytes = take(from, 1, sizeof number);
    if (!from->has_overrun)
        memcpy(&number, bytes, sizeof number);
    return number;
}

/* The older form is a count of entries, and then each one's name, number of calls and values. */
static bool read_dat(importance_matrix *matrix, change *changes, size_t count) {
    cursor from = {matrix->data, matrix->bytes, false};
    for (size_t left = take_number(&from); left > 0; left--) {
        entry given = {.name_length = take_number(&from)};
        given.name = take(&from, given.name_length, 1);
        take_number(&from);
        given.count = take_number(&from);
        given.values = take(&from, given.count, sizeof(float));
        if (from.has_overrun)
            return complain("%s is cut short, or is no importance matrix", matrix->path);
        if (!take_entry(matrix, given, changes, count))
            return false;
    }
    return true;
}

static bool map_file(importance_matrix *matrix) {
    struct stat status;
    const int descriptor = open(matrix->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return complain("cannot read %s: %s", matrix->path, strerror(errno));
    const bool has_data =
        fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size >= 4;
    void *data = has_data
                     ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                     : MAP_FAILED;
    const char *problem = has_data ? strerror(errno) : "it is too short, or is no regular file";
    close(descriptor);
    if (data == MAP_FAILED)
        return complain("cannot read the importance matrix %s: %s", matrix->path, problem);
    matrix->data = data;
    matrix->bytes = (size_t)status.st_size;
    return true;
}

bool read_importance(importance_matrix *matrix, change *changes, size_t count) {
    if (!matrix->path)
        return true;
    if (!map_file(matrix) ||
        !(memcmp(matrix->data, "GGUF", 4) == 0 ? read_gguf : read_dat)(matrix, changes, count))
        return false;
    if (matrix->entry_count == 0)
        return complain("%s is no importance matrix, such as llama-imatrix makes", matrix->path);
    if (matrix->matched_count == 0)
        return complain("%s names none of the input's tensors. It suits the GGUF model that it was "
                        "made from",
                        matrix->path);
    if (matrix->matched_count < matrix->entry_count)
        complain("warning: %s has %s that the input lacks; is it for another model?", matrix->path,
                 format_count(matrix->entry_count - matrix->matched_count, "weight").text);
    return true;
}

void close_importance(importance_matrix *matrix) {
    wick_file_close(matrix->file);
    if (matrix->data)
        munmap(matrix->data, matrix->bytes);
}
