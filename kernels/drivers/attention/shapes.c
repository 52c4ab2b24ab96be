/* Checking attention's operands, and describing them for the kernels. */
#include <inttypes.h>
#include <math.h>

#include "driver.h"

/* Axes, counted from the last. */
enum {
    COLUMN = 1,
    LINE,
    HEAD
};

static int64_t size_of(const wick_tensor *x, int axis) {
    return axis <= x->rank ? x->shape[x->rank - axis] : 1;
}

/* In bytes, and 0 where the operand is broadcast. */
static int64_t stride_of(const wick_tensor *x, int axis) {
    return size_of(x, axis) > 1 ? x->strides[x->rank - axis] * wick_dtype_bytes[x->dtype] : 0;
}

static wick_status refuse_pair(const wick_request *request, int one, int other, const char *rule) {
    const wick_tensor *a = request->operands[one], *b = request->operands[other];
    const char *const *names = request->op->operand_names;
    return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s and %s has shape %s; %s",
                     request->op->name, names[one], wick_format_shape(a->rank, a->shape).text,
                     names[other], wick_format_shape(b->rank, b->shape).text, rule);
}

static wick_status check_factors(const wick_request *request) {
    const wick_tensor *const *x = request->operands;
    const wick_tensor *q = x[WICK_ATTENTION_Q], *k = x[WICK_ATTENTION_K], *v = x[WICK_ATTENTION_V];
    for (int i = 0; i <= WICK_ATTENTION_V; i++)
        if (x[i]->rank < LINE)
            return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s, but needs a length and a dim",
                             request->op->name, request->op->operand_names[i],
                             wick_format_shape(x[i]->rank, x[i]->shape).text);
    if (size_of(q, COLUMN) != size_of(k, COLUMN))
        return refuse_pair(request, WICK_ATTENTION_Q, WICK_ATTENTION_K, "their dims must be equal");
    if (size_of(k, LINE) != size_of(v, LINE) || size_of(k, HEAD) != size_of(v, HEAD))
        return refuse_pair(request, WICK_ATTENTION_K, WICK_ATTENTION_V,
                           "their heads and lengths must be equal");
    if (size_of(k, HEAD) > 0 ? size_of(q, HEAD) % size_of(k, HEAD) : size_of(q, HEAD))
        return refuse_pair(request, WICK_ATTENTION_Q, WICK_ATTENTION_K,
                           "the query heads must be a multiple of the key heads");
    return WICK_OK;
}

static wick_status shape_result(const wick_request *request, wick_tensor *out) {
    const wick_tensor *const *x = request->operands;
    out->rank = 0;
    for (int i = 0; i <= WICK_ATTENTION_V; i++)
        out->rank = x[i]->rank > out->rank ? x[i]->rank : out->rank;
    for (int axis = 1; axis <= out->rank; axis++) {
        int owner = axis == COLUMN ? WICK_ATTENTION_V : WICK_ATTENTION_Q;
        for (int i = 1; axis > HEAD && i <= WICK_ATTENTION_V; i++) {
            if (size_of(x[owner], axis) == 1)
                owner = i;
            else if (size_of(x[i], axis) != 1 && size_of(x[i], axis) != size_of(x[owner], axis))
                return refuse_pair(request, owner, i, "their batches must broadcast");
        }
        out->shape[out->rank - axis] = size_of(x[owner], axis);
    }
    return WICK_OK;
}

static wick_status check_mask(const wick_request *request, wick_tensor scores) {
    const wick_tensor *mask = request->operands[WICK_ATTENTION_MASK];
    scores.shape[scores.rank - 1] = size_of(request->operands[WICK_ATTENTION_K], LINE);
    bool fits = mask->rank <= scores.rank;
    for (int axis = 1; axis <= mask->rank; axis++)
        fits &= size_of(mask, axis) == 1 || size_of(mask, axis) == size_of(&scores, axis);
    if (fits)
        return WICK_OK;
    return wick_fail(WICK_ERROR_SHAPE, "%s: mask has shape %s, but must broadcast to %s",
                     request->op->name, wick_format_shape(mask->rank, mask->shape).text,
                     wick_format_shape(scores.rank, scores.shape).text);
}

static double number(const wick_plan *plan, int param) {
    return plan->signature->dtypes[0] == WICK_F64 ? plan->params[param].f64
                                                  : plan->params[param].f32;
}

wick_status wick_attention_infer(const wick_request *request, const wick_plan *plan,
                                 wick_tensor *outputs) {
    const double scale = number(plan, WICK_ATTENTION_SCALE);
    const double softcap = number(plan, WICK_ATTENTION_SOFTCAP);
    if (!isfinite(scale))
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: scale is %g, but must be finite",
                         request->op->name, scale);
    if (!isfinite(softcap) || softcap < 0 || (softcap > 0 && softcap < 1e-20))
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: softcap is %g, but must be 0, or finite and from 1e-20",
                         request->op->name, softcap);
    WICK_TRY(check_factors(request));
    WICK_TRY(shape_result(request, outputs));
    return request->operands[WICK_ATTENTION_MASK] ? check_mask(request, *outputs) : WICK_OK;
}

static void describe_strides(const wick_attention_problem *problem, const wick_tensor *x,
                             bool has_query_heads, struct wick_attention_strides *strides) {
    for (int i = 0; i < problem->unit_rank; i++)
        strides->unit[i] = stride_of(x, HEAD + (int)problem->unit_rank - 1 - i);
    if (has_query_heads)
        strides->unit[problem->unit_rank - 1] *= problem->group;
    strides->head = stride_of(x, HEAD);
    strides->line = stride_of(x, LINE);
    strides->column = stride_of(x, COLUMN);
}

void wick_attention_describe(const wick_request *request, const wick_plan *plan,
                             wick_attention_problem *problem) {
    const wick_tensor *k = &plan->operands[WICK_ATTENTION_K];
    const wick_tensor *out = &plan->operands[WICK_ATTENTION_OUT];
    *problem = (wick_attention_problem){.units = 1,
                                        .unit_rank = out->rank > HEAD ? out->rank - LINE : 1,
                                        .group = size_of(out, HEAD) / size_of(k, HEAD),
                                        .keys = size_of(k, LINE),
                                        .dim = size_of(k, COLUMN),
                                        .value_dim = size_of(out, COLUMN),
                                        .runs = 1,
                                        .run_keys = size_of(k, LINE),
                                        .softcap = number(plan, WICK_ATTENTION_SOFTCAP)};
    for (int i = 0; i < problem->unit_rank; i++) {
        const int axis = HEAD + (int)problem->unit_rank - 1 - i;
        problem->unit_shape[i] = size_of(axis == HEAD ? k : out, axis);
        problem->units *= problem->unit_shape[i];
    }
    for (int i = 0; i < WICK_ATTENTION_OPERANDS; i++)
        describe_strides(problem, &plan->operands[i],
                         i != WICK_ATTENTION_K && i != WICK_ATTENTION_V, &problem->strides[i]);
    problem->rows = size_of(out, LINE) * problem->group;
    problem->has_flags = plan->operands[WICK_ATTENTION_MASK].dtype == WICK_BOOL;
    problem->first_reach =
        problem->keys - (plan->params[WICK_ATTENTION_CAUSAL].u8 ? size_of(out, LINE) - 1 : 0);
    problem->scale = request->values[WICK_ATTENTION_SCALE].kind != WICK_VALUE_DEFAULT
                         ? number(plan, WICK_ATTENTION_SCALE)
                         : 1 / sqrt(problem->dim > 0 ? (double)problem->dim : 1);
    problem->scale /= problem->softcap > 0 ? problem->softcap : 1;
}
