/* Quantized products on the CPU: the loops around the kernels, for each route. */
#include <string.h>

#include "linear.h"

enum {
    PANEL = WICK_PANEL_ROWS
};

/* Some rows of x, and a thread's scratch memory. */
typedef struct band {
    const char *records;
    ptrdiff_t rows;
    char *stage;
    wick_packed_panel packed;
} band;

static void find_panel(const wick_quantized_job *job, ptrdiff_t index, wick_panel *found) {
    const wick_panels *weight = &job->state->weight;
    /* An empty weight is never read, but its pointer may be null, to which nothing may be added. */
    char *data = job->state->blocks ? job->run->data[WICK_LINEAR_WEIGHT] : job->run->workspace;
    const ptrdiff_t first_row = (index - weight->packed_count) * PANEL;
    found->packed =
        first_row < 0 ? wick_packed_panel_at(weight, data, index) : (wick_packed_panel){0};
    if (!found->packed.codes)
        wick_list_rows(found->rows, data + weight->rows + first_row * weight->row_pitch,
                       weight->row_pitch, job->state->columns - index * PANEL);
}

static void multiply_each_row(const wick_quantized_job *job, const band *x, const wick_panel *w,
                              char *sums) {
    const wick_quantized_linear *s = job->state;
    for (ptrdiff_t row = 0; row < x->rows; row++) {
        float *own = (float *)(sums + row * s->sums_pitch);
        const char *records = x->records + row * s->record_pitch;
        if (w->packed.codes)
            s->products->multiply_packed(own, records, &w->packed, s->blocks);
        else
            s->products->multiply_blocks(own, records, w->rows, s->blocks);
    }
}

/* Has `calls` passes over a panel prefetch the next between them: four of its streams, or the four
 * quarters of its rows. Staging alone would wait for memory. */
static void aim_ahead(const wick_quantized_job *job, const wick_panel *w, ptrdiff_t calls,
                      wick_staged_product *product) {
    const wick_panels *weight = &job->state->weight;
    const ptrdiff_t units = job->plan->operands[WICK_LINEAR_WEIGHT].shape[1] / 32;
    const size_t quarter = PANEL / 4 * (size_t)weight->row_pitch;
    const size_t length = w->packed.codes ? (size_t)weight->stream_step : quarter;
    product->ahead =
        w->packed.codes ? (uintptr_t)w->packed.codes + length : (uintptr_t)w->rows[0] + 4 * quarter;
    product->ahead_pitch = w->packed.codes ? (size_t)weight->stream_pitch : quarter;
    product->ahead_step = length / (size_t)(units * calls) + 1;
}

static void stage(const wick_quantized_job *job, const band *x, const wick_panel *w,
                  ptrdiff_t first, ptrdiff_t blocks) {
    const wick_quantized_linear *s = job->state;
    const ptrdiff_t block = job->plan->operands[WICK_LINEAR_WEIGHT].format->block;
    wick_packed_panel part = w->packed;
    if (part.codes) {
        part.codes += first * block * WICK_STREAM_BYTES;
        part.scales += first * s->readers->scale_bytes;
    } else {
        part = x->packed;
        s->readers->pack(&part, w->rows, first, blocks);
    }
    s->products->stage(x->stage, &part, blocks);
}

static void clear_sums(const wick_quantized_linear *s, const band *x, char *sums) {
    for (ptrdiff_t row = 0; row < x->rows; row++)
        memset(sums + row * s->sums_pitch, 0, PANEL * sizeof(float));
}

static void multiply_tiles(const wick_quantized_job *job, const band *x, const wick_panel *w,
                           char *sums) {
    const wick_quantized_linear *s = job->state;
    const ptrdiff_t tile = s->products->tile_rows, whole = x->rows - x->rows % tile;
    wick_staged_product product = {
        .stage = x->stage, .sums_pitch = s->sums_pitch, .record_pitch = s->record_pitch};
    aim_ahead(job, w, whole / tile + x->rows - whole, &product);
    clear_sums(s, x, sums);
    for (ptrdiff_t first = 0; first < s->blocks; first += product.blocks) {
        product.blocks = wick_lesser(s->stage_blocks, s->blocks - first);
        stage(job, x, w, first, product.blocks);
        for (ptrdiff_t row = 0; row < x->rows; row += row < whole ? tile : 1) {
            product.sums = sums + row * s->sums_pitch;
            product.records = x->records + row * s->record_pitch + first * s->records->bytes;
            (row < whole ? s->products->multiply_tile : s->products->multiply_row)(&product);
        }
    }
}

static void multiply_strips(const void *argument, size_t thread, size_t start, size_t end) {
    const wick_quantized_job *job = argument;
    const wick_quantized_linear *s = job->state;
    const ptrdiff_t block = job->plan->operands[WICK_LINEAR_WEIGHT].format->block;
    char *sums = job->run->workspace + s->scratch_at + thread * s->scratch_bytes;
    band x = {.stage = sums + s->band_rows * s->sums_pitch};
    x.packed.codes = x.stage + s->stage_blocks * s->products->staged_bytes;
    x.packed.stream_pitch = s->stage_blocks * block * WICK_STREAM_BYTES;
    x.packed.scales = x.packed.codes + s->readers->streams * x.packed.stream_pitch;
    for (ptrdiff_t task = (ptrdiff_t)start, count; task < (ptrdiff_t)end; task += count) {
        const wick_unrounded *left = &wick_unrounded_bands(job)[task / s->panels];
        const ptrdiff_t row = left->row, first = task % s->panels;
        wick_panel panels[WICK_STRIP_PANELS];
        count =
            wick_lesser((ptrdiff_t)end - task, wick_lesser(s->panels - first, WICK_STRIP_PANELS));
        x.rows = left->rows;
        x.records = job->run->workspace + s->records_at + row * s->record_pitch;
        for (ptrdiff_t i = 0; i < count; i++) {
            char *own = sums + i * PANEL * (ptrdiff_t)sizeof(float);
            find_panel(job, first + i, &panels[i]);
            if (left->whole_rows == left->rows)
                clear_sums(s, &x, own);
            else
                (s->route == WICK_ROUTE_TILES ? multiply_tiles
                                              : multiply_each_row)(job, &x, &panels[i], own);
            if (left->first < left->end)
                wick_add_outliers(s, left, &panels[i], own, s->sums_pitch);
        }
        if (left->whole_rows > 0)
            wick_add_whole_rows(job, left, panels, count, sums, s->sums_pitch);
        const ptrdiff_t columns = wick_lesser(count * PANEL, s->columns - first * PANEL);
        wick_output_write(&s->output, job->plan, job->run,
                          (wick_block){0, row, first * PANEL, x.rows, columns}, sums,
                          s->sums_pitch);
    }
}

/* Panel i takes row i of each sixteenth of the weight, so that each lane reads a stream of its own.
 */
static void multiply_spread(const void *argument, size_t thread, size_t start, size_t end) {
    const wick_quantized_job *job = argument;
    const wick_quantized_linear *s = job->state;
    const char *data = job->run->data[WICK_LINEAR_WEIGHT];
    const wick_unrounded *left = wick_unrounded_bands(job);
    char *workspace = job->run->workspace;
    wick_panel w = {0};
    (void)thread;
    for (ptrdiff_t i = (ptrdiff_t)start; i < (ptrdiff_t)end; i++) {
        const ptrdiff_t count = wick_pieces(s->columns - i, s->panels);
        float sums[WICK_FEW_ROWS][PANEL];
        wick_list_rows(w.rows, data + i * s->weight.row_pitch, s->panels * s->weight.row_pitch,
                       count);
        for (ptrdiff_t row = 0; row < s->rows; row++)
            s->products->multiply_blocks(
                sums[row], workspace + s->records_at + row * s->record_pitch, w.rows, s->blocks);
        if (left->first < left->end)
            wick_add_outliers(s, left, &w, (char *)sums, sizeof *sums);
        if (left->whole_rows > 0)
            wick_add_whole_rows(job, left, &w, 1, (char *)sums, sizeof *sums);
        for (ptrdiff_t row = 0; row < s->rows; row++) {
            float *to = (float *)(workspace + s->scratch_at + row * s->sums_pitch);
            for (ptrdiff_t lane = 0; lane < count; lane++)
                to[i + lane * s->panels] = sums[row][lane];
        }
    }
}

void wick_multiply_quantized(const wick_quantized_job *job) {
    const wick_quantized_linear *s = job->state;
    const bool is_spread = s->route == WICK_ROUTE_SPREAD;
    wick_share_work(job->plan->context, job->plan->threads,
                    (size_t)(wick_pieces(s->rows, s->band_rows) * s->panels),
                    is_spread ? multiply_spread : multiply_strips, job);
    if (is_spread)
        wick_output_write(&s->output, job->plan, job->run,
                          (wick_block){0, 0, 0, s->rows, s->columns},
                          job->run->workspace + s->scratch_at, s->sums_pitch);
}
