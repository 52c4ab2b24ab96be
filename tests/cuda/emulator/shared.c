/* A block's shared memory. It remembers who touched each byte, so that a missing barrier is a fault
 * whichever order the threads ran in, and whether or not the result happened to be right. */
#include <stdlib.h>
#include <string.h>

#include "driver.h"

typedef struct history {
    moment write;
    moment read;
    moment rival_read; /* an earlier one that no barrier separates from `read` */
    bool atomic;       /* whether `write` was */
} history;

typedef struct array {
    size_t alignment, bytes;
    char *data;
    history *histories;
} array;

static array *arrays;
static size_t array_count;

void open_shared(const launch *grid) {
    const variable *variables = grid->kernel->shared;
    for (array_count = 0; variables[array_count].alignment;)
        array_count++;
    arrays = must_have(calloc(array_count + 1, sizeof *arrays));
    for (size_t i = 0; i < array_count; i++) {
        size_t bytes = variables[i].dynamic ? grid->dynamic_bytes : variables[i].bytes;
        arrays[i] = (array){variables[i].alignment, bytes, must_have(malloc(bytes + 1)),
                            must_have(calloc(bytes + 1, sizeof(history)))};
    }
}

/* Histories need no clearing: a new block starts in a new phase. */
void clear_shared(void) {
    for (size_t i = 0; i < array_count; i++)
        memset(arrays[i].data, JUNK, arrays[i].bytes);
}

void close_shared(void) {
    for (size_t i = 0; i < array_count; i++) {
        free(arrays[i].data);
        free(arrays[i].histories);
    }
    free(arrays);
}

static bool other_warp_in_phase(moment a, moment b) {
    return a.block_phase == b.block_phase && a.thread / WARP_SIZE != b.thread / WARP_SIZE;
}

static bool unordered(moment a, moment b) {
    return other_warp_in_phase(a, b) ||
           (a.block_phase == b.block_phase && a.warp_phase == b.warp_phase && a.thread != b.thread);
}

static void require_barrier(moment earlier, moment later, const char *deed) {
    if (unordered(earlier, later))
        fault(CUDA_ERROR_LAUNCH_FAILED, "no barrier since thread %u %s the same shared memory",
              earlier.thread, deed);
}

static void record(history *byte, moment here, action what) {
    if (what != ATOMIC || !byte->atomic)
        require_barrier(byte->write, here, "wrote");
    if (what == READ) {
        /* Of two rivals keep another warp's, which a warp barrier does not settle. */
        if (unordered(byte->read, here) && !other_warp_in_phase(byte->rival_read, here))
            byte->rival_read = byte->read;
        byte->read = here;
        return;
    }
    require_barrier(byte->read, here, "read");
    require_barrier(byte->rival_read, here, "read");
    byte->write = here;
    byte->atomic = what == ATOMIC;
}

/* A variable starts one alignment into its range, so it is no better aligned than it asked to be.
 */
void *reach_shared(u32 address, size_t bytes, action what) {
    size_t index = (size_t)(address >> SHARED_SHIFT) - 1;
    if (index >= array_count)
        fault(CUDA_ERROR_ILLEGAL_ADDRESS, "%#x is outside shared memory", address);
    const array *target = &arrays[index];
    size_t offset = address % (1U << SHARED_SHIFT) - target->alignment;
    if (offset > target->bytes || bytes > target->bytes - offset)
        fault(CUDA_ERROR_ILLEGAL_ADDRESS, "byte %td is outside a shared array of %zu bytes",
              (ptrdiff_t)offset, target->bytes);
    moment here = now();
    for (size_t i = 0; i < bytes; i++)
        record(&target->histories[offset + i], here, what);
    return target->data + offset;
}
