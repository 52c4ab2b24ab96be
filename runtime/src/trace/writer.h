/* The thread that writes a trace, and the two buffers that callers and it take turns on. */
#ifndef WICK_SRC_TRACE_WRITER_H
#define WICK_SRC_TRACE_WRITER_H

#include "file.h"

typedef enum wick_line_kind {
    WICK_LINE_EVENT,
    WICK_LINE_METADATA, /* it is not counted */
    WICK_LINE_CLOSING   /* it ends a span, so it may use room that is kept for that */
} wick_line_kind;

/* Takes over an open file until wick_writer_stop, which closes it. `session` is not 0. Only one
 * thread at a time may call these two. The first returns an errno value, or 0. */
int wick_writer_start(wick_trace_file *file, unsigned session);
void wick_writer_stop(void);

/* Queues a line if that session is still on, and returns whether it did. If the writer has fallen
 * behind this waits for a second, and from then drops lines until it catches up. */
bool wick_writer_add(unsigned session, const char *line, size_t length, wick_line_kind kind);
void wick_writer_drop(unsigned session);

void wick_writer_flush(void);

/* False if this thread seems to be in the middle of queueing, as when a signal handler exits. */
bool wick_writer_is_reachable(void);

/* For a forked child, which has no writer, and must leave the parent's lines alone. */
void wick_writer_forget(void);

#endif
