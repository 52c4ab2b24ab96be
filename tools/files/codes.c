/* The small floats of OCP's microscaling formats, which are read as the f32 that they equal. */
#include "codes.h"

#include <string.h>

#include "write.h"

static float decode_e8m0(unsigned code) {
    const uint32_t bits = code << 23 | (code == 0 || code == 255 ? 1u << 22 : 0);
    float value; /* 2^-127 is subnormal, and the last code is NaN */
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float decode_e2m1(unsigned code) {
    static const float magnitudes[] = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6};
    return code & 8 ? -magnitudes[code & 7] : magnitudes[code];
}

static const code_type types[] = {{"f8e8m0", "F8_E8M0", "float8_e8m0fnu", 1, decode_e8m0},
                                  {"f4e2m1", "F4", "float4_e2m1fn_x2", 2, decode_e2m1}};

const code_type *find_code_type(const char *name) {
    for (const code_type *type = types; type < types + COUNT_OF(types); type++)
        if (!strcmp(name, type->name) || !strcmp(name, type->safetensors) ||
            !strcmp(name, type->torch))
            return type;
    return NULL;
}

wick_status code_entry(wick_file *file, entry *tensor, const code_type *type) {
    wick_tensor x = tensor->info.tensor;
    tensor->info.type = type->name;
    if (tensor->info.problem)
        return WICK_OK;
    if (x.rank == 0 && type->per_byte > 1)
        return refuse_entry(file, tensor, "is a pair of %s with no axis to lie along", type->name);
    if (!(tensor->codes = keep(file, sizeof x)))
        return no_memory();
    *tensor->codes = x;
    tensor->code_type = type;
    int64_t *length = &x.shape[x.rank > 0 ? x.rank - 1 : 0];
    if (__builtin_mul_overflow(*length, type->per_byte, length))
        *length = -1;
    const size_t bytes = tensor->info.bytes, extent = tensor->extent;
    WICK_TRY(shape_entry(file, tensor, WICK_F32, (size_t)x.rank, x.shape, 1, sizeof(float)));
    tensor->info.type = type->name;
    tensor->info.bytes = bytes;
    tensor->info.has_codes = true;
    tensor->extent = extent;
    return WICK_OK;
}

void decode_codes(const code_type *type, const wick_tensor *codes, float *values) {
    uint8_t bytes[4096];
    float table[256][2]; /* the first of a pair is in the low bits */
    for (unsigned byte = 0; byte < 256; byte++) {
        table[byte][0] = type->decode(type->per_byte == 1 ? byte : byte & 15);
        table[byte][1] = type->decode(byte >> 4);
    }
    const size_t count = stored_bytes(codes);
    for (size_t done = 0; done < count; done += sizeof bytes) {
        const size_t part = count - done < sizeof bytes ? count - done : sizeof bytes;
        gather_bytes(codes, done, bytes, part);
        for (size_t i = 0; i < part; i++, values += type->per_byte) {
            values[0] = table[bytes[i]][0];
            if (type->per_byte == 2)
                values[1] = table[bytes[i]][1];
        }
    }
}
