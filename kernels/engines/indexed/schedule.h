/* The state of an indexed op's plan: its loops as axes, and how they are walked. */
#ifndef WICK_ENGINES_INDEXED_SCHEDULE_H
#define WICK_ENGINES_INDEXED_SCHEDULE_H

#include "indexed.h"
#include "radix/radix.h"

_Static_assert((int)WICK_MAX_ACCESSES <= (int)WICK_MAX_STRIDES,
               "an axis has a stride for each access");

/* An axis's label keeps it from merging with one that is walked in another way. */
static inline int wick_label_for(int loop, bool is_serial) {
    return 2 * (loop + 1) + is_serial;
}

/* The loop whose counter it is, if generated code varies with that; or -1. */
static inline int wick_loop_of(const wick_axis *axis) {
    return axis->label / 2 - 1;
}

/* Whether an update may reach one element twice along it, so that it must keep its order. */
static inline bool wick_is_serial(const wick_axis *axis) {
    return axis->label & 1;
}

/* How a row of a load reaches a vector body. */
typedef enum wick_load_route {
    WICK_LOAD_DIRECT,
    WICK_LOAD_SPLAT,
    WICK_LOAD_MOVED,    /* it is evenly spaced, and is staged */
    WICK_LOAD_TABULATED /* a table, made once for all rows, has its values or its shuffles */
} wick_load_route;

/* What computes a tile on the CPU. */
typedef enum wick_indexed_method {
    WICK_BY_POINTS,    /* the nest's scalar code */
    WICK_BY_GATHERING, /* the leaves' gathering code */
    WICK_BY_FOLDING,   /* their folding body, a point at a time */
    WICK_BY_ROWS       /* one of their other bodies, which reads rows through pointers */
} wick_indexed_method;

/* Some bytes, as offsets from a pointer. */
typedef struct wick_byte_range {
    int64_t first, end;
} wick_byte_range;

/* A tile is a block of axis 0, its columns, by a block of axis 1, its rows. */
typedef struct wick_indexed_schedule {
    const wick_shape_rule *rule;
    const wick_index_nest *nest;
    const struct wick_indexed_leaves *leaves;
    int64_t values[WICK_MAX_VALUES];
    uint64_t strides[WICK_MAX_INDEXED][WICK_MAX_SLOTS];
    int8_t starts[WICK_MAX_INDEXED][WICK_MAX_SLOTS];
    wick_tensor target; /* what access 0 writes: the output, or on a CPU, an update's wider sums */
    bool is_wide;       /* it takes the op's `wide` leaves */
    wick_axes axes;     /* at least 2; each position of them is a point */

    /* For an update on CUDA. */
    wick_indexed_outline outline;
    wick_radix radix; /* of no items, if it doesn't sort */

    /* The rest is for the CPU. */
    int64_t blocks[WICK_MAX_RANK]; /* a tile's size on each axis */
    int order[WICK_MAX_RANK];      /* of the axes, from the one that tiles go along first */
    size_t tasks;
    uint32_t steady_axes; /* a bit for each */
    wick_indexed_method method;
    bool is_tabulated; /* its rows go to a shuffling body */
    bool is_separated; /* after a first pass has folded the lines of their windows */
    bool stages_all;   /* no row of a load is read in place */
    size_t runs; /* the equal parts of a row that are located separately; if not 1, it is whole */
    uint8_t routes[WICK_MAX_LOADS];
    int8_t leaders[WICK_MAX_LOADS]; /* the first load that is staged in the same way; or -1 */
    uint32_t splats;
    size_t taps, line_taps, outer_loads;
    size_t pointers, staged_pointers; /* for each row */
    size_t widest, pitch;             /* of a staged element, and row */
    wick_byte_range pad;              /* what is read through a pointer to padding */

    /* Places in the workspace, and in each thread's part of it. */
    size_t sums, pads, threads, per_thread;
    size_t table_at, columns_at, pointers_at, padding_at, staged_at, sources_at, stage_at, lines_at,
        buffer_at;
} wick_indexed_schedule;

_Static_assert(sizeof(wick_indexed_schedule) <= WICK_STATE_BYTES, "a plan holds its schedule");

static inline const wick_indexed_schedule *wick_indexed_state(const wick_plan *plan) {
    return (const wick_indexed_schedule *)plan->state;
}

/* The size of one of an access's axes. */
static inline int64_t wick_slot_size(const wick_indexed_schedule *s, int access, int slot) {
    return s->values[s->rule->operands[s->nest->accesses[access].operand].slots.at[slot]];
}

/* The bytes that it covers, if its elements are adjacent; or 0. */
static inline uint64_t wick_dense_bytes(const wick_indexed_schedule *s, int access, int slot) {
    const uint64_t size = (uint64_t)s->nest->accesses[access].size;
    const bool is_dense = s->strides[s->nest->accesses[access].operand][slot] == size;
    return is_dense ? (uint64_t)wick_slot_size(s, access, slot) * size : 0;
}

static inline bool wick_is_widened(const wick_plan *plan) {
    return wick_indexed_state(plan)->target.dtype != plan->operands[plan->op->input_count].dtype;
}

static inline bool wick_is_in_place(const wick_plan *plan, const wick_run *run) {
    const int overwritten = wick_indexed_state(plan)->nest->overwritten;
    return overwritten >= 0 && run->data[overwritten] == run->data[plan->op->input_count];
}

/* axes.c: fills in the schedule up to its axes, the innermost first. */
void wick_indexed_lay_out(const wick_plan *plan, const wick_geometry *geometry, bool is_wide,
                          wick_indexed_schedule *s);

/* The axis whose whole rows must be computed before any is stored, if the op runs in place; or -1.
 */
int wick_indexed_row_axis(const wick_indexed_schedule *s);

/* Each access's address at the first point. */
void wick_indexed_origins(const wick_plan *plan, const wick_run *run, uint64_t *origins);

/* schedule.c and run.c: the rest, on the CPU. */
void wick_indexed_schedule_cpu(wick_plan *plan, wick_indexed_schedule *s);
wick_status wick_indexed_run_cpu(const wick_plan *plan, const wick_run *run);

/* cuda.c. Updates have their own, in updates.c. */
void wick_indexed_schedule_cuda(wick_plan *plan, wick_indexed_schedule *s);
wick_status wick_indexed_run_cuda(const wick_plan *plan, const wick_run *run);

/* `numbers` are the operand, the axis, its size and the index. */
wick_status wick_refuse_index(const wick_op *op, const int64_t *numbers);

#endif
