/* Sharing work among a context's threads. */
#ifndef WICK_WALK_SHARE_H
#define WICK_WALK_SHARE_H

#include "planning.h"

/* A rough count of the cycles that one element takes, if it costs some operations of a kernel's, as
 * in a wick_signature, and some bytes are moved for it. */
static inline double wick_cycles_per_element(const wick_context *context, uint32_t cost,
                                             ptrdiff_t bytes) {
    const ptrdiff_t vector = wick_greater(context->movers->vector_bytes, 4);
    return (double)(((ptrdiff_t)cost * 24 >> wick_log2(vector)) + 2 * bytes + 1) / 64;
}

/* How many of the context's threads some work should be shared among, by its cycles on one. */
static inline int wick_threads_worth(const wick_context *context, double cycles) {
    const double worth = cycles * (1.0 / 10000); /* less than that doesn't repay waking one */
    return worth < 2 ? 1 : worth < context->threads ? (int)worth : context->threads;
}

/* Calls `work` on ranges that together cover [0, count), on up to `threads` threads. No two
 * calls that run at once have the same `thread`, which is below `threads`. */
typedef void wick_work(const void *argument, size_t thread, size_t first, size_t end);
void wick_share_work(const wick_context *context, int threads, size_t count, wick_work *work,
                     const void *argument);

#endif
