/* Loops that do nothing but move memory, or nothing but multiply and add. */
#include "simd/simd.h"
#include "simd/vector.h"

enum {
    VECTORS_PER_BLOCK = BENCH_BLOCK_BYTES / VECTOR_BYTES,
    LANES = VECTOR_BYTES / sizeof(float),
/* Enough independent sums to hide the latency of every unit, and few enough for the registers. */
#if defined(__aarch64__)
    SUMS = 24
#else
    SUMS = 12
#endif
};

/* Spare instructions cost bandwidth, since they leave room for fewer loads in flight. So these
 * functions are inlined with constant arguments, and their loops unrolled. */
#define INLINE static inline __attribute__((always_inline))

typedef enum access {
    READ,
    WRITE,
    STREAM
} access;

INLINE void touch_block(bit_vector *at, access how, bit_vector *bits) {
#pragma GCC unroll 16
    for (size_t i = 0; i < VECTORS_PER_BLOCK; i++) {
        if (how == READ)
            *bits ^= at[i];
        else if (how == WRITE)
            at[i] = *bits;
        else
            stream_vector(&at[i], *bits);
    }
}

INLINE void touch(const struct bench_stream *stream, size_t step, access how, bit_vector *bits) {
    bit_vector *at = (bit_vector *)(void *)stream->data + step * stream->blocks * VECTORS_PER_BLOCK;
    if (__builtin_expect(stream->blocks == 1, 1))
        touch_block(at, how, bits);
    else
        for (size_t block = 0; block < stream->blocks; block++)
            touch_block(at + block * VECTORS_PER_BLOCK, how, bits);
}

INLINE int64_t move_streams(const bench_traffic *traffic, size_t first_step, size_t steps,
                            int reads, int writes, access how) {
    struct bench_stream streams[WICK_MAX_OPERANDS]; /* a copy, which no store can alias */
#pragma GCC unroll 16
    for (int s = 0; s < WICK_MAX_OPERANDS; s++)
        streams[s] = traffic->streams[s];
    bit_vector total = {0};
    for (size_t step = first_step; step < first_step + steps; step++) {
        bit_vector bits = {1};
#pragma GCC unroll 4
        for (int s = 0; s < reads; s++)
            touch(&streams[s], step, READ, &bits);
#pragma GCC unroll 4
        for (int s = 0; s < writes; s++)
            touch(&streams[reads + s], step, how, &bits);
        total ^= bits;
    }
    finish_streaming();
    int64_t result = 0;
    for (size_t lane = 0; lane < VECTOR_BYTES / sizeof(int64_t); lane++)
        result ^= total[lane];
    return result;
}

INLINE int64_t move_with(const bench_traffic *traffic, size_t first, size_t steps, access how) {
    int reads = traffic->read_count, writes = traffic->write_count;
    if (reads == 2 && writes == 0)
        return move_streams(traffic, first, steps, 2, 0, how);
    if (reads == 1 && writes == 1)
        return move_streams(traffic, first, steps, 1, 1, how);
    if (reads == 2 && writes == 1)
        return move_streams(traffic, first, steps, 2, 1, how);
    if (reads == 3 && writes == 1)
        return move_streams(traffic, first, steps, 3, 1, how);
    return move_streams(traffic, first, steps, reads, writes, how);
}

static int64_t move(const bench_traffic *traffic, size_t first_step, size_t steps) {
    return traffic->non_temporal ? move_with(traffic, first_step, steps, STREAM)
                                 : move_with(traffic, first_step, steps, WRITE);
}

static float multiply_add(size_t steps, float factor) {
    f32_vector sums[SUMS], total = {0};
#pragma GCC unroll 24
    for (int i = 0; i < SUMS; i++)
        sums[i] = total + (float)i;
    for (size_t step = 0; step < steps; step++) {
#pragma GCC unroll 24
        for (int i = 0; i < SUMS; i++)
            sums[i] += sums[i] * factor;
    }
#pragma GCC unroll 24
    for (int i = 0; i < SUMS; i++)
        total += sums[i];
    float result = 0;
    for (int lane = 0; lane < LANES; lane++)
        result += total[lane];
    return result;
}

const bench_ceiling_loops WITH_WIDTH(bench_ceiling_loops) = {move, multiply_add, SUMS * 2 * LANES};
