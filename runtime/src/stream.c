/* Streaming needs rows that start on a cache line, so a long row that doesn't is split at one. */
#include "stream.h"

enum {
    PEELED_ROW_BYTES = 1024 /* a shorter row isn't worth splitting */
};

static bool is_aligned(const wick_tile *tile, int inputs, int count) {
    uintptr_t bits = 0;
    for (int i = inputs; i < count; i++)
        bits |= (uintptr_t)tile->operands[i].data |
                (tile->rows > 1 ? (uintptr_t)tile->operands[i].pitch : 0);
    return bits % WICK_LINE_BYTES == 0;
}

void wick_stream_tile(wick_map_kernel *kernel, wick_tile *tile, int inputs, int count,
                      const uint8_t *sizes) {
    tile->stream = is_aligned(tile, inputs, count);
    if (tile->stream || tile->columns * sizes[inputs] < PEELED_ROW_BYTES) {
        kernel(tile);
        return;
    }
    wick_tile span = *tile;
    span.rows = 1;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)tile->rows; row++) {
        for (int i = 0; i < count; i++)
            span.operands[i].data = (char *)tile->operands[i].data + row * tile->operands[i].pitch;
        span.columns = (size_t)wick_until_line(span.operands[inputs].data, sizes[inputs]);
        span.stream = false;
        kernel(&span);
        for (int i = 0; i < count; i++)
            span.operands[i].data =
                (char *)span.operands[i].data + span.columns * span.operands[i].step * sizes[i];
        span.columns = tile->columns - span.columns;
        span.stream = is_aligned(&span, inputs, count);
        kernel(&span);
    }
}
