/* Laying out and packing a quantized weight. */
#include "panels.h"

#include <string.h>

#include "product/problem.h"

enum {
    PAGE_BYTES = 4096,
    STREAM_GAP = 5 * WICK_LINE_BYTES, /* keeps long streams in different cache sets */
    CYCLES_PER_64 = 8
};

/* A size that no machine could have stays at that limit, so that allocating it fails. */
static ptrdiff_t times(ptrdiff_t count, ptrdiff_t size) {
    const ptrdiff_t limit = PTRDIFF_MAX / 16;
    return count > 0 && size > limit / count ? limit : count * size;
}

wick_panels wick_lay_out_panels(const wick_tensor *weight, bool is_packed) {
    if (!is_packed)
        return (wick_panels){.row_pitch = weight->strides[0]};
    const wick_format *format = weight->format;
    const wick_format_readers *readers = wick_best_code(format->readers, 0)->table;
    const ptrdiff_t blocks = wick_stored_length(weight) / format->block;
    wick_panels p = {.packed_count = weight->shape[0] / WICK_PANEL_ROWS,
                     .stream_step = times(wick_stored_length(weight), WICK_STREAM_BYTES),
                     .scales_step = times(blocks, readers->scale_bytes),
                     .row_pitch = blocks * format->block_bytes};
    p.stream_pitch = times(p.packed_count, p.stream_step);
    p.stream_pitch += p.stream_pitch >= 4 * PAGE_BYTES ? STREAM_GAP : 0;
    p.scales = readers->streams * p.stream_pitch;
    p.rows = p.scales + times(p.packed_count, p.scales_step);
    p.bytes = (size_t)(p.rows + times(weight->shape[0] % WICK_PANEL_ROWS, p.row_pitch));
    return p;
}

typedef struct job {
    const wick_tensor *weight;
    const wick_format_readers *readers;
    wick_panels panels;
    char *packed;
} job;

static const char *row_of(const wick_tensor *weight, ptrdiff_t row) {
    return (const char *)weight->data + row * weight->strides[0];
}

static void pack_panels(const void *argument, size_t thread, size_t first, size_t end) {
    const job *work = argument;
    const wick_tensor *weight = work->weight;
    (void)thread;
    for (ptrdiff_t i = (ptrdiff_t)first; i < (ptrdiff_t)end; i++) {
        const wick_packed_panel panel = wick_packed_panel_at(&work->panels, work->packed, i);
        const char *rows[WICK_PANEL_ROWS];
        wick_list_rows(rows, row_of(weight, i * WICK_PANEL_ROWS), weight->strides[0],
                       WICK_PANEL_ROWS);
        work->readers->pack(&panel, rows, 0, wick_stored_length(weight) / weight->format->block);
    }
}

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    (void)plan;
    packing->bytes = wick_lay_out_panels(request->operands[WICK_WEIGHT_OPERAND], true).bytes;
    return WICK_OK;
}

static wick_status pack(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing) {
    const wick_context *context = plan->context;
    const wick_tensor *weight = request->operands[WICK_WEIGHT_OPERAND];
    char *packed = packing->memory;
    const wick_panels panels = wick_lay_out_panels(weight, true);
    const job work = {weight, wick_best_code(weight->format->readers, context->features)->table,
                      panels, packed};
    wick_share_work(
        context,
        wick_threads_worth(context, (double)wick_element_count(weight) * CYCLES_PER_64 / 64),
        (size_t)panels.packed_count, pack_panels, &work);
    char *to = packed + panels.rows;
    for (ptrdiff_t row = panels.packed_count * WICK_PANEL_ROWS; row < weight->shape[0]; row++) {
        memcpy(to, row_of(weight, row), (size_t)panels.row_pitch);
        to += panels.row_pitch;
    }
    return WICK_OK;
}

const wick_packer wick_quantized_packer = {WICK_WEIGHT_OPERAND, lay_out, pack, NULL};
