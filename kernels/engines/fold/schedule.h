/* Ops on rows on the CPU. A tile of rows goes through the op's passes, a piece of its columns at a
 * time. Pieces depend only on the layout, and their totals are merged in one fixed tree, so neither
 * the height of a tile nor the number of threads changes a bit of the result. */
#ifndef WICK_ENGINES_FOLD_SCHEDULE_H
#define WICK_ENGINES_FOLD_SCHEDULE_H

#include "rows.h"

typedef struct wick_fold_schedule {
    wick_row_layout layout;
    const wick_fold_leaves *leaves;
    bool is_across;            /* a vector's lanes are rows, not columns */
    uint32_t staged, splatted; /* a bit for each operand that is per element */

    /* Across, a folded axis may be merged into kept axis 0, so that several lanes share each of the
     * op's rows. The steps are in lanes: from one sharer to the next, and from one row. */
    ptrdiff_t sharers, sharer_step, row_step;

    ptrdiff_t tile_rows, row_tiles, tiles; /* rows run along kept axis 0 */

    /* A piece is up to `span` places on folded axis `cut`. If that is 1, it has all of axis 0. */
    int cut;
    ptrdiff_t width, span, spans, pieces; /* columns to a place; spans to the axis; in all */

    /* With too few tiles for the threads, each is split into parts: runs of 2^n pieces. */
    ptrdiff_t part_pieces, parts;

    /* The workspace is an area for each thread, and then a shared one if there are parts. A state
     * or a prefix has an array for each level of the tree, and then one for each part. */
    int levels;
    size_t area_bytes, offsets[WICK_FOLD_SLOTS];
} wick_fold_schedule;

static inline const wick_fold_schedule *wick_schedule_of(const wick_plan *plan) {
    return (const wick_fold_schedule *)plan->state;
}

/* How many columns each lane, or each row along, is taken through. */
static inline ptrdiff_t wick_steps_of(const wick_fold_schedule *s) {
    return s->sharers > 1 ? s->layout.folded.count / s->sharers : s->layout.folded.count;
}

/* Whether a pass has a scan's states, and not a fold's. */
static inline bool wick_scans(const wick_fold_leaves *leaves, const wick_fold_pass *pass) {
    const int next = pass->first_state + pass->states;
    return pass->states > 0 && next < leaves->slot_count &&
           leaves->slots[next].role == WICK_ROLE_PREFIX;
}

/* These follow wick_lay_out_rows. */
void wick_schedule_rows(wick_plan *plan);
void wick_run_rows(const wick_plan *plan, const wick_run *run);
void wick_explain_rows(const wick_plan *plan, wick_text *text);

#endif
