/* Making text from a file safe to print. */
#include "file.h"

/* The length of the UTF-8 character at the start of the text, or 0 if there is none. */
static size_t decode(const uint8_t *text, size_t room, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = text[0];
    if (*code < 0x80)
        return 1;
    const size_t length = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;
    if (*code < 0xc0 || *code > 0xf4 || length > room)
        return 0;
    *code &= 0x7fu >> length;
    for (size_t i = 1; i < length; i++) {
        if (text[i] >> 6 != 2)
            return 0;
        *code = *code << 6 | (text[i] & 0x3fu);
    }
    const bool is_surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code >= least[length] && *code <= 0x10ffff && !is_surrogate ? length : 0;
}

/* The C1 controls, and what breaks a line or turns its direction. */
static bool is_wide_control(uint32_t code) {
    return (code >= 0x80 && code < 0xa0) || code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static void append_character(wick_text *out, const uint8_t *text, size_t length, uint32_t code) {
    if (length == 1 && (code == '\n' || code == '\t' || code == '\r'))
        wick_append(out, "\\%c", code == '\n' ? 'n' : code == '\t' ? 't' : 'r');
    else if (length == 0 || code < ' ' || code == 0x7f)
        wick_append(out, "\\x%02x", *text);
    else if (is_wide_control(code))
        wick_append(out, "\\u%04" PRIx32, code);
    else
        wick_append(out, "%.*s", (int)length, (const char *)text);
}

size_t wick_file_escape(const char *text, size_t length, char *escaped, size_t capacity) {
    wick_text out = {escaped, escaped ? capacity : 0, 0};
    wick_append(&out, "%s", "");
    for (size_t at = 0; text && at < length;) {
        const uint8_t *next = (const uint8_t *)text + at;
        const size_t before = out.length;
        uint32_t code;
        const size_t taken = decode(next, length - at, &code);
        append_character(&out, next, taken, code);
        if (escaped && before < capacity && out.length >= capacity)
            escaped[before] = '\0'; /* no part of a character is left */
        at += taken ? taken : 1;
    }
    return out.length;
}
