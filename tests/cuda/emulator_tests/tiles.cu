// Kernels that use tensor cores and asynchronous copies. tiles.c checks their results.
//
// Where a lane's elements lie is written here as the PTX manual's "Matrix Fragments" sections have
// it, element by element and shape by shape, and shares nothing with the emulator's own account.
typedef unsigned u32;

#define KERNEL extern "C" __global__ void
#define GROUP (threadIdx.x >> 2)
#define IN_GROUP (threadIdx.x % 4)

// Declares a lane's fragment of a matrix whose rows have `width` elements.
#define FRAGMENT(name, type, count, matrix, width, row, column)                                    \
    u32 name[4] = {};                                                                              \
    for (u32 i = 0; i < (count); i++)                                                              \
    name[i * sizeof(type) / 4] |= (u32)((const type *)matrix)[(row) * (width) + (column)]          \
                                  << i * sizeof(type) % 4 * 8

// c += a b, with all three in rows. The instruction's operands are %0 to %3, %4 to %7, %8 and %9.
#define PRODUCT(name, shape, types, operands)                                                      \
    KERNEL name(const void *left, const void *right, u32(*sums)[8]) {                              \
        shape##_A;                                                                                 \
        shape##_B;                                                                                 \
        u32 *top = &sums[GROUP][IN_GROUP * 2], *bottom = &sums[GROUP + 8][IN_GROUP * 2];           \
        asm("mma.sync.aligned." types " " operands ";"                                             \
            : "+r"(top[0]), "+r"(top[1]), "+r"(bottom[0]), "+r"(bottom[1])                         \
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                   \
    }

#define ONE_BY_ONE "{%0, %1}, {%4}, {%8}, {%0, %1}"
#define TWO_BY_ONE "{%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3}"
#define FOUR_BY_TWO "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}"

typedef unsigned short u16;
typedef unsigned char u8;

#define HALVES_16_8_A                                                                              \
    FRAGMENT(a, u16, 4, left, 8, i < 2 ? GROUP : GROUP + 8, IN_GROUP * 2 + (i & 1))
#define HALVES_16_8_B FRAGMENT(b, u16, 2, right, 8, IN_GROUP * 2 + i, GROUP)
#define HALVES_16_16_A                                                                             \
    FRAGMENT(a, u16, 8, left, 16, i < 2 || (4 <= i && i < 6) ? GROUP : GROUP + 8,                  \
             IN_GROUP * 2 + (i & 1) + (i < 4 ? 0 : 8))
#define HALVES_16_16_B                                                                             \
    FRAGMENT(b, u16, 4, right, 8, IN_GROUP * 2 + (i & 1) + (i < 2 ? 0 : 8), GROUP)
#define BYTES_8_16_A FRAGMENT(a, u8, 4, left, 16, GROUP, IN_GROUP * 4 + i)
#define BYTES_8_16_B FRAGMENT(b, u8, 4, right, 8, IN_GROUP * 4 + i, GROUP)
#define BYTES_16_16_A                                                                              \
    FRAGMENT(a, u8, 8, left, 16, i < 4 ? GROUP : GROUP + 8, IN_GROUP * 4 + (i & 3))
#define BYTES_16_16_B BYTES_8_16_B
#define BYTES_16_32_A                                                                              \
    FRAGMENT(a, u8, 16, left, 32, i < 4 || (8 <= i && i < 12) ? GROUP : GROUP + 8,                 \
             IN_GROUP * 4 + (i & 3) + (i < 8 ? 0 : 16))
#define BYTES_16_32_B FRAGMENT(b, u8, 8, right, 8, IN_GROUP * 4 + (i & 3) + (i < 4 ? 0 : 16), GROUP)

#define HALVES(m, k, type, operands)                                                               \
    PRODUCT(product_##m##_##k##_##type##_##type, HALVES_##m##_##k,                                 \
            "m" #m "n8k" #k ".row.col.f32." #type "." #type ".f32", operands)
#define BYTES(m, k, a, b, operands)                                                                \
    PRODUCT(product_##m##_##k##_##a##_##b, BYTES_##m##_##k,                                        \
            "m" #m "n8k" #k ".row.col.s32." #a "." #b ".s32", operands)
#define ALL_BYTES(m, k, operands)                                                                  \
    BYTES(m, k, s8, s8, operands)                                                                  \
    BYTES(m, k, s8, u8, operands)                                                                  \
    BYTES(m, k, u8, s8, operands)                                                                  \
    BYTES(m, k, u8, u8, operands)

HALVES(16, 8, f16, TWO_BY_ONE)
ALL_BYTES(8, 16, ONE_BY_ONE)
#if __CUDA_ARCH__ >= 800
HALVES(16, 8, bf16, TWO_BY_ONE)
HALVES(16, 16, f16, FOUR_BY_TWO)
HALVES(16, 16, bf16, FOUR_BY_TWO)
ALL_BYTES(16, 16, TWO_BY_ONE)
ALL_BYTES(16, 32, FOUR_BY_TWO)
#endif

// Element j of line i holds 8 i + j, and lane l names line 31 - l.
KERNEL matrices(u32 (*out)[14]) {
    __shared__ __align__(16) u16 lines[32][8];
    for (u32 j = 0; j < 8; j++)
        lines[threadIdx.x][j] = threadIdx.x * 8 + j;
    __syncwarp();
    const u32 at = __cvta_generic_to_shared(lines[31 - threadIdx.x]);
    u32 *r = out[threadIdx.x];
#define LOAD(kind, first)                                                                          \
    asm volatile("ldmatrix.sync.aligned.m8n8.x1" kind ".shared.b16 {%0}, [%7];"                    \
                 "ldmatrix.sync.aligned.m8n8.x2" kind ".shared::cta.b16 {%1, %2}, [%7];"           \
                 "ldmatrix.sync.aligned.m8n8.x4" kind ".shared.b16 {%3, %4, %5, %6}, [%7];"        \
                 : "=r"(r[first]), "=r"(r[first + 1]), "=r"(r[first + 2]), "=r"(r[first + 3]),     \
                   "=r"(r[first + 4]), "=r"(r[first + 5]), "=r"(r[first + 6])                      \
                 : "r"(at)                                                                         \
                 : "memory")
    LOAD("", 0);
    LOAD(".trans", 7);
}

// One matrix takes the addresses of eight lanes. The others give nonsense.
KERNEL unused_addresses(u32 *out) {
    __shared__ uint4 lines[8];
    const u32 at = threadIdx.x < 8 ? __cvta_generic_to_shared(&lines[threadIdx.x]) : 1U << 30;
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(*out) : "r"(at));
}

#if __CUDA_ARCH__ >= 800
// Each thread fills 64 bytes from the same 64 of `in`, in three groups with an empty one among
// them. The third copy takes as many bytes as the thread's number, up to 16; the last is from
// nowhere.
KERNEL copies(const u8 (*in)[64], uint4 (*out)[4]) {
    extern __shared__ uint4 written[][4];
    extern __shared__ uint4 same_memory[];
    const u32 to = __cvta_generic_to_shared(written[threadIdx.x]);
    const size_t from = __cvta_generic_to_global(in[threadIdx.x]);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"
                 "cp.async.ca.shared.global [%0+4], [%1+4], 4, 4;"
                 "cp.async.ca.shared::cta.global.L2::64B [%0+8], [%1+8], 8;"
                 "cp.async.commit_group;"
                 "cp.async.cg.shared.global.L2::128B [%0+16], [%1+16], 16;"
                 "cp.async.commit_group;"
                 "cp.async.commit_group;"
                 "cp.async.cg.shared.global [%0+32], [%1+32], 16, %2;"
                 "cp.async.ca.shared.global [%0+48], [%3], 16, 0;"
                 "cp.async.wait_group 2;" ::"r"(to),
                 "l"(from), "r"(min(threadIdx.x, 16)), "l"(0ULL)
                 : "memory");
    out[threadIdx.x][0] = written[threadIdx.x][0];
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    out[threadIdx.x][1] = written[threadIdx.x][1];
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    const u32 other = threadIdx.x ^ 32;
    out[other][2] = same_memory[4 * other + 2];
    out[other][3] = same_memory[4 * other + 3];
}
#endif
