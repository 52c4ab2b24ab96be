/* Starting and ending traces: by the API, by WICK_TRACE, at a fork and at exit. */
#include "session.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <wick/trace.h>

#include "../machine.h"
#include "writer.h"
#include <wick/failure.h>

enum {
    DEFAULT_MEBIBYTES = 2048,
    MESSAGE_BYTES = PATH_MAX + 256
};

atomic_uchar wick_tracing = 1;

static atomic_uint session;
static atomic_int_least64_t origin;
static atomic_bool has_read_environment;

/* The mutex guards the rest. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static wick_trace_file file;
static unsigned session_count;
static bool is_forked, is_from_environment;
static char message[MESSAGE_BYTES];

/* What a thread had before it took the mutex. While it has that it gets no signals, so the writer
 * starts with none too, and a full disk or a broken pipe is only an error. */
typedef struct guard {
    sigset_t signals;
    int error, cancellation;
} guard;

static void enter(guard *saved) {
    sigset_t all;
    sigfillset(&all);
    saved->error = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved->cancellation);
    pthread_sigmask(SIG_SETMASK, &all, &saved->signals);
    pthread_mutex_lock(&mutex);
}

static void leave(guard *saved) {
    wick_tracing = session || !has_read_environment;
    pthread_mutex_unlock(&mutex);
    pthread_sigmask(SIG_SETMASK, &saved->signals, NULL);
    pthread_setcancelstate(saved->cancellation, &saved->cancellation);
    errno = saved->error;
}

/* Sets `message`, and not the thread's own, which a call that succeeds must leave as it is. */
#define FAIL(status, ...) (snprintf(message, sizeof message, __VA_ARGS__), (status))

/* The one thing that the library prints: whoever sets WICK_TRACE has no status to look at. */
static void warn(void) {
    dprintf(STDERR_FILENO, "wick: WICK_TRACE: %s\n", message);
}

static wick_status read_limit(uint64_t *limit) {
    const char *text = getenv("WICK_TRACE_LIMIT");
    char *end = NULL;
    const long long mebibytes = text && *text ? strtoll(text, &end, 10) : DEFAULT_MEBIBYTES;
    if ((end && *end) || mebibytes < 1 || mebibytes > INT64_MAX >> 20)
        return FAIL(WICK_ERROR_ARGUMENT,
                    "WICK_TRACE_LIMIT is '%s', but must be a whole number of MiB, from 1", text);
    *limit = (uint64_t)mebibytes << 20;
    return WICK_OK;
}

/* Writing the header raises these in this thread, where they are blocked only for now. */
static void discard_write_signals(const sigset_t *earlier) {
    static const int raised[] = {SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < sizeof raised / sizeof *raised; i++) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, raised[i]);
        if (!sigismember(earlier, raised[i]))
            sigtimedwait(&one, NULL, &(struct timespec){0});
    }
}

static wick_status begin(const char *path, wick_asker asker, uint64_t limit) {
    if (session)
        return FAIL(WICK_ERROR_ARGUMENT, "a trace is already being written to %s%s", file.path,
                    is_from_environment ? ", as WICK_TRACE asks" : "");
    if (limit == 0)
        WICK_TRY(read_limit(&limit));
    sigset_t pending;
    sigpending(&pending);
    if (!wick_trace_file_open(&file, path, asker, limit)) {
        discard_write_signals(&pending);
        return FAIL(WICK_ERROR_FILE, "cannot write a trace to %s: %s", file.path, file.problem);
    }
    origin = wick_nanoseconds();
    const int error = wick_writer_start(&file, ++session_count);
    if (error) {
        wick_trace_file_close(&file);
        return FAIL(WICK_ERROR_MEMORY, "cannot start to write a trace: %s", strerror(error));
    }
    is_from_environment = asker != WICK_ASKER_PROGRAM;
    session = session_count;
    return WICK_OK;
}

static wick_status end(void) {
    if (!session)
        return WICK_OK;
    session = 0;
    wick_writer_stop();
    if (!file.problem[0] && file.dropped == 0)
        return WICK_OK;
    return FAIL(WICK_ERROR_FILE, "%s lacks %" PRIu64 " of its %" PRIu64 " events: %s", file.path,
                (uint64_t)file.dropped, file.events + file.dropped,
                file.problem[0] ? file.problem : "they came faster than they could be written");
}

static void end_at_exit(void) {
    guard saved;
    enter(&saved);
    has_read_environment = true;
    if (session && wick_writer_is_reachable() && end() != WICK_OK && is_from_environment)
        warn();
    leave(&saved);
}

void wick_trace_ends_first(void) {
    atexit(end_at_exit);
}

static void before_fork(void) {
    pthread_mutex_lock(&mutex);
}

static void in_parent(void) {
    pthread_mutex_unlock(&mutex);
}

/* A child follows WICK_TRACE from its own first call, in a file of its own. */
static void in_child(void) {
    if (session) {
        wick_trace_file_disown(&file);
        has_read_environment = !is_from_environment;
    }
    wick_writer_forget();
    session = 0;
    is_forked = true;
    wick_tracing = !has_read_environment;
    pthread_mutex_unlock(&mutex);
}

/* Not under the mutex, as a fork takes that while it holds the list of these handlers. */
static void add_handlers(void) {
    pthread_atfork(before_fork, in_parent, in_child);
    wick_trace_ends_first();
}

static void watch_process(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_handlers);
}

static void read_environment(void) {
    const char *path = secure_getenv("WICK_TRACE"); /* null in a setuid program */
    if (!path || !*path) {
        has_read_environment = true;
        wick_tracing = 0;
        if (session) /* another thread has just started one */
            wick_tracing = 1;
        return;
    }
    guard saved;
    watch_process();
    enter(&saved);
    if (!has_read_environment &&
        begin(path, is_forked ? WICK_ASKER_FORK : WICK_ASKER_ENVIRONMENT, 0) != WICK_OK)
        warn();
    has_read_environment = true;
    leave(&saved);
}

unsigned wick_trace_session(void) {
    if (!has_read_environment)
        read_environment();
    return session;
}

int64_t wick_trace_time(void) {
    return wick_nanoseconds() - origin;
}

/* Leaves, with the message of a failure passed on to the calling thread. */
static wick_status finish(const char *who, guard *saved, wick_status status) {
    if (status != WICK_OK)
        wick_set_message("%s: %s", who, message);
    leave(saved);
    return status;
}

wick_status wick_trace_start(const char *path, const wick_trace_options *options) {
    WICK_NEED(path);
    wick_trace_options chosen = {0};
    if (options)
        WICK_TRY(wick_read_sized(__func__, &chosen, sizeof chosen, options));
    guard saved;
    wick_trace_session();
    watch_process();
    enter(&saved);
    return finish(__func__, &saved, begin(path, WICK_ASKER_PROGRAM, chosen.limit));
}

wick_status wick_trace_stop(void) {
    if (!wick_trace_is_on())
        return WICK_OK;
    guard saved;
    enter(&saved);
    return finish(__func__, &saved, end());
}

void wick_trace_flush(void) {
    if (wick_trace_is_on())
        wick_writer_flush();
}

bool wick_trace_is_on(void) {
    return wick_may_be_traced() && wick_trace_session();
}
