/* What the files of the planner of composite ops share. */
#ifndef WICK_ENGINES_COMPOSITE_PARTS_H
#define WICK_ENGINES_COMPOSITE_PARTS_H

#include "composite.h"
#include "indexed/indexed.h"

enum {
    WICK_MAX_TENSORS = WICK_MAX_OPERANDS + WICK_MAX_TEMPORARIES,
    WICK_MAX_LEVELS = WICK_MAX_RANK + 2 * WICK_MAX_SLOTS
};

/* How a call does a part's work. */
enum {
    WICK_OWN_STEP,
    WICK_FUSED,  /* the product before it does */
    WICK_SKIPPED /* its result is not needed, or is in place already */
};

/* The plan's state. Its parts are planned again for each run, as their plans would not fit here.
 * The workspace has the temporaries that are whole, and then for each thread that takes chunks, the
 * other temporaries and the parts' own workspace. */
typedef struct wick_composite {
    const wick_composition *composition;
    wick_geometry geometry;
    wick_value values[WICK_MAX_PARAMS];
    int64_t columns, chunk; /* of the last axis, and how many of them a chunk has */
    int sharers;            /* threads that take chunks or tiles, each alone; or 1 */
    uint8_t ways[WICK_MAX_PARTS + 1];
    int8_t homes[WICK_MAX_TENSORS]; /* the tensor whose memory each has: as a rule, itself */
    size_t offsets[WICK_MAX_TEMPORARIES];
    size_t steps_at, threads_at, thread_bytes, inner_at;
} wick_composite;

static inline const wick_composite *wick_composite_of(const wick_plan *plan) {
    return (const wick_composite *)plan->state;
}

/* Where an operand of a part lies in one of a call's tensors, in bytes. */
typedef struct wick_place {
    int tensor;
    ptrdiff_t offset, step; /* the second for each column before its chunk */
} wick_place;

/* A call's tensors, with no data, and where each of their slots starts. */
typedef struct wick_tensors {
    const wick_plan *plan;
    wick_context alone;     /* the plan's, with one thread */
    wick_geometry geometry; /* the plan's, or that of a tile */
    bool is_shared;         /* each thread takes such tiles alone */
    wick_place places[WICK_MAX_TENSORS];
    wick_tensor views[WICK_MAX_TENSORS];
    int8_t starts[WICK_MAX_TENSORS][WICK_MAX_SLOTS];
    bool is_turned[WICK_MAX_TENSORS]; /* a temporary whose order of axes is worth a copy */
} wick_tensors;

/* A part that is planned, with any that is fused to it. */
typedef struct wick_step {
    wick_plan plan;
    wick_place operands[WICK_MAX_OPERANDS], extras[WICK_MAX_OPERANDS];
    wick_tensor extra_views[WICK_MAX_OPERANDS];
} wick_step;

/* How a call cuts a tiling's loops. Its levels are the axes of its group, and then those loops. */
typedef struct wick_tiles {
    const wick_tiling *tiling;
    int axes, levels;
    int64_t sizes[WICK_MAX_LEVELS], lengths[WICK_MAX_LEVELS];
    uint32_t apart;      /* a bit for each level along which no two tiles add to one element */
    uint64_t tasks, run; /* the places along those, and the tiles at each */
    bool is_shared;      /* threads take whole tasks */
} wick_tiles;

static inline const wick_temporary *wick_temporary_of(const wick_plan *plan, int tensor) {
    return tensor < WICK_MAX_OPERANDS
               ? NULL
               : &wick_composite_of(plan)->composition->temporaries[tensor - WICK_MAX_OPERANDS];
}

/* Whether each thread has a temporary of its own. */
static inline bool wick_is_private(const wick_temporary *own) {
    return own->chunked >= 0 || own->is_tiled;
}

static inline const wick_gradient_details *wick_gradients_of(const wick_op *op) {
    return &((const wick_composite_details *)op->details)->gradient;
}

static inline const wick_composition *wick_composition_of(const wick_plan *plan) {
    const wick_composite_details *details = plan->op->details;
    return &details->signatures[plan->signature - plan->op->signatures];
}

/* tensors.c */
const wick_slots *wick_slots_of(const wick_plan *plan, int tensor);

/* All but those of tiles. It fails only if a temporary would be too large. */
wick_status wick_lay_out_tensors(const wick_plan *plan, wick_tensors *tensors);

wick_status wick_lay_out_temporary(wick_tensors *tensors, int tensor);

/* Gives a temporary the view and the place of the tensor whose memory it has. */
void wick_go_home(wick_tensors *tensors, int tensor);

/* tiles.c. The tiling that starts with a part, or null. */
const wick_tiling *wick_tiling_at(const wick_composition *composition, int part);

wick_tiles wick_cut_tiles(const wick_tensors *tensors, const wick_tiling *tiling);

/* Where one of a task's tiles starts along each level. */
void wick_find_tile(const wick_tiles *tiles, int64_t task, int64_t number, int64_t *firsts);

/* Gives the tensors a tile's geometry, and lays out its temporaries. With `is_seen`, it says
 * whether the tile's queries can see any of its keys, and lays out nothing if not. */
wick_status wick_enter_tile(wick_tensors *tensors, const wick_tiles *tiles, const int64_t *firsts,
                            bool *is_seen);

void wick_leave_tiles(wick_tensors *tensors);

/* views.c. A tensor, or a chunk of it, as a part sees it. An output's axes are never broadcast. */
wick_status wick_view_for_part(const wick_tensors *tensors, const wick_geometry *geometry,
                               int tensor, const wick_part_view *view, const char *name,
                               bool is_output, wick_tensor *x);

/* step.c. Plans a part, for a chunk of `columns` if it takes chunks. */
wick_status wick_plan_step(wick_tensors *tensors, int number, int64_t columns, wick_step *step);

/* weights.c */
extern const wick_packer wick_composite_packer;

/* run.c */
wick_status wick_run_composite(const wick_plan *plan, const wick_run *run);

#endif
