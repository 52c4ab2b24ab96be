/* Checks the models against the instructions, on a CPU that has them. */
#include <stdio.h>
#include <stdlib.h>

#include <wick/context.h>

#include "models/instructions.h"
#include "support/samples.h"

enum {
    TRIALS = 200000,
    LANES = 16,
    EXIT_SKIPPED = 77
};

typedef struct operands {
    uint32_t sums[LANES], a[LANES], b[LANES];
} operands;

#define DEFINE_HARDWARE(name, text, width)                                                         \
    static void name(void *sums, const void *a, const void *b, size_t bytes) {                     \
        (void)bytes;                                                                               \
        __asm__ volatile("vmovups (%0), %%" width "0\n"                                            \
                         "vmovups (%1), %%" width "1\n" text " (%2), %%" width "1, %%" width "0\n" \
                         "vmovups %%" width "0, (%0)\n"                                            \
                         "vzeroupper" ::"r"(sums),                                                 \
                         "r"(a), "r"(b)                                                            \
                         : "xmm0", "xmm1", "memory");                                              \
    }

DEFINE_HARDWARE(vex_vpdpbusd, "%{vex%} vpdpbusd", "ymm")
DEFINE_HARDWARE(vpdpbusd, "vpdpbusd", "zmm")
DEFINE_HARDWARE(vdpbf16ps, "vdpbf16ps", "zmm")

static void vcvtneps2bf16(void *halves, const void *a, const void *b, size_t bytes) {
    (void)b, (void)bytes;
    __asm__ volatile("vcvtneps2bf16 (%1), %%ymm0\n"
                     "vmovups %%ymm0, (%0)\n"
                     "vzeroupper" ::"r"(halves),
                     "r"(a)
                     : "xmm0", "memory");
}

typedef struct pairing {
    const char *name;
    wick_target needs;
    size_t bytes;
    bool sums_floats;
    instruction *hardware, *model;
} pairing;

static const pairing pairings[] = {
    {"vpdpbusd", WICK_TARGET_AVX2_VNNI, 32, false, vex_vpdpbusd, model_vpdpbusd},
    {"vpdpbusd", WICK_TARGET_AVX512_VNNI, 64, false, vpdpbusd, model_vpdpbusd},
    {"vdpbf16ps", WICK_TARGET_AVX512_BF16, 64, true, vdpbf16ps, model_vdpbf16ps},
    {"vcvtneps2bf16", WICK_TARGET_AVX512_BF16, 64, false, vcvtneps2bf16, model_vcvtneps2bf16}};

/* An f32 whose exponent field is from `least` to `least + span - 1`. Half have few bits set, or few
 * clear, and so make ties and land beside powers of two. */
static uint32_t random_float(random_state *dice, int least, int span) {
    const uint32_t bits = (uint32_t)random_bits(dice), few = bits & 0x10003;
    const uint32_t fractions[] = {bits, bits, few, ~few};
    return (bits & 0x80000000) | (uint32_t)(least + random_below(dice, span)) << 23 |
           (fractions[random_below(dice, 4)] & 0x7fffff);
}

static uint32_t random_pair(random_state *dice, int least, int span) {
    const uint32_t even = random_float(dice, least, span);
    return even >> 16 | (random_float(dice, least, span) & 0xffff0000);
}

/* In turn: any bits, ordinary numbers, products near the least normal f32, products near half of
 * its last place, subnormal factors, and overflow. */
static operands random_operands(random_state *dice, int trial) {
    static const struct {
        int sums, a, b, span; /* of exponent fields */
    } scales[] = {{0, 0, 0, 256}, {120, 120, 120, 16}, {0, 62, 62, 3},
                  {0, 50, 50, 4}, {0, 0, 125, 3},      {252, 188, 190, 4}};
    const size_t scale = (size_t)trial % (sizeof scales / sizeof *scales);
    const int span = scales[scale].span;
    operands x;
    for (int lane = 0; lane < LANES; lane++) {
        x.sums[lane] = random_float(dice, scales[scale].sums, span);
        x.a[lane] = random_pair(dice, scales[scale].a, span);
        x.b[lane] = random_pair(dice, scales[scale].b, span);
    }
    return x;
}

static bool is_nan(uint32_t bits) {
    return (bits & INT32_MAX) > 0x7f800000;
}

static bool agrees(const pairing *both) {
    random_state dice = seeded(both->name, 0);
    for (int trial = 0; trial < TRIALS; trial++) {
        const operands given = random_operands(&dice, trial);
        operands real = given, modelled = given;
        both->hardware(real.sums, given.a, given.b, both->bytes);
        both->model(modelled.sums, given.a, given.b, both->bytes);
        for (int i = 0; i < LANES; i++) {
            if (real.sums[i] == modelled.sums[i] ||
                (both->sums_floats && is_nan(real.sums[i]) && is_nan(modelled.sums[i])))
                continue;
            printf("%s of %08x, %08x and %08x is %08x, but its model gives %08x\n", both->name,
                   given.sums[i], given.a[i], given.b[i], real.sums[i], modelled.sums[i]);
            return false;
        }
    }
    printf("%s of %s agrees with its model\n", both->name, wick_target_name(both->needs));
    return true;
}

int main(void) {
    int status = EXIT_SKIPPED;
    for (size_t i = 0; i < sizeof pairings / sizeof *pairings && status != EXIT_FAILURE; i++)
        if (wick_target_available(pairings[i].needs))
            status = agrees(&pairings[i]) ? EXIT_SUCCESS : EXIT_FAILURE;
    return status;
}
