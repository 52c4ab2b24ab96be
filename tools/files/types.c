/* What each format calls the dtypes. */
#include "types.h"

#include <string.h>

#include "file.h"

static const dtype_names dtypes[] = {
    {WICK_BOOL, "b1", "BOOL", -1, 7},     {WICK_U8, "u1", "U8", -1, 0},
    {WICK_I8, "i1", "I8", 24, 1},         {WICK_U16, "u2", "U16", -1, 2},
    {WICK_I16, "i2", "I16", 25, 3},       {WICK_U32, "u4", "U32", -1, 4},
    {WICK_I32, "i4", "I32", 26, 5},       {WICK_U64, "u8", "U64", -1, 10},
    {WICK_I64, "i8", "I64", 27, 11},      {WICK_F16, "f2", "F16", 1, -1},
    {WICK_BF16, "", "BF16", 30, -1},      {WICK_F32, "f4", "F32", 0, 6},
    {WICK_F64, "f8", "F64", 28, 12},      {WICK_F8E4M3, "", "F8_E4M3", -1, -1},
    {WICK_F8E5M2, "", "F8_E5M2", -1, -1}, {WICK_NO_DTYPE, "", "", -1, -1}};

static const gguf_blocks quantized[] = {
    [2] = {"q4_0", 32, 18},      [3] = {"q4_1", 32, 20},      [6] = {"q5_0", 32, 22},
    [7] = {"q5_1", 32, 24},      [8] = {"q8_0", 32, 34},      [9] = {"q8_1", 32, 36},
    [10] = {"q2_k", 256, 84},    [11] = {"q3_k", 256, 110},   [12] = {"q4_k", 256, 144},
    [13] = {"q5_k", 256, 176},   [14] = {"q6_k", 256, 210},   [15] = {"q8_k", 256, 292},
    [16] = {"iq2_xxs", 256, 66}, [17] = {"iq2_xs", 256, 74},  [18] = {"iq3_xxs", 256, 98},
    [19] = {"iq1_s", 256, 50},   [20] = {"iq4_nl", 32, 18},   [21] = {"iq3_s", 256, 110},
    [22] = {"iq2_s", 256, 82},   [23] = {"iq4_xs", 256, 136}, [29] = {"iq1_m", 256, 56},
    [34] = {"tq1_0", 256, 54},   [35] = {"tq2_0", 256, 66},   [39] = {"mxfp4", 32, 17},
    [40] = {"nvfp4", 64, 36},    [41] = {"q1_0", 128, 18}};

const dtype_names *names_of(wick_dtype dtype) {
    const dtype_names *row = dtypes;
    while (row->dtype && row->dtype != dtype)
        row++;
    return row;
}

wick_dtype npy_dtype(const char *name) {
    const dtype_names *row = dtypes;
    while (row->dtype && (!*name || strcmp(row->npy, name) != 0))
        row++;
    return row->dtype;
}

wick_dtype safetensors_dtype(const char *name) {
    const dtype_names *row = dtypes;
    while (row->dtype && strcmp(row->safetensors, name) != 0)
        row++;
    return row->dtype;
}

wick_dtype gguf_tensor_dtype(uint32_t number) {
    const dtype_names *row = dtypes;
    while (row->dtype && row->gguf_tensor != (int64_t)number)
        row++;
    return row->dtype;
}

wick_dtype gguf_value_dtype(uint32_t number) {
    const dtype_names *row = dtypes;
    while (row->dtype && row->gguf_value != (int64_t)number)
        row++;
    return row->dtype;
}

gguf_blocks gguf_blocks_of(uint32_t number) {
    return number < COUNT_OF(quantized) ? quantized[number] : (gguf_blocks){0};
}

wick_status note_alignment(const wick_metadata *item, size_t *alignment) {
    uint32_t given = 0;
    if (strcmp(item->key, "general.alignment") != 0)
        return WICK_OK;
    if (item->kind == WICK_METADATA_NUMBER && item->dtype == WICK_U32 && !item->is_array)
        memcpy(&given, item->data, sizeof given);
    if (given == 0 || given & (given - 1) || given > GGUF_MOST_ALIGNMENT)
        return bad_file("general.alignment must be a u32 that is a power of two, up to %d",
                        GGUF_MOST_ALIGNMENT);
    *alignment = given;
    return WICK_OK;
}
