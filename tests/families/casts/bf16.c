/* Rounding f32 to bf16, which some targets have an instruction for. All must give the same bits. */
#include "families/family.h"

FAMILY_OPS("cast");

enum {
    HALVES_COUNT = 1 << 16,
    TIE = 0x8000
};

static uint16_t nearest(uint32_t bits) {
    const uint32_t kept = bits >> 16, dropped = bits & 0xffff;
    if ((bits & 0x7fffffff) > 0x7f800000)
        return 0x7fc0;
    return (uint16_t)(kept + (dropped > TIE || (dropped == TIE && kept % 2)));
}

/* Casts every f32 with that low half. The order puts NaNs and subnormals among other numbers. */
static void check_low_half(wick_tensor x, wick_tensor out, uint32_t low) {
    uint32_t *from = x.data;
    const uint16_t *to = out.data;
    for (uint32_t i = 0; i < HALVES_COUNT; i++)
        from[i] = i * 4099 << 16 | low;
    RUN("cast", .inputs = {x}, .outputs = {out});
    for (uint32_t i = 0; i < HALVES_COUNT; i++)
        if (to[i] != nearest(from[i]))
            fail_msg("%08" PRIx32 " became %04x, not %04x", from[i], to[i], nearest(from[i]));
}

TEST(numbers_beside_every_tie_round_to_even) {
    const wick_tensor x = dense_tensor(WICK_F32, SHAPE(HALVES_COUNT));
    const wick_tensor out = dense_tensor(WICK_BF16, SHAPE(HALVES_COUNT));
    const uint32_t lows[] = {0, 1, TIE - 1, TIE, TIE + 1, 0xffff};
    for (size_t i = 0; i < COUNT_OF(lows); i++)
        check_low_half(x, out, lows[i]);
}

TEST(every_f32_rounds_to_even) {
    need_effort(1000);
    const wick_tensor x = dense_tensor(WICK_F32, SHAPE(HALVES_COUNT));
    const wick_tensor out = dense_tensor(WICK_BF16, SHAPE(HALVES_COUNT));
    for (uint32_t low = 0; low < HALVES_COUNT; low++)
        check_low_half(x, out, low);
}

TEST(any_layout_rounds_alike) {
    FOR_CASES(100) {
        const shape sizes = random_shape(dice, 2000);
        const wick_tensor x = strided_tensor(WICK_F32, sizes),
                          out = strided_tensor(WICK_BF16, sizes);
        fill_any(x);
        RUN_EVERY_WAY("cast", .inputs = {x}, .outputs = {out});
        for (int64_t i = 0; i < count_of(x); i++)
            assert_int_equal(bits_at(out, i), nearest((uint32_t)bits_at(x, i)));
    }
}
