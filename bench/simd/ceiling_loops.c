/* Loops that do nothing but move memory, or nothing but multiply and add. */
#include "simd/simd.h"
#include "simd/vector.h"

enum {
    VECTORS_PER_BLOCK = BENCH_BLOCK_BYTES / VECTOR_BYTES,
    LANES = VECTOR_BYTES / sizeof(float),
/* Enough independent sums to hide the latency of every unit, and few enough for the registers. */
#if defined(__aarch64__) || VECTOR_BYTES == 64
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

#define FOR_EACH_SUM _Pragma("GCC unroll 24") for (int i = 0; i < SUMS; i++)

static float multiply_add(size_t steps, float factor) {
    f32_vector sums[SUMS], total = {0};
    FOR_EACH_SUM {
        sums[i] = total + (float)i;
    }
    for (size_t step = 0; step < steps; step++) {
        FOR_EACH_SUM {
            sums[i] += sums[i] * factor;
        }
    }
    FOR_EACH_SUM {
        total += sums[i];
    }
    float result = 0;
    for (int lane = 0; lane < LANES; lane++)
        result += total[lane];
    return result;
}

/* The same loop around an instruction that the compiler's flags don't allow. */
#define DEFINE_LOOP(name, place, text)                                                             \
    static float name(size_t steps, float factor) {                                                \
        const f32_vector factors = factor - (f32_vector){0};                                       \
        f32_vector sums[SUMS] = {{0}};                                                             \
        for (size_t step = 0; step < steps; step++)                                                \
            FOR_EACH_SUM {                                                                         \
                __asm__ volatile(text "\n" : "+" place(sums[i]) : place(factors));                 \
            }                                                                                      \
        return sums[0][0];                                                                         \
    }

#if VECTOR_BYTES == 64
DEFINE_LOOP(vdpbf16ps, "v", "vdpbf16ps %1, %1, %0")
DEFINE_LOOP(vpdpbusd, "v", "vpdpbusd %1, %1, %0")
#elif VECTOR_BYTES == 32
DEFINE_LOOP(vpdpbusd, "x", "%{vex%} vpdpbusd %1, %1, %0")
#elif defined(__aarch64__)
#if defined(__clang__)
#define WITH(extension) __attribute__((target(extension)))
#else
#define WITH(extension) __attribute__((target("arch=armv8.2-a+" extension)))
#endif
#define DEFINE_ARM_LOOP(name, extension, text) WITH(extension) DEFINE_LOOP(name, "w", text)
DEFINE_ARM_LOOP(bfmmla, "bf16", "bfmmla %0.4s, %1.8h, %1.8h")
DEFINE_ARM_LOOP(smmla, "i8mm", "smmla %0.4s, %1.16b, %1.16b")
DEFINE_ARM_LOOP(sdot, "dotprod", "sdot %0.4s, %1.16b, %1.16b")
#endif

/* The operations of one step, if an instruction adds `products` to each lane. */
#define OPERATIONS(products) (SUMS * LANES * 2 * (products))

static const bench_multiply_add multiply_adds[] = {
    {"FMA", BENCH_F32, WICK_TARGET_PORTABLE, OPERATIONS(1), multiply_add},
#if VECTOR_BYTES == 64
    {"vdpbf16ps", BENCH_BF16, WICK_TARGET_AVX512_BF16, OPERATIONS(2), vdpbf16ps},
    {"vpdpbusd", BENCH_BYTES, WICK_TARGET_AVX512_VNNI, OPERATIONS(4), vpdpbusd},
#elif VECTOR_BYTES == 32
    {"vpdpbusd", BENCH_BYTES, WICK_TARGET_AVX2_VNNI, OPERATIONS(4), vpdpbusd},
#elif defined(__aarch64__)
    {"bfmmla", BENCH_BF16, WICK_TARGET_NEON_BF16, OPERATIONS(4), bfmmla},
    {"smmla", BENCH_BYTES, WICK_TARGET_NEON_I8MM, OPERATIONS(8), smmla},
    {"sdot", BENCH_BYTES, WICK_TARGET_NEON_DOT, OPERATIONS(4), sdot},
#endif
    {0}};

const bench_ceiling_loops WITH_WIDTH(bench_ceiling_loops) = {move, multiply_adds};
