/* Plans: a call checked and laid out once, to be run many times. */
#ifndef WICK_PLAN_H
#define WICK_PLAN_H

#include <wick/call.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A plan fixes the op, dtypes, shapes, strides and parameters, but holds no data pointers. It never
 * changes, and threads may share it. */
typedef struct wick_plan wick_plan;

/* The tensors' data pointers are ignored. The context must outlive the plan. */
WICK_API wick_status wick_plan_create(wick_context *context, const wick_op *op,
                                      const wick_args *args, wick_plan **plan);

/* Null is ignored. */
WICK_API void wick_plan_destroy(wick_plan *plan);

/* Runs on one data pointer for each input and output, without allocating. The pointers are checked
 * for null, alignment and overlap. `workspace` has the bytes that wick_plan_describe asks for, on
 * the operands' device, and may be null if it asks for none. */
WICK_API wick_status wick_plan_run(const wick_plan *plan, const void *const *inputs,
                                   void *const *outputs, void *workspace);

typedef struct wick_plan_info {
    size_t size;
    size_t workspace;    /* bytes */
    wick_target target;  /* whose kernel runs */
    int threads;         /* how many share the work */
    const char *variant; /* such as "contiguous" or "strided" */
    bool streams;        /* whether outputs are written past the cache */
    int64_t bytes;       /* the least that a run must read and write */
    int64_t operations;  /* its arithmetic, where a multiply-add counts as two */
    const char *slow;    /* why it is off the fastest path, or null; it lasts as the plan does */
} wick_plan_info;

WICK_API wick_status wick_plan_describe(const wick_plan *plan, wick_plan_info *info);

/* Says in a few lines of prose what the plan does, and why. Like snprintf, it writes at most
 * `capacity` bytes and returns the length of the whole text. */
WICK_API size_t wick_plan_explain(const wick_plan *plan, char *text, size_t capacity);

/* Passes the whole source of each CUDA kernel that the plan may launch to `receive`, in order. Its
 * first line is like "// kernel NAME blocks=8 threads=256 shared=0". A CPU's plan has none. */
WICK_API wick_status wick_plan_sources(const wick_plan *plan,
                                       void (*receive)(void *state, const char *source),
                                       void *state);

#ifdef __cplusplus
}
#endif
#endif
