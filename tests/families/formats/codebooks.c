/* The oracle for GGUF's formats with a codebook. It has their entries from the host's `dequantize`,
 * of a block with nothing else in it. The Python tests hold those to the `gguf` package's. */
#include "codebooks.h"

enum {
    ONE = 0x3c00 /* as an f16 */
};

typedef struct codebook {
    const char *format;
    int bytes, low_byte, high_bit; /* of a block, and where its first index lies */
    float (*entries)[8];           /* as they decode. One that starts with 0 is not known yet. */
} codebook;

#define CODEBOOK(format, count, ...)                                                               \
    static float entries[count][8];                                                                \
    static const codebook book = {format, __VA_ARGS__, entries}

void set_iq1_m_scale(uint8_t *block, uint32_t bits) {
    for (int i = 0; i < 4; i++)
        block[49 + 2 * i] = (uint8_t)(block[49 + 2 * i] % 16 + (bits >> 4 * i & 15) * 16);
}

static void decode_entry(const codebook *book, int index) {
    _Alignas(4) uint8_t block[128] = {0};
    float values[256] = {0};
    const wick_format *format;
    wick_tensor q, out = wick_vector(values, WICK_F32, 256);
    if (strcmp(book->format, "iq1_m") == 0)
        set_iq1_m_scale(block, ONE);
    else
        block[1] = ONE >> 8;
    block[book->low_byte] = (uint8_t)index;
    block[book->high_bit / 8] |= (uint8_t)(index >> 8);
    check_ok(wick_find_format(book->format, &format));
    check_ok(wick_quantized_view(block, (size_t)book->bytes, format, 1, out.shape, &q));
    check_ok(wick_call_by_name(NULL, "dequantize",
                               &(wick_args){sizeof(wick_args), &q, 1, &out, 1, NULL, 0}));
    memcpy(book->entries[index], values, sizeof *book->entries);
}

static long double entry(const codebook *book, int index, int k) {
    if (book->entries[index][0] == 0)
        decode_entry(book, index);
    return book->entries[index][k];
}

/* The entry comes with the least scale, which the others are odd multiples of. */
static element scaled(long double d, int scale, long double size, bool is_negative) {
    return (element){d * (2 * scale + 1) * (is_negative ? -size : size), 0};
}

/* Eight signs, of which the last makes an even number negative. */
static bool sign_from_seven(const uint8_t *bytes, int first, int k) {
    int count = 0;
    for (int i = 0; i < 7; i++)
        count += bits_from(bytes, first + i, 1);
    return k < 7 ? bits_from(bytes, first + k, 1) : count % 2;
}

element iq2_xxs(const uint8_t *b, int i) {
    CODEBOOK("iq2_xxs", 256, 66, 2, 0);
    const uint8_t *group = b + 2 + i / 32 * 8;
    return scaled(half(b), group[7] / 16, entry(&book, group[i % 32 / 8], i % 8),
                  sign_from_seven(group + 4, i % 32 / 8 * 7, i % 8));
}

element iq2_xs(const uint8_t *b, int i) {
    CODEBOOK("iq2_xs", 512, 74, 2, 8 * 3);
    const uint8_t *pair = b + 2 + i / 8 * 2;
    return scaled(half(b), bits_from(b + 66, i / 16 * 4, 4),
                  entry(&book, bits_from(pair, 0, 9), i % 8), sign_from_seven(pair, 9, i % 8));
}

element iq2_s(const uint8_t *b, int i) {
    CODEBOOK("iq2_s", 1024, 82, 2, 8 * 66);
    const int index = b[2 + i / 8] + 256 * bits_from(b + 66, i / 8 * 2, 2);
    return scaled(half(b), bits_from(b + 74, i / 16 * 4, 4), entry(&book, index, i % 8),
                  bits_from(b + 34, i, 1));
}

element iq3_xxs(const uint8_t *b, int i) {
    CODEBOOK("iq3_xxs", 256, 98, 2, 0);
    const uint8_t *word = b + 66 + i / 32 * 4;
    return scaled(half(b), word[3] / 16, entry(&book, b[2 + i / 4], i % 4),
                  sign_from_seven(word, i % 32 / 8 * 7, i % 8));
}

element iq3_s(const uint8_t *b, int i) {
    CODEBOOK("iq3_s", 512, 110, 2, 8 * 66);
    const int index = b[2 + i / 4] + 256 * bits_from(b + 66, i / 4, 1);
    return scaled(half(b), bits_from(b + 106, i / 32 * 4, 4), entry(&book, index, i % 4),
                  bits_from(b + 74, i, 1));
}

/* These entries come moved up by an eighth. A bit moves them down by that instead. */

element iq1_s(const uint8_t *b, int i) {
    CODEBOOK("iq1_s", 2048, 50, 2, 8 * 34);
    const uint8_t *high = b + 34 + i / 32 * 2;
    const int index = b[2 + i / 8] + 256 * bits_from(high, i % 32 / 8 * 3, 3);
    const long double size = entry(&book, index, i % 8) - 0.25L * bits_from(high, 15, 1);
    return scaled(half(b), bits_from(high, 12, 3), size, false);
}

element iq1_m(const uint8_t *b, int i) {
    CODEBOOK("iq1_m", 2048, 56, 0, 8 * 32);
    const uint8_t d[] = {(uint8_t)(b[49] / 16 + b[51] / 16 * 16),
                         (uint8_t)(b[53] / 16 + b[55] / 16 * 16)};
    const int high = bits_from(b + 32, i / 8 * 4, 4), index = b[i / 8] + 256 * (high % 8);
    const long double size = entry(&book, index, i % 8) - (high >= 8 ? 0.25L : 0);
    return scaled(half(d), bits_from(b + 48 + i / 64 * 2, i % 64 / 16 * 3, 3), size, false);
}
