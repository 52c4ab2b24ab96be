/* The short paths for work that one call of a kernel does, where planning and checking would cost
 * more than the work. They give up on anything unusual, so that only the long path has to explain
 * what is wrong. */
#include "map.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 3")

/* Defines forms of `function` with constant counts for the usual ops, so that its loops unroll.
 * Each is a function of its own, with only the registers and stack that it needs. */
#define FORM static __attribute__((noinline)) bool
#define BY_COUNTS(function, op, parameters, ...)                                                   \
    FORM function##_unary parameters {                                                             \
        return function(1, 2, __VA_ARGS__);                                                        \
    }                                                                                              \
    FORM function##_binary parameters {                                                            \
        return function(2, 3, __VA_ARGS__);                                                        \
    }                                                                                              \
    FORM function##_any parameters {                                                               \
        return function((op)->input_count, wick_operand_count(op), __VA_ARGS__);                   \
    }

static int arity_of(const wick_op *op) {
    return op->output_count == 1 ? op->input_count : 0;
}

enum {
    MAX_ELEMENTS = 1 << 18 /* few enough to stay in any cache, and so not to stream */
};

/* The element count if x is small and row-major, with the shape of `model`; else 0. */
INLINE uint64_t dense_count(const wick_tensor *x, const wick_tensor *model) {
    if (__builtin_expect(model->rank == 1, 1)) {
        const uint64_t size = (uint64_t)x->shape[0];
        return x->shape[0] == model->shape[0] && x->strides[0] == 1 && size < MAX_ELEMENTS ? size
                                                                                           : 0;
    }
    uint64_t count = 1;
    _Pragma("GCC unroll 1") for (int axis = model->rank; axis-- > 0;) {
        const int64_t size = x->shape[axis];
        if (size != model->shape[axis] || ((uint64_t)size | count) >= MAX_ELEMENTS ||
            ((uint64_t)x->strides[axis] != count && size != 1))
            return 0;
        count *= (uint64_t)size;
    }
    return count < MAX_ELEMENTS ? count : 0;
}

static bool take_params(const wick_request *request, const wick_signature *signature,
                        wick_word *params) {
    for (int i = 0; i < request->op->param_count; i++)
        if (request->op->params[i].kind == WICK_PARAM_DTYPE &&
            request->values[i].kind != WICK_VALUE_DEFAULT)
            return false;
    return wick_convert_params(request, signature, params) == WICK_OK;
}

INLINE bool call_direct(int inputs, int count, const wick_context *context,
                        const wick_request *request) {
    const wick_tensor *model = request->operands[inputs];
    if (count > WICK_KEY_OPERANDS || !model || (unsigned)model->rank > WICK_MAX_RANK)
        return false;
    wick_tile tile;
    uintptr_t ends[WICK_KEY_OPERANDS], bytes = 0;
    uint64_t key = 0, elements = 0;
    UNROLLED for (int i = 0; i < count; i++) {
        const wick_tensor *x = request->operands[i];
        if (!x || !wick_is_dtype(x->dtype) || x->format || x->device.type || x->device.index)
            return false;
        const bool is_scalar = x->rank != model->rank;
        if (is_scalar && (i >= inputs || x->rank != 0))
            return false;
        const uintptr_t size = wick_dtype_bytes[x->dtype], start = (uintptr_t)x->data;
        elements = is_scalar ? 1 : dense_count(x, model);
        ends[i] = start + size * elements;
        if (!start || start & (size - 1) || ends[i] <= start)
            return false;
        const int rivals = i < inputs ? 0 : i;
        UNROLLED for (int j = 0; j < rivals; j++) {
            const uintptr_t other = (uintptr_t)tile.operands[j].data;
            if (start < ends[j] && other < ends[i] &&
                (j >= inputs || start != other || ends[i] != ends[j] || !tile.operands[j].step))
                return false;
        }
        tile.operands[i] = (wick_rows){x->data, 0, !is_scalar};
        key |= (uint64_t)x->dtype << 8 * i;
        bytes += is_scalar ? 0 : size;
    }

    const wick_signature *signature = wick_find_signature(request->op, key);
    wick_word params[WICK_MAX_PARAMS];
    if (!signature || (request->op->param_count > 0 && !take_params(request, signature, params)))
        return false;
    if (elements > WICK_UNSHARED_ELEMENTS &&
        wick_threads_worth(context,
                           (double)elements * wick_cycles_per_element(context, signature->cost,
                                                                      (ptrdiff_t)bytes)) > 1)
        return false;
    tile.rows = 1;
    tile.columns = (size_t)elements;
    tile.params = params;
    tile.stream = false;
    wick_best_code(signature->cpu, context->features)->map(&tile);
    return true;
}

BY_COUNTS(call_direct, request->op, (const wick_context *context, const wick_request *request),
          context, request)

bool wick_call_map_directly(const wick_context *context, const wick_request *request) {
    const int arity = arity_of(request->op);
    return arity == 2   ? call_direct_binary(context, request)
           : arity == 1 ? call_direct_unary(context, request)
                        : call_direct_any(context, request);
}

INLINE bool run_direct(int inputs, int count, const wick_plan *plan, const void *const *input_data,
                       void *const *output_data) {
    wick_tile tile;
    uintptr_t low[WICK_MAX_OPERANDS], high[WICK_MAX_OPERANDS];
    UNROLLED for (int i = 0; i < count; i++) {
        const void *data = i < inputs ? input_data[i] : output_data[i - inputs];
        if (!wick_locate(&plan->extents[i], data, &low[i], &high[i]))
            return false;
        const int rivals = i < inputs ? 0 : i;
        UNROLLED for (int j = 0; j < rivals; j++) {
            if (low[i] < high[j] && low[j] < high[i])
                return false;
        }
        tile.operands[i] = wick_whole_operand(wick_map_of(plan), i, data);
    }
    wick_run_whole(wick_map_of(plan), plan->params, &tile);
    return true;
}

BY_COUNTS(run_direct, plan->op,
          (const wick_plan *plan, const void *const *inputs, void *const *outputs), plan, inputs,
          outputs)

wick_run_shortcut *wick_direct_run_for(const wick_op *op) {
    const int arity = arity_of(op);
    return arity == 2 ? run_direct_binary : arity == 1 ? run_direct_unary : run_direct_any;
}
