// Patterns of access whose cost is known. Each kernel is run by one warp.
typedef unsigned u32;

struct offsets {
    int of[32];
};

#define KERNEL(name) extern "C" __global__ void name(char *data, offsets offset)
#define OFFSET offset.of[threadIdx.x]

// In these each lane touches its offset, unless that is negative.
#define GLOBAL(name, instruction)                                                                  \
    KERNEL(name) {                                                                                 \
        if (OFFSET >= 0)                                                                           \
            asm volatile("{ .reg .b32 x<4>; " instruction "; }" ::"l"(data + OFFSET));             \
    }
#define SHARED(name, instruction)                                                                  \
    KERNEL(name) {                                                                                 \
        __shared__ __align__(128) char tile[8192];                                                 \
        if (OFFSET >= 0)                                                                           \
            asm volatile("{ .reg .b32 x<4>; " instruction                                          \
                         "; }" ::"r"((u32)__cvta_generic_to_shared(tile + OFFSET)),                \
                         "l"(data + 16 * threadIdx.x));                                            \
    }

GLOBAL(load_4, "ld.global.b32 x0, [%0]")
GLOBAL(load_16, "ld.v4.b32 {x0, x1, x2, x3}, [%0]")
GLOBAL(store_1, "st.global.b8 [%0], 0")
SHARED(shared_load_2, "ld.shared.u16 x0, [%0]")
SHARED(shared_load_4, "ld.shared.b32 x0, [%0]")
SHARED(shared_load_8, "ld.shared.v2.b32 {x0, x1}, [%0]")
SHARED(shared_load_16, "ld.shared.v4.b32 {x0, x1, x2, x3}, [%0]")
SHARED(shared_store_16, "st.shared.v4.b32 [%0], {0, 0, 0, 0}")
SHARED(one_matrix, "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {x0}, [%0]")
SHARED(four_matrices, "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {x0, x1, x2, x3}, [%0]")
SHARED(copy_16, "cp.async.cg.shared.global [%0], [%1], 16")
SHARED(copy_zeros, "cp.async.cg.shared.global [%0], [%1], 16, 0")

// In iteration i only lanes 8 i to 8 i + 7 store, all to one sector. Lanes that ran ahead into
// each other's iterations would seem to share it.
KERNEL(lanes_take_turns) {
#pragma unroll 1
    for (int i = 0; i < 4; i++)
        if (OFFSET / 8 == i)
            ((volatile int *)data)[threadIdx.x % 8] = 0;
}

// Odd lanes go through a block that lies after the store, and all store together.
KERNEL(lanes_meet_again) {
    asm volatile("{ .reg .pred p; .reg .b32 x; setp.ne.u32 p, %2, 0; @p bra aside;"
                 "back: st.global.b32 [%1], 0; bra done;"
                 "aside: ld.global.b32 x, [%0]; bra back;"
                 "done: }" ::"l"(data),
                 "l"(data + 4 * threadIdx.x), "r"(OFFSET % 2));
}
