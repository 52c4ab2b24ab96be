/* Calling an op that is chosen at run time, and asking what it would give. */
#ifndef WICK_CALL_H
#define WICK_CALL_H

#include <wick/registry.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wick_param {
    const char *name;
    wick_value value;
} wick_param;

/* The arguments of any op. Parameters come in any order; those left out have their defaults. To
 * leave out an optional input, pass a tensor of all zeros, or end the list before it. */
typedef struct wick_args {
    size_t size;
    const wick_tensor *inputs;
    size_t input_count;
    const wick_tensor *outputs;
    size_t output_count;
    const wick_param *params;
    size_t param_count;
} wick_args;

WICK_API wick_status wick_call(wick_context *context, const wick_op *op, const wick_args *args);
WICK_API wick_status wick_call_by_name(wick_context *context, const char *name,
                                       const wick_args *args);

/* Checks a call's inputs and parameters, and describes its outputs: row-major, with null data.
 * `outputs` has room for all of the op's. No data pointer is looked at. args->outputs may be left
 * out, unless the op has no inputs; if given, their dtypes and shapes are checked and kept. */
WICK_API wick_status wick_infer(const wick_op *op, const wick_args *args, wick_tensor *outputs);

/* What the typed functions are made of. `operands` holds the inputs, then the outputs, with
 * null for each keyword; `required` the required parameters; `options` is the op's options struct,
 * or null. */
WICK_API wick_status wick_call_typed(wick_context *context, const wick_op *op,
                                     const wick_tensor *const *operands, const wick_value *required,
                                     const void *options);

/* The same for an op that takes more inputs. Its last input is the first of an array of `count`. */
WICK_API wick_status wick_call_typed_list(wick_context *context, const wick_op *op,
                                          const wick_tensor *const *operands, size_t count,
                                          const wick_value *required, const void *options);

#ifdef __cplusplus
}
#endif
#endif
