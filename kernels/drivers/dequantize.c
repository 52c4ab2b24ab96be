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
    size_t row_bytes;         /* of each thread's workspace, with a column map */
} state;

typedef struct job {
    const wick_plan *plan;
    const wick_run *run;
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

static const char *blocks_of(const job *work, int64_t row) {
    const decoding *d = decoding_of(work->plan);
    const int64_t choice = d->index_bytes ? read_index(d, work->run->data[INDEX], row) : 0;
    return (const char *)work->run->data[FROM] + find_row(d, FROM, row) + choice * d->choice_stride;
}

static char *output_of(const job *work, int64_t row) {
    char *out = work->run->data[work->plan->op->input_count];
    return out + find_row(decoding_of(work->plan), TO, row);
}

/* Where to make f32s: in the output if it holds those side by side, and else on the stage. */
static float *place_for(const decoding *d, char *to, float *stage) {
    return d->size == sizeof(float) && d->step == d->size ? (float *)(void *)to : stage;
}

/* Gives the output at most a stage's worth of them, unless they are there already. */
static void deliver(const wick_plan *plan, char *to, const float *values, int64_t count) {
    const decoding *d = decoding_of(plan);
    _Alignas(WICK_LINE_BYTES) double stage[STAGE_ELEMENTS];
    char *from = (char *)values;
    if (state_of(plan)->convert) {
        from = d->step == d->size ? to : (char *)stage;
        wick_map_row(state_of(plan)->convert, NULL, count, values, from, NULL);
    }
    if (from != to)
        wick_move_grid(plan->context->movers, d->size, (wick_grid){to, 0, d->step},
                       (wick_grid){from, 0, d->size}, 1, count);
}

static void decode_run(const wick_plan *plan, char *to, const char *from, int64_t blocks) {
    const wick_format *format = plan->operands[FROM].format;
    const wick_format_readers *readers = plan->leaves;
    const decoding *d = decoding_of(plan);
    _Alignas(WICK_LINE_BYTES) float stage[STAGE_ELEMENTS];
    for (int64_t first = 0, count; first < blocks; first += count) {
        char *own = to + first * format->block * d->step;
        float *values = place_for(d, own, stage);
        count = wick_lesser(STAGE_ELEMENTS / format->block, blocks - first);
        readers->decode(values, from + first * format->block_bytes, count);
        deliver(plan, own, values, count * format->block);
    }
}

static void decode_blocks(const void *argument, size_t thread, size_t start, size_t end) {
    const job *work = argument;
    const decoding *d = decoding_of(work->plan);
    const wick_format *format = work->plan->operands[FROM].format;
    (void)thread;
    for (int64_t block = (int64_t)start, count; block < (int64_t)end; block += count) {
        const int64_t row = block / d->blocks, first = block % d->blocks;
        count = wick_lesser(d->blocks - first, (int64_t)end - block);
        decode_run(work->plan, output_of(work, row) + first * format->block * d->step,
                   blocks_of(work, row) + first * format->block_bytes, count);
    }
}

/* Writes a row from its stored columns. Gathering them is twice as fast as scattering. */
static void put_in_order(const wick_plan *plan, char *to, const float *stored) {
    const wick_column_map *map = plan->operands[FROM].format->map;
    const decoding *d = decoding_of(plan);
    _Alignas(WICK_LINE_BYTES) float stage[STAGE_ELEMENTS];
    for (int64_t first = 0, count; first < map->length; first += count) {
        char *own = to + first * d->step;
        float *values = place_for(d, own, stage);
        const int32_t *places = map->places + first;
        count = wick_lesser(STAGE_ELEMENTS, map->length - first);
        const bool is_in_order = first + count <= map->in_order;
        if (!is_in_order) {
#pragma GCC unroll 8
            for (int64_t i = 0; i < count; i++)
                values[i] = stored[places[i]];
        }
        deliver(plan, own, is_in_order ? stored + first : values, count);
    }
}

static void decode_mapped_rows(const void *argument, size_t thread, size_t start, size_t end) {
    const job *work = argument;
    const wick_format_readers *readers = work->plan->leaves;
    float *stored = (void *)(work->run->workspace + thread * state_of(work->plan)->row_bytes);
    for (int64_t row = (int64_t)start; row < (int64_t)end; row++) {
        readers->decode(stored, blocks_of(work, row), decoding_of(work->plan)->blocks);
        put_in_order(work->plan, output_of(work, row), stored);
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
    wick_share_work(plan->context, plan->threads,
                    (size_t)(d->columns ? d->rows : d->rows * d->blocks),
                    d->columns ? decode_mapped_rows : decode_blocks, &(job){plan, run});
    return WICK_OK;
}

/* Every op here converts with the kernel of `dequantize` for its output's dtype. */
static wick_status plan_conversion(wick_plan *plan, const wick_tensor *out) {
    const wick_request request = {&wick_dequantize_op,
                                  .operands = (const wick_tensor *[]){&plan->operands[FROM], out}};
    const wick_signature *signature;
    WICK_TRY(wick_choose_signature(&request, &signature));
    wick_add_helper(plan, request.op, signature);
    const struct wick_dequantize_leaves *leaves =
        wick_best_code(signature->cpu, plan->context->features)->table;
    ((state *)plan->state)->convert = leaves->convert;
    return WICK_OK;
}

static wick_status plan_cpu(wick_plan *plan) {
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    const wick_column_map *map = plan->operands[FROM].format->map;
    state *s = (state *)plan->state;
    plan->threads = wick_threads_worth(plan->context, plan->operations * CYCLES_PER_64 / 64);
    s->row_bytes = map ? (size_t)wick_odd_pitch(map->stored * (ptrdiff_t)sizeof(float)) : 0;
    wick_reserve(plan, (size_t)plan->threads, s->row_bytes);
    s->convert = NULL;
    return out->dtype == WICK_F32 ? WICK_OK : plan_conversion(plan, out);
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
    return plan->device.type == WICK_CPU ? plan_cpu(plan) : WICK_OK;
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
    return plan->device.type == WICK_CPU ? plan_cpu(plan) : WICK_OK;
}

const wick_planner wick_quantized_select_planner = {.infer = infer_picked,
                                                    .plan = plan_picked,
                                                    .run = run,
                                                    .explain = explain,
                                                    .follows_maps = true,
                                                    .takes = wick_has_quantized_operand};
