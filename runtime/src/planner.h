/* A planner checks, schedules and runs ops. plan.c does what is common to all of them. */
#ifndef WICK_SRC_PLANNER_H
#define WICK_SRC_PLANNER_H

#include <wick/plan.h>

#include "request.h"

/* What changes from one run of a plan to the next. */
typedef struct wick_run {
    void *data[WICK_MAX_OPERANDS]; /* inputs, then outputs */
    const void *const *extras;     /* null if the plan's own `extras` hold the pointers */
    char *workspace;               /* starts on a cache line, and is on the plan's device */
    uint64_t fault_record;         /* on CUDA; see cuda/fault.h */
    bool only_loads; /* there is no data: wick_cuda_launch loads kernels and queues nothing */
} wick_run;

/* Why a call is off the fastest path: a constant phrase with no quotes in it, or null. It follows
 * the operand's name, unless that is -1. */
typedef struct wick_slowness {
    const char *reason;
    int operand;
} wick_slowness;

/* The reasons that several planners can give. */
#define WICK_UNPACKED "is not packed, so every call arranges it again"
#define WICK_STRIDED "is strided, so its elements are moved one at a time"

/* Shortcuts, for work so small that the usual checks would cost more than it does. One checks what
 * it must itself, and returns false, having done nothing, if anything is unusual or wrong. */
typedef bool wick_call_shortcut(const wick_context *context, const wick_request *request);
typedef bool wick_run_shortcut(const wick_plan *plan, const void *const *inputs,
                               void *const *outputs);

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

    /* The rest may be null. */
    const struct wick_packer *packer; /* if it takes packed weights; see weights.h */
    wick_call_shortcut *shortcut;     /* tried before a one-shot call is planned */
    bool follows_maps;                /* if not, it never sees a weight with a column map */

    /* An op's special planner has this. It gets a request that is not checked yet. */
    bool (*takes)(const wick_request *request);
};

/* The planners that loaded modules may name, up to a null name. It is null until one is loaded. */
extern const wick_planner_link *_Atomic wick_loadable_planners;

const wick_planner *wick_find_planner(const char *name);

/* Null if the link is empty, or this program lacks the planner. */
static inline const wick_planner *wick_planner_of(const wick_planner_link *link) {
    return link->planner || !link->name ? link->planner : wick_find_planner(link->name);
}

#endif
