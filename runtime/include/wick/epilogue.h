/* Epilogues: a map op that matmul, linear or a conv applies to its result while that is in cache.
 */
#ifndef WICK_EPILOGUE_H
#define WICK_EPILOGUE_H

#include <wick/call.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The map has one output, and gets the result as its first input, or if it can take them, the i32
 * sums of 8-bit factors. Its further inputs broadcast to the output, which may be exactly one of
 * them. wick_plan_run takes their data pointers after those of all of the op's own inputs. */
typedef struct wick_epilogue {
    size_t size;
    const wick_op *op;
    const wick_tensor *inputs; /* all but the first */
    size_t input_count;
    const wick_param *params;
    size_t param_count;
} wick_epilogue;

/* The value of a parameter of kind WICK_PARAM_EPILOGUE. The struct is read during the call that is
 * given the value. Null leaves the parameter out. */
WICK_API wick_value wick_epilogue_value(const wick_epilogue *epilogue);

/* In C, such a value from the struct's fields: WICK_EPILOGUE(.op = &wick_gelu_op). */
#define WICK_EPILOGUE(...) wick_epilogue_value(WICK_OPTIONS(wick_epilogue, __VA_ARGS__))

#ifdef __cplusplus
}
#endif
#endif
