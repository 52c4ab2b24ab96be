/* Giving out a tensor's elements: from the mapped file, or else as a copy. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <wick/leaf.h>

#include "archive.h"
#include "codes.h"
#include "parts.h"

enum {
    NAMES_SHOWN = 6
};

static void explain_name(const wick_file *file, const char *name) {
    const size_t count = file->info.tensor_count;
    char known[NAMES_SHOWN * 80] = "";
    wick_text text = {known, sizeof known, 0};
    for (size_t i = 0; i < count && i < NAMES_SHOWN; i++)
        wick_append(&text, "%s'%.64s'", i ? ", " : ": ", file->entries[i].info.name);
    wick_append(&text, "%s", count > NAMES_SHOWN ? ", ..." : "");
    if (name)
        wick_set_message("there is no tensor " NAME "; it has %zu%s", name, count, known);
    else
        wick_set_message("it has %zu tensors%s%s", count, count ? ", so name one" : "", known);
}

/* Any tensor but a joined weight belongs to the stored file, which *owner then becomes. */
static wick_status find_entry(wick_file **owner, const char *name, entry **found) {
    wick_file *file = *owner, *stored = file->stored;
    size_t index = 0;
    const bool is_listed =
        name ? look_up(file->entry_indices, name, &index) : file->info.tensor_count == 1;
    *found = is_listed ? &file->entries[index] : NULL;
    name = *found ? (*found)->info.name : name;
    if (stored && name && !(*found && (*found)->is_joined) &&
        look_up(stored->entry_indices, name, &index)) {
        *owner = stored;
        *found = &stored->entries[index];
    }
    if (!*found)
        explain_name(file, name);
    return *found ? WICK_OK : WICK_ERROR_NOT_FOUND;
}

static size_t alignment_of(const wick_tensor *x) {
    wick_format_info format = {.size = sizeof format};
    if (!x->format)
        return wick_dtype_size(x->dtype);
    wick_format_describe(x->format, &format);
    return (size_t)format.alignment;
}

static void reverse_bytes(uint8_t *data, size_t bytes, size_t size) {
    for (uint8_t *element = data; element < data + bytes; element += size) {
        for (uint8_t *low = element, *high = element + size - 1; low < high; low++, high--) {
            const uint8_t was = *low;
            *low = *high;
            *high = was;
        }
    }
}

/* The pages that other tensors share are left, as are any that may have been written to. */
void drop_pages(const wick_file *file, const entry *tensor) {
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE), start = (uintptr_t)tensor->stored;
    const uintptr_t first = (start + page - 1) / page * page;
    const uintptr_t end = (start + tensor->extent) / page * page;
    if (tensor->is_mapped && tensor->stored && first < end && !file->options.is_writable)
        madvise((void *)first, end - first, MADV_DONTNEED);
}

static wick_status allocate(const entry *tensor, size_t bytes, void **memory) {
    if (posix_memalign(memory, WICK_LINE_BYTES, bytes ? bytes : 1) == 0)
        return WICK_OK;
    *memory = NULL;
    return wick_fail(WICK_ERROR_MEMORY, "out of memory for the %zu bytes of tensor " NAME, bytes,
                     tensor->info.name);
}

static wick_status copy_elements(wick_file *file, entry *tensor, wick_dtype dtype) {
    void *copy;
    WICK_TRY(allocate(tensor, tensor->extent, &copy));
    if (tensor->stored) {
        memcpy(copy, tensor->stored, tensor->extent);
        drop_pages(file, tensor);
    } else if (unzip_member(tensor->member, copy, tensor->extent) != WICK_OK) {
        free(copy);
        return bad_file("tensor " NAME ": %s", tensor->info.name, wick_error_message());
    }
    if (tensor->is_big_endian)
        reverse_bytes(copy, tensor->extent, wick_dtype_size(dtype));
    tensor->copy = copy;
    return WICK_OK;
}

/* The elements, or the codes that stand for them. */
static wick_status view_stored(wick_file *file, entry *tensor, wick_tensor *view) {
    const wick_tensor *layout = tensor->codes ? tensor->codes : &tensor->info.tensor;
    const bool is_usable = tensor->stored && !tensor->is_big_endian &&
                           (uintptr_t)tensor->stored % alignment_of(layout) == 0;
    if (!is_usable && !tensor->copy)
        WICK_TRY(copy_elements(file, tensor, layout->dtype));
    *view = *layout;
    view->data = is_usable ? (void *)tensor->stored : tensor->copy;
    return WICK_OK;
}

static wick_status view_codes(wick_file *file, entry *tensor, wick_tensor *view) {
    if (tensor->codes)
        return view_stored(file, tensor, view);
    return wick_fail(WICK_ERROR_DTYPE, "tensor " NAME " is %s, which has no codes",
                     tensor->info.name, tensor->info.type);
}

wick_status view_part(wick_file *file, entry *tensor, wick_tensor *view) {
    pthread_mutex_lock(&file->lock);
    const wick_status status = view_stored(file, tensor, view);
    pthread_mutex_unlock(&file->lock);
    return status;
}

static wick_status view_joined(wick_file *file, entry *tensor, wick_tensor *view) {
    wick_tensor weight = tensor->info.tensor;
    if (!tensor->copy) {
        WICK_TRY(allocate(tensor, tensor->info.bytes, &weight.data));
        const wick_status status = follow_recipe(file->stored, tensor->recipe, &weight);
        if (status != WICK_OK) {
            free(weight.data);
            return wick_fail(status, "tensor " NAME ": %s", tensor->info.name,
                             wick_error_message());
        }
        tensor->copy = weight.data;
    }
    *view = weight;
    view->data = tensor->copy;
    return WICK_OK;
}

static wick_status view_values(wick_file *file, entry *tensor, wick_tensor *view) {
    if (tensor->is_joined)
        return view_joined(file, tensor, view);
    if (!tensor->codes)
        return view_stored(file, tensor, view);
    if (!tensor->decoded) {
        const size_t count = (size_t)wick_element_count(&tensor->info.tensor);
        wick_tensor codes;
        WICK_TRY(view_stored(file, tensor, &codes));
        WICK_TRY(allocate(tensor, count * sizeof(float), &tensor->decoded));
        decode_codes(tensor->code_type, &codes, tensor->decoded);
    }
    *view = tensor->info.tensor;
    view->data = tensor->decoded;
    return WICK_OK;
}

typedef wick_status viewer(wick_file *file, entry *tensor, wick_tensor *view);

static wick_status view_named(wick_file *file, const char *name, viewer *make, wick_tensor *view) {
    entry *tensor;
    errno = 0;
    WICK_TRY(find_entry(&file, name, &tensor));
    const wick_file_tensor_info *info = &tensor->info;
    if (info->problem)
        return wick_fail(WICK_ERROR_UNSUPPORTED, "tensor " NAME " %s", info->name, info->problem);
    pthread_mutex_lock(&file->lock);
    const wick_status status = make(file, tensor, view);
    pthread_mutex_unlock(&file->lock);
    return status;
}

wick_status wick_file_tensor(wick_file *file, const char *name, wick_tensor *tensor) {
    WICK_NEED(file);
    WICK_NEED(tensor);
    return blame_path(file->path, view_named(file, name, view_values, tensor));
}

wick_status wick_file_codes(wick_file *file, const char *name, wick_tensor *codes) {
    WICK_NEED(file);
    WICK_NEED(codes);
    return blame_path(file->path, view_named(file, name, view_codes, codes));
}

wick_status wick_file_release(wick_file *file, const char *name) {
    WICK_NEED(file);
    entry *tensor;
    errno = 0;
    const wick_status status = find_entry(&file, name, &tensor);
    if (status != WICK_OK)
        return blame_path(file->path, status);
    pthread_mutex_lock(&file->lock);
    free(tensor->copy);
    free(tensor->decoded);
    tensor->copy = tensor->decoded = NULL;
    pthread_mutex_unlock(&file->lock);
    drop_pages(file, tensor);
    return WICK_OK;
}
