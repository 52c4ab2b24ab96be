/* What gen/attention/cpu.lua gives the planner of a softmax. A function of a `wick_walk` is at one
 * row, and returns false if an index is out of range. */
#ifndef WICK_ATTENTION_H
#define WICK_ATTENTION_H

#include "attention_problem.h"
#include "indexed_leaves.h"
#include "lines.h"
#include "sweep.h"

enum {
    WICK_HOOK_INPUTS = 12
};

/* Each slot here is -1 if it has none such, and so is the operand. */
typedef struct wick_attention_access {
    int8_t operand, key_slot, column_slot;
    int8_t loops[WICK_MAX_SLOTS]; /* that step through each slot */
} wick_attention_access;

/* An input of the maps that make scores, or test whether they are hidden. */
typedef struct wick_hook_input {
    enum {
        WICK_BY_QUERY,    /* or by its head */
        WICK_BY_KEY,      /* and the same for all the rows of a unit */
        WICK_BY_DISTANCE, /* from the query to the key, and by the head */
        WICK_BY_PAIR,
        WICK_BY_ELEMENT /* of an access, which is read by its strides and has no `fill` */
    } kind;
    int size, access;
    int follows; /* of a pair: the input by query that is all it knows of the query; or -1 */
    bool (*fill)(wick_walk *walk, int64_t key, int64_t end, char *to, ptrdiff_t step);
} wick_hook_input;

typedef struct wick_hook_choice {
    double scale;
    int variant;
} wick_hook_choice;

/* A row sees no key outside `first` to `end`, nor past `length`. */
typedef struct wick_row_bounds {
    int64_t first, end, length;
    double sink;
} wick_row_bounds;

/* Each loop and place is -1 if it has none such. */
typedef struct wick_attention_form {
    int access_count;
    const wick_attention_access *accesses;
    int input_count;
    const wick_hook_input *inputs;
    struct {
        uint32_t hook, test; /* a bit for each input */
    } reads[WICK_HOOK_VARIANTS];
    int query_loop, head_loop, width_loop;
    int lackable; /* so many of the result's first axes are left out if q, k and v all lack them */
    int keys, dim, group, pages[2]; /* places among the values */
    bool has_lse;                   /* as its last output */
    uint32_t bounding;              /* a bit for each access that `bound` makes */
    bool (*prepare)(wick_walk *walk, wick_hook_choice *to);
    bool (*bound)(wick_walk *walk, wick_row_bounds *to); /* of the walk's `count` of queries */
    bool (*locate[2])(wick_walk *walk, int64_t key, uint64_t *to); /* a key, and a value */

    /* For CUDA, as in a `wick_index_nest`. */
    const int8_t *divisors;
    bool (*has_small_indices)(const int64_t *values);
} wick_attention_form;

/* The formulas of templates/math/softmax.lua. */
typedef struct wick_softmax_kernels {
    wick_sweep_kernel *peak_across, *peak_along, *weigh_across, *weigh_along;
    wick_map_kernel *multiply, *normalize;
} wick_softmax_kernels;

/* The `special` of each `wick_indexed_leaves`. A map's operands are a first, the WICK_HOOK_INPUTS,
 * and its result. A hook's first is the products. A test gives 1 for a score that may be seen, and
 * else its first. Either is null if it would do nothing. */
typedef struct wick_attention_leaves {
    const wick_attention_form *form; /* in the portable code */
    const wick_softmax_kernels *softmax;
    const wick_line_kernels *lines[3]; /* for the keys, the values, and f32; or in f64, null */
    wick_map_kernel *hooks[WICK_HOOK_VARIANTS], *tests[WICK_HOOK_VARIANTS];
} wick_attention_leaves;

#endif
