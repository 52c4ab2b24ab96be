/* Seeded shapes, and ways to lay them out in memory. */
#include "support/shapes.h"

#include <stdlib.h>

arrangement row_major(void) {
    arrangement how = {.alignment = 1};
    for (int axis = 0; axis < WICK_MAX_RANK; axis++) {
        how.order[axis] = axis;
        how.steps[axis] = 1;
    }
    return how;
}

arrangement aligned_rows(void) {
    arrangement how = row_major();
    how.alignment = 16;
    return how;
}

/* Units, short rows, the edges of vectors and tiles, or anything that fits. */
static int64_t random_size(random_state *random, int64_t room) {
    int64_t size;
    switch (random_below(random, 6)) {
    case 0: size = 1; break;
    case 1:
    case 2: size = 2 + random_below(random, 4); break;
    case 3:
        size = INT64_C(8) << random_below(random, 7);
        size += random_below(random, 3) - 1;
        break;
    case 4: size = 1 + random_below(random, 80); break;
    default: size = 1 + random_below(random, room);
    }
    return size <= room ? size : 1 + random_below(random, room);
}

static void shuffle(random_state *random, int *axes, int rank) {
    for (int i = rank - 1; i > 0; i--) {
        int other = (int)random_below(random, i + 1), axis = axes[i];
        axes[i] = axes[other];
        axes[other] = axis;
    }
}

shape random_shape(random_state *random, int64_t limit) {
    shape made = {0};
    made.rank = (int)(one_in(random, 2) ? random_below(random, WICK_MAX_RANK + 1)
                                        : 2 + random_below(random, 2));
    arrangement turns = row_major();
    shuffle(random, turns.order, made.rank);
    for (int turn = 0; turn < made.rank; turn++) {
        /* Leave room for the axes still to come, or high ranks would be mostly units. */
        int64_t room = limit >> (made.rank - 1 - turn);
        int64_t size = random_size(random, room > 2 ? room : 2);
        made.sizes[turns.order[turn]] = size;
        limit /= size;
    }
    if (made.rank > 0 && one_in(random, 25))
        made.sizes[random_below(random, made.rank)] = 0;
    return made;
}

shape random_part(random_state *random, const shape *full) {
    int dropped = one_in(random, 2) ? (int)random_below(random, full->rank + 1) : 0;
    shape part = {.rank = full->rank - dropped};
    for (int axis = 0; axis < part.rank; axis++)
        part.sizes[axis] = one_in(random, 3) ? 1 : full->sizes[dropped + axis];
    return part;
}

arrangement random_arrangement(random_state *random, int rank, bool may_repeat) {
    arrangement how = row_major();
    if (one_in(random, 2)) {
        how.before = (size_t)random_below(random, 20);
        how.after = (size_t)random_below(random, 20);
    }
    if (one_in(random, 4))
        return how;
    if (one_in(random, 2))
        shuffle(random, how.order, rank);
    for (int axis = 0; axis < rank; axis++) {
        if (one_in(random, 2 * rank + 1))
            how.steps[axis] = 2 + random_below(random, 4);
        if (one_in(random, 5))
            how.steps[axis] = -how.steps[axis];
        if (may_repeat && one_in(random, 10))
            how.steps[axis] = 0;
        if (one_in(random, rank + 1))
            how.gaps[axis] = 1 + random_below(random, 9);
    }
    return how;
}

operand arrange(wick_dtype dtype, const shape *sizes, const arrangement *how) {
    operand side = {.view = {.dtype = dtype, .rank = sizes->rank}, .offset = how->before};
    int64_t pitch = 1, span = 1;
    bool empty = false;
    for (int i = sizes->rank - 1; i >= 0; i--) {
        int axis = how->order[i];
        int64_t size = sizes->sizes[axis], stride = pitch * how->steps[axis];
        side.view.shape[axis] = size;
        side.view.strides[axis] = stride;
        empty |= size == 0;
        if (size == 0 || stride == 0)
            continue;
        span += (size - 1) * llabs(stride);
        if (stride < 0)
            side.offset += (size_t)((size - 1) * -stride);
        pitch = size * llabs(stride) + how->gaps[axis];
        pitch += -pitch & (how->alignment - 1);
    }
    if (empty)
        side.offset = how->before;
    side.length = how->before + (empty ? 0 : (size_t)span) + how->after;
    return side;
}
