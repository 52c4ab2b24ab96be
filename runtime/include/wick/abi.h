/* The constant data that the generator emits for a module. Programs use registry.h instead. */
#ifndef WICK_ABI_H
#define WICK_ABI_H

#include <wick/features.h>
#include <wick/registry.h>

/* Raise this with any change to this file, features.h, leaf.h, a planner's tables, the notes, or
 * the layout of CUDA kernel arguments. */
#define WICK_ABI_VERSION 7

typedef struct wick_planner wick_planner;

/* How an op names a planner. A loadable module's `planner` stays null in a program that doesn't
 * export it, and the runtime then goes by the name. Both are null for none. */
typedef struct wick_planner_link {
    const char *name;
    const wick_planner *planner;
} wick_planner_link;

/* CUDA kernels are kept as source, and compiled when first needed. */
typedef struct wick_cuda_code {
    uint64_t hash;        /* of the prelude, the skeleton and the source */
    const char *name;     /* of the struct in `source`; a kernel is NAME_VARIANT */
    const char *variants; /* with spaces between; the macro WICK_VARIANT(NAME) defines each */
    const char *prelude;  /* what all of a module's kernels share, the map skeleton included */
    const char *skeleton; /* what those of another kind share, or "" */
    const char *source;
    const char *ptx; /* every variant, compiled at build time; or null */
} wick_cuda_code;

enum {
    WICK_KEY_OPERANDS = 8 /* as many as a signature's key holds */
};

typedef struct wick_signature {
    uint64_t key;             /* the first operands' dtypes, a byte each from the low end */
    const wick_dtype *dtypes; /* inputs, outputs, then parameters */
    const wick_cpu_code *cpu;
    const wick_cuda_code *cuda;
    uint32_t cost;    /* operations for each element, to judge when threads pay */
    bool is_copy;     /* its one output is its one input, bit for bit */
    uint16_t targets; /* a bit for each that was built, even if another's kernels serve it */
    double ulp, absolute;
    const char *lanewise;
    const char *selector; /* the dtypes that name it in WICK_OPS, such as "f32:f16" */
    uint32_t operations;  /* of arithmetic, for each element; 0 for a driver */
    bool is_on_request;   /* another with these inputs is for calls that leave the output open */
    const char *slow;     /* as in wick_signature_info */
} wick_signature;

typedef struct wick_param_spec {
    const char *name;
    wick_value default_value;
    wick_param_kind kind;
    bool is_required;
    int pair_count; /* as in wick_param_info */
} wick_param_spec;

/* What a selective build leaves out of an op. */
typedef struct wick_omission {
    const char *option;   /* the CMake option that did so */
    const uint64_t *keys; /* of the missing signatures, then 0; just 0 if all are missing */
} wick_omission;

/* An op, a format and a module each start with their ABI version, in every version from 3 on. A
 * program may have linked them long before it meets this runtime, which then refuses them. */
struct wick_op {
    uint32_t abi_version;
    bool takes_more;          /* as in wick_op_info */
    bool is_elementwise;      /* its CPU code is one wick_map_kernel, which another op may call */
    int8_t quantized_operand; /* the one that may be in a block format, or -1 */
    uint8_t keyword_count;    /* as in wick_op_info */
    int16_t input_count, output_count, param_count, signature_count;
    const char *name, *doc, *source, *kind_name;
    const char *const *operand_names;
    const wick_param_spec *params;
    const wick_signature *signatures; /* in order of key; one of zeros if the count is 0 */
    const wick_omission *omitted;     /* null if nothing is */
    wick_planner_link planner;
    wick_planner_link special_planner; /* is asked first whether it takes a call */
    const void *details;               /* what they need whatever the signature, or null */
    uint16_t weights; /* a bit for each input that it takes packed for a product, by any op */
    uint16_t tensor_options; /* a bit for each option, after the size, that is a keyword */
    uint16_t optional_inputs, row_outputs; /* these and the next are as in wick_op_info */
    const char *forward;
    const char *module;
};

struct wick_format {
    uint32_t abi_version;
    const char *name, *doc, *source, *module;
    int block, block_bytes, alignment, gguf_type; /* as in wick_format_info */
    /* See quantized.h. The last two may be null if the levels are floats. */
    const wick_cpu_code *readers, *unrounded, *dots, *microkernel;
    const wick_cuda_code *cuda;
    const struct wick_encoding *encoding; /* what its encoders need, or null */
    const struct wick_column_map *map;    /* null unless wick_map_columns made it */
    bool has_float_levels;
    bool is_packed; /* it is not the registry's, but the start of a wick_packing */
};

struct wick_module {
    uint32_t abi_version;
    int op_count;
    const char *name;
    const wick_op *const *ops; /* op_count in order of name, then those left out, then null */
    int format_count;
    const wick_format *const *formats; /* in order of name */
    int checkpoint_count;
    const struct wick_checkpoint *const *checkpoints; /* likewise */
};

#endif
