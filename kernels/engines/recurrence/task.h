/* A CPU's task: one tile of lanes, at one position of the batch, through all of the steps. */
#ifndef WICK_ENGINES_RECURRENCE_TASK_H
#define WICK_ENGINES_RECURRENCE_TASK_H

#include "schedule.h"

typedef struct wick_steps_task {
    const wick_plan *plan;
    const wick_run *run;
    const wick_recurrence_schedule *s;
    char *scratch; /* the thread's share of the workspace */
    ptrdiff_t number, position, first_lane, chunk;
    ptrdiff_t counts[WICK_RECURRENCE_AXES]; /* in this chunk */
    ptrdiff_t offsets[WICK_MAX_OPERANDS];   /* of that position */
    uint32_t direct;                        /* for this tile */
    wick_steps_tile tile;
} wick_steps_task;

static inline const struct wick_recurrence_leaves *
wick_recurrence_leaves_of(const wick_plan *plan) {
    return plan->leaves;
}

/* Whether an operand changes from step to step. */
static inline bool wick_varies(const wick_recurrence_schedule *s, int operand) {
    return wick_has_axis(s, operand, WICK_STEPS);
}

static inline ptrdiff_t wick_chunks_of(const wick_recurrence_schedule *s, int operand) {
    return wick_varies(s, operand) ? s->chunks : 1;
}

void wick_begin_tile(wick_steps_task *task, ptrdiff_t position, ptrdiff_t tile);
void wick_begin_chunk(wick_steps_task *task, ptrdiff_t chunk);

static inline char *wick_stage_of(const wick_steps_task *task, int operand) {
    return task->scratch + task->s->stages[operand].offset;
}

/* Memory that is laid out as an operand's stage is. */
static inline wick_strip wick_staged_strip(const wick_steps_task *task, int operand, char *data) {
    const ptrdiff_t *strides = task->s->stages[operand].strides;
    return (wick_strip){data, strides[WICK_STEPS], strides[WICK_STATE_ROW]};
}

/* An operand's part of the chunk, where it lies. */
static inline wick_strip wick_direct_strip(const wick_steps_task *task, int operand) {
    const wick_recurrence_problem *p = &task->s->problem;
    const int64_t *strides = p->strides[operand].along;
    const ptrdiff_t offset = task->offsets[operand] + task->chunk * p->chunk * strides[WICK_STEPS] +
                             task->first_lane * strides[WICK_STATE_LANES];
    return (wick_strip){(char *)task->run->data[operand] + offset, strides[WICK_STEPS],
                        strides[WICK_STATE_ROW]};
}

/* Copies that to such memory. An input that is left out gives zeros, as do lanes past the last. */
wick_strip wick_fill_stage(const wick_steps_task *task, int operand, char *stage);

void wick_empty_stage(const wick_steps_task *task, int operand, char *stage);

#endif
