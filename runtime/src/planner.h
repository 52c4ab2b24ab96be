/* A planner checks, schedules and runs one kind of op. plan.c does what is common to all kinds. */
#ifndef WICK_SRC_PLANNER_H
#define WICK_SRC_PLANNER_H

#include <wick/plan.h>

#include "request.h"

/* What changes from one run of a plan to the next. */
typedef struct wick_run {
    void *data[WICK_MAX_OPERANDS]; /* inputs, then outputs */
    const void *const *extras;     /* null if the plan's own `extras` hold the pointers */
    char *workspace;               /* starts on a cache line, and is on the plan's device */
    bool only_loads; /* there is no data: wick_cuda_launch loads kernels and queues nothing */
} wick_run;

/* Why a call is off the fastest path: a constant phrase with no quotes in it, or null. It follows
 * the operand's name, unless that is -1. */
typedef struct wick_slowness {
    const char *reason;
    int operand;
} wick_slowness;

/* The reason that most planners can give. */
#define WICK_STRIDED "is strided, so its elements are moved one at a time"

/* The first two get a request whose tensors are valid and on one device, and a plan that has its
 * op, signature, parameters and device. */
struct wick_planner {
    /* Checks the inputs' shapes and the parameters, and gives each output a rank and a shape. The
     * request's outputs may be null, and the plan has no context. */
    wick_status (*infer)(const wick_request *request, const wick_plan *plan, wick_tensor *outputs);

    /* Fills in the rest of the plan. Its operands are there, with the shapes that `infer` gave. The
     * request's lists don't outlive this call. It is skipped if every output is empty. */
    wick_status (*plan)(const wick_request *request, wick_plan *plan);

    /* The pointers have been checked. It must not allocate. */
    wick_status (*run)(const wick_plan *plan, const wick_run *run);

    /* Adds whole lines about what the plan does, and why. */
    void (*explain)(const wick_plan *plan, wick_text *text);

    const struct wick_packer *packer; /* if it takes packed weights; see weights.h */
};

/* By kind, for the ops of loaded modules; null until there is one. */
extern const wick_planner *const *_Atomic wick_loaded_planners;

#endif
