/* Contexts: the target, threads, allocator and stream that calls use. */
#ifndef WICK_CONTEXT_H
#define WICK_CONTEXT_H

#include <stdbool.h>
#include <stddef.h>

#include <wick/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A set of CPU features that kernels are generated for, or CUDA. One whose name extends another's
 * runs that one's kernels where it has none of its own. */
typedef enum wick_target {
    WICK_TARGET_BEST = 0, /* in options: no cap */
    WICK_TARGET_PORTABLE = 1,
    WICK_TARGET_AVX2 = 2,   /* with FMA and F16C */
    WICK_TARGET_AVX512 = 3, /* F, BW, DQ and VL */
    WICK_TARGET_AVX512_VNNI = 4,
    WICK_TARGET_NEON = 5,
    WICK_TARGET_NEON_DOT = 6,
    WICK_TARGET_CUDA = 7,
    WICK_TARGET_AVX2_VNNI = 8,   /* AVX-VNNI */
    WICK_TARGET_AVX512_BF16 = 9, /* with VNNI */
    WICK_TARGET_NEON_I8MM = 10,  /* with the dot product */
    WICK_TARGET_NEON_BF16 = 11   /* with both of those */
} wick_target;

/* Such as "avx2", or null if `target` is not a target. */
WICK_API const char *wick_target_name(wick_target target);
WICK_API wick_status wick_target_parse(const char *name, wick_target *target);

/* Whether this build has the target and this machine can run it, whatever WICK_TARGET says. */
WICK_API bool wick_target_available(wick_target target);

typedef void wick_task(void *argument, size_t index);

/* The caller's own threads. `parallel_for` calls task(argument, i) once for each i below `count`,
 * in any order and on any threads, and returns when all have returned. Tasks never wait for each
 * other, and `count` is at most the context's thread count. */
typedef struct wick_executor {
    void (*parallel_for)(void *state, size_t count, wick_task *task, void *argument);
    void *state;
} wick_executor;

/* The caller's own host memory. `allocate` returns null when it fails. */
typedef struct wick_allocator {
    void *(*allocate)(void *state, size_t bytes, size_t alignment);
    void (*release)(void *state, void *memory, size_t bytes);
    void *state;
} wick_allocator;

/* Whose code multiplies matrices of floats in matmul and linear. By default it is Wick's, but large
 * products on CUDA go to cuBLAS if that can be loaded. A library is loaded on first use. */
typedef enum wick_provider {
    WICK_PROVIDER_DEFAULT = 0,  /* in options: WICK_MATMUL, "wick", "openblas" or "cublas" */
    WICK_PROVIDER_WICK = 1,     /* on every device */
    WICK_PROVIDER_OPENBLAS = 2, /* on the CPU; from the path WICK_OPENBLAS if that is set */
    WICK_PROVIDER_CUBLAS = 3    /* on CUDA, at any size; from WICK_CUBLAS if that is set */
} wick_provider;

/* In every struct that starts with `size`, set that to the struct's sizeof. Any other field left
 * zero has its default. Later versions only add fields at the end. */
typedef struct wick_context_options {
    size_t size;
    wick_target target;       /* use only its CPU features; WICK_TARGET may remove more */
    int threads;              /* default: WICK_THREADS, or else the CPUs this process may use */
    wick_executor executor;   /* default: a pool of the context's own, started when first needed */
    wick_allocator allocator; /* default: the C library's */
    void *stream;             /* the CUstream that CUDA work is queued on; default: stream 0 */
    wick_provider matmul;
    const char *nominal_gpu; /* such as "sm_80": CUDA plans are for that, and cannot be run */
    bool checks_data; /* a CUDA call whose data can be at fault waits, and reports that itself */
} wick_context_options;

/* In C, a pointer to such a struct: WICK_OPTIONS(wick_context_options, .threads = 2). */
#define WICK_OPTIONS(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})

/* A context never changes, and threads may share it. Wherever a function takes one, null means the
 * process's default context. */
typedef struct wick_context wick_context;

/* `options` may be null. */
WICK_API wick_status wick_context_create(const wick_context_options *options,
                                         wick_context **context);

/* Destroy a context's plans first. Null is ignored. */
WICK_API void wick_context_destroy(wick_context *context);

typedef struct wick_context_info {
    size_t size;
    wick_target target; /* the CPU target in use */
    int threads;
    wick_provider matmul; /* WICK_PROVIDER_WICK if none was chosen */
} wick_context_info;

WICK_API wick_status wick_context_describe(wick_context *context, wick_context_info *info);

#ifdef __cplusplus
}
#endif
#endif
