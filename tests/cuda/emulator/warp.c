/* Instructions that a warp's lanes execute together. Each meets the others twice: to see what they
 * offer, and so that none moves on while its offer is still being read. */
#include "driver.h"

static int source_lane(shuffle_mode mode, int lane, int selector, int segment) {
    switch (mode) {
    case SHUFFLE_up: return lane - selector;
    case SHUFFLE_down: return lane + selector;
    case SHUFFLE_bfly: return lane ^ selector;
    default: return (lane & segment) | (selector & ~segment);
    }
}

u32 shuffle(shuffle_mode mode, u32 value, u32 selector, u32 bounds, u32 mask, bool *in_range) {
    static const char *const names[] = {"shfl.up", "shfl.down", "shfl.bfly", "shfl.idx"};
    int lane = (int)special.laneid;
    int segment = (int)(bounds >> 8 & 31);
    int limit = (lane & segment) | ((int)(bounds & 31) & ~segment);
    int source = source_lane(mode, lane, (int)(selector & 31), segment);
    *in_range = mode == SHUFFLE_up ? source >= limit : source <= limit;

    const void *offers[WARP_SIZE];
    meet_warp(names[mode], mask, &value, offers);
    const u32 *offer = offers[*in_range ? source : lane];
    u32 result = offer ? *offer : JUNK * 0x01010101U; /* an absent lane's value is undefined */
    meet_warp(names[mode], mask, &value, NULL);
    return result;
}

u32 ballot(bool vote, u32 mask) {
    static const char name[] = "vote";
    const void *offers[WARP_SIZE];
    meet_warp(name, mask, &vote, offers);
    u32 votes = 0;
    for (int lane = 0; lane < WARP_SIZE; lane++)
        if (offers[lane] && *(const bool *)offers[lane])
            votes |= 1U << lane;
    meet_warp(name, mask, &vote, NULL);
    return votes;
}

/* Four lanes share a row of A or a column of B. Each holds two adjacent terms of every eight. */
static u16 term(const void *const *offers, u32 line, u32 k, u32 slot) {
    const u32 *registers = offers[line * 4 + k % 8 / 2];
    return (u16)(registers[slot] >> k % 2 * 16);
}

void multiply_tiles(f32 (*widen)(u16), const u32 *factors, f32 *sums) {
    static const char name[] = "mma";
    const void *offers[WARP_SIZE];
    meet_warp(name, UINT32_MAX, factors, offers);
    for (int lane = 0; lane < WARP_SIZE; lane++)
        if (!offers[lane])
            fault(CUDA_ERROR_LAUNCH_FAILED, "mma without lane %d", lane);
    for (u32 i = 0; i < 4; i++) {
        u32 row = special.laneid / 4 + i / 2 * 8;
        u32 column = special.laneid % 4 * 2 + i % 2;
        f64 sum = sums[i];
        for (u32 k = 0; k < 16; k++)
            sum += (f64)widen(term(offers, row % 8, k, row / 8 + k / 8 * 2)) *
                   widen(term(offers, column, k, 4 + k / 8));
        sums[i] = result_f32((f32)sum);
    }
    meet_warp(name, UINT32_MAX, factors, NULL);
}
