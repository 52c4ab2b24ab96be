/* Quantized products on the CPU: the loops around the kernels, for each route. */
#include <string.h>

#include "path.h"

enum {
    PANEL = WICK_PANEL_ROWS,
    SUMS_BYTES = PANEL * sizeof(float) /* of a row, for one panel */
};

static const char *weight_of(const wick_quantized_job *job) {
    /* An empty weight is never read, but its pointer may be null, to which nothing may be added. */
    const wick_quantized *s = job->state;
    return s->blocks ? job->run->data[s->product.operands[WICK_W]] : job->run->workspace;
}

static void find_panel(const wick_quantized_job *job, ptrdiff_t index, wick_panel *found) {
    const wick_panels *weight = &job->state->weight;
    const ptrdiff_t first_row = (index - weight->packed_count) * PANEL;
    found->packed = first_row < 0 ? wick_packed_panel_at(weight, (char *)weight_of(job), index)
                                  : (wick_packed_panel){0};
    if (!found->packed.codes)
        wick_list_rows(found->rows, weight_of(job) + weight->rows + first_row * weight->row_pitch,
                       weight->row_pitch, job->state->columns - index * PANEL);
}

static void multiply_each_row(const wick_quantized_job *job, const wick_band *band,
                              const wick_panel *w, char *sums, ptrdiff_t pitch) {
    const wick_quantized *s = job->state;
    for (ptrdiff_t row = 0; row < band->rows; row++) {
        float *own = (float *)(sums + row * pitch);
        const char *rounded = wick_rounded_row(job, band->row + row);
        if (w->packed.codes)
            s->dots->multiply_packed(own, rounded, &w->packed, s->blocks);
        else
            s->dots->multiply_blocks(own, rounded, w->rows, s->blocks);
    }
}

/* Has `calls` passes over a task's panels prefetch the next task's between them: four of their
 * streams, or the four quarters of their rows. Staging alone would wait for memory. */
static void aim_ahead(const wick_quantized *s, const wick_panel *w, ptrdiff_t calls,
                      wick_staged_product *product) {
    const size_t panels = (size_t)s->schedule.task_panels;
    const size_t quarter = panels * PANEL / 4 * (size_t)s->weight.row_pitch;
    const size_t length = w->packed.codes ? panels * (size_t)s->weight.stream_step : quarter;
    product->ahead =
        w->packed.codes ? (uintptr_t)w->packed.codes + length : (uintptr_t)w->rows[0] + 4 * quarter;
    product->ahead_pitch = w->packed.codes ? (size_t)s->weight.stream_pitch : quarter;
    product->ahead_step = length / (size_t)(s->blocks * s->block / WICK_UNIT * calls) + 1;
}

/* Stages some blocks of a task's panels. The last of `count` stands in for any that are missing. A
 * panel that is not packed is packed first, just past the stage. */
static void stage_panels(const wick_quantized *s, const wick_panel *w, ptrdiff_t count,
                         ptrdiff_t first, ptrdiff_t blocks, char *stage) {
    const ptrdiff_t bytes = s->microkernel->staged_bytes, panels = s->schedule.task_panels;
    for (ptrdiff_t i = 0; i < panels; i++) {
        const wick_packed_panel part =
            wick_packed_blocks(s->readers, w + wick_lesser(i, count - 1), s->block, first, blocks,
                               stage + blocks * panels * bytes);
        s->microkernel->stage(stage + i * bytes, &part, blocks);
    }
}

/* Adds to the sums. */
static void multiply_staged(const wick_quantized_job *job, const wick_band *band,
                            const wick_panel *w, ptrdiff_t count, char *sums, char *stage) {
    const wick_quantized *s = job->state;
    const wick_format_microkernel *kernel = s->microkernel;
    const ptrdiff_t edge = band->rows % kernel->mr;
    wick_staged_product product = {.stage = stage};
    aim_ahead(s, w, band->rows / kernel->mr + wick_pieces(edge, kernel->edge_rows), &product);
    for (ptrdiff_t first = 0; first < s->blocks; first += product.blocks) {
        product.blocks = wick_lesser(s->schedule.stage_blocks, s->blocks - first);
        stage_panels(s, w, count, first, product.blocks, stage);
        for (ptrdiff_t row = 0, left; (left = band->rows - row) > 0;) {
            product.sums = sums + row * s->sums_pitch;
            product.rounded = wick_rounded_row(job, band->row + row) + first * kernel->a.bytes;
            product.sums_pitch = left > 1 ? s->sums_pitch : 0;
            product.rounded_pitch = left > 1 ? s->rounded_pitch : 0;
            (left > edge ? kernel->multiply : kernel->multiply_edge)(&product);
            row += left > edge ? kernel->mr : kernel->edge_rows;
        }
    }
}

/* Some tasks of one band, whose sums go to the output together. */
static void multiply_band(const wick_quantized_job *job, const wick_band *band, ptrdiff_t first,
                          ptrdiff_t tasks, char *sums) {
    const wick_quantized *s = job->state;
    const ptrdiff_t each = s->schedule.task_panels, column = first * each * PANEL;
    const ptrdiff_t columns = wick_lesser(tasks * each * PANEL, s->columns - column);
    const ptrdiff_t count = wick_pieces(columns, PANEL);
    const bool is_staged = s->schedule.route == WICK_ROUTE_STAGED;
    const bool has_rounded = band->whole_rows < band->rows;
    char *stage = sums + s->schedule.band_rows * s->sums_pitch;
    wick_panel panels[WICK_OUTPUT_PANELS];
    for (ptrdiff_t i = 0; i < count; i++)
        find_panel(job, first * each + i, &panels[i]);
    for (ptrdiff_t row = 0; row < band->rows && (is_staged || !has_rounded); row++)
        memset(sums + row * s->sums_pitch, 0, (size_t)(tasks * each * SUMS_BYTES));
    for (ptrdiff_t i = 0; i < count && has_rounded; i += each) {
        char *own = sums + i * SUMS_BYTES;
        if (is_staged)
            multiply_staged(job, band, &panels[i], count - i, own, stage);
        else
            multiply_each_row(job, band, &panels[i], own, s->sums_pitch);
        wick_add_outliers(s, band, &panels[i], wick_lesser(each, count - i), own, s->sums_pitch);
    }
    wick_add_whole_rows(job, band, panels, count, sums, s->sums_pitch);
    wick_output_write(&s->output, job->plan, job->run,
                      (wick_block){0, band->row, column, band->rows, columns}, sums, s->sums_pitch);
}

static void multiply_bands(const void *argument, size_t thread, size_t start, size_t end) {
    const wick_quantized_job *job = argument;
    const wick_quantized *s = job->state;
    const ptrdiff_t across = s->schedule.column_tasks;
    const ptrdiff_t most = WICK_OUTPUT_PANELS / s->schedule.task_panels;
    char *sums = job->run->workspace + s->scratch_at + thread * s->scratch_bytes;
    for (ptrdiff_t task = (ptrdiff_t)start, count; task < (ptrdiff_t)end; task += count) {
        count = wick_lesser((ptrdiff_t)end - task, wick_lesser(across - task % across, most));
        multiply_band(job, &wick_bands(job)[task / across], task % across, count, sums);
    }
}

/* Panel i takes row i of each sixteenth of the weight, so that each lane reads a stream of its own.
 */
static void multiply_spread(const void *argument, size_t thread, size_t start, size_t end) {
    const wick_quantized_job *job = argument;
    const wick_quantized *s = job->state;
    const ptrdiff_t apart = s->schedule.column_tasks, pitch = s->weight.row_pitch;
    const wick_band *band = wick_bands(job);
    wick_panel w = {0};
    (void)thread;
    for (ptrdiff_t i = (ptrdiff_t)start; i < (ptrdiff_t)end; i++) {
        const ptrdiff_t count = wick_pieces(s->columns - i, apart);
        float sums[WICK_FEW_ROWS][PANEL];
        wick_list_rows(w.rows, weight_of(job) + i * pitch, apart * pitch, count);
        multiply_each_row(job, band, &w, (char *)sums, sizeof *sums);
        wick_add_outliers(s, band, &w, 1, (char *)sums, sizeof *sums);
        wick_add_whole_rows(job, band, &w, 1, (char *)sums, sizeof *sums);
        for (ptrdiff_t row = 0; row < band->rows; row++) {
            float *to = (float *)(job->run->workspace + s->scratch_at + row * s->sums_pitch);
            for (ptrdiff_t lane = 0; lane < count; lane++)
                to[i + lane * apart] = sums[row][lane];
        }
    }
}

void wick_multiply_quantized(const wick_quantized_job *job) {
    const wick_quantized *s = job->state;
    const bool is_spread = s->schedule.route == WICK_ROUTE_SPREAD;
    const ptrdiff_t tasks = wick_pieces(s->rows, s->schedule.band_rows) * s->schedule.column_tasks;
    wick_share_work(job->plan->context, job->plan->threads, (size_t)tasks,
                    is_spread ? multiply_spread : multiply_bands, job);
    if (is_spread)
        wick_output_write(&s->output, job->plan, job->run,
                          (wick_block){0, 0, 0, s->rows, s->columns},
                          job->run->workspace + s->scratch_at, s->sums_pitch);
}
