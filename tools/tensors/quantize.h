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
} policy;

typedef enum role {
    ROLE_WEIGHT,
    ROLE_OUTPUT,    /* the weight that gives the logits, which may be the embedding */
    ROLE_SENSITIVE, /* a vector, or a matrix that is small and needs its precision */
    ROLE_BUFFER     /* no weight at all, such as a scale, a mask or a table of angles */
} role;

/* What becomes of one tensor. */
typedef struct change {
    wick_file_tensor_info from;
    role role;
    element_type to;     /* of no dtype if Wick lacks its type, and copies it */
    element_type wanted; /* not `to`, if its rows don't fit that */
    size_t bytes;
    double signal, noise; /* the sums of the squares of its elements, and of their errors */
} change;

/* roles.c */
void assign_roles(const wick_file *file, change *changes, size_t count);

/* choice.c */
bool choose_types(policy *choices, const wick_file *file, change *changes, size_t count);

/* metadata.c: the input's metadata, made true of the output. Free it after use. */
wick_metadata *carry_metadata(const wick_file *file, const change *changes, size_t *count);

/* summary.c */
void print_summary(const change *changes, size_t count, bool is_verbose);

#endif
