/* Decoding rows, perhaps picked by an index. Each warp takes spans of its own. */
#include "cuda/fault.h"
#include "cuda/quantized/unit.h"
#include "decoding_problem.h"

WICK_INLINE int64_t wick_find_row(const wick_decoding &d, int operand, int64_t row) {
    int64_t offset = 0;
#pragma unroll 1
    for (int64_t axis = d.rank - 1; axis > 0; row /= d.shape[axis--])
        offset += row % d.shape[axis] * d.strides[operand][axis];
    return offset + row * d.strides[operand][0];
}

WICK_INLINE int64_t wick_read_index(const wick_decoding &d, const char *indices, int64_t row) {
    const char *at = indices + wick_find_row(d, WICK_ROW_INDEX, row);
    return d.index_bytes == 8  ? *(const int64_t *)at
           : d.is_index_signed ? (int64_t) * (const int32_t *)at
                               : (int64_t) * (const uint32_t *)at;
}

/* Eight lanes read each unit, and keep four elements apiece, so that their stores are adjacent. */
template <class Format>
WICK_INLINE void wick_decode_four(const char *row, int64_t first, char *to, int64_t step) {
    const int within = (int)(first % Format::block);
    wick_unit unit;
    Format::template read<Format::alignment, false>(row + first / Format::block * Format::bytes,
                                                    within / 32, unit);
#pragma unroll
    for (int i = 0; i < 4; i++)
        *(float *)(to + (first + i) * step) = wick_value_of<Format>(unit, within % 32 / 4 * 4 + i);
}

template <class Format>
WICK_INLINE void wick_decode(const char *from, const char *indices, char *to,
                             const wick_decoding &d, const wick_fault_target &fault) {
    const int64_t length = d.blocks * Format::block, spans = (length - 1) / WICK_DECODED_SPAN + 1;
    const int64_t warps = (int64_t)gridDim.x * blockDim.x / 32;
#pragma unroll 1
    for (int64_t task = ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / 32;
         task < d.rows * spans; task += warps) {
        const int64_t row = task / spans, start = task % spans * WICK_DECODED_SPAN;
        const int64_t choice = d.index_bytes ? wick_read_index(d, indices, row) : 0;
        if (d.index_bytes && (choice < 0 || choice >= d.choices)) {
            wick_record_fault(fault, WICK_ROW_FROM, d.axis, d.choices, choice);
            continue;
        }
        const char *blocks = from + wick_find_row(d, WICK_ROW_FROM, row) + choice * d.choice_stride;
        char *values = to + wick_find_row(d, WICK_ROW_TO, row);
        const int64_t end = min(start + WICK_DECODED_SPAN, length);
#pragma unroll 1
        for (int64_t first = start + threadIdx.x % 32 * 4; first < end; first += 128)
            wick_decode_four<Format>(blocks, first, values, d.step);
    }
}

#define WICK_decode(Format)                                                                        \
    extern "C" __global__ void Format##_decode(const char *from, const char *indices, char *to,    \
                                               const __grid_constant__ wick_decoding decoding,     \
                                               const wick_fault_target fault) {                    \
        wick_decode<Format>(from, indices, to, decoding, fault);                                   \
    }
