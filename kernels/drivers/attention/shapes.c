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

static wick_status check_factors(const wick_request *request) {
    const wick_tensor *const *x = request->operands;
    const wick_tensor *q = x[WICK_ATTENTION_Q], *k = x[WICK_ATTENTION_K], *v = x[WICK_ATTENTION_V];
    for (int i = 0; i <= WICK_ATTENTION_V; i++)
        if (x[i]->rank < LINE)
            return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s, but needs a length and a dim",
                             request->op->name, request->op->operand_names[i],
                             wick_format_shape(x[i]->rank, x[i]->shape).text);
    if (wick_size_from_end(q, COLUMN) != wick_size_from_end(k, COLUMN))
        return wick_refuse_shapes(request, WICK_ATTENTION_Q, WICK_ATTENTION_K,
                                  "but their dims must be equal");
    if (wick_size_from_end(k, LINE) != wick_size_from_end(v, LINE) ||
        wick_size_from_end(k, HEAD) != wick_size_from_end(v, HEAD))
        return wick_refuse_shapes(request, WICK_ATTENTION_K, WICK_ATTENTION_V,
                                  "but their heads and lengths must be equal");
    if (wick_size_from_end(k, HEAD) > 0 ? wick_size_from_end(q, HEAD) % wick_size_from_end(k, HEAD)
                                        : wick_size_from_end(q, HEAD))
        return wick_refuse_shapes(request, WICK_ATTENTION_Q, WICK_ATTENTION_K,
                                  "but the query heads must be a multiple of the key heads");
    return WICK_OK;
}

static wick_status shape_result(const wick_request *request, wick_tensor *out) {
    WICK_TRY(wick_broadcast_operands(request, WICK_ATTENTION_Q, WICK_ATTENTION_V + 1, HEAD, out));
    for (int axis = COLUMN; axis <= wick_lesser(HEAD, out->rank); axis++)
        out->shape[out->rank - axis] = wick_size_from_end(
            request->operands[axis == COLUMN ? WICK_ATTENTION_V : WICK_ATTENTION_Q], axis);
    return WICK_OK;
}

static wick_status check_mask(const wick_request *request, wick_tensor scores) {
    const wick_tensor *mask = request->operands[WICK_ATTENTION_MASK];
    scores.shape[scores.rank - 1] = wick_size_from_end(request->operands[WICK_ATTENTION_K], LINE);
    return wick_check_broadcast(request->op->name, "mask", mask, "the scores'", scores.rank,
                                scores.shape);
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
        strides->unit[i] = wick_stride_from_end(x, HEAD + (int)problem->unit_rank - 1 - i);
    if (has_query_heads)
        strides->unit[problem->unit_rank - 1] *= problem->group;
    strides->head = wick_stride_from_end(x, HEAD);
    strides->line = wick_stride_from_end(x, LINE);
    strides->column = wick_stride_from_end(x, COLUMN);
}

void wick_attention_describe(const wick_request *request, const wick_plan *plan,
                             wick_attention_problem *problem) {
    const wick_tensor *k = &plan->operands[WICK_ATTENTION_K];
    const wick_tensor *out = &plan->operands[WICK_ATTENTION_OUT];
    *problem = (wick_attention_problem){.units = 1,
                                        .unit_rank = out->rank > HEAD ? out->rank - LINE : 1,
                                        .group = wick_size_from_end(out, HEAD) /
                                                 wick_size_from_end(k, HEAD),
                                        .keys = wick_size_from_end(k, LINE),
                                        .dim = wick_size_from_end(k, COLUMN),
                                        .value_dim = wick_size_from_end(out, COLUMN),
                                        .runs = 1,
                                        .run_keys = wick_size_from_end(k, LINE),
                                        .softcap = number(plan, WICK_ATTENTION_SOFTCAP)};
    for (int i = 0; i < problem->unit_rank; i++) {
        const int axis = HEAD + (int)problem->unit_rank - 1 - i;
        problem->unit_shape[i] = wick_size_from_end(axis == HEAD ? k : out, axis);
        problem->units *= problem->unit_shape[i];
    }
    for (int i = 0; i < WICK_ATTENTION_OPERANDS; i++)
        describe_strides(problem, &plan->operands[i],
                         i != WICK_ATTENTION_K && i != WICK_ATTENTION_V, &problem->strides[i]);
    problem->rows = wick_size_from_end(out, LINE) * problem->group;
    problem->has_flags = plan->operands[WICK_ATTENTION_MASK].dtype == WICK_BOOL;
    problem->first_reach =
        problem->keys -
        (plan->params[WICK_ATTENTION_CAUSAL].u8 ? wick_size_from_end(out, LINE) - 1 : 0);
    problem->scale = request->values[WICK_ATTENTION_SCALE].kind != WICK_VALUE_DEFAULT
                         ? number(plan, WICK_ATTENTION_SCALE)
                         : 1 / sqrt(problem->dim > 0 ? (double)problem->dim : 1);
    problem->scale /= problem->softcap > 0 ? problem->softcap : 1;
}
