/* Telling what a file is, from its first bytes or from its name. */
#include <string.h>
#include <strings.h>

#include "file.h"

static const char *const type_names[] = {[WICK_FILE_NPY] = "npy",
                                         [WICK_FILE_NPZ] = "npz",
                                         [WICK_FILE_SAFETENSORS] = "safetensors",
                                         [WICK_FILE_GGUF] = "gguf",
                                         [WICK_FILE_PT] = "pt"};

#define PICKLE_REFUSAL                                                                             \
    "a Python pickle, but not one of torch.save's; save its arrays as .npz or .safetensors"

/* The number that the legacy format of torch.save starts with, as a pickle has it. */
#define TORCH_NUMBER "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
#define FRAME_OF_TORCH_NUMBER "\x95\x0d\0\0\0\0\0\0\0"

#define MAGIC(text) text, sizeof(text) - 1

static const struct signature {
    const char *magic;
    size_t length;
    wick_file_type type;
    const char *refusal;
} signatures[] = {
    {MAGIC("\x93NUMPY"), WICK_FILE_NPY, NULL},
    {MAGIC("PK\3\4"), WICK_FILE_NPZ, NULL},
    {MAGIC("PK\5\6"), WICK_FILE_NPZ, NULL},
    {MAGIC("GGUF"), WICK_FILE_GGUF, NULL},
    {MAGIC("\x80\2" TORCH_NUMBER), WICK_FILE_PT, NULL},
    {MAGIC("\x80\3" TORCH_NUMBER), WICK_FILE_PT, NULL},
    {MAGIC("\x80\4" FRAME_OF_TORCH_NUMBER TORCH_NUMBER), WICK_FILE_PT, NULL},
    {MAGIC("\x80\5" FRAME_OF_TORCH_NUMBER TORCH_NUMBER), WICK_FILE_PT, NULL},
    {MAGIC("././@PaxHeader"), 0,
     "a tar archive; unpack it, or if it is from PyTorch 0.1, load it there and save it again"},
    {MAGIC("version https://git-lfs"), 0,
     "a Git LFS pointer, not the file that it stands for; fetch that with `git lfs pull`"},
    {MAGIC("\x80\2"), 0, PICKLE_REFUSAL},
    {MAGIC("\x80\3"), 0, PICKLE_REFUSAL},
    {MAGIC("\x80\4"), 0, PICKLE_REFUSAL},
    {MAGIC("\x80\5"), 0, PICKLE_REFUSAL},
    {MAGIC("cnumpy"), 0, PICKLE_REFUSAL},
    {MAGIC("(dp"), 0, PICKLE_REFUSAL},
    {MAGIC("<"), 0, "HTML or XML, such as a web page that was saved in place of a download"},
    {MAGIC("\x1f\x8b"), 0, "compressed with gzip; decompress it first"},
    {MAGIC("\xfd\x37zXZ"), 0, "compressed with xz; decompress it first"},
    {MAGIC("\x28\xb5\x2f\xfd"), 0, "compressed with zstd; decompress it first"},
    {MAGIC("\x89HDF"), 0, "an HDF5 file; save its tensors as .safetensors or .npz"},
    {MAGIC("lmgg"), 0, "in a GGML format from before GGUF; convert it to GGUF"},
    {MAGIC("fmgg"), 0, "in a GGML format from before GGUF; convert it to GGUF"},
    {MAGIC("tjgg"), 0, "in a GGML format from before GGUF; convert it to GGUF"},
    {MAGIC("\xff\xfe"), 0, "text in UTF-16; an index must be saved as UTF-8"},
    {MAGIC("\xfe\xff"), 0, "text in UTF-16; an index must be saved as UTF-8"},
};

const char *wick_file_type_name(wick_file_type type) {
    return (size_t)type < COUNT_OF(type_names) ? type_names[type] : NULL;
}

bool has_ending(const char *text, const char *ending) {
    const size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && strcasecmp(text + length - tail, ending) == 0;
}

bool is_text(span text, const char *word) {
    return word && text.bytes == strlen(word) && memcmp(text.data, word, text.bytes) == 0;
}

wick_file_type wick_file_type_of_path(const char *path) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    for (size_t type = WICK_FILE_NPY; dot && type <= WICK_FILE_GGUF; type++)
        if (strcasecmp(dot + 1, type_names[type]) == 0)
            return (wick_file_type)type;
    return dot && has_ending(path, INDEX_ENDING) ? WICK_FILE_SAFETENSORS : WICK_FILE_ANY;
}

size_t mark_length(span content) {
    return content.bytes >= 3 && memcmp(content.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static bool has_object_at(span content, size_t at) {
    while (at < content.bytes && content.data[at] && strchr(" \t\r\n", content.data[at]))
        at++;
    return at < content.bytes && content.data[at] == '{';
}

/* Safetensors has no magic number, and the length that it starts with may look like any other. */
static bool is_safetensors(span content) {
    uint64_t length;
    if (!has_object_at(content, sizeof length))
        return false;
    memcpy(&length, content.data, sizeof length);
    return length <= MOST_JSON_BYTES && memcmp(content.data, "PK\3\4", 4) != 0;
}

wick_status detect_type(span content, wick_file_type *type, bool *is_index) {
    *type = WICK_FILE_SAFETENSORS;
    *is_index = false;
    if (content.bytes == 0)
        return bad_file("the file is empty");
    if (is_safetensors(content))
        return WICK_OK;
    for (const struct signature *known = signatures; known < signatures + COUNT_OF(signatures);
         known++) {
        if (content.bytes >= known->length && !memcmp(content.data, known->magic, known->length)) {
            *type = known->type;
            return known->refusal ? bad_file("it is %s", known->refusal) : WICK_OK;
        }
    }
    /* What has zeros in its first bytes is no JSON text, but a header with a wrong length. */
    const bool has_zeros = memchr(content.data, 0, content.bytes < 8 ? content.bytes : 8);
    *is_index = !has_zeros && has_object_at(content, mark_length(content));
    if (*is_index || (has_zeros && has_object_at(content, 8)))
        return WICK_OK;
    if (content.bytes <= 8)
        return bad_file("it is truncated, or no tensor file: it has only %zu bytes", content.bytes);
    return bad_file("it is not a .npy, .npz, .safetensors, .gguf or .pt file");
}
