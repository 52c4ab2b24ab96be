/* The benchmark's own vector loops, chosen at run time so that the command starts on any CPU. */
#ifndef BENCH_SIMD_SIMD_H
#define BENCH_SIMD_SIMD_H

#include <stdint.h>

#include <wick/context.h>
#include <wick/leaf.h>

#include "peers/loop.h"

enum {
    BENCH_BLOCK_BYTES = 4 * WICK_LINE_BYTES
};

/* The memory traffic of a map, without its arithmetic. Each step reads or writes the next `blocks`
 * blocks of every stream. */
typedef struct bench_traffic {
    struct bench_stream {
        char *data;
        size_t blocks;
    } streams[WICK_MAX_OPERANDS]; /* those read, then those written */
    int read_count, write_count;
    bool non_temporal;
} bench_traffic;

/* What a product multiplies. Each kind has its own instructions, and so its own ceiling. */
typedef enum bench_factors {
    BENCH_F32,
    BENCH_BF16,
    BENCH_BYTES,
    BENCH_FACTOR_KINDS
} bench_factors;

extern const char *const bench_factor_names[BENCH_FACTOR_KINDS];

/* A loop of one multiply-add instruction, on registers alone. */
typedef struct bench_multiply_add {
    const char *instruction;
    bench_factors factors;
    wick_target needs;
    int operations_per_step;
    float (*loop)(size_t steps, float factor);
} bench_multiply_add;

/* A loop returns a value that depends on its work, which keeps the compiler from dropping that. */
typedef struct bench_ceiling_loops {
    int64_t (*move)(const bench_traffic *traffic, size_t first_step, size_t steps);
    const bench_multiply_add *multiply_adds; /* the fastest first, and last one of zeros */
} bench_ceiling_loops;

typedef struct bench_simd {
    const char *name; /* as SLEEF's symbols spell it */
    int vector_bytes;
    const bench_ceiling_loops *ceilings;
    const bench_named_loop *sleef_loops;
} bench_simd;

/* The widest that this CPU runs, but no wider than `cap`, unless that is WICK_TARGET_BEST. */
const bench_simd *bench_widest_simd(wick_target cap);

/* The fastest that this CPU has for such factors, or null. */
const bench_multiply_add *bench_find_multiply_add(const bench_simd *simd, bench_factors factors);

#endif
