/* What the generator gives the planner of recurrences. */
#ifndef WICK_SUPPORT_RECURRENCE_H
#define WICK_SUPPORT_RECURRENCE_H

#include "indexed_leaves.h"
#include "recurrence_problem.h"

#define WICK_SPARE __attribute__((unused))

/* An operand, and the loops that step through it. */
typedef struct wick_operand_track {
    wick_slots slots;
    int8_t loops[WICK_MAX_SLOTS];
    int8_t size;   /* of an element as the kernels take it: a half is an f32 */
    int8_t source; /* the input that it is the gradient of, or -1 */
} wick_operand_track;

typedef struct wick_recurrence {
    const wick_shape_rule *rule;
    wick_slots loops;                  /* the outputs', and then the state's own axis */
    int8_t axes[WICK_RECURRENCE_AXES]; /* which loop each is; the others are batch */
    const wick_operand_track *tracks;  /* the inputs, then the outputs */
    int gradients;   /* how many of the inputs are those of results; the last state's is the last */
    int first;       /* the operand that is the first state */
    int carried;     /* and that which is the last state, or the gradient of the first */
    bool is_ordered; /* a fold must take a row's elements in order */
    void (*prepare)(const wick_word *params, const int64_t *values, wick_word *words);
} wick_recurrence;

/* An operand's part of a tile, with the bytes from each step to the next, and from each element of
 * a row to the next. Lanes are adjacent. If it has none, a row's elements are. */
typedef struct wick_strip {
    char *data;
    ptrdiff_t step, pitch;
} wick_strip;

static inline wick_strip wick_strip_at(wick_strip strip, ptrdiff_t step) {
    strip.data += step * strip.step;
    return strip;
}

/* At least one step, of some whole blocks of lanes.
 *
 * Going forward, the state starts in `from` and ends in `to`, and each step but the last leaves it
 * in its own step of `held`. Going backward, `held` has the state before each step, and the
 * state's gradient is updated in `to`. A gradient that lacks the steps or the lanes is added to. */
typedef struct wick_steps_tile {
    ptrdiff_t steps, size, lanes;
    const wick_word *words;
    const int8_t *is_real; /* -1 for each lane, or 0 if it only fills a block */
    wick_strip from, held, to;
    wick_strip operands[WICK_MAX_OPERANDS];
} wick_steps_tile;

typedef void wick_steps_kernel(const wick_steps_tile *tile);

struct wick_recurrence_leaves {
    const wick_recurrence *recurrence; /* in the portable code */
    ptrdiff_t block;                   /* lanes */
    wick_steps_kernel *forward;        /* that of a backward op has no outputs */
    wick_steps_kernel *backward;
    wick_map_kernel *convert[WICK_MAX_OPERANDS]; /* for a half, to or from f32 */
    wick_map_kernel *add[WICK_MAX_OPERANDS];     /* for a gradient */
};

#endif
