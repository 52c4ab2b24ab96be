/* The CUDA skeleton for maps. A thread loads several packs of each input before it uses any. */
#include "cuda/bits.h"

/* One pack of each operand, in registers. */
template <int pack_lanes> struct wick_place {
    enum {
        lanes = pack_lanes
    };
    wick_bits *packs;

    template <class T> __device__ __forceinline__ wick_pack<T, lanes> load(int operand) const {
        return packs[operand].template as<T, lanes>();
    }

    template <class T>
    __device__ __forceinline__ void store(int operand, const wick_pack<T, lanes> &pack) const {
        packs[operand] = wick_bits::of(pack);
    }
};

/* A pack of an input. One that isn't wide is constant along it, and only one element is loaded.
 * That has registers of its own, since a load waits for any earlier one into the same. */
template <int lanes> struct wick_fetched {
    wick_bits whole, level;

    __device__ __forceinline__ void fetch(const char *from, int size, bool is_wide) {
        if (lanes == 1 || is_wide)
            whole.read(from, size * lanes);
        if (lanes > 1 && !is_wide)
            level.read(from, size);
    }

    __device__ __forceinline__ wick_bits pack(int size, bool is_wide) const {
        return lanes == 1 || is_wide ? wick_bits(whole) : level.spread(size);
    }
};

#include "cuda/transpose.h"

template <int operands> struct wick_layout { WICK_MAP_PROBLEM(operands); };

/* The packs that a thread has in hand, and where they lie. */
template <class Op, class Index, int lanes, int steps> struct wick_map_thread {
    static constexpr unsigned all = (1u << lanes) - 1;
    const wick_array<char *, Op::operands> &data;
    const wick_layout<Op::operands> &layout;
    struct step {
        Index offset[Op::operands];
        unsigned real; /* a bit for each lane that is in the row */
        wick_fetched<lanes> inputs[Op::operands];
    } at[steps];

    /* It clears no pack, as that would come after the loads, and wait for them. */
    __device__ __forceinline__ wick_map_thread(decltype(data) data, decltype(layout) layout)
        : data(data), layout(layout) {}

    __device__ __forceinline__ void move(step &own, int axis, Index places) const {
#pragma unroll
        for (int i = 0; i < Op::operands; i++)
            own.offset[i] += places * wick_stride_as<Index>(layout.stride[i][axis]);
    }

    __device__ __forceinline__ void find(Index first, Index apart) {
        Index rest[steps], inner[steps];
#pragma unroll
        for (int s = 0; s < steps; s++) {
            rest[s] = first + s * apart;
            inner[s] = layout.rank == 1 ? rest[s] : wick_divide(rest[s], layout.axes[0]);
#pragma unroll
            for (int i = 0; i < Op::operands; i++)
                at[s].offset[i] = 0;
        }
#pragma unroll 1
        for (int axis = 1; axis < (int)layout.rank; axis++)
#pragma unroll
            for (int s = 0; s < steps; s++)
                move(at[s], axis, wick_divide(rest[s], layout.axes[axis]));
#pragma unroll
        for (int s = 0; s < steps; s++) {
            const Index lead =
                layout.lead + at[s].offset[Op::inputs] & layout.lead_mask & lanes - 1;
            const Index column = inner[s] * lanes - lead;
            const unsigned real = lanes == 1
                                      ? 1
                                      : wick_real_lanes<lanes>(wick_signed(column),
                                                               wick_signed((Index)layout.columns));
            at[s].real = first + s * apart < (Index)layout.packs ? real : 0;
            move(at[s], 0, column);
        }
    }

    __device__ __forceinline__ char *address(const step &own, int operand) const {
        return data.at[operand] +
               (int64_t)wick_signed(own.offset[operand]) * wick_operand_size<Op>(operand);
    }

    __device__ __forceinline__ void fetch() {
#pragma unroll
        for (int s = 0; s < steps; s++)
#pragma unroll
            for (int i = 0; i < Op::inputs; i++) {
                const bool is_wide = lanes > 1 && layout.wide >> i & 1;
                const bool is_level = lanes == 1 || layout.level >> i & 1;
                if (!WICK_IS_NUMBER(i) && (is_wide ? at[s].real == all : is_level && at[s].real))
                    at[s].inputs[i].fetch(address(at[s], i), wick_operand_size<Op>(i), is_wide);
            }
    }

    /* A pack at either end of a row may be short, and then moves an element at a time. */
    __device__ __forceinline__ void finish(const step &own, const wick_word *params) const {
        const bool is_short = lanes > 1 && own.real != all;
        wick_bits packs[Op::operands];
#pragma unroll
        for (int i = 0; i < Op::inputs; i++) {
            const int size = wick_operand_size<Op>(i);
            packs[i] = own.inputs[i].pack(size, layout.wide >> i & 1);
            if (WICK_IS_NUMBER(i))
                packs[i] = wick_bits::of_number(data.at[i], size);
            else if (lanes > 1 && (layout.wide >> i & 1 ? is_short : !(layout.level >> i & 1)))
                packs[i].template gather<lanes>(address(own, i), size, size, own.real);
        }
        Op::run(wick_place<lanes>{packs}, params);
#pragma unroll
        for (int i = Op::inputs; i < Op::operands; i++) {
            const int size = wick_operand_size<Op>(i);
            if (is_short)
                packs[i].template scatter<lanes>(address(own, i), size, size, own.real);
            else
                packs[i].write(address(own, i), size * lanes);
        }
    }

    /* Packs take turns in the first one's registers, so that their code is not repeated. */
    __device__ __forceinline__ void finish(const wick_word *params) {
#pragma unroll(lanes == 1 ? steps : 1)
        for (int turn = 0; turn < steps; turn++) {
            if (at[0].real)
                finish(at[0], params);
#pragma unroll
            for (int s = 1; s < steps; s++)
                at[s - 1] = at[s];
        }
    }
};

template <class Op> WICK_INLINE constexpr int wick_input_bytes(int inputs = Op::inputs) {
    return inputs > 0 ? wick_input_bytes<Op>(inputs - 1) + wick_operand_size<Op>(inputs - 1) : 0;
}

template <class Op, class Index, int lanes>
WICK_INLINE void wick_map(const wick_array<char *, Op::operands> &data, const wick_word *params,
                          const wick_layout<Op::operands> &layout) {
    constexpr int bytes = wick_input_bytes<Op>() * lanes; /* 32 in flight will do */
    constexpr int steps = bytes < 16 ? WICK_MAP_STEPS : bytes <= 64 ? 2 : 1;
    const Index threads = (Index)gridDim.x * WICK_MAP_THREADS;
#pragma unroll 1
    for (Index first = (Index)blockIdx.x * WICK_MAP_THREADS + threadIdx.x;
         first < (Index)layout.packs; first += steps * threads) {
        wick_map_thread<Op, Index, lanes, steps> thread(data, layout);
        thread.find(first, threads);
        thread.fetch();
        thread.finish(params);
    }
}

/* No __launch_bounds__: given one, ptxas spills registers to fit more blocks. A block of 256
 * threads can be launched whatever it uses. */
#define WICK_MAP_KERNEL(Op, variant, Index, lanes)                                                 \
    extern "C" __global__ void Op##_##variant(                                                     \
        const __grid_constant__ wick_array<char *, Op::operands> data,                             \
        const __grid_constant__ wick_array<wick_word, Op::words> params,                           \
        const __grid_constant__ wick_layout<Op::operands> layout) {                                \
        wick_map<Op, Index, lanes>(data, params.at, layout);                                       \
    }

#define WICK_contiguous32(Op)                                                                      \
    WICK_MAP_KERNEL(Op, contiguous32, uint32_t, WICK_PACK_BYTES / Op::widest)
#define WICK_contiguous64(Op)                                                                      \
    WICK_MAP_KERNEL(Op, contiguous64, uint64_t, WICK_PACK_BYTES / Op::widest)
#define WICK_strided32(Op) WICK_MAP_KERNEL(Op, strided32, uint32_t, 1)
#define WICK_strided64(Op) WICK_MAP_KERNEL(Op, strided64, uint64_t, 1)
