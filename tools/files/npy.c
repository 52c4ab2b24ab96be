/* Reading .npy, whose header is a Python dictionary with three keys. */
#include "npy.h"

#include <stdio.h>
#include <string.h>

#include "scanner.h"
#include "types.h"

typedef struct description {
    char descr[32];
    bool has_descr, has_order, has_shape, is_structured, is_fortran;
    size_t rank;
    int64_t shape[MOST_AXES];
} description;

/* Keeps as much as there is room for. */
static bool take_string(scanner *text, char *kept, size_t capacity) {
    take(text, "u"); /* as Python 2 wrote it */
    const int quote = peek(text);
    if (quote != '\'' && quote != '"')
        return false;
    const uint8_t *start = ++text->at;
    while (text->at < text->end && *text->at && *text->at != quote)
        text->at += *text->at == '\\' && text->at + 1 < text->end ? 2 : 1;
    if (text->at == text->end || *text->at != quote)
        return false;
    snprintf(kept, capacity, "%.*s", (int)(text->at++ - start), (const char *)start);
    return true;
}

/* Passes over the list of a structured dtype's fields. */
static bool skip_fields(scanner *text) {
    size_t depth = 0;
    do {
        const int next = peek(text);
        if (!next)
            return false;
        if (next != '\'' && next != '"')
            text->at++;
        else if (!take_string(text, NULL, 0))
            return false;
        depth = depth + (next == '[') - (next == ']');
    } while (depth > 0);
    return true;
}

static bool take_shape(scanner *text, description *array) {
    if (!take(text, "("))
        return false;
    for (array->rank = 0; !take(text, ")"); array->rank++) {
        if (!take_size(text, &array->shape[array->rank % MOST_AXES]))
            return false;
        take(text, "L"); /* as Python 2 wrote it */
        if (!take(text, ",") && peek(text) != ')')
            return false;
    }
    return true;
}

static bool take_item(scanner *text, description *array) {
    char key[16];
    if (!take_string(text, key, sizeof key) || !take(text, ":"))
        return false;
    if (strcmp(key, "descr") == 0) {
        array->is_structured = peek(text) == '[';
        array->has_descr = array->is_structured
                               ? skip_fields(text)
                               : take_string(text, array->descr, sizeof array->descr);
        return array->has_descr;
    }
    if (strcmp(key, "fortran_order") == 0) {
        array->is_fortran = take(text, "True");
        array->has_order = array->is_fortran || take(text, "False");
        return array->has_order;
    }
    array->has_shape = strcmp(key, "shape") == 0 && take_shape(text, array);
    return array->has_shape;
}

static bool take_description(scanner *text, description *array) {
    if (!take(text, "{"))
        return false;
    while (!take(text, "}"))
        if (!take_item(text, array) || (!take(text, ",") && peek(text) != '}'))
            return false;
    return !peek(text) && array->has_descr && array->has_order && array->has_shape;
}

/* The bytes of an element of no named type, or 0. ml_dtypes' f8e5m2 passes for a float. */
static size_t raw_size(const char *type) {
    if (strcmp(type, "f1") == 0)
        return 1;
    return type[0] == 'V' && type[1] >= '1' && type[1] <= '8' && !type[2] ? (size_t)type[1] - '0'
                                                                          : 0;
}

static wick_dtype choose_dtype(const wick_file *file, const char *type) {
    const wick_dtype raw = file->options.raw_dtype;
    return raw && raw_size(type) == wick_dtype_size(raw) ? raw : npy_dtype(type);
}

static wick_status refuse_type(wick_file *file, entry *tensor, const description *array,
                               const char *type) {
    const char kind = *type;
    tensor->info.type =
        array->is_structured ? "structured" : keep_text(file, array->descr, strlen(array->descr));
    if (!tensor->info.type)
        return no_memory();
    if (array->is_structured)
        return refuse_entry(file, tensor, "is a structured array; save each field by itself");
    if (kind == 'O')
        return refuse_entry(file, tensor,
                            "is an object array, which is stored as a pickle. Loading one runs its "
                            "code, so Wick doesn't; save it with a numeric dtype");
    const char *hint = kind == 'c'                  ? " (complex numbers)"
                       : kind == 'U' || kind == 'S' ? " (strings)"
                       : kind == 'M' || kind == 'm' ? " (times)"
                                                    : "";
    if (raw_size(type) == 1 || raw_size(type) == 2)
        return refuse_entry(file, tensor,
                            "has raw elements ('%s'), as NumPy saves bf16 and fp8; say which "
                            "dtype they are, as with --raw %s, or raw= in Python",
                            array->descr, raw_size(type) == 2 ? "bf16" : "f8e4m3");
    return refuse_entry(file, tensor, "has the type '%s'%s, which Wick lacks", array->descr, hint);
}

static size_t prelude_bytes(span start) {
    return start.data[6] == 1 ? 10 : NPY_PRELUDE_BYTES;
}

wick_status measure_npy_header(span start, size_t file_bytes, size_t *header_bytes) {
    uint32_t length = 0;
    if (start.bytes < NPY_PRELUDE_BYTES)
        return bad_file("it is truncated: it ends in its header, after %zu bytes", start.bytes);
    if (start.data[6] < 1 || start.data[6] > 3)
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "it is of .npy version %d.%d, and Wick reads 1 to 3", start.data[6],
                         start.data[7]);
    memcpy(&length, start.data + 8, prelude_bytes(start) - 8);
    *header_bytes = prelude_bytes(start) + length;
    if (*header_bytes > file_bytes)
        return bad_file("it is truncated: its header takes %zu bytes, but there are only %zu",
                        *header_bytes, file_bytes);
    if (length < 2 || length > NPY_MOST_HEADER_BYTES)
        return bad_file("its header claims %" PRIu32 " bytes, which is not from 2 to %d", length,
                        NPY_MOST_HEADER_BYTES);
    return WICK_OK;
}

wick_status read_npy_header(wick_file *file, span header, size_t file_bytes, entry *tensor) {
    scanner text = {header.data + prelude_bytes(header), header.data + header.bytes};
    description array = {.descr = ""};
    if (!take_description(&text, &array))
        return bad_file("its header is not a dictionary of descr, fortran_order and shape: see "
                        "byte %td",
                        text.at - header.data);
    const char *type = array.descr + (*array.descr && strchr("<>|=", *array.descr));
    const wick_dtype dtype = array.is_structured ? WICK_NO_DTYPE : choose_dtype(file, type);
    if (!dtype)
        WICK_TRY(refuse_type(file, tensor, &array, type));
    WICK_TRY(shape_entry(file, tensor, dtype, array.rank, array.shape, 1, wick_dtype_size(dtype)));
    if (tensor->info.bytes > file_bytes - header.bytes)
        return bad_file("it is truncated: its elements take %zu bytes, but there are only %zu",
                        tensor->info.bytes, file_bytes - header.bytes);
    tensor->is_big_endian = *array.descr == '>';
    wick_tensor *x = &tensor->info.tensor;
    for (int axis = 0; array.is_fortran && axis < x->rank; axis++)
        x->strides[axis] =
            axis == 0 ? 1 : x->strides[axis - 1] * (x->shape[axis - 1] ? x->shape[axis - 1] : 1);
    return WICK_OK;
}

wick_status read_npy(wick_file *file, span content) {
    span header = {content.data, 0};
    entry *tensor;
    WICK_TRY(measure_npy_header(content, content.bytes, &header.bytes));
    WICK_TRY(add_entry(file, "array", strlen("array"), &tensor));
    WICK_TRY(read_npy_header(file, header, content.bytes, tensor));
    file->info.version = content.data[6];
    tensor->stored = content.data + header.bytes;
    return tensor->info.problem ? wick_fail(WICK_ERROR_UNSUPPORTED, "it %s", tensor->info.problem)
                                : WICK_OK;
}
