/* The oracle for formats: each element worked out by plain arithmetic on its block's bytes. */
#include "formats.h"

#include <own.wick.h>

#include "codebooks.h"

FAMILY_OPS("dequantize");

static long double real_at(const uint8_t *bytes, wick_dtype dtype) {
    uint32_t aligned = 0;
    memcpy(&aligned, bytes, wick_dtype_size(dtype));
    return value_at(wick_scalar(&aligned, dtype), 0);
}

long double half(const uint8_t *bytes) {
    return real_at(bytes, WICK_F16);
}

/* The first 16 elements are the low nibbles of 16 bytes, and the next 16 the high ones. */
static int nibble(const uint8_t *bytes, int i) {
    return i < 16 ? bytes[i] % 16 : bytes[i - 16] / 16;
}

static int bit(const uint8_t *bytes, int i) {
    return bytes[i / 8] >> i % 8 & 1;
}

static const int uneven[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                               1,    13,   25,  38,  53,  69,  89,  113};

static element q4_0(const uint8_t *b, int i) {
    return (element){half(b) * (nibble(b + 2, i) - 8), 0};
}

static element q4_1(const uint8_t *b, int i) {
    return (element){half(b) * nibble(b + 4, i), -half(b + 2)};
}

static element q5_0(const uint8_t *b, int i) {
    return (element){half(b) * (nibble(b + 6, i) + 16 * bit(b + 2, i) - 16), 0};
}

static element q5_1(const uint8_t *b, int i) {
    return (element){half(b) * (nibble(b + 8, i) + 16 * bit(b + 4, i)), -half(b + 2)};
}

static element q8_0(const uint8_t *b, int i) {
    return (element){half(b) * (int8_t)b[2 + i], 0};
}

/* Each half of a block has 32 bytes, which hold four runs of 32 elements. */
static int two_bits(const uint8_t *bytes, int i) {
    return bytes[(i >= 128) * 32 + i % 32] >> 2 * (i % 128 / 32) & 3;
}

static element q2_k(const uint8_t *b, int i) {
    const int scale = b[i / 16] % 16, minimum = b[i / 16] / 16;
    return (element){half(b + 80) * scale * two_bits(b + 16, i), half(b + 82) * minimum};
}

static element q3_k(const uint8_t *b, int i) {
    const int g = i / 16, low = g < 8 ? b[96 + g] % 16 : b[88 + g] / 16;
    const int scale = low + 16 * (b[104 + g % 4] >> 2 * (g / 4) & 3) - 32;
    const int level = two_bits(b + 32, i) - (b[i % 32] >> i / 32 & 1 ? 0 : 4);
    return (element){half(b + 108) * scale * level, 0};
}

static element with_six_bit_scales(const uint8_t *b, const uint8_t *nibbles, int i, int top) {
    const uint8_t *s = b + 4 + i / 32, byte = nibbles[i / 64 * 32 + i % 32];
    const int scale = i < 128 ? s[0] % 64 : s[4] % 16 + s[-4] / 64 * 16;
    const int minimum = i < 128 ? s[4] % 64 : s[4] / 16 + s[0] / 64 * 16;
    const int level = (i % 64 < 32 ? byte % 16 : byte / 16) + 16 * top;
    return (element){half(b) * scale * level, half(b + 2) * minimum};
}

static element q4_k(const uint8_t *b, int i) {
    return with_six_bit_scales(b, b + 16, i, 0);
}

static element q5_k(const uint8_t *b, int i) {
    return with_six_bit_scales(b, b + 48, i, b[16 + i % 32] >> i / 32 & 1);
}

static element q6_k(const uint8_t *b, int i) {
    const int byte = b[(i >= 128) * 64 + i % 64], low = i % 128 < 64 ? byte % 16 : byte / 16;
    const int level = low + 16 * two_bits(b + 128, i) - 32;
    return (element){half(b + 208) * (int8_t)b[192 + i / 16] * level, 0};
}

static element iq4_nl(const uint8_t *b, int i) {
    return (element){half(b) * uneven[nibble(b + 2, i)], 0};
}

static element iq4_xs(const uint8_t *b, int i) {
    const int g = i / 32, low = g % 2 ? b[4 + g / 2] / 16 : b[4 + g / 2] % 16;
    const int scale = low + 16 * bit(b + 2, 2 * g) + 32 * bit(b + 2, 2 * g + 1) - 32;
    return (element){half(b) * scale * uneven[nibble(b + 8 + 16 * g, i % 32)], 0};
}

/* A sign, two bits of exponent and one of mantissa. GGUF has no -0. */
static long double four_bit_float(int code) {
    const int exponent = code / 2 % 4;
    const long double size = exponent ? ldexpl(2 + code % 2, exponent - 2) : code % 2 * 0.5L;
    return code > 8 ? -size : size;
}

static element mxfp4(const uint8_t *b, int i) {
    return (element){ldexpl(four_bit_float(nibble(b + 1, i)), b[0] - 127), 0};
}

/* Its scales' top bits are ignored. */
static element nvfp4(const uint8_t *b, int i) {
    const int byte = b[4 + i / 16 * 8 + i % 8], scale = b[i / 16] % 128;
    const long double size = scale < 8 ? ldexpl(scale, -9) : ldexpl(8 + scale % 8, scale / 8 - 10);
    const long double level = four_bit_float(i % 16 < 8 ? byte % 16 : byte / 16);
    return (element){(b[i / 16] == 0x7f ? 0 : size) * level, 0};
}

static element q8_1(const uint8_t *b, int i) {
    return (element){half(b) * (int8_t)b[4 + i], 0};
}

static element q8_k(const uint8_t *b, int i) {
    return (element){real_at(b, WICK_F32) * (int8_t)b[4 + i], 0};
}

static element q1_0(const uint8_t *b, int i) {
    return (element){half(b) * (bit(b + 2, i) ? 1 : -1), 0};
}

static element tq2_0(const uint8_t *b, int i) {
    return (element){half(b + 64) * (two_bits(b, i) - 1), 0};
}

/* Runs of 32, 16 and 4 bytes. Each byte is a fraction of 256, whose digits in base 3 are codes. */
static element tq1_0(const uint8_t *b, int i) {
    const int first = i < 160 ? 0 : i < 240 ? 32 : 48, run = i < 160 ? 32 : i < 240 ? 16 : 4;
    int digits = b[first + (i - 5 * first) % run];
    for (int k = 0; k <= (i - 5 * first) / run; k++)
        digits *= 3;
    const int code = digits / 256 % 3;
    return (element){half(b + 52) * (code - 1), 0};
}

static long double single(const uint8_t *bytes) {
    return real_at(bytes, WICK_F32);
}

static int nibble_in_runs(const uint8_t *bytes, int i) {
    return nibble(bytes + i / 32 * 16, i % 32);
}

static element around_zero(long double scale, int code, int zero) {
    return (element){scale * (code - zero), 0};
}

static element u4_g128(const uint8_t *b, int i) {
    return around_zero(single(b), nibble_in_runs(b + 4, i), b[68] % 16);
}

static element u4_g32(const uint8_t *b, int i) {
    return around_zero(single(b), nibble(b + 4, i), b[20] % 16);
}

static element u4_g16(const uint8_t *b, int i) {
    return around_zero(single(b + i / 16 * 4), nibble(b + 8, i), nibble(b + 24, i / 16 * 16));
}

static element u8_g32(const uint8_t *b, int i) {
    return around_zero(single(b), b[4 + i], b[36]);
}

static element f8_g32(const uint8_t *b, int i) {
    return (element){single(b) * real_at(b + 4 + i, WICK_F8E4M3), 0};
}

static element f8_g128(const uint8_t *b, int i) {
    return f8_g32(b, i);
}

static element nf4(const uint8_t *b, int i) {
    static const float levels[] = {-1.0f,        -0.6961928f,  -0.52507305f,  -0.3949175f,
                                   -0.28444138f, -0.18477343f, -0.091050036f, 0.0f,
                                   0.0795803f,   0.1609302f,   0.2461123f,    0.33791524f,
                                   0.44070983f,  0.562617f,    0.72295684f,   1.0f};
    return (element){single(b) * levels[nibble_in_runs(b + 4, i)], 0};
}

static element fp4(const uint8_t *b, int i) {
    static const float sizes[] = {0, 0.0625f, 8, 12, 4, 6, 2, 3};
    const int code = nibble_in_runs(b + 4, i);
    return (element){single(b) * ((code > 8 ? -sizes[code % 8] : sizes[code % 8]) / 12), 0};
}

int bits_from(const uint8_t *bytes, int first, int count) {
    int value = 0;
    for (int i = 0; i < count; i++)
        value += bit(bytes, first + i) << i;
    return value;
}

static element three(const uint8_t *b, int i) {
    return (element){half(b) * (bits_from(b + 2, 3 * i, 3) - 4), 0};
}

static element seven(const uint8_t *b, int i) {
    const int factor = b[6 + i / 64] + 1;
    const long double scale = -real_at(b, WICK_F32) * factor;
    return (element){scale * (bits_from(b + 10, 7 * i, 7) - 10),
                     real_at(b + 4, WICK_BF16) * (int8_t)b[8 + i / 64]};
}

static element signs(const uint8_t *b, int i) {
    return (element){ldexpl(bit(b, i) ? 1 : -1, b[12] / 2 % 16 - 12), 0};
}

static element coupled(const uint8_t *b, int i) {
    const int n = bits_from(b + 3, i / 2 * 4, 4), code = i % 2 ? 63 - 3 * n : n * n % 61;
    return (element){ldexpl(1000 + 37 * bits_from(b + 2, i / 16 * 4, 4), -18) * (code - 30),
                     real_at(b + i / 16, WICK_F8E5M2) / 4};
}

static element curved(const uint8_t *b, int i) {
    const long double root = b[6 + i] - 100, factor = bit(b + 4 + i / 32, 2) ? 4 : 1;
    return (element){real_at(b, WICK_BF16) * factor * root * fabsl(root) / 256, half(b + 2)};
}

/* The bits of a float of up to `size`, with few digits, so that a value is exact in f32. */
static uint32_t random_real(wick_dtype dtype, long double size) {
    uint32_t bits = 0;
    const wick_tensor real = wick_scalar(&bits, dtype);
    if (dtype == WICK_U8)
        set_value(real, 0, 125 + ilogbl(size) - between(0, 3));
    else
        set_value(real, 0, size * (long double)between(1, 255) / 256 * PICK(-1, 1));
    return bits;
}

static void choose_iq1_m_scale(uint8_t *block, long double size) {
    set_iq1_m_scale(block, random_real(WICK_F16, size));
}

static void choose_nvfp4_scales(uint8_t *block, long double size) {
    for (int i = 0; i < 4; i++)
        block[i] =
            (uint8_t)(between(0, 9) ? between(0, 8 * ilogbl(size) + 100) + PICK(0, 128) : 0x7f);
}

#define NAMED(name, block, bytes) #name, block, bytes, name
#define SAMPLED(name, block, bytes) NAMED(name, block, bytes), .is_sampled = true
#define BY_CODEBOOK(name, bytes) SAMPLED(name, 256, bytes), .packed_bytes = 144
#define OWN(name) .is_own = true, .format = &own_##name##_format

static known_format formats[] = {
    {NAMED(q4_0, 32, 18), .reals = {{WICK_F16, 0}}},
    {NAMED(q4_1, 32, 20), .reals = {{WICK_F16, 0}, {WICK_F16, 2}}},
    {NAMED(q5_0, 32, 22), .reals = {{WICK_F16, 0}}},
    {NAMED(q5_1, 32, 24), .reals = {{WICK_F16, 0}, {WICK_F16, 2}}},
    {NAMED(q8_0, 32, 34), .reals = {{WICK_F16, 0}}},
    {NAMED(q2_k, 256, 84), .reals = {{WICK_F16, 80}, {WICK_F16, 82}}},
    {NAMED(q3_k, 256, 110), .reals = {{WICK_F16, 108}}},
    {NAMED(q4_k, 256, 144), .reals = {{WICK_F16, 0}, {WICK_F16, 2}}},
    {NAMED(q5_k, 256, 176), .reals = {{WICK_F16, 0}, {WICK_F16, 2}}},
    {NAMED(q6_k, 256, 210), .reals = {{WICK_F16, 208}}},
    {NAMED(iq4_nl, 32, 18), .reals = {{WICK_F16, 0}}},
    {NAMED(iq4_xs, 256, 136), .reals = {{WICK_F16, 0}}},
    {NAMED(mxfp4, 32, 17), .reals = {{WICK_U8, 0}}},
    {SAMPLED(nvfp4, 64, 36), .choose_odd_reals = choose_nvfp4_scales, .packed_bytes = 40},
    {SAMPLED(q8_1, 32, 36), .reals = {{WICK_F16, 0}}},
    {SAMPLED(q8_k, 256, 292), .reals = {{WICK_F32, 0}}},
    {SAMPLED(q1_0, 128, 18), .reals = {{WICK_F16, 0}}},
    {SAMPLED(tq1_0, 256, 54), .reals = {{WICK_F16, 52}}, .packed_bytes = 66},
    {SAMPLED(tq2_0, 256, 66), .reals = {{WICK_F16, 64}}},
    {BY_CODEBOOK(iq1_s, 50), .reals = {{WICK_F16, 0}}},
    {BY_CODEBOOK(iq1_m, 56), .choose_odd_reals = choose_iq1_m_scale},
    {BY_CODEBOOK(iq2_xxs, 66), .reals = {{WICK_F16, 0}}},
    {BY_CODEBOOK(iq2_xs, 74), .reals = {{WICK_F16, 0}}},
    {BY_CODEBOOK(iq2_s, 82), .reals = {{WICK_F16, 0}}},
    {BY_CODEBOOK(iq3_xxs, 98), .reals = {{WICK_F16, 0}}},
    {BY_CODEBOOK(iq3_s, 110), .reals = {{WICK_F16, 0}}},
    {NAMED(u4_g128, 128, 69), .reals = {{WICK_F32, 0}}},
    {SAMPLED(u4_g32, 32, 21), .reals = {{WICK_F32, 0}}},
    {SAMPLED(u4_g16, 32, 25), .reals = {{WICK_F32, 0}, {WICK_F32, 4}}},
    {SAMPLED(u8_g32, 32, 37), .reals = {{WICK_F32, 0}}},
    {SAMPLED(f8_g128, 128, 132), .reals = {{WICK_F32, 0}}, .has_float_levels = true},
    {SAMPLED(f8_g32, 32, 36), .reals = {{WICK_F32, 0}}, .has_float_levels = true},
    {SAMPLED(nf4, 64, 36), .reals = {{WICK_F32, 0}}, .has_float_levels = true,
     .rounds_levels = true},
    {SAMPLED(fp4, 64, 36), .reals = {{WICK_F32, 0}}, .has_float_levels = true,
     .rounds_levels = true},
    {NAMED(three, 32, 14), .reals = {{WICK_F16, 0}}, OWN(three)},
    {NAMED(seven, 128, 124), .reals = {{WICK_F32, 0}, {WICK_BF16, 4}}, OWN(seven)},
    {NAMED(signs, 96, 13), OWN(signs)},
    {SAMPLED(coupled, 32, 11), .reals = {{WICK_F8E5M2, 0}, {WICK_F8E5M2, 1}}, .packed_bytes = 36,
     OWN(coupled)},
    {SAMPLED(curved, 64, 70), .reals = {{WICK_BF16, 0}, {WICK_F16, 2}}, .has_float_levels = true,
     OWN(curved)},
};

/* A worker knows only the built-in formats. */
static bool can_test(known_format *f, const char *few, int turn) {
    if (tested.target == WICK_TARGET_CUDA && effort <= 10) {
        if (!strstr(few, f->name))
            return false;
    } else if (f->is_sampled && turn && effort < 400 && (turn + (f - formats)) % (400 / effort)) {
        return false;
    }
    return f->is_own ? !in_worker : wick_find_format(f->name, &f->format) == WICK_OK;
}

const known_format *next_format(const known_format *previous, const char *few, int turn) {
    for (size_t i = previous ? (size_t)(previous - formats) + 1 : 0; i < COUNT_OF(formats); i++)
        if (can_test(&formats[i], few, turn))
            return &formats[i];
    return NULL;
}

const known_format *some_format(void) {
    const known_format *first = next_format(NULL, USUAL_FORMAT, 0);
    if (!first || first->is_own)
        skip_test();
    return first;
}

TEST(every_built_in_format_has_an_oracle) {
    const wick_format *format;
    for (int i = 0; (format = wick_module_format(wick_builtins(), i)); i++) {
        wick_format_info info = {.size = sizeof info};
        check_ok(wick_format_describe(format, &info));
        bool is_known = false;
        for (size_t k = 0; k < COUNT_OF(formats); k++)
            is_known |= strcmp(formats[k].name, info.name) == 0;
        assert_true(is_known);
    }
}

void choose_reals(const known_format *f, uint8_t *block, long double size) {
    for (int i = 4; (f->decode == f8_g32 || f->decode == f8_g128) && i < f->bytes; i++)
        block[i] ^= block[i] % 128 == 127; /* which is NaN */
    for (int i = 0; i < 2 && f->reals[i].dtype; i++) {
        const uint32_t bits = random_real(f->reals[i].dtype, size);
        memcpy(block + f->reals[i].at, &bits, wick_dtype_size(f->reals[i].dtype));
    }
    if (f->choose_odd_reals)
        f->choose_odd_reals(block, size);
}

uint8_t *block_at(const known_format *f, wick_tensor q, int64_t index) {
    int64_t position[WICK_MAX_RANK];
    position_of(q, index, position);
    int64_t offset = position[q.rank - 1] / f->block * f->bytes;
    for (int axis = 0; axis < q.rank - 1; axis++)
        offset += position[axis] * q.strides[axis];
    return (uint8_t *)q.data + offset;
}

element element_at(const known_format *f, wick_tensor q, int64_t index) {
    return f->decode(block_at(f, q, index), (int)(index % f->block));
}

wick_tensor random_quantized(const known_format *f, shape sizes, bool is_dense) {
    wick_format_info info = {.size = sizeof info};
    check_ok(wick_format_describe(f->format, &info));
    wick_tensor q = wick_view(NULL, WICK_F32, sizes.rank, sizes.sizes);
    int64_t bytes = q.shape[q.rank - 1] / f->block * f->bytes, origin = 0;
    const bool is_turned = !is_dense && between(0, 1);
    for (int i = 0; i < q.rank - 1; i++) {
        const int axis = is_turned ? i : q.rank - 2 - i;
        const bool is_reversed = !is_dense && q.shape[axis] > 0 && between(0, 3) == 0;
        const int64_t stride = bytes + (is_dense ? 0 : PICK(0, 0, 1, 7) * info.alignment);
        q.strides[axis] = is_reversed ? -stride : stride;
        origin = q.shape[axis] > 0 ? origin + is_reversed * (q.shape[axis] - 1) * stride : 0;
        bytes = q.shape[axis] > 0 ? bytes + (q.shape[axis] - 1) * stride : 0;
    }
    const wick_dtype words = info.alignment == 4   ? WICK_U32
                             : info.alignment == 2 ? WICK_U16
                                                   : WICK_U8;
    uint8_t *memory = dense_tensor(words, SHAPE(bytes / info.alignment)).data;
    for (int64_t i = 0; i < bytes; i++)
        memory[i] = (uint8_t)between(0, 255);
    q.data = memory + origin;
    q.format = f->format;
    for (int64_t i = 0; i < count_of(q); i += f->block)
        choose_reals(f, block_at(f, q, i), 0x1p-9L);
    return q;
}
