/* Sharing a range of work among threads. Each starts on its own part, which is likely to be in its
 * cache from the last call, and then helps with the others', so a busy core holds nobody up. */
#include "share.h"

enum {
    MAX_PARTS = 32,
    CHUNKS_PER_THREAD = 16
};

/* A thread's rounding mode and flush-to-zero flags. Helpers take the caller's, so that results
 * don't depend on who computes them. */
#if defined(__x86_64__)
static uint64_t float_controls(void) {
    return __builtin_ia32_stmxcsr();
}

static void set_float_controls(uint64_t controls) {
    __builtin_ia32_ldmxcsr((unsigned)controls);
}
#elif defined(__aarch64__)
static uint64_t float_controls(void) {
    uint64_t controls;
    __asm__ volatile("mrs %0, fpcr" : "=r"(controls));
    return controls;
}

static void set_float_controls(uint64_t controls) {
    __asm__ volatile("msr fpcr, %0" : : "r"(controls));
}
#else
#include <fenv.h>

static uint64_t float_controls(void) {
    return (uint64_t)fegetround();
}

static void set_float_controls(uint64_t controls) {
    fesetround((int)controls);
}
#endif

typedef struct shared_work {
    struct {
        _Alignas(WICK_LINE_BYTES) atomic_size_t next;
        size_t end;
    } parts[MAX_PARTS];
    size_t part_count, chunk;
    uint64_t controls;
    wick_work *work;
    const void *argument;
} shared_work;

static void take_chunks(void *state, size_t thread) {
    shared_work *shared = state;
    const uint64_t own_controls = float_controls();
    set_float_controls(shared->controls);
    for (size_t i = 0; i < shared->part_count; i++) {
        const size_t part = (thread + i) % shared->part_count, end = shared->parts[part].end;
        atomic_size_t *next = &shared->parts[part].next;
        while (atomic_load_explicit(next, memory_order_relaxed) < end) {
            const size_t first =
                atomic_fetch_add_explicit(next, shared->chunk, memory_order_relaxed);
            if (first < end)
                shared->work(shared->argument, thread, first,
                             end - first < shared->chunk ? end : first + shared->chunk);
        }
    }
    set_float_controls(own_controls);
}

void wick_share_work(const wick_context *context, int threads, size_t count, wick_work *work,
                     const void *argument) {
    threads = threads < context->most_at_once ? threads : context->most_at_once;
    if (threads <= 1) {
        work(argument, 0, 0, count);
        return;
    }
    shared_work shared;
    shared.part_count = threads < MAX_PARTS ? (size_t)threads : MAX_PARTS;
    shared.chunk = count / ((size_t)threads * CHUNKS_PER_THREAD) + 1;
    shared.controls = float_controls();
    shared.work = work;
    shared.argument = argument;
    for (size_t part = 0, first = 0; part < shared.part_count; part++) {
        atomic_init(&shared.parts[part].next, first);
        first += count / shared.part_count + (part < count % shared.part_count);
        shared.parts[part].end = first;
    }
    context->executor.parallel_for(context->executor.state, (size_t)threads, take_chunks, &shared);
}
