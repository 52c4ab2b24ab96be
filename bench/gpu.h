/* What the cases of every kind need on the first GPU. */
#ifndef BENCH_GPU_H
#define BENCH_GPU_H

#include <wick/device.h>

#include "harness.h"

extern const wick_device bench_cpu, bench_gpu;

/* Waits for the device, so that a run's time is its and not the queue's. Returns null, or why
 * `status` or the wait is a failure. */
const char *bench_wait_for_gpu(wick_context *context, wick_status status);

/* The state of a contender that copies within the device. */
typedef struct bench_device_copy {
    wick_context *context;
    char *memory; /* two halves */
    size_t half_bytes;
} bench_device_copy;

/* Adds a ceiling that reads and writes as many bytes as the case, or fails the case. */
void bench_add_device_copy(bench_case *test, wick_context *context, bench_device_copy *copy);

/* It may be all zeros. */
void bench_release_device_copy(const bench_device_copy *copy);

#endif
