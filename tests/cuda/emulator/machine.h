/* What translated PTX is compiled against: its registers, and the services of the emulated GPU. */
#ifndef WICK_EMULATOR_MACHINE_H
#define WICK_EMULATOR_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

typedef int8_t s8;
typedef uint8_t u8;
typedef int16_t s16;
typedef uint16_t u16;
typedef int32_t s32;
typedef uint32_t u32;
typedef int64_t s64;
typedef uint64_t u64;
__extension__ typedef __int128 s128;
__extension__ typedef unsigned __int128 u128;
typedef float f32;
typedef double f64;

/* A register, or any other operand. The host is little-endian, so a narrow member is the low end.
 */
typedef union word {
    u64 u64;
    s64 s64;
    u32 u32;
    s32 s32;
    u16 u16;
    s16 s16;
    u8 u8;
    s8 s8;
    f64 f64;
    f32 f32;
    bool pred;
} word;

/* Memory. An address carries its space in high bits that no host pointer has. */

typedef enum space {
    SPACE_any = 0, /* in an instruction: a generic access; in an address: a host pointer */
    SPACE_global,
    SPACE_table, /* a module's own global variables */
    SPACE_const,
    SPACE_local,
    SPACE_param,
    SPACE_shared
} space;

enum {
    SPACE_SHIFT = 53,
    SHARED_SHIFT = 20 /* shared variable i lies above (i + 1) << SHARED_SHIFT */
};

#define ADDRESS(space, place) ((u64)(space) << SPACE_SHIFT | (u64)(place))

typedef enum action {
    READ,
    WRITE,
    ATOMIC,
    READ_MATRIX, /* by ldmatrix */
    START_COPY,  /* to a cp.async's destination, when it is issued */
    END_COPY     /* and when it is waited for */
} action;

/* Checks an access by the running thread, and gives the host memory behind it. A `site` numbers an
 * instruction, as ptx/flow.lua describes. */
void *reach(space expected, u64 address, size_t bytes, action what, u32 site);

/* cp.async, which has two sites, and its commit_group and wait_group. */
void start_copy(u32 to, u64 from, u32 bytes, u32 source_bytes, u32 least_bytes, u32 site);
void commit_copies(void);
void await_copies(u32 groups_left);

/* Threads. */

typedef struct triple {
    u32 x, y, z;
} triple;

/* The special registers of the running thread. */
extern struct special {
    triple tid, ntid, ctaid, nctaid;
    u32 laneid;
} special;

/* Stops the launch, as a GPU's trap does. */
_Noreturn void trap(void);

/* Gives the number of the block's threads that voted true. */
u32 sync_block(bool vote);
void sync_warp(u32 mask);

/* Waits for any lanes that are behind, and gives the mask of those that come to the same site. */
u32 converge(u32 site);

/* At the top of a loop. While traffic is counted, it keeps the lanes in the same iteration. */
void begin_iteration(u32 site);

typedef enum shuffle_mode {
    SHUFFLE_up,
    SHUFFLE_down,
    SHUFFLE_bfly,
    SHUFFLE_idx
} shuffle_mode;

u32 shuffle(shuffle_mode mode, u32 value, u32 selector, u32 bounds, u32 mask, bool *in_range);
u32 ballot(bool vote, u32 mask);
u32 match_any(u64 value, u32 mask);

typedef enum reduction {
    REDUCE_add,
    REDUCE_min,
    REDUCE_max,
    REDUCE_and,
    REDUCE_or,
    REDUCE_xor
} reduction;

u32 reduce_warp(reduction how, s64 value, u32 mask);

typedef enum factor_type {
    FACTOR_f16,
    FACTOR_bf16,
    FACTOR_s8,
    FACTOR_u8
} factor_type;

/* mma and ldmatrix. Each gives up to four registers, the first lowest. They take no arrays, since
 * each array in a kernel is a guarded variable, and many of those are slow to compile. */
u128 multiply_tiles(u32 rows, u32 depth, factor_type a_type, factor_type b_type, u32 a0, u32 a1,
                    u32 a2, u32 a3, u32 b0, u32 b1, u32 c0, u32 c1, u32 c2, u32 c3);
u128 load_matrices(u32 count, bool transposes, u32 address, u32 site);

/* wgmma, on the sums that the thread has put in `own_group_sums`. With no descriptor for A, that is
 * in the four registers. */
u32 *own_group_sums(void);
void multiply_in_group(u32 columns, factor_type type, bool keeps, bool turns_a, bool turns_b, u64 a,
                       u64 b, u32 a0, u32 a1, u32 a2, u32 a3);
void commit_products(void);
void await_products(u32 groups_left);

/* Arithmetic that C has no operator for. */

#define IS_SIGNED(type) ((type)-1 < 0)

typedef enum rounding {
    ROUND_rn,
    ROUND_rz,
    ROUND_rm,
    ROUND_rp
} rounding;

void set_rounding(rounding mode);
f32 result_f32(f32 x);
f64 result_f64(f64 x);
f32 flush_f32(f32 x);
f64 high_half(f64 x);
f64 smaller(f64 a, f64 b);
f64 larger(f64 a, f64 b);
f64 to_whole(rounding mode, f64 x);
u64 to_integer(f64 whole, int bits, bool is_signed, int source_bits);
u16 to_f16(f64 x);
u16 to_bf16(f64 x);
f32 from_f16(u16 bits);
f32 from_bf16(u16 bits);
u16 fma_f16(u16 a, u16 b, u16 c);
u16 fma_bf16(u16 a, u16 b, u16 c);
u32 look_up_bits(u32 a, u32 b, u32 c, u8 table);
u64 extract_bits(u64 x, u32 start, u32 length, u32 width, bool is_signed);
u64 insert_bits(u64 field, u64 x, u32 start, u32 length, u32 width);
u64 reverse_bits(u64 x);
u32 permute_bytes(u32 low, u32 high, u32 selectors);
u32 dot_bytes(u32 a, bool a_is_signed, u32 b, bool b_is_signed);
u32 dot_halves(u32 a, bool a_is_signed, u16 b, bool b_is_signed);

/* What a translated module describes itself with. Each list ends with a zeroed entry. */

typedef struct variable {
    u32 alignment;
    u32 bytes; /* of a shared variable: 0 if the kernel doesn't use it */
    bool dynamic;
} variable;

typedef struct entry {
    const char *name;
    void (*run)(void *const *params);
    const variable *params;
    const variable *shared;
    u32 most_threads; /* in a block; 0 if the kernel sets no bound */
} entry;

typedef struct program {
    int ptx_version; /* 87 for 8.7 */
    int capability;  /* 80 for sm_80 */
    const entry *kernels;
} program;

#pragma GCC visibility pop

#endif
