/* Attention's two products, for a warp's 16 rows. Scores and values lie in its registers as
 * `mma.sync` leaves sums, whatever computes them: four lanes share every eighth row, and each of
 * those holds two adjacent columns of every eight.
 *
 * `score` adds to the scores, unless `keeps` is false, and calls `meanwhile` once. */
#include "cuda/attention/stage.h"
#include "cuda/product/groups.h"
#include "cuda/product/instructions.h"

WICK_INLINE int wick_own_row(int i) {
    return threadIdx.x / 32 * 16 + i * 8 + threadIdx.x % 32 / 4;
}

WICK_INLINE int wick_own_column(int j) {
    return j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2;
}

template <class Sum, int columns, class Visit>
WICK_INLINE void wick_each_sum(Sum (&sums)[2][columns], Visit visit) {
#pragma unroll
    for (int n = 0; n < 2 * columns; n++)
        visit(n % 2, n / 2, sums[n % 2][n / 2]);
}

template <class Task> struct wick_attention_in_registers {
    typedef typename Task::real real;
    typedef typename Task::Query Query;
    typedef typename Task::Key Key;
    typedef typename Task::Value Value;
    typedef wick_attention_tiles<Task> Tiles;

    template <bool keeps, class Scores, class Meanwhile>
    __device__ __forceinline__ void score(Scores &scores, const char *queries, const char *keys,
                                          Meanwhile meanwhile) const {
        constexpr int width = 16 / wick_greater<sizeof(Query), sizeof(Key)>;
        meanwhile();
        wick_each_sum(scores, [](int, int, real &score) { score = keeps ? score : 0; });
#pragma unroll 1
        for (int term = 0; term < Task::terms; term += width) {
            const uint32_t own_query = Tiles::Queries::at(wick_own_row(0), term);
            const uint32_t own_key = Tiles::Keys::at(wick_own_column(0), term);
            wick_each_sum(scores, [&](int i, int j, real &score) {
                const auto q =
                    *(const wick_pack<Query, width> *)(queries +
                                                       Tiles::Queries::move(own_query, 8 * i, 0));
                const auto k =
                    *(const wick_pack<Key, width> *)(keys + Tiles::Keys::move(
                                                                own_key, j / 2 * 8 + j % 2, 0));
#pragma unroll
                for (int n = 0; n < width; n++)
                    score = wick_multiply_add((real)q.lane[n], (real)k.lane[n], score);
            });
        }
    }

    /* A row's four lanes take turns to hand their weights round. */
    template <class Values, class Scores>
    __device__ __forceinline__ void gather(Values &values, const Scores &weights,
                                           const char *tile) const {
#pragma unroll 1
        for (int lane = 0; lane < 4; lane++) {
            const uint32_t own = Tiles::Values::at(2 * lane, wick_own_column(0));
#pragma unroll
            for (int k = 0; k < Task::keys / 4; k++) {
                const real weight[] = {__shfl_sync(~0u, weights[0][k], lane, 4),
                                       __shfl_sync(~0u, weights[1][k], lane, 4)};
                wick_each_sum(values, [&](int i, int j, real &value) {
                    const auto pair = *(
                        const wick_pack<Value, 2> *)(tile + Tiles::Values::move(
                                                                own, k / 2 * 8 + k % 2, j / 2 * 8));
                    value = wick_multiply_add(weight[i], (real)pair.lane[j % 2], value);
                });
            }
        }
    }
};

/* Weights become the first factor of tensor cores without leaving their registers. One half would
 * lose most of a weight's precision, so it is the sum of two `pieces`, unless it may be rounded. */
template <class Task> struct wick_attention_in_halves {
    static constexpr bool is_f16 = wick_is_same<typename Task::Query, wick_f16>;
    typedef typename wick_choice<is_f16, wick_mma_f16_f16, wick_mma_bf16_bf16>::type Instruction;
    typedef uint32_t Fragments[Task::pieces][2][2];

    /* Those of 16 keys. */
    template <class Scores> WICK_INLINE void split(const Scores &weights, int key, Fragments &to) {
#pragma unroll
        for (int n = 0; n < 4; n++) {
            const float *pair = &weights[n / 2][key / 4 + n % 2 * 2];
            float low = pair[0], high = pair[1];
#pragma unroll
            for (auto &piece : to) {
                uint32_t &word = piece[n / 2][n % 2];
                if constexpr (is_f16)
                    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
                else
                    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
                low -= is_f16 ? wick_convert_f16(word) : __uint_as_float(word << 16);
                high -= is_f16 ? wick_convert_f16(word >> 16) : __uint_as_float(word & 0xffff0000);
            }
        }
    }
};

template <class Task> struct wick_attention_in_warps : wick_attention_in_halves<Task> {
    typedef wick_attention_in_halves<Task> halves;
    typedef wick_attention_tiles<Task> Tiles;
    const wick_fragment_reader<typename Tiles::Queries, 16, WICK_X> q{threadIdx.x / 32 * 16};
    const wick_fragment_reader<typename Tiles::Keys, Task::keys, WICK_W> k{0};
    const wick_fragment_reader<typename Tiles::TurnedValues, Task::values, WICK_W> v{0};

    template <int columns>
    WICK_INLINE void add(float (&sums)[2][2 * columns], const uint32_t (&a)[2][2],
                         const uint32_t (&b)[columns][2]) {
#pragma unroll
        for (int j = 0; j < columns; j++)
            halves::Instruction::add(&sums[0][2 * j], &sums[1][2 * j], a[0], a[1], b[j]);
    }

    template <bool keeps, class Scores, class Meanwhile>
    __device__ __forceinline__ void score(Scores &scores, const char *queries, const char *keys,
                                          Meanwhile meanwhile) const {
        meanwhile();
        wick_each_sum(scores, [](int, int, float &score) { score = keeps ? score : 0; });
#pragma unroll
        for (int term = 0; term < Task::terms; term += 16) {
            uint32_t a[2][2], b[Task::keys / 8][2];
            q.read(queries, term, a);
            k.read(keys, term, b);
            add(scores, a, b);
        }
    }

    template <class Values, class Scores>
    __device__ __forceinline__ void gather(Values &values, const Scores &weights,
                                           const char *tile) const {
#pragma unroll
        for (int key = 0; key < Task::keys; key += 16) {
            typename halves::Fragments a;
            uint32_t b[Task::values / 8][2];
            v.read(tile, key, b);
            halves::split(weights, key, a);
#pragma unroll
            for (const auto &piece : a)
                add(values, piece, b);
        }
    }
};

template <class Task> struct wick_attention_in_groups : wick_attention_in_halves<Task> {
    typedef wick_attention_in_halves<Task> halves;
    typedef wick_attention_tiles<Task> Tiles;
    typedef typename halves::Instruction Instruction;
    const wick_group_reader<typename Tiles::Queries, 16, WICK_X> q{threadIdx.x / 32 * 16};
    const wick_group_reader<typename Tiles::Keys, Task::keys, WICK_W> k{0};
    const wick_group_reader<typename Tiles::TurnedValues, Task::values, WICK_W> v{0};

    template <bool keeps, class Scores, class Meanwhile>
    __device__ __forceinline__ void score(Scores &scores, const char *queries, const char *keys,
                                          Meanwhile meanwhile) const {
        wick_start_batch(scores, [&] {
            Instruction::template add_group<keeps, 0, 0>(scores, q.describe(queries, 0),
                                                         k.describe(keys, 0));
#pragma unroll
            for (int term = 16; term < Task::terms; term += 16)
                Instruction::template add_group<1, 0, 0>(scores, q.describe(queries, term),
                                                         k.describe(keys, term));
        });
        meanwhile();
        wick_await_batches<0>(scores);
    }

    template <class Values, class Scores>
    __device__ __forceinline__ void gather(Values &values, const Scores &weights,
                                           const char *tile) const {
        typename halves::Fragments a[Task::keys / 16];
#pragma unroll
        for (int key = 0; key < Task::keys; key += 16) {
            halves::split(weights, key, a[key / 16]);
#pragma unroll
            for (auto &piece : a[key / 16])
                wick_pin(piece);
        }
        wick_start_batch(values, [&] {
#pragma unroll
            for (int key = 0; key < Task::keys; key += 16)
#pragma unroll
                for (const auto &piece : a[key / 16])
                    Instruction::template add_group<1, 0, 1>(values, piece, v.describe(tile, key));
        });
        wick_await_batches<0>(values);
    }
};

/* Tensor cores are used from sm_80, as asynchronous copies are. */
template <class Task, class Query = typename Task::Query>
constexpr bool wick_suits_tensor_cores =
    sizeof(Query) == 2 && wick_has_async_copies &&wick_is_same<Query, typename Task::Key>
                              &&wick_is_same<Query, typename Task::Value>;

template <class Task>
using wick_attention_multiplier = typename wick_choice<
    Task::in_groups, wick_attention_in_groups<Task>,
    typename wick_choice<wick_suits_tensor_cores<Task>, wick_attention_in_warps<Task>,
                         wick_attention_in_registers<Task>>::type>::type;
