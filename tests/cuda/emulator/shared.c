/* A block's shared memory. It remembers who touched each byte, so that a missing barrier is a fault
 * whichever order the threads ran in, and whether or not the result happened to be right. */
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum {
    CHUNK = 16 /* the widest access */
};

typedef struct history {
    moment write;
    moment read;
    moment rival_read; /* an earlier one that no barrier separates from `read` */
    action written_by;
} history;

/* A chunk has one history for each `grain` bytes, and is split only when a narrower access comes.
 */
typedef struct array {
    size_t alignment, bytes, chunks;
    char *data;
    u8 *grains;
    history *histories; /* those of each chunk's first byte, then of its second, and so on */
} array;

static array *arrays;
static size_t array_count, dynamic_array;

void open_shared(const launch *grid) {
    const variable *variables = grid->kernel->shared;
    for (array_count = 0; variables[array_count].alignment;)
        array_count++;
    arrays = must_have(calloc(array_count + 1, sizeof *arrays));
    for (size_t i = 0; i < array_count; i++) {
        size_t bytes = variables[i].dynamic ? grid->dynamic_bytes : variables[i].bytes;
        dynamic_array = variables[i].dynamic ? i : dynamic_array;
        size_t chunks = bytes / CHUNK + 2;
        arrays[i] = (array){variables[i].alignment,
                            bytes,
                            chunks,
                            must_have(malloc(bytes + 1)),
                            must_have(malloc(chunks)),
                            must_have(malloc(chunks * CHUNK * sizeof(history)))};
    }
}

void clear_shared(void) {
    for (const array *each = arrays; each < arrays + array_count; each++) {
        memset(each->data, JUNK, each->bytes);
        memset(each->grains, CHUNK, each->chunks);
        memset(each->histories, 0, each->chunks * sizeof(history));
    }
}

void close_shared(void) {
    for (size_t i = 0; i < array_count; i++) {
        free(arrays[i].data);
        free(arrays[i].grains);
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

static void record(history *past, moment here, action what) {
    if (past->written_by == START_COPY && what != END_COPY)
        fault(CUDA_ERROR_LAUNCH_FAILED,
              "thread %u has not waited for its cp.async to the same "
              "shared memory",
              past->write.thread);
    if (what != ATOMIC || past->written_by != ATOMIC)
        require_barrier(past->write, here, past->written_by == END_COPY ? "copied to" : "wrote");
    if (what == READ || what == READ_MATRIX) {
        /* Of two rivals keep another warp's, which a warp barrier does not settle. */
        if (unordered(past->read, here) && !other_warp_in_phase(past->rival_read, here))
            past->rival_read = past->read;
        past->read = here;
        return;
    }
    require_barrier(past->read, here, "read");
    require_barrier(past->rival_read, here, "read");
    past->write = here;
    past->written_by = what;
}

static void record_in_chunk(const array *target, size_t chunk, size_t first, size_t bytes,
                            action what) {
    history *histories = &target->histories[chunk];
    const size_t stride = target->chunks;
    size_t grain = target->grains[chunk];
    for (; grain > bytes; grain /= 2)
        for (size_t i = 0; i < CHUNK; i += grain)
            histories[(i + grain / 2) * stride] = histories[i * stride];
    const moment here = now();
    for (size_t i = first; i < first + bytes; i += grain)
        record(&histories[i * stride], here, what);
    /* Whatever follows a write of the whole chunk follows all that came before it. */
    const bool is_overwritten = bytes == CHUNK && (what == WRITE || what == START_COPY);
    target->grains[chunk] = (u8)(is_overwritten ? CHUNK : grain);
}

/* A variable starts one alignment into its range, so it is no better aligned than it asked to be.
 */
static const array *find_array(u32 address, size_t bytes, size_t *offset) {
    size_t index = (size_t)(address >> SHARED_SHIFT) - 1;
    if (index >= array_count)
        fault(CUDA_ERROR_ILLEGAL_ADDRESS, "%#x is outside shared memory", address);
    const array *target = &arrays[index];
    *offset = address % (1U << SHARED_SHIFT) - target->alignment;
    if (*offset > target->bytes || bytes > target->bytes - *offset)
        fault(CUDA_ERROR_ILLEGAL_ADDRESS, "byte %td is outside a shared array of %zu bytes",
              (ptrdiff_t)*offset, target->bytes);
    return target;
}

u32 dynamic_shared_address(u32 low_bits) {
    return (u32)(dynamic_array + 1) << SHARED_SHIFT | low_bits;
}

void check_shared(u32 address, size_t bytes) {
    size_t offset;
    find_array(address, bytes, &offset);
}

void *reach_shared(u32 address, size_t bytes, action what) {
    size_t offset;
    const array *target = find_array(address, bytes, &offset);
    record_in_chunk(target, (offset + target->alignment % CHUNK) / CHUNK, address % CHUNK, bytes,
                    what);
    return target->data + offset;
}
