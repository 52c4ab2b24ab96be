/* mma and ldmatrix, after the PTX manual's "Matrix Fragments" and "Warp-level matrix load".
 *
 * Both deal in 8 by 8 matrices of 16-bit elements, or 8 by 16 of bytes, that take one register in
 * each lane: lanes 4 i to 4 i + 3 hold line i, in order. */
#include <string.h>

#include "driver.h"

enum {
    LINES = 8,
    LINE_BYTES = 16,
    DEEPEST = 32
};

static void require_whole_warp(const char *instruction, void *const *offers) {
    for (u32 lane = 0; lane < WARP_SIZE; lane++)
        if (!offers[lane])
            fault(CUDA_ERROR_LAUNCH_FAILED, "%s without lane %u", instruction, lane);
}

static u128 joined(const u32 *registers) {
    u128 all;
    memcpy(&all, registers, sizeof all);
    return all;
}

typedef struct fragments {
    u32 rows, depth;
    factor_type a_type, b_type;
    u32 a[4], b[2], sums[4];
} fragments;

static u32 terms_in_register(factor_type type) {
    return type == FACTOR_f16 || type == FACTOR_bf16 ? 2 : 4;
}

f64 factor_term(factor_type type, u32 bits, u32 index) {
    switch (type) {
    case FACTOR_f16: return from_f16((u16)(bits >> 16 * index));
    case FACTOR_bf16: return from_bf16((u16)(bits >> 16 * index));
    case FACTOR_s8: return (s8)(bits >> 8 * index);
    default: return (u8)(bits >> 8 * index);
    }
}

/* A's registers go down the rows and then along the depth, and B's along the depth. */
static void unpack(const fragments *own, u32 lane, f64 (*a)[DEEPEST], f64 (*b)[LINES]) {
    const u32 terms = terms_in_register(own->a_type), halves = own->rows / LINES;
    for (u32 step = 0; step * 4 * terms < own->depth; step++) {
        for (u32 i = 0; i < terms; i++) {
            const u32 k = (step * 4 + lane % 4) * terms + i;
            for (u32 half = 0; half < halves; half++)
                a[half * LINES + lane / 4][k] =
                    factor_term(own->a_type, own->a[step * halves + half], i);
            b[k][lane / 4] = factor_term(own->b_type, own->b[step], i);
        }
    }
}

/* Integer sums wrap. */
u32 accumulated(factor_type type, u32 sum, f64 products) {
    if (terms_in_register(type) == 4)
        return sum + (u32)(s32)products;
    return (word){.f32 = result_f32((f32)((word){.u32 = sum}.f32 + products))}.u32;
}

static void settle_product(void *const *offers) {
    require_whole_warp("mma", offers);
    const fragments *first = offers[0];
    f64 a[2 * LINES][DEEPEST], b[DEEPEST][LINES];
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        if (memcmp(offers[lane], first, offsetof(fragments, a)) != 0)
            fault(CUDA_ERROR_LAUNCH_FAILED, "lanes 0 and %u are at different mmas", lane);
        unpack(offers[lane], lane, a, b);
    }
    for (u32 row = 0; row < first->rows; row++) {
        f64 products[LINES] = {0};
        for (u32 k = 0; k < first->depth; k++)
            for (u32 column = 0; column < LINES; column++)
                products[column] += a[row][k] * b[k][column];
        for (u32 column = 0; column < LINES; column++) {
            fragments *holder = offers[row % LINES * 4 + column / 2];
            u32 *sum = &holder->sums[row / LINES * 2 + column % 2];
            *sum = accumulated(first->a_type, *sum, products[column]);
        }
    }
}

u128 multiply_tiles(u32 rows, u32 depth, factor_type a_type, factor_type b_type, u32 a0, u32 a1,
                    u32 a2, u32 a3, u32 b0, u32 b1, u32 c0, u32 c1, u32 c2, u32 c3) {
    fragments own = {rows, depth, a_type, b_type, {a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}};
    meet_warp("mma", UINT32_MAX, &own, settle_product);
    return joined(own.sums);
}

typedef struct loading {
    u32 count;
    bool transposes;
    u16 line[LINES]; /* lane 8 m + i brings line i of matrix m */
    u32 registers[4];
} loading;

static u32 element(void *const *offers, u32 matrix, u32 row, u32 column) {
    if (((const loading *)offers[0])->transposes)
        return ((const loading *)offers[matrix * LINES + column])->line[row];
    return ((const loading *)offers[matrix * LINES + row])->line[column];
}

static void settle_load(void *const *offers) {
    require_whole_warp("ldmatrix", offers);
    const loading *first = offers[0];
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        loading *own = offers[lane];
        if (own->count != first->count || own->transposes != first->transposes)
            fault(CUDA_ERROR_LAUNCH_FAILED, "lanes 0 and %u are at different ldmatrixes", lane);
        for (u32 matrix = 0; matrix < own->count; matrix++)
            own->registers[matrix] = element(offers, matrix, lane / 4, lane % 4 * 2) |
                                     element(offers, matrix, lane / 4, lane % 4 * 2 + 1) << 16;
    }
}

u128 load_matrices(u32 count, bool transposes, u32 address, u32 site) {
    loading own = {.count = count, .transposes = transposes};
    if (special.laneid < count * LINES)
        memcpy(own.line, reach(SPACE_shared, address, LINE_BYTES, READ_MATRIX, site), LINE_BYTES);
    else if (settings.capability < 80) /* where even the addresses that go unused must be valid */
        check_shared(address, LINE_BYTES);
    meet_warp("ldmatrix", UINT32_MAX, &own, settle_load);
    return joined(own.registers);
}
