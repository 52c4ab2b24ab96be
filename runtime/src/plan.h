/* The inside of a plan. A one-shot call is a plan on the stack. */
#ifndef WICK_SRC_PLAN_H
#define WICK_SRC_PLAN_H

#include <wick/plan.h>

#include "context.h"
#include "layout.h"
#include "map/map.h"

struct wick_plan {
    wick_context *context;
    const wick_op *op;
    const wick_signature *signature;
    wick_device device;
    wick_word params[WICK_MAX_PARAMS];
    wick_schedule schedule; /* on the CPU */
    wick_layout layout;
};

/* Checks a request, all but its data pointers, and plans it. */
wick_status wick_plan_request(wick_context *context, const wick_request *request, wick_plan *plan);

/* Checks the data pointers, inputs then outputs, and runs. */
wick_status wick_plan_execute(const wick_plan *plan, void *const *data);

#endif
