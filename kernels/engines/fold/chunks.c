/* Choosing a call's chunks. */
#include "chunks.h"

enum {
    CHUNK_ELEMENTS = 1 << 17,
    GPU_CHUNK_ELEMENTS = 1 << 24,
    FEWEST_PLACES = 16 /* so that they fill vectors, and a sum for each chunk takes little room */
};

static void find_order(const wick_tensor *x, int *order) {
    for (int axis = 0; axis < x->rank; axis++) {
        int place = axis;
        for (; place > 0 && x->strides[order[place - 1]] != 0 &&
               wick_magnitude(x->strides[order[place - 1]]) < wick_magnitude(x->strides[axis]);
             place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
}

void wick_cut_chunks(const wick_plan *plan, const wick_space *space, const wick_tensor *first,
                     wick_chunks *chunks) {
    find_order(first, chunks->order);
    chunks->axis = -1;
    chunks->places = chunks->count = 1;
    const wick_tensor whole = wick_view(NULL, WICK_U8, space->rank, space->shape);
    const int64_t elements = wick_element_count(&whole);
    for (int i = first->rank; i-- > 0 && space->keeps_axes && elements > 0;)
        if (space->shape[chunks->order[i]] > 1 && !(space->folded >> chunks->order[i] & 1))
            chunks->axis = chunks->order[i];
    if (chunks->axis < 0)
        return;
    const int64_t size = space->shape[chunks->axis];
    const int64_t most = plan->device.type == WICK_CUDA ? GPU_CHUNK_ELEMENTS : CHUNK_ELEMENTS;
    chunks->places = wick_lesser(wick_greater(most / (elements / size), FEWEST_PLACES), size);
    chunks->count = wick_pieces(size, chunks->places);
}
