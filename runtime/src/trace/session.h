/* Whether the process is being traced. A session is one trace, from its start to its stop. */
#ifndef WICK_SRC_TRACE_SESSION_H
#define WICK_SRC_TRACE_SESSION_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* 1 during a session, and also until WICK_TRACE has been read, so that calls have only this to
 * test; otherwise 0. */
extern __attribute__((visibility("hidden"))) atomic_uchar wick_tracing;

static inline bool wick_may_be_traced(void) {
    return __builtin_expect(atomic_load_explicit(&wick_tracing, memory_order_relaxed), 0);
}

/* The session's number, or 0 if there is none. The first call reads WICK_TRACE. */
unsigned wick_trace_session(void);

/* Nanoseconds since the session began. */
int64_t wick_trace_time(void);

/* Has the session end at exit before the handlers that are registered by now are called. */
void wick_trace_ends_first(void);

#endif
