/* Arranging a product's weights in panels, for a call or for wick_pack. */
#include <string.h>

#include "slider.h"

enum {
    PHASED_CHANNELS = 8 /* so few that their weights stay in the cache from phase to phase */
};

static size_t halves_bytes(const wick_product *product, const wick_arrangement *weights) {
    return (size_t)wick_round_up(wick_product_depth(product) * weights->width * 2, WICK_LINE_BYTES);
}

/* Room for a panel of halves, and for a panel to spread over lanes; and later, for the points that
 * a task makes. */
size_t wick_spare_bytes(const wick_product *product, const wick_arrangement *weights,
                        ptrdiff_t size) {
    const ptrdiff_t halves = (ptrdiff_t)halves_bytes(product, weights);
    const ptrdiff_t points = weights->is_transformed ? 0 : wick_points_of(weights->side);
    if (weights->is_narrow)
        return (size_t)(halves + halves * size / 2);
    return (size_t)wick_greater(halves, points * weights->point_bytes);
}

/* Copies the taps of one phase after another. `copy` has its axes of channels and columns. */
static void copy_phases(const wick_arranging *a, wick_strided_copy copy, char *to,
                        const char *from) {
    const wick_product *product = &a->slider->product;
    const ptrdiff_t size = wick_dtype_bytes[a->dtype];
    ptrdiff_t first_taps[WICK_MAX_WINDOWS] = {0}, periods[WICK_MAX_WINDOWS];
    for (int i = 0; i < product->window_count; i++)
        periods[i] =
            wick_lesser(wick_period(&product->windows[i]), product->windows[i].taps.extent);
    do {
        ptrdiff_t pitch = product->channels.extent * a->slider->weights.width, offset = 0;
        for (int i = product->window_count; i-- > 0;) {
            const wick_loop *taps = &product->windows[i].taps;
            const ptrdiff_t count = wick_pieces(taps->extent - first_taps[i], periods[i]);
            copy.axes[i] = (wick_copy_axis){count, pitch, periods[i] * taps->strides[WICK_W]};
            offset += first_taps[i] * taps->strides[WICK_W];
            pitch *= count;
        }
        wick_copy_axes(a->context->movers, to, from + offset * size, size, copy);
        to += pitch * size;
    } while (wick_count_on(first_taps, periods, product->window_count));
}

static void copy_panel(const wick_arranging *a, char *to, const char *from, ptrdiff_t columns) {
    const wick_product *product = &a->slider->product;
    const ptrdiff_t width = a->slider->weights.width, size = wick_dtype_bytes[a->dtype];
    const ptrdiff_t channels = product->channels.extent, stride = product->channels.strides[WICK_W];
    const ptrdiff_t at_once = wick_count_phases(product) > 1 ? PHASED_CHANNELS : channels;
    wick_strided_copy copy = {.rank = product->window_count + 2};
    copy.axes[product->window_count + 1] =
        (wick_copy_axis){columns, 1, product->columns.strides[WICK_W]};
    for (ptrdiff_t c = 0; c < channels; c += at_once) {
        copy.axes[product->window_count] =
            (wick_copy_axis){wick_lesser(at_once, channels - c), width, stride};
        copy_phases(a, copy, to + c * width * size, from + c * stride * size);
    }
}

void wick_transform_weights(const wick_slider *slider, char *to, const char *plain,
                            ptrdiff_t channels) {
    const wick_arrangement *weights = &slider->weights;
    const ptrdiff_t tap_bytes =
        slider->product.channels.extent * weights->width * slider->kernels->size;
    slider->kernels->windows->winograd[weights->side / 4].weights(&(wick_transform){
        .to = {to, (weights->side + 2) * weights->point_bytes, weights->point_bytes, 0},
        .from = {(char *)plain, 3 * tap_bytes, tap_bytes, 0},
        .tiles = 1,
        .vectors = channels * weights->width / slider->kernels->lanes});
}

static void arrange_panel(const wick_arranging *a, ptrdiff_t batch, ptrdiff_t panel, char *to,
                          char *spare) {
    const wick_slider *slider = a->slider;
    const wick_product *product = &slider->product;
    const ptrdiff_t width = slider->weights.width, size = wick_dtype_bytes[a->dtype];
    const ptrdiff_t columns = wick_lesser(width, product->columns.extent - panel * width);
    const ptrdiff_t elements = wick_product_depth(product) * width;
    const ptrdiff_t offset = wick_batch_offset(product, WICK_W, batch) +
                             panel * width * product->columns.strides[WICK_W];
    char *plain = to + slider->weights.plain_at;
    char *raw = a->dtype == slider->kernels->dtype ? plain : spare;
    if (columns < width)
        memset(raw, 0, (size_t)(elements * size));
    copy_panel(a, raw, a->w + offset * size, columns);
    if (raw != plain)
        wick_widen_all(slider->kernels, plain, raw, a->dtype, elements);
    if (slider->weights.peaks_at)
        slider->kernels->windows->find_peaks((float *)(void *)(to + slider->weights.peaks_at),
                                             (const float *)(void *)plain,
                                             wick_product_depth(product));
    if (slider->weights.is_transformed)
        wick_transform_weights(slider, to, plain, product->channels.extent);
}

static void arrange_panels(const void *argument, size_t thread, size_t first, size_t end) {
    const wick_arranging *a = argument;
    for (ptrdiff_t i = (ptrdiff_t)first; i < (ptrdiff_t)end; i++)
        arrange_panel(a, a->pass.batch + i / a->pass.panels, a->pass.panel + i % a->pass.panels,
                      a->to + i * a->slider->weights.panel_bytes,
                      a->spare + thread * a->spare_pitch);
}

void wick_arrange_pass(const wick_arranging *arranging, int threads) {
    const ptrdiff_t panels = arranging->pass.batches * arranging->pass.panels;
    const ptrdiff_t cycles = panels * arranging->slider->weights.panel_bytes / 4;
    threads = (int)wick_lesser(
        threads, wick_lesser(wick_threads_worth(arranging->context, (double)cycles), panels));
    wick_share_work(arranging->context, threads, (size_t)panels, arrange_panels, arranging);
    const wick_arrangement *weights = &arranging->slider->weights;
    for (ptrdiff_t i = 0; weights->peaks_at && i < panels; i += arranging->pass.panels)
        wick_merge_peaks(arranging->slider, arranging->to + i * weights->panel_bytes,
                         arranging->pass.panels);
}
