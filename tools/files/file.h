/* An open file, and what each format's reader adds to it. */
#ifndef TOOLS_FILES_FILE_H
#define TOOLS_FILES_FILE_H

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <pthread.h>

#include <wick/files.h>

#include <wick/failure.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Tensor files are mapped, which takes a little-endian machine"
#endif

#define bad_file(...) ((wick_status)wick_fail(WICK_ERROR_FILE, __VA_ARGS__))
#define no_memory() ((wick_status)wick_fail(WICK_ERROR_MEMORY, "out of memory"))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* A name in a message, cut short so that it leaves room for the cause. */
#define NAME "'%.160s'"

#define INDEX_ENDING ".safetensors.index.json"

enum {
    MOST_JSON_BYTES = 100 * 1000 * 1000
};

typedef struct span {
    const uint8_t *data;
    size_t bytes;
} span;

/* A place in one member of a zip archive. */
typedef struct member {
    struct archive *archive;
    size_t index, offset;
} member;

typedef struct entry {
    wick_file_tensor_info info;
    const uint8_t *stored; /* its elements; null if they must be unzipped */
    size_t extent;         /* the bytes from there to the end of its last element */
    bool is_mapped, is_big_endian;
    member member;
    uint32_t gguf_type;
    size_t room; /* in GGUF, its bytes; or if its type is unknown, those up to the next tensor */
    const struct code_type *code_type;
    wick_tensor *codes; /* their layout, if it has a code type */
    void *copy, *decoded;
    bool is_joined;
    struct recipe *recipe; /* for joining it, unless it has a problem */
} entry;

/* Memory that lasts until the file is closed. */
typedef struct holding {
    struct holding *next;
    void *memory;
    size_t mapped_bytes; /* 0 if it is from malloc */
} holding;

struct wick_file {
    wick_file_info info;
    wick_file_options options;
    const char *path; /* null for a file in memory */
    json_t *paths;    /* of all that were read, in order */
    entry *entries;
    wick_metadata *metadata;
    json_t *entry_indices, *metadata_indices; /* by name */
    holding *holdings;
    bool is_mapped;          /* the shard that is being read */
    struct archive *archive; /* the last that was opened */
    wick_file *stored;       /* null unless it has joined weights: see parts.h */
    pthread_mutex_t lock;    /* over the copies and the archives */
};

/* file.c */

/* One with nothing in it. Close it even if this fails. */
wick_status new_file(wick_file_options options, wick_file **made);

/* These return null if memory runs out. `hold` takes memory from malloc, and frees it if so. */
void *hold(wick_file *file, void *memory, size_t mapped_bytes);
void *keep(wick_file *file, size_t bytes);
char *keep_text(wick_file *file, const void *text, size_t length);
WICK_PRINTF(2) char *keep_format(wick_file *file, const char *format, ...);

/* The entry has no shape yet, and stays where it is until the next is added. */
wick_status add_entry(wick_file *file, const char *name, size_t length, entry **added);

/* Gives an entry its row-major view, and counts its bytes in blocks of `block` elements. A dtype of
 * WICK_NO_DTYPE is one that Wick lacks. `shape` need only hold the first MOST_AXES sizes. */
enum {
    MOST_AXES = 64
};
wick_status shape_entry(wick_file *file, entry *tensor, wick_dtype dtype, size_t rank,
                        const int64_t *shape, size_t block, size_t block_bytes);

/* Makes wick_file_tensor refuse an entry, unless it has a problem already. */
WICK_PRINTF(3) wick_status refuse_entry(wick_file *file, entry *tensor, const char *format, ...);

/* A key that an earlier shard has is passed over. */
wick_status add_metadata(wick_file *file, wick_metadata item);

/* Finds the index of a name in one of the file's two tables. */
bool look_up(const json_t *indices, const char *name, size_t *index);

/* Puts the path before a failure's message, and makes that safe to print. Clear errno before the
 * work that gave the status. */
wick_status blame_path(const char *path, wick_status status);

/* open.c */

wick_status map_path(wick_file *file, const char *path, span *content);

/* Adds a further file, of the type that the first had. */
wick_status read_shard(wick_file *file, const char *path);

/* detect.c */

/* An index is of the type WICK_FILE_SAFETENSORS, and any zip archive of WICK_FILE_NPZ. */
wick_status detect_type(span content, wick_file_type *type, bool *is_index);

/* The length of the byte order mark that some editors put before JSON, or 0. */
size_t mark_length(span content);

bool has_ending(const char *text, const char *ending);
bool is_text(span text, const char *word);

/* The readers. A zip archive has been opened for them. */

wick_status read_npy(wick_file *file, span content);
wick_status read_npz(wick_file *file, span content);
wick_status read_safetensors(wick_file *file, span content);
wick_status read_gguf(wick_file *file, span content);
wick_status read_checkpoint(wick_file *file, span content);
wick_status read_index(wick_file *file, span content);

bool is_checkpoint(const struct archive *whole);

/* Finds the index or the one file of a model in a folder. */
wick_status find_in_folder(wick_file *file, const char *folder, const char **path);

/* Reads the other parts of a GGUF file, if it is the first of several. */
wick_status read_gguf_parts(wick_file *file);

wick_status parse_json(span text, const char *what, json_t **object);

#endif
