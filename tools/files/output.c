/* Putting bytes into drafts, and committing those together. */
#include "output.h"

#include <stdlib.h>
#include <string.h>

static wick_status refuse(int error) {
    return bad_file("cannot write it: %s", strerror(error));
}

wick_status begin_output(const char *path, const wick_file_contents *contents, output **list,
                         output **out) {
    for (; *list; list = &(*list)->next)
        if ((*list)->file.target && is_same_file(path, (*list)->file.target))
            return wick_fail(WICK_ERROR_ARGUMENT, "it would write " NAME " twice", path);
    *out = *list = malloc(sizeof **list);
    if (!*out)
        return no_memory();
    **out = (output){.is_cancelled = contents->is_cancelled, .state = contents->state};
    return begin_draft(path, 0666, &(*out)->file) ? WICK_OK : refuse(errno);
}

void put(output *out, const void *data, size_t bytes) {
    if (!out->error && bytes > 0 && fwrite(data, 1, bytes, out->file.stream) != bytes)
        out->error = errno;
    out->position += bytes;
}

void pad(output *out, size_t alignment) {
    static const char zeros[64];
    for (size_t left; (left = -out->position % alignment) > 0;)
        put(out, zeros, left < sizeof zeros ? left : sizeof zeros);
}

wick_status check_output(const output *out) {
    if (out->is_cancelled && out->is_cancelled(out->state))
        return refuse(ECANCELED);
    return out->error ? refuse(out->error) : WICK_OK;
}

wick_status finish_output(output *out) {
    WICK_TRY(check_output(out));
    return finish_draft(&out->file) ? WICK_OK : refuse(errno);
}

wick_status end_outputs(output *list, wick_status status) {
    for (const output *out = list; out && status == WICK_OK; out = out->next)
        status = blame_path(out->file.target, check_output(out));
    for (output *out; (out = list); free(out)) {
        list = out->next;
        if (status == WICK_OK && !commit_draft(&out->file))
            status = blame_path(out->file.target, refuse(errno));
        discard_draft(&out->file);
    }
    return status;
}
