/* All that the encoders know of a format, as the generator derives it. */
#ifndef WICK_ENCODING_H
#define WICK_ENCODING_H

#ifndef __CUDACC_RTC__
#include <stdbool.h>
#include <stdint.h>
#endif

enum {
    WICK_MAX_BLOCK = 256,
    WICK_MAX_BLOCK_GROUPS = 16,
    WICK_MAX_TABLE = 16
};

/* A block's fields are numbered: its codes, and then these. A coefficient has a real for each
 * group, and then a factor for each. Zeros take the place of the bias's factors. */
enum {
    WICK_FACTOR_FIELDS = WICK_MAX_BLOCK_GROUPS,
    WICK_SCALE_FIELDS = 0,
    WICK_BIAS_FIELDS = 2 * WICK_MAX_BLOCK_GROUPS,
    WICK_SUM_FIELDS = 4 * WICK_MAX_BLOCK_GROUPS,
    WICK_OTHER_FIELDS = 5 * WICK_MAX_BLOCK_GROUPS /* in all */
};

typedef enum wick_real_kind {
    WICK_REAL_NONE = 0,
    WICK_REAL_F16,
    WICK_REAL_BF16,
    WICK_REAL_F32,
    WICK_REAL_POWER, /* of two */
    WICK_REAL_SMALL
} wick_real_kind;

/* A float of few bits, with subnormals. If it has a sign, that is its eighth bit. */
typedef struct wick_small_float {
    int mantissa_bits;
    float least_normal;
} wick_small_float;

/* The integers that a field can stand for. Its bits are those of the integer less `offset`. */
typedef struct wick_integer_range {
    float lowest, highest, offset;
} wick_integer_range;

/* A scale or a bias: a real for the section, times an integer for each group. */
typedef struct wick_coefficient {
    wick_real_kind kind;
    float multiple;             /* a power of two of either sign: the real over what is stored */
    bool has_sign;              /* if not, what is stored is never negative */
    wick_small_float small;     /* if that is its kind */
    int32_t exponent_offset;    /* a power's field is its exponent less this */
    float least, most;          /* the real's magnitude; only a power has a least */
    wick_integer_range factors; /* 1 to 1 if there are none */
    float sign;                 /* that the coefficient has in every group, or 0 if it is free */
} wick_coefficient;

/* Adjacent bits of one field that lie in one 32-bit word of the block. */
typedef struct wick_bit_run {
    uint16_t field;
    uint8_t from, to; /* the lowest bit, in the field and in the word */
    uint32_t mask;    /* in the word */
} wick_bit_run;

/* Codes that are the digits in base 3 of a byte's fraction. The byte replaces one of them. */
typedef struct wick_digits {
    int16_t field;
    int16_t codes[5]; /* from the point, or -1 for a digit that is 0 */
} wick_digits;

struct wick_encoding {
    int block, group, words;
    int section; /* the elements that share reals, and are encoded together: a block or a group */

    /* The levels are a table's, or those of a small float, or else every integer in the range. */
    wick_integer_range levels;
    int table_size;
    float table[WICK_MAX_TABLE], codes[WICK_MAX_TABLE]; /* distinct levels from the least */
    bool has_fractions;                                 /* in that table */
    wick_small_float float_levels;

    /* A value is scale * level - bias, or else scale * (level - zero) with its group's zero. */
    wick_coefficient scale, bias;
    wick_integer_range zeros;

    /* The sums of the levels of equal parts of the block. Reals are multiplied by the scale. */
    int sum_count;
    wick_real_kind sum_kind;

    int digit_bytes;
    const wick_digits *digits;
    const wick_bit_run *runs;  /* in order of word */
    const uint8_t *run_counts; /* for each word */
};

#endif
