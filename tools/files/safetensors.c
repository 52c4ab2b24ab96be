/* Reading .safetensors: a length, a JSON header of that length, and then the tensors end to end.
 * The tensors' fields are scanned here, as building jansson's tree of them takes five times as
 * long.
 */
#include <stdlib.h>
#include <string.h>

#include "codes.h"
#include "scanner.h"
#include "types.h"

typedef struct description {
    span type;
    size_t rank, offset_count;
    bool has_shape;
    int64_t shape[MOST_AXES], range[2];
} description;

/* Moves past the value. */
static wick_status load_json(scanner *text, size_t flags, const char *what, json_t **value) {
    json_error_t error;
    /* jansson drops a character, unnoticed, if its buffer fails to grow. But a malloc that succeeds
     * may set errno too, so there is a second try. */
    for (int tries = 0; tries < 2; tries++) {
        errno = 0;
        *value = json_loadb((const char *)text->at, (size_t)(text->end - text->at),
                            flags | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
        if (errno != ENOMEM) {
            text->at += *value ? error.position : 0;
            return *value ? WICK_OK
                          : bad_file("%s is not valid JSON: %s, at byte %d", what, error.text,
                                     error.position);
        }
        json_decref(*value);
    }
    *value = NULL;
    return no_memory();
}

static wick_status check_json_size(span text, const char *what) {
    if (text.bytes > MOST_JSON_BYTES)
        return bad_file("%s has %zu bytes, and the limit is %d", what, text.bytes, MOST_JSON_BYTES);
    return WICK_OK;
}

wick_status parse_json(span text, const char *what, json_t **object) {
    WICK_TRY(check_json_size(text, what));
    return load_json(&(scanner){text.data, text.data + text.bytes}, 0, what, object);
}

static wick_status take_json(scanner *text, json_t **value) {
    return load_json(text, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, "its header", value);
}

static wick_status expect(scanner *text, const char *word) {
    return take(text, word) ? WICK_OK : bad_file("its header lacks a '%s'", word);
}

/* One with escapes, or that is not ASCII, is left to jansson. */
static wick_status take_string(wick_file *file, scanner *text, span *string) {
    WICK_TRY(expect(text, "\""));
    const uint8_t *end = text->at;
    while (end < text->end && *end >= ' ' && *end < 0x80 && *end != '"' && *end != '\\')
        end++;
    if (end < text->end && *end == '"') {
        *string = (span){text->at, (size_t)(end - text->at)};
        text->at = end + 1;
        return WICK_OK;
    }
    json_t *value;
    text->at--;
    WICK_TRY(take_json(text, &value));
    string->bytes = json_string_length(value);
    string->data = (const uint8_t *)keep_text(file, json_string_value(value), string->bytes);
    json_decref(value);
    return string->data ? WICK_OK : no_memory();
}

/* Gives a key with null data after the object's last member. */
static wick_status take_key(wick_file *file, scanner *text, bool is_first, span *key) {
    *key = (span){0};
    if (is_first)
        WICK_TRY(expect(text, "{"));
    if (take(text, "}"))
        return WICK_OK;
    if (!is_first)
        WICK_TRY(expect(text, ","));
    WICK_TRY(take_string(file, text, key));
    return expect(text, ":");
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

static wick_status take_metadata(wick_file *file, scanner *text) {
    json_t *items;
    WICK_TRY(take_json(text, &items));
    const wick_status status = read_metadata(file, items);
    json_decref(items);
    return status;
}

static bool take_sizes(scanner *text, int64_t *sizes, size_t most, size_t *count) {
    if (!take(text, "["))
        return false;
    for (*count = 0; !take(text, "]"); ++*count)
        if ((*count > 0 && !take(text, ",")) || !take_size(text, &sizes[*count % most]))
            return false;
    return true;
}

static bool take_field(wick_file *file, scanner *text, span key, description *about) {
    bool is_valid;
    if (is_text(key, "dtype")) {
        is_valid = !about->type.data && take_string(file, text, &about->type) == WICK_OK;
    } else if (is_text(key, "shape")) {
        is_valid = !about->has_shape && take_sizes(text, about->shape, MOST_AXES, &about->rank);
        about->has_shape = true;
    } else if (is_text(key, "data_offsets")) {
        is_valid = !about->offset_count && take_sizes(text, about->range, 2, &about->offset_count);
    } else {
        json_t *ignored;
        is_valid = take_json(text, &ignored) == WICK_OK;
        json_decref(ignored);
    }
    return is_valid;
}

static bool take_description(wick_file *file, scanner *text, description *about) {
    span key;
    for (bool is_first = true; take_key(file, text, is_first, &key) == WICK_OK; is_first = false) {
        if (!key.data)
            return about->type.data && about->has_shape && about->offset_count == 2 &&
                   about->range[0] >= 0 && about->range[1] >= about->range[0];
        if (!take_field(file, text, key, about))
            break;
    }
    return false;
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

static wick_status take_tensor(wick_file *file, scanner *text, span key, span data) {
    description about = {0};
    const int64_t *range = about.range;
    char type[64] = "";
    entry *tensor;
    WICK_TRY(add_entry(file, (const char *)key.data, key.bytes, &tensor));
    const char *name = tensor->info.name;
    if (!take_description(file, text, &about))
        return bad_file("tensor " NAME " lacks a valid dtype, shape or data_offsets", name);
    if ((uint64_t)range[1] > data.bytes)
        return bad_file("it is truncated: tensor " NAME " ends at byte %" PRId64
                        " of the data, but there are only %zu",
                        name, range[1], data.bytes);
    const size_t bytes = (size_t)(range[1] - range[0]);
    memcpy(type, about.type.data,
           about.type.bytes < sizeof type ? about.type.bytes : sizeof type - 1);
    WICK_TRY(type_tensor(file, tensor, type, about.rank, about.shape));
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

static wick_status take_header(wick_file *file, scanner *text, span data) {
    const size_t first = file->info.tensor_count;
    span key;
    WICK_TRY(take_key(file, text, true, &key));
    while (key.data) {
        WICK_TRY(is_text(key, "__metadata__") ? take_metadata(file, text)
                                              : take_tensor(file, text, key, data));
        WICK_TRY(take_key(file, text, false, &key));
    }
    if (peek(text) || text->at < text->end)
        return bad_file("its header goes on after its end");
    return check_places(file, first, data);
}

/* If a header is not even JSON, jansson says best where. */
static wick_status explain(span header, wick_status status) {
    json_t *whole = NULL;
    if (status == WICK_ERROR_FILE && errno != ENOMEM) {
        WICK_TRY(parse_json(header, "its header", &whole));
        json_decref(whole);
    }
    return status;
}

wick_status read_safetensors(wick_file *file, span content) {
    uint64_t length;
    memcpy(&length, content.data, sizeof length);
    const span rest = {content.data + sizeof length, content.bytes - sizeof length};
    if (length > rest.bytes)
        return bad_file("it is truncated: its header takes %" PRIu64
                        " bytes, but there are only %zu",
                        length, rest.bytes);
    const span header = {rest.data, length}, data = {rest.data + length, rest.bytes - length};
    WICK_TRY(check_json_size(header, "its header"));
    return explain(header, take_header(file, &(scanner){header.data, data.data}, data));
}
