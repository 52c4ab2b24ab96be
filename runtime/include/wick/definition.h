/* An op's plain definition as data, which `wick check` evaluates. Programs don't need it. */
#ifndef WICK_DEFINITION_H
#define WICK_DEFINITION_H

#include <wick/notes.h>

/* One primitive, in long double. */
typedef wick_exact wick_node_rule(const wick_exact *args);

typedef enum wick_node_kind {
    WICK_NODE_RULE,   /* `rule` of the arguments, or with none, `constant` */
    WICK_NODE_CHOICE, /* the second argument if the first holds, and else the third */
    WICK_NODE_CALL,   /* its argument, as a library function's tuned body gives it */
    WICK_NODE_TOTAL,  /* member `part` of fold `index` */
    WICK_NODE_CARRY,  /* what a fold's function is given: a member `part`, of the left if 0 */

    /* The leaves, whose values the call gives. */
    WICK_NODE_PARAM, /* number `index` */

    /* Those of an op on rows. */
    WICK_NODE_ELEMENT, /* of input `index`, in this row and column */
    WICK_NODE_COLUMN,
    WICK_NODE_LENGTH, /* of a row */

    /* Those of an indexed op, whose rows are the points of its loops, and whose columns are those
     * of a window. */
    WICK_NODE_ACCESS, /* of operand `index`: an argument for each slot, and then any padding */
    WICK_NODE_INDEX,  /* of loop `index` */
    WICK_NODE_TAP,    /* on axis `part` of window `index` */
    WICK_NODE_PLACE,  /* where a group's loop is in group `index`, which may be broadcast to it */
    WICK_NODE_SIZE,   /* of slot `part` of input `index` */
    WICK_NODE_RANK,   /* of input `index` */
    WICK_NODE_ENTRY,  /* number `part` of list `index`, once that is spread to `constant` entries */
    WICK_NODE_COUNT,  /* its first argument, which is out of range unless from 0 to its second */
    WICK_NODE_INPUTS_GIVEN, /* a bit for each */
    WICK_NODE_PARAMS_GIVEN,

    /* That of a recurrence, which is an indexed op with one window: the state's own axis. */
    WICK_NODE_STATE /* before the step; or if `index` is 1, the gradient of that after it */
} wick_node_kind;

/* A definition has two loops: over rows, and for each of those, a fold's over its columns. */
enum {
    WICK_BY_ROW = 1,
    WICK_BY_CARRY = 2,
    WICK_BY_COLUMN = 4 /* and a higher bit for each further window */
};

/* What the ends of an argument's range of error do not show about a rule. */
typedef enum wick_node_trait {
    WICK_TRAIT_NONE,
    WICK_TRAIT_SUM,     /* another grouping of its terms may cancel later */
    WICK_TRAIT_PRODUCT, /* another grouping of its factors may overflow or underflow */
    WICK_TRAIT_WAVY     /* it turns or jumps again and again, as sin and fmod do */
} wick_node_trait;

typedef struct wick_node {
    wick_node_kind kind;
    wick_dtype dtype; /* bool for a mask */
    int varies;       /* with which of the three above */
    int index, part;
    int arg_count;
    const int *args; /* earlier nodes */
    wick_node_rule *rule;
    wick_node_trait trait;
    wick_exact constant;
    double roundings; /* a kernel's own error here, as a multiple of epsilon times the result */
    double absolute;  /* and this much more */
} wick_node;

typedef enum wick_fold_shape {
    WICK_FOLD_ANY,
    WICK_FOLD_SUM,
    WICK_FOLD_PRODUCT
} wick_fold_shape;

/* Each list has a node for each member of the tuple that is carried. */
typedef struct wick_node_fold {
    wick_fold_shape shape;
    bool is_scan;
    bool is_reversed, is_exclusive; /* it starts at the row's end; it leaves out a column's term */
    int members;
    const int *terms, *identities, *combined;
    int window; /* of an indexed op */
} wick_node_fold;

/* A slot is one axis, as the node that gives its size; or a group of any number, as ~ its id. */
typedef struct wick_slot_list {
    int count;
    const int *at;
} wick_slot_list;

typedef struct wick_axis_names {
    wick_slot_list slots;
    int axis; /* the parameter that says where its first group ends, or -1 */
} wick_axis_names;

typedef struct wick_indexing {
    const wick_axis_names *inputs;
    int union_count;
    const int *unions; /* three ids each: a group, and the two that broadcast to it */

    /* How many of the first inputs are gradients, which broadcast to their slots. What each is the
     * gradient of is a further root, which shows whether the call stays in range. */
    int gradients;
    const wick_slot_list *loops;   /* of each root */
    const wick_slot_list *windows; /* up to one with no slots */
    unsigned index_inputs;         /* a bit for each input whose elements are subscripts */
    int updated;                   /* the input that the output starts as, or -1 */
    int destination;               /* of an update: the access that each result is stored at */
    bool has_softmax;
} wick_indexing;

/* The root of the output that is carried gives an element of the state after a step; or in a
 * backward op, of the gradient of that before it. Any other is what a step adds to its output. */
typedef struct wick_recurring {
    int steps;   /* which of the loops they are */
    int first;   /* the access that reads the first state */
    int next;    /* an element of the state after a step */
    int carried; /* the output that is the last state, or the gradient of the first */
    /* The loop along each slot of each output, and of each input; or -1 for the window. */
    const wick_slot_list *tracks, *input_tracks;

    /* Of a backward op. */
    const int *sources; /* the input that each output is the gradient of; otherwise null */
    int last_gradient;  /* the access that reads the gradient of the last state */
} wick_recurring;

struct wick_definition {
    int node_count, fold_count;
    const wick_node *nodes;
    const wick_node_fold *folds;
    const int *roots;       /* for each output; a float is not yet rounded to its dtype */
    const int *tuned_roots; /* of a map: the same by a user's tuned bodies; null if it has none */
    int landmark_count;
    const long double *landmarks; /* the constants in the formula and in those bodies, in order */
    int groups; /* the parameter that cuts an op on rows into groups of channels, or -1 */
    const wick_indexing *indexing;   /* null for an op on rows */
    const wick_recurring *recurring; /* null for any op but a recurrence */
};

#endif
