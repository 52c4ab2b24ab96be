/* JSON's strings and numbers. */
#include "json.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

static const char hex_digits[] = "0123456789abcdef";

/* The bytes in the character that `text` starts with, or 0 if that is not well formed. */
static size_t character_bytes(const unsigned char *text) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    const size_t bytes = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    uint32_t code = text[0] & 0x7fu >> bytes;
    for (size_t i = 1; i < bytes; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    const bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code < least[bytes] || code > 0x10ffff || is_surrogate ? 0 : bytes;
}

static char *put_ascii(char *at, unsigned char byte) {
    if (byte < ' ') {
        at = WICK_PUT(at, "\\u00");
        *at++ = hex_digits[byte >> 4];
        *at++ = hex_digits[byte & 15];
        return at;
    }
    if (byte == '"' || byte == '\\')
        *at++ = '\\';
    *at++ = (char)byte;
    return at;
}

char *wick_put_string(char *at, const char *text, size_t most) {
    const unsigned char *bytes = (const unsigned char *)text;
    *at++ = '"';
    for (size_t i = 0; i < most && bytes[i];) {
        const size_t count = character_bytes(bytes + i);
        if (i + count > most)
            break;
        at = count == 1   ? put_ascii(at, bytes[i])
             : count == 0 ? WICK_PUT(at, "\\ufffd")
                          : wick_put(at, text + i, count);
        i += count ? count : 1;
    }
    *at++ = '"';
    return at;
}

static char *put_digits(char *at, uint64_t number, int count) {
    for (int i = count; i-- > 0; number /= 10)
        at[i] = (char)('0' + number % 10);
    return at + count;
}

char *wick_put_unsigned(char *at, uint64_t number) {
    int count = 1;
    for (uint64_t power = 10; count < 20 && number >= power; power *= 10)
        count++;
    return put_digits(at, number, count);
}

char *wick_put_integer(char *at, int64_t number) {
    if (number < 0)
        *at++ = '-';
    return wick_put_unsigned(at, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

char *wick_put_list(char *at, int count, const int64_t *numbers) {
    *at++ = '[';
    for (int i = 0; i < count; i++) {
        if (i > 0)
            *at++ = ',';
        at = wick_put_integer(at, numbers[i]);
    }
    *at++ = ']';
    return at;
}

/* As digits and a power of ten, which leaves out the locale's decimal point. */
static char *put_any_real(char *at, double size) {
    char text[64];
    snprintf(text, sizeof text, "%.16e", size);
    const char *exponent = strrchr(text, 'e');
    *at++ = text[0];
    *at++ = '.';
    return wick_put_name(at, exponent - 16);
}

char *wick_put_real(char *at, double number) {
    if (!isfinite(number))
        return wick_put_name(at, isnan(number) ? "\"nan\"" : number > 0 ? "\"inf\"" : "\"-inf\"");
    if (signbit(number))
        *at++ = '-';
    const double size = fabs(number);
    const bool is_single = size <= FLT_MAX && (float)size == size;
    uint64_t power = 10;
    /* The quotient of two exact integers is rounded once, as a reader's result will be. */
    for (int places = 1; places < 19 && size * (double)power < 0x1p52; places++, power *= 10) {
        const uint64_t digits = (uint64_t)(size * (double)power + 0.5);
        const double read = (double)digits / (double)power;
        if (read == size || (is_single && (float)read == size)) {
            at = WICK_PUT(wick_put_unsigned(at, digits / power), ".");
            return put_digits(at, digits % power, places);
        }
    }
    return put_any_real(at, size);
}

char *wick_put_time(char *at, int64_t nanoseconds) {
    const uint64_t time = nanoseconds > 0 ? (uint64_t)nanoseconds : 0;
    return put_digits(WICK_PUT(wick_put_unsigned(at, time / 1000), "."), time % 1000, 3);
}

char *wick_put_address(char *at, uintptr_t address) {
    const int count = (67 - __builtin_clzll(address | 1)) / 4;
    at = WICK_PUT(at, "\"0x");
    for (int i = count; i-- > 0; address >>= 4)
        at[i] = hex_digits[address & 15];
    return WICK_PUT(at + count, "\"");
}
