/* The form that every peer of a map takes: a loop over rows, which threads can share. */
#ifndef BENCH_PEERS_LOOP_H
#define BENCH_PEERS_LOOP_H

#include <stddef.h>
#include <string.h>

enum {
    BENCH_LOOP_INPUTS = 3,
    BENCH_LOOP_PARAMS = 2
};

/* Stands for a function of any type, and is cast back before it is called. */
typedef void bench_function(void);

/* The output is row-major. A vector is rows of one column. */
typedef struct bench_loop_args {
    const void *inputs[BENCH_LOOP_INPUTS]; /* those that the op lacks repeat the first */
    void *output;
    void *temporary; /* between the two ops of a chain */
    size_t rows, columns;
    ptrdiff_t row_stride, column_stride; /* of the first input, in elements */
    float params[BENCH_LOOP_PARAMS];
    bench_function *functions[2]; /* from the peer's library */
} bench_loop_args;

typedef void bench_loop(const bench_loop_args *args);

/* Tables of these end with a null key. */
typedef struct bench_named_loop {
    const char *key; /* a case's name without its size, such as "add.f32.transposed" */
    bench_loop *loop;
} bench_named_loop;

static inline bench_loop *bench_find_loop(const bench_named_loop *loops, const char *key) {
    while (loops->key && strcmp(loops->key, key) != 0)
        loops++;
    return loops->loop;
}

#endif
