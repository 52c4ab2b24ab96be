/* A block's share of a softmax: some rows of one unit, a run of keys, and some columns of the
 * values. The text before this may define WICK_ATTENTION_BLOCK, in place of the general one, and
 * WICK_KEY_FORMAT and WICK_VALUE_FORMAT, each as the source of a `format`. */
#include "attention_launch.h"
#include "cuda/point.h"
#include "cuda/quantized/unit.h"

#ifndef WICK_KEY_FORMAT
#define WICK_KEY_FORMAT typedef void format;
#endif
#ifndef WICK_VALUE_FORMAT
#define WICK_VALUE_FORMAT typedef void format;
#endif

namespace wick_of_keys {
WICK_KEY_FORMAT
}

namespace wick_of_values {
WICK_VALUE_FORMAT
}

template <class T> WICK_INLINE bool wick_is_finite(T x) {
    return x - x == 0;
}

/* The number of a key. */
typedef wick_choice<wick_known.has_small_indices, int32_t, int64_t>::type wick_key;

struct wick_keys {
    wick_key first, end;

    __device__ __forceinline__ bool is_empty() const {
        return first >= end;
    }

    __device__ __forceinline__ bool has(wick_key key) const {
        return (first <= key) & (key < end);
    }

    __device__ __forceinline__ wick_keys within(wick_keys other) const {
        return {max(first, other.first), min(end, other.end)};
    }

    /* Either may be empty only if its first is the call's end, and its end is 0. */
    __device__ __forceinline__ wick_keys joined(wick_keys other) const {
        return {min(first, other.first), max(end, other.end)};
    }

    __device__ __forceinline__ wick_keys of_lane(int lane) const {
        return {__shfl_sync(~0u, first, lane), __shfl_sync(~0u, end, lane)};
    }

    __device__ __forceinline__ wick_keys of_warp() const {
        wick_keys all = *this;
#pragma unroll
        for (int apart = 1; apart < 32; apart *= 2)
            all = all.joined(all.of_lane(threadIdx.x % 32 ^ apart));
        return all.of_lane(0); /* which tells the compiler that the lanes agree */
    }
};

template <class Operation> struct wick_attention_task {
    typedef Operation Op;
    typedef wick_point<Op, wick_attention_call> Walk;
    typedef typename Op::real real;

    /* The types that tiles hold. */
    template <class Format, class T>
    using staged = typename wick_choice<wick_is_same<Format, void>, T, float>::type;
    typedef typename Op::query Query;
    typedef staged<wick_of_keys::format, typename Op::key> Key;
    typedef staged<wick_of_values::format, typename Op::value> Value;
    static constexpr int size =
        wick_greater<sizeof(Query), wick_greater<sizeof(Key), sizeof(Value)>>;

#ifdef WICK_ATTENTION_BLOCK
    static constexpr wick_attention_block block = WICK_ATTENTION_BLOCK;
#else
    static constexpr wick_attention_block block = wick_general_attention_block(size);
#endif
    static constexpr int rows = block.rows, keys = block.keys, dim = block.dim;
    static constexpr int values = block.values, terms = block.terms, pieces = block.pieces;
    static constexpr int threads = wick_attention_threads(block), lanes = block.lanes;
    static constexpr int wide = block.wide, known_variant = block.variant;
    static constexpr bool in_groups = block.in_groups, is_deep = block.is_deep;
    static constexpr bool is_general = known_variant == WICK_ANY_VARIANT;

    const wick_attention_call &call;
    const wick_attention_problem &problem;
    uint64_t number;
    int64_t unit, first_row, first_value, run;
    wick_position<Op::accesses, Op::loops> corner; /* of the unit */

    __device__ __forceinline__ void find_corner() {
        uint64_t rest = unit;
        corner = {};
#pragma unroll 1
        for (int axis = (int)problem.unit_rank; axis-- > 0;) {
            const uint64_t place = wick_divide(rest, call.grid.units[axis]);
#pragma unroll
            for (int i = 0; i < Op::accesses; i++)
                corner.offsets[i] += place * problem.strides[i].unit[axis];
#pragma unroll
            for (int i = 0; i < Op::loops; i++)
                if (problem.unit_loops[axis] == i)
                    corner.at[i] = i == Op::head_loop ? place * problem.group : place;
        }
    }

    /* In each band the last rows come first, as under a causal mask they have the most to do. The
     * last band may be short, and its other tasks are past the last unit. */
    __device__ __forceinline__ void place(uint64_t own) {
        const wick_attention_grid &grid = call.grid;
        number = own;
        const uint64_t in_band = wick_divide(own, grid.in_band);
        const uint64_t down = grid.down.extent - 1 - wick_divide(own, grid.down);
        own = own * grid.in_band.extent + in_band;
        const uint64_t across = wick_divide(own, grid.across);
        first_row = lanes ? 0 : down * rows;
        first_value = lanes ? 0 : across * values;
        run = wick_divide(own, grid.runs);
        unit = own;
        find_corner();
    }

    /* Works it all out afresh, so that no register need hold it during the loop before. */
    __device__ __forceinline__ void refresh() {
        asm volatile("" : "+l"(number));
        place(number);
    }

    /* A row past the last is that again. */
    __device__ __forceinline__ Walk walk_to(int64_t row, bool reports = false) const {
        Walk walk = {corner, call, true, reports, 0};
        uint64_t query = min(row, problem.rows - 1);
        const uint64_t head = wick_divide(query, call.grid.group);
#pragma unroll
        for (int i = 0; i < Op::accesses; i++)
            if (i != WICK_ATTENTION_K && i != WICK_ATTENTION_V)
                walk.offsets[i] +=
                    query * problem.strides[i].query + head * problem.strides[i].head;
        if constexpr (Op::query_loop >= 0)
            walk.at[Op::query_loop] = query;
        if constexpr (Op::head_loop >= 0)
            walk.at[Op::head_loop] += head;
        return walk;
    }

    __device__ __forceinline__ char *row_of(int access, int64_t row) const {
        return call.origins[access] + (int64_t)walk_to(row).offsets[access];
    }

    /* The keys that a row's bounds let it see. */
    __device__ __forceinline__ wick_keys sight_of(int64_t row) const {
        Walk walk = walk_to(row, true);
        const auto bounds = Op::bound(walk);
        const int64_t length = bounds.at[2];
        const bool fits = call.least_length <= length && length <= problem.keys;
        if (walk.is_good && !fits)
            wick_record_fault(call.length_fault, length, problem.keys, 0, 0);
        const int64_t first = max(bounds.at[0], (int64_t)0), end = min(bounds.at[1], length);
        const bool sees = walk.is_good && fits && first < end && row < problem.rows;
        return {(wick_key)(sees ? first : problem.keys), (wick_key)(sees ? end : 0)};
    }

    /* The runs share out evenly the keys that the block's rows see, in whole steps. */
    template <int step> __device__ __forceinline__ wick_keys own_run(wick_keys all) const {
        uint64_t share = (all.is_empty() ? 0 : all.end - all.first) + problem.runs - 1;
        wick_divide(share, call.grid.runs);
        share = (share + step - 1) / step * step;
        const int64_t first = min(all.first + run * (int64_t)share, (int64_t)all.end);
        return {(wick_key)first, (wick_key)min(first + (int64_t)share, (int64_t)all.end)};
    }

    __device__ __forceinline__ int variant() const {
        return is_general ? (int)problem.variant : known_variant;
    }

    __device__ __forceinline__ bool has_hook() const {
        return Op::hooked >> variant() & 1;
    }

    __device__ __forceinline__ bool has_test() const {
        return Op::tested >> variant() & 1;
    }

    /* exp(scale (score - peak)) 2^lift. In f32 it errs by two units in the last place, and only
     * there are the last two taken. */
    WICK_INLINE real weigh(real score, real peak, real scale = 1, int lift = 0) {
        if constexpr (sizeof(real) == 8) {
            return wick_apply<typename Op::weigh, real>(score, peak);
        } else {
            float weight = __fmaf_rn(score - peak, scale * 1.44269504f, lift);
            asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(weight));
            return weight;
        }
    }
};
