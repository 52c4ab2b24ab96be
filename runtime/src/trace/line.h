/* What the lines of a thread's events share. */
#ifndef WICK_SRC_TRACE_LINE_H
#define WICK_SRC_TRACE_LINE_H

#include "json.h"
#include "session.h"
#include "writer.h"

enum {
    WICK_FRAME_BYTES = 512 /* more than a line takes, apart from its strings and its lists */
};

/* A thread, as one session knows it. */
typedef struct wick_track {
    unsigned session;
    uint64_t open_spans, dropped_spans; /* the second are inside the first */
    size_t length;
    char fields[48]; /* from its pid to the name of the time's field */
} wick_track;

/* The calling thread's, or null if no trace is on. */
wick_track *wick_own_track(void);

/* Fills in the fields of a track. */
void wick_set_thread(wick_track *track, int64_t thread);

/* Names a track, as a whole line. */
char *wick_put_track_name(char *at, int64_t thread, const char *name);

/* Starts a line with its phase, its thread and its time. */
char *wick_put_start(char *at, char phase, const wick_track *track, int64_t time);

#endif
