/* The floats that files hold and that are no dtype: E8M0 scales, and E2M1 with two in a byte. */
#ifndef TOOLS_FILES_CODES_H
#define TOOLS_FILES_CODES_H

#include "file.h"

typedef struct code_type {
    const char *name, *safetensors, *torch;
    int per_byte;
    float (*decode)(unsigned code);
} code_type;

/* By any of its names; or null. */
const code_type *find_code_type(const char *name);

/* Makes an entry that is shaped as the u8 of its codes into the f32 that they stand for. */
wick_status code_entry(wick_file *file, entry *tensor, const code_type *type);

/* Writes the values of some codes in row-major order. */
void decode_codes(const code_type *type, const wick_tensor *codes, float *values);

#endif
