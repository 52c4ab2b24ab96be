/* Quantized kernels on CUDA. A thread reads a unit of 32 codes at a time, through the struct that
 * is generated from the format. Its `read` is the same code for every unit, so warps don't diverge.
 */
#include "cuda/fault.h"
#include "cuda/rounding.h"
#include "decoding_problem.h"

/* Element i has the value scales[g] * (its code + Format::least) - biases[g], for g = i / 16. */
struct wick_unit {
    uint32_t codes[8]; /* signed bytes */
    float scales[2], biases[2];
};

/* What generated readers are written with. */

/* Four bytes from `at` bytes past an address that is a multiple of `alignment`. Only `size` of them
 * are sure to be read. Neighbours that share a wide load get it once. */
template <int alignment, int at, int size> WICK_INLINE uint32_t wick_fetch(const char *base) {
    constexpr int piece = alignment < 4 ? alignment : 4;
    uint32_t word = 0;
#pragma unroll
    for (int first = at / piece * piece; first < at + size; first += piece) {
        uint32_t part;
        if constexpr (alignment == 16)
            part = (uint32_t)((const wick_pack<uint32_t, 4> *)base)[first / 16].lane[first / 4 % 4];
        else if constexpr (piece == 4)
            part = *(const uint32_t *)(base + first);
        else
            part = piece == 2 ? *(const uint16_t *)(base + first) : (uint8_t)base[first];
        word |= first < at ? part >> 8 * (at - first) : part << 8 * (first - at);
    }
    return word;
}

template <int a, int b> constexpr int wick_lesser = a < b ? a : b;

template <class... Rest> WICK_INLINE int wick_pick(int index, int first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0)
        return first;
    else
        return index == 0 ? first : wick_pick(index - 1, rest...);
}

/* Replaces each byte, which is below 16, by an entry of a table. */
WICK_INLINE uint32_t wick_look_up(uint32_t x, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    const uint32_t nibbles = __byte_perm(x | x >> 4, 0, 0x20), low = nibbles & 0x7777;
    return __byte_perm(__byte_perm(a, b, low), __byte_perm(c, d, low),
                       0x3210 | (nibbles >> 1 & 0x4444));
}

/* What all kernels share. Each warp takes tasks of its own. */

#define WICK_EACH_TASK(task, count)                                                                \
    _Pragma("unroll 1") for (int64_t task = ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / 32; \
                             task < (count); task += (int64_t)gridDim.x * blockDim.x / 32)

/* Decoding */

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

/* Element 4 * word + byte of a unit. */
template <class Format> WICK_INLINE float wick_value_of(const wick_unit &unit, int word, int byte) {
    uint32_t codes = 0;
#pragma unroll
    for (int i = 0; i < 8; i++)
        codes = i == word ? unit.codes[i] : codes;
    const float level = (float)((int8_t)(codes >> 8 * byte) + Format::least);
    return __fsub_rn(__fmul_rn(level, word < 4 ? unit.scales[0] : unit.scales[1]),
                     word < 4 ? unit.biases[0] : unit.biases[1]);
}

/* Eight lanes read each unit, and keep four elements apiece, so that their stores are adjacent. */
template <class Format>
WICK_INLINE void wick_decode_four(const char *row, int64_t first, char *to, int64_t step) {
    const int within = (int)(first % Format::block), own = within / 4 % 8;
    wick_unit unit;
    Format::template read<Format::alignment>(row + first / Format::block * Format::bytes,
                                             within / 32, unit);
#pragma unroll
    for (int i = 0; i < 4; i++)
        *(float *)(to + (first + i) * step) = wick_value_of<Format>(unit, own, i);
}

template <class Format>
WICK_INLINE void wick_decode(const char *from, const char *indices, char *to,
                             const wick_decoding &d, const wick_fault_target &fault) {
    const int64_t length = d.blocks * Format::block, spans = (length - 1) / WICK_DECODED_SPAN + 1;
    WICK_EACH_TASK(task, d.rows * spans) {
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

/* Products */

typedef wick_pack<int, 4> wick_sixteen_codes;

template <class Format>
WICK_INLINE float wick_add_unit(float total, const wick_unit &w, const wick_sixteen_codes (&x)[2],
                                wick_unit_sums sums) {
    float value = 0;
#pragma unroll
    for (int half = 0, dot = 0, sum = 0; half < 2; half++) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            dot = __dp4a((int)w.codes[4 * half + i], x[half].lane[i], dot);
        sum += sums.sums[half];
        if (half == 0 && Format::group > 16)
            continue;
        value = __fmaf_rn((float)(dot + Format::least * sum), w.scales[half], value);
        if (Format::has_bias)
            value = __fmaf_rn((float)sum, -w.biases[half], value);
        dot = sum = 0;
    }
    return __fmaf_rn(value, sums.scale, total);
}

/* One unit of some weight rows. Past the last row, that is read again. */
template <class Format, int alignment, int columns>
WICK_INLINE void wick_read_units(const char *first, const wick_product &product, int64_t column,
                                 int unit, wick_unit (&w)[columns]) {
#pragma unroll
    for (int c = 0; c < columns; c++)
        Format::template read<alignment>(first + min(column + c, product.columns.extent - 1) *
                                                     product.columns.strides[WICK_W],
                                         unit, w[c]);
}

/* Each lane takes the same unit of every few blocks, so where its bits are is worked out once. */
template <class Format, int rows, int columns>
WICK_INLINE void wick_sum_units(const wick_quantized_launch &launch, const wick_product &product,
                                int64_t row, int64_t column, float (&totals)[rows * columns]) {
    constexpr int units = Format::block / 32, together = 32 / units;
    constexpr int widest = Format::bytes % 16 == 0 ? 16 : Format::bytes % 4 == 0 ? 4 : 1;
    const int lane = threadIdx.x % 32, unit = lane % units;
    const char *weight = launch.operands[WICK_W].data;
    const bool is_wide = widest > Format::alignment &&
                         ((uint64_t)weight | product.columns.strides[WICK_W]) % widest == 0;
    const int row_count = (int)min(launch.rows - row, (int64_t)rows);
#pragma unroll 1
    for (int64_t block = lane / units; block < launch.blocks && lane < together * units;
         block += together) {
        wick_unit w[columns];
        const char *first = weight + block * Format::bytes;
        if (is_wide)
            wick_read_units<Format, widest>(first, product, column, unit, w);
        else
            wick_read_units<Format, Format::alignment>(first, product, column, unit, w);
#pragma unroll
        for (int r = 0; r < rows; r++) {
            if (r > 0 && r >= row_count)
                break;
            const int64_t index = ((row + r) * launch.blocks + block) * units + unit;
            const wick_sixteen_codes *codes = (const wick_sixteen_codes *)launch.rounded.codes;
            const wick_sixteen_codes x[2] = {codes[2 * index], codes[2 * index + 1]};
            const wick_unit_sums sums = launch.rounded.sums[index];
#pragma unroll
            for (int c = 0; c < columns; c++)
                totals[r * columns + c] =
                    wick_add_unit<Format>(totals[r * columns + c], w[c], x, sums);
        }
    }
}

/* Sums each of `count` values over the warp, halving their number at each exchange while it can.
 * Value i ends up in lane i * 32 / count, and in those up to the next such lane. */
template <int count, int apart = 16>
WICK_INLINE float wick_sum_across(const float (&values)[count]) {
    const bool is_upper = threadIdx.x & apart;
    float kept[(count + 1) / 2];
#pragma unroll
    for (int i = 0; i < (count + 1) / 2; i++) {
        const float low = values[i], high = values[i + count / 2];
        kept[i] = (is_upper ? high : low) + __shfl_xor_sync(~0u, is_upper ? low : high, apart);
    }
    if constexpr (apart > 1)
        return wick_sum_across<(count + 1) / 2, apart / 2>(kept);
    else
        return kept[0];
}

WICK_INLINE int wick_lowest_bit(uint32_t bits) {
    return __popc(~bits & (bits - 1));
}

/* The product of a row's outliers with a row of the weight, in every lane. */
template <class Format>
WICK_INLINE float wick_sum_outliers(const wick_quantized_launch &launch,
                                    const wick_product &product, int64_t row, int64_t column) {
    constexpr int units = Format::block / 32;
    const wick_float_row x = wick_row_of<WICK_X>(launch, product, row);
    const char *weight = launch.operands[WICK_W].data + column * product.columns.strides[WICK_W];
    float sum[1] = {};
#pragma unroll 1
    for (int64_t unit = threadIdx.x % 32; unit < launch.blocks * units; unit += 32) {
        uint32_t outliers = launch.rounded.outliers[row * launch.blocks * units + unit];
        if (!outliers)
            continue;
        wick_unit w;
        Format::template read<Format::alignment>(weight + unit / units * Format::bytes,
                                                 (int)(unit % units), w);
#pragma unroll 1
        for (; outliers; outliers &= outliers - 1) {
            const int i = wick_lowest_bit(outliers);
            sum[0] =
                __fmaf_rn(x.get(unit * 32 + i), wick_value_of<Format>(w, i / 4, i % 4), sum[0]);
        }
    }
    return wick_sum_across(sum);
}

WICK_INLINE void wick_put_sum(const wick_quantized_launch &launch, const wick_product &product,
                              int64_t row, int64_t column, float sum) {
    const wick_float_row bias = wick_row_of<WICK_BIAS>(launch, product, 0);
    wick_row_of<WICK_OUT>(launch, product, row)
        .put(column, sum + (bias.floats.data ? bias.get(column) : -0.0f));
}

/* Neighbouring warps take the same weight rows, which so are read from memory once. */
template <class Format, int rows, int columns>
WICK_INLINE void wick_multiply(const wick_quantized_launch &launch, const wick_product &product) {
    constexpr int sharers = 32 / (rows * columns);
    const int64_t down = rows == 1 ? 1 : (launch.rows - 1) / rows + 1;
    const int lane = threadIdx.x % 32;
    WICK_EACH_TASK(task, down * ((product.columns.extent - 1) / columns + 1)) {
        const int64_t row = task % down * rows, column = task / down * columns;
        float totals[rows * columns] = {};
        if (!launch.is_unrounded)
            wick_sum_units<Format, rows, columns>(launch, product, row, column, totals);
        float sum = wick_sum_across(totals);
        const int r = lane / sharers / columns, c = lane / sharers % columns;
        const bool writes =
            lane % sharers == 0 && row + r < launch.rows && column + c < product.columns.extent;
#pragma unroll 1
        for (uint32_t left = __ballot_sync(~0u, writes && launch.rounded.has_outliers[row + r]);
             left; left &= left - 1) {
            const int owner = wick_lowest_bit(left), own = owner / sharers;
            const float more = wick_sum_outliers<Format>(launch, product, row + own / columns,
                                                         column + own % columns);
            sum += lane == owner ? more : -0.0f;
        }
        if (writes)
            wick_put_sum(launch, product, row + r, column + c, sum);
    }
}

#define WICK_decode(Format)                                                                        \
    extern "C" __global__ void Format##_decode(const char *from, const char *indices, char *to,    \
                                               const __grid_constant__ wick_decoding decoding,     \
                                               const wick_fault_target fault) {                    \
        wick_decode<Format>(from, indices, to, decoding, fault);                                   \
    }

#define WICK_QUANTIZED_KERNEL(Format, variant, ...)                                                \
    extern "C" __global__ void Format##_##variant(                                                 \
        const __grid_constant__ wick_quantized_launch launch,                                      \
        const __grid_constant__ wick_product product) {                                            \
        __VA_ARGS__(launch, product);                                                              \
    }

#define WICK_round(Format) WICK_QUANTIZED_KERNEL(Format, round, wick_round<Format::block>)
#define WICK_dots(Format)                                                                          \
    WICK_QUANTIZED_KERNEL(Format, dots, wick_multiply<Format, 1, WICK_DOTS_COLUMNS>)
#define WICK_tiles(Format)                                                                         \
    WICK_QUANTIZED_KERNEL(Format, tiles, wick_multiply<Format, WICK_TILES_ROWS, WICK_TILES_COLUMNS>)
