/* cp.async. A copy lands only when its thread waits for it, and until then nothing may touch its
 * destination. */
#include <stdlib.h>
#include <string.h>

#include "driver.h"

typedef struct copy {
    u32 to, bytes;
    const void *from;
    u32 source_bytes; /* the rest are zeros */
    u64 group;
} copy;

typedef struct queue {
    copy *copies; /* oldest first */
    size_t count, capacity;
    u64 committed; /* groups, and so the number of the one that is open */
} queue;

static queue queues[MOST_THREADS];

void forget_copies(u32 thread) {
    queues[thread].count = 0;
}

void start_copy(u32 to, u64 from, u32 bytes, u32 source_bytes, u32 least_bytes, u32 site) {
    if (bytes < least_bytes || bytes > 16 || bytes & (bytes - 1) || source_bytes > bytes)
        fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "cp.async of %u bytes to %u", source_bytes, bytes);
    const void *source = source_bytes ? reach_source(from, bytes, source_bytes, site) : NULL;
    reach(SPACE_shared, to, bytes, START_COPY, site + 1);
    queue *own = &queues[now().thread];
    if (own->count == own->capacity) {
        own->capacity = 2 * own->capacity + 16;
        own->copies = must_have(realloc(own->copies, own->capacity * sizeof(copy)));
    }
    own->copies[own->count++] = (copy){to, bytes, source, source_bytes, own->committed};
}

void commit_copies(void) {
    queues[now().thread].committed++;
}

static void land(const copy *due) {
    char *to = reach_shared(due->to, due->bytes, END_COPY);
    memset(to, 0, due->bytes);
    if (due->from)
        memcpy(to, due->from, due->source_bytes);
}

void await_copies(u32 groups_left) {
    queue *own = &queues[now().thread];
    size_t kept = 0;
    for (size_t i = 0; i < own->count; i++) {
        if (own->copies[i].group + groups_left < own->committed)
            land(&own->copies[i]);
        else
            own->copies[kept++] = own->copies[i];
    }
    own->count = kept;
}
