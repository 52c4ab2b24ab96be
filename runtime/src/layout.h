/* A layout: the operands of a call over one shared shape, with as few axes as will do. */
#ifndef WICK_SRC_LAYOUT_H
#define WICK_SRC_LAYOUT_H

#include "request.h"

/* How one operand lies in memory. Everything is in bytes, from its data pointer. */
typedef struct wick_placement {
    ptrdiff_t size;      /* of an element */
    ptrdiff_t origin;    /* of the element where the walk starts */
    ptrdiff_t low, high; /* the lowest byte, and the one after the highest */
    ptrdiff_t strides[WICK_MAX_RANK];
} wick_placement;

/* Axis 0 is the innermost. There is at least one, and if there is only one, axis 1 has size 1. */
typedef struct wick_layout {
    int rank, count;
    ptrdiff_t elements;
    ptrdiff_t shape[WICK_MAX_RANK];
    wick_placement operands[WICK_MAX_OPERANDS];
} wick_layout;

/* The shape that a request's inputs, from `first` on, broadcast to together. */
wick_status wick_broadcast_inputs(const wick_request *request, int first, int *rank,
                                  int64_t *shape);

bool wick_broadcasts(const wick_tensor *x, int rank, const int64_t *shape);

/* Refuses any of a backward op's gradients, with a bit in `which`, that doesn't broadcast to a
 * shape. */
wick_status wick_check_gradients(const wick_request *request, int rank, const int64_t *shape,
                                 uint32_t which);

/* The shape of a request's outputs, after checking that its inputs broadcast to it. If the outputs
 * are null it is the shape that the inputs broadcast to together. */
wick_status wick_broadcast_shape(const wick_request *request, int *rank, int64_t *shape);

/* Lays out a request that passed that check. Axes of size 1 are dropped; the rest are turned and
 * sorted so that the first output is walked upwards, and merged wherever every operand allows. */
void wick_lay_out(const wick_request *request, wick_layout *layout);

/* Moves an axis to an earlier place. */
void wick_promote_axis(wick_layout *layout, int axis, int place);

/* Refuses an output that has two elements in one place. */
wick_status wick_check_outputs(const wick_request *request, const wick_layout *layout);

/* Refuses data pointers that are null or misaligned, or that make an output overlap an operand. */
wick_status wick_check_data(const wick_op *op, const wick_layout *layout, void *const *data);

/* An operand's range of addresses. Returns whether its pointer is set, aligned and doesn't wrap. */
static inline bool wick_locate(const wick_placement *placed, const void *data, uintptr_t *low,
                               uintptr_t *high) {
    const uintptr_t address = (uintptr_t)data;
    *low = address + (uintptr_t)placed->low;
    *high = address + (uintptr_t)placed->high;
    return address && !(address & ((uintptr_t)placed->size - 1)) && *low < *high;
}

static inline ptrdiff_t wick_magnitude(ptrdiff_t x) {
    return x < 0 ? -x : x;
}

#endif
