/* OpenBLAS as a peer, for the maps that one of its routines does in a single pass. */
#include <stdio.h>
#include <stdlib.h>

#include "peers/peers.h"

typedef void scopy(int length, const float *x, int x_step, float *y, int y_step);
typedef void saxpy(int length, float alpha, const float *x, int x_step, float *y, int y_step);
typedef void sscal(int length, float alpha, float *x, int step);
typedef void somatcopy(int order, int transpose, int rows, int columns, float alpha, const float *a,
                       int a_pitch, float *b, int b_pitch);

enum {
    CBLAS_ROW_MAJOR = 101,
    CBLAS_TRANSPOSE = 112
};

static void copy(const bench_loop_args *args) {
    /* BLAS wants the lowest address even of a vector that runs backwards. */
    const float *lowest = args->inputs[0];
    if (args->row_stride < 0)
        lowest += args->row_stride * ((ptrdiff_t)args->rows - 1);
    ((scopy *)args->functions[0])((int)args->rows, lowest, (int)args->row_stride, args->output, 1);
}

static void add_in_place(const bench_loop_args *args) {
    ((saxpy *)args->functions[0])((int)args->rows, 1, args->inputs[1], 1, args->output, 1);
}

/* The in-place affine cases have no shift. */
static void scale_in_place(const bench_loop_args *args) {
    ((sscal *)args->functions[0])((int)args->rows, args->params[0], args->output, 1);
}

static void copy_transposed(const bench_loop_args *args) {
    ((somatcopy *)args->functions[0])(CBLAS_ROW_MAJOR, CBLAS_TRANSPOSE, (int)args->columns,
                                      (int)args->rows, 1, args->inputs[0], (int)args->column_stride,
                                      args->output, (int)args->columns);
}

static const struct routine {
    const char *key, *symbol;
    bench_loop *loop;
} routines[] = {
    {"copy.f32", "cblas_scopy", copy},
    {"copy.f32.step2", "cblas_scopy", copy},
    {"copy.f32.reversed", "cblas_scopy", copy},
    {"copy.f32.transposed", "cblas_somatcopy", copy_transposed},
    {"add.f32.in_place", "cblas_saxpy", add_in_place},
    {"affine.f32.in_place", "cblas_sscal", scale_in_place},
};

static int offer(const bench_peer *peer, const char *key, bench_offer *offers) {
    for (size_t i = 0; i < BENCH_COUNT(routines); i++) {
        if (strcmp(routines[i].key, key) != 0)
            continue;
        bench_function *function = bench_find_function(peer, routines[i].symbol);
        offers[0] = (bench_offer){peer->name, routines[i].loop, {function}};
        return function != NULL;
    }
    return 0;
}

static const char *ask(const bench_peer *peer, const char *symbol) {
    const char *(*function)(void) = (const char *(*)(void))bench_find_function(peer, symbol);
    return function ? function() : "unknown";
}

void bench_load_openblas(bench_peer *peer) {
    *peer = (bench_peer){.name = "openblas"};
    /* Its own threads spin long after a call, which would slow the next contender. So it starts
     * none, and the benchmark's threads share the work as for any other peer. */
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    if (!bench_open_library(peer, BENCH_LIBRARY("openblas", "0")))
        return;
    void (*set_threads)(int) = (void (*)(int))bench_find_function(peer, "openblas_set_num_threads");
    if (set_threads)
        set_threads(1);

    char number[32] = "unknown version";
    sscanf(ask(peer, "openblas_get_config"), "OpenBLAS %31s", number);
    snprintf(peer->version, sizeof peer->version, "%s, %s kernels", number,
             ask(peer, "openblas_get_corename"));
    peer->offer = offer;
}
