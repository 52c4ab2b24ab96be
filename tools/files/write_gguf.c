/* Writing GGUF, in version 3. */
#include <string.h>

#include "types.h"
#include "write.h"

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

static void put_description(output *out, const char *name, const wick_tensor *x, size_t offset) {
    wick_format_info format = {.size = sizeof format};
    if (x->format)
        wick_format_describe(x->format, &format);
    put_string(out, name, strlen(name));
    put_u32(out, x->rank);
    for (int axis = x->rank; axis-- > 0;)
        put_u64(out, (uint64_t)x->shape[axis]);
    put_u32(out, x->format ? format.gguf_type : names_of(x->dtype)->gguf_tensor);
    put_u64(out, offset);
}

wick_status write_gguf(output *out, const wick_file_contents *contents) {
    size_t alignment = GGUF_ALIGNMENT;
    for (size_t i = 0; i < contents->metadata_count; i++)
        WICK_TRY(note_alignment(&contents->metadata[i], &alignment));
    put(out, "GGUF", 4);
    put_u32(out, 3);
    put_u64(out, contents->tensor_count);
    put_u64(out, contents->metadata_count);
    for (size_t i = 0; i < contents->metadata_count; i++)
        put_item(out, &contents->metadata[i]);
    for (size_t i = 0, offset = 0; i < contents->tensor_count; i++) {
        put_description(out, contents->names[i], &contents->tensors[i], offset);
        offset += stored_bytes(&contents->tensors[i]);
        offset += -offset % alignment;
    }
    for (size_t i = 0; i < contents->tensor_count; i++) {
        pad(out, alignment);
        WICK_TRY(put_tensor(out, contents, i));
    }
    pad(out, alignment);
    return WICK_OK;
}
