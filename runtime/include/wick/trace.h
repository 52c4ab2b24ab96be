/* Traces: a file that lists every call, for Perfetto and `wick trace`. See docs/tracing.md. */
#ifndef WICK_TRACE_H
#define WICK_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <wick/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wick_trace_options {
    size_t size;
    uint64_t limit; /* the file's most bytes; default: WICK_TRACE_LIMIT, or else 2 GiB */
} wick_trace_options;

/* Records the calls of all threads and contexts, as WICK_TRACE=path does from the start. A process
 * has one trace at a time. "%p" in the path stands for the process's id. `options` may be null. */
WICK_API wick_status wick_trace_start(const char *path, const wick_trace_options *options);

/* Ends the trace, if there is one, as exit() does. It waits for the GPU calls that it has recorded.
 * WICK_ERROR_FILE says why events were dropped; the file is readable even then. */
WICK_API wick_status wick_trace_stop(void);

/* Returns once the calls and spans so far are in the file. They otherwise take up to 10 ms. */
WICK_API void wick_trace_flush(void);

WICK_API bool wick_trace_is_on(void);

/* A span names a stretch of one thread's time. Spans nest, and each ends on the thread that began
 * it. The name is copied, up to 256 bytes of UTF-8. Both do nothing unless a trace is on. */
WICK_API void wick_span_begin(const char *name);
WICK_API void wick_span_end(void);

#ifdef __cplusplus
}
#endif
#endif
