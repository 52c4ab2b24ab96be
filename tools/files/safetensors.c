/* Reading .safetensors: a length, a JSON header of that length, and then the tensors end to end. */
#include <stdlib.h>
#include <string.h>

#include "codes.h"
#include "types.h"

wick_status parse_json(span text, const char *what, json_t **object) {
    json_error_t error;
    if (text.bytes > MOST_JSON_BYTES)
        return bad_file("%s has %zu bytes, and the limit is %d", what, text.bytes, MOST_JSON_BYTES);
    /* jansson drops a character, unnoticed, if its buffer fails to grow. But a malloc that succeeds
     * may set errno too, so there is a second try. */
    for (int tries = 0; tries < 2; tries++) {
        errno = 0;
        *object = json_loadb((const char *)text.data, text.bytes,
                             JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
        if (errno != ENOMEM)
            return *object ? WICK_OK
                           : bad_file("%s is not valid JSON: %s, at byte %d", what, error.text,
                                      error.position);
        json_decref(*object);
    }
    *object = NULL;
    return no_memory();
}

static wick_status read_metadata(wick_file *file, json_t *items) {
    if (!json_is_object(items) && !json_is_null(items))
        return bad_file("its __metadata__ is not an object");
    for (void *at = json_object_iter(items); at; at = json_object_iter_next(items, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *value = json_object_iter_value(at);
        if (!json_is_string(value))
            return bad_file("the metadata " NAME " is not a string", key);
        const size_t length = json_string_length(value);
        const char *text = keep_text(file, json_string_value(value), length);
        wick_string *string = keep(file, sizeof *string);
        key = keep_text(file, key, strlen(key));
        if (!text || !string || !key)
            return no_memory();
        *string = (wick_string){text, length};
        WICK_TRY(add_metadata(
            file,
            (wick_metadata){.key = key, .kind = WICK_METADATA_STRING, .count = 1, .data = string}));
    }
    return WICK_OK;
}

static bool read_sizes(const json_t *array, int64_t *sizes, size_t most) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (!json_is_integer(json_array_get(array, i)))
            return false;
        sizes[i % most] = json_integer_value(json_array_get(array, i));
    }
    return json_is_array(array);
}

static wick_status type_codes(wick_file *file, entry *tensor, const code_type *type, size_t rank,
                              int64_t *shape) {
    int64_t *length = rank > 0 && rank <= MOST_AXES ? &shape[rank - 1] : &(int64_t){1};
    if (*length % type->per_byte != 0) {
        tensor->info.type = type->name;
        WICK_TRY(shape_entry(file, tensor, WICK_NO_DTYPE, rank, shape, 1, 0));
        return refuse_entry(file, tensor, "has rows of %s that are not whole bytes", type->name);
    }
    *length /= type->per_byte;
    WICK_TRY(shape_entry(file, tensor, WICK_U8, rank, shape, 1, 1));
    return code_entry(file, tensor, type);
}

static wick_status type_tensor(wick_file *file, entry *tensor, const char *type, size_t rank,
                               int64_t *shape) {
    const wick_dtype dtype = safetensors_dtype(type);
    if (!dtype && find_code_type(type))
        return type_codes(file, tensor, find_code_type(type), rank, shape);
    WICK_TRY(shape_entry(file, tensor, dtype, rank, shape, 1, wick_dtype_size(dtype)));
    if (dtype)
        return WICK_OK;
    tensor->info.type = keep_text(file, type, strlen(type));
    return tensor->info.type
               ? refuse_entry(file, tensor, "has the type " NAME ", which Wick lacks", type)
               : no_memory();
}

static wick_status read_tensor(wick_file *file, const char *name, const json_t *about, span data) {
    const char *type = json_string_value(json_object_get(about, "dtype"));
    const json_t *sizes = json_object_get(about, "shape");
    const json_t *offsets = json_object_get(about, "data_offsets");
    int64_t shape[MOST_AXES], range[2] = {0};
    if (!type || !read_sizes(sizes, shape, MOST_AXES) || json_array_size(offsets) != 2 ||
        !read_sizes(offsets, range, 2) || range[0] < 0 || range[1] < range[0])
        return bad_file("tensor " NAME " lacks a valid dtype, shape or data_offsets", name);
    if ((uint64_t)range[1] > data.bytes)
        return bad_file("it is truncated: tensor " NAME " ends at byte %" PRId64
                        " of the data, but there are only %zu",
                        name, range[1], data.bytes);
    const size_t bytes = (size_t)(range[1] - range[0]);
    entry *tensor;
    WICK_TRY(add_entry(file, name, strlen(name), &tensor));
    WICK_TRY(type_tensor(file, tensor, type, json_array_size(sizes), shape));
    tensor->stored = data.data + range[0];
    if (tensor->info.problem && tensor->info.bytes == 0)
        tensor->info.bytes = bytes;
    if (tensor->info.bytes != bytes)
        return bad_file("tensor " NAME " has %zu bytes, but its shape and dtype take %zu", name,
                        bytes, tensor->info.bytes);
    return WICK_OK;
}

static int by_place(const void *first, const void *second) {
    const entry *a = first, *b = second;
    if (a->stored != b->stored)
        return a->stored < b->stored ? -1 : 1;
    if (a->info.bytes != b->info.bytes)
        return a->info.bytes < b->info.bytes ? -1 : 1;
    return strcmp(a->info.name, b->info.name);
}

/* Puts the tensors from `first` on in the order of their data, which they must cover exactly. */
static wick_status check_places(wick_file *file, size_t first, span data) {
    const uint8_t *end = data.data;
    if (file->info.tensor_count > first)
        qsort(file->entries + first, file->info.tensor_count - first, sizeof(entry), by_place);
    for (size_t i = first; i < file->info.tensor_count; i++) {
        const entry *tensor = &file->entries[i];
        if (tensor->stored != end)
            return bad_file("tensor " NAME " %s", tensor->info.name,
                            tensor->stored < end ? "overlaps another" : "has a gap before it");
        json_integer_set(json_object_get(file->entry_indices, tensor->info.name), (json_int_t)i);
        end += tensor->info.bytes;
    }
    const ptrdiff_t left = data.data + data.bytes - end;
    return left ? bad_file("it has %td bytes after its last tensor", left) : WICK_OK;
}

static wick_status read_header(wick_file *file, json_t *header, span data) {
    const size_t first = file->info.tensor_count;
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        const char *name = json_object_iter_key(at);
        json_t *value = json_object_iter_value(at);
        WICK_TRY(strcmp(name, "__metadata__") == 0 ? read_metadata(file, value)
                                                   : read_tensor(file, name, value, data));
    }
    return check_places(file, first, data);
}

wick_status read_safetensors(wick_file *file, span content) {
    uint64_t length;
    json_t *header;
    memcpy(&length, content.data, sizeof length);
    const span rest = {content.data + sizeof length, content.bytes - sizeof length};
    if (length > rest.bytes)
        return bad_file("it is truncated: its header takes %" PRIu64
                        " bytes, but there are only %zu",
                        length, rest.bytes);
    WICK_TRY(parse_json((span){rest.data, length}, "its header", &header));
    const wick_status status =
        read_header(file, header, (span){rest.data + length, rest.bytes - length});
    json_decref(header);
    return status;
}
