/* The part of Python's pickles that tensors and plain containers need. Reading one only builds the
 * values below: nothing is imported or run. */
#ifndef TOOLS_FILES_PICKLE_H
#define TOOLS_FILES_PICKLE_H

#include "file.h"

/* For "%.*s", cut short as NAME is. */
#define SHOWN(text) (int)((text).bytes < 160 ? (text).bytes : 160), (const char *)(text).data

typedef enum value_kind {
    VALUE_NONE, /* or an integer past i64 */
    VALUE_BOOL,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_STRING, /* or bytes */
    VALUE_TUPLE,
    VALUE_LIST, /* or a set */
    VALUE_DICT, /* its items are a key, its value, and so on */
    VALUE_FUNCTION,
    VALUE_DTYPE,
    VALUE_STORAGE_CLASS,
    VALUE_STORAGE, /* its items are its persistent id's */
    VALUE_TENSOR,
    VALUE_MARK /* only on the stack */
} value_kind;

/* One of PyTorch's dtypes. */
typedef struct torch_type {
    const char *name, *storage_class;
    wick_dtype dtype; /* WICK_NO_DTYPE if Wick lacks it */
    size_t size;
} torch_type;

typedef struct value value;

typedef struct value_list {
    value **at;
    size_t count, capacity;
} value_list;

/* Only the kinds of these are checked. */
typedef struct torch_tensor {
    const value *storage, *shape, *strides;
    int64_t offset;
    const torch_type *type;
    bool has_flags; /* such as the negative bit */
} torch_tensor;

struct value {
    value_kind kind;
    union {
        int64_t integer; /* or a bool */
        double real;
        span text;
        value_list items;
        const struct torch_function *function;
        const torch_type *type; /* of a dtype or a storage class */
        const torch_tensor *tensor;
    };
};

/* A storage's items. */
enum {
    STORAGE_CLASS = 1,
    STORAGE_KEY = 2,
    STORAGE_VIEW = 5 /* only in the legacy format */
};

enum {
    MOST_STORAGE_KEY_BYTES = 64
};

/* Start with only `rest` set. */
typedef struct unpickler {
    span rest;
    size_t read, spent; /* bytes of pickles, and of memory for what they stand for */
    value_list stack, memo, storages;
    struct chunk *chunks;
} unpickler;

/* pickle_values.c */

/* Counts memory against the limit, which shared references could otherwise multiply past all. */
wick_status spend(unpickler *reader, size_t bytes);

/* This memory, and so every value, lasts until `free_values`. */
wick_status reserve(unpickler *reader, size_t bytes, void **memory);
void free_values(unpickler *reader);

wick_status new_value(unpickler *reader, value content, value **made);
wick_status append_values(unpickler *reader, value_list *list, value *const *more, size_t count);

bool is_sequence(const value *x);

/* pickle.c */

/* Reads the next pickle in `rest`. Its strings stay where they are. */
wick_status unpickle(unpickler *reader, value **result);

/* pickle_names.c */

/* Refuses any name that is not on its list. */
wick_status find_global(span module, span name, value *found);

/* Gives what Python would, for a function that `find_global` gave. */
wick_status apply(unpickler *reader, const value *function, const value *arguments, value **result);

wick_status note_storage(unpickler *reader, const value *id, value **storage);

#endif
