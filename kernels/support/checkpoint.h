/* All that the joiner knows of a checkpoint, as the generator derives it. */
#ifndef WICK_CHECKPOINT_H
#define WICK_CHECKPOINT_H

#include <wick/checkpoints.h>

/* These two are the keys of a declaration, in capitals. */
typedef enum wick_part_role {
    WICK_PART_CODES,
    WICK_PART_SCALES,
    WICK_PART_ZEROS,
    WICK_PART_GROUPS,
    WICK_PART_SHAPE,
    WICK_PART_SCALE_TABLE,
    WICK_PART_SCALE_SCALES,
    WICK_PART_STATE,
    WICK_PART_UNUSED,
    WICK_PART_ROLES
} wick_part_role;

typedef enum wick_setting_role {
    WICK_SETTING_BITS,
    WICK_SETTING_GROUP,
    WICK_SETTING_OUTPUTS,
    WICK_SETTING_INPUTS,
    WICK_SETTING_SHAPE,
    WICK_SETTING_SCALE_GROUP,
    WICK_SETTING_SCALE_OFFSET,
    WICK_SETTING_ROLES
} wick_setting_role;

enum {
    WICK_MOST_PLACES = 16,
    WICK_GROUP_RECORD = 8, /* the bytes of a group's scale and zero, on their way into a block */
    WICK_ZERO_IN_RECORD = 4
};

/* How a tensor holds an item for each output and input, or for each output and group. The items in
 * a line of its elements follow one another from the lowest bit. */
typedef struct wick_part_layout {
    wick_part_role role;
    bool is_transposed; /* the outputs are its last axis */
    bool packs_outputs; /* a line's items belong to successive outputs, not inputs */
    bool is_blocked;    /* the inputs have two axes: groups, and each one's elements */
    bool is_flat;       /* the whole weight is one line */
    bool is_tiled;      /* several outputs may share an item */
    uint8_t plus;       /* is added to an item, and wraps round */
    uint8_t period;     /* a power of two: item i lies at places[i % period] among that many */
    uint8_t places[WICK_MOST_PLACES];
} wick_part_layout;

/* Some bits of each of `count` adjacent bytes, which go to adjacent bytes of a block. */
typedef struct wick_strip {
    uint16_t source, byte;
    uint8_t count; /* 1, 4 or 16; or 0, which ends a list */
    uint8_t from, to, mask;
} wick_strip;

/* A block format that can hold a joined weight. */
typedef struct wick_holder {
    const char *name;
    const wick_format *format; /* null for a built-in one in a loadable module */
    int group, code_bits;
    bool has_levels;  /* a code is an integer, not a float or an index into a table */
    bool has_zeros;   /* each group has its own */
    int zero;         /* otherwise, of all */
    wick_dtype scale; /* u8 for an exponent */
    const wick_strip *codes, *records;
} wick_holder;

struct wick_checkpoint {
    uint32_t abi_version;
    wick_checkpoint_info info;
    const wick_part_layout *layouts;        /* for each of info.parts */
    const wick_setting_role *setting_roles; /* for each of info.settings */
    uint8_t bits[9];                        /* that a code may have, the usual first; then 0 */
    const wick_holder *const *holders;      /* then null */
};

#endif
