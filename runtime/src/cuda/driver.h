/* The CUDA driver, loaded at first use, and the GPUs that it shows. */
#ifndef WICK_SRC_CUDA_DRIVER_H
#define WICK_SRC_CUDA_DRIVER_H

#include <wick/failure.h>

enum {
    WICK_MAX_GPUS = 64
};

/* driver.c */

/* Each function returns a CUresult, where 0 is success. Handles are opaque pointers. */
typedef struct wick_driver_functions {
    int version; /* such as 12040 for CUDA 12.4 */
    int (*device)(int *device, int index);
    int (*device_name)(char *name, int capacity, int device);
    int (*attribute)(int *value, int attribute, int device);
    int (*retain_primary)(void **context, int device);
    int (*primary_state)(int device, unsigned *flags, int *is_active);
    int (*context_id)(void *context, unsigned long long *id);
    int (*current)(void **context);
    int (*push)(void *context);
    int (*pop)(void **context);
    int (*synchronize_context)(void);
    int (*allocate)(uint64_t *address, size_t bytes);
    int (*release)(uint64_t address);
    int (*create_pool)(void **pool, const void *properties);
    int (*set_pool_attribute)(void *pool, int attribute, void *value);
    int (*allocate_queued)(uint64_t *address, size_t bytes, void *pool, void *stream);
    int (*release_queued)(uint64_t address, void *stream);
    int (*fill_words)(uint64_t to, unsigned word, size_t count, void *stream);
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

/* Whether there is a driver and a device. */
bool wick_cuda_available(void);

/* Messages start with `who`. */
wick_status wick_gpu_count(const char *who, int *count);
wick_status wick_driver_status(const char *who, const char *action, int result);

/* gpu.c */

/* A GPU for one life of its primary context. These never change and are never freed. A reset of the
 * device brings a new one, so keep any handle under the address of the one that it was made in. */
typedef struct wick_gpu {
    const char *name;
    int architecture, multiprocessors;
    int shared_bytes; /* the most that a block may have */
    int index, device;
    void *primary; /* its primary context, which is retained for good; null if it is nominal */
    unsigned long long context_id;
    void *pool;        /* Wick's own; null if the device has no pools */
    void *side_stream; /* for brief work that must stay out of the caller's streams and graphs */
} wick_gpu;

/* A typical card of an architecture such as "sm_80", to plan for when there is none. */
wick_status wick_gpu_nominal(const char *architecture, const wick_gpu **gpu);

wick_status wick_gpu_open(const char *who, int index, const wick_gpu **gpu);

/* What wick_gpu_open last gave, or null; and whether no reset has ended it since. */
const wick_gpu *wick_gpu_latest(int index);
bool wick_gpu_is_alive(const wick_gpu *gpu);

/* The time for which a GPU's primary context is current on this thread. Meanwhile the thread's
 * capture mode is relaxed, so that loading or allocating spoils no graph that is being captured. */
typedef struct wick_visit {
    const char *who;
    const wick_gpu *gpu;
    bool has_pushed;
    int capture_mode; /* the caller's */
} wick_visit;

wick_status wick_gpu_enter(const char *who, int index, wick_visit *visit);

/* Restores the caller's context, and turns the result of `action` into a status. */
wick_status wick_gpu_leave(const wick_visit *visit, const char *action, int result);

/* The same after a step that may have failed, whose status and message then stand. */
static inline wick_status wick_gpu_leave_after(const wick_visit *visit, wick_status status,
                                               const char *action, int result) {
    const wick_status left = wick_gpu_leave(visit, action, status == WICK_OK ? result : 0);
    return left == WICK_OK ? status : left;
}

/* The rest are for use during a visit. */

bool wick_is_captured(void *stream);

/* Memory for the work that is queued on a stream between these two. They return a CUresult. */
int wick_gpu_borrow(const wick_gpu *gpu, void *stream, size_t bytes, uint64_t *address);
int wick_gpu_give_back(const wick_gpu *gpu, void *stream, uint64_t address);

#endif
