/* A kernel: one signature of one op, with all that the registry and the oracle say about it. */
#ifndef TESTS_SUPPORT_KERNEL_H
#define TESTS_SUPPORT_KERNEL_H

#include <wick/call.h>

#include "oracle/oracle.h"

enum {
    MAX_ARGUMENTS = 8 /* inputs and parameters together */
};

typedef struct kernel {
    const wick_op *op;
    const oracle *oracle; /* null if the op has no row */
    const char *name;
    char label[64]; /* such as "add f32 f32 -> f32" */
    const char *const *operand_names;
    int input_count;

    /* The inputs, then the parameters that are numbers. Tests hold each as its dtype's bits. */
    int argument_count;
    wick_dtype dtypes[MAX_ARGUMENTS];
    const char *param_names[MAX_ARGUMENTS]; /* at the same index */
    uint64_t defaults[MAX_ARGUMENTS];

    wick_dtype output;
    double declared_ulp, declared_absolute;
} kernel;

/* Walks a module's kernels in the registry's order. Set `module` and leave the rest zero. */
typedef struct kernel_walk {
    const wick_module *module;
    int op, signature;
} kernel_walk;

bool next_kernel(kernel_walk *walk, kernel *found);

/* Bytes in the largest element among the operands. */
size_t widest_size(const kernel *subject);

/* A call's arguments. `params` is room for the parameters, which come from their bits. */
wick_args kernel_args(const kernel *subject, const wick_tensor *inputs, const wick_tensor *output,
                      const uint64_t *arguments, wick_param *params);

#endif
