/* Passing lines from callers to the thread that writes them. */
#include "writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "../cuda/timer.h"

enum {
    BUFFER_BYTES = 2 << 20,
    BATCH_BYTES = 128 << 10, /* this much is written at once, while it is still in the cache */
    CLOSING_BYTES = 64 << 10,
    DELAY_MILLISECONDS = 10, /* the longest that less than a batch waits */
    PATIENCE_MILLISECONDS = 1000
};

typedef struct buffer {
    char *lines;
    size_t length;
    uint64_t events;
} buffer;

static struct writer {
    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_moved_on;
    pthread_t thread;
    wick_trace_file *file;
    unsigned session; /* 0 if lines are refused */
    char *memory;
    buffer filling;
    uint64_t begun, finished, wanted; /* rounds of writing */
    bool is_stalled;
} writer = {.mutex = PTHREAD_MUTEX_INITIALIZER,
            .has_work = PTHREAD_COND_INITIALIZER,
            .has_moved_on = PTHREAD_COND_INITIALIZER};

static struct timespec after(long milliseconds) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    const long nanoseconds = time.tv_nsec + milliseconds * 1000000;
    return (struct timespec){time.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static bool is_urgent(void) {
    return !writer.session || writer.filling.length >= BATCH_BYTES || writer.wanted > writer.begun;
}

/* An idle program's writer sleeps for good. */
static void wait_for_work(void) {
    while (!is_urgent() && writer.filling.length == 0 && !wick_timers_are_running())
        pthread_cond_wait(&writer.has_work, &writer.mutex);
    const struct timespec deadline = after(DELAY_MILLISECONDS);
    while (!is_urgent() && !pthread_cond_timedwait(&writer.has_work, &writer.mutex, &deadline))
        continue;
}

static void *write_rounds(void *number) {
    const unsigned session = (unsigned)(uintptr_t)number;
    char *spare = writer.memory + BUFFER_BYTES;
    pthread_setname_np(pthread_self(), "wick trace");
    pthread_mutex_lock(&writer.mutex);
    for (bool is_last = false; !is_last;) {
        wait_for_work();
        is_last = !writer.session;
        wick_timers_take(); /* their calls are in this buffer or an earlier one */
        const buffer full = writer.filling;
        writer.filling = (buffer){.lines = spare};
        writer.begun++;
        writer.is_stalled = false;
        pthread_cond_broadcast(&writer.has_moved_on);
        pthread_mutex_unlock(&writer.mutex);

        spare = full.lines;
        wick_trace_file_write(writer.file, full.lines, full.length, full.events);
        wick_timers_write(writer.file, session, spare, BUFFER_BYTES, is_last);
        if (is_last)
            wick_trace_file_close(writer.file);

        pthread_mutex_lock(&writer.mutex);
        writer.finished++;
        pthread_cond_broadcast(&writer.has_moved_on);
    }
    pthread_mutex_unlock(&writer.mutex);
    return NULL;
}

int wick_writer_start(wick_trace_file *file, unsigned session) {
    char *memory = malloc((size_t)2 * BUFFER_BYTES);
    if (!memory)
        return ENOMEM;
    pthread_mutex_lock(&writer.mutex);
    writer.file = file;
    writer.memory = memory;
    writer.filling = (buffer){.lines = memory};
    const int error =
        pthread_create(&writer.thread, NULL, write_rounds, (void *)(uintptr_t)session);
    writer.session = error ? 0 : session;
    if (error)
        writer.memory = NULL;
    pthread_mutex_unlock(&writer.mutex);
    if (error)
        free(memory);
    return error;
}

void wick_writer_stop(void) {
    pthread_mutex_lock(&writer.mutex);
    writer.session = 0;
    writer.file->is_closing = true;
    pthread_cond_signal(&writer.has_work);
    pthread_mutex_unlock(&writer.mutex);
    pthread_join(writer.thread, NULL);
    char *memory = writer.memory;
    writer.memory = NULL;
    free(memory);
}

/* Waits until the writer begins or finishes a round, or has taken too long over one. It is no point
 * of cancellation, as a thread that ended here would keep the mutex. */
static void wait_for_writer(void) {
    const struct timespec deadline = after(PATIENCE_MILLISECONDS);
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_cond_signal(&writer.has_work);
    if (pthread_cond_timedwait(&writer.has_moved_on, &writer.mutex, &deadline) != 0)
        writer.is_stalled = true;
    pthread_setcancelstate(cancellation, &cancellation);
}

static bool has_room(size_t length, wick_line_kind kind) {
    return writer.filling.length + length <=
           BUFFER_BYTES - (kind == WICK_LINE_CLOSING ? 0 : CLOSING_BYTES);
}

bool wick_writer_add(unsigned session, const char *line, size_t length, wick_line_kind kind) {
    pthread_mutex_lock(&writer.mutex);
    while (session == writer.session && !has_room(length, kind) && !writer.is_stalled)
        wait_for_writer();
    const size_t before = writer.filling.length;
    const bool is_added = session == writer.session && has_room(length, kind);
    if (is_added) {
        memcpy(writer.filling.lines + before, line, length);
        writer.filling.length += length;
        writer.filling.events += kind != WICK_LINE_METADATA;
    } else if (session == writer.session) {
        writer.file->dropped += kind != WICK_LINE_METADATA;
    }
    pthread_mutex_unlock(&writer.mutex);
    if (is_added && (before == 0 || (before < BATCH_BYTES && before + length >= BATCH_BYTES)))
        pthread_cond_signal(&writer.has_work);
    return is_added;
}

void wick_writer_drop(unsigned session) {
    pthread_mutex_lock(&writer.mutex);
    if (session == writer.session)
        writer.file->dropped++;
    pthread_mutex_unlock(&writer.mutex);
}

void wick_writer_flush(void) {
    pthread_mutex_lock(&writer.mutex);
    const uint64_t round = writer.wanted = writer.begun + (writer.session != 0);
    while (writer.finished < round && !writer.is_stalled)
        wait_for_writer();
    pthread_mutex_unlock(&writer.mutex);
}

bool wick_writer_is_reachable(void) {
    const struct timespec deadline = after(PATIENCE_MILLISECONDS);
    return pthread_mutex_timedlock(&writer.mutex, &deadline) == 0 &&
           pthread_mutex_unlock(&writer.mutex) == 0;
}

void wick_writer_forget(void) {
    free(writer.memory);
    writer = (struct writer){0};
    pthread_mutex_init(&writer.mutex, NULL);
    pthread_cond_init(&writer.has_work, NULL);
    pthread_cond_init(&writer.has_moved_on, NULL);
    wick_timers_forget();
}
