/* The short path for small contiguous calls, where planning would cost more than the work. It gives
 * up on anything unusual, so that only the planner has to explain what is wrong. */
#include "map.h"

enum {
    MAX_ELEMENTS = 4096,
    KEY_OPERANDS = 8 /* as many as a signature's key holds */
};

/* The element count if x is small and row-major, with the shape of `model`; else 0. */
static inline int64_t small_count(const wick_tensor *x, const wick_tensor *model) {
    int64_t count = 1;
    for (int axis = model->rank; axis-- > 0;) {
        const int64_t size = x->shape[axis];
        if (size != model->shape[axis] || (uint64_t)size > MAX_ELEMENTS || count > MAX_ELEMENTS ||
            (x->strides[axis] != count && size != 1))
            return 0;
        count *= size;
    }
    return count <= MAX_ELEMENTS ? count : 0;
}

static inline const wick_signature *find_by_key(const wick_op *op, uint64_t key) {
    const wick_signature *found = op->signatures;
    for (int count = op->signature_count; count > 1; count -= count / 2)
        if (found[count / 2].key <= key)
            found += count / 2;
    return found->key == key ? found : NULL;
}

static bool take_params(const wick_request *request, const wick_signature *signature,
                        wick_word *params) {
    for (int i = 0; i < request->op->param_count; i++)
        if (request->op->params[i].is_dtype && request->values[i].kind != WICK_VALUE_DEFAULT)
            return false;
    return wick_convert_params(request, signature, params) == WICK_OK;
}

bool wick_map_run_small(const wick_context *context, const wick_request *request) {
    const wick_op *op = request->op;
    const int count = wick_operand_count(op);
    const wick_tensor *model = request->operands[0];
    if (count > KEY_OPERANDS || !model || (unsigned)model->rank > WICK_MAX_RANK)
        return false;

    wick_tile tile;
    uintptr_t ends[KEY_OPERANDS];
    uint64_t key = 0;
    int64_t elements = 0;
    for (int i = 0; i < count; i++) {
        const wick_tensor *x = request->operands[i];
        if (!x || x->rank != model->rank || !wick_is_dtype(x->dtype) || x->format ||
            x->device.type != WICK_CPU || x->device.index != 0)
            return false;
        const uintptr_t size = wick_dtype_bytes[x->dtype], start = (uintptr_t)x->data;
        elements = small_count(x, model);
        ends[i] = start + size * (uintptr_t)elements;
        if (!start || start & (size - 1) || ends[i] <= start)
            return false;
        for (int j = 0; i >= op->input_count && j < i; j++) {
            const uintptr_t other = (uintptr_t)tile.operands[j].data;
            if (start < ends[j] && other < ends[i] &&
                (j >= op->input_count || start != other || ends[i] != ends[j]))
                return false;
        }
        tile.operands[i] = (wick_rows){x->data, 0, 1};
        key |= (uint64_t)x->dtype << 8 * i;
    }

    const wick_signature *signature = find_by_key(op, key);
    wick_word params[WICK_MAX_PARAMS];
    if (!signature || (op->param_count > 0 && !take_params(request, signature, params)))
        return false;
    tile.rows = 1;
    tile.columns = (size_t)elements;
    tile.params = params;
    tile.stream = false;
    signature->kernels[wick_kernel_level(context, signature)](&tile);
    return true;
}
