/* The functions that reach every built-in op, apart so that a static program can do without them.
 */
#include <wick/checkpoints.h>

#include "engine.h"

extern const wick_module wick_builtin_module;

const wick_module *wick_builtins(void) {
    return &wick_builtin_module;
}

wick_status wick_find(const char *name, const wick_op **op) {
    return wick_module_find(&wick_builtin_module, name, op);
}

wick_status wick_find_format(const char *name, const wick_format **format) {
    return wick_module_find_format(&wick_builtin_module, name, format);
}

wick_status wick_find_checkpoint(const char *name, const wick_checkpoint **checkpoint) {
    return wick_module_find_checkpoint(&wick_builtin_module, name, checkpoint);
}

wick_status wick_call_by_name(wick_context *context, const char *name, const wick_args *args) {
    const wick_op *op;
    WICK_TRY(wick_find(name, &op));
    return wick_call(context, op, args);
}
