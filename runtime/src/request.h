/* A request: a call's arguments in the op's own order, however they were given. */
#ifndef WICK_SRC_REQUEST_H
#define WICK_SRC_REQUEST_H

#include <wick/abi.h>
#include <wick/epilogue.h>

#include "tensor.h"

typedef struct wick_request {
    const wick_op *op;
    const wick_tensor *const *operands; /* inputs, then outputs; null if left out */
    const wick_tensor *extras;          /* the inputs past the op's own, or its epilogue's */
    size_t extra_count;
    wick_value values[WICK_MAX_PARAMS];
    const wick_tensor *storage[WICK_MAX_OPERANDS]; /* for `operands`, if the caller had no array */
} wick_request;

static inline int wick_operand_count(const wick_op *op) {
    return op->input_count + op->output_count;
}

static inline bool wick_is_optional(const wick_op *op, int operand) {
    return op->optional_inputs >> operand & 1;
}

/* A parameter's value, or else its default, which is of kind WICK_VALUE_DEFAULT if it has none. */
static inline wick_value wick_given_value(const wick_request *request, int index) {
    return request->values[index].kind == WICK_VALUE_DEFAULT
               ? request->op->params[index].default_value
               : request->values[index];
}

/* With `needs_outputs` false, outputs that are left out are null in the request. */
wick_status wick_request_from_args(wick_request *request, const wick_op *op, const wick_args *args,
                                   bool needs_outputs);

/* Fills in a request's values from named parameters. */
wick_status wick_request_params(wick_request *request, const wick_param *params, size_t count);

/* Fills in the values and keywords of a request that a typed function makes. */
wick_status wick_request_options(wick_request *request, const wick_value *required,
                                 const void *options);

/* Reads the request's epilogue, whose `op` is null if there is none. */
wick_status wick_request_epilogue(const wick_request *request, wick_epilogue *epilogue);

/* The signature with a key, for an op with no more operands than that; or null. */
static inline const wick_signature *wick_find_signature(const wick_op *op, uint64_t key) {
    const wick_signature *found = op->signatures;
    for (unsigned count = (unsigned)op->signature_count; count > 1; count -= count / 2)
        if (__builtin_expect_with_probability(found[count / 2].key <= key, 1, 0.99))
            found += count / 2; /* a branch is predicted, where a select would wait for each load */
    return found->key == key ? found : NULL;
}

/* The first signature with these dtypes, where WICK_NO_DTYPE matches any; or null. One that is only
 * on request comes last. */
const wick_signature *wick_match_signature(const wick_op *op, const wick_dtype *dtypes);

/* Finds the signature for a request whose tensors are valid or null, or says why there is none. */
wick_status wick_choose_signature(const wick_request *request, const wick_signature **signature);

/* Fails, saying which option left `what` out of the build. */
wick_status wick_refuse_omitted(const wick_op *op, const char *what);

/* Converts a request's values to the types that a signature computes with. */
wick_status wick_convert_params(const wick_request *request, const wick_signature *signature,
                                wick_word *params);

typedef struct wick_name_text {
    char text[40];
} wick_name_text;

/* What messages call one of a request's extras, such as "input 2". */
wick_name_text wick_extra_name(const wick_op *op, size_t index);

enum {
    WICK_MAX_LIST = 2 * WICK_MAX_RANK
};

typedef struct wick_integers {
    bool is_given; /* or it has a default */
    int count;
    int64_t at[WICK_MAX_LIST];
} wick_integers;

/* Reads a parameter that is a list. One integer is a list of one. */
wick_status wick_read_list(const wick_request *request, int index, wick_integers *list);

#endif
