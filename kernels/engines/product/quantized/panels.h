/* Where a quantized weight's panels are, packed or not. */
#ifndef WICK_ENGINES_PRODUCT_QUANTIZED_PANELS_H
#define WICK_ENGINES_PRODUCT_QUANTIZED_PANELS_H

#include "engine.h"
#include "quantized.h"

enum {
    /* What each stream of a packed panel takes for an element of a row. */
    WICK_STREAM_BYTES = WICK_LINE_BYTES / WICK_UNIT
};

/* A packed weight holds the streams of its whole panels, then their scales, and then any rows that
 * are left, as they were. One that is not packed is all such rows. Everything is in bytes. */
typedef struct wick_panels {
    ptrdiff_t packed_count;             /* of panels */
    ptrdiff_t stream_pitch, scales;     /* the second is an offset */
    ptrdiff_t stream_step, scales_step; /* from one panel to the next */
    ptrdiff_t rows, row_pitch;          /* the first is an offset */
    size_t bytes;                       /* if it is packed */
} wick_panels;

wick_panels wick_lay_out_panels(const wick_tensor *weight, bool is_packed);

static inline wick_packed_panel wick_packed_panel_at(const wick_panels *panels, char *data,
                                                     ptrdiff_t index) {
    return (wick_packed_panel){data + index * panels->stream_step,
                               data + panels->scales + index * panels->scales_step,
                               panels->stream_pitch};
}

/* One panel, in either form. */
typedef struct wick_panel {
    _Alignas(WICK_LINE_BYTES) const char *rows[WICK_PANEL_ROWS];
    wick_packed_panel packed; /* if it has no codes, the blocks are in `rows` */
} wick_panel;

/* Some of its blocks in the packed form: where they lie, or else as it packs them into `spare`. */
static inline wick_packed_panel wick_packed_blocks(const wick_format_readers *readers,
                                                   const wick_panel *panel, ptrdiff_t block,
                                                   ptrdiff_t first, ptrdiff_t count, char *spare) {
    const wick_packed_panel all = panel->packed;
    if (all.codes)
        return (wick_packed_panel){all.codes + first * block * WICK_STREAM_BYTES,
                                   all.scales + first * readers->scale_bytes, all.stream_pitch};
    const ptrdiff_t pitch = count * block * WICK_STREAM_BYTES;
    const wick_packed_panel part = {spare, spare + readers->streams * pitch, pitch};
    readers->pack(&part, panel->rows, first, count);
    return part;
}

/* Lists a panel's rows. If there are too few, the last is repeated. */
static inline void wick_list_rows(const char **rows, const char *first, ptrdiff_t pitch,
                                  ptrdiff_t count) {
    for (ptrdiff_t row = 0; row < WICK_PANEL_ROWS; row++)
        rows[row] = first + (row < count ? row : count - 1) * pitch;
}

extern const wick_packer wick_quantized_packer;

#endif
