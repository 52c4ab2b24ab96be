/* The memory behind tensors, here and on the machine under test. */
#include <sys/mman.h>

#include "families/rig/rig.h"

enum {
    MOST_BUFFERS = 1 << 16,
    MOST_SLOTS = 1 << 10
};

static buffer buffers[MOST_BUFFERS];
static size_t count;

static struct slot {
    char *address;
    size_t capacity;
} slots[MOST_SLOTS];

buffer new_buffer(size_t pieces, size_t piece_bytes, size_t pitch) {
    check(count < MOST_BUFFERS, "too many buffers: FOR_CASES would free them");
    buffer made = {NULL, pieces, piece_bytes, pitch, one_in(dice, 2)};
    /* The spare byte keeps the address just past one buffer out of any other. */
    made.start = pieces == 1 ? allocate_zeros(piece_bytes + 1, 1)
                             : mmap(NULL, span_of(&made) + 1, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    check(made.start != MAP_FAILED, "cannot map %zu bytes", span_of(&made));
    return buffers[count++] = made;
}

void *scratch(size_t elements, size_t size) {
    return new_buffer(1, elements * size, 0).start;
}

size_t buffer_count(void) {
    return count;
}

void free_buffers(size_t kept) {
    while (count > kept) {
        const buffer *last = &buffers[--count];
        if (last->pieces == 1)
            free(last->start);
        else
            munmap(last->start, span_of(last) + 1);
    }
}

buffer buffer_at(const void *address) {
    size_t i = count;
    while (i > 0 && (uintptr_t)address - (uintptr_t)buffers[i - 1].start > span_of(&buffers[i - 1]))
        i--;
    check(i > 0, "a tensor's memory is not the rig's, or its case has ended");
    return buffers[i - 1];
}

static void release_slot(struct slot *held) {
    if (held->address)
        tested.release(held->address, held->capacity);
    *held = (struct slot){0};
}

char *place(size_t slot, size_t bytes, bool at_end) {
    check(slot < MOST_SLOTS, "a call has too many buffers");
    struct slot *held = &slots[slot];
    if (!held->address || held->capacity < bytes || held->capacity - bytes > UINT32_MAX) {
        release_slot(held);
        const size_t room = bytes > UINT32_MAX ? bytes : bytes + bytes / 2;
        held->capacity = (room / MACHINE_GRAIN + 1) * MACHINE_GRAIN;
        held->address = tested.allocate(held->capacity);
    }
    return held->address + (at_end ? held->capacity - bytes : 0);
}

void release_slots(void) {
    for (size_t i = 0; i < MOST_SLOTS; i++)
        release_slot(&slots[i]);
}

/* Half of it is all ones, which is NaN in every float dtype. */
void fill_junk(void *memory, size_t bytes) {
    random_state random = {random_bits(dice)};
    for (size_t done = 0; done < bytes; done += sizeof(uint64_t)) {
        const uint64_t bits = random_bits(&random), junk = bits & 1 ? UINT64_MAX : bits;
        memcpy((char *)memory + done, &junk,
               bytes - done < sizeof junk ? bytes - done : sizeof junk);
    }
}
