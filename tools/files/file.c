/* A file's tables of tensors and metadata: filling them, and answering from them. */
#include "file.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "parts.h"

#include "archive.h"

static void let_go(void *memory, size_t mapped_bytes) {
    if (mapped_bytes)
        munmap(memory, mapped_bytes);
    else
        free(memory);
}

void *hold(wick_file *file, void *memory, size_t mapped_bytes) {
    holding *held = memory ? malloc(sizeof *held) : NULL;
    if (!held) {
        let_go(memory, mapped_bytes);
        return NULL;
    }
    *held = (holding){file->holdings, memory, mapped_bytes};
    file->holdings = held;
    return memory;
}

void *keep(wick_file *file, size_t bytes) {
    return hold(file, malloc(bytes ? bytes : 1), 0);
}

char *keep_text(wick_file *file, const void *text, size_t length) {
    char *kept = keep(file, length + 1);
    if (kept) {
        memcpy(kept, text, length);
        kept[length] = '\0';
    }
    return kept;
}

static char *keep_values(wick_file *file, const char *format, va_list values) {
    char *text;
    return vasprintf(&text, format, values) < 0 ? NULL : hold(file, text, 0);
}

char *keep_format(wick_file *file, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *text = keep_values(file, format, values);
    va_end(values);
    return text;
}

wick_status new_file(wick_file_options options, wick_file **made) {
    wick_file *file = *made = malloc(sizeof *file);
    if (!file)
        return no_memory();
    *file = (wick_file){.info.type = options.type,
                        .options = options,
                        .paths = json_array(),
                        .entry_indices = json_object(),
                        .metadata_indices = json_object()};
    pthread_mutex_init(&file->lock, NULL);
    return file->paths && file->entry_indices && file->metadata_indices ? WICK_OK : no_memory();
}

static void free_entry(entry *tensor) {
    free(tensor->copy);
    free(tensor->decoded);
    if (tensor->recipe) {
        json_decref(tensor->recipe->settings);
        wick_format_release(tensor->info.tensor.format);
    }
}

void wick_file_close(wick_file *file) {
    if (!file)
        return;
    close_archives(file);
    for (size_t i = 0; i < file->info.tensor_count; i++)
        free_entry(&file->entries[i]);
    for (holding *held = file->holdings, *next; held; held = next) {
        next = held->next;
        let_go(held->memory, held->mapped_bytes);
        free(held);
    }
    free(file->entries);
    free(file->metadata);
    json_decref(file->paths);
    json_decref(file->entry_indices);
    json_decref(file->metadata_indices);
    pthread_mutex_destroy(&file->lock);
    wick_file_close(file->stored);
    free(file);
}

/* Makes room for one more in an array that doubles. */
static void *grow(void *array, size_t count, size_t size) {
    return count & (count - 1) ? array : reallocarray(array, count ? 2 * count : 1, size);
}

bool look_up(const json_t *indices, const char *name, size_t *index) {
    const json_t *found = json_object_get(indices, name);
    *index = (size_t)json_integer_value(found);
    return found != NULL;
}

static bool note_index(json_t *indices, const char *name, size_t index) {
    return json_object_set_new_nocheck(indices, name, json_integer((json_int_t)index)) == 0;
}

wick_status add_entry(wick_file *file, const char *name, size_t length, entry **added) {
    const size_t count = file->info.tensor_count;
    const char *kept = keep_text(file, name, length);
    entry *entries = kept ? grow(file->entries, count, sizeof *entries) : NULL;
    if (!entries)
        return no_memory();
    file->entries = entries;
    if (strlen(kept) != length)
        return bad_file("the name of tensor %zu has a zero byte, after " NAME, count, kept);
    if (look_up(file->entry_indices, kept, &(size_t){0}))
        return bad_file("two tensors are named " NAME, kept);
    if (!note_index(file->entry_indices, kept, count))
        return no_memory();
    *added = &entries[file->info.tensor_count++];
    **added = (entry){.info = {.name = kept, .type = "unknown", .tensor.rank = -1},
                      .is_mapped = file->is_mapped};
    return WICK_OK;
}

wick_status refuse_entry(wick_file *file, entry *tensor, const char *format, ...) {
    va_list values;
    va_start(values, format);
    if (!tensor->info.problem)
        tensor->info.problem = keep_values(file, format, values);
    va_end(values);
    return tensor->info.problem ? WICK_OK : no_memory();
}

wick_status shape_entry(wick_file *file, entry *tensor, wick_dtype dtype, size_t rank,
                        const int64_t *shape, size_t block, size_t block_bytes) {
    wick_file_tensor_info *info = &tensor->info;
    if (rank > MOST_AXES)
        return bad_file("tensor " NAME " claims %zu axes", info->name, rank);
    /* Sizes of 0 are left out, so that an empty tensor's strides don't overflow either. */
    int64_t count = 1, bytes;
    bool is_empty = false, overflows = false;
    for (size_t axis = 0; axis < rank; axis++) {
        is_empty |= shape[axis] == 0;
        overflows |=
            shape[axis] < 0 || __builtin_mul_overflow(count, shape[axis] ? shape[axis] : 1, &count);
    }
    if (overflows || __builtin_mul_overflow((size_t)count / block, block_bytes, &bytes))
        return bad_file("tensor " NAME " has a shape that is negative or too large", info->name);
    if ((size_t)(rank ? shape[rank - 1] : 1) % block != 0)
        return bad_file("the rows of tensor " NAME " are not whole blocks of %s, which have %zu",
                        info->name, info->type, block);
    tensor->extent = info->bytes = is_empty ? 0 : (size_t)bytes;
    info->type = dtype ? wick_dtype_name(dtype) : info->type;
    if (rank > WICK_MAX_RANK)
        return refuse_entry(file, tensor, "has %zu axes, and Wick takes at most %d", rank,
                            WICK_MAX_RANK);
    info->tensor = wick_view(NULL, dtype, (int)rank, shape);
    return WICK_OK;
}

wick_status add_metadata(wick_file *file, wick_metadata item) {
    const size_t count = file->info.metadata_count;
    if (look_up(file->metadata_indices, item.key, &(size_t){0}))
        return file->info.shard_count > 1 ? WICK_OK
                                          : bad_file("the key " NAME " is there twice", item.key);
    wick_metadata *items = grow(file->metadata, count, sizeof *items);
    file->metadata = items ? items : file->metadata;
    if (!items || !note_index(file->metadata_indices, item.key, count))
        return no_memory();
    items[file->info.metadata_count++] = item;
    return WICK_OK;
}

wick_status blame_path(const char *path, wick_status status) {
    char escaped[WICK_MESSAGE_BYTES];
    if (status == WICK_OK)
        return status;
    if (errno == ENOMEM) /* jansson and libzip don't always say so */
        status = no_memory();
    const size_t length = path ? strlen(path) : 0, shown = length < 300 ? length : 300;
    if (path)
        wick_set_message("%s%s: %s", shown < length ? "..." : "", path + length - shown,
                         wick_error_message());
    wick_file_escape(wick_error_message(), strlen(wick_error_message()), escaped, sizeof escaped);
    wick_set_error_message(escaped);
    return status;
}

wick_status wick_file_describe(const wick_file *file, wick_file_info *info) {
    WICK_NEED(file);
    return wick_write_sized(__func__, info, &file->info, sizeof *info);
}

const char *wick_file_path(const wick_file *file, size_t index) {
    return file ? json_string_value(json_array_get(file->paths, index)) : NULL;
}

static wick_status check_index(const char *who, size_t index, size_t count) {
    return index < count ? WICK_OK
                         : wick_fail(WICK_ERROR_NOT_FOUND,
                                     "%s: the index is %zu, but there are %zu", who, index, count);
}

wick_status wick_file_describe_tensor(const wick_file *file, size_t index,
                                      wick_file_tensor_info *info) {
    WICK_NEED(file);
    WICK_TRY(check_index(__func__, index, file->info.tensor_count));
    return wick_write_sized(__func__, info, &file->entries[index].info, sizeof *info);
}

wick_status wick_file_metadata(const wick_file *file, size_t index, wick_metadata *item) {
    WICK_NEED(file);
    WICK_TRY(check_index(__func__, index, file->info.metadata_count));
    return wick_write_sized(__func__, item, &file->metadata[index], sizeof *item);
}

wick_status wick_file_find_metadata(const wick_file *file, const char *key, wick_metadata *item) {
    WICK_NEED(file);
    WICK_NEED(key);
    size_t index;
    if (look_up(file->metadata_indices, key, &index))
        return wick_file_metadata(file, index, item);
    return blame_path(file->path, wick_fail(WICK_ERROR_NOT_FOUND, "there is no key " NAME, key));
}
