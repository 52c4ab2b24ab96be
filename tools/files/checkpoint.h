/* A checkpoint from torch.save: a pickle, and the storages that its tensors view. */
#ifndef TOOLS_FILES_CHECKPOINT_H
#define TOOLS_FILES_CHECKPOINT_H

#include "pickle.h"

typedef struct checkpoint {
    wick_file *file;
    unpickler reader;
    bool is_big_endian;
    span folder;    /* of an archive's members, with its slash */
    json_t *places; /* in the legacy format, each storage's offset in `data` and bytes, by key */
    span data;
} checkpoint;

/* The bytes of a storage, or of another member of the archive. */
typedef struct storage {
    span content; /* whose data is null if it is compressed */
    member member;
    const char *problem; /* why it cannot be read, or null */
} storage;

/* checkpoint.c */

wick_status find_storage(checkpoint *source, span key, storage *found);

/* checkpoint_items.c */

/* Adds the tensors and metadata in a value, under dotted names. */
wick_status add_contents(checkpoint *source, const value *root);

/* checkpoint_tensor.c */

wick_status add_tensor(checkpoint *source, span name, const torch_tensor *x);

#endif
