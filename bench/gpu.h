/* What the cases of every kind need on the first GPU. */
#ifndef BENCH_GPU_H
#define BENCH_GPU_H

#include <wick/device.h>

#include "suite.h"

extern const wick_device bench_gpu;

typedef struct bench_gpu_case bench_gpu_case;

/* Moves a case, whose hooks are set, to the GPU. From then on its runs are queued, and its outputs
 * are sent there after `reset` and fetched before `check`. Null if that fails the case. */
bench_gpu_case *bench_move_to_gpu(const bench_setup *setup, bench_case *test);

/* Copies memory to the device for as long as the case lasts. Null if that fails the case. */
char *bench_mirror(bench_gpu_case *gpu, char *host, size_t bytes, bool is_output);

/* Gives the pointers for the next run: the inputs', then the outputs'. It gets the case's state. */
typedef void bench_locate(void *state, void **pointers);

/* Adds Wick's own kernels as the subject; cuBLAS, if it can do the call; and with --schedules, each
 * candidate. `inputs` counts an epilogue's too. Returns false if that fails the case. */
bool bench_add_gpu_plans(bench_gpu_case *gpu, const wick_op *op, const wick_args *args, int inputs,
                         bench_locate *locate);

/* Adds a ceiling that reads and writes as many bytes as the case, in each of some places in turn.
 */
void bench_add_device_copy(bench_gpu_case *gpu, size_t places);

/* Sets `setup->cublas`, unless cuBLAS is missing. */
void bench_load_cublas(bench_peer *peer, bench_setup *setup);

#endif
