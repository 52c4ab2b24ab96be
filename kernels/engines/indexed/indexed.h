/* The planner of indexed ops, as other planners see it. */
#ifndef WICK_ENGINES_INDEXED_INDEXED_H
#define WICK_ENGINES_INDEXED_INDEXED_H

#include "engine.h"
#include "indexed_leaves.h"

typedef struct wick_group {
    int rank;
    int64_t sizes[WICK_MAX_RANK];
} wick_group;

/* Why a slot has no axis. */
enum {
    WICK_LEFT_OUT = -1, /* its operand is */
    WICK_LACKED = -2    /* its pattern lets it be missing */
};

/* What an op's shape rule makes of one call. */
typedef struct wick_geometry {
    int64_t values[WICK_MAX_VALUES];
    wick_group groups[WICK_MAX_GROUPS];
    int8_t starts[WICK_MAX_OPERANDS][WICK_MAX_SLOTS]; /* each slot's first axis, if it has one */
    wick_group shape;                                 /* of the output */
} wick_geometry;

/* A part of a composite op has no `derive` in its rule, and is asked with this instead. */
typedef struct wick_part_request {
    wick_request request;
    const wick_geometry *geometry;
} wick_part_request;

extern WICK_API const wick_planner wick_indexed_planner;

/* The portable table, which holds what is the same for every target. */
static inline const struct wick_indexed_leaves *wick_indexed_base(const wick_plan *plan) {
    return wick_best_code(plan->signature->cpu, 0)->table;
}

/* Fills in the values and groups by a rule, and runs its checks. Any input may be null. */
wick_status wick_apply_rule(const wick_request *request, const wick_plan *plan,
                            const wick_shape_rule *rule, wick_geometry *geometry);

/* Applies the op's own rule, finds the output's shape, and checks that the operands cover the
 * loops. It needs only what a planner's `infer` is given. */
wick_status wick_indexed_measure(const wick_request *request, const wick_plan *plan,
                                 wick_geometry *geometry);

wick_status wick_indexed_infer(const wick_request *request, const wick_plan *plan,
                               wick_tensor *outputs);

/* The sizes of a list of slots, end to end; and where each slot starts. */
wick_status wick_join_slots(const wick_op *op, const char *what, const wick_slots *slots,
                            const wick_geometry *geometry, wick_group *joined, int8_t *starts);

/* Where an operand starts, on a CPU. One that is left out has no strides, and reads as zeros. */
static inline uint64_t wick_origin_of(const wick_run *run, int operand) {
    static const wick_word zeros[WICK_WIDEST_VECTOR / sizeof(wick_word)];
    return (uintptr_t)(run->data[operand] ? run->data[operand] : zeros);
}

/* Gives a result the rank and the shape of some slots. */
wick_status wick_shape_by_slots(const wick_op *op, const wick_slots *slots,
                                const wick_geometry *geometry, wick_tensor *x);

/* Refuses an input of a backward op that doesn't broadcast to the result with these slots. */
wick_status wick_check_gradient(const wick_request *request, int input, const wick_slots *slots,
                                const wick_geometry *geometry);

/* The axes that a slot stands for. */
static inline wick_group wick_slot_axes(const wick_geometry *geometry, int slot) {
    return slot < 0 ? geometry->groups[~slot] : (wick_group){1, {geometry->values[slot]}};
}

#endif
