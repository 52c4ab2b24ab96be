/* What each format calls the dtypes, for its reader and its writer. */
#ifndef TOOLS_FILES_TYPES_H
#define TOOLS_FILES_TYPES_H

#include <wick/files.h>

enum {
    GGUF_STRING = 8,
    GGUF_ARRAY = 9,
    GGUF_ALIGNMENT = 32,
    GGUF_MOST_ALIGNMENT = 1 << 20
};

typedef struct dtype_names {
    wick_dtype dtype;
    const char *npy; /* without its byte order; "" if there is none */
    const char *safetensors;
    int gguf_tensor, gguf_value; /* -1 if there is none */
} dtype_names;

/* Each gives WICK_NO_DTYPE, or its row, if there is no such type. */
const dtype_names *names_of(wick_dtype dtype);
wick_dtype npy_dtype(const char *name);
wick_dtype safetensors_dtype(const char *name);
wick_dtype gguf_tensor_dtype(uint32_t number);
wick_dtype gguf_value_dtype(uint32_t number);

typedef struct gguf_blocks {
    const char *name; /* null for a number that GGUF doesn't have */
    size_t block, block_bytes;
} gguf_blocks;

/* The sizes of a quantized type, whether or not Wick has it. */
gguf_blocks gguf_blocks_of(uint32_t number);

/* Takes the alignment from a GGUF file's metadata, if this is the item that gives it. */
wick_status note_alignment(const wick_metadata *item, size_t *alignment);

#endif
