/* Writing a file whole or not at all, and telling which file a path stands for. */
#include "draft.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40
};

typedef struct path_text {
    char text[2 * PATH_MAX]; /* so that the system refuses one that is too long */
} path_text;

static const char *name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Where `name` leads from the folder that holds `path`. */
static path_text beside(const char *path, const char *name) {
    path_text joined;
    const int folder = *name == '/' ? 0 : (int)(name_of(path) - path);
    snprintf(joined.text, sizeof joined.text, "%.*s%s", folder, path, name);
    return joined;
}

static bool is_in_proc(const char *path) {
    struct statfs system;
    return statfs(beside(path, ".").text, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Follows links, even to a file that is not there yet. Those in /proc stand for open files, and are
 * left. */
static path_text follow_links(const char *path) {
    path_text end = beside("", path);
    for (int links = 0; links < MOST_LINKS && !is_in_proc(end.text); links++) {
        char next[PATH_MAX] = "";
        if (readlink(end.text, next, sizeof next - 1) < 0)
            break;
        end = beside(end.text, next);
    }
    return end;
}

static bool is_same_node(const char *first, const char *second, mode_t type) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && (a.st_mode & S_IFMT) == type &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool is_same_file(const char *first, const char *second) {
    if (access(first, F_OK) == 0)
        return is_same_node(first, second, S_IFREG);
    const path_text a = follow_links(first), b = follow_links(second);
    return strcmp(name_of(a.text), name_of(b.text)) == 0 &&
           is_same_node(beside(a.text, ".").text, beside(b.text, ".").text, S_IFDIR);
}

static path_text link_to(int descriptor) {
    path_text path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

/* A file with no name leaves nothing behind, even if the process is killed. -1 if there is none. */
static int open_nameless(const draft *out, mode_t mode) {
    const int descriptor =
        open(beside(out->target, ".").text, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0 || access(link_to(descriptor).text, F_OK) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

/* Gives a nameless file a temporary name, or with -1 opens a new one. Fails with -1. */
static int name_temporary(draft *out, int nameless, mode_t mode) {
    static atomic_uint counter;
    int result;
    do {
        char name[48];
        snprintf(name, sizeof name, ".wick-%ld-%u.tmp", (long)getpid(), counter++);
        char *path = strdup(beside(out->target, name).text);
        if (!path)
            return -1;
        result = nameless < 0
                     ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)
                     : linkat(AT_FDCWD, link_to(nameless).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
        if (result >= 0)
            out->temporary = path;
        else
            free(path);
    } while (result < 0 && errno == EEXIST);
    return result;
}

/* As far as this user and the file system allow. */
static void keep_permissions(int descriptor, const char *path, const struct stat *old) {
    static const char access_list[] = "system.posix_acl_access";
    char entries[4096];
    const ssize_t bytes = getxattr(path, access_list, entries, sizeof entries);
    fchmod(descriptor, old->st_mode & 0777);
    if (bytes > 0)
        fsetxattr(descriptor, access_list, entries, (size_t)bytes, 0);
    if (fchown(descriptor, (uid_t)-1, old->st_gid) == 0)
        (void)!fchown(descriptor, old->st_uid, (gid_t)-1);
}

bool begin_draft(const char *path, mode_t mode, draft *out) {
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    *out = (draft){0};
    if (exists ? access(path, W_OK) != 0 : errno != ENOENT || !*path)
        return false;
    const path_text target = follow_links(path);
    if (exists && (!S_ISREG(old.st_mode) || is_in_proc(target.text))) {
        out->stream = fopen(path, old.st_size > 0 ? "abe" : "wbe"); /* as after >> */
        return out->stream != NULL;
    }
    if (!(out->target = strdup(target.text)))
        return false;
    const int nameless = open_nameless(out, mode);
    const int descriptor = nameless >= 0 ? nameless : name_temporary(out, -1, mode);
    if (descriptor < 0)
        return false;
    if (exists)
        keep_permissions(descriptor, path, &old);
    out->stream = fdopen(descriptor, "wb");
    if (!out->stream)
        close(descriptor);
    return out->stream != NULL;
}

bool finish_draft(draft *out) {
    const int descriptor = fileno(out->stream);
    if (fflush(out->stream) != 0 || ferror(out->stream) ||
        (out->target && fsync(descriptor) != 0 && errno != EINVAL) ||
        (out->target && !out->temporary && name_temporary(out, descriptor, 0) < 0))
        return false;
    const bool is_closed = fclose(out->stream) == 0;
    out->stream = NULL;
    return is_closed;
}

bool commit_draft(draft *out) {
    if (out->target && rename(out->temporary, out->target) != 0)
        return false;
    free(out->temporary);
    out->temporary = NULL;
    return true;
}

void discard_draft(draft *out) {
    if (out->stream)
        fclose(out->stream);
    if (out->temporary)
        unlink(out->temporary);
    free(out->temporary);
    free(out->target);
    *out = (draft){0};
}
