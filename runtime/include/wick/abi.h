/* The constant data that the generator emits for a module. Programs use registry.h instead. */
#ifndef WICK_ABI_H
#define WICK_ABI_H

#include <wick/leaf.h>
#include <wick/registry.h>

/* Raise this with any change to this file, leaf.h or the layout of CUDA kernel arguments. */
#define WICK_ABI_VERSION 1

/* A CPU family's targets form a ladder: portable, avx2, avx512, avx512_vnni; or portable, neon,
 * neon_dot. A signature holds its kernels by level, with null where a lower one serves. */
enum {
    WICK_LEVELS = 4
};

typedef enum wick_op_kind {
    WICK_KIND_MAP = 1
} wick_op_kind;

/* CUDA kernels are kept as source, and compiled when first needed. */
typedef struct wick_cuda_code {
    uint64_t hash;       /* of the prelude and the source */
    const char *name;    /* of the struct in `source`; a kernel is NAME_VARIANT */
    const char *prelude; /* the skeleton, which a module's kernels share */
    const char *source;
    const char *ptx; /* every variant, compiled at build time; or null */
} wick_cuda_code;

typedef struct wick_signature {
    uint64_t key;             /* the first eight operands' dtypes, a byte each from the low end */
    const wick_dtype *dtypes; /* inputs, outputs, then parameters */
    wick_map_kernel *kernels[WICK_LEVELS];
    const wick_cuda_code *cuda;
    uint32_t cost; /* operations for each element, to judge when threads pay */
    bool is_copy;  /* its one output is its one input, bit for bit */
    double ulp, absolute;
    const char *lanewise;
} wick_signature;

typedef struct wick_param_spec {
    const char *name;
    wick_value default_value;
    bool is_dtype;
} wick_param_spec;

/* What a selective build leaves out of an op. */
typedef struct wick_omission {
    const char *option;   /* the CMake option that did so */
    const uint64_t *keys; /* of the missing signatures, then 0; just 0 if all are missing */
} wick_omission;

struct wick_op {
    const char *name, *doc, *source;
    wick_op_kind kind;
    int input_count, output_count, param_count, signature_count;
    const char *const *operand_names;
    const wick_param_spec *params;
    const wick_signature *signatures; /* in order of key; one of zeros if the count is 0 */
    const wick_omission *omitted;     /* null if nothing is */
};

struct wick_module {
    uint32_t abi_version; /* first in every version */
    int op_count;
    const char *name;
    const wick_op *const *ops; /* op_count in order of name, then those left out, then null */
};

#endif
