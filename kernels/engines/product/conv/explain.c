/* A slider's plan, in words. */
#include "slider.h"

void wick_slider_explain(const wick_slider *slider, wick_text *text) {
    static const char *const paths[] = {
        [WICK_SLIDER_DIRECT] = "register tiles of rows by columns",
        [WICK_SLIDER_ACROSS] = "a group in each lane, as a group has few columns",
        [WICK_SLIDER_ALONG] = "a row in each lane, as there are few columns",
        [WICK_SLIDER_WINOGRAD] = "register tiles between Winograd's transforms"};
    const wick_product *product = &slider->product;
    wick_append(text, "  %s\n", paths[slider->path]);
    wick_append(text, "loops:   batches %td, rows %td, columns %td, depth %td, phases %td\n",
                (ptrdiff_t)wick_product_batches(product), (ptrdiff_t)wick_product_rows(product),
                (ptrdiff_t)product->columns.extent, (ptrdiff_t)wick_product_depth(product),
                slider->phases);
    wick_append(text, "tasks:   %td columns of ", slider->task_columns);
    if (slider->weights.side)
        wick_append(text, "%td tiles of side %d\n", slider->task_tiles, slider->weights.side);
    for (int i = 0; !slider->weights.side && i < product->window_count; i++)
        wick_append(text, "%td%s", slider->box[i],
                    i + 1 < product->window_count ? " x " : " rows\n");
    if (slider->weights.side && !slider->weights.is_transformed)
        wick_append(text, "weights: transformed by each task, %td channels at a time\n",
                    slider->weights.point_rows);
    wick_append(text, "input:   %s\noutput:  %s\n",
                slider->in_place ? "read in place" : "copied to a slab, with its padding",
                slider->in_output ? "written in place" : "finished a block at a time");
}
