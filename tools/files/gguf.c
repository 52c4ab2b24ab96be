/* Reading GGUF: metadata, then each tensor's name, shape, type and offset, then aligned data. */
#include <stdlib.h>
#include <string.h>

#include "file.h"
#include "types.h"

enum {
    MOST_NESTING = 16,
    LEAST_ITEM_BYTES = 13,  /* an empty key, a type and one byte */
    LEAST_TENSOR_BYTES = 24 /* an empty name, a rank of 0, a type and an offset */
};

/* Where a tensor's data is, until the end of the header shows where that counts from. */
typedef struct place {
    uint64_t offset, bytes;
    size_t index;    /* of its entry */
    bool is_unsized; /* it has elements, but of a type whose size is unknown */
} place;

/* Each of these moves past what it reads. `rest` is what is left of the file. */
static wick_status take_span(span *rest, uint64_t count, size_t size, span *taken) {
    if (count > rest->bytes / size)
        return bad_file("it is truncated or damaged: its header runs past the end of the file");
    *taken = (span){rest->data, count * size};
    *rest = (span){rest->data + taken->bytes, rest->bytes - taken->bytes};
    return WICK_OK;
}

static wick_status take(span *rest, void *number, size_t size) {
    span taken;
    WICK_TRY(take_span(rest, 1, size, &taken));
    memcpy(number, taken.data, size);
    return WICK_OK;
}

static wick_status take_string(span *rest, span *text) {
    uint64_t length;
    WICK_TRY(take(rest, &length, sizeof length));
    return take_span(rest, length, 1, text);
}

static wick_status take_array_head(span *rest, uint32_t *type, uint64_t *count) {
    WICK_TRY(take(rest, type, sizeof *type));
    return take(rest, count, sizeof *count);
}

static wick_status skip_values(span *rest, uint32_t type, uint64_t count, int depth) {
    const wick_dtype dtype = gguf_value_dtype(type);
    span skipped;
    if (dtype)
        return take_span(rest, count, wick_dtype_size(dtype), &skipped);
    if (type != GGUF_STRING && type != GGUF_ARRAY)
        return bad_file("its value has the unknown type %" PRIu32, type);
    if (depth > MOST_NESTING)
        return bad_file("its arrays are nested more than %d deep", MOST_NESTING);
    for (; count > 0; count--) {
        uint32_t inner_type;
        uint64_t inner_count;
        if (type == GGUF_STRING) {
            WICK_TRY(take_string(rest, &skipped));
        } else {
            WICK_TRY(take_array_head(rest, &inner_type, &inner_count));
            WICK_TRY(skip_values(rest, inner_type, inner_count, depth + 1));
        }
    }
    return WICK_OK;
}

/* A string's zero takes less room than its length did. */
static wick_status keep_strings(wick_file *file, span values, wick_metadata *item) {
    wick_string *strings = keep(file, item->count * sizeof *strings + values.bytes);
    if (!strings)
        return no_memory();
    char *next = (char *)(strings + item->count);
    for (size_t i = 0; i < item->count; i++) {
        span text;
        WICK_TRY(take_string(&values, &text));
        strings[i] = (wick_string){memcpy(next, text.data, text.bytes), text.bytes};
        next += text.bytes;
        *next++ = '\0';
    }
    item->data = strings;
    return WICK_OK;
}

/* The values are passed over first, so that nothing is allocated for a count that is untrue. */
static wick_status take_value(wick_file *file, span *rest, wick_metadata *item) {
    uint32_t type;
    uint64_t count = 1;
    WICK_TRY(take(rest, &type, sizeof type));
    item->is_array = type == GGUF_ARRAY;
    if (item->is_array)
        WICK_TRY(take_array_head(rest, &type, &count));
    const uint8_t *start = rest->data;
    WICK_TRY(skip_values(rest, type, count, 1));
    const span values = {start, (size_t)(rest->data - start)};
    item->count = count;
    item->dtype = gguf_value_dtype(type);
    item->kind = item->dtype           ? WICK_METADATA_NUMBER
                 : type == GGUF_STRING ? WICK_METADATA_STRING
                                       : WICK_METADATA_NESTED;
    if (item->kind == WICK_METADATA_STRING)
        return keep_strings(file, values, item);
    item->bytes = values.bytes;
    item->data = keep_text(file, values.data, values.bytes); /* which aligns them */
    return item->data ? WICK_OK : no_memory();
}

static wick_status take_item(wick_file *file, span *rest, size_t *alignment) {
    span key;
    WICK_TRY(take_string(rest, &key));
    wick_metadata item = {.key = keep_text(file, key.data, key.bytes)};
    if (!item.key)
        return no_memory();
    if (strlen(item.key) != key.bytes)
        return bad_file("a key has a zero byte, after " NAME, item.key);
    const wick_status status = take_value(file, rest, &item);
    if (status != WICK_OK)
        return wick_fail(status, "at the key " NAME ": %s", item.key, wick_error_message());
    WICK_TRY(note_alignment(&item, alignment));
    return add_metadata(file, item);
}

/* Null if neither the user's module nor this build has it. */
static const wick_format *find_format(const wick_file *file, uint32_t type, gguf_blocks *blocks) {
    const wick_format *format;
    wick_format_info info = {.size = sizeof info};
    for (int i = 0; (format = wick_module_format(file->options.module, i)); i++) {
        if (wick_format_describe(format, &info) == WICK_OK && info.gguf_type == (int64_t)type) {
            *blocks = (gguf_blocks){info.name, (size_t)info.block, (size_t)info.block_bytes};
            return format;
        }
    }
    *blocks = gguf_blocks_of(type);
    return blocks->name && wick_find_format(blocks->name, &format) == WICK_OK ? format : NULL;
}

static wick_status type_tensor(wick_file *file, entry *tensor, uint32_t type, size_t rank,
                               const int64_t *shape) {
    wick_file_tensor_info *info = &tensor->info;
    const wick_dtype dtype = gguf_tensor_dtype(type);
    if (dtype)
        return shape_entry(file, tensor, dtype, rank, shape, 1, wick_dtype_size(dtype));
    gguf_blocks blocks;
    const wick_format *format = find_format(file, type, &blocks);
    info->type = blocks.name ? blocks.name : keep_format(file, "type %" PRIu32, type);
    if (!info->type)
        return no_memory();
    WICK_TRY(shape_entry(file, tensor, WICK_NO_DTYPE, rank, shape, blocks.name ? blocks.block : 1,
                         blocks.block_bytes));
    if (!blocks.name)
        return refuse_entry(file, tensor, "has the unknown GGUF type %" PRIu32, type);
    if (!format)
        return refuse_entry(file, tensor, "has the format %s, which this build of Wick lacks",
                            blocks.name);
    if (!info->problem &&
        wick_quantized_view(NULL, info->bytes, format, (int)rank, shape, &info->tensor) != WICK_OK)
        return bad_file("tensor " NAME " has a shape that is too large", info->name);
    return WICK_OK;
}

static wick_status take_tensor(wick_file *file, span *rest, place *data) {
    span name;
    entry *tensor;
    uint32_t rank, type;
    int64_t shape[MOST_AXES];
    WICK_TRY(take_string(rest, &name));
    WICK_TRY(add_entry(file, (const char *)name.data, name.bytes, &tensor));
    WICK_TRY(take(rest, &rank, sizeof rank));
    if (rank > MOST_AXES)
        return bad_file("tensor " NAME " claims %" PRIu32 " axes", tensor->info.name, rank);
    for (size_t axis = rank; axis-- > 0;) /* GGUF starts with the innermost */
        WICK_TRY(take(rest, &shape[axis], sizeof *shape));
    WICK_TRY(take(rest, &type, sizeof type));
    WICK_TRY(take(rest, &data->offset, sizeof data->offset));
    WICK_TRY(type_tensor(file, tensor, type, rank, shape));
    tensor->gguf_type = type;
    tensor->room = data->bytes = tensor->info.bytes;
    data->index = file->info.tensor_count - 1;
    data->is_unsized = data->bytes == 0 && wick_element_count(&tensor->info.tensor) > 0;
    return WICK_OK;
}

static wick_status place_tensor(entry *tensor, place at, span data, size_t alignment) {
    if (at.offset % alignment != 0)
        return bad_file("tensor " NAME " is at offset %" PRIu64 ", which is no multiple of the "
                        "alignment, %zu",
                        tensor->info.name, at.offset, alignment);
    if (at.offset > data.bytes || at.bytes > data.bytes - at.offset)
        return bad_file("it is truncated: tensor " NAME " takes %" PRIu64 " bytes at offset "
                        "%" PRIu64 ", but the data has only %zu",
                        tensor->info.name, at.bytes, at.offset, data.bytes);
    tensor->stored = data.data + at.offset;
    return WICK_OK;
}

static int by_offset(const void *first, const void *second) {
    const place *a = first, *b = second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static wick_status check_apart(place *places, size_t count) {
    uint64_t end = 0;
    qsort(places, count, sizeof *places, by_offset);
    for (const place *at = places; at < places + count; at++) {
        if (at->bytes > 0 && at->offset < end)
            return bad_file("two tensors overlap, at offset %" PRIu64, at->offset);
        end = at->bytes > 0 ? at->offset + at->bytes : end;
    }
    return WICK_OK;
}

/* `places` are in order of their offsets. */
static void size_unknown(wick_file *file, const place *places, size_t count, uint64_t end) {
    for (uint64_t next = end; count-- > 0; next = places[count].offset) {
        end = places[count].offset < next ? next : end;
        if (places[count].is_unsized)
            file->entries[places[count].index].room = end - places[count].offset;
    }
}

static wick_status take_tensors(wick_file *file, span content, span rest, size_t count,
                                size_t alignment) {
    const size_t first = file->info.tensor_count;
    place *places = keep(file, count * sizeof *places);
    if (!places)
        return no_memory();
    for (size_t i = 0; i < count; i++)
        WICK_TRY(take_tensor(file, &rest, &places[i]));
    const size_t padding = -(content.bytes - rest.bytes) % alignment;
    const size_t data_bytes = rest.bytes > padding ? rest.bytes - padding : 0;
    const span data = {content.data + content.bytes - data_bytes, data_bytes};
    for (size_t i = 0; i < count; i++)
        WICK_TRY(place_tensor(&file->entries[first + i], places[i], data, alignment));
    WICK_TRY(check_apart(places, count));
    size_unknown(file, places, count, data.bytes);
    return WICK_OK;
}

static wick_status take_version(wick_file *file, span *rest) {
    uint32_t words[2]; /* the magic number and the version */
    WICK_TRY(take(rest, words, sizeof words));
    if (words[1] != 0 && words[1] % 0x10000 == 0)
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "it is big-endian GGUF; convert it with gguf-convert-endian");
    if (words[1] != 2 && words[1] != 3)
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "it is of GGUF version %" PRIu32 ", and Wick reads 2 and 3", words[1]);
    file->info.version = (int)words[1];
    return WICK_OK;
}

wick_status read_gguf(wick_file *file, span content) {
    span rest = content;
    uint64_t tensors, items;
    size_t alignment = GGUF_ALIGNMENT;
    WICK_TRY(take_version(file, &rest));
    WICK_TRY(take(&rest, &tensors, sizeof tensors));
    WICK_TRY(take(&rest, &items, sizeof items));
    if (tensors > rest.bytes / LEAST_TENSOR_BYTES || items > rest.bytes / LEAST_ITEM_BYTES)
        return bad_file("it is truncated or damaged: it claims %" PRIu64 " tensors and %" PRIu64
                        " keys, in %zu bytes",
                        tensors, items, content.bytes);
    for (; items > 0; items--)
        WICK_TRY(take_item(file, &rest, &alignment));
    return take_tensors(file, content, rest, tensors, alignment);
}
