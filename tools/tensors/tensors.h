/* What the commands on tensor files share. Those that return false have complained. */
#ifndef TOOLS_TENSORS_TENSORS_H
#define TOOLS_TENSORS_TENSORS_H

#include <wick/files.h>

#include "subject.h"

/* arguments.c */

/* Takes any template or module out of a list of words that ends with null, and loads it. The
 * module is null if there is none. */
bool take_module(char **words, const wick_module **module);

/* The value of the flag --raw. */
wick_dtype raw_flag(void);

/* Reads the value of --join. */
void join_flag(wick_file_options *options);

/* Opens a file, and notes that the command uses it and its shards. */
bool open_input(const char *path, wick_file_options options, wick_file **file);

/* Opens FILE or FILE:TENSOR. The name is null if the word has none. */
bool open_named(const char *word, wick_file_options options, wick_file **file, const char **name);

bool path_exists(const char *path);

/* Writes all of some files, or none, even if the command is interrupted. */
wick_status write_tensors(const char *const *paths, wick_file_contents *contents, size_t count);

/* The library's answers about indices that are known to be valid. */
wick_file_info describe_file(const wick_file *file);
wick_file_tensor_info describe_tensor(const wick_file *file, size_t index);
wick_metadata describe_item(const wick_file *file, size_t index);

/* All of a file's metadata, with room for some more. Free it after use. */
wick_metadata *list_items(const wick_file *file, size_t spare);

/* replace.c */

/* An input as the user named it. The name is null for a file's only tensor. */
typedef struct named_tensor {
    wick_file *file; /* null if the input is from no file */
    const char *name;
} named_tensor;

/* Checks that writing `path` loses nothing that the user has not named. If it is one of the inputs,
 * the contents get its metadata, which is to be freed. */
bool prepare_to_replace(const char *path, const named_tensor *inputs, size_t count,
                        wick_file_contents *contents);

/* convert.c */

/* A dtype, or a quantized format. */
typedef struct element_type {
    wick_dtype dtype;
    const wick_format *format;
} element_type;

/* Takes either case. If it fails, wick_error_message says why. */
bool find_type(const wick_module *module, const char *name, element_type *type);

element_type type_of(const wick_tensor *x);
const char *type_name(element_type type);
bool is_same_type(element_type a, element_type b);

/* A row-major view. */
wick_status view_as(element_type type, void *data, int rank, const int64_t *shape, wick_tensor *x);

/* A tensor with x's shape and new memory, to be freed even if this fails. */
wick_status convert_to(element_type type, const wick_tensor *x, wick_tensor *made);

/* Casts, quantizes or dequantizes. */
wick_status convert(const wick_tensor *from, const wick_tensor *to);

/* print.c */

/* Prints text from a file, with control characters escaped. */
void print_text(const char *text, size_t length);
void print_name(const char *name);

typedef struct short_text {
    char text[WICK_MAX_RANK * 22 + 4];
} short_text;

short_text escape_name(const char *name);                /* cut short, for a message */
short_text format_shape(const wick_tensor *x);           /* such as "[2, 3]" */
short_text format_bytes(size_t bytes);                   /* such as "1.5 MB" */
short_text format_count(size_t count, const char *noun); /* such as "1,024 tensors" */

/* The shortest text that gives the same element back. */
short_text format_number(wick_dtype dtype, const void *element);

/* Prints a heading and the elements. Unless `is_whole`, a large tensor shows only its edges. */
bool print_tensor(const char *name, const wick_tensor *x, bool is_whole);

#endif
