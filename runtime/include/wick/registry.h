/* The registry: modules, the ops in them, and what each op takes. */
#ifndef WICK_REGISTRY_H
#define WICK_REGISTRY_H

#include <wick/context.h>
#include <wick/value.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Both are constant data, and so are the strings and arrays that describe them. */
typedef struct wick_module wick_module;
typedef struct wick_op wick_op;

/* The built-in ops. A static program that calls this, wick_find or wick_call_by_name links all of
 * them; one that names ops by function (wick_add) or by symbol (&wick_add_op) links only those. */
WICK_API const wick_module *wick_builtins(void);
WICK_API wick_status wick_find(const char *name, const wick_op **op);

/* Loads a module made by `wick build`. That runs its code, as loading any shared library does.
 * Its ops, and plans for them, are valid until it is unloaded. */
WICK_API wick_status wick_module_load(const char *path, const wick_module **module);
WICK_API void wick_module_unload(const wick_module *module);

WICK_API const char *wick_module_name(const wick_module *module);
WICK_API wick_status wick_module_find(const wick_module *module, const char *name,
                                      const wick_op **op);

/* The ops in order of name, then null. */
WICK_API const wick_op *wick_module_op(const wick_module *module, int index);

typedef struct wick_op_info {
    size_t size;
    const char *name;
    const char *doc;
    const char *kind;                 /* such as "map", "reduction" or "rows" */
    const char *source;               /* the template's file and line */
    const char *const *operand_names; /* inputs, then outputs */
    int input_count;
    int output_count;
    int param_count;
    int signature_count;
    uint32_t optional_inputs; /* a bit for each input that may be left out */
    bool takes_more;          /* further inputs may follow these, as in concat */
    uint32_t row_outputs;     /* a bit for each output that is one value for a row */
    const char *forward;      /* what a backward op is the gradient of; "" if unnamed, else null */
    int keyword_count;        /* of the last inputs, which typed functions take as options */
} wick_op_info;

typedef enum wick_param_kind {
    WICK_PARAM_NUMBER = 0,
    WICK_PARAM_FLAG = 1,     /* 0 or 1 */
    WICK_PARAM_DTYPE = 2,    /* names the first output's dtype, as in cast */
    WICK_PARAM_LIST = 3,     /* an integer, or a list of them */
    WICK_PARAM_EPILOGUE = 4, /* a map to apply to the result; see epilogue.h */
    WICK_PARAM_PRECISION = 5 /* a float dtype, below which factors may not be rounded */
} wick_param_kind;

typedef struct wick_param_info {
    size_t size;
    const char *name;
    wick_value default_value; /* of kind WICK_VALUE_DEFAULT if there is none */
    wick_param_kind kind;
    bool is_required; /* if not, and it has no default, leaving it out has a meaning of its own */
    int pair_count;   /* of the axes that it may give a (before, after) pair for, as padding does */
} wick_param_info;

/* A signature is one choice of dtypes that an op was generated for. */
typedef struct wick_signature_info {
    size_t size;
    const wick_dtype *dtypes;       /* inputs, then outputs */
    const wick_dtype *param_dtypes; /* what each parameter is converted to */
    uint32_t targets;               /* bit t is set if it was built for target t */
    double ulp;                     /* the declared error bound; negative if there is none */
    double absolute;                /* an error this small is within the bound too */
    const char *lanewise;           /* what vector kernels do one lane at a time, or "" */
    const char *slow; /* why every call will be slow, with the template's line; or null */
} wick_signature_info;

WICK_API wick_status wick_op_describe(const wick_op *op, wick_op_info *info);
WICK_API wick_status wick_op_param(const wick_op *op, int index, wick_param_info *info);
WICK_API wick_status wick_op_signature(const wick_op *op, int index, wick_signature_info *info);

/* Whether the op has a kernel for this kind of device and these dtypes: one for each input, then
 * one for each output, where WICK_NO_DTYPE matches any. */
WICK_API bool wick_supports(const wick_op *op, wick_device_type device, const wick_dtype *dtypes);

#ifdef __cplusplus
}
#endif
#endif
