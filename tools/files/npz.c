/* Reading .npz: a zip archive of .npy files. */
#include <stdlib.h>
#include <string.h>

#include "archive.h"
#include "npy.h"

static wick_status read_header(wick_file *file, size_t bytes, entry *tensor) {
    uint8_t prelude[NPY_PRELUDE_BYTES] = {0};
    const span start = {prelude, bytes < sizeof prelude ? bytes : sizeof prelude};
    size_t header_bytes;
    WICK_TRY(peek_member(tensor->member, prelude, start.bytes));
    if (memcmp(prelude, NPY_MAGIC, strlen(NPY_MAGIC)) != 0)
        return refuse_entry(file, tensor, "is not a .npy file");
    WICK_TRY(measure_npy_header(start, bytes, &header_bytes));
    uint8_t *header = malloc(header_bytes);
    wick_status status = header ? peek_member(tensor->member, header, header_bytes) : no_memory();
    if (status == WICK_OK)
        status = read_npy_header(file, (span){header, header_bytes}, bytes, tensor);
    free(header);
    tensor->member.offset = header_bytes;
    return status;
}

/* `room` is what the archive has left beside the members before this one. */
static wick_status read_member(wick_file *file, size_t *room, entry *tensor) {
    zip_stat_t about;
    const char *problem;
    WICK_TRY(describe_member(file, tensor->member, &about, &problem));
    if (about.comp_size > *room)
        return bad_file("it claims %" PRIu64 " bytes, but the archive has only %zu left",
                        about.comp_size, *room);
    *room -= about.comp_size;
    return problem ? refuse_entry(file, tensor, "%s", problem)
                   : read_header(file, about.size, tensor);
}

wick_status read_npz(wick_file *file, span content) {
    zip_t *zip = file->archive->zip;
    const size_t count = (size_t)zip_get_num_entries(zip, 0);
    size_t room = content.bytes;
    for (size_t i = 0; i < count; i++) {
        const char *name = zip_get_name(zip, i, 0);
        entry *tensor;
        if (!name)
            return bad_file("it is damaged: %s", zip_strerror(zip));
        /* Zipping a folder by hand adds these. */
        if (has_ending(name, "/") || strncmp(name, "__MACOSX/", 9) == 0)
            continue;
        WICK_TRY(add_entry(file, name, strlen(name) - (has_ending(name, ".npy") ? 4 : 0), &tensor));
        tensor->member = (member){file->archive, i, 0};
        const wick_status status = read_member(file, &room, tensor);
        if (status != WICK_OK)
            return wick_fail(status, "member " NAME ": %s", name, wick_error_message());
    }
    return WICK_OK;
}
