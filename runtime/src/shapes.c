/* Naming an axis, and broadcasting. */
#include "shapes.h"

#include <inttypes.h>

wick_status wick_resolve_axis(const char *who, const char *name, const wick_tensor *x, int rank,
                              int64_t given, int *axis) {
    if (given < -rank || given >= rank)
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: axis %" PRId64 " is out of range for %s, of shape %s", who, given,
                         name, wick_format_shape(x->rank, x->shape).text);
    *axis = (int)(given < 0 ? given + rank : given);
    return WICK_OK;
}

wick_status wick_check_broadcast(const char *who, const char *name, const wick_tensor *x,
                                 const char *whose, int rank, const int64_t *shape) {
    if (wick_broadcasts(x->rank, x->shape, rank, shape))
        return WICK_OK;
    return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s, which does not broadcast to %s %s",
                     who, name, wick_format_shape(x->rank, x->shape).text, whose,
                     wick_format_shape(rank, shape).text);
}

wick_status wick_refuse_shapes(const wick_request *request, int one, int other,
                               const char *problem) {
    const wick_tensor *a = request->operands[one], *b = request->operands[other];
    const char *const *names = request->op->operand_names;
    return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s and %s has shape %s, %s",
                     request->op->name, names[one], wick_format_shape(a->rank, a->shape).text,
                     names[other], wick_format_shape(b->rank, b->shape).text, problem);
}

wick_status wick_broadcast_operands(const wick_request *request, int first, int end, int own,
                                    wick_tensor *common) {
    common->rank = 0;
    for (int i = first; i < end; i++)
        common->rank = (int)wick_greater(common->rank, request->operands[i]->rank);
    for (int back = own + 1; back <= common->rank; back++) {
        int64_t shared = 1;
        for (int i = first, setter = 0; i < end; i++) {
            const int64_t size = wick_size_from_end(request->operands[i], back);
            if (size != 1 && shared != 1 && size != shared)
                return wick_refuse_shapes(request, setter, i,
                                          own > 0 ? "but their batch axes must broadcast together"
                                                  : "which do not broadcast together");
            if (size != 1)
                shared = size, setter = i;
        }
        common->shape[common->rank - back] = shared;
    }
    return WICK_OK;
}
