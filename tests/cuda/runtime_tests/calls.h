/* What the tests of Wick's CUDA runtime share. */
#ifndef TESTS_CUDA_RUNTIME_TESTS_CALLS_H
#define TESTS_CUDA_RUNTIME_TESTS_CALLS_H

#include <wick/wick.h>

#include "cuda/rig/gpu.h"

static const wick_device CPU = {WICK_CPU, 0}, GPU = {WICK_CUDA, 0}, SECOND_GPU = {WICK_CUDA, 1};

#define TWO_DEVICES "WICK_EMULATOR_DEVICES=2"
#define NO_NVRTC "WICK_NVRTC=/nonexistent/libnvrtc.so"

#define OK(call) require_status(__FILE__, __LINE__, call, WICK_OK, "")

/* The message must hold `words`. */
#define REFUSED(call, status, words) require_status(__FILE__, __LINE__, call, status, words)

void require_status(const char *file, int line, wick_status got, wick_status expected,
                    const char *words);

/* Allocates a vector on a device and queues a copy into it, so `data` must outlast the next wait.
 */
wick_tensor send_vector(wick_context *context, wick_device device, const void *data,
                        wick_dtype dtype, int64_t length);

/* Copies a contiguous tensor back, and waits for it. */
void fetch_vector(wick_context *context, const wick_tensor *x, void *data);

enum {
    SUM_LENGTH = 1003
};

/* The operands of an i32 addition: a, b and the output. */
typedef struct sum {
    wick_tensor operands[3];
} sum;

sum prepare_sum(wick_context *context, wick_device device);
wick_status add(wick_context *context, const sum *job);
wick_status plan_sum(wick_context *context, const sum *job, wick_plan **plan);
void check_sum(wick_context *context, const sum *job);

/* Prepares, adds and checks. */
void run_sum(wick_context *context, wick_device device);

enum {
    TOGETHER = 4
};

/* Runs `work` on that many threads. Each is given a barrier for all of them to wait at. */
void run_together(void *(*work)(void *barrier));

#endif
