/* The plan of a recurrence. */
#ifndef WICK_ENGINES_RECURRENCE_SCHEDULE_H
#define WICK_ENGINES_RECURRENCE_SCHEDULE_H

#include <recurrence.h>

#include "engine.h"

/* Where an operand's part of a tile is copied to, for a chunk of steps. */
typedef struct wick_track_stage {
    ptrdiff_t strides[WICK_RECURRENCE_AXES], bytes;
    size_t offset; /* in a thread's share of the workspace */
} wick_track_stage;

/* The masks have a bit for each operand. */
typedef struct wick_recurrence_schedule {
    wick_recurrence_problem problem;
    const wick_recurrence *recurrence;
    uint32_t has[WICK_RECURRENCE_AXES];
    uint32_t summed; /* gradients that several tasks add to, so that each keeps a partial sum */
    size_t partials[WICK_MAX_OPERANDS]; /* where those are in the workspace */
    ptrdiff_t chunks;
    ptrdiff_t copies; /* of its state, that a task keeps in the workspace */
    size_t copies_at;

    /* On a CPU. */
    ptrdiff_t width; /* lanes in a tile */
    uint32_t direct; /* operands that kernels can take where they lie, if a tile is whole blocks */
    wick_track_stage stages[WICK_MAX_OPERANDS];
    size_t narrow_at; /* halves wait there on their way to a stage, or from it */
    size_t flags_at, thread_bytes, threads_at;

    /* On CUDA. */
    ptrdiff_t parts, in_part, blocks;
} wick_recurrence_schedule;

static inline const wick_recurrence_schedule *wick_recurrence_state(const wick_plan *plan) {
    return (const wick_recurrence_schedule *)plan->state;
}

static inline bool wick_has_axis(const wick_recurrence_schedule *s, int operand, int axis) {
    return s->has[axis] >> operand & 1;
}

/* A product of counts that stays, if it is too large, at more than any workspace can hold. */
static inline ptrdiff_t wick_capped_product(ptrdiff_t a, ptrdiff_t b) {
    const ptrdiff_t most = PTRDIFF_MAX / 64;
    ptrdiff_t product;
    return __builtin_mul_overflow(a, b, &product) ? most : wick_lesser(product, most);
}

static inline ptrdiff_t wick_count_tasks(const wick_recurrence_problem *p) {
    return wick_capped_product(p->batch_count, p->tiles);
}

void wick_schedule_recurrence_cpu(wick_plan *plan, wick_recurrence_schedule *s);
wick_status wick_run_recurrence_cpu(const wick_plan *plan, const wick_run *run);

void wick_schedule_recurrence_cuda(wick_plan *plan, wick_recurrence_schedule *s);
wick_status wick_run_recurrence_cuda(const wick_plan *plan, const wick_run *run);

#endif
