/* Escaping what a terminal would act on. */
#include "printable.h"

#include <stdio.h>
#include <string.h>

#include "../command.h"

static bool is_harmless(uint32_t code) {
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    const bool is_character =
        code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) && (code & 0xfffe) != 0xfffe;
    return is_character && !is_control && !reorders;
}

/* The length of a harmless character at the start of the text, or 0. */
static size_t harmless_length(const unsigned char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return is_harmless(*text);
    const size_t length = *text < 0xc0 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    uint32_t code = *text & (0xffu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fu);
    }
    return code >= least[length] && is_harmless(code) ? length : 0;
}

char *printable(const char *text) {
    char *copy = allocate(4 * strlen(text) + 1, 1), *end = copy;
    while (*text) {
        const size_t length = harmless_length((const unsigned char *)text);
        if (length == 0)
            end += sprintf(end, "\\x%02x", (unsigned char)*text++);
        end = mempcpy(end, text, length);
        text += length;
    }
    return copy;
}
