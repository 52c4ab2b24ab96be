/* What the generator gives the planner for an op on rows, on one CPU target.
 *
 * The planner takes a tile of rows through each pass in turn, a piece of the columns at a time.
 * Every leaf has a map kernel's form, and its operands are slots: arrays that the planner keeps.
 *
 * An op may have a detour. If its folds raise the alarm for any row, the tile takes the detour's
 * passes in place of the one that is last. The other rows still get the bits that they would. */
#ifndef WICK_FOLD_H
#define WICK_FOLD_H

#include <wick/leaf.h>

enum {
    WICK_FOLD_SLOTS = 128,
    /* Leaves find the row's length after the op's parameters, as each of these types. */
    WICK_LENGTH_F32 = WICK_MAX_PARAMS,
    WICK_LENGTH_F64,
    WICK_LENGTH_I64,
    WICK_ROWS_AHEAD, /* and then how many rows on to prefetch, as a u64 */
    WICK_FOLD_WORDS
};

typedef enum wick_fold_role {
    WICK_ROLE_OPERAND, /* of the op; these come first, in order */
    WICK_ROLE_KEPT,    /* for each element, from one pass to a later one */
    WICK_ROLE_COLUMN,  /* each column's number; along a row, only the first's */
    WICK_ROLE_VALUE,   /* for each row */
    WICK_ROLE_STATE,   /* a total for each row: of a piece, and after its pass of the whole row */
    WICK_ROLE_PREFIX   /* a scan's total over all earlier pieces; they follow its states */
} wick_fold_role;

typedef struct wick_fold_slot {
    uint8_t role, size;
    uint8_t twin;       /* of a detour's state: the one that rows with no alarm go on with, or 0 */
    wick_word identity; /* of a state or a prefix */
} wick_fold_slot;

/* A leaf's operands. */
typedef struct wick_fold_slots {
    uint8_t reads, count; /* those after the first `reads` are written */
    uint8_t at[WICK_LEAF_OPERANDS];
} wick_fold_slots;

typedef struct wick_fold_pass {
    wick_map_kernel *along;  /* a tile's rows are the op's rows */
    wick_map_kernel *across; /* its columns are */
    wick_map_kernel *map;    /* in place of both, for a pass that has no states and no column */
    wick_map_kernel *merge;  /* earlier states and later ones, to their totals */
    wick_map_kernel *finish; /* states to values; null if the states are all that is needed */
    wick_fold_slots slots, finish_slots;
    uint8_t first_state, states;
    bool is_last; /* it writes the results that are per element */
    int piece;    /* the most columns that `along` should total at once, for accuracy */
} wick_fold_pass;

typedef struct wick_fold_leaves {
    const wick_fold_pass *passes; /* the usual ones, and then the detour's */
    const wick_fold_slot *slots;
    int pass_count, detour_count, slot_count;
    uint8_t results[WICK_MAX_OPERANDS]; /* the slot of each output that is one value for a row */
    uint8_t detour_results[WICK_MAX_OPERANDS];
    uint8_t alarm; /* the slot of a u32 for each row */
} wick_fold_leaves;

#endif
