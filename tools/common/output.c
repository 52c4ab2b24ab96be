/* Writing a draft, and renaming it once it is whole. */
#include "output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../command.h"

static bool conclude(output_file *out, bool is_written) {
    if (!is_written)
        complain("cannot write %s: %s", out->path, strerror(errno));
    if (!is_written && out->draft)
        unlink(out->draft);
    free(out->draft);
    free(out->target);
    return is_written;
}

bool open_output(const char *path, output_file *out) {
    *out = (output_file){.file = stdout, .path = path};
    if (!path)
        return true;
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (!exists || S_ISREG(old.st_mode)) {
        char *linked = realpath(path, NULL); /* a link stays a link */
        out->target = linked ? linked : text_of("%s", path);
        out->draft = text_of("%s.%ld.part", out->target, (long)getpid());
    }
    out->file = out->draft ? fopen(out->draft, "wbx") : fopen(path, "wb");
    if (out->file && out->draft && exists)
        fchmod(fileno(out->file), old.st_mode & 0777);
    return out->file || conclude(out, false);
}

bool close_output(output_file *out) {
    if (!out->path)
        return true; /* main checks stdout */
    const bool is_whole = !ferror(out->file);
    return conclude(out, fclose(out->file) == 0 && is_whole &&
                             (!out->draft || rename(out->draft, out->target) == 0));
}
