/* Reading a trace, one event at a time. docs/tracing.md has the format. */
#ifndef TOOLS_TRACE_READ_H
#define TOOLS_TRACE_READ_H

#include <stdint.h>
#include <stdio.h>

#include "json.h"

/* A file that seems to hold a trace, or else the benchmark's results. It may be a pipe. */
typedef struct source {
    const char *path;
    FILE *file;
    bool is_benchmark;
    bool gives_plans; /* set it to be given the making of each plan, as if that were a call */
} source;

/* Complains if it fails. Reading a source closes it. */
bool open_source(const char *path, source *opened);

typedef enum event_kind {
    EVENT_CALL,
    EVENT_DEVICE, /* a GPU's time for an earlier call */
    EVENT_BEGIN,
    EVENT_END
} event_kind;

enum {
    EVENT_SLOTS = 2048
};

/* What it points to lasts until the next event. */
typedef struct trace_event {
    event_kind kind;
    const char *name; /* empty for an end */
    int64_t thread;
    double start, seconds;
    const json *args; /* may be null. Its own addresses and launch may be an earlier call's. */
    const json *addresses;
    double launch; /* NaN if there is none */
    /* A repeat has the name and args of the last call with its slot, so whatever was worked out
     * from them may be kept in an array of EVENT_SLOTS. */
    size_t slot;
    bool is_repeat;
} trace_event;

/* What a file says of itself. */
typedef struct trace_facts {
    char cpu[128], target[32], program[128];
    double dropped;
    bool is_complete;
} trace_facts;

typedef void event_handler(void *state, const trace_event *event);

/* Complains if it fails. A file that ends in a broken line is read up to there. */
bool read_trace(source *from, event_handler *handle, void *state, trace_facts *facts);

#endif
