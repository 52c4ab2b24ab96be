/* The parts of wick quantize. */
#ifndef TOOLS_TENSORS_QUANTIZE_H
#define TOOLS_TENSORS_QUANTIZE_H

#include "tensors.h"

/* A type of no dtype means to keep a tensor as it is. */
typedef struct rule {
    char *pattern;
    element_type type;
    bool is_used;
} rule;

typedef struct policy {
    element_type format;
    element_type fallback;
    bool has_fallback; /* if not, each format has its own */
    rule *rules;
    size_t rule_count;
    const char **transposed; /* globs */
    size_t transposed_count;
} policy;

typedef struct request {
    const char *input, *output;
    const char *format, *fallback, *importance; /* as they were given; the last two may be null */
    wick_file_options options;
    policy choices;
    bool is_bare, is_quiet, is_verbose, has_bar;
} request;

typedef enum role {
    ROLE_WEIGHT,
    ROLE_OUTPUT,    /* the weight that gives the logits, which may be the embedding */
    ROLE_SENSITIVE, /* a vector, or a matrix that is small and needs its precision */
    ROLE_BUFFER     /* no weight at all, such as a scale, a mask or a table of angles */
} role;

/* What becomes of one tensor. */
typedef struct change {
    wick_file_tensor_info from; /* with the shape that it is written in */
    role role;
    bool is_transposed;
    const char *importance; /* null, or unaligned floats: one for each column of each matrix */
    element_type to;        /* of no dtype if Wick lacks its type, and copies it */
    element_type wanted;    /* not `to`, if its rows don't fit that */
    size_t bytes;
    double signal, noise; /* the sums of the squares of its elements, and of their errors */
} change;

/* Whether an encoder makes its blocks. */
static inline bool is_encoded(const change *tensor) {
    return tensor->to.format && tensor->to.format != tensor->from.tensor.format;
}

/* A tensor of experts is several matrices. */
static inline int64_t rows_per_matrix(const wick_tensor *x) {
    return x->rank < 2 ? 1 : x->shape[x->rank - 2];
}

/* request.c. Free it even if reading fails. */
bool read_request(int argc, char **argv, request *asked);
void free_request(request *asked);

/* checkpoint.c: refuses a language model that must be converted first, and says how. */
bool check_for_checkpoint(const request *asked, const wick_file *file);

/* roles.c */
void assign_roles(const wick_file *file, change *changes, size_t count);

/* choice.c */
bool choose_types(policy *choices, const wick_file *file, change *changes, size_t count);

/* importance.c */

/* Start from zeros and a path, which is null if there is no matrix. */
typedef struct importance_matrix {
    const char *path;
    void *data;
    size_t bytes;
    wick_file *file; /* if it is GGUF */
    size_t entry_count, matched_count;
} importance_matrix;

/* Gives the changes their importance, which lasts until the matrix is closed. */
bool read_importance(importance_matrix *matrix, change *changes, size_t count);
void close_importance(importance_matrix *matrix);

/* metadata.c: the input's metadata, made true of the output. Free it after use. The name is that of
 * the importance matrix; its text is null if there is none. */
wick_metadata *carry_metadata(const wick_file *file, const change *changes,
                              const wick_string *importance_name, size_t *count);

/* summary.c */
void print_summary(const request *asked, const change *changes, size_t count);

#endif
