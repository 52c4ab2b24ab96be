/* A request: a call's arguments in the op's own order, however they were given. */
#ifndef WICK_SRC_REQUEST_H
#define WICK_SRC_REQUEST_H

#include <wick/abi.h>
#include <wick/call.h>

#include "tensor.h"

typedef struct wick_request {
    const wick_op *op;
    const wick_tensor *const *operands; /* inputs, then outputs */
    wick_value values[WICK_MAX_PARAMS];
    const wick_tensor *storage[WICK_MAX_OPERANDS]; /* for `operands`, if the caller had no array */
} wick_request;

static inline int wick_operand_count(const wick_op *op) {
    return op->input_count + op->output_count;
}

/* With `needs_outputs` false, outputs that are left out are null in the request. */
wick_status wick_request_from_args(wick_request *request, const wick_op *op, const wick_args *args,
                                   bool needs_outputs);

/* Fills in the values of a request that a typed function makes. */
wick_status wick_request_options(wick_request *request, const wick_value *required,
                                 const void *options);

enum {
    WICK_KEY_OPERANDS = 8 /* as many as a signature's key holds */
};

/* The signature with a key, for an op with no more operands than that; or null. */
static inline const wick_signature *wick_find_signature(const wick_op *op, uint64_t key) {
    const wick_signature *found = op->signatures;
    for (unsigned count = (unsigned)op->signature_count; count > 1; count -= count / 2)
        if (__builtin_expect_with_probability(found[count / 2].key <= key, 1, 0.99))
            found += count / 2; /* a branch is predicted, where a select would wait for each load */
    return found->key == key ? found : NULL;
}

/* The first signature with these dtypes, where WICK_NO_DTYPE matches any; or null. */
const wick_signature *wick_match_signature(const wick_op *op, const wick_dtype *dtypes);

/* Finds the signature for a request whose tensors are valid or null, or says why there is none. */
wick_status wick_choose_signature(const wick_request *request, const wick_signature **signature);

/* Fails, saying which option left `what` out of the build. */
wick_status wick_refuse_omitted(const wick_op *op, const char *what);

/* Converts a request's values to the types that a signature computes with. */
wick_status wick_convert_params(const wick_request *request, const wick_signature *signature,
                                wick_word *params);

#endif
