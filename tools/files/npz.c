/* Reading .npz: a zip archive of .npy files. */
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "npy.h"

enum {
    MOST_INFLATION = 1032 /* the most bytes that deflate can make from one */
};

static wick_status read_exactly(zip_file_t *member, void *to, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        const zip_int64_t got = zip_fread(member, (char *)to + done, bytes - done);
        if (got <= 0)
            return bad_file("it is damaged: %s",
                            got < 0 ? zip_file_strerror(member) : "it is shorter than it claims");
        done += (size_t)got;
    }
    return WICK_OK;
}

/* Passes over up to `bytes`. libzip checks the checksum when the end is reached. */
static wick_status skip(zip_file_t *member, size_t bytes) {
    char ignored[4096];
    zip_int64_t got = 1;
    for (; bytes > 0 && got > 0; bytes -= got > 0 ? (size_t)got : 0)
        got = zip_fread(member, ignored, bytes < sizeof ignored ? bytes : sizeof ignored);
    return got < 0 ? bad_file("it is damaged: %s", zip_file_strerror(member)) : WICK_OK;
}

static wick_status open_member(wick_file *file, const entry *tensor, zip_file_t **member) {
    *member = zip_fopen_index(file->archive, tensor->member, 0);
    return *member ? WICK_OK : bad_file("it is damaged: %s", zip_strerror(file->archive));
}

wick_status unzip_entry(wick_file *file, const entry *tensor, void *to) {
    zip_file_t *member;
    WICK_TRY(open_member(file, tensor, &member));
    wick_status status = skip(member, tensor->member_header);
    if (status == WICK_OK)
        status = read_exactly(member, to, tensor->extent);
    if (status == WICK_OK)
        status = skip(member, SIZE_MAX);
    zip_fclose(member);
    return status;
}

static wick_status read_header(wick_file *file, zip_file_t *member, size_t bytes, entry *tensor) {
    uint8_t prelude[NPY_PRELUDE_BYTES] = {0};
    const span start = {prelude, bytes < sizeof prelude ? bytes : sizeof prelude};
    WICK_TRY(read_exactly(member, prelude, start.bytes));
    if (memcmp(prelude, NPY_MAGIC, strlen(NPY_MAGIC)) != 0)
        return refuse_entry(file, tensor, "is not a .npy file");
    WICK_TRY(measure_npy_header(start, bytes, &tensor->member_header));
    uint8_t *header = malloc(tensor->member_header);
    if (!header)
        return no_memory();
    memcpy(header, prelude, sizeof prelude);
    wick_status status =
        read_exactly(member, header + sizeof prelude, tensor->member_header - sizeof prelude);
    if (status == WICK_OK)
        status = read_npy_header(file, (span){header, tensor->member_header}, bytes, tensor);
    free(header);
    return status;
}

/* `room` is what the archive has left beside the members before this one. */
static wick_status read_member(wick_file *file, const zip_stat_t *about, size_t *room,
                               entry *tensor) {
    if (about->comp_size > *room)
        return bad_file("it claims %" PRIu64 " bytes, but the archive has only %zu left",
                        about->comp_size, *room);
    *room -= about->comp_size;
    if (about->encryption_method != ZIP_EM_NONE)
        return refuse_entry(file, tensor, "is encrypted");
    if (about->comp_method != ZIP_CM_STORE && about->comp_method != ZIP_CM_DEFLATE)
        return refuse_entry(file, tensor, "is compressed with zip's method %d, not with deflate",
                            about->comp_method);
    if (about->size > about->comp_size * (about->comp_method == ZIP_CM_STORE ? 1 : MOST_INFLATION))
        return bad_file("it claims %" PRIu64 " bytes, which its %" PRIu64 " cannot hold",
                        about->size, about->comp_size);
    zip_file_t *member;
    WICK_TRY(open_member(file, tensor, &member));
    const wick_status status = read_header(file, member, about->size, tensor);
    zip_fclose(member);
    return status;
}

static wick_status open_archive(wick_file *file, span content) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_buffer_create(content.data, content.bytes, 0, &error);
    file->archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    wick_status status = WICK_OK;
    if (!file->archive) {
        zip_source_free(source);
        const int code = zip_error_code_zip(&error);
        status = code == ZIP_ER_MEMORY  ? no_memory()
                 : code == ZIP_ER_NOZIP ? bad_file("it is truncated: the zip directory is missing")
                                        : bad_file("it is damaged: %s", zip_error_strerror(&error));
    }
    zip_error_fini(&error);
    return status;
}

wick_status read_npz(wick_file *file, span content) {
    WICK_TRY(open_archive(file, content));
    const size_t count = (size_t)zip_get_num_entries(file->archive, 0);
    size_t room = content.bytes;
    for (size_t i = 0; i < count; i++) {
        zip_stat_t about;
        entry *tensor;
        if (zip_stat_index(file->archive, i, 0, &about) != 0)
            return bad_file("it is damaged: %s", zip_strerror(file->archive));
        if (has_ending(about.name, "/data.pkl"))
            return bad_file("it is " PICKLE_REFUSAL);
        /* Zipping a folder by hand adds these. */
        if (has_ending(about.name, "/") || strncmp(about.name, "__MACOSX/", 9) == 0)
            continue;
        const size_t length = strlen(about.name) - (has_ending(about.name, ".npy") ? 4 : 0);
        WICK_TRY(add_entry(file, about.name, length, &tensor));
        tensor->member = i;
        const wick_status status = read_member(file, &about, &room, tensor);
        if (status != WICK_OK)
            return wick_fail(status, "member " NAME ": %s", about.name, wick_error_message());
    }
    return WICK_OK;
}

void close_archive(wick_file *file) {
    if (file->archive)
        zip_discard(file->archive);
}
