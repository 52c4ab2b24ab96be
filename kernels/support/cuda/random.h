/* The skeleton of uniform and normal. A thread makes the elements that share a counter. */
#include "cuda/single.h"
#include "random_problem.h"

WICK_INLINE int64_t wick_random_offset(const wick_random_problem &job, uint64_t index) {
    int64_t offset = 0;
#pragma unroll 1
    for (int axis = 0; axis + 1 < job.rank; index /= job.size[axis++])
        offset += (int64_t)(index % job.size[axis]) * job.stride[axis];
    return offset + (int64_t)index * job.stride[job.rank - 1];
}

template <class Op> WICK_INLINE void wick_random(char *out, const wick_random_problem &job) {
    using Element = typename Op::Element;
    using Word = typename Op::Word;
    constexpr int lanes = WICK_COUNTER_BYTES / sizeof(Word);
    using Pack = wick_pack<Element, lanes>;
    const bool is_dense = job.rank == 1 && job.stride[0] == sizeof(Element);
#pragma unroll 1
    for (uint64_t i = (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;
         i * lanes < job.skipped + job.count; i += (uint64_t)gridDim.x * blockDim.x) {
        uint64_t operands[3] = {job.first_counter + i, 0, 0};
        Op::Bits::run(wick_single{operands}, &job.seed);
        Pack pack;
#pragma unroll
        for (int lane = 0; lane < lanes; lane++) {
            const uint64_t word = operands[1 + 2 * lane / lanes] >> 8 * sizeof(Word) * lane % 64;
            pack.lane[lane] = wick_map_one<typename Op::Shape, Element>(word, job.params);
        }
        const uint64_t first = i * lanes - job.skipped; /* it may wrap, and is then too large */
        char *to = out + first * sizeof(Element);
        if (is_dense && first < job.count && job.count - first >= lanes &&
            (uint64_t)to % sizeof(Pack) == 0) {
            *(Pack *)to = pack;
            continue;
        }
#pragma unroll
        for (int lane = 0; lane < lanes; lane++)
            if (first + lane < job.count)
                *(Element *)(out + wick_random_offset(job, first + lane)) = pack.lane[lane];
    }
}

#define WICK_random(Op)                                                                            \
    extern "C" __global__ void Op##_random(char *out,                                              \
                                           const __grid_constant__ wick_random_problem job) {      \
        wick_random<Op>(out, job);                                                                 \
    }
