/* Taking words and numbers from the text of a header. */
#ifndef TOOLS_FILES_SCANNER_H
#define TOOLS_FILES_SCANNER_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct scanner {
    const uint8_t *at, *end;
} scanner;

/* The next character that is not a space, or 0 at the end. */
static inline int peek(scanner *text) {
    while (text->at < text->end &&
           (*text->at == ' ' || *text->at == '\t' || *text->at == '\r' || *text->at == '\n'))
        text->at++;
    return text->at < text->end ? *text->at : 0;
}

static inline bool take(scanner *text, const char *word) {
    const size_t length = strlen(word);
    if (!peek(text) || (size_t)(text->end - text->at) < length ||
        memcmp(text->at, word, length) != 0)
        return false;
    text->at += length;
    return true;
}

/* One that is negative or overflows becomes -1. */
static inline bool take_size(scanner *text, int64_t *size) {
    bool is_wrong = take(text, "-");
    const uint8_t *start = text->at;
    for (*size = 0; text->at < text->end && *text->at >= '0' && *text->at <= '9'; text->at++)
        is_wrong |= __builtin_mul_overflow(*size, 10, size) ||
                    __builtin_add_overflow(*size, *text->at - '0', size);
    *size = is_wrong ? -1 : *size;
    return text->at > start;
}

#endif
