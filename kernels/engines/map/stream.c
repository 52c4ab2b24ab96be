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
                      const ptrdiff_t *sizes) {
    tile->stream = is_aligned(tile, inputs, count);
    if (tile->stream || (ptrdiff_t)tile->columns * sizes[inputs] < PEELED_ROW_BYTES) {
        kernel(tile);
        return;
    }
    wick_tile part = *tile;
    part.rows = 1;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)tile->rows; row++) {
        for (int i = 0; i < count; i++)
            part.operands[i].data = (char *)tile->operands[i].data + row * tile->operands[i].pitch;
        part.columns = (size_t)wick_until_line(part.operands[inputs].data, sizes[inputs]);
        part.stream = false;
        kernel(&part);
        for (int i = 0; i < count; i++)
            part.operands[i].data = (char *)part.operands[i].data +
                                    part.columns * part.operands[i].step * (size_t)sizes[i];
        part.columns = tile->columns - part.columns;
        part.stream = is_aligned(&part, inputs, count);
        kernel(&part);
    }
}
