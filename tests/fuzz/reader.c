/* Using all of a tensor file, as a program would. */
#include "reader.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_UNZIPPED = 1 << 24 /* a small archive may rightly hold a huge tensor */
};

static void touch(const void *data, size_t bytes) {
    static volatile char sink;
    for (size_t i = 0; i < bytes; i++)
        sink = (char)(sink ^ ((const char *)data)[i]);
}

/* From the first element to the last. A .pt file's may have gaps, or repeat. */
static size_t extent_of(const wick_tensor *x, size_t stored_bytes) {
    size_t last = 0;
    if (x->format || stored_bytes == 0)
        return stored_bytes;
    for (int axis = 0; axis < x->rank; axis++)
        last += (size_t)(x->shape[axis] - 1) * (size_t)x->strides[axis];
    return (last + 1) * wick_dtype_size(x->dtype);
}

static bool is_accepted(wick_status status) {
    if (status != WICK_OK && !*wick_error_message())
        abort();
    return status == WICK_OK;
}

static bool read_tensor(wick_file *file, size_t index) {
    wick_file_tensor_info info = {.size = sizeof info};
    wick_tensor tensor;
    char name[40];
    if (wick_file_describe_tensor(file, index, &info) != WICK_OK)
        abort();
    wick_file_escape(info.name, strlen(info.name), name, sizeof name);
    touch(info.type, strlen(info.type));
    if (info.bytes > MOST_UNZIPPED || !is_accepted(wick_file_tensor(file, info.name, &tensor)))
        return false;
    touch(tensor.data, extent_of(&tensor, info.bytes));
    if (info.has_codes && is_accepted(wick_file_codes(file, info.name, &tensor)))
        touch(tensor.data, extent_of(&tensor, info.bytes));
    return is_accepted(wick_file_release(file, info.name));
}

static void read_metadata(const wick_file *file, size_t index) {
    wick_metadata item = {.size = sizeof item};
    if (wick_file_metadata(file, index, &item) != WICK_OK)
        abort();
    touch(item.key, strlen(item.key));
    touch(item.data, item.bytes);
    const wick_string *strings = item.data;
    for (size_t i = 0; item.kind == WICK_METADATA_STRING && i < item.count; i++)
        touch(strings[i].text, strings[i].length + 1);
}

long read_everything(wick_status opening, wick_file *file) {
    wick_file_info info = {.size = sizeof info};
    if (!is_accepted(opening))
        return -1;
    if (wick_file_describe(file, &info) != WICK_OK)
        abort();
    long tensors = 0;
    for (size_t i = 0; i < info.tensor_count; i++)
        tensors += read_tensor(file, i);
    for (size_t i = 0; i < info.metadata_count; i++)
        read_metadata(file, i);
    wick_file_close(file);
    return tensors;
}
