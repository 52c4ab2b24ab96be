/* Reading the codes, scales and zeros of a few rows out of a checkpoint's tensors. */
#include <math.h>

#include "join.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    TURNED_COLUMNS = 128 /* at a time, where a word holds several rows' codes */
};

/* Codes */

/* Gives a byte to each of eight codes, by moving halves, quarters and then eighths apart. */
INLINE uint64_t spread_eight(uint64_t x, int bits) {
    const uint64_t halves = (UINT64_C(1) << 4 * bits) - 1;
    const uint64_t quarters = ((UINT64_C(1) << 2 * bits) - 1) * UINT64_C(0x0000000100000001);
    const uint64_t eighths = ((UINT64_C(1) << bits) - 1) * UINT64_C(0x0001000100010001);
    x = (x & halves) | (x >> 4 * bits & halves) << 32;
    x = (x & quarters) | (x >> 2 * bits & quarters) << 16;
    return (x & eighths) | (x >> bits & eighths) << 8;
}

INLINE void spread_words(uint8_t *to, const uint8_t *from, ptrdiff_t bytes, int bits) {
    for (uint64_t x = 0; bytes > 0; bytes -= bits, from += bits, to += sizeof x) {
        if (bytes >= (ptrdiff_t)sizeof x)
            memcpy(&x, from, sizeof x);
        else
            for (ptrdiff_t i = bytes - 1; i >= 0; i--)
                x = x << 8 | from[i];
        const uint64_t codes = spread_eight(x, bits);
        memcpy(to, &codes, sizeof codes);
    }
}

static void spread_nibbles(uint8_t *to, const uint8_t *from, ptrdiff_t bytes) {
    typedef uint8_t narrow __attribute__((vector_size(16)));
    typedef uint16_t wide __attribute__((vector_size(32)));
    for (narrow x; bytes >= (ptrdiff_t)sizeof x; bytes -= (ptrdiff_t)sizeof x) {
        memcpy(&x, from, sizeof x);
        const wide pairs = __builtin_convertvector(x, wide), codes = (pairs | pairs << 4) & 0x0f0f;
        memcpy(to, &codes, sizeof codes);
        from += sizeof x;
        to += sizeof codes;
    }
    spread_words(to, from, bytes, 4);
}

/* Gives a byte to each code in some bytes, and may write up to 8 more. */
static void spread(uint8_t *to, const uint8_t *from, ptrdiff_t bytes, int bits) {
    if (bits == 8)
        memcpy(to, from, (size_t)bytes);
    else if (bits == 4)
        spread_nibbles(to, from, bytes);
    else
        spread_words(to, from, bytes, bits);
}

static char *element_at(const part *p, int64_t matrix, int64_t row, int64_t column) {
    return (char *)p->tensor->data + matrix * p->matrix_bytes + row * p->pitch + column * p->step;
}

ptrdiff_t wick_join_pitch(const joining *join) {
    const part *codes = &join->parts[WICK_PART_CODES];
    const int64_t room = codes->columns * codes->size * 8 / join->bits;
    return wick_odd_pitch((codes->layout->packs_outputs ? join->inputs : room) + 8);
}

static void unpack_rows(const joining *join, const wick_movers *movers, wick_grid words,
                        int64_t rows, uint8_t *to, uint8_t *scratch) {
    const part *codes = &join->parts[WICK_PART_CODES];
    const ptrdiff_t pitch = wick_join_pitch(join), bytes = codes->columns * codes->size;
    const wick_grid stage = {(char *)scratch, wick_odd_pitch(bytes), codes->size};
    const wick_grid lines = wick_make_adjacent(movers, stage, words, rows, codes->columns);
    for (int64_t row = 0; row < rows; row++)
        spread(to + row * pitch, (uint8_t *)lines.data + row * lines.pitch, bytes, join->bits);
}

static void unpack_columns(const joining *join, const wick_movers *movers, wick_grid words,
                           int64_t rows, uint8_t *to) {
    const ptrdiff_t size = join->parts[WICK_PART_CODES].size, line = JOINED_ROWS * join->bits / 8;
    _Alignas(WICK_LINE_BYTES) uint8_t lines[TURNED_COLUMNS * JOINED_ROWS] = {0};
    _Alignas(WICK_LINE_BYTES) uint8_t turned[TURNED_COLUMNS * JOINED_ROWS + 8];
    for (int64_t first = 0; first < join->inputs; first += TURNED_COLUMNS) {
        const int64_t count = wick_lesser(TURNED_COLUMNS, join->inputs - first);
        wick_move_grid(movers, size, (wick_grid){(char *)lines, size, line},
                       wick_grid_at(words, 0, first), wick_pieces(rows * join->bits, 8 * size),
                       count);
        spread(turned, lines, count * line, join->bits);
        wick_move_grid(movers, 1, (wick_grid){(char *)to + first, wick_join_pitch(join), 1},
                       (wick_grid){(char *)turned, 1, JOINED_ROWS}, JOINED_ROWS, count);
    }
}

void wick_join_unpack(const joining *join, const wick_movers *movers, int64_t matrix, int64_t first,
                      int64_t rows, uint8_t *to, uint8_t *scratch) {
    const part *codes = &join->parts[WICK_PART_CODES];
    const bool packs_outputs = codes->layout->packs_outputs;
    const int64_t row = packs_outputs ? first * join->bits / (8 * codes->size) : first;
    const wick_grid words = {element_at(codes, matrix, row, 0), codes->pitch, codes->step};
    if (packs_outputs)
        unpack_columns(join, movers, words, rows, to);
    else
        unpack_rows(join, movers, words, rows, to, scratch);
}

/* Scales and zeros */

INLINE float float_of(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

INLINE float widen_half(uint32_t half) {
    const uint32_t rest = half & 0x7fff;
    const float size = rest < 0x400
                           ? (float)rest * 0x1p-24f
                           : float_of((rest << 13) + ((rest < 0x7c00 ? 112u : 224u) << 23));
    return copysignf(size, float_of(half << 16));
}

/* A byte is an E8M0 exponent. */
INLINE float read_float(const void *at, wick_dtype dtype) {
    const uint32_t byte = *(const uint8_t *)at;
    switch (dtype) {
    case WICK_F16: return widen_half(*(const uint16_t *)at);
    case WICK_BF16: return float_of((uint32_t) * (const uint16_t *)at << 16);
    case WICK_U8: return byte == 0 ? 0x1p-127f : byte == 255 ? NAN : float_of(byte << 23);
    default: return *(const float *)at;
    }
}

/* A scale that is itself quantized. Each step rounds to f32. */
static float decode_scale(const joining *join, const char *at) {
    const wick_value offset = join->settings[WICK_SETTING_SCALE_OFFSET].value;
    const float *table = join->parts[WICK_PART_SCALE_TABLE].tensor->data;
    const float *outer = join->parts[WICK_PART_SCALE_SCALES].tensor->data;
    const ptrdiff_t index = at - (const char *)join->parts[WICK_PART_SCALES].tensor->data;
    const float product =
        table[(uint8_t)*at] * outer[index / join->settings[WICK_SETTING_SCALE_GROUP].value.as.i];
    return product + (offset.kind == WICK_VALUE_INT     ? (float)offset.as.i
                      : offset.kind == WICK_VALUE_FLOAT ? (float)offset.as.f
                                                        : 0);
}

/* Some rows' records of one group. */
typedef struct column {
    uint8_t *first;
    ptrdiff_t pitch;
    int64_t rows;
} column;

INLINE void widen_scales(column to, const char *from, const ptrdiff_t *offsets, wick_dtype dtype) {
    for (int64_t row = 0; row < to.rows; row++) {
        const float scale = read_float(from + offsets[row], dtype);
        memcpy(to.first + row * to.pitch, &scale, sizeof scale);
    }
}

static void record_scales(const joining *join, column to, const char *from,
                          const ptrdiff_t *offsets) {
    const part *scales = &join->parts[WICK_PART_SCALES];
    const wick_dtype dtype = scales->tensor->dtype;
    if (join->parts[WICK_PART_SCALE_TABLE].tensor) {
        for (int64_t row = 0; row < to.rows; row++)
            memcpy(to.first + row * to.pitch, &(float){decode_scale(join, from + offsets[row])}, 4);
    } else if (join->holder->scale == dtype) {
        for (int64_t row = 0; row < to.rows; row++)
            wick_copy_element(to.first + row * to.pitch, from + offsets[row], (size_t)scales->size);
    } else if (dtype == WICK_F16) {
        widen_scales(to, from, offsets, WICK_F16);
    } else {
        widen_scales(to, from, offsets, dtype);
    }
}

/* What a row, or a group, adds to the offsets of a zero's first and last bytes, and to its shift.
 */
typedef struct spot {
    ptrdiff_t first, last;
    int shift;
} spot;

static spot find_spot(const joining *join, bool is_row, int64_t index) {
    const part *zeros = &join->parts[WICK_PART_ZEROS];
    const ptrdiff_t stride = is_row ? zeros->pitch : zeros->step, within = zeros->size - 1;
    if (!zeros->tensor || is_float_dtype(zeros->tensor->dtype) ||
        zeros->layout->packs_outputs != is_row)
        return (spot){index * stride, index * stride, 0};
    const int64_t bit = place_of(zeros->layout, index) * join->bits;
    const int64_t first = bit >> 3, last = (bit + join->bits - 1) >> 3;
    return (spot){(first >> wick_log2(zeros->size)) * stride + (first & within),
                  (last >> wick_log2(zeros->size)) * stride + (last & within), (int)(bit & 7)};
}

static void record_zeros(const joining *join, column to, int64_t matrix, const spot *rows,
                         spot group) {
    const part *zeros = &join->parts[WICK_PART_ZEROS];
    const int bits = join->bits;
    if (!zeros->tensor) {
        for (int64_t row = 0; row < to.rows; row++)
            to.first[row * to.pitch] = (uint8_t)(1 << (bits - 1));
        return;
    }
    const uint8_t *from = (const uint8_t *)element_at(zeros, matrix, 0, 0);
    const wick_dtype dtype = zeros->tensor->dtype;
    const int plus = zeros->layout->plus;
    for (int64_t row = 0; row < to.rows; row++) {
        const uint8_t *first = from + rows[row].first + group.first;
        const int both = *first | from[rows[row].last + group.last] << 8;
        const int zero = is_float_dtype(dtype) ? (int)read_float(first, dtype)
                                               : both >> (rows[row].shift + group.shift);
        to.first[row * to.pitch] = (uint8_t)((zero + plus) & ((1 << bits) - 1));
    }
}

void wick_join_record(const joining *join, int64_t matrix, int64_t first, int64_t rows,
                      uint8_t *records, ptrdiff_t pitch) {
    const part *scales = &join->parts[WICK_PART_SCALES];
    ptrdiff_t offsets[JOINED_ROWS];
    spot spots[JOINED_ROWS];
    for (int64_t row = 0; row < rows; row++) {
        offsets[row] = (first + row) / join->group_outputs * scales->pitch;
        spots[row] = find_spot(join, true, (first + row) / join->group_outputs);
    }
    for (int64_t held = 0; held < join->stored / join->holder->group; held++) {
        const int64_t group = join->sources[held];
        column to = {records + held * WICK_GROUP_RECORD, pitch, rows};
        for (int64_t row = 0; join->flat_group && row < rows; row++) /* whose strides are 0 */
            offsets[row] = ((matrix * join->outputs + first + row) * join->inputs +
                            group * join->group_inputs) /
                           join->flat_group * scales->size;
        record_scales(join, to, element_at(scales, matrix, 0, group), offsets);
        to.first += WICK_ZERO_IN_RECORD;
        if (join->holder->has_zeros)
            record_zeros(join, to, matrix, spots, find_spot(join, false, group));
    }
}

wick_status wick_join_check_zeros(const joining *join) {
    const part *zeros = &join->parts[WICK_PART_ZEROS];
    const wick_tensor *x = zeros->tensor;
    const int64_t count = x && is_float_dtype(x->dtype) ? wick_element_count(x) : 0;
    const int most = (1 << join->bits) - 1;
    for (int64_t i = 0; i < count; i++) {
        const float zero = read_float((const char *)x->data + i * zeros->size, x->dtype);
        if (!(zero >= 0 && zero <= (float)most && zero == (float)(int)zero))
            return refuse(WICK_ERROR_UNSUPPORTED,
                          "element %" PRId64 " of %s is %g, but a block holds only zeros that "
                          "are whole numbers from 0 to %d",
                          i, zeros->name, (double)zero, most);
    }
    return WICK_OK;
}
