/* Each thread's track, and the spans on it. */
#include "line.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <wick/trace.h>

enum {
    TRACK_NAME_BYTES = 48,
    SPAN_NAME_BYTES = 256
};

char *wick_put_track_name(char *at, int64_t thread, const char *name) {
    at =
        wick_put_integer(WICK_PUT(at, "{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":"), getpid());
    at = wick_put_integer(WICK_PUT(at, ",\"tid\":"), thread);
    at = wick_put_string(WICK_PUT(at, ",\"args\":{\"name\":"), name, TRACK_NAME_BYTES);
    return WICK_PUT(at, "}},\n");
}

void wick_set_thread(wick_track *track, int64_t thread) {
    char *at = wick_put_integer(WICK_PUT(track->fields, "\",\"pid\":"), getpid());
    at = WICK_PUT(wick_put_integer(WICK_PUT(at, ",\"tid\":"), thread), ",\"ts\":");
    track->length = (size_t)(at - track->fields);
}

__attribute__((noinline)) static void open_track(wick_track *track, unsigned session) {
    const int64_t thread = syscall(SYS_gettid);
    *track = (wick_track){.session = session};
    wick_set_thread(track, thread);
    char name[TRACK_NAME_BYTES] = "", line[WICK_FRAME_BYTES + WICK_ESCAPE_BYTES * sizeof name];
    prctl(PR_GET_NAME, name);
    const char *at = wick_put_track_name(line, thread, name);
    wick_writer_add(session, line, (size_t)(at - line), WICK_LINE_METADATA);
}

wick_track *wick_own_track(void) {
    static _Thread_local wick_track own;
    const unsigned session = wick_trace_session();
    if (!session)
        return NULL;
    wick_track *track = &own;
    if (track->session != session)
        open_track(track, session);
    return track;
}

char *wick_put_start(char *at, char phase, const wick_track *track, int64_t time) {
    at = WICK_PUT(at, "{\"ph\":\"");
    *at++ = phase;
    memcpy(at, track->fields, sizeof track->fields);
    return wick_put_time(at + track->length, time);
}

/* Whatever is dropped, the ends in the file match the beginnings. */
__attribute__((noinline)) static void begin_span(const char *name) {
    wick_track *track = wick_own_track();
    if (!track)
        return;
    if (track->dropped_spans > 0) {
        track->dropped_spans++;
        wick_writer_drop(track->session);
        return;
    }
    char line[WICK_FRAME_BYTES + WICK_ESCAPE_BYTES * SPAN_NAME_BYTES];
    char *at = wick_put_start(line, 'B', track, wick_trace_time());
    at = WICK_PUT(at, ",\"cat\":\"span\",\"name\":");
    at = WICK_PUT(wick_put_string(at, name ? name : "", SPAN_NAME_BYTES), "},\n");
    if (wick_writer_add(track->session, line, (size_t)(at - line), WICK_LINE_EVENT))
        track->open_spans++;
    else
        track->dropped_spans++;
}

__attribute__((noinline)) static void end_span(void) {
    wick_track *track = wick_own_track();
    if (track && track->dropped_spans > 0) {
        track->dropped_spans--;
        wick_writer_drop(track->session);
    } else if (track && track->open_spans > 0) {
        char line[WICK_FRAME_BYTES];
        char *at = wick_put_start(line, 'E', track, wick_trace_time());
        at = WICK_PUT(at, ",\"cat\":\"span\"},\n");
        track->open_spans--;
        wick_writer_add(track->session, line, (size_t)(at - line), WICK_LINE_CLOSING);
    }
}

void wick_span_begin(const char *name) {
    if (wick_may_be_traced())
        begin_span(name);
}

void wick_span_end(void) {
    if (wick_may_be_traced())
        end_span();
}
