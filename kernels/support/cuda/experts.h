/* Grouping a product's rows by their experts, and moving them to and from their new places. A row's
 * result doesn't depend on its place among its expert's, so atomics may hand those out. */
#include "cuda/fault.h"
#include "experts_problem.h"

WICK_INLINE char *wick_row_at(const wick_experts_problem &p, int operand, uint32_t row) {
    char *at = p.data[operand];
    for (int axis = p.rows.rank; axis-- > 0;)
        at +=
            (int64_t)wick_divide(row, p.rows.sizes[axis]) * p.rows.operands[operand].strides[axis];
    return at;
}

/* Or -1, once it has been reported. */
WICK_INLINE int wick_expert_of(const wick_experts_problem &p, uint32_t row) {
    const char *at = wick_row_at(p, WICK_ROW_INDEX, row);
    const int64_t index = p.rows.operands[WICK_ROW_INDEX].size == 8 ? *(const int64_t *)at
                          : p.rows.is_index_signed                  ? *(const int32_t *)at
                                                   : (int64_t) * (const uint32_t *)at;
    if ((uint64_t)index < (uint64_t)p.rows.experts)
        return (int)index;
    wick_record_fault(p.fault, 1, 0, p.rows.experts, index);
    return -1;
}

/* One block does it all. */
WICK_INLINE void wick_group_rows(const wick_experts_problem &p) {
    const int first = threadIdx.x, step = WICK_GROUPING_THREADS, tile = (int)p.tile_rows;
    for (int64_t i = first; i < p.rows.experts; i += step)
        p.cursors[i] = 0;
    for (int64_t i = first; i < p.tiles * tile; i += step)
        p.order[i] = -1;
    for (int64_t i = first; i < p.tiles; i += step)
        p.picks[i] = -1;
    __syncthreads();
    for (int64_t row = first; row < p.rows.count; row += step)
        if (const int expert = wick_expert_of(p, (uint32_t)row); expert >= 0)
            atomicAdd(&p.cursors[expert], 1);
    __syncthreads();
    for (int expert = 0, start = 0; first == 0 && expert < p.rows.experts; expert++) {
        const int count = p.cursors[expert];
        p.cursors[expert] = start;
        start += (count + tile - 1) / tile * tile;
    }
    __syncthreads();
    for (int64_t row = first; row < p.rows.count; row += step)
        if (const int expert = wick_expert_of(p, (uint32_t)row); expert >= 0) {
            const int place = atomicAdd(&p.cursors[expert], 1);
            p.order[place] = (int)row;
            if (place % tile == 0)
                p.picks[place / tile] = expert;
        }
}

template <class T> WICK_INLINE void wick_move_row(const wick_experts_problem &p, int64_t place) {
    const auto &own = p.rows.operands[p.operand];
    const int row = p.order[place];
    T *grouped = (T *)p.grouped[p.operand] + place * own.length;
    char *given = wick_row_at(p, p.operand, max(row, 0));
#pragma unroll 4
    for (int64_t i = threadIdx.x; i < own.length; i += WICK_GROUPING_THREADS)
        if (p.operand == WICK_ROW_X)
            grouped[i] = row < 0 ? 0 : *(const T *)(given + i * own.step);
        else if (row >= 0)
            *(T *)(given + i * own.step) = grouped[i];
}

/* A block takes a row. */
WICK_INLINE void wick_move_rows(const wick_experts_problem &p) {
    for (int64_t place = blockIdx.x; place < p.tiles * p.tile_rows; place += gridDim.x)
        switch (p.rows.operands[p.operand].size) {
        case 1: wick_move_row<uint8_t>(p, place); break;
        case 2: wick_move_row<uint16_t>(p, place); break;
        case 4: wick_move_row<uint32_t>(p, place); break;
        default: wick_move_row<uint64_t>(p, place);
        }
}

#define WICK_EXPERTS_KERNEL(Op, variant, run)                                                      \
    extern "C" __global__ void Op##_##variant(const __grid_constant__ wick_experts_problem p) {    \
        run(p);                                                                                    \
    }
#define WICK_group(Op) WICK_EXPERTS_KERNEL(Op, group, wick_group_rows)
#define WICK_move(Op) WICK_EXPERTS_KERNEL(Op, move, wick_move_rows)
