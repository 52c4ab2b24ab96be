/* Keeping a command's files apart, and writing its outputs. */
#include "output.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "command.h"
#include "interrupt.h"

typedef struct used_file {
    const char *path;
    file_use use;
    const struct used_file *earlier;
} used_file;

/* Of two uses, the later in `file_use` is the one that would do the harm. */
static bool check_apart(const used_file *lost, const used_file *written) {
    static const char *const nouns[] = {[USE_INPUT] = "input",
                                        [USE_REPLACEABLE] = "input",
                                        [USE_OUTPUT] = "output",
                                        [USE_TRACE] = "trace"};
    const bool clashes =
        written->use == USE_TRACE || (written->use == USE_OUTPUT && lost->use != USE_REPLACEABLE);
    return !clashes || !is_same_file(lost->path, written->path) ||
           complain("the %s %s would replace the %s %s", nouns[written->use], written->path,
                    nouns[lost->use], lost->path);
}

bool use_file(const char *path, file_use use) {
    static const used_file *latest; /* they last until exit */
    if (!path)
        return true;
    used_file *added = allocate(1, sizeof *added);
    *added = (used_file){text_of("%s", path), use, latest};
    latest = added;
    for (const used_file *other = added->earlier; other; other = other->earlier)
        if (!(other->use <= use ? check_apart(other, added) : check_apart(added, other)))
            return false;
    return true;
}

bool is_stream(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && !S_ISREG(about.st_mode);
}

static bool cannot_write(const output_file *out) {
    return complain("cannot write %s: %s", out->path, strerror(errno));
}

bool open_output(const char *path, mode_t mode, output_file *out) {
    *out = (output_file){.file = stdout, .path = path};
    if (!path)
        return true;
    out->holds_interrupts = !is_stream(path);
    if (out->holds_interrupts)
        hold_interrupts();
    if (!begin_draft(path, mode, &out->pending))
        return close_outputs(out, 1, cannot_write(out));
    out->file = out->pending.stream;
    return true;
}

/* It is main that checks stdout. */
bool close_outputs(output_file *outs, size_t count, bool are_wanted) {
    bool is_sound = are_wanted;
    for (output_file *out = outs; is_sound && out < outs + count; out++)
        is_sound = !out->path || finish_draft(&out->pending) || cannot_write(out);
    is_sound = is_sound && !is_interrupted();
    for (output_file *out = outs; out < outs + count; out++) {
        is_sound = is_sound && (commit_draft(&out->pending) || cannot_write(out));
        discard_draft(&out->pending);
    }
    for (size_t i = 0; i < count; i++)
        if (outs[i].holds_interrupts)
            release_interrupts();
    return is_sound;
}
