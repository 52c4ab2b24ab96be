/* Flattening a checkpoint's containers: tensors become entries, and plain values metadata. */
#include <stdio.h>
#include <string.h>

#include "checkpoint.h"

enum {
    MOST_NESTING = 64,
    MOST_NAME_BYTES = 1024,
    VISIT_BYTES = 32, /* what any value counts as, against the pickle's limit */
    ITEM_BYTES = 256  /* and what its place in the file's tables does */
};

typedef struct walk {
    checkpoint *source;
    char name[MOST_NAME_BYTES + 1];
} walk;

static wick_dtype dtype_of(const value *x) {
    return x->kind == VALUE_BOOL      ? WICK_BOOL
           : x->kind == VALUE_INTEGER ? WICK_I64
           : x->kind == VALUE_REAL    ? WICK_F64
                                      : WICK_NO_DTYPE;
}

static bool is_plain(const value *x) {
    return dtype_of(x) || x->kind == VALUE_STRING || x->kind == VALUE_DTYPE;
}

static bool is_array(const value *x) {
    bool is_uniform = is_sequence(x) && x->items.count > 0 && is_plain(x->items.at[0]);
    for (size_t i = 1; is_uniform && i < x->items.count; i++)
        is_uniform = x->items.at[i]->kind == x->items.at[0]->kind;
    return is_uniform;
}

static span text_of(const value *x) {
    return x->kind == VALUE_DTYPE ? (span){(const uint8_t *)x->type->name, strlen(x->type->name)}
                                  : x->text;
}

static wick_status keep_strings(checkpoint *source, const value *const *each, wick_metadata *item) {
    wick_string *strings = keep(source->file, item->count * sizeof *strings);
    item->kind = WICK_METADATA_STRING;
    item->data = strings;
    for (size_t i = 0; strings && i < item->count; i++) {
        const span text = text_of(each[i]);
        WICK_TRY(spend(&source->reader, VISIT_BYTES + text.bytes));
        strings[i] = (wick_string){keep_text(source->file, text.data, text.bytes), text.bytes};
        if (!strings[i].text)
            return no_memory();
    }
    return strings ? WICK_OK : no_memory();
}

static wick_status keep_numbers(checkpoint *source, const value *const *each, wick_metadata *item) {
    const size_t size = wick_dtype_size(item->dtype);
    char *numbers = keep(source->file, item->count * size);
    item->kind = WICK_METADATA_NUMBER;
    item->data = numbers;
    item->bytes = item->count * size;
    for (size_t i = 0; numbers && i < item->count; i++)
        memcpy(numbers + i * size, &each[i]->integer, size); /* or the real that shares its bytes */
    return numbers ? WICK_OK : no_memory();
}

static wick_status add_item(checkpoint *source, span name, const value *x) {
    const value *const *each = is_plain(x) ? &x : (const value *const *)x->items.at;
    wick_metadata item = {.key = keep_text(source->file, name.data, name.bytes),
                          .dtype = dtype_of(each[0]),
                          .is_array = !is_plain(x),
                          .count = is_plain(x) ? 1 : x->items.count};
    if (!item.key)
        return no_memory();
    if (strlen(item.key) != name.bytes)
        return bad_file("a key has a zero byte, after " NAME, item.key);
    WICK_TRY(spend(&source->reader, item.count * sizeof(wick_string)));
    WICK_TRY((item.dtype ? keep_numbers : keep_strings)(source, each, &item));
    return add_metadata(source->file, item);
}

static wick_status add_leaf(checkpoint *source, span name, const value *x) {
    WICK_TRY(spend(&source->reader, ITEM_BYTES + 2 * name.bytes));
    if (x->kind != VALUE_TENSOR)
        return add_item(source, name, x);
    WICK_TRY(spend(&source->reader, sizeof(entry)));
    return add_tensor(source, name, x->tensor);
}

/* Adds a dot and a key to the name. A key that is no string or number stands as its position. */
static wick_status extend_name(walk *path, const value *key, size_t position, size_t *length) {
    char number[32];
    span part = {(const uint8_t *)number, 0};
    if (key && (key->kind == VALUE_STRING || key->kind == VALUE_DTYPE))
        part = text_of(key);
    else if (key && key->kind == VALUE_REAL)
        part.bytes = (size_t)snprintf(number, sizeof number, "%.17g", key->real);
    else
        part.bytes = (size_t)snprintf(number, sizeof number, "%" PRId64,
                                      key && dtype_of(key) ? key->integer : (int64_t)position);
    if (*length > 0)
        path->name[(*length)++] = '.';
    if (*length + part.bytes > MOST_NAME_BYTES)
        return bad_file("a name is past the limit of %d bytes", MOST_NAME_BYTES);
    memcpy(path->name + *length, part.data, part.bytes);
    *length += part.bytes;
    return WICK_OK;
}

/* The first `length` bytes of the name are this value's. */
static wick_status visit(walk *path, size_t length, const value *x, int depth) {
    const span name = {(const uint8_t *)path->name, length}, bare = {(const uint8_t *)"array", 5};
    WICK_TRY(spend(&path->source->reader, VISIT_BYTES));
    if (x->kind == VALUE_TENSOR || is_plain(x) || is_array(x))
        return add_leaf(path->source, depth > 0 ? name : bare, x);
    if (x->kind == VALUE_STORAGE)
        return bad_file("'%.*s' is a bare storage; save a tensor that views it", SHOWN(name));
    if (!is_sequence(x) && x->kind != VALUE_DICT)
        return WICK_OK;
    if (depth == MOST_NESTING)
        return bad_file("its containers are nested more than %d deep, or one holds itself",
                        MOST_NESTING);
    const size_t step = x->kind == VALUE_DICT ? 2 : 1;
    for (size_t i = 0; i < x->items.count; i += step) {
        size_t longer = length;
        WICK_TRY(extend_name(path, step == 2 ? x->items.at[i] : NULL, i / step, &longer));
        WICK_TRY(visit(path, longer, x->items.at[i + step - 1], depth + 1));
    }
    return WICK_OK;
}

wick_status add_contents(checkpoint *source, const value *root) {
    walk path = {.source = source};
    return visit(&path, 0, root, 0);
}
