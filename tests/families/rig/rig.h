/* What the rig's files share. Families use family.h. */
#ifndef TESTS_FAMILIES_RIG_RIG_H
#define TESTS_FAMILIES_RIG_RIG_H

#include "families/family.h"

/* Memory of this process. Only its pieces are ever touched, so that it can span gigabytes. */
typedef struct buffer {
    char *start;
    size_t pieces, piece_bytes, pitch;
    bool at_end; /* on the machine, it ends at a guard page rather than starts at one */
} buffer;

/* Zeroed. */
buffer new_buffer(size_t pieces, size_t piece_bytes, size_t pitch);

static inline size_t span_of(const buffer *memory) {
    return (memory->pieces - 1) * memory->pitch + memory->piece_bytes;
}

/* Buffers form a stack. */
size_t buffer_count(void);
void free_buffers(size_t kept);

/* The buffer that holds an address, or that ends at it. */
buffer buffer_at(const void *address);

/* Memory on the machine for a buffer. Each slot reuses one allocation, since making guard pages
 * costs more than most calls. */
char *place(size_t slot, size_t bytes, bool at_end);
void release_slots(void);

void fill_junk(void *memory, size_t bytes);

/* Of the element with a row-major index. */
char *address_of(const wick_tensor *x, int64_t index);

/* Counts towards FAMILY_OPS. */
void note_success(const char *op);

/* Counts towards the rule that a family runs on an extension only if it uses that one's kernels. */
void note_target(wick_target planned);

/* Skips the test if a selective build lacks what a call needed. */
void skip_if_left_out(const outcome *result);

/* Plans a call, which may fail. */
const outcome *try_to_plan(const call *asked);

/* Undoes use_schedule. */
void restore_schedule(void);

/* Prints the latest call of this test, to go with a failure or a crash, and forgets it. */
void finish_calls(bool failed);

#endif
