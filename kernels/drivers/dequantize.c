/* The planners that decode quantized rows: all of them for `dequantize`, or those that an index
 * picks for `index_select`. */
#include <inttypes.h>

#include "decoding_problem.h"
#include "dequantize.h"
#include "engine.h"
#include "indexed/schedule.h"
#include "quantized.h"

enum {
    FROM = WICK_ROW_FROM,
    INDEX = WICK_ROW_INDEX,
    TO = WICK_ROW_TO,
    STAGE_ELEMENTS = 1024,
    CYCLES_PER_64 = 48
};

typedef struct wick_decoding decoding;

typedef struct state {
    decoding rows;
    wick_map_kernel *convert; /* from f32, on a CPU; null if the output is f32 */
} state;

typedef struct job {
    const wick_plan *plan;
    void *const *data;
} job;

extern WICK_API const wick_op wick_dequantize_op;

static const state *state_of(const wick_plan *plan) {
    return (const state *)plan->state;
}

static const decoding *decoding_of(const wick_plan *plan) {
    return &state_of(plan)->rows;
}

static int64_t find_row(const decoding *d, int operand, int64_t row) {
    return wick_offset_in((int)d->rank, d->shape, d->strides[operand], row);
}

static int64_t read_index(const decoding *d, const char *indices, int64_t row) {
    const void *at = indices + find_row(d, INDEX, row);
    return d->index_bytes == 8  ? *(const int64_t *)at
           : d->is_index_signed ? (int64_t) * (const int32_t *)at
                                : (int64_t) * (const uint32_t *)at;
}

static inline void scatter_as(char *row, ptrdiff_t step, const int32_t *columns, const char *values,
                              int64_t count, size_t size) {
    char padding[sizeof(double)];
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(columns[i] < 0 ? padding : row + columns[i] * step, values + (size_t)i * size, size);
}

static void scatter(const decoding *d, char *row, int64_t first, const char *values,
                    int64_t count) {
    if (d->size == 2)
        scatter_as(row, d->step, d->columns + first, values, count, 2);
    else if (d->size == 4)
        scatter_as(row, d->step, d->columns + first, values, count, 4);
    else
        scatter_as(row, d->step, d->columns + first, values, count, 8);
}

/* Decodes a stage's worth of a row. Whichever step is the last that it needs writes the output. */
static void decode_stage(const wick_plan *plan, char *row, const char *from, int64_t first_block,
                         int64_t blocks) {
    const decoding *d = decoding_of(plan);
    const wick_format *format = plan->operands[FROM].format;
    const wick_format_readers *readers = plan->leaves;
    wick_map_kernel *convert = state_of(plan)->convert;
    const int64_t first = first_block * format->block, count = blocks * format->block;
    const int64_t in_order = wick_lesser(wick_greater(d->in_order - first, 0), count);
    const bool is_direct = in_order == count && d->step == d->size;
    _Alignas(WICK_LINE_BYTES) float decoded[STAGE_ELEMENTS];
    _Alignas(WICK_LINE_BYTES) double converted[STAGE_ELEMENTS];
    char *values = is_direct ? row + first * d->step : (char *)converted;
    readers->decode(convert ? decoded : (float *)(void *)values,
                    from + first_block * format->block_bytes, blocks);
    if (convert)
        wick_map_row(convert, NULL, count, decoded, values, NULL);
    if (!is_direct && in_order > 0)
        wick_move_grid(plan->context->movers, d->size,
                       (wick_grid){row + first * d->step, 0, d->step},
                       (wick_grid){values, 0, d->size}, 1, in_order);
    if (in_order < count)
        scatter(d, row, first + in_order, values + in_order * d->size, count - in_order);
}

static void decode_blocks(const void *argument, size_t thread, size_t start, size_t end) {
    const job *work = argument;
    const decoding *d = decoding_of(work->plan);
    const int64_t most = STAGE_ELEMENTS / work->plan->operands[FROM].format->block;
    (void)thread;
    for (int64_t block = (int64_t)start, count; block < (int64_t)end; block += count) {
        const int64_t row = block / d->blocks, first = block % d->blocks;
        const int64_t choice = d->index_bytes ? read_index(d, work->data[INDEX], row) : 0;
        const char *from =
            (const char *)work->data[FROM] + find_row(d, FROM, row) + choice * d->choice_stride;
        char *to = (char *)work->data[work->plan->op->input_count] + find_row(d, TO, row);
        count = wick_lesser(d->blocks - first, (int64_t)end - block);
        for (int64_t done = 0; done < count; done += most)
            decode_stage(work->plan, to, from, first + done, wick_lesser(most, count - done));
    }
}

static wick_status check_indices(const wick_plan *plan, const char *indices) {
    const decoding *d = decoding_of(plan);
    for (int64_t row = 0; d->index_bytes && row < d->rows; row++) {
        const int64_t index = read_index(d, indices, row);
        if (index < 0 || index >= d->choices)
            return wick_refuse_index(plan->op, (int64_t[]){FROM, d->axis, d->choices, index});
    }
    return WICK_OK;
}

static wick_status launch(const wick_plan *plan, const wick_run *run) {
    const wick_format *format = plan->operands[FROM].format;
    decoding d = *decoding_of(plan);
    void *from = run->data[FROM], *indices = run->data[INDEX];
    void *to = run->data[plan->op->input_count];
    wick_fault_target fault =
        d.index_bytes ? wick_fault_target_of(plan, run, wick_refuse_index) : (wick_fault_target){0};
    const int64_t tasks = d.rows * wick_pieces(d.blocks * format->block, WICK_DECODED_SPAN);
    return wick_cuda_launch(
        plan, run,
        &(wick_launch){.code = format->cuda,
                       .variant = "decode",
                       .blocks = (uint64_t)(tasks - 1) / (WICK_DECODING_THREADS / 32) + 1,
                       .threads = WICK_DECODING_THREADS,
                       .arguments = (void *[]){&from, &indices, &to, &d, &fault}});
}

static wick_status run(const wick_plan *plan, const wick_run *run) {
    if (plan->device.type == WICK_CUDA)
        return launch(plan, run);
    const decoding *d = decoding_of(plan);
    WICK_TRY(check_indices(plan, run->data[INDEX]));
    wick_share_work(plan->context, plan->threads, (size_t)(d->rows * d->blocks), decode_blocks,
                    &(job){plan, run->data});
    return WICK_OK;
}

/* Every op here converts with the kernel of `dequantize` for its output's dtype. */
static wick_status plan_conversion(wick_plan *plan) {
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    state *s = (state *)plan->state;
    s->convert = NULL;
    if (out->dtype == WICK_F32 || plan->device.type == WICK_CUDA)
        return WICK_OK;
    const wick_request request = {&wick_dequantize_op,
                                  .operands = (const wick_tensor *[]){&plan->operands[FROM], out}};
    const wick_signature *signature;
    WICK_TRY(wick_choose_signature(&request, &signature));
    wick_add_helper(plan, request.op, signature);
    const struct wick_dequantize_leaves *leaves =
        wick_best_code(signature->cpu, plan->context->features)->table;
    s->convert = leaves->convert;
    return WICK_OK;
}

/* Describes all but where the rows come from. */
static decoding *plan_output(wick_plan *plan) {
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    const wick_format *format = plan->operands[FROM].format;
    const wick_column_map *map = format->map;
    const int64_t size = wick_dtype_bytes[out->dtype], length = out->shape[out->rank - 1];
    decoding *d = &((state *)plan->state)->rows;
    *d = (decoding){.rows = wick_element_count(out) / length,
                    .rank = out->rank - 1,
                    .blocks = wick_stored_length(&plan->operands[FROM]) / format->block,
                    .step = out->strides[out->rank - 1] * size,
                    .size = size,
                    .is_bf16 = out->dtype == WICK_BF16,
                    .columns = map ? wick_columns_on(map, plan->device) : NULL,
                    .in_order = map ? map->in_order : length};
    for (int axis = 0; axis < d->rank; axis++) {
        d->shape[axis] = out->shape[axis];
        d->strides[TO][axis] = out->shape[axis] > 1 ? out->strides[axis] * size : 0;
    }
    plan->leaves = wick_use_code(plan, format->readers, plan->context->features);
    if (plan->device.type == WICK_CPU)
        plan->threads =
            wick_threads_worth(plan->context, (double)(d->rows * length) * CYCLES_PER_64 / 64);
    plan->variant = d->step == size ? "contiguous" : "strided";
    plan->operations = plan->most_reads = (double)wick_element_count(out);
    if (d->step != size)
        wick_mark_slow(plan, plan->op->input_count, WICK_STRIDED);
    return d;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const decoding *d = decoding_of(plan);
    wick_append(text, "  %" PRId64 " rows of %" PRId64 " blocks are decoded\n", d->rows, d->blocks);
}

/* dequantize */

static wick_status infer_all(const wick_request *request, const wick_plan *plan, wick_tensor *out) {
    (void)plan;
    if (!wick_is_quantized(request->operands[FROM]))
        return wick_fail(WICK_ERROR_DTYPE, "dequantize: q is plain f32, but must be quantized");
    *out = *request->operands[FROM];
    return WICK_OK;
}

static wick_status plan_all(const wick_request *request, wick_plan *plan) {
    decoding *d = plan_output(plan);
    for (int axis = 0; axis < d->rank; axis++)
        d->strides[FROM][axis] = request->operands[FROM]->strides[axis];
    return plan_conversion(plan);
}

WICK_API const wick_planner wick_dequantize_planner = {.infer = infer_all,
                                                       .plan = plan_all,
                                                       .run = run,
                                                       .explain = explain,
                                                       .follows_maps = true,
                                                       .takes = wick_has_quantized_operand};

/* index_select */

static int axis_of(const wick_request *request, const wick_plan *plan) {
    const int axis = (int)plan->params[0].i64;
    return axis < 0 ? axis + request->operands[FROM]->rank : axis;
}

static wick_status infer_picked(const wick_request *request, const wick_plan *plan,
                                wick_tensor *out) {
    const wick_tensor *x = request->operands[FROM];
    const wick_dtype dtype = plan->signature->dtypes[TO];
    WICK_TRY(plan->op->planner.planner->infer(request, plan, out));
    if (dtype != WICK_F32 && dtype != WICK_F16 && dtype != WICK_BF16 && dtype != WICK_F64)
        return wick_fail(WICK_ERROR_DTYPE,
                         "%s: out is %s, but rows of %s decode to f16, bf16, f32 or f64",
                         plan->op->name, wick_dtype_name(dtype), x->format->name);
    if (axis_of(request, plan) == x->rank - 1)
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: x is %s, so it gives whole rows, and axis cannot be its last, %d",
                         plan->op->name, x->format->name, x->rank - 1);
    return WICK_OK;
}

static wick_status plan_picked(const wick_request *request, wick_plan *plan) {
    const wick_tensor *x = request->operands[FROM], *index = request->operands[INDEX];
    decoding *d = plan_output(plan);
    d->index_bytes = wick_dtype_bytes[index->dtype];
    d->is_index_signed = index->dtype != WICK_U32;
    d->axis = axis_of(request, plan);
    d->choices = x->shape[d->axis];
    d->choice_stride = x->strides[d->axis];
    for (int axis = 0; axis < d->rank; axis++)
        d->strides[FROM][axis] = axis == d->axis ? 0 : x->strides[axis];
    if (wick_element_count(index) > 1)
        d->strides[INDEX][d->axis] = index->strides[0] * d->index_bytes;
    plan->faults = WICK_FAULTS_OF_DATA;
    return plan_conversion(plan);
}

const wick_planner wick_quantized_select_planner = {.infer = infer_picked,
                                                    .plan = plan_picked,
                                                    .run = run,
                                                    .explain = explain,
                                                    .follows_maps = true,
                                                    .takes = wick_has_quantized_operand};
