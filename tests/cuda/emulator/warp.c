/* Instructions by which a warp's lanes share values. */
#include "driver.h"

typedef struct shuffling {
    u32 value, source, result;
} shuffling;

static void settle_shuffle(void *const *offers) {
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        shuffling *taker = offers[lane];
        if (!taker)
            continue;
        const shuffling *giver = offers[taker->source];
        taker->result = giver ? giver->value : JUNK * 0x01010101U; /* which is undefined */
    }
}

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
    shuffling offer = {.value = value, .source = (u32)(*in_range ? source : lane)};
    meet_warp(names[mode], mask, &offer, settle_shuffle);
    return offer.result;
}

typedef struct matching {
    u64 value;
    u32 alike;
} matching;

static void settle_match(void *const *offers) {
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        matching *own = offers[lane];
        for (u32 other = 0; own && other < WARP_SIZE; other++)
            if (offers[other] && ((const matching *)offers[other])->value == own->value)
                own->alike |= 1U << other;
    }
}

u32 match_any(u64 value, u32 mask) {
    matching offer = {.value = value};
    meet_warp("match", mask, &offer, settle_match);
    return offer.alike;
}

typedef struct reducing {
    reduction how;
    s64 value;
} reducing;

static s64 combine(reduction how, s64 a, s64 b) {
    switch (how) {
    case REDUCE_add: return a + b;
    case REDUCE_min: return a < b ? a : b;
    case REDUCE_max: return a > b ? a : b;
    case REDUCE_and: return a & b;
    case REDUCE_or: return a | b;
    default: return a ^ b;
    }
}

static void settle_reduction(void *const *offers) {
    reducing *first = NULL;
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        reducing *each = offers[lane];
        if (each && first)
            first->value = combine(first->how, first->value, each->value);
        else if (each)
            first = each;
    }
    for (u32 lane = 0; first && lane < WARP_SIZE; lane++)
        if (offers[lane])
            ((reducing *)offers[lane])->value = first->value;
}

static u32 reduce(const char *instruction, reduction how, s64 value, u32 mask) {
    reducing offer = {how, value};
    meet_warp(instruction, mask, &offer, settle_reduction);
    return (u32)offer.value;
}

u32 reduce_warp(reduction how, s64 value, u32 mask) {
    static const char *const names[] = {"redux.add", "redux.min", "redux.max",
                                        "redux.and", "redux.or",  "redux.xor"};
    return reduce(names[how], how, value, mask);
}

u32 ballot(bool vote, u32 mask) {
    return reduce("vote", REDUCE_or, (s64)vote << special.laneid, mask);
}
