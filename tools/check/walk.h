/* Walking the loops and the windows of an indexed op's definition. */
#ifndef TOOLS_CHECK_WALK_H
#define TOOLS_CHECK_WALK_H

#include "tensors.h"

enum {
    MAX_GROUPS = 16
};

/* Some axes, and for a loop, where it is on them. */
typedef struct axes {
    int rank;
    int64_t sizes[WICK_MAX_RANK], at[WICK_MAX_RANK];
} axes;

typedef struct walk {
    const tensor_trial *t;
    const wick_indexing *indexing;
    axes slots[WICK_MAX_OPERANDS]
              [WICK_MAX_RANK]; /* one that an input lacks has a size but no rank */
    axes groups[MAX_GROUPS], loops[WICK_MAX_RANK], windows[MAX_WINDOWS][WICK_MAX_RANK];
    int root;      /* whose loops those are */
    ball *results; /* of an update: the output so far */
    ball *rows[2]; /* of a recurrence: what WICK_NODE_STATE reads, by its index */
    bool is_out_of_range;
} walk;

/* indexed.c */

size_t count_of(const axes *some);

/* Moves some loops to a numbered point. */
void move_to(axes *list, int count, size_t point);

/* Goes on from a row-major index, through a group that broadcasts to a loop. */
int64_t index_in(const axes *own, const axes *loop, int64_t index);

/* subscripts.c. Notes whether data puts any subscript of the walk's root out of range. */
void try_subscripts(walk *w, evaluator *e, size_t points);

/* recurrence.c. These take a walk whose loops have their sizes. */

double count_recurrence_visits(const walk *w, const evaluator *e);
void expect_recurrence(tensor_trial *t, walk *w, evaluator *e, size_t budget);

#endif
