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

    /* A block's fields are numbered: its codes, then these for the scale, then for the bias. */
    WICK_COEFFICIENT_FIELDS = 1 + WICK_MAX_BLOCK_GROUPS /* the real, then each group's factor */
};

typedef enum wick_real_kind {
    WICK_REAL_NONE = 0,
    WICK_REAL_F16,
    WICK_REAL_BF16,
    WICK_REAL_F32,
    WICK_REAL_POWER /* of two */
} wick_real_kind;

/* The integers that a field can stand for. Its bits are those of the integer less `offset`. */
typedef struct wick_integer_range {
    float lowest, highest, offset;
} wick_integer_range;

/* A scale or a bias: a real for the block, times an integer for each group. */
typedef struct wick_coefficient {
    wick_real_kind kind;
    bool is_negated;            /* the block holds minus the real */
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

struct wick_encoding {
    int block, group, words;
    wick_integer_range levels;
    int table_size;               /* 0 if every integer in `levels` is one */
    int8_t table[16], codes[16];  /* the distinct levels from the least, and the code of each */
    wick_coefficient scale, bias; /* value = scale * level - bias */
    const wick_bit_run *runs;     /* in order of word */
    const uint8_t *run_counts;    /* for each word */
};

#endif
