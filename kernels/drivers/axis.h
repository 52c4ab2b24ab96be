/* An axis as a parameter gives it. */
#ifndef WICK_DRIVERS_AXIS_H
#define WICK_DRIVERS_AXIS_H

#include <inttypes.h>

#include "engine.h"

/* Makes it count from the first of `rank` axes. */
static inline wick_status wick_resolve_axis(const wick_request *request, int64_t given, int rank,
                                            int *axis) {
    if (given < -rank || given >= rank)
        return wick_fail(
            WICK_ERROR_SHAPE, "%s: axis %" PRId64 " is out of range for %s, of rank %d",
            request->op->name, given, request->op->operand_names[0], request->operands[0]->rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return WICK_OK;
}

#endif
