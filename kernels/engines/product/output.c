/* Finishing blocks of sums: the bias, the epilogue and the store. */
#include "output.h"

enum {
    STAGE_BYTES = 32 * 1024, /* of the stack, shared equally among the operands */
    PIECE_COLUMNS = 256      /* so that a row of each operand fits the stage */
};

/* Laying out */

/* An operand's stride along a loop, in bytes. */
static ptrdiff_t stride_along(const wick_plan *plan, const wick_output *output, int operand,
                              const wick_loop *loop) {
    if (operand >= WICK_OUTPUT_EXTRAS)
        return loop->scale *
               wick_extra_stride(plan, (size_t)(operand - WICK_OUTPUT_EXTRAS), loop->axis);
    return loop->strides[operand == WICK_OUTPUT_OUT ? WICK_OUT : WICK_BIAS] *
           wick_dtype_bytes[output->dtypes[operand]];
}

/* Adds every so many steps of a loop to a range, as its slowest axis or as more of that. */
static void add_loop(const wick_plan *plan, wick_output *output, wick_output_range *range,
                     const wick_loop *loop, ptrdiff_t first, ptrdiff_t every) {
    if (loop->extent == 1)
        return;
    const ptrdiff_t size = every == 1 ? loop->extent : wick_pieces(loop->extent - first, every);
    wick_axis *axis = wick_add_axis(&output->axes, size);
    for (int i = 0; i < output->axes.operands; i++) {
        const ptrdiff_t stride = stride_along(plan, output, i, loop);
        output->origins[i] += first * stride;
        axis->strides[i] = size > 1 ? stride * every : 0;
    }
    if (size == 1)
        return;
    if (range->count > 0 && wick_join_axes(axis - 1, axis, output->axes.operands))
        output->axes.rank--;
    else
        range->count++;
    range->size *= size;
}

static void add_windows(const wick_plan *plan, wick_output *output, wick_output_range *range,
                        int first, int end, const ptrdiff_t *first_rows) {
    const wick_window *windows = wick_product_of(plan)->windows;
    for (int i = end; i-- > first;)
        add_loop(plan, output, range, &windows[i].rows, first_rows ? first_rows[i] : 0,
                 windows[i].divisor);
}

/* Gives a range an axis if it has none, and returns an empty range to follow it. */
static wick_output_range end_range(wick_output *output, wick_output_range *range) {
    if (range->count == 0) {
        range->count = 1;
        wick_axis *axis = &output->axes.at[output->axes.rank++];
        axis->size = 1;
        for (int i = 0; i < output->axes.operands;
             i++) /* as if adjacent, which is the quickest route */
            axis->strides[i] = wick_dtype_bytes[output->dtypes[i]];
    }
    return (wick_output_range){range->first + range->count, 0, 1};
}

void wick_output_lay_out(const wick_plan *plan, const wick_microkernel *kernels,
                         wick_orientation orientation, const ptrdiff_t *first_rows,
                         wick_output *output) {
    const wick_product *product = wick_product_of(plan);
    output->kernels = output->results = kernels->sums;
    if (product->dtypes[WICK_OUT] >= WICK_F16 && kernels->sums->dtype == WICK_I32)
        output->results = wick_microkernel_for(plan->context, WICK_F32);
    output->stores =
        wick_narrows_to(kernels, product->dtypes[WICK_OUT]) ? kernels : output->results;
    output->adds_bias = product->operands[WICK_BIAS] >= 0;
    wick_begin_axes(&output->axes, WICK_OUTPUT_EXTRAS + (int)plan->extra_count);
    for (int i = 0; i < output->axes.operands; i++) {
        const wick_role role = i == WICK_OUTPUT_OUT ? WICK_OUT : WICK_BIAS;
        const bool is_extra = i >= WICK_OUTPUT_EXTRAS;
        output->dtypes[i] =
            is_extra ? plan->extras[i - WICK_OUTPUT_EXTRAS].dtype : product->dtypes[role];
        output->origins[i] =
            is_extra ? 0 : product->origins[role] * wick_dtype_bytes[output->dtypes[i]];
    }
    /* The windows from `split` on are the stage's columns, and those before are its rows. */
    const int windows = product->window_count;
    const int split =
        orientation == WICK_ALONG_ROWS ? 0 : windows - (orientation == WICK_ALONG_LAST_WINDOW);
    output->columns = (wick_output_range){0, 0, 1};
    if (orientation == WICK_ALONG_COLUMNS)
        add_loop(plan, output, &output->columns, &product->columns, 0, 1);
    add_windows(plan, output, &output->columns, split, windows, first_rows);

    output->rows = end_range(output, &output->columns);
    if (orientation == WICK_ALONG_ROWS)
        add_loop(plan, output, &output->rows, &product->columns, 0, 1);
    add_windows(plan, output, &output->rows, 0, split, first_rows);

    output->batch = end_range(output, &output->rows);
    if (orientation == WICK_ALONG_LAST_WINDOW)
        add_loop(plan, output, &output->batch, &product->columns, 0, 1);
    for (int i = product->batch_count; i-- > 0;)
        add_loop(plan, output, &output->batch, &product->batch[i], 0, 1);
    end_range(output, &output->batch);
}

bool wick_output_holds_sums(const wick_output *output) {
    const ptrdiff_t size = output->kernels->size;
    const ptrdiff_t *steps = output->axes.at[0].strides, *pitches = output->axes.at[1].strides;
    for (int i = WICK_OUTPUT_EXTRAS; i < output->axes.operands;
         i++) /* it may turn out to be the output */
        if (steps[i] == size && pitches[i] == pitches[WICK_OUTPUT_OUT])
            return false;
    return output->results == output->kernels && output->rows.count == 1 &&
           output->columns.count == 1 &&
           wick_dtype_bytes[output->dtypes[WICK_OUTPUT_OUT]] == size &&
           steps[WICK_OUTPUT_OUT] == size;
}

/* Locating */

void wick_output_locate(const wick_output *output, int operand, const void *data,
                        const wick_block *block, wick_grid *grid) {
    const wick_axes *axes = &output->axes;
    grid->data =
        (char *)data + (output->origins[operand] +
                        wick_offset_on(axes, output->batch.first, operand, block->batch) +
                        wick_offset_on(axes, output->rows.first, operand, block->row) +
                        wick_offset_on(axes, output->columns.first, operand, block->column));
    grid->pitch = wick_output_stride(output, operand, output->rows);
    grid->step = wick_output_stride(output, operand, output->columns);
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
    const wick_dtype dtype = p->output->dtypes[operand];
    const wick_grid to = stage_of(p, operand, wanted);
    const wick_movers *movers = p->plan->context->movers;
    if (wick_dtype_bytes[dtype] == to.step)
        return wick_stage_input(movers, to, from, p->block.rows, p->block.columns);
    wick_grid_widen(movers, p->output->results, to.data, to.pitch, from, dtype,
                    from.pitch ? p->block.rows : 1, from.step ? p->block.columns : 1);
    return (wick_rows){to.data, from.pitch ? to.pitch : 0, from.step != 0};
}

static void begin_tile(const piece *p, wick_grid first, wick_tile *tile) {
    tile->rows = (size_t)p->block.rows;
    tile->columns = (size_t)p->block.columns;
    tile->params = wick_product_of(p->plan)->epilogue.params;
    tile->stream = false;
    tile->operands[0] = (wick_rows){first.data, first.pitch, 1};
}

static void add_bias(const piece *p, wick_grid sums) {
    const wick_microkernel *kernels = p->output->kernels;
    wick_tile tile;
    begin_tile(p, sums, &tile);
    tile.operands[1] =
        input_rows(p, WICK_OUTPUT_BIAS, p->run->data[wick_product_of(p->plan)->operands[WICK_BIAS]],
                   kernels->dtype);
    tile.operands[2] = tile.operands[0];
    kernels->add(&tile);
}

/* Applies the epilogue to `values`: into the output if it can, or else in place, or to the stage if
 * it changes their dtype. Returns where. */
static wick_grid apply_epilogue(const piece *p, wick_grid values, wick_grid out) {
    const wick_planned_epilogue *epilogue = &wick_product_of(p->plan)->epilogue;
    const wick_dtype *dtypes = epilogue->signature->dtypes;
    const int inputs = epilogue->op->input_count;
    wick_tile tile;
    begin_tile(p, values, &tile);
    for (int i = 1; i < inputs; i++) {
        const int operand = WICK_OUTPUT_EXTRAS + i - 1;
        const void *data = wick_extra_data(p->plan, p->run, (size_t)i - 1);
        tile.operands[i] = input_rows(p, operand, data, dtypes[i]);
    }
    const wick_dtype made = dtypes[inputs];
    const bool is_direct =
        made == p->output->dtypes[WICK_OUTPUT_OUT] && out.step == wick_dtype_bytes[made];
    const wick_grid to = is_direct           ? out
                         : made == dtypes[0] ? values
                                             : stage_of(p, WICK_OUTPUT_OUT, made);
    tile.operands[inputs] = (wick_rows){to.data, to.pitch, 1};
    epilogue->kernel(&tile);
    return to;
}

static void write_piece(const piece *p, wick_grid values) {
    const wick_output *output = p->output;
    const wick_planned_epilogue *epilogue = &wick_product_of(p->plan)->epilogue;
    const wick_microkernel *kernels = output->results;
    const wick_movers *movers = p->plan->context->movers;
    const wick_dtype dtype = output->dtypes[WICK_OUTPUT_OUT];
    wick_grid out;
    wick_output_locate(output, WICK_OUTPUT_OUT, p->run->data[p->plan->op->input_count], &p->block,
                       &out);
    const ptrdiff_t rows = p->block.rows, columns = p->block.columns;
    if (output->adds_bias)
        add_bias(p, values);
    const wick_dtype wanted = epilogue->op ? epilogue->signature->dtypes[0] : dtype;
    if (kernels != output->kernels && wanted != WICK_I32)
        wick_grid_narrow(movers, output->kernels, values, WICK_F32, values.data, values.pitch, rows,
                         columns);
    if (epilogue->op && wick_dtype_bytes[wanted] < values.step) {
        const wick_grid narrow = stage_of(p, WICK_OUTPUT_OUT, dtype);
        wick_grid_narrow(movers, kernels, narrow, dtype, values.data, values.pitch, rows, columns);
        values = narrow;
    }
    if (epilogue->op)
        values = apply_epilogue(p, values, out);
    if (values.data == out.data)
        return;
    if (values.step == kernels->size)
        wick_grid_narrow(movers, output->stores, out, dtype, values.data, values.pitch, rows,
                         columns);
    else
        wick_move_grid(movers, values.step, out, values, rows, columns);
}

/* How many of `count` numbers from `first` lie along the range's fastest axis, up to `most`. */
static ptrdiff_t run_length(const wick_output *output, wick_output_range range, ptrdiff_t first,
                            ptrdiff_t count, ptrdiff_t most) {
    return wick_lesser(wick_run_from(&output->axes.at[range.first], first),
                       wick_lesser(count, most));
}

void wick_output_write(const wick_output *output, const wick_plan *plan, const wick_run *run,
                       wick_block block, char *sums, ptrdiff_t pitch) {
    _Alignas(WICK_LINE_BYTES) char stage[STAGE_BYTES];
    const int shares = output->axes.operands <= 4 ? 4 : WICK_MAX_OPERANDS;
    piece p = {output, plan, run, block, stage, 0, STAGE_BYTES / shares};
    ptrdiff_t size = output->kernels->size;
    for (int i = WICK_OUTPUT_EXTRAS; i < output->axes.operands; i++)
        size = wick_dtype_bytes[output->dtypes[i]] > size ? 8 : size;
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
