/* Decoding rows, perhaps picked by an index. Each warp takes spans of its own. */
#include "cuda/elements.h"
#include "cuda/fault.h"
#include "cuda/quantized/rows.h"
#include "cuda/quantized/unit.h"
#include "decoding_problem.h"

WICK_INLINE int64_t wick_find_row(const wick_decoding &d, int operand, int64_t row) {
    return wick_find_row(d.rank, d.shape, d.strides[operand], row);
}

WICK_INLINE int64_t wick_read_index(const wick_decoding &d, const char *indices, int64_t row) {
    const char *at = indices + wick_find_row(d, WICK_ROW_INDEX, row);
    return d.index_bytes == 8  ? *(const int64_t *)at
           : d.is_index_signed ? (int64_t) * (const int32_t *)at
                               : (int64_t) * (const uint32_t *)at;
}

template <class T>
WICK_INLINE void wick_store_four(const float *values, int64_t first, char *row,
                                 const wick_decoding &d) {
    typedef wick_pack<T, sizeof(T) < 8 ? 4 : 2> Pack;
    constexpr int width = sizeof(Pack) / sizeof(T);
    if (first + 4 <= d.in_order && d.step == sizeof(T) && (uint64_t)row % sizeof(Pack) == 0) {
#pragma unroll
        for (int done = 0; done < 4; done += width) {
            Pack pack;
#pragma unroll
            for (int i = 0; i < width; i++)
                pack.lane[i] = T(values[done + i]);
            *(Pack *)((T *)row + first + done) = pack;
        }
        return;
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int64_t column = d.columns ? d.columns[first + i] : first + i;
        if (column >= 0)
            *(T *)(row + column * d.step) = T(values[i]);
    }
}

/* Eight lanes read each unit, and keep four elements apiece, so that their stores are adjacent. */
template <class Format>
WICK_INLINE void wick_decode_four(const char *row, int64_t first, char *to,
                                  const wick_decoding &d) {
    const int within = (int)(first % Format::block);
    wick_unit unit;
    float values[4];
    Format::template read<Format::alignment, false>(row + first / Format::block * Format::bytes,
                                                    within / 32, unit);
#pragma unroll
    for (int i = 0; i < 4; i++)
        values[i] = wick_value_of<Format>(unit, within % 32 / 4 * 4 + i);
    if (d.size == 4)
        wick_store_four<float>(values, first, to, d);
    else if (d.size == 8)
        wick_store_four<double>(values, first, to, d);
    else if (d.is_bf16)
        wick_store_four<wick_bf16>(values, first, to, d);
    else
        wick_store_four<wick_f16>(values, first, to, d);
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
            wick_decode_four<Format>(blocks, first, values, d);
    }
}

#define WICK_decode(Format)                                                                        \
    extern "C" __global__ void Format##_decode(const char *from, const char *indices, char *to,    \
                                               const __grid_constant__ wick_decoding decoding,     \
                                               const wick_fault_target fault) {                    \
        wick_decode<Format>(from, indices, to, decoding, fault);                                   \
    }
