/* Test values: the special ones of each dtype, and seeded random ones at many scales. */
#ifndef TESTS_SUPPORT_SAMPLES_H
#define TESTS_SUPPORT_SAMPLES_H

#include "support/kernel.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

typedef struct random_state {
    uint64_t counter;
} random_state;

/* The same text and number give the same values, whatever else runs. */
random_state seeded(const char *text, uint64_t number);

uint64_t random_bits(random_state *random);

/* From 0 to limit - 1. */
int64_t random_below(random_state *random, int64_t limit);

static inline bool one_in(random_state *random, int64_t odds) {
    return random_below(random, odds) == 0;
}

uint64_t random_element(random_state *random, wick_dtype dtype);
void random_array(random_state *random, wick_dtype dtype, void *array, size_t count);

/* One element's inputs. Some are related, so that they cancel, tie or nearly overflow. */
void random_inputs(random_state *random, const kernel *subject, uint64_t *arguments);

/* Values that every op should accept for its parameters. */
void random_params(random_state *random, const kernel *subject, uint64_t *arguments);

enum {
    MAX_SPECIALS = 1024
};

/* Writes a dtype's distinct special values, those that matter most first, and counts them. */
size_t special_elements(wick_dtype dtype, uint64_t *elements);

#endif
