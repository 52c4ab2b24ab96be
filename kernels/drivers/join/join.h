/* Joining a checkpoint's tensors into blocks: what its steps share. */
#ifndef WICK_DRIVERS_JOIN_H
#define WICK_DRIVERS_JOIN_H

#include <inttypes.h>

#include "checkpoint.h"
#include "engine.h"

#define refuse(status, ...) ((wick_status)wick_fail(status, __VA_ARGS__))

/* One part, as a stack of matrices whose rows are outputs. */
typedef struct part {
    const char *name;
    const wick_tensor *tensor; /* null if it is not given */
    const wick_part_layout *layout;
    int64_t rows, columns; /* in the tensor's elements */
    ptrdiff_t size;        /* of an element */
    ptrdiff_t pitch, step, matrix_bytes;
} part;

typedef struct setting {
    const char *name;
    wick_value value;
} setting;

typedef struct joining {
    const wick_checkpoint *checkpoint;
    part parts[WICK_PART_ROLES];
    setting settings[WICK_SETTING_ROLES];

    /* From the shapes. */
    wick_tensor weight; /* its shape alone */
    int bits;
    int64_t matrices, outputs, inputs;
    int64_t groups;        /* in a row */
    int64_t group_inputs;  /* in each, unless a part says which they are */
    int64_t group_outputs; /* that share a scale */
    int64_t flat_group;    /* the elements that share one, if they may span rows; or 0 */

    /* From the groups. */
    const wick_holder *holder;
    const wick_format *format;
    int64_t stored;   /* the columns in a row's blocks */
    bool has_map;     /* they are not simply the inputs in order */
    int32_t *columns; /* for each stored one, the input that it is, or -1 */
    int32_t *sources; /* for each of the format's groups in a row, the checkpoint's */
} joining;

static inline bool is_float_dtype(wick_dtype dtype) {
    return dtype >= WICK_F16;
}

static inline int64_t row_bytes_of(const wick_format *format, int64_t stored) {
    return stored / format->block * format->block_bytes;
}

/* Where the item of a number lies in its line. */
static inline int64_t place_of(const wick_part_layout *layout, int64_t item) {
    const int64_t within = item & (layout->period - 1);
    return item - within + layout->places[within];
}

/* Element i of a tensor of i32 or i64. */
static inline int64_t integer_at(const wick_tensor *x, int64_t i) {
    return x->dtype == WICK_I64 ? ((const int64_t *)x->data)[i] : ((const int32_t *)x->data)[i];
}

/* parts.c: gives each tensor and setting its role. */
wick_status wick_join_read(joining *join, const wick_parts *given, bool needs_data);

/* shapes.c: finds the one reading under which the shapes agree. */
wick_status wick_join_measure(joining *join);

/* columns.c: chooses the format, and sorts the inputs by group. Free `columns` afterwards. */
wick_status wick_join_arrange(joining *join);

/* items.c */

enum {
    JOINED_ROWS = 64 /* at a time, which makes whole words of codes of any width */
};

/* The bytes that wick_join_unpack needs for each row, in `to` and again in `scratch`. */
ptrdiff_t wick_join_pitch(const joining *join);

/* Gives each code of some rows a byte. They stay in the part's order: see place_of. */
void wick_join_unpack(const joining *join, const wick_movers *movers, int64_t matrix, int64_t first,
                      int64_t rows, uint8_t *to, uint8_t *scratch);

/* Writes the scale and zero of each of the format's groups in those rows. */
void wick_join_record(const joining *join, int64_t matrix, int64_t first, int64_t rows,
                      uint8_t *records, ptrdiff_t pitch);

/* Refuses zeros that are floats, unless each is a code. */
wick_status wick_join_check_zeros(const joining *join);

/* fill.c: writes all the blocks. */
wick_status wick_join_fill(const joining *join, const wick_context *context, uint8_t *blocks);

#endif
