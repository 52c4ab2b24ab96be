/* The rules on shapes that all ops share: naming an axis, and broadcasting. */
#ifndef WICK_SRC_SHAPES_H
#define WICK_SRC_SHAPES_H

#include "request.h"

/* Makes a negative axis count from the last of `rank`, or refuses one that is out of range. That is
 * x's rank, unless a scalar counts as a row of one. Messages call the tensor `name`. */
wick_status wick_resolve_axis(const char *who, const char *name, const wick_tensor *x, int rank,
                              int64_t given, int *axis);

/* An axis counted from the last, which is 1. One that x lacks has size 1. */
static inline int64_t wick_size_from_end(const wick_tensor *x, int back) {
    return back <= x->rank ? x->shape[x->rank - back] : 1;
}

/* Its stride in bytes, which is 0 if x repeats along it. That of an empty tensor may wrap. */
static inline ptrdiff_t wick_stride_from_end(const wick_tensor *x, int back) {
    if (wick_size_from_end(x, back) == 1)
        return 0;
    return (ptrdiff_t)((uint64_t)x->strides[x->rank - back] * wick_dtype_bytes[x->dtype]);
}

static inline bool wick_have_one_shape(const wick_tensor *a, const wick_tensor *b) {
    bool is_same = a->rank == b->rank;
    for (int axis = 0; is_same && axis < a->rank; axis++)
        is_same = a->shape[axis] == b->shape[axis];
    return is_same;
}

/* Whether some sizes repeat to fill a shape, by NumPy's rules. */
static inline bool wick_broadcasts(int own_rank, const int64_t *own, int rank,
                                   const int64_t *shape) {
    bool fits = own_rank <= rank;
    while (fits && own_rank-- > 0)
        fits = own[own_rank] == shape[--rank] || own[own_rank] == 1;
    return fits;
}

/* Refuses a tensor that doesn't. `whose` introduces the shape, as "the result's" would. */
wick_status wick_check_broadcast(const char *who, const char *name, const wick_tensor *x,
                                 const char *whose, int rank, const int64_t *shape);

/* Gives `common` the rank and shape that the operands from `first` to before `end` broadcast to.
 * Their last `own` axes take no part, and the sizes of those are left to the caller. */
wick_status wick_broadcast_operands(const wick_request *request, int first, int end, int own,
                                    wick_tensor *common);

/* Fails with two operands' names and shapes, then a comma and the problem. */
wick_status wick_refuse_shapes(const wick_request *request, int one, int other,
                               const char *problem);

#endif
