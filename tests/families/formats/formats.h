/* Quantized tensors for tests, and what their bytes mean. */
#ifndef TESTS_FAMILIES_FORMATS_FORMATS_H
#define TESTS_FAMILIES_FORMATS_FORMATS_H

#include <wick/weights.h>

#include "families/family.h"

/* An element's value is product - bias. */
typedef struct element {
    long double product, bias;
} element;

typedef element block_decoder(const uint8_t *block, int i);

/* A format as the tests know it, apart from its template. */
typedef struct known_format {
    const char *name;
    int block, bytes;
    block_decoder *decode;
    struct {
        wick_dtype dtype; /* none if the list is over; u8 for a power of two */
        int at;
    } reals[2];
    void (*choose_odd_reals)(uint8_t *block, long double size); /* or null */
    int packed_bytes;                                           /* at most, if more than `bytes` */
    bool has_float_levels, is_sampled, is_own;
    bool rounds_levels; /* a CPU does, with x. They reach 1, and an f32 scale starts the block. */
    const wick_format *format;
} known_format;

/* The next format that the machine has, or null after the last. Each CUDA kernel takes seconds to
 * compile for the emulator, so a brief run there keeps to those that `few` names. Elsewhere, one
 * that `is_sampled` comes at one `turn` in four, and more seldom as the effort falls, or at 0. */
const known_format *next_format(const known_format *previous, const char *few, int turn);

#define FOR_TURN(f, few, turn)                                                                     \
    for (const known_format *(f) = next_format(NULL, few, turn); f; (f) = next_format(f, few, turn))
#define FOR_FORMATS(f, few) FOR_TURN(f, few, __LINE__)
#define FOR_EVERY_FORMAT(f, few) FOR_TURN(f, few, 0)

#define USUAL_FORMAT "q4_k"

/* Any built-in format that the build has. With none, it skips the test. */
const known_format *some_format(void);

/* Random bits, but for scales that are finite and moderate. Unless it `is_dense`, its rows lie in
 * any order, with gaps. */
wick_tensor random_quantized(const known_format *f, shape sizes, bool is_dense);

/* The block that holds an element, by its index in row-major order. */
uint8_t *block_at(const known_format *f, wick_tensor q, int64_t index);
element element_at(const known_format *f, wick_tensor q, int64_t index);

/* Gives a block new scales, of up to `size`. */
void choose_reals(const known_format *f, uint8_t *block, long double size);

#endif
