/* Reading a zip archive's members with libzip. */
#include "archive.h"

#include <string.h>

enum {
    MOST_INFLATION = 1032 /* the most bytes that deflate can make from one */
};

#define damaged(cause) bad_file("it is damaged: %s", cause)

static zip_int64_t read_content(archive *whole, void *to, size_t wanted) {
    const size_t left = whole->content.bytes - whole->position;
    const size_t bytes = wanted < left ? wanted : left;
    memcpy(to, whole->content.data + whole->position, bytes);
    whole->last_read = whole->position;
    whole->position += bytes;
    return (zip_int64_t)bytes;
}

static zip_int64_t seek_content(archive *whole, void *request, size_t bytes) {
    const zip_int64_t to =
        zip_source_seek_compute_offset(whole->position, whole->content.bytes, request, bytes, NULL);
    whole->position = to < 0 ? whole->position : (size_t)to;
    return to < 0 ? -1 : 0;
}

static zip_int64_t serve_content(void *state, void *data, zip_uint64_t bytes,
                                 zip_source_cmd_t command) {
    archive *whole = state;
    zip_stat_t *about = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ: return read_content(whole, data, bytes);
    case ZIP_SOURCE_SEEK: return seek_content(whole, data, bytes);
    case ZIP_SOURCE_TELL: return (zip_int64_t)whole->position;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_INCONS}, data, bytes);
    case ZIP_SOURCE_STAT:
        zip_stat_init(about);
        about->valid = ZIP_STAT_SIZE;
        about->size = whole->content.bytes;
        return sizeof *about;
    default: return 0;
    }
}

wick_status open_archive(wick_file *file, span content) {
    archive *whole = keep(file, sizeof *whole);
    if (!whole)
        return no_memory();
    *whole = (archive){.content = content, .earlier = file->archive};
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_function_create(serve_content, whole, &error);
    whole->zip = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    wick_status status = WICK_OK;
    if (whole->zip) {
        file->archive = whole;
    } else {
        zip_source_free(source);
        const int code = zip_error_code_zip(&error);
        status = code == ZIP_ER_MEMORY  ? no_memory()
                 : code == ZIP_ER_NOZIP ? bad_file("it is truncated: the zip directory is missing")
                                        : damaged(zip_error_strerror(&error));
    }
    zip_error_fini(&error);
    return status;
}

void close_archives(wick_file *file) {
    for (const archive *whole = file->archive; whole; whole = whole->earlier)
        zip_discard(whole->zip);
}

wick_status describe_member(wick_file *file, member part, zip_stat_t *about, const char **problem) {
    *problem = NULL;
    if (zip_stat_index(part.archive->zip, part.index, 0, about) != 0)
        return damaged(zip_strerror(part.archive->zip));
    const bool is_stored = about->comp_method == ZIP_CM_STORE;
    if (about->comp_size > part.archive->content.bytes)
        return bad_file("it claims %" PRIu64 " bytes, but the archive has only %zu",
                        about->comp_size, part.archive->content.bytes);
    if (about->encryption_method != ZIP_EM_NONE) {
        *problem = "is encrypted";
    } else if (!is_stored && about->comp_method != ZIP_CM_DEFLATE) {
        *problem = keep_format(file, "is compressed with zip's method %d, not with deflate",
                               about->comp_method);
        return *problem ? WICK_OK : no_memory();
    } else if (about->size > about->comp_size * (is_stored ? 1 : MOST_INFLATION)) {
        return bad_file("it claims %" PRIu64 " bytes, which its %" PRIu64 " cannot hold",
                        about->size, about->comp_size);
    }
    return WICK_OK;
}

static wick_status read_exactly(zip_file_t *stream, void *to, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        const zip_int64_t got = zip_fread(stream, (char *)to + done, bytes - done);
        if (got <= 0)
            return damaged(got < 0 ? zip_file_strerror(stream) : "it is shorter than it claims");
        done += (size_t)got;
    }
    return WICK_OK;
}

/* Passes over up to `bytes`. libzip checks the checksum when the end is reached. */
static wick_status skip(zip_file_t *stream, size_t bytes) {
    char ignored[4096];
    zip_int64_t got = 1;
    for (; bytes > 0 && got > 0; bytes -= got > 0 ? (size_t)got : 0)
        got = zip_fread(stream, ignored, bytes < sizeof ignored ? bytes : sizeof ignored);
    return got < 0 ? damaged(zip_file_strerror(stream)) : WICK_OK;
}

static wick_status copy_member(member part, void *to, size_t bytes, size_t then_skipped) {
    zip_file_t *stream = zip_fopen_index(part.archive->zip, part.index, 0);
    if (!stream)
        return damaged(zip_strerror(part.archive->zip));
    wick_status status = skip(stream, part.offset);
    if (status == WICK_OK)
        status = read_exactly(stream, to, bytes);
    if (status == WICK_OK)
        status = skip(stream, then_skipped);
    zip_fclose(stream);
    return status;
}

wick_status peek_member(member part, void *to, size_t bytes) {
    return copy_member(part, to, bytes, 0);
}

wick_status unzip_member(member part, void *to, size_t bytes) {
    return copy_member(part, to, bytes, SIZE_MAX);
}

/* libzip doesn't say where a member is, but shows it by where it reads the first byte. */
wick_status locate_member(member part, const zip_stat_t *about, const uint8_t **data) {
    const archive *whole = part.archive;
    *data = about->comp_method == ZIP_CM_STORE ? whole->content.data : NULL;
    if (!*data || about->size == 0)
        return WICK_OK;
    WICK_TRY(peek_member(part, &(char){0}, 1));
    if (about->size > whole->content.bytes - whole->last_read)
        return damaged("a member runs past the end of the archive");
    *data += whole->last_read;
    return WICK_OK;
}
