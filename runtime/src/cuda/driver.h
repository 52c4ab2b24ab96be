/* The CUDA driver, loaded at first use, and the GPUs that it shows. */
#ifndef WICK_SRC_CUDA_DRIVER_H
#define WICK_SRC_CUDA_DRIVER_H

#include <wick/failure.h>

enum {
    WICK_MAX_GPUS = 64
};

/* Each function returns a CUresult, where 0 is success. Handles are opaque pointers. */
typedef struct wick_driver_functions {
    int version; /* such as 12040 for CUDA 12.4 */
    int (*allocate)(uint64_t *address, size_t bytes);
    int (*release)(uint64_t address);
    int (*allocate_queued)(uint64_t *address, size_t bytes, void *stream);
    int (*release_queued)(uint64_t address, void *stream);
    int (*upload)(uint64_t to, const void *from, size_t bytes, void *stream);
    int (*download)(void *to, uint64_t from, size_t bytes, void *stream);
    int (*copy)(uint64_t to, uint64_t from, size_t bytes, void *stream);
    int (*copy_peer)(uint64_t to, void *to_context, uint64_t from, void *from_context, size_t bytes,
                     void *stream);
    int (*synchronize)(void *stream);
    int (*load_module)(void **module, const void *image);
    int (*unload_module)(void *module);
    int (*find_function)(void **function, void *module, const char *name);
    int (*get_function_attribute)(int *value, int attribute, void *function);
    int (*set_function_attribute)(void *function, int attribute, int value);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **arguments, void **extra);
    int (*create_stream)(void **stream, unsigned flags);
    int (*is_capturing)(void *stream, int *status);
    int (*swap_capture_mode)(int *mode);
    int (*create_event)(void **event, unsigned flags);
    int (*record_event)(void *event, void *stream);
    int (*query_event)(void *event);
    int (*wait_for_event)(void *event);
    int (*time_between)(float *milliseconds, void *start, void *end);
} wick_driver_functions;

/* Valid once any function below has succeeded. */
extern wick_driver_functions wick_driver;

typedef struct wick_gpu {
    char name[128];
    int architecture, multiprocessors;
    int shared_bytes; /* the most that a block may have */
    int index;
    void *primary; /* its primary context, which is retained for good; null if it is nominal */
} wick_gpu;

/* Whether there is a driver and a device. */
bool wick_cuda_available(void);

/* A typical card of an architecture such as "sm_80", to plan for when there is none. */
wick_status wick_gpu_nominal(const char *architecture, const wick_gpu **gpu);

/* Messages start with `who`. */
wick_status wick_gpu_count(const char *who, int *count);
wick_status wick_gpu_open(const char *who, int index, const wick_gpu **gpu);

/* The time for which a GPU's primary context is current on this thread. */
typedef struct wick_visit {
    const char *who;
    const wick_gpu *gpu;
    bool has_pushed;
} wick_visit;

wick_status wick_gpu_enter(const char *who, int index, wick_visit *visit);

/* Restores the caller's context, and turns the result of `action` into a status. */
wick_status wick_gpu_leave(const wick_visit *visit, const char *action, int result);

wick_status wick_driver_status(const char *who, const char *action, int result);

#endif
