/* Writing JSON several times faster than printf, and in no locale. Each function returns the end of
 * what it wrote. The caller provides the room. */
#ifndef WICK_SRC_TRACE_JSON_H
#define WICK_SRC_TRACE_JSON_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    WICK_NUMBER_BYTES = 26, /* the most for any number below, with a comma */
    WICK_NAME_BYTES = 96,   /* names are cut there */
    WICK_ESCAPE_BYTES = 6   /* the most for one byte of a string */
};

static inline char *wick_put(char *at, const char *text, size_t length) {
    return (char *)memcpy(at, text, length) + length;
}

#define WICK_PUT(at, literal) wick_put((at), "" literal, sizeof(literal) - 1)

/* An identifier, or a phrase of our own, which needs no escapes. */
static inline char *wick_put_name(char *at, const char *name) {
    for (int i = 0; i < WICK_NAME_BYTES && name[i]; i++)
        *at++ = name[i];
    return at;
}

/* Up to `most` bytes of any text, in quotes. What is not UTF-8 becomes U+FFFD. */
char *wick_put_string(char *at, const char *text, size_t most);

char *wick_put_unsigned(char *at, uint64_t number);
char *wick_put_integer(char *at, int64_t number);
char *wick_put_list(char *at, int count, const int64_t *numbers);

/* With digits enough to be read back, as an f32 if it is one. An infinity or NaN is a string. */
char *wick_put_real(char *at, double number);

/* Nanoseconds, as microseconds. */
char *wick_put_time(char *at, int64_t nanoseconds);

/* As a string, since JSON's numbers may lose bits. */
char *wick_put_address(char *at, uintptr_t address);

#endif
