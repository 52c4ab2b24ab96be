/* Quantized products on the CPU: x is rounded once, and then meets the weight a panel at a time. */
#include <string.h>

#include "linear.h"
#include "weights.h"

enum {
    PANEL = WICK_PANEL_ROWS,
    STAGE_BYTES = 20 * 1024, /* which leaves room in the L1 cache for a tile's records */
    BAND_ROWS = 128,         /* so many make the cost of staging small */
    FEW_ROWS = 4,            /* with fewer, unpacking for each row costs less than staging */
    STRIP_PANELS = 8,        /* whose sums go to the output together */
    SUMS_PITCH = (STRIP_PANELS + 1) * WICK_LINE_BYTES, /* odd, so that rows use all cache sets */
    WIDE_ROWS = 16,                                    /* of x that are made f32 together */
    WIDE_COLUMNS = 256,
    /* Rough cycles for 64 elements. */
    ROUNDING_CYCLES = 48,
    READING_CYCLES = 8,
    PRODUCT_CYCLES = 2
};

typedef struct job {
    const wick_plan *plan;
    const wick_run *run;
} job;

static const wick_quantized_linear *state_of(const wick_plan *plan) {
    return (const wick_quantized_linear *)plan->state;
}

static const wick_format *format_of(const wick_plan *plan) {
    return plan->operands[WICK_LINEAR_WEIGHT].format;
}

/* Rounding x */

static const char *find_row(const wick_tensor *x, const char *data, ptrdiff_t row) {
    ptrdiff_t offset = 0;
    for (int axis = x->rank - 2; axis >= 0 && row > 0; row /= x->shape[axis--])
        offset += row % x->shape[axis] * x->strides[axis];
    return data + offset * wick_dtype_bytes[x->dtype];
}

/* Rounds rows that are not adjacent f32s, by way of the stack. */
static void round_widened(const wick_plan *plan, char *records, wick_grid from, ptrdiff_t rows) {
    const wick_quantized_linear *s = state_of(plan);
    _Alignas(WICK_LINE_BYTES) float wide[WIDE_ROWS * WIDE_COLUMNS];
    const ptrdiff_t block = format_of(plan)->block;
    const ptrdiff_t most = WIDE_ROWS / rows * WIDE_COLUMNS / block;
    for (ptrdiff_t first = 0; first < s->blocks; first += most) {
        const ptrdiff_t blocks = wick_lesser(most, s->blocks - first), length = blocks * block;
        wick_grid_widen(plan->context->movers, s->sink.kernels, (char *)wide,
                        length * (ptrdiff_t)sizeof *wide, wick_grid_at(from, 0, first * block),
                        plan->operands[WICK_LINEAR_X].dtype, rows, length);
        for (ptrdiff_t row = 0; row < rows; row++)
            s->products->quantize(records + row * s->record_pitch +
                                      first * s->products->record_bytes,
                                  wide + row * length, blocks);
    }
}

static void round_rows(const void *argument, size_t thread, size_t first, size_t end) {
    const job *work = argument;
    const wick_quantized_linear *s = state_of(work->plan);
    const wick_tensor *x = &work->plan->operands[WICK_LINEAR_X];
    const ptrdiff_t size = wick_dtype_bytes[x->dtype], step = x->strides[x->rank - 1] * size;
    const ptrdiff_t height = x->rank > 1 ? x->shape[x->rank - 2] : 1;
    const ptrdiff_t pitch = height > 1 ? x->strides[x->rank - 2] * size : 0;
    (void)thread;
    for (ptrdiff_t row = (ptrdiff_t)first, rows; row < (ptrdiff_t)end; row += rows) {
        const char *from = find_row(x, work->run->data[WICK_LINEAR_X], row);
        char *records = work->run->workspace + s->records + row * s->record_pitch;
        rows = step == size ? 1 : wick_lesser(height - row % height, WIDE_ROWS);
        rows = wick_lesser(rows, (ptrdiff_t)end - row);
        if (x->dtype == WICK_F32 && step == size)
            s->products->quantize(records, (const float *)from, s->blocks);
        else
            round_widened(work->plan, records, (wick_grid){(char *)from, pitch, step}, rows);
    }
}

/* Finding the weight */

typedef struct panel {
    const char *packed; /* or null, and then the blocks are in `rows` */
    wick_panel_rows rows;
    uintptr_t next; /* where the panel after it starts */
    ptrdiff_t bytes;
} panel;

static void list_rows(wick_panel_rows *list, const char *first, ptrdiff_t pitch, ptrdiff_t count) {
    for (ptrdiff_t row = 0; row < PANEL; row++)
        list->rows[row] = first + wick_lesser(row, count - 1) * pitch;
    list->ahead = (uintptr_t)first + PANEL * (uintptr_t)pitch;
}

static void find_panel(const job *work, ptrdiff_t index, panel *found) {
    const wick_quantized_linear *s = state_of(work->plan);
    const wick_tensor *weight = &work->plan->operands[WICK_LINEAR_WEIGHT];
    const char *data = work->run->data[WICK_LINEAR_WEIGHT];
    const ptrdiff_t row_bytes = s->blocks * weight->format->block_bytes;
    const ptrdiff_t count = s->columns - index * PANEL;
    const bool is_packed = wick_packing_of(weight) != NULL;
    found->bytes = is_packed ? s->blocks * s->readers->packed_bytes : PANEL * row_bytes;
    found->packed = is_packed && count >= PANEL ? data + index * found->bytes : NULL;
    if (!is_packed)
        list_rows(&found->rows, data + index * PANEL * weight->strides[0], weight->strides[0],
                  count);
    else if (!found->packed)
        list_rows(&found->rows, data + index * found->bytes, row_bytes, count);
    found->next = found->packed ? (uintptr_t)(found->packed + found->bytes) : found->rows.ahead;
}

/* Multiplying */

typedef struct band {
    const char *records;
    ptrdiff_t rows;
    char *stage, *packed; /* scratch memory */
} band;

static void multiply_each_row(const wick_quantized_linear *s, const band *x, const panel *w,
                              char *sums) {
    for (ptrdiff_t row = 0; row < x->rows; row++) {
        float *own = (float *)(sums + row * SUMS_PITCH);
        const char *records = x->records + row * s->record_pitch;
        if (w->packed)
            s->products->multiply_packed(own, records, w->packed, s->blocks);
        else
            s->products->multiply_blocks(own, records, &w->rows, s->blocks);
    }
}

/* The tiles prefetch the next panel between them, as staging alone would wait for memory. */
static void multiply_staged(const wick_quantized_linear *s, const band *x, const panel *w,
                            char *sums) {
    const wick_format_products *products = s->products;
    const ptrdiff_t tile = products->tile_rows, whole = x->rows - x->rows % tile;
    const ptrdiff_t calls = whole / tile + x->rows - whole;
    wick_staged_product product = {.sums_pitch = SUMS_PITCH,
                                   .record_pitch = s->record_pitch,
                                   .stage = x->stage,
                                   .ahead = w->next,
                                   .ahead_bytes = wick_pieces(w->bytes, s->blocks * calls)};
    for (ptrdiff_t row = 0; row < x->rows; row++)
        memset(sums + row * SUMS_PITCH, 0, PANEL * sizeof(float));
    for (ptrdiff_t first = 0; first < s->blocks; first += product.blocks) {
        product.blocks = wick_lesser(s->stage_blocks, s->blocks - first);
        if (!w->packed)
            s->readers->pack(x->packed, &w->rows, first, product.blocks);
        products->stage(x->stage,
                        w->packed ? w->packed + first * s->readers->packed_bytes : x->packed,
                        product.blocks);
        for (ptrdiff_t row = 0; row < x->rows; row += row < whole ? tile : 1) {
            product.sums = sums + row * SUMS_PITCH;
            product.records = x->records + row * s->record_pitch + first * products->record_bytes;
            (row < whole ? products->multiply_tile : products->multiply_row)(&product);
            product.ahead += (uintptr_t)(product.blocks * product.ahead_bytes);
        }
    }
}

static ptrdiff_t stage_bytes(const wick_quantized_linear *s) {
    return s->stage_blocks * s->products->staged_bytes;
}

static void multiply_panels(const void *argument, size_t thread, size_t start, size_t end) {
    const job *work = argument;
    const wick_quantized_linear *s = state_of(work->plan);
    char *sums = work->run->workspace + s->scratch + thread * s->scratch_bytes;
    band x = {.stage = sums + s->band_rows * SUMS_PITCH};
    x.packed = x.stage + stage_bytes(s);
    for (ptrdiff_t task = (ptrdiff_t)start, count; task < (ptrdiff_t)end; task += count) {
        const ptrdiff_t row = task / s->panels * s->band_rows, first = task % s->panels;
        count = wick_lesser(wick_lesser((ptrdiff_t)end - task, s->panels - first), STRIP_PANELS);
        x.rows = wick_lesser(s->band_rows, s->rows - row);
        x.records = work->run->workspace + s->records + row * s->record_pitch;
        for (ptrdiff_t i = 0; i < count; i++) {
            panel w;
            find_panel(work, first + i, &w);
            (s->stage_blocks ? multiply_staged : multiply_each_row)(s, &x, &w,
                                                                    sums + i * WICK_LINE_BYTES);
        }
        const ptrdiff_t columns = wick_lesser(count * PANEL, s->columns - first * PANEL);
        wick_sink_write(&s->sink, work->plan, work->run,
                        (wick_block){0, row, first * PANEL, x.rows, columns}, sums, SUMS_PITCH);
    }
}

void wick_quantized_multiply(const wick_plan *plan, const wick_run *run) {
    const wick_quantized_linear *s = state_of(plan);
    const job work = {plan, run};
    if (s->blocks > 0)
        wick_share_work(plan->context, s->rounding_threads, (size_t)s->rows, round_rows, &work);
    wick_share_work(plan->context, plan->threads,
                    (size_t)(wick_pieces(s->rows, s->band_rows) * s->panels), multiply_panels,
                    &work);
}

/* Planning */

static void lay_out_sink(const wick_plan *plan, wick_sink *sink) {
    const wick_tensor *out = &plan->operands[WICK_LINEAR_OUT];
    wick_sink_spec spec = {.bias = plan->operands[WICK_LINEAR_BIAS].dtype ? WICK_LINEAR_BIAS : 0,
                           .bias_axis = out->rank - 1};
    for (int axis = 0; axis < out->rank; axis++) {
        wick_sink_axes *axes = axis < out->rank - 1 ? &spec.rows : &spec.columns;
        axes->at[axes->count++] = (struct wick_sink_axis){(ptrdiff_t)out->shape[axis], 1, axis};
    }
    wick_sink_lay_out(plan, wick_tile_kernels_for(plan->context->level, WICK_F32), &spec, sink);
}

static void choose_threads(wick_plan *plan, wick_quantized_linear *s) {
    const ptrdiff_t depth = s->blocks * format_of(plan)->block;
    const ptrdiff_t cycles = READING_CYCLES + PRODUCT_CYCLES * wick_lesser(s->rows, INT16_MAX);
    const ptrdiff_t tasks = wick_pieces(s->rows, s->band_rows) * s->panels;
    s->rounding_threads = (int)wick_lesser(
        wick_threads_worth(plan->context, s->rows * depth, ROUNDING_CYCLES), s->rows);
    plan->threads =
        (int)wick_lesser(wick_threads_worth(plan->context, s->columns * depth, cycles), tasks);
}

void wick_quantized_schedule(wick_plan *plan) {
    wick_quantized_linear *s = (wick_quantized_linear *)plan->state;
    const wick_format *format = format_of(plan);
    plan->level = wick_ladder_level(format->kernels, plan->level);
    s->products = format->kernels[plan->level].table;
    s->readers = wick_readers_of(format, plan->level);
    s->panels = wick_pieces(s->columns, PANEL);
    s->record_pitch = wick_round_up(s->blocks * s->products->record_bytes, WICK_LINE_BYTES);
    s->record_pitch |= WICK_LINE_BYTES; /* odd, as SUMS_PITCH is */

    const ptrdiff_t tile = s->products->tile_rows;
    const bool stages = s->rows >= wick_lesser(tile, FEW_ROWS) && s->blocks > 0;
    s->band_rows = wick_round_up(wick_pieces(s->rows, wick_pieces(s->rows, BAND_ROWS)), tile);
    s->stage_blocks = stages ? wick_lesser(STAGE_BYTES / s->products->staged_bytes, s->blocks) : 0;
    plan->variant = stages ? "tiles" : "rows";
    lay_out_sink(plan, &s->sink);
    choose_threads(plan, s);

    const ptrdiff_t scratch =
        s->band_rows * SUMS_PITCH + stage_bytes(s) + s->stage_blocks * s->readers->packed_bytes;
    s->scratch_bytes = (size_t)wick_round_up(scratch, WICK_LINE_BYTES);
    s->scratch = wick_reserve(plan, (size_t)plan->threads, s->scratch_bytes);
    s->records = wick_reserve(plan, (size_t)s->rows, (size_t)s->record_pitch);
}

/* Packing */

typedef struct packing_job {
    const wick_tensor *weight;
    const wick_format_readers *readers;
    ptrdiff_t blocks;
    char *packed;
} packing_job;

static void pack_panels(const void *argument, size_t thread, size_t first, size_t end) {
    const packing_job *work = argument;
    const ptrdiff_t pitch = work->weight->strides[0];
    (void)thread;
    for (ptrdiff_t i = (ptrdiff_t)first; i < (ptrdiff_t)end; i++) {
        wick_panel_rows rows;
        list_rows(&rows, (const char *)work->weight->data + i * PANEL * pitch, pitch, PANEL);
        work->readers->pack(work->packed + i * work->blocks * work->readers->packed_bytes, &rows, 0,
                            work->blocks);
    }
}

size_t wick_quantized_packed_bytes(const wick_tensor *weight) {
    const wick_format *format = weight->format;
    const size_t rows = (size_t)weight->shape[0],
                 blocks = (size_t)(weight->shape[1] / format->block);
    return blocks * (rows / PANEL * (size_t)wick_readers_of(format, 0)->packed_bytes +
                     rows % PANEL * (size_t)format->block_bytes);
}

void wick_quantized_pack(const wick_context *context, const wick_tensor *weight, char *packed) {
    const packing_job work = {weight, wick_readers_of(weight->format, context->level),
                              weight->shape[1] / weight->format->block, packed};
    const ptrdiff_t panels = weight->shape[0] / PANEL;
    const ptrdiff_t row_bytes = work.blocks * weight->format->block_bytes;
    wick_share_work(context,
                    wick_threads_worth(context, wick_element_count(weight), 2 * READING_CYCLES),
                    (size_t)panels, pack_panels, &work);
    packed += panels * work.blocks * work.readers->packed_bytes;
    for (ptrdiff_t row = panels * PANEL; row < weight->shape[0]; row++, packed += row_bytes)
        memcpy(packed, (const char *)weight->data + row * weight->strides[0], (size_t)row_bytes);
}
