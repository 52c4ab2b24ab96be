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
    bool is_model;     /* its tensors are named as llama.cpp names them */
    rule *rules;
    size_t rule_count;
} policy;

/* What becomes of one tensor. */
typedef struct change {
    wick_file_tensor_info from;
    element_type to;
    element_type wanted; /* not `to`, if its rows don't fit that */
    size_t bytes;
    double signal, noise; /* the sums of the squares of its elements, and of their errors */
} change;

/* choice.c */
bool choose_types(policy *choices, change *changes, size_t count);

/* metadata.c: the input's metadata, made true of the output. Free it after use. */
wick_metadata *carry_metadata(const wick_file *file, const change *changes, size_t *count);

/* summary.c */
void print_summary(const change *changes, size_t count, bool is_verbose);

#endif
