/* What the formats' writers share. Each gets contents that have passed the common checks. */
#ifndef TOOLS_FILES_WRITE_H
#define TOOLS_FILES_WRITE_H

#include "output.h"

wick_status write_npy(output *out, const wick_file_contents *contents);
wick_status write_npz(output *out, const wick_file_contents *contents);
wick_status write_safetensors(output *out, const wick_file_contents *contents);
wick_status write_gguf(output *out, const wick_file_contents *contents);

/* The tensor of `source` that a GGUF file is to get as it is stored; or null. */
const entry *copied_entry(const wick_file_contents *contents, size_t index);

/* The type of a tensor's codes, or null. */
const struct code_type *code_type_of(const wick_file_contents *contents, size_t index);

/* `path` is the index's. */
wick_status write_shards(output **list, const char *path, const wick_file_contents *contents);

/* elements.c */

/* The size of a tensor's elements in a file. */
size_t stored_bytes(const wick_tensor *x);

/* A tensor with its data, which may have to be made. */
wick_status fetch_tensor(const wick_file_contents *contents, size_t index, wick_tensor *x);

/* Copies a part of the bytes that a tensor has in row-major order. */
void gather_bytes(const wick_tensor *x, size_t offset, void *to, size_t bytes);

wick_status put_tensor(output *out, const wick_file_contents *contents, size_t index);

#endif
