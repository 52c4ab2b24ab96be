/* Opening a GPU, entering its primary context, and borrowing its memory. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

/* From cuda.h. */
enum {
    RESULT_CAPTURE_IMPLICIT = 906,
    ATTRIBUTE_MULTIPROCESSORS = 16,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    ATTRIBUTE_SHARED_BYTES = 97,
    ATTRIBUTE_HAS_POOLS = 115,
    ALLOCATION_PINNED = 1,
    LOCATION_DEVICE = 1,
    POOL_RELEASE_THRESHOLD = 4,
    STREAM_NON_BLOCKING = 1,
    CAPTURE_RELAXED = 2
};

typedef struct pool_properties {
    int allocation, handles, location, device;
    uint64_t zeros[9];
} pool_properties;

/* Each leads to those from before a reset, which kernels and records still name. */
typedef struct opened {
    wick_gpu gpu;
    const struct opened *earlier;
    char name[128];
} opened;

static const opened *_Atomic latest[WICK_MAX_GPUS];

#define NOMINAL(number, count, kilobytes)                                                          \
    { "sm_" #number, number, count, .shared_bytes = (kilobytes) << 10 }

wick_status wick_gpu_nominal(const char *architecture, const wick_gpu **gpu) {
    /* A T4, an A100, an A10, an L40S, an H100, a B200 and an RTX 5090. */
    static const wick_gpu cards[] = {
        NOMINAL(75, 40, 64),   NOMINAL(80, 108, 163),  NOMINAL(86, 72, 99),  NOMINAL(89, 142, 99),
        NOMINAL(90, 132, 227), NOMINAL(100, 148, 227), NOMINAL(120, 170, 99)};
    char known[128];
    wick_text text = {known, sizeof known, 0};
    for (*gpu = cards; *gpu < cards + sizeof cards / sizeof *cards; ++*gpu) {
        if (strcmp(architecture, (*gpu)->name) == 0)
            return WICK_OK;
        wick_append(&text, " %s", (*gpu)->name);
    }
    return wick_fail(WICK_ERROR_ARGUMENT, "there is no nominal GPU '%s'; there are%s", architecture,
                     known);
}

static int begin_visit(wick_visit *visit) {
    void *current = NULL;
    /* Retaining a primary context doesn't make it current, and the caller may be in another. */
    int result = wick_driver.current(&current);
    visit->has_pushed = current != visit->gpu->primary;
    if (result == 0 && visit->has_pushed)
        result = wick_driver.push(visit->gpu->primary);
    visit->capture_mode = CAPTURE_RELAXED;
    if (result == 0)
        wick_driver.swap_capture_mode(&visit->capture_mode);
    return result;
}

static int describe(opened *made, int *has_pools) {
    wick_gpu *gpu = &made->gpu;
    int major = 0, minor = 0, result = wick_driver.device(&gpu->device, gpu->index);
    const struct {
        int attribute, *value;
    } facts[] = {{ATTRIBUTE_MAJOR, &major},
                 {ATTRIBUTE_MINOR, &minor},
                 {ATTRIBUTE_MULTIPROCESSORS, &gpu->multiprocessors},
                 {ATTRIBUTE_SHARED_BYTES, &gpu->shared_bytes},
                 {ATTRIBUTE_HAS_POOLS, has_pools}};
    for (size_t i = 0; result == 0 && i < sizeof facts / sizeof *facts; i++)
        result = wick_driver.attribute(facts[i].value, facts[i].attribute, gpu->device);
    gpu->architecture = 10 * major + minor;
    return result ? result : wick_driver.device_name(made->name, sizeof made->name, gpu->device);
}

/* At the default threshold of 0, a pool gives all its memory back whenever anything waits. */
static void *make_pool(int device) {
    const pool_properties properties = {ALLOCATION_PINNED, .location = LOCATION_DEVICE,
                                        .device = device};
    void *pool;
    if (wick_driver.create_pool(&pool, &properties) != 0)
        return NULL;
    wick_driver.set_pool_attribute(pool, POOL_RELEASE_THRESHOLD, &(uint64_t){UINT64_MAX});
    return pool;
}

static wick_status set_up(const char *who, opened *made) {
    wick_gpu *gpu = &made->gpu;
    wick_visit visit = {.who = who, .gpu = gpu};
    int has_pools = 0, result = describe(made, &has_pools);
    result = result ? result : wick_driver.retain_primary(&gpu->primary, gpu->device);
    result = result ? result : wick_driver.context_id(gpu->primary, &gpu->context_id);
    WICK_TRY(wick_driver_status(who, "opening the GPU", result ? result : begin_visit(&visit)));
    result = wick_driver.create_stream(&gpu->side_stream, STREAM_NON_BLOCKING);
    gpu->pool = result == 0 && has_pools ? make_pool(gpu->device) : NULL;
    return wick_gpu_leave(&visit, "opening the GPU", result);
}

static wick_status open_anew(const char *who, int index) {
    opened *made = malloc(sizeof *made);
    if (!made)
        return wick_fail(WICK_ERROR_MEMORY, "%s: out of memory, opening the GPU", who);
    *made = (opened){{.name = made->name, .index = index}, .earlier = latest[index]};
    const wick_status status = set_up(who, made);
    if (status == WICK_OK)
        latest[index] = made;
    else
        free(made);
    return status;
}

/* A primary context keeps its handle through a reset. It has no id until it is active again. */
bool wick_gpu_is_alive(const wick_gpu *gpu) {
    unsigned flags;
    int is_active = 0;
    unsigned long long id;
    return gpu && wick_driver.primary_state(gpu->device, &flags, &is_active) == 0 && is_active &&
           wick_driver.context_id(gpu->primary, &id) == 0 && id == gpu->context_id;
}

wick_status wick_gpu_open(const char *who, int index, const wick_gpu **gpu) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int count;
    WICK_TRY(wick_gpu_count(who, &count));
    if (index < 0 || index >= count)
        return wick_fail(WICK_ERROR_DEVICE, "%s: there is no device cuda:%d; the last is cuda:%d",
                         who, index, count - 1);
    if (!wick_gpu_is_alive(wick_gpu_latest(index))) {
        pthread_mutex_lock(&mutex);
        const wick_status status =
            wick_gpu_is_alive(wick_gpu_latest(index)) ? WICK_OK : open_anew(who, index);
        pthread_mutex_unlock(&mutex);
        WICK_TRY(status);
    }
    *gpu = wick_gpu_latest(index);
    return WICK_OK;
}

const wick_gpu *wick_gpu_latest(int index) {
    return (const wick_gpu *)latest[index];
}

wick_status wick_gpu_enter(const char *who, int index, wick_visit *visit) {
    visit->who = who;
    WICK_TRY(wick_gpu_open(who, index, &visit->gpu));
    return wick_driver_status(who, "entering the GPU's context", begin_visit(visit));
}

wick_status wick_gpu_leave(const wick_visit *visit, const char *action, int result) {
    void *popped;
    wick_driver.swap_capture_mode(&(int){visit->capture_mode});
    const int pop_result = visit->has_pushed ? wick_driver.pop(&popped) : 0;
    return wick_driver_status(visit->who, action, result ? result : pop_result);
}

/* The default stream takes turns with blocking ones, and so counts as captured with them. */
bool wick_is_captured(void *stream) {
    int status = 0;
    const int result = wick_driver.is_capturing(stream, &status);
    return result == 0 ? status != 0 : result == RESULT_CAPTURE_IMPLICIT;
}

int wick_gpu_borrow(const wick_gpu *gpu, void *stream, size_t bytes, uint64_t *address) {
    return gpu->pool ? wick_driver.allocate_queued(address, bytes, gpu->pool, stream)
                     : wick_driver.allocate(address, bytes);
}

int wick_gpu_give_back(const wick_gpu *gpu, void *stream, uint64_t address) {
    if (gpu->pool)
        return wick_driver.release_queued(address, stream);
    if (wick_is_captured(stream)) /* the graph may be launched at any time to come */
        return 0;
    const int result = wick_driver.synchronize(stream), released = wick_driver.release(address);
    return result ? result : released;
}
