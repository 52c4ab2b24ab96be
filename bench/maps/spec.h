/* How a case of an elementwise op is described. */
#ifndef BENCH_MAPS_SPEC_H
#define BENCH_MAPS_SPEC_H

#include "elements.h"
#include "suite.h"

enum {
    BENCH_K = 1024,
    BENCH_M = 1024 * 1024,
    BENCH_IN_CACHE = 16 * BENCH_K,
    BENCH_IN_MEMORY = 16 * BENCH_M
};

typedef enum bench_layout {
    BENCH_CONTIGUOUS,
    BENCH_UNALIGNED,  /* every operand starts one element past a cache line */
    BENCH_IN_PLACE,   /* the first input is the output */
    BENCH_TRANSPOSED, /* these three describe the first input */
    BENCH_STEP_2,
    BENCH_REVERSED,
    BENCH_SCALAR, /* these three describe the second input, which is broadcast */
    BENCH_ROW,
    BENCH_COLUMN
} bench_layout;

typedef enum bench_calling {
    BENCH_GENERIC_CALL, /* wick_call */
    BENCH_TYPED_CALL,   /* wick_add, so for that op only */
    BENCH_PLANNED_CALL
} bench_calling;

typedef struct bench_map_spec {
    const char *op;
    wick_dtype dtype;
    size_t rows;
    bench_range range;
    bench_range second_range; /* of the inputs after the first; by default the same */
    size_t columns;           /* 0 for a vector */
    bench_layout layout;
    wick_dtype to;       /* what a cast gives */
    const float *params; /* BENCH_LOOP_PARAMS of them; by default the op's own */
    const char *then;    /* an op that consumes the output straight away */
    bench_goal goal;
    const wick_module *module; /* where `op` is; by default among the built-in ops */
    bench_calling calling;
    bool is_traced; /* so it has no peers, which would not be doing the same work */
    bool is_users;  /* so it has no peers or reference, but may have an unfused form */
} bench_map_spec;

/* Names the case from its spec, and adds it. */
void bench_add_map(bench_suite *suite, const char *group, const bench_map_spec *spec);

/* The name without the size, which is what peers know a case by. */
void bench_map_key(const bench_map_spec *spec, char key[BENCH_NAME_BYTES]);

/* The signature that has the most inputs of `dtype`, or -1 if none has any. Its first output must
 * be `to`, unless that is WICK_NO_DTYPE. */
int bench_pick_signature(const wick_op *op, wick_dtype dtype, wick_dtype to);

enum {
    BENCH_MAX_CHOICES = 6
};

typedef struct bench_choice {
    wick_dtype dtype;
    int signature;
} bench_choice;

/* The signatures of a user's op that are worth timing, each with the dtype that picks it. */
int bench_main_signatures(const wick_op *op, bench_choice choices[BENCH_MAX_CHOICES]);

#endif
