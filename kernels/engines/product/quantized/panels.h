/* Where a quantized weight's panels are, packed or not. */
#ifndef WICK_ENGINES_PRODUCT_QUANTIZED_PANELS_H
#define WICK_ENGINES_PRODUCT_QUANTIZED_PANELS_H

#include "engine.h"
#include "quantized.h"

enum {
    WICK_STREAM_BYTES = 2 /* that each stream of a packed panel takes for an element of a row */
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

/* Lists a panel's rows. If there are too few, the last is repeated. */
static inline void wick_list_rows(const char **rows, const char *first, ptrdiff_t pitch,
                                  ptrdiff_t count) {
    for (ptrdiff_t row = 0; row < WICK_PANEL_ROWS; row++)
        rows[row] = first + (row < count ? row : count - 1) * pitch;
}

void wick_pack_quantized(const wick_context *context, const wick_tensor *weight, char *packed);

#endif
