#include "blocks.h"

#include <math.h>

#include "element.h"

enum {
    MOST_TRIES = 10000,
    MOST_ELEMENTS = 256,
    MOST_REDRAWN = 64 /* bytes */
};

static wick_format_info info_of(const wick_format *format) {
    wick_format_info info = {.size = sizeof info};
    wick_format_describe(format, &info);
    return info;
}

void measure_by_dequantizing(const void *how, const uint8_t *block, float *sizes) {
    const wick_format_info info = info_of(how);
    const int64_t length = info.block;
    wick_tensor q, out = wick_vector(sizes, WICK_F32, length);
    const wick_args args = {sizeof args, &q, 1, &out, 1, NULL, 0};
    const bool is_decoded =
        wick_quantized_view(block, (size_t)info.block_bytes, how, 1, &length, &q) == WICK_OK &&
        wick_call_by_name(NULL, "dequantize", &args) == WICK_OK;
    for (int i = 0; i < length; i++)
        sizes[i] = is_decoded ? fabsf(sizes[i]) : 1;
}

/* The elements that are too large, or so small as to slow a CPU; and one more if all are small. */
static int count_faults(const float *sizes, int count) {
    int faults = 0;
    bool are_small = true;
    for (int i = 0; i < count; i++) {
        faults += !(sizes[i] < 16) || (sizes[i] > 0 && sizes[i] < 0x1p-40F);
        are_small &= sizes[i] <= 0.25F;
    }
    return faults + are_small;
}

/* A block of many floats would hardly ever be right at once. So a run of its bytes is drawn again
 * at a time, and is kept if it does no harm. */
static void draw_block(wick_format_info info, uint8_t *block, block_measure *measure,
                       const void *how, uint64_t *state) {
    const size_t bytes = (size_t)info.block_bytes;
    float sizes[MOST_ELEMENTS];
    uint8_t before[MOST_REDRAWN];
    for (size_t i = 0; i < bytes; i++)
        block[i] = (uint8_t)next_random(state);
    measure(how, block, sizes);
    int faults = count_faults(sizes, info.block);
    for (int tries = 0; faults > 0 && tries < MOST_TRIES; tries++) {
        const size_t first = next_random(state) % bytes;
        const size_t count = 1 + next_random(state) % (bytes < MOST_REDRAWN ? bytes : MOST_REDRAWN);
        for (size_t i = 0; i < count; i++) {
            before[i] = block[(first + i) % bytes];
            block[(first + i) % bytes] = (uint8_t)next_random(state);
        }
        measure(how, block, sizes);
        const int found = count_faults(sizes, info.block);
        for (size_t i = 0; found > faults && i < count; i++)
            block[(first + i) % bytes] = before[i];
        faults = found < faults ? found : faults;
    }
}

void draw_blocks(const wick_format *format, void *blocks, size_t bytes, block_measure *measure,
                 const void *how, uint64_t *state) {
    const wick_format_info info = info_of(format);
    for (size_t at = 0; at < bytes; at += (size_t)info.block_bytes)
        draw_block(info, (uint8_t *)blocks + at, measure, how, state);
}
