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

#endif
