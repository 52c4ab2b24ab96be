/* Writing .npy, and .npz without compression. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "npy.h"
#include "types.h"
#include "write.h"

enum {
    NPY_ALIGNMENT = 64,
    MEMBER_TIME = 946728000 /* any fixed time, so that equal tensors give equal files */
};

typedef struct npy_header {
    char text[320];
    size_t bytes;
} npy_header;

static npy_header make_header(const wick_tensor *x) {
    static const char prelude[10] = NPY_MAGIC "\1"; /* version 1.0, and room for the length */
    npy_header made;
    wick_text text = {made.text, sizeof made.text, sizeof prelude};
    wick_append(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                wick_dtype_size(x->dtype) > 1 ? '<' : '|', names_of(x->dtype)->npy);
    for (int axis = 0; axis < x->rank; axis++)
        wick_append(&text, "%s%" PRId64, axis ? ", " : "", x->shape[axis]);
    wick_append(&text, "%s), }", x->rank == 1 ? "," : "");
    wick_append(&text, "%*s\n", (int)(-(text.length + 1) % NPY_ALIGNMENT), "");
    const uint16_t length = (uint16_t)(text.length - sizeof prelude);
    memcpy(made.text, prelude, sizeof prelude);
    memcpy(made.text + sizeof prelude - sizeof length, &length, sizeof length);
    made.bytes = text.length;
    return made;
}

wick_status write_npy(output *out, const wick_file_contents *contents) {
    const npy_header header = make_header(contents->tensors);
    put(out, header.text, header.bytes);
    return put_tensor(out, contents, 0);
}

/* libzip writes an archive as it closes it, by calling the two functions below. */
typedef struct new_archive {
    output *out;
    const wick_file_contents *contents;
    wick_status fetched;
    wick_tensor tensor; /* of the member that is being read */
    size_t position;
} new_archive;

typedef struct new_member {
    new_archive *whole;
    size_t index;
} new_member;

static zip_int64_t give_error(void *data, int code, int system_code) {
    const int codes[] = {code, system_code};
    memcpy(data, codes, sizeof codes);
    return sizeof codes;
}

static zip_int64_t serve_archive(void *state, void *data, zip_uint64_t bytes,
                                 zip_source_cmd_t command) {
    output *out = state;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: return -1; /* with ENOENT, that says that the archive is new */
    case ZIP_SOURCE_ERROR: return give_error(data, ZIP_ER_READ, out->error ? out->error : ENOENT);
    case ZIP_SOURCE_WRITE: put(out, data, bytes); return out->error ? -1 : (zip_int64_t)bytes;
    case ZIP_SOURCE_TELL_WRITE: return (zip_int64_t)out->position;
    case ZIP_SOURCE_SEEK_WRITE:
        if (!out->error && fseeko(out->file.stream, seek->offset, seek->whence) != 0)
            out->error = errno;
        out->position = (size_t)ftello(out->file.stream);
        return out->error ? -1 : 0;
    default: return 0;
    }
}

/* The header, or else the elements, from where the last call ended. */
static size_t read_member(new_archive *whole, const npy_header *header, void *to, size_t room) {
    const bool is_header = whole->position < header->bytes;
    const size_t end = header->bytes + (is_header ? 0 : stored_bytes(&whole->tensor));
    const size_t bytes = end - whole->position < room ? end - whole->position : room;
    if (is_header)
        memcpy(to, header->text + whole->position, bytes);
    else
        gather_bytes(&whole->tensor, whole->position - header->bytes, to, bytes);
    whole->position += bytes;
    return bytes;
}

static zip_int64_t serve_member(void *state, void *data, zip_uint64_t bytes,
                                zip_source_cmd_t command) {
    const new_member *part = state;
    new_archive *whole = part->whole;
    const wick_tensor *declared = &whole->contents->tensors[part->index];
    const npy_header header = make_header(declared);
    zip_stat_t *about = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT:
        zip_stat_init(about);
        about->valid = ZIP_STAT_SIZE | ZIP_STAT_MTIME;
        about->size = header.bytes + stored_bytes(declared);
        about->mtime = MEMBER_TIME;
        return sizeof *about;
    case ZIP_SOURCE_OPEN:
        whole->position = 0;
        whole->fetched = fetch_tensor(whole->contents, part->index, &whole->tensor);
        return whole->fetched == WICK_OK ? 0 : -1;
    case ZIP_SOURCE_READ: return (zip_int64_t)read_member(whole, &header, data, bytes);
    case ZIP_SOURCE_ERROR: return give_error(data, ZIP_ER_INTERNAL, 0);
    default: return 0;
    }
}

static bool add_member(zip_t *zip, new_member *part) {
    char *name;
    if (asprintf(&name, "%s.npy", part->whole->contents->names[part->index]) < 0)
        return false;
    zip_source_t *source = zip_source_function(zip, serve_member, part);
    const bool is_added = source && zip_file_add(zip, name, source, ZIP_FL_ENC_UTF_8) >= 0;
    if (!is_added)
        zip_source_free(source);
    free(name);
    return is_added && zip_set_file_compression(zip, part->index, ZIP_CM_STORE, 0) == 0;
}

static wick_status write_members(new_archive *whole, new_member *members) {
    zip_source_t *source = zip_source_function_create(serve_archive, whole->out, NULL);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_CREATE, NULL) : NULL;
    if (!zip) {
        zip_source_free(source);
        return no_memory();
    }
    bool is_added = true;
    for (size_t i = 0; is_added && i < whole->contents->tensor_count; i++) {
        members[i] = (new_member){whole, i};
        is_added = add_member(zip, &members[i]);
    }
    if (is_added && zip_close(zip) == 0)
        return WICK_OK;
    const wick_status status = whole->fetched != WICK_OK ? whole->fetched
                               : whole->out->error
                                   ? check_output(whole->out)
                                   : bad_file("cannot zip it: %s", zip_strerror(zip));
    zip_discard(zip);
    return status;
}

wick_status write_npz(output *out, const wick_file_contents *contents) {
    static const char empty[22] = "PK\5\6"; /* libzip makes no archive without members */
    if (contents->tensor_count == 0) {
        put(out, empty, sizeof empty);
        return WICK_OK;
    }
    new_archive whole = {.out = out, .contents = contents};
    new_member *members = calloc(contents->tensor_count, sizeof *members);
    const wick_status status = members ? write_members(&whole, members) : no_memory();
    free(members);
    return status;
}
