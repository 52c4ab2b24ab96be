/* Opening a file: bringing its bytes into memory, and choosing their reader. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive.h"
#include "parts.h"

enum {
    FIRST_READ_BYTES = 1 << 16
};

/* For what cannot be mapped, such as a pipe. One of no known type is not read to its end. */
static wick_status read_stream(wick_file *file, int descriptor, span *content) {
    uint8_t *data = NULL;
    size_t bytes = 0, capacity = 0;
    for (ssize_t got = 1; got != 0; bytes += got > 0 ? (size_t)got : 0) {
        if (bytes == FIRST_READ_BYTES &&
            detect_type((span){data, bytes}, &(wick_file_type){0}, &(bool){0}) != WICK_OK)
            break;
        if (bytes == capacity) {
            capacity = capacity ? 2 * capacity : FIRST_READ_BYTES;
            uint8_t *grown = realloc(data, capacity);
            if (!grown) {
                free(data);
                return no_memory();
            }
            data = grown;
        }
        got = read(descriptor, data + bytes, capacity - bytes);
        if (got < 0 && errno != EINTR) {
            wick_set_message("%s", strerror(errno));
            free(data);
            return WICK_ERROR_FILE;
        }
    }
    *content = (span){hold(file, data, 0), bytes};
    return content->data ? WICK_OK : no_memory();
}

wick_status map_path(wick_file *file, const char *path, span *content) {
    struct stat about;
    if (json_array_append_new(file->paths, json_string_nocheck(path)) != 0)
        return no_memory();
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return bad_file("%s", strerror(errno));
    const size_t bytes =
        fstat(descriptor, &about) == 0 && S_ISREG(about.st_mode) ? (size_t)about.st_size : 0;
    const int access = PROT_READ | (file->options.is_writable ? PROT_WRITE : 0);
    void *mapped =
        bytes ? mmap(NULL, bytes, access, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0) : MAP_FAILED;
    wick_status status;
    file->is_mapped = mapped != MAP_FAILED;
    if (file->is_mapped) {
        *content = (span){hold(file, mapped, bytes), bytes};
        status = content->data ? WICK_OK : no_memory();
    } else {
        status = read_stream(file, descriptor, content);
    }
    close(descriptor);
    return status;
}

static wick_status identify(wick_file *file, span content, wick_file_type *type, bool *is_index) {
    WICK_TRY(detect_type(content, type, is_index));
    if (*type != WICK_FILE_NPZ)
        return WICK_OK;
    WICK_TRY(open_archive(file, content));
    *type = is_checkpoint(file->archive) ? WICK_FILE_PT : WICK_FILE_NPZ;
    return WICK_OK;
}

/* An index has the type of its shards. */
static wick_status read_shards(wick_file *file, span index) {
    WICK_TRY(read_index(file, index));
    file->info.type = file->info.type ? file->info.type : WICK_FILE_SAFETENSORS;
    if (file->info.type != WICK_FILE_SAFETENSORS && file->info.type != WICK_FILE_PT)
        return bad_file("its shards are .%s files, not .safetensors or .pt files",
                        wick_file_type_name(file->info.type));
    return WICK_OK;
}

static wick_status read_content(wick_file *file, span content, bool may_be_index) {
    static wick_status (*const readers[])(wick_file *,
                                          span) = {[WICK_FILE_NPY] = read_npy,
                                                   [WICK_FILE_NPZ] = read_npz,
                                                   [WICK_FILE_SAFETENSORS] = read_safetensors,
                                                   [WICK_FILE_GGUF] = read_gguf,
                                                   [WICK_FILE_PT] = read_checkpoint};
    const wick_file_type due = file->info.type;
    wick_file_type type;
    bool is_index;
    WICK_TRY(identify(file, content, &type, &is_index));
    if (is_index)
        return may_be_index ? read_shards(file, content)
                            : bad_file("it is JSON, not a .safetensors file");
    if (due != WICK_FILE_ANY && due != type)
        return bad_file("it is a .%s file, not a .%s file", wick_file_type_name(type),
                        wick_file_type_name(due));
    file->info.type = type;
    file->info.shard_count++;
    file->info.bytes += content.bytes;
    return readers[type](file, content);
}

wick_status read_shard(wick_file *file, const char *path) {
    struct stat about;
    span content;
    wick_status status = stat(path, &about) == 0 && !S_ISREG(about.st_mode)
                             ? bad_file("it is not a regular file")
                             : map_path(file, path, &content);
    if (status == WICK_OK)
        status = read_content(file, content, false);
    const char *slash = strrchr(path, '/');
    return status == WICK_OK ? status
                             : wick_fail(status, "shard " NAME ": %s", slash ? slash + 1 : path,
                                         wick_error_message());
}

static wick_status read_path(wick_file *file, const char *path) {
    struct stat about;
    span content;
    if (!(file->path = keep_text(file, path, strlen(path))))
        return no_memory();
    if (stat(path, &about) == 0 && S_ISDIR(about.st_mode))
        WICK_TRY(find_in_folder(file, path, &file->path));
    WICK_TRY(map_path(file, file->path, &content));
    WICK_TRY(read_content(file, content, true));
    return file->info.type == WICK_FILE_GGUF ? read_gguf_parts(file) : WICK_OK;
}

static wick_status open_file(const char *who, const char *path, span content,
                             const wick_file_options *options, wick_file **opened) {
    wick_file_options chosen = {0};
    if (options)
        WICK_TRY(wick_read_sized(who, &chosen, sizeof chosen, options));
    if (chosen.type != WICK_FILE_ANY && !wick_file_type_name(chosen.type))
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: %d is not a file type", who, (int)chosen.type);
    if (chosen.raw_dtype && !wick_dtype_name(chosen.raw_dtype))
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: %d is not a dtype", who, (int)chosen.raw_dtype);
    if ((unsigned)chosen.joining > WICK_JOIN_ALL || (chosen.checkpoint && !chosen.joining))
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: %d is not a way to join weights", who,
                         (int)chosen.joining);
    if (chosen.is_writable && !path)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the bytes are constant, so not writable", who);
    errno = 0;
    wick_file *file;
    wick_status status = new_file(chosen, &file);
    if (status == WICK_OK)
        status = path ? read_path(file, path) : read_content(file, content, false);
    if (status == WICK_OK && chosen.joining && file->info.type != WICK_FILE_GGUF)
        status = find_weights(&file);
    const wick_status blamed = blame_path(file && file->path ? file->path : path, status);
    if (blamed == WICK_OK)
        *opened = file;
    else
        wick_file_close(file);
    return blamed;
}

wick_status wick_file_open(const char *path, const wick_file_options *options, wick_file **file) {
    WICK_NEED(file);
    *file = NULL;
    WICK_NEED(path);
    return open_file(__func__, path, (span){0}, options, file);
}

wick_status wick_file_open_memory(const void *data, size_t bytes, const wick_file_options *options,
                                  wick_file **file) {
    WICK_NEED(file);
    *file = NULL;
    WICK_NEED(data);
    return open_file(__func__, NULL, (span){data, bytes}, options, file);
}
