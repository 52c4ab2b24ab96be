/* The inside of a plan. A one-shot call is a plan on the stack. */
#ifndef WICK_SRC_PLAN_H
#define WICK_SRC_PLAN_H

#include "context.h"
#include "facts.h"
#include "weights.h"

enum {
    WICK_STATE_BYTES = 6144,
    WICK_MAX_HELPERS = 8,
    WICK_SENT_BYTES = 16 /* of the workspace, for a number that is sent: as any load may align */
};

/* What errors a plan's CUDA kernels may record. */
typedef enum wick_faults {
    WICK_FAULTS_NONE,
    WICK_FAULTS_OF_TEMPLATE, /* only if the op itself is wrong, so no call waits to hear of them */
    WICK_FAULTS_OF_DATA
} wick_faults;

typedef struct wick_kernel_use {
    const wick_op *op;
    const wick_signature *signature;
} wick_kernel_use;

struct wick_plan {
    wick_context *context;
    const wick_op *op;
    const wick_signature *signature;
    const wick_planner *planner;
    wick_device device;
    bool is_empty; /* no output has an element */
    wick_word params[WICK_MAX_PARAMS];

    wick_tensor operands[WICK_MAX_OPERANDS]; /* all zeros if left out; ignore their data */
    wick_extent extents[WICK_MAX_OPERANDS];
    const wick_tensor *extras; /* as in a request */
    size_t extra_count;
    size_t numbers_at; /* in the workspace */

    /* A bit for each input, and then each extra, that is a scalar on the CPU in a call on a GPU.
     * Unless the planner takes one by value, `run` is given a copy in the workspace. */
    uint32_t numbers;

    /* A planner may change these from what they start as. */
    wick_target target;  /* the best that the signature and the context allow */
    const void *leaves;  /* the signature's table for that target */
    int threads;         /* 1 */
    const char *variant; /* "contiguous" */
    size_t workspace;    /* 0 bytes */
    uint32_t in_place;   /* 0; a bit for each input and output that may be exactly each other */
    uint32_t by_value;   /* 0; the `numbers` whose bits `run` is given in place of a pointer */
    wick_faults faults;  /* none */
    bool extras_in_place;
    bool streams;                /* false; whether its stores bypass the cache */
    wick_run_shortcut *shortcut; /* null; tried first when a lasting plan runs */

    /* These only describe the call, and start as 0. */
    double operations, epilogue_operations;
    double most_reads; /* the most elements that it reads of any input, if it may skip some */
    wick_slowness slowness;
    wick_kernel_use helpers[WICK_MAX_HELPERS]; /* other kernels that it runs */
    int helper_count;

    /* Only a lasting plan has these. */
    wick_facts facts;
    wick_note note;
    wick_packing packing; /* a copy, as it may outlive the weight that it was shown */

    /* The planner's own struct. It is copied, so it must not point into the plan. */
    _Alignas(16) char state[WICK_STATE_BYTES];
};

/* Returns the best table of a list that some features allow, and makes its target the plan's. */
static inline const void *wick_use_code(wick_plan *plan, const wick_cpu_code *list,
                                        wick_features features) {
    const wick_cpu_code *code = wick_best_code(list, features);
    plan->target = code->target;
    return code->table;
}

/* Whether the plan's kernels can store past the cache. */
static inline bool wick_can_stream(const wick_plan *plan) {
    return plan->target != WICK_TARGET_PORTABLE && plan->context->movers->fence;
}

/* The format of the op's quantized operand, or null if the call has none. */
static inline const wick_format *wick_block_format(const wick_plan *plan) {
    const int operand = (int)plan->op->quantized_operand;
    return operand >= 0 && wick_is_quantized(&plan->operands[operand])
               ? plan->operands[operand].format
               : NULL;
}

/* What the call gave for its op's precision, if anything. */
static inline wick_dtype wick_precision_of(const wick_plan *plan) {
    for (int i = 0; i < plan->op->param_count; i++)
        if (plan->op->params[i].kind == WICK_PARAM_PRECISION)
            return (wick_dtype)plan->params[i].i64;
    return WICK_NO_DTYPE;
}

/* Checks a request, all but its data pointers, and plans it. */
wick_status wick_plan_request(wick_context *context, const wick_request *request, wick_plan *plan);

/* The same by a given planner, as when an op's special one calls its usual one. */
wick_status wick_plan_by(const wick_planner *planner, wick_context *context,
                         const wick_request *request, wick_plan *plan);

/* Checks the data pointers, and runs. */
wick_status wick_plan_execute(const wick_plan *plan, const wick_run *run);

/* Loads the kernels of a plan for a GPU, and runs nothing. */
static inline wick_status wick_plan_load(const wick_plan *plan) {
    return plan->device.type == WICK_CUDA ? wick_plan_execute(plan, &(wick_run){.only_loads = true})
                                          : WICK_OK;
}

/* Runs with a workspace that lasts only for the call. */
wick_status wick_plan_execute_once(const wick_plan *plan, wick_run *run);

static inline const void *wick_extra_data(const wick_plan *plan, const wick_run *run, size_t i) {
    return run->extras ? run->extras[i] : plan->extras[i].data;
}

/* Adds room to a plan's workspace, and returns its offset, which is whole cache lines. A total that
 * no machine could have stays at that limit, so that allocating it fails. */
static inline size_t wick_reserve(wick_plan *plan, size_t count, size_t size) {
    const size_t offset = plan->workspace, limit = PTRDIFF_MAX / 2 + 1;
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > limit - offset)
        bytes = limit - offset;
    plan->workspace += bytes + (-bytes & (WICK_LINE_BYTES - 1));
    return offset;
}

/* Notes why a call is slow, unless it has a reason already. */
static inline void wick_mark_slow(wick_plan *plan, int operand, const char *reason) {
    if (!plan->slowness.reason)
        plan->slowness = (wick_slowness){reason, operand};
}

/* Notes that a plan runs another op's kernel, which a selective build must therefore keep. */
void wick_add_helper(wick_plan *plan, const wick_op *op, const wick_signature *signature);

/* Refuses an output with two elements in one place. */
wick_status wick_check_output(const wick_op *op, int operand, const wick_tensor *x);

/* Refuses pointers that are null or misaligned, or that make an output overlap an operand. */
wick_status wick_check_apart(const wick_plan *plan, const wick_run *run);

#endif
