/* Finishing blocks of sums: the bias, the epilogue and the store. */
#include "sink.h"

enum {
    STAGE_BYTES = 32 * 1024, /* of the stack, shared equally among the operands */
    PIECE_COLUMNS = 256      /* so that a row of each operand fits the stage */
};

/* Laying out */

/* Each operand's stride along an axis of the output, to which it is broadcast. */
static void strides_along(const wick_plan *plan, const wick_sink_spec *spec, int axis,
                          ptrdiff_t *strides) {
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    const wick_tensor *bias = &plan->operands[spec->bias];
    strides[WICK_SINK_OUT] = (ptrdiff_t)out->strides[axis] * wick_dtype_bytes[out->dtype];
    strides[WICK_SINK_BIAS] = 0;
    for (int own = 0; spec->bias && axis == spec->bias_axis && own < bias->rank; own++)
        if (bias->shape[own] > 1)
            strides[WICK_SINK_BIAS] = (ptrdiff_t)bias->strides[own] * wick_dtype_bytes[bias->dtype];
    for (size_t i = 0; i < plan->extra_count; i++) {
        const wick_tensor *x = &plan->extras[i];
        const int own = axis - (out->rank - x->rank);
        strides[WICK_SINK_EXTRAS + i] =
            own < 0 || x->shape[own] == 1 ? 0
                                          : (ptrdiff_t)x->strides[own] * wick_dtype_bytes[x->dtype];
    }
}

/* Adds a range's axes after `first`, without those of size 1, and merged where they can be. */
static wick_sink_range add_range(const wick_plan *plan, const wick_sink_spec *spec,
                                 const wick_sink_axes *axes, int first, wick_sink *sink) {
    wick_sink_range range = {first, 0, 1};
    for (int i = axes->count; i-- > 0;) {
        const struct wick_sink_axis *axis = &axes->at[i];
        if (axis->size == 1)
            continue;
        ptrdiff_t strides[WICK_MAX_OPERANDS] = {0};
        strides_along(plan, spec, axis->of, strides);
        const int next = first + range.count;
        bool merges = range.count > 0;
        for (int j = 0; j < sink->count; j++) {
            ptrdiff_t *own = sink->operands[j].strides;
            own[next] = strides[j] * axis->step;
            merges = merges && own[next] == own[next - 1] * sink->shape[next - 1];
        }
        sink->shape[next - merges] = merges ? sink->shape[next - 1] * axis->size : axis->size;
        range.count += !merges;
        range.size *= axis->size;
    }
    if (range.count > 0)
        return range;
    sink->shape[first] = 1;
    for (int j = 0; j < sink->count; j++) /* as if adjacent, which is the quickest route */
        sink->operands[j].strides[first] = wick_dtype_bytes[sink->operands[j].dtype];
    return (wick_sink_range){first, 1, 1};
}

void wick_sink_lay_out(const wick_plan *plan, const wick_tile_kernels *kernels,
                       const wick_sink_spec *spec, wick_sink *sink) {
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    sink->kernels = kernels->sums;
    sink->bias = spec->bias;
    sink->has_bias_already = false;
    sink->count = WICK_SINK_EXTRAS + (int)plan->extra_count;
    for (int i = 0; i < sink->count; i++) {
        sink->operands[i].origin = 0;
        sink->operands[i].dtype = i == WICK_SINK_OUT    ? out->dtype
                                  : i == WICK_SINK_BIAS ? plan->operands[spec->bias].dtype
                                                        : plan->extras[i - WICK_SINK_EXTRAS].dtype;
    }
    for (int axis = 0; axis < out->rank; axis++) {
        if (spec->start[axis] == 0)
            continue;
        ptrdiff_t strides[WICK_MAX_OPERANDS] = {0};
        strides_along(plan, spec, axis, strides);
        for (int i = 0; i < sink->count; i++)
            sink->operands[i].origin += (ptrdiff_t)spec->start[axis] * strides[i];
    }
    sink->columns = add_range(plan, spec, &spec->columns, 0, sink);
    sink->rows = add_range(plan, spec, &spec->rows, sink->columns.count, sink);
    sink->batch = add_range(plan, spec, &spec->batch, sink->rows.first + sink->rows.count, sink);
}

bool wick_sink_holds_sums(const wick_sink *sink) {
    const struct wick_sink_operand *out = &sink->operands[WICK_SINK_OUT];
    const ptrdiff_t size = sink->kernels->size;
    for (int i = WICK_SINK_EXTRAS; i < sink->count; i++) /* it may turn out to be the output */
        if (sink->operands[i].strides[0] == size && sink->operands[i].strides[1] == out->strides[1])
            return false;
    return sink->rows.count == 1 && sink->columns.count == 1 &&
           wick_dtype_bytes[out->dtype] == size && out->strides[0] == size;
}

/* Locating */

static ptrdiff_t offset_in(const wick_sink *sink, int operand, wick_sink_range range,
                           ptrdiff_t number) {
    const ptrdiff_t *strides = sink->operands[operand].strides;
    const int last = range.first + range.count - 1;
    ptrdiff_t offset = 0;
    for (int axis = range.first; axis < last; number /= sink->shape[axis++])
        offset += number % sink->shape[axis] * strides[axis];
    return offset + number * strides[last];
}

void wick_sink_locate(const wick_sink *sink, int operand, const void *data, const wick_block *block,
                      wick_grid *grid) {
    const struct wick_sink_operand *own = &sink->operands[operand];
    grid->data = (char *)data + (own->origin + offset_in(sink, operand, sink->batch, block->batch) +
                                 offset_in(sink, operand, sink->rows, block->row) +
                                 offset_in(sink, operand, sink->columns, block->column));
    grid->pitch = own->strides[sink->rows.first];
    grid->step = own->strides[sink->columns.first];
}

/* Writing */

/* Part of a block, in which every operand has one row stride and one column stride. */
typedef struct piece {
    const wick_sink *sink;
    const wick_plan *plan;
    const wick_run *run;
    wick_block block;
    char *stage;
    ptrdiff_t stage_pitch, stage_share;
} piece;

static wick_grid stage_of(const piece *p, int operand, wick_dtype dtype) {
    return (wick_grid){p->stage + operand * p->stage_share, p->stage_pitch,
                       wick_dtype_bytes[dtype]};
}

/* An input as a map kernel takes it. What repeats along an axis is staged only once. */
static wick_rows input_rows(const piece *p, int operand, const void *data, wick_dtype wanted) {
    wick_grid from;
    wick_sink_locate(p->sink, operand, data, &p->block, &from);
    const wick_dtype dtype = p->sink->operands[operand].dtype;
    const wick_grid to = stage_of(p, operand, wanted);
    const bool widens = wick_dtype_bytes[dtype] != to.step, is_splat = from.step == 0;
    if (!widens && (is_splat || from.step == to.step))
        return (wick_rows){from.data, from.pitch, !is_splat};
    const wick_movers *movers = p->plan->context->movers;
    const ptrdiff_t rows = from.pitch ? p->block.rows : 1;
    const ptrdiff_t columns = is_splat ? 1 : p->block.columns;
    if (widens)
        wick_grid_widen(movers, p->sink->kernels, to.data, to.pitch, from, dtype, rows, columns);
    else
        wick_move_grid(movers, to.step, to, from, rows, columns);
    return (wick_rows){to.data, from.pitch ? to.pitch : 0, !is_splat};
}

static void begin_tile(const piece *p, wick_grid first, wick_tile *tile) {
    tile->rows = (size_t)p->block.rows;
    tile->columns = (size_t)p->block.columns;
    tile->params = p->sink->epilogue.params;
    tile->stream = false;
    tile->operands[0] = (wick_rows){first.data, first.pitch, 1};
}

static void add_bias(const piece *p, wick_grid sums) {
    const wick_tile_kernels *kernels = p->sink->kernels;
    wick_tile tile;
    begin_tile(p, sums, &tile);
    tile.operands[1] = input_rows(p, WICK_SINK_BIAS, p->run->data[p->sink->bias], kernels->dtype);
    tile.operands[2] = tile.operands[0];
    kernels->add(&tile);
}

/* Applies the epilogue to `values`: into the output if it can, or else in place. Returns where. */
static wick_grid apply_epilogue(const piece *p, wick_grid values, wick_grid out) {
    const wick_planned_epilogue *epilogue = &p->sink->epilogue;
    const wick_dtype *dtypes = epilogue->signature->dtypes;
    const int inputs = epilogue->op->input_count;
    wick_tile tile;
    begin_tile(p, values, &tile);
    for (int i = 1; i < inputs; i++) {
        const int operand = WICK_SINK_EXTRAS + i - 1;
        const void *data = wick_extra_data(p->plan, p->run, (size_t)i - 1);
        tile.operands[i] = input_rows(p, operand, data, dtypes[i]);
    }
    const bool is_direct =
        dtypes[0] == p->sink->operands[WICK_SINK_OUT].dtype && out.step == values.step;
    const wick_grid to = is_direct ? out : values;
    tile.operands[inputs] = (wick_rows){to.data, to.pitch, 1};
    epilogue->kernel(&tile);
    return to;
}

static void write_piece(const piece *p, wick_grid values) {
    const wick_sink *sink = p->sink;
    const wick_tile_kernels *kernels = sink->kernels;
    const wick_movers *movers = p->plan->context->movers;
    const wick_dtype dtype = sink->operands[WICK_SINK_OUT].dtype;
    wick_grid out;
    wick_sink_locate(sink, WICK_SINK_OUT, p->run->data[p->plan->op->input_count], &p->block, &out);
    const ptrdiff_t rows = p->block.rows, columns = p->block.columns;
    if (sink->bias && !sink->has_bias_already)
        add_bias(p, values);
    if (sink->epilogue.op && wick_dtype_bytes[sink->epilogue.signature->dtypes[0]] < values.step) {
        const wick_grid narrow = stage_of(p, WICK_SINK_OUT, dtype);
        wick_grid_narrow(movers, kernels, narrow, dtype, values.data, values.pitch, rows, columns);
        values = narrow;
    }
    if (sink->epilogue.op)
        values = apply_epilogue(p, values, out);
    if (values.data == out.data)
        return;
    if (values.step == kernels->size)
        wick_grid_narrow(movers, kernels, out, dtype, values.data, values.pitch, rows, columns);
    else
        wick_move_grid(movers, values.step, out, values, rows, columns);
}

/* How many of `count` numbers from `first` lie along the range's fastest axis, up to `most`. */
static ptrdiff_t run_length(const wick_sink *sink, wick_sink_range range, ptrdiff_t first,
                            ptrdiff_t count, ptrdiff_t most) {
    const ptrdiff_t size = sink->shape[range.first];
    return wick_lesser(range.count > 1 ? wick_lesser(count, size - first % size) : count, most);
}

void wick_sink_write(const wick_sink *sink, const wick_plan *plan, const wick_run *run,
                     wick_block block, char *sums, ptrdiff_t pitch) {
    _Alignas(WICK_LINE_BYTES) char stage[STAGE_BYTES];
    const int shares = sink->count <= 4 ? 4 : WICK_MAX_OPERANDS;
    piece p = {sink, plan, run, block, stage, 0, STAGE_BYTES / shares};
    ptrdiff_t size = sink->kernels->size;
    for (int i = WICK_SINK_EXTRAS; i < sink->count; i++)
        size = wick_dtype_bytes[sink->operands[i].dtype] > size ? 8 : size;
    p.stage_pitch =
        wick_round_up(wick_lesser(block.columns, PIECE_COLUMNS) * size, WICK_LINE_BYTES);
    const ptrdiff_t most_rows = (int)p.stage_share / (int)p.stage_pitch;
    const wick_grid all = {sums, pitch, sink->kernels->size};
    for (ptrdiff_t row = 0; row < block.rows; row += p.block.rows) {
        p.block.row = block.row + row;
        p.block.rows = run_length(sink, sink->rows, p.block.row, block.rows - row, most_rows);
        for (ptrdiff_t column = 0; column < block.columns; column += p.block.columns) {
            p.block.column = block.column + column;
            p.block.columns = run_length(sink, sink->columns, p.block.column,
                                         block.columns - column, PIECE_COLUMNS);
            write_piece(&p, wick_grid_at(all, row, column));
        }
    }
}
