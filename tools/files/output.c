/* Writing a file whole or not at all. */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct link_path {
    char text[32];
} link_path;

static wick_status refuse(int error) {
    return bad_file("cannot write it: %s", strerror(error));
}

static link_path link_to(int descriptor) {
    link_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

/* The path of `name` in the target's folder, from malloc; or null. */
static char *beside(const output *out, const char *name) {
    const char *slash = strrchr(out->target, '/');
    const int folder = slash ? (int)(slash + 1 - out->target) : 0;
    char *path;
    return asprintf(&path, "%.*s%s", folder, out->target, name) < 0 ? NULL : path;
}

/* A file with no name leaves nothing behind, even if the process is killed. -1 if there is none. */
static int open_nameless(const output *out) {
#ifdef O_TMPFILE
    char *folder = beside(out, ".");
    const int descriptor = folder ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
    free(folder);
    if (descriptor < 0 || access(link_to(descriptor).text, F_OK) == 0)
        return descriptor;
    close(descriptor);
#endif
    return -1;
}

/* Gives a nameless file a temporary name, or with -1 opens a new one. Fails with -1 and errno. */
static int name_temporary(output *out, int nameless) {
    static atomic_uint counter;
    for (;;) {
        char name[48];
        snprintf(name, sizeof name, ".wick-%ld-%u.tmp", (long)getpid(), counter++);
        char *path = beside(out, name);
        if (!path)
            return -1;
        const int result = nameless < 0 ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
                                        : linkat(AT_FDCWD, link_to(nameless).text, AT_FDCWD, path,
                                                 AT_SYMLINK_FOLLOW);
        const int error = errno;
        if (result >= 0) {
            out->temporary = path;
            return result;
        }
        free(path);
        errno = error;
        if (error != EEXIST)
            return -1;
    }
}

wick_status begin_output(const char *path, output *out) {
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    *out = (output){0};
    if (exists ? access(path, W_OK) != 0 : errno != ENOENT || !*path)
        return refuse(errno);
    if (exists && !S_ISREG(old.st_mode)) {
        out->stream = fopen(path, "wbe");
        return out->stream ? WICK_OK : refuse(errno);
    }
    out->target = exists ? realpath(path, NULL) : strdup(path); /* so that a link stays one */
    if (!out->target)
        return refuse(errno);
    const int nameless = open_nameless(out);
    const int descriptor = nameless >= 0 ? nameless : name_temporary(out, -1);
    if (descriptor < 0)
        return refuse(errno);
    if (exists) /* some file systems have no permissions, so this may fail */
        fchmod(descriptor, old.st_mode & 0777);
    out->stream = fdopen(descriptor, "wb");
    if (!out->stream)
        close(descriptor);
    return out->stream ? WICK_OK : no_memory();
}

void put(output *out, const void *data, size_t bytes) {
    if (!out->error && bytes > 0 && fwrite(data, 1, bytes, out->stream) != bytes)
        out->error = errno;
    out->position += bytes;
}

void pad(output *out, size_t alignment) {
    static const char zeros[64];
    for (size_t left; (left = -out->position % alignment) > 0;)
        put(out, zeros, left < sizeof zeros ? left : sizeof zeros);
}

wick_status check_output(const output *out) {
    return out->error ? refuse(out->error) : WICK_OK;
}

wick_status finish_output(output *out) {
    WICK_TRY(check_output(out));
    const int descriptor = fileno(out->stream);
    if (fflush(out->stream) != 0 || (out->target && fsync(descriptor) != 0 && errno != EINVAL) ||
        (out->target && !out->temporary && name_temporary(out, descriptor) < 0))
        return refuse(errno);
    const bool is_closed = fclose(out->stream) == 0;
    out->stream = NULL;
    return is_closed ? WICK_OK : refuse(errno);
}

wick_status commit_output(output *out) {
    if (out->target && rename(out->temporary, out->target) != 0)
        return refuse(errno);
    free(out->temporary);
    out->temporary = NULL;
    return WICK_OK;
}

void discard_output(output *out) {
    if (out->stream)
        fclose(out->stream);
    if (out->temporary)
        unlink(out->temporary);
    free(out->temporary);
    free(out->target);
    *out = (output){0};
}
