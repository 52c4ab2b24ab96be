/* Single elements of any dtype, between memory and their exact values. */
#ifndef TOOLS_COMMON_ELEMENT_H
#define TOOLS_COMMON_ELEMENT_H

#include <wick/leaf.h>
#include <wick/notes.h>
#include <wick/value.h>

bool is_float(wick_dtype dtype);
bool is_signed_integer(wick_dtype dtype);
wick_float_format float_format(wick_dtype dtype);

wick_exact load_element(wick_dtype dtype, const void *from);

/* Floats are rounded, and integers wrap. */
void store_element(wick_dtype dtype, void *to, wick_exact value);

/* A value as the dtype would hold it. */
wick_exact rounded(wick_dtype dtype, wick_exact value);

/* An integer's or a float's value alike. */
long double number_of(wick_dtype dtype, wick_exact value);

wick_exact exact_from_value(wick_dtype dtype, wick_value value);
wick_value value_from_exact(wick_dtype dtype, wick_exact value);

typedef struct element_text {
    char text[32];
} element_text;

/* With enough digits to tell the dtype's neighbours apart. */
element_text format_element(wick_dtype dtype, wick_exact value);

/* The next 64 random bits of the sequence that `state` was seeded for. */
uint64_t next_random(uint64_t *state);

#endif
