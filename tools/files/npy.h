/* The header of a .npy file, which a .npz file has one of for each tensor. */
#ifndef TOOLS_FILES_NPY_H
#define TOOLS_FILES_NPY_H

#include "file.h"

#define NPY_MAGIC "\x93NUMPY"

enum {
    NPY_PRELUDE_BYTES = 12, /* enough to tell the header's length from */
    NPY_MOST_HEADER_BYTES = 1 << 20
};

/* Where the elements start, from the first bytes of a file that has `file_bytes`. */
wick_status measure_npy_header(span start, size_t file_bytes, size_t *header_bytes);

/* Gives an entry what a header, as measured, says. */
wick_status read_npy_header(wick_file *file, span header, size_t file_bytes, entry *tensor);

#endif
