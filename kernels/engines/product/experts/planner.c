/* The planner of experts, and their packer. They are only ever a part of a composite op, which
 * gives x, index and out the same leading axes. */
#include <inttypes.h>

#include "experts.h"
#include "inverse.h"
#include "product/dense.h"

_Static_assert(sizeof(wick_experts) <= WICK_STATE_BYTES, "the state must fit in a plan");

static wick_tensor first_matrix(const wick_tensor *weight) {
    wick_tensor matrix = *weight;
    matrix.rank = 2;
    for (int axis = 0; axis < 2; axis++)
        matrix.shape[axis] = weight->shape[axis + 1],
        matrix.strides[axis] = weight->strides[axis + 1];
    return matrix;
}

static ptrdiff_t matrix_stride(const wick_tensor *weight) {
    const ptrdiff_t size = wick_is_quantized(weight) ? 1 : wick_dtype_bytes[weight->dtype];
    return weight->shape[0] > 1 ? weight->strides[0] * size : 0;
}

/* Packing: each matrix as `linear` packs it, on whole cache lines. */

static wick_status lay_out_matrix(const wick_request *request, const wick_plan *plan,
                                  const wick_packing *whole, wick_request *own,
                                  wick_packing *matrix) {
    if (whole->weight.rank != 3)
        return wick_fail(WICK_ERROR_SHAPE,
                         "pack: weight has shape %s, but must be [experts, outputs, inputs]",
                         wick_format_shape(whole->weight.rank, whole->weight.shape).text);
    *matrix = *whole;
    matrix->weight = first_matrix(&whole->weight);
    matrix->weight.format = request->operands[WICK_WEIGHT_OPERAND]->format;
    *own = (wick_request){.op = request->op, .operands = own->storage};
    own->storage[WICK_WEIGHT_OPERAND] = &matrix->weight;
    return wick_linear_planner.packer->lay_out(own, plan, matrix);
}

static size_t in_lines(size_t bytes) {
    return bytes + (-bytes & (WICK_LINE_BYTES - 1));
}

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    wick_request own;
    wick_packing matrix;
    WICK_TRY(lay_out_matrix(request, plan, packing, &own, &matrix));
    if (__builtin_mul_overflow(in_lines(matrix.bytes), packing->weight.shape[0], &packing->bytes))
        packing->bytes = PTRDIFF_MAX;
    return WICK_OK;
}

static wick_status pack(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing) {
    wick_request own;
    wick_packing matrix;
    WICK_TRY(lay_out_matrix(request, plan, packing, &own, &matrix));
    for (int64_t expert = 0; expert < packing->weight.shape[0]; expert++) {
        matrix.weight.data =
            (char *)packing->weight.data + expert * matrix_stride(&packing->weight);
        matrix.memory = (char *)packing->memory + (size_t)expert * in_lines(matrix.bytes);
        WICK_TRY(wick_linear_planner.packer->pack(&own, plan, &matrix));
    }
    return WICK_OK;
}

/* Calls */

static wick_status infer(const wick_request *request, const wick_plan *plan, wick_tensor *out) {
    *out = *request->operands[0];
    out->shape[out->rank - 1] = request->operands[WICK_WEIGHT_OPERAND]->shape[1];
    if (wick_element_count(request->operands[WICK_EXPERTS_INDEX]) > INT32_MAX / 256 ||
        request->operands[WICK_WEIGHT_OPERAND]->shape[0] > INT32_MAX / 256)
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: a call has at most %d experts, and as many indices", plan->op->name,
                         INT32_MAX / 256);
    return wick_check_precision(request, plan);
}

static void describe_rows(const wick_plan *plan, wick_expert_rows *rows) {
    static const int operands[WICK_ROW_OPERANDS] = {0, WICK_EXPERTS_INDEX, WICK_EXPERTS_OUT};
    const wick_tensor *index = &plan->operands[WICK_EXPERTS_INDEX];
    *rows =
        (wick_expert_rows){wick_element_count(index), plan->operands[WICK_WEIGHT_OPERAND].shape[0],
                           index->rank, .is_index_signed = index->dtype != WICK_U32};
    for (int i = 0; i < WICK_ROW_OPERANDS; i++) {
        const wick_tensor *x = &plan->operands[operands[i]];
        struct wick_row_operand *own = &rows->operands[i];
        own->size = wick_dtype_bytes[x->dtype];
        own->length = wick_size_from_end(x, 1);
        own->step = wick_stride_from_end(x, 1);
        for (int axis = 0; axis < rows->rank; axis++) {
            rows->sizes[axis] = wick_divisor_of((uint64_t)index->shape[axis]);
            own->strides[axis] = wick_stride_from_end(x, x->rank - axis);
        }
    }
}

void wick_request_matrix(const wick_plan *plan, int64_t rows, wick_tensor operands[3],
                         wick_request *request) {
    const wick_tensor *weight = &plan->operands[WICK_WEIGHT_OPERAND];
    operands[0] = wick_view(NULL, plan->operands[0].dtype, 2, (int64_t[]){rows, weight->shape[2]});
    operands[1] = first_matrix(weight);
    operands[2] = wick_view(NULL, plan->operands[WICK_EXPERTS_OUT].dtype, 2,
                            (int64_t[]){rows, weight->shape[1]});
    operands[0].device = operands[2].device = plan->device;
    if (weight->format && weight->format->is_packed)
        operands[1].format = &wick_experts_of(plan)->matrix.format;
    request->op = plan->op;
    request->operands = request->storage;
    request->extras = NULL;
    request->extra_count = 0;
    for (int i = 0; i <= WICK_EXPERTS_OUT; i++)
        request->storage[i] = i == WICK_EXPERTS_INDEX ? NULL : &operands[wick_lesser(i, 2)];
    for (int i = 0; i < plan->op->param_count; i++)
        request->values[i] =
            plan->op->params[i].kind == WICK_PARAM_PRECISION && wick_precision_of(plan)
                ? wick_dtype_value(wick_precision_of(plan))
                : (wick_value){.kind = WICK_VALUE_DEFAULT};
}

void wick_reserve_for_experts(wick_plan *plan, int64_t places, int64_t rows, const wick_plan *inner,
                              size_t inner_bytes) {
    wick_experts *e = (wick_experts *)plan->state;
    e->order_at = wick_reserve(plan, (size_t)places, sizeof(int32_t));
    e->picks_at = wick_reserve(plan, (size_t)e->tiles, sizeof(int32_t));
    e->cursors_at = wick_reserve(plan, (size_t)e->rows.experts + 1, sizeof(int32_t));
    for (int i = WICK_ROW_X; i <= WICK_ROW_OUT; i += WICK_ROW_OUT) {
        const struct wick_row_operand *own = &e->rows.operands[i];
        e->grouped_at[i] = wick_reserve(plan, (size_t)rows, (size_t)(own->length * own->size));
    }
    e->inner_at = wick_reserve(plan, inner_bytes, 1);
    plan->target = inner->target;
    plan->slowness = inner->slowness;
}

static wick_status plan_experts(const wick_request *request, wick_plan *plan) {
    wick_experts *e = (wick_experts *)plan->state;
    const wick_tensor *weight = &plan->operands[WICK_WEIGHT_OPERAND];
    describe_rows(plan, &e->rows);
    e->tiles = 0;
    e->matrix_stride = matrix_stride(weight);
    if (weight->format && weight->format->is_packed) {
        wick_request own;
        e->matrix = *(const wick_packing *)weight->format;
        e->matrix.weight = first_matrix(weight);
        if (wick_packing_of(weight)) {
            WICK_TRY(lay_out_matrix(request, plan, wick_packing_of(weight), &own, &e->matrix));
            e->matrix_stride = (ptrdiff_t)in_lines(e->matrix.bytes);
        }
    }
    plan->variant = "experts";
    plan->faults = WICK_FAULTS_OF_DATA;
    plan->operations =
        2 * (double)e->rows.count * (double)weight->shape[1] * (double)weight->shape[2];
    plan->most_reads = plan->operations / 2;
    return plan->device.type == WICK_CUDA ? wick_plan_experts_cuda(plan)
                                          : wick_plan_experts_cpu(plan);
}

static wick_status run(const wick_plan *plan, const wick_run *run) {
    return (plan->device.type == WICK_CUDA ? wick_run_experts_cuda : wick_run_experts_cpu)(plan,
                                                                                           run);
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_experts *e = wick_experts_of(plan);
    wick_append(
        text, "  %" PRId64 " rows are grouped by %" PRId64 " experts, in %s of up to %" PRId64 "\n",
        e->rows.count, e->rows.experts, e->tiles ? "tiles" : "products", e->block_rows);
}

WICK_API const wick_planner wick_experts_planner = {
    .infer = infer,
    .plan = plan_experts,
    .run = run,
    .explain = explain,
    .follows_maps = true,
    .packer = &(const wick_packer){WICK_WEIGHT_OPERAND, lay_out, pack, NULL}};
