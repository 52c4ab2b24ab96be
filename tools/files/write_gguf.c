/* Writing GGUF, in version 3. */
#include <string.h>

#include "types.h"
#include "write.h"

/* The limits of ggml's reader, which are narrower than the format's. */
enum {
    GGML_NAME_BYTES = 63,
    GGML_AXES = 4,
    GGML_VALUES = 1 << 30 /* of an array, and the bytes of a string */
};

const entry *copied_entry(const wick_file_contents *contents, size_t index) {
    const wick_file *source = contents->source;
    size_t found;
    if (!source || source->info.type != WICK_FILE_GGUF || contents->type != WICK_FILE_GGUF ||
        contents->tensors[index].dtype != WICK_NO_DTYPE ||
        !look_up(source->entry_indices, contents->names[index], &found))
        return NULL;
    return source->entries[found].info.tensor.rank >= 0 ? &source->entries[found] : NULL;
}

static wick_status check_item(const wick_metadata *item) {
    const wick_string *strings = item->data;
    bool fits = item->count <= GGML_VALUES;
    for (size_t i = 0; fits && item->kind == WICK_METADATA_STRING && i < item->count; i++)
        fits = strings[i].length <= GGML_VALUES;
    if (!*item->key || !fits)
        return wick_fail(WICK_ERROR_ARGUMENT, "the metadata " NAME " has %s, which ggml refuses",
                         item->key, fits ? "an empty key" : "over 2^30 values or bytes");
    return WICK_OK;
}

static wick_status check_description(const char *name, const wick_tensor *x) {
    if (strlen(name) > GGML_NAME_BYTES)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "the name of tensor " NAME " has %zu bytes, and ggml reads at most %d",
                         name, strlen(name), GGML_NAME_BYTES);
    if (x->rank > GGML_AXES)
        return wick_fail(WICK_ERROR_SHAPE, "tensor " NAME " has %d axes, and ggml reads at most %d",
                         name, x->rank, GGML_AXES);
    return WICK_OK;
}

static void put_u32(output *out, int number) {
    put(out, &(uint32_t){(uint32_t)number}, sizeof(uint32_t));
}

static void put_u64(output *out, uint64_t number) {
    put(out, &number, sizeof number);
}

static void put_string(output *out, const char *text, size_t length) {
    put_u64(out, length);
    put(out, text, length);
}

static void put_item(output *out, const wick_metadata *item) {
    const wick_string *strings = item->data;
    put_string(out, item->key, strlen(item->key));
    if (item->is_array)
        put_u32(out, GGUF_ARRAY);
    put_u32(out, item->kind == WICK_METADATA_NUMBER   ? names_of(item->dtype)->gguf_value
                 : item->kind == WICK_METADATA_STRING ? GGUF_STRING
                                                      : GGUF_ARRAY);
    if (item->is_array)
        put_u64(out, item->count);
    if (item->kind == WICK_METADATA_NUMBER)
        put(out, item->data, item->count * wick_dtype_size(item->dtype));
    else if (item->kind == WICK_METADATA_NESTED)
        put(out, item->data, item->bytes);
    else
        for (size_t i = 0; i < item->count; i++)
            put_string(out, strings[i].text, strings[i].length);
}

static int type_number(const wick_tensor *x) {
    wick_format_info format = {.size = sizeof format};
    if (x->format)
        wick_format_describe(x->format, &format);
    return x->format ? format.gguf_type : names_of(x->dtype)->gguf_tensor;
}

static const wick_tensor *shaped(const wick_file_contents *contents, size_t index) {
    const entry *copied = copied_entry(contents, index);
    return copied ? &copied->info.tensor : &contents->tensors[index];
}

/* Returns the size of its data. */
static size_t put_description(output *out, const wick_file_contents *contents, size_t index,
                              size_t offset) {
    const entry *copied = copied_entry(contents, index);
    const wick_tensor *x = shaped(contents, index);
    put_string(out, contents->names[index], strlen(contents->names[index]));
    put_u32(out, x->rank);
    for (int axis = x->rank; axis-- > 0;)
        put_u64(out, (uint64_t)x->shape[axis]);
    put_u32(out, copied ? (int)copied->gguf_type : type_number(x));
    put_u64(out, offset);
    return copied ? copied->room : stored_bytes(x);
}

wick_status write_gguf(output *out, const wick_file_contents *contents) {
    size_t alignment = GGUF_ALIGNMENT;
    for (size_t i = 0; i < contents->metadata_count; i++) {
        WICK_TRY(check_item(&contents->metadata[i]));
        WICK_TRY(note_alignment(&contents->metadata[i], &alignment));
    }
    for (size_t i = 0; i < contents->tensor_count; i++)
        WICK_TRY(check_description(contents->names[i], shaped(contents, i)));
    put(out, "GGUF", 4);
    put_u32(out, 3);
    put_u64(out, contents->tensor_count);
    put_u64(out, contents->metadata_count);
    for (size_t i = 0; i < contents->metadata_count; i++)
        put_item(out, &contents->metadata[i]);
    for (size_t i = 0, offset = 0; i < contents->tensor_count; i++) {
        offset += put_description(out, contents, i, offset);
        offset += -offset % alignment;
    }
    for (size_t i = 0; i < contents->tensor_count; i++) {
        const entry *copied = copied_entry(contents, i);
        pad(out, alignment);
        if (copied)
            put(out, copied->stored, copied->room);
        else
            WICK_TRY(put_tensor(out, contents, i));
    }
    pad(out, alignment);
    return WICK_OK;
}
