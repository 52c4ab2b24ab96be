/* Opening a trace's file, and keeping it readable whatever becomes of a write. */
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "../machine.h"
#include "json.h"
#include <wick/failure.h>

enum {
    FORMAT_VERSION = 1,
    FOOTER_BYTES = 176, /* padded with spaces, so that one always covers another */
    STALL_MILLISECONDS = 1000
};

static bool give_up(wick_trace_file *file, const char *problem) {
    if (!file->problem[0])
        snprintf(file->problem, sizeof file->problem, "%s", problem);
    return false;
}

static bool is_regular(const wick_trace_file *file) {
    return S_ISREG(file->identity.st_mode);
}

/* A program may close every descriptor, and then get this one for a file of its own. */
static bool is_still_ours(const wick_trace_file *file) {
    struct stat now;
    return fstat(file->descriptor, &now) == 0 && now.st_dev == file->identity.st_dev &&
           now.st_ino == file->identity.st_ino;
}

/* Writes at the file's `length`, and returns how many of the bytes went. */
static size_t put_bytes(wick_trace_file *file, const char *bytes, size_t count) {
    size_t done = 0;
    while (done < count) {
        const ssize_t more = is_regular(file) ? pwrite(file->descriptor, bytes + done, count - done,
                                                       (off_t)(file->length + done))
                                              : write(file->descriptor, bytes + done, count - done);
        if (more > 0) {
            done += (size_t)more;
        } else if (more == 0 || (errno != EAGAIN && errno != EINTR)) {
            give_up(file, strerror(more ? errno : ENOSPC));
            break;
        } else if (!poll(&(struct pollfd){file->descriptor, POLLOUT, 0}, 1, STALL_MILLISECONDS) &&
                   file->is_closing) {
            give_up(file, "nothing is reading it");
            break;
        }
    }
    return done;
}

static size_t put_footer(wick_trace_file *file, bool is_complete) {
    char event[FOOTER_BYTES - 2], footer[FOOTER_BYTES + 1];
    snprintf(event, sizeof event,
             "{\"ph\":\"M\",\"name\":\"wick_trace_end\",\"pid\":%d,\"tid\":%d,\"args\":{\"events\":"
             "%" PRIu64 ",\"dropped\":%" PRIu64 ",\"complete\":%s}}",
             getpid(), getpid(), file->events, (uint64_t)file->dropped,
             is_complete ? "true" : "false");
    snprintf(footer, sizeof footer, "%-*s\n]\n", FOOTER_BYTES - 3, event);
    return put_bytes(file, footer, FOOTER_BYTES);
}

/* Moves `length` past the whole lines among `count` bytes, and returns how many are events. */
static uint64_t keep_lines(wick_trace_file *file, const char *lines, size_t count) {
    static const char metadata[] = "{\"ph\":\"M\"";
    uint64_t events = 0;
    for (const char *end; (end = memchr(lines, '\n', count)); lines = end + 1) {
        events += strncmp(lines, metadata, sizeof metadata - 1) != 0;
        count -= (size_t)(end + 1 - lines);
        file->length += (size_t)(end + 1 - lines);
    }
    return events;
}

/* Writes what fits the limit and the disk, and returns how many events that is. */
static uint64_t put_lines(wick_trace_file *file, const char *lines, size_t length,
                          uint64_t events) {
    const uint64_t used = file->length + FOOTER_BYTES;
    size_t fitting = used < file->limit ? file->limit - used : 0;
    fitting = length < fitting ? length : fitting;
    while (fitting > 0 && lines[fitting - 1] != '\n')
        fitting--;
    const uint64_t start = file->length;
    size_t written = put_bytes(file, lines, fitting);
    if (is_regular(file) && written == fitting) { /* the footer must fit too */
        file->length += written;
        written += put_footer(file, false);
        file->length = start;
    }
    if (is_regular(file))
        written = written > FOOTER_BYTES ? written - FOOTER_BYTES : 0;
    if (written == length) {
        file->length += length;
        return events;
    }
    give_up(file, "it has reached its limit, which WICK_TRACE_LIMIT sets");
    const uint64_t kept = keep_lines(file, lines, written);
    if (is_regular(file) && ftruncate(file->descriptor, (off_t)(file->length + FOOTER_BYTES)) != 0)
        give_up(file, strerror(errno));
    return kept;
}

void wick_trace_file_write(wick_trace_file *file, const char *lines, size_t length,
                           uint64_t events) {
    const bool is_ours = is_still_ours(file) || give_up(file, "the program has closed it");
    const uint64_t kept = file->problem[0] ? 0 : put_lines(file, lines, length, events);
    file->events += kept;
    file->dropped += events - kept;
    if (is_ours && is_regular(file))
        put_footer(file, false);
}

void wick_trace_file_close(wick_trace_file *file) {
    if (!is_still_ours(file))
        return;
    put_footer(file, true);
    if (close(file->descriptor) != 0)
        give_up(file, strerror(errno));
}

void wick_trace_file_disown(const wick_trace_file *file) {
    if (is_still_ours(file))
        close(file->descriptor);
}

static bool put_header(wick_trace_file *file) {
    char cpu[WICK_CPU_NAME_BYTES], quoted[WICK_CPU_NAME_BYTES * WICK_ESCAPE_BYTES + 3];
    char header[2 * sizeof quoted + 512];
    wick_text text = {header, sizeof header, 0};
    *wick_put_string(quoted, wick_cpu_name(cpu), sizeof cpu) = '\0';
    wick_append(&text,
                "[\n{\"ph\":\"M\",\"name\":\"wick_trace\",\"pid\":%d,\"tid\":%d,\"args\":{"
                "\"format\":\"wick-trace\",\"format_version\":%d,\"wick\":\"%s\",\"cpu\":%s,"
                "\"cpus\":%d,\"target\":\"%s\",\"started\":%lld}},\n",
                getpid(), getpid(), FORMAT_VERSION, WICK_VERSION, quoted, wick_allowed_cpus(),
                wick_target_name(wick_best_target(wick_usable_features(WICK_ALL_FEATURES))),
                (long long)time(NULL));
    *wick_put_string(quoted, program_invocation_short_name, sizeof cpu) = '\0';
    wick_append(&text,
                "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"tid\":%d,\"args\":{"
                "\"name\":%s}},\n",
                getpid(), getpid(), quoted);
    if (is_regular(file) && ftruncate(file->descriptor, 0) != 0)
        return give_up(file, strerror(errno));
    file->length = put_bytes(file, header, text.length);
    if (is_regular(file))
        put_footer(file, false);
    return !file->problem[0];
}

/* Expands "%p". With `adds_id`, run.json becomes run.1234.json. */
static bool set_path(wick_trace_file *file, const char *path, bool adds_id) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.'), *end = path + strlen(path);
    const char *extension = dot && dot > name ? dot : end;
    wick_text text = {file->path, sizeof file->path, 0};
    for (const char *at = path; at <= end; at++) {
        if (adds_id && at == extension)
            wick_append(&text, ".%d", getpid());
        if (at[0] == '%' && at[1] == 'p') {
            wick_append(&text, "%d", getpid());
            at++;
        } else {
            wick_append(&text, "%c", *at);
        }
    }
    return text.length < text.capacity || give_up(file, strerror(ENAMETOOLONG));
}

/* Opens a file without emptying it yet. A pipe with no reader fails, where it would have hung. */
static bool open_path(wick_trace_file *file, const char *path, bool adds_id) {
    if (!set_path(file, path, adds_id))
        return false;
    const int first =
        open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (first < 0)
        return give_up(file, errno == ENXIO ? "nothing is reading it" : strerror(errno));
    /* If a standard stream is closed, the program's output must not land here. */
    file->descriptor = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const bool is_open = (file->descriptor >= 0 && fstat(file->descriptor, &file->identity) == 0) ||
                         give_up(file, strerror(errno));
    close(first);
    return is_open;
}

static bool is_taken(const wick_trace_file *file) {
    return !S_ISCHR(file->identity.st_mode) && flock(file->descriptor, LOCK_EX | LOCK_NB) != 0 &&
           errno == EWOULDBLOCK;
}

static bool open_unshared(wick_trace_file *file, const char *path, wick_asker asker) {
    struct stat shared;
    const bool is_second = asker == WICK_ASKER_FORK && !strstr(path, "%p") &&
                           (stat(path, &shared) != 0 || S_ISREG(shared.st_mode));
    if (!open_path(file, path, is_second))
        return false;
    if (!is_taken(file))
        return true;
    if (asker != WICK_ASKER_ENVIRONMENT || !is_regular(file))
        return give_up(file, "another process is tracing to it");
    close(file->descriptor);
    file->descriptor = -1;
    return open_path(file, path, true) &&
           (!is_taken(file) || give_up(file, "another process is tracing to it"));
}

bool wick_trace_file_open(wick_trace_file *file, const char *path, wick_asker asker,
                          uint64_t limit) {
    file->descriptor = -1;
    file->length = file->events = 0;
    file->limit = limit;
    file->dropped = 0;
    file->is_closing = false;
    file->problem[0] = '\0';
    if (open_unshared(file, path, asker) && put_header(file))
        return true;
    if (file->descriptor >= 0)
        close(file->descriptor);
    return false;
}
