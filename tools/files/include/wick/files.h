/* Tensor files: .npy, .npz, .safetensors, .gguf and PyTorch's .pt. This is a library of its own:
 * link wick::files, or the pkg-config package wick-files. A failure's cause is in
 * wick_error_message. */
#ifndef WICK_FILES_H
#define WICK_FILES_H

#include <wick/checkpoints.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum wick_file_type {
    WICK_FILE_ANY = 0, /* in options: go by the content when reading, and the name when writing */
    WICK_FILE_NPY = 1,
    WICK_FILE_NPZ = 2,
    WICK_FILE_SAFETENSORS = 3,
    WICK_FILE_GGUF = 4,
    WICK_FILE_PT = 5 /* what torch.save writes; only read */
} wick_file_type;

/* Such as "gguf", or null if `type` is not one of the five. */
WICK_API const char *wick_file_type_name(wick_file_type type);

/* What a path is written as, by its extension in upper or lower case; or else WICK_FILE_ANY. */
WICK_API wick_file_type wick_file_type_of_path(const char *path);

/* An open file, with all of its shards. Threads may share one. */
typedef struct wick_file wick_file;

/* Which of the weights that a file keeps in parts, as GPTQ's are, it gives as one tensor. */
typedef enum wick_joining {
    WICK_JOIN_NONE = 0,
    WICK_JOIN_NEW = 1, /* those whose name no stored tensor has, which FP8's and NF4's codes do */
    WICK_JOIN_ALL = 2
} wick_joining;

typedef struct wick_file_options {
    size_t size;
    wick_file_type type;       /* refuse a file of any other */
    const wick_module *module; /* its formats are looked up, by GGUF number, before the built-in */
    /* What a .npy file's raw elements of that size are, as NumPy saves bf16 and fp8 unnamed. */
    wick_dtype raw_dtype;
    bool is_writable; /* views may be written to, which never changes the file itself */
    wick_joining joining;
    const char *checkpoint; /* such as "gptq_v2": what those are, whatever a config says */
} wick_file_options;

/* Reads and checks the headers. `path` is a file, an index of shards, the first part of
 * a split GGUF file, or a folder that has a model in safetensors or .pt. `options` may be null. */
WICK_API wick_status wick_file_open(const char *path, const wick_file_options *options,
                                    wick_file **file);

/* The same for a file's bytes, which must stay as they are until it is closed. */
WICK_API wick_status wick_file_open_memory(const void *data, size_t bytes,
                                           const wick_file_options *options, wick_file **file);

/* The same file with no weights joined. It is closed with the other, and not by itself. */
WICK_API wick_file *wick_file_stored(wick_file *file);

/* Ends every view and string that the file gave. Null is ignored. */
WICK_API void wick_file_close(wick_file *file);

typedef struct wick_file_info {
    size_t size;
    wick_file_type type;
    int version; /* of a .npy or GGUF file; otherwise 0 */
    size_t tensor_count;
    size_t metadata_count;
    size_t shard_count; /* 1 for an ordinary file */
    size_t bytes;       /* of all shards */
} wick_file_info;

WICK_API wick_status wick_file_describe(const wick_file *file, wick_file_info *info);

/* The paths that it was read from, then null: a file or an index first, and then further shards. */
WICK_API const char *wick_file_path(const wick_file *file, size_t index);

/* What the header says of one tensor. */
typedef struct wick_file_tensor_info {
    size_t size;
    const char *name;    /* "array" in a .npy file, or a .pt file of a bare tensor */
    const char *type;    /* its dtype or format; or the file's word for one that Wick lacks */
    const char *problem; /* why wick_file_tensor refuses it, or null */
    size_t bytes;        /* of its elements; 0 if that is unknown */
    wick_tensor
        tensor;     /* with null data. Given a problem, at most the shape holds: rank may be -1 */
    bool has_codes; /* its type is f8e8m0 or f4e2m1: see wick_file_codes */

    /* These are null unless it is joined. A file that has its parts reads the same with no config
     * beside it, if `note` is the metadata whose key is "wick.checkpoint." and its name. */
    const wick_checkpoint *checkpoint;
    const char *const *parts; /* the names of the stored tensors, then null */
    const char *note;
} wick_file_tensor_info;

/* Tensors count from 0, in the order that they have in the file. */
WICK_API wick_status wick_file_describe_tensor(const wick_file *file, size_t index,
                                               wick_file_tensor_info *info);

/* A read-only view of a tensor; a null `name` stands for the only one. It is of the mapped file,
 * unless the elements are misaligned, big-endian, compressed or in a .npz: those are copied, once.
 * A .pt file's tensors keep their strides, which may be 0, as does a .npy file in Fortran order. */
WICK_API wick_status wick_file_tensor(wick_file *file, const char *name, wick_tensor *tensor);

/* f8e8m0 and f4e2m1 are no dtypes, so wick_file_tensor copies them to f32, which is exact. This
 * views them as they are stored: as u8, with rows half as long for f4e2m1, whose first code of each
 * two is in the low bits. */
WICK_API wick_status wick_file_codes(wick_file *file, const char *name, wick_tensor *codes);

/* Gives back the memory that a tensor takes, such as once it is packed. That ends its views, but it
 * may be asked for again. */
WICK_API wick_status wick_file_release(wick_file *file, const char *name);

/* Text from a file may hold any bytes. There is a zero after them. */
typedef struct wick_string {
    const char *text;
    size_t length;
} wick_string;

typedef enum wick_metadata_kind {
    WICK_METADATA_NUMBER = 1, /* `data` is `count` elements of `dtype`, which may be bool */
    WICK_METADATA_STRING = 2, /* `data` is `count` of wick_string */
    WICK_METADATA_NESTED = 3  /* `count` arrays, as the `bytes` at `data` that GGUF has for them */
} wick_metadata_kind;

/* GGUF holds any of these, and safetensors single strings. A .pt file gives its plain values. */
typedef struct wick_metadata {
    size_t size;
    const char *key;
    wick_metadata_kind kind;
    wick_dtype dtype;
    bool is_array; /* if not, `count` is 1 */
    size_t count;
    const void *data;
    size_t bytes;
} wick_metadata;

WICK_API wick_status wick_file_metadata(const wick_file *file, size_t index, wick_metadata *item);
WICK_API wick_status wick_file_find_metadata(const wick_file *file, const char *key,
                                             wick_metadata *item);

/* Makes a tensor's elements just before they are written. `tensor` is a copy of the one declared:
 * set its data, and other strides if need be. That memory must last until the next call. */
typedef wick_status wick_file_fetch(void *state, size_t index, wick_tensor *tensor);

typedef struct wick_file_contents {
    size_t size;
    wick_file_type type;
    const char *const *names;   /* may be null for a .npy file */
    const wick_tensor *tensors; /* on the CPU, with any strides; quantized ones only for GGUF */
    size_t tensor_count;
    const wick_metadata *metadata; /* an array, each with its size set */
    size_t metadata_count;
    wick_file_fetch *fetch; /* called once for each tensor, in any order; null if all have data */
    void *state;
    size_t shard_bytes; /* the most data in a shard that has several tensors; default: 5 GB */
    /* From one GGUF file to another: a tensor that is declared with no dtype is not fetched, but is
     * copied from the one of its name here. That keeps types which Wick lacks. May be null. */
    const wick_file *source;
    /* Asked between tensors, and last before the file takes its place. May be null. */
    bool (*is_cancelled)(void *state);
    /* For each tensor null, or "f8e8m0" or "f4e2m1" if it is such codes, as wick_file_codes gives
     * them. Only safetensors holds those. May be null. */
    const char *const *code_types;
} wick_file_contents;

/* Writes a file whole or not at all. It may be one that is open, whose views stay as they were. The
 * path NAME.safetensors.index.json writes that index, and shards beside it. GGUF is held to what
 * ggml reads: names of up to 63 bytes, up to four axes, and no empty key. */
WICK_API wick_status wick_file_write(const char *path, const wick_file_contents *contents);

/* Writes several, of which none takes its place unless all can be written. */
WICK_API wick_status wick_file_write_several(const char *const *paths,
                                             const wick_file_contents *const *contents,
                                             size_t count);

/* Makes text from a file safe to print: control characters, and bytes that are not UTF-8, become
 * escapes such as \n and \x1b. Like snprintf, it returns the whole length, and writes what fits. */
WICK_API size_t wick_file_escape(const char *text, size_t length, char *escaped, size_t capacity);

#ifdef __cplusplus
}
#endif
#endif
