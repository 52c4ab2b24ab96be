/* Finishing blocks of sums: the bias, the epilogue and the store. */
#include "output.h"

enum {
    STAGE_BYTES = 32 * 1024, /* of the stack, shared equally among the operands */
    PIECE_COLUMNS = 256      /* so that a row of each operand fits the stage */
};

/* Laying out */

/* Each operand's stride along an axis of the output, to which it is broadcast. */
static void strides_along(const wick_plan *plan, const wick_output_spec *spec, int axis,
                          ptrdiff_t *strides) {
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    const wick_tensor *bias = &plan->operands[spec->bias];
    strides[WICK_OUTPUT_OUT] = (ptrdiff_t)out->strides[axis] * wick_dtype_bytes[out->dtype];
    strides[WICK_OUTPUT_BIAS] = 0;
    for (int own = 0; spec->bias && axis == spec->bias_axis && own < bias->rank; own++)
        if (bias->shape[own] > 1)
            strides[WICK_OUTPUT_BIAS] =
                (ptrdiff_t)bias->strides[own] * wick_dtype_bytes[bias->dtype];
    for (size_t i = 0; i < plan->extra_count; i++) {
        const wick_tensor *x = &plan->extras[i];
        const int own = axis - (out->rank - x->rank);
        strides[WICK_OUTPUT_EXTRAS + i] =
            own < 0 || x->shape[own] == 1 ? 0
                                          : (ptrdiff_t)x->strides[own] * wick_dtype_bytes[x->dtype];
    }
}

/* Adds a range's axes after `first`, without those of size 1, and merged where they can be. */
static wick_output_range add_range(const wick_plan *plan, const wick_output_spec *spec,
                                   const wick_output_axes *axes, int first, wick_output *output) {
    wick_output_range range = {first, 0, 1};
    for (int i = axes->count; i-- > 0;) {
        const struct wick_output_axis *axis = &axes->at[i];
        if (axis->size == 1)
            continue;
        ptrdiff_t strides[WICK_MAX_OPERANDS] = {0};
        strides_along(plan, spec, axis->of, strides);
        const int next = first + range.count;
        bool merges = range.count > 0;
        for (int j = 0; j < output->count; j++) {
            ptrdiff_t *own = output->operands[j].strides;
            own[next] = strides[j] * axis->step;
            merges = merges && own[next] == own[next - 1] * output->shape[next - 1];
        }
        output->shape[next - merges] = merges ? output->shape[next - 1] * axis->size : axis->size;
        range.count += !merges;
        range.size *= axis->size;
    }
    if (range.count > 0)
        return range;
    output->shape[first] = 1;
    for (int j = 0; j < output->count; j++) /* as if adjacent, which is the quickest route */
        output->operands[j].strides[first] = wick_dtype_bytes[output->operands[j].dtype];
    return (wick_output_range){first, 1, 1};
}

void wick_output_lay_out(const wick_plan *plan, const wick_microkernel *kernels,
                         const wick_output_spec *spec, wick_output *output) {
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    output->kernels = kernels->sums;
    output->bias = spec->bias;
    output->has_bias_already = false;
    output->count = WICK_OUTPUT_EXTRAS + (int)plan->extra_count;
    for (int i = 0; i < output->count; i++) {
        output->operands[i].origin = 0;
        output->operands[i].dtype = i == WICK_OUTPUT_OUT ? out->dtype
                                    : i == WICK_OUTPUT_BIAS
                                        ? plan->operands[spec->bias].dtype
                                        : plan->extras[i - WICK_OUTPUT_EXTRAS].dtype;
    }
    for (int axis = 0; axis < out->rank; axis++) {
        if (spec->start[axis] == 0)
            continue;
        ptrdiff_t strides[WICK_MAX_OPERANDS] = {0};
        strides_along(plan, spec, axis, strides);
        for (int i = 0; i < output->count; i++)
            output->operands[i].origin += (ptrdiff_t)spec->start[axis] * strides[i];
    }
    output->columns = add_range(plan, spec, &spec->columns, 0, output);
    output->rows = add_range(plan, spec, &spec->rows, output->columns.count, output);
    output->batch =
        add_range(plan, spec, &spec->batch, output->rows.first + output->rows.count, output);
}

bool wick_output_holds_sums(const wick_output *output) {
    const struct wick_output_operand *out = &output->operands[WICK_OUTPUT_OUT];
    const ptrdiff_t size = output->kernels->size;
    for (int i = WICK_OUTPUT_EXTRAS; i < output->count; i++) /* it may turn out to be the output */
        if (output->operands[i].strides[0] == size &&
            output->operands[i].strides[1] == out->strides[1])
            return false;
    return output->rows.count == 1 && output->columns.count == 1 &&
           wick_dtype_bytes[out->dtype] == size && out->strides[0] == size;
}

/* Locating */

static ptrdiff_t offset_in(const wick_output *output, int operand, wick_output_range range,
                           ptrdiff_t number) {
    const ptrdiff_t *strides = output->operands[operand].strides;
    const int last = range.first + range.count - 1;
    ptrdiff_t offset = 0;
    for (int axis = range.first; axis < last; number /= output->shape[axis++])
        offset += number % output->shape[axis] * strides[axis];
    return offset + number * strides[last];
}

void wick_output_locate(const wick_output *output, int operand, const void *data,
                        const wick_block *block, wick_grid *grid) {
    const struct wick_output_operand *own = &output->operands[operand];
    grid->data =
        (char *)data + (own->origin + offset_in(output, operand, output->batch, block->batch) +
                        offset_in(output, operand, output->rows, block->row) +
                        offset_in(output, operand, output->columns, block->column));
    grid->pitch = own->strides[output->rows.first];
    grid->step = own->strides[output->columns.first];
}

/* Writing */

/* Part of a block, in which every operand has one row stride and one column stride. */
typedef struct piece {
    const wick_output *output;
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
    wick_output_locate(p->output, operand, data, &p->block, &from);
    const wick_dtype dtype = p->output->operands[operand].dtype;
    const wick_grid to = stage_of(p, operand, wanted);
    const bool widens = wick_dtype_bytes[dtype] != to.step, is_splat = from.step == 0;
    if (!widens && (is_splat || from.step == to.step))
        return (wick_rows){from.data, from.pitch, !is_splat};
    const wick_movers *movers = p->plan->context->movers;
    const ptrdiff_t rows = from.pitch ? p->block.rows : 1;
    const ptrdiff_t columns = is_splat ? 1 : p->block.columns;
    if (widens)
        wick_grid_widen(movers, p->output->kernels, to.data, to.pitch, from, dtype, rows, columns);
    else
        wick_move_grid(movers, to.step, to, from, rows, columns);
    return (wick_rows){to.data, from.pitch ? to.pitch : 0, !is_splat};
}

static void begin_tile(const piece *p, wick_grid first, wick_tile *tile) {
    tile->rows = (size_t)p->block.rows;
    tile->columns = (size_t)p->block.columns;
    tile->params = p->output->epilogue.params;
    tile->stream = false;
    tile->operands[0] = (wick_rows){first.data, first.pitch, 1};
}

static void add_bias(const piece *p, wick_grid sums) {
    const wick_microkernel *kernels = p->output->kernels;
    wick_tile tile;
    begin_tile(p, sums, &tile);
    tile.operands[1] =
        input_rows(p, WICK_OUTPUT_BIAS, p->run->data[p->output->bias], kernels->dtype);
    tile.operands[2] = tile.operands[0];
    kernels->add(&tile);
}

/* Applies the epilogue to `values`: into the output if it can, or else in place. Returns where. */
static wick_grid apply_epilogue(const piece *p, wick_grid values, wick_grid out) {
    const wick_planned_epilogue *epilogue = &p->output->epilogue;
    const wick_dtype *dtypes = epilogue->signature->dtypes;
    const int inputs = epilogue->op->input_count;
    wick_tile tile;
    begin_tile(p, values, &tile);
    for (int i = 1; i < inputs; i++) {
        const int operand = WICK_OUTPUT_EXTRAS + i - 1;
        const void *data = wick_extra_data(p->plan, p->run, (size_t)i - 1);
        tile.operands[i] = input_rows(p, operand, data, dtypes[i]);
    }
    const bool is_direct =
        dtypes[0] == p->output->operands[WICK_OUTPUT_OUT].dtype && out.step == values.step;
    const wick_grid to = is_direct ? out : values;
    tile.operands[inputs] = (wick_rows){to.data, to.pitch, 1};
    epilogue->kernel(&tile);
    return to;
}

static void write_piece(const piece *p, wick_grid values) {
    const wick_output *output = p->output;
    const wick_microkernel *kernels = output->kernels;
    const wick_movers *movers = p->plan->context->movers;
    const wick_dtype dtype = output->operands[WICK_OUTPUT_OUT].dtype;
    wick_grid out;
    wick_output_locate(output, WICK_OUTPUT_OUT, p->run->data[p->plan->op->input_count], &p->block,
                       &out);
    const ptrdiff_t rows = p->block.rows, columns = p->block.columns;
    if (output->bias && !output->has_bias_already)
        add_bias(p, values);
    if (output->epilogue.op &&
        wick_dtype_bytes[output->epilogue.signature->dtypes[0]] < values.step) {
        const wick_grid narrow = stage_of(p, WICK_OUTPUT_OUT, dtype);
        wick_grid_narrow(movers, kernels, narrow, dtype, values.data, values.pitch, rows, columns);
        values = narrow;
    }
    if (output->epilogue.op)
        values = apply_epilogue(p, values, out);
    if (values.data == out.data)
        return;
    if (values.step == kernels->size)
        wick_grid_narrow(movers, kernels, out, dtype, values.data, values.pitch, rows, columns);
    else
        wick_move_grid(movers, values.step, out, values, rows, columns);
}

/* How many of `count` numbers from `first` lie along the range's fastest axis, up to `most`. */
static ptrdiff_t run_length(const wick_output *output, wick_output_range range, ptrdiff_t first,
                            ptrdiff_t count, ptrdiff_t most) {
    const ptrdiff_t size = output->shape[range.first];
    return wick_lesser(range.count > 1 ? wick_lesser(count, size - first % size) : count, most);
}

void wick_output_write(const wick_output *output, const wick_plan *plan, const wick_run *run,
                       wick_block block, char *sums, ptrdiff_t pitch) {
    _Alignas(WICK_LINE_BYTES) char stage[STAGE_BYTES];
    const int shares = output->count <= 4 ? 4 : WICK_MAX_OPERANDS;
    piece p = {output, plan, run, block, stage, 0, STAGE_BYTES / shares};
    ptrdiff_t size = output->kernels->size;
    for (int i = WICK_OUTPUT_EXTRAS; i < output->count; i++)
        size = wick_dtype_bytes[output->operands[i].dtype] > size ? 8 : size;
    p.stage_pitch =
        wick_round_up(wick_lesser(block.columns, PIECE_COLUMNS) * size, WICK_LINE_BYTES);
    const ptrdiff_t most_rows = (int)p.stage_share / (int)p.stage_pitch;
    const wick_grid all = {sums, pitch, output->kernels->size};
    for (ptrdiff_t row = 0; row < block.rows; row += p.block.rows) {
        p.block.row = block.row + row;
        p.block.rows = run_length(output, output->rows, p.block.row, block.rows - row, most_rows);
        for (ptrdiff_t column = 0; column < block.columns; column += p.block.columns) {
            p.block.column = block.column + column;
            p.block.columns = run_length(output, output->columns, p.block.column,
                                         block.columns - column, PIECE_COLUMNS);
            write_piece(&p, wick_grid_at(all, row, column));
        }
    }
}
