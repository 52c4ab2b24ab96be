/* The inside of a context. */
#ifndef WICK_SRC_CONTEXT_H
#define WICK_SRC_CONTEXT_H

#include "integers.h"
#include "machine.h"
#include "pool.h"
#include <wick/failure.h>

struct wick_context {
    wick_features features;
    wick_target target; /* the best that those allow */
    int threads;
    int most_at_once; /* of the pool's threads, any beyond the CPUs would only take turns */
    bool is_capped;   /* the CPU has more features */
    wick_provider matmul;
    wick_caches caches;
    const wick_movers *movers;
    wick_executor executor;
    wick_allocator allocator;
    void *stream;
    const struct wick_gpu *nominal_gpu; /* or null */
    bool checks_data;
    wick_pool pool;
};

/* The default context once it is set up, and until then null. */
extern wick_context *_Atomic wick_default_context;
wick_status wick_start_default_context(wick_context **context);

/* Replaces a null context by the default one. */
static inline wick_status wick_resolve_context(wick_context **context) {
    if (!*context)
        *context = atomic_load_explicit(&wick_default_context, memory_order_acquire);
    return *context ? WICK_OK : wick_start_default_context(context);
}

wick_status wick_host_allocate(const wick_allocator *allocator, const char *who, size_t bytes,
                               void **memory);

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
