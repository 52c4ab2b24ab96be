/* What the generator gives the planner of indexed ops.
 *
 * An access is a place where the template reads or writes an element, such as x(b, i + 1). A load
 * is something that the op's vector body reads. The body finds each load's row through an
 * indirection buffer: a list of pointers, which scalar code fills in. A value that is made only
 * from indices takes the place of its pointer. */
#ifndef WICK_INDEXED_LEAVES_H
#define WICK_INDEXED_LEAVES_H

#include <wick/leaf.h>

#include "indexed_problem.h"

/* The shape rule. It works on an array of values: first a bit for each input that the call gives,
 * then one for each parameter, and then sizes, entries of lists, and what is derived from those. */

/* Each slot is one axis, by the place of its size; or if negative, ~ a group of any number. */
typedef struct wick_slots {
    int count;
    int8_t at[WICK_MAX_SLOTS];
} wick_slots;

typedef struct wick_pattern {
    const char
        *text;      /* such as "..., height, width"; null for a result's gradient, with its slots */
    int axis;       /* the parameter that places the one axis between two groups; or -1 */
    int rank;       /* the place of the operand's rank; or -1 */
    int optional;   /* so many of the first axes outside a group may be missing, with a size of 1 */
    bool stretches; /* an axis of size 1 may be read along a longer loop */
    wick_slots slots;
} wick_pattern;

typedef struct wick_union {
    int group, parts[2]; /* which broadcast to it */
} wick_union;

/* A list parameter, spread over the values from `first`: one for each axis, or two. */
typedef struct wick_expansion {
    int param, axes, first;
    bool has_sides;
} wick_expansion;

typedef struct wick_shown {
    enum {
        WICK_SHOWS_VALUE,
        WICK_SHOWS_LIST,
        WICK_SHOWS_SHAPE,
        WICK_SHOWS_SLOTS
    } kind;
    int position;
    wick_slots slots;
} wick_shown;

typedef struct wick_rule_check {
    const char *message; /* with {} for each thing shown */
    int shown_count;
    const wick_shown *shown;
} wick_rule_check;

/* A tensor's group, which must broadcast to a loop's, or if it is cropped, be at least as large. */
typedef struct wick_cover {
    const char *name;
    int operand; /* or -1 */
    int group, loop;
    bool is_cropped;
} wick_cover;

typedef struct wick_shape_rule {
    const wick_pattern *operands; /* the inputs, then the output */
    int union_count;
    const wick_union *unions;
    int expansion_count;
    const wick_expansion *expansions;
    int check_count;
    const wick_rule_check *checks;
    int cover_count;
    const wick_cover *covers; /* for the accesses that are not in its nest */
    /* Returns -1; or the first check that fails; or their count, if the arithmetic overflows. */
    int (*derive)(const wick_word *params, int64_t *values);
} wick_shape_rule;

/* The loops. Addresses and strides are unsigned, and wrap. */

/* Access 0 writes, and the others read. */
typedef struct wick_element_access {
    int8_t operand, size;
    bool is_padded, is_cropped;
    bool is_index;      /* another access's subscripts depend on what it reads */
    int8_t chosen_slot; /* its one subscript that generated code works out, if data chooses that */
    int8_t loops[WICK_MAX_SLOTS]; /* that step through each slot; -1 where generated code does */
} wick_element_access;

/* What a vector body reads: an access's elements, or with access -1, a value made from indices. */
typedef struct wick_row_load {
    int8_t access, size;
    int8_t slot;       /* the one whose subscript varies with the loop `along`, if only one does */
    bool is_tabulated; /* generated code makes it vary with that loop */
    bool is_counted;   /* only as the access is padded: that subscript is the loop's own counter */
    bool is_in_window, can_splat;
} wick_row_load;

typedef struct wick_stray_index {
    int access, slot;
    int64_t index;
} wick_stray_index;

/* Consecutive points along one loop. */
typedef struct wick_walk {
    const wick_word *params;
    const int64_t *values;
    const uint64_t (*strides)[WICK_MAX_SLOTS]; /* of each operand's slots, in bytes */
    const ptrdiff_t *steps;                    /* of each access, from one point to the next */
    const uint64_t *pads;   /* what a padded access's pointer holds out of range */
    uint64_t along, others; /* all ones, or 0 to leave those subscripts out of the pointers */
    int64_t count;
    int loop;
    int64_t at[WICK_MAX_SLOTS];
    uint64_t origins[WICK_MAX_ACCESSES];
    wick_stray_index stray; /* why a function returned false */
} wick_walk;

/* What lets vectors run along the last loop of an op's window. */
typedef struct wick_folding {
    int length; /* the place of that loop's count */
    int outer_loads, inner_loads;
    int8_t slots[WICK_MAX_ACCESSES]; /* in which each access slides along it; or -1 */
    /* Like a nest's, but each load in the window has one pointer for the whole of that loop. */
    bool (*locate)(wick_walk *walk, wick_word *pointers);
} wick_folding;

typedef struct wick_index_nest {
    wick_slots loops;
    int access_count;
    const wick_element_access *accesses;
    int load_count;
    const wick_row_load *loads; /* those in the window come last */
    uint32_t counted;           /* a bit for each loop whose counter generated code reads */
    int along;         /* a loop on which no subscript depends together with another; or -1 */
    int taps;          /* the place of the number of points in the window */
    int line_taps;     /* and of those in one line of it, along its last loop; or -1 */
    int updated;       /* the input that the output starts as; or -1 */
    int overwritten;   /* the input that the output may be; or -1 */
    bool is_copy;      /* the result is the one load, bit for bit */
    bool is_separable; /* its window may be folded down the columns first, and then across */

    /* For CUDA. The lists are of places among the values, and end with -1. */
    const int8_t *settings; /* those that stay the same from one batch, or length, to the next */
    const int8_t *divisors;
    bool (*has_small_indices)(const int64_t *values); /* arithmetic on counters fits in 32 bits */
    int placing_accesses;   /* an update's place depends only on those before this one, */
    uint32_t placing_loops; /* and on these counters */
    bool is_atomic;         /* it adds integers of 32 or 64 bits, which no order can change */

    bool (*points)(wick_walk *walk); /* computes and stores the elements */
    /* Writes each point's pointers: the address of access 0, then an address or a value for each
     * load outside the window, and then for each tap, one for each load inside it. */
    bool (*locate)(wick_walk *walk, wick_word *pointers);
    /* Of a copy whose subscripts vary: at each point, copies a row without writing its pointers. */
    bool (*copy_rows)(wick_walk *walk, size_t bytes);
    const wick_folding *folding; /* or null */
    void (*paddings)(const wick_word *params, const int64_t *values, wick_word *of_accesses);
} wick_index_nest;

/* Rows of elements, each with its pointers. */
typedef struct wick_indirect_tile {
    size_t rows, taps, line_taps, pointers_per_row;
    size_t first, end; /* of the columns */
    const wick_word *pointers;
    /* For a shuffling body: by a pointer's place in its row, a tabulated load's values or shuffles.
     */
    const void *const *table;
    const wick_word *paddings; /* likewise, by access */
    uint32_t splats; /* a bit for each load that has one element, or value, for the whole row */
    bool has_slack;  /* each row of a load can be read up to a multiple of WICK_SLACK_BYTES */
    bool stream;     /* as in a wick_tile */
    uint64_t shifts[1 + WICK_MAX_LOADS]; /* added to the output's pointers, and to each load's */
} wick_indirect_tile;

enum {
    WICK_MAX_POINTERS = WICK_LONG_WINDOW, /* for one row; a larger window is left to scalar code */
    WICK_SLACK_BYTES = 32,
    WICK_SHUFFLED_ROWS = 4, /* a shuffling body has pointers for a multiple of so many */
    WICK_WIDEST_VECTOR = 64,
    WICK_NO_READ = 0xff
};

/* The kinds of shuffle. All but the last have code of their own. */
enum {
    WICK_SHUFFLE_ADJACENT, /* the vector is just what lies at the first start */
    WICK_SHUFFLE_ONE,      /* of the widest reads */
    WICK_SHUFFLE_TWO,
    WICK_SHUFFLE_ANY
};

/* Where one vector's elements lie in a row. They are picked from a few reads of adjacent bytes. */
typedef struct wick_shuffle {
    /* Each byte's place in its read; plus the widest read's bytes, if that is an odd one. Padding
     * counts as an odd one. */
    _Alignas(WICK_WIDEST_VECTOR) uint8_t order[WICK_WIDEST_VECTOR];
    uint8_t read_of[WICK_WIDEST_VECTOR]; /* which read that is; WICK_NO_READ for padding */
    uint8_t kind, reads, read_elements;
    bool has_padding;
    bool is_interior; /* it is adjacent, as are those of the same vector for every other tap */
    int32_t step;     /* if it repeats: how far its reads move from one vector to the next */
    /* Of the reads, of which there is at most one for each lane. A vector that is twice as wide as
     * a read is two pieces, and each read has a start for both. */
    int64_t starts[];
} wick_shuffle;

/* A repeating body has three shuffles for each load, all of one read. */
enum {
    WICK_FIRST_VECTOR,
    WICK_MIDDLE_VECTORS,
    WICK_LAST_VECTOR,
    WICK_REPEATING_SHUFFLES
};

static inline size_t wick_shuffle_bytes(size_t lanes) {
    return (offsetof(wick_shuffle, starts) + lanes * sizeof(int64_t) + WICK_WIDEST_VECTOR - 1) &
           -(size_t)WICK_WIDEST_VECTOR;
}

struct wick_indexed_leaves {
    /* In the portable code. */
    const wick_shape_rule *rule;
    const wick_index_nest *nest;

    /* At the others. The first reads rows of adjacent elements. An op has the second if it has
     * tabulated loads, and the third too if their shuffles may repeat along a row. It has the
     * fourth if data, or several loops at once, choose its elements. */
    void (*body)(const wick_indirect_tile *tile);
    void (*shuffling_body)(const wick_indirect_tile *tile);
    void (*repeating_body)(const wick_indirect_tile *tile);
    /* The nest's `points`, for some rows whose subscripts are the same. The output is adjacent. */
    bool (*gather)(wick_walk *walk, int64_t rows, const ptrdiff_t *row_steps);
    /* If the nest has a folding. The `taps` are those of the window's other loops. */
    void (*folding_body)(const wick_word *pointers, size_t points, size_t taps, size_t length);
    uint8_t lanes;         /* of the bodies */
    uint8_t read_bytes[2]; /* the most in a shuffle's read: of elements under 4 bytes, and others */

    /* For an update: x to the type that it is combined in, and if that is wider, back. */
    wick_map_kernel *enter, *leave;

    union {
        const void *special;                    /* the table of a kind that has recognised the op */
        const struct wick_indexed_leaves *wide; /* of an update that adds in f32: the same in f64 */
    };
};

#endif
