/* Packing a convolution's weights in panels, for a call or for wick_pack, and finding them there.
 */
#include <limits.h>
#include <string.h>

#include "task.h"

enum {
    GATHERED_BYTES = 24 << 10, /* so that they stay in the first cache until they are packed */
    GATHERED_UNIT = 16         /* channels: whole words, and whole blocks to transpose */
};

static ptrdiff_t count_taps(const wick_conv *conv) {
    return wick_product_depth(&conv->product) / conv->product.channels.extent;
}

void wick_lay_out_weights(wick_conv *conv, const wick_microkernel *packer, wick_dtype dtype,
                          int side, bool has_peaks) {
    const ptrdiff_t channels = conv->product.channels.extent, taps = count_taps(conv);
    wick_conv_weights *w = &conv->weights;
    *w = (wick_conv_weights){packer, dtype, .side = side};
    w->pitch = conv->width * packer->kr * wick_dtype_bytes[dtype];
    w->tap_bytes = wick_steps(packer, channels) * w->pitch;
    w->panels = wick_pieces(conv->product.columns.extent, conv->width);
    w->plain_at = side ? wick_points_of(side) * wick_point_bytes(conv, channels, conv->width) : 0;
    w->exponent_at = w->plain_at + taps * w->tap_bytes;
    w->panel_bytes = w->exponent_at + (packer->careful ? WICK_LINE_BYTES : 0);
    if (has_peaks) {
        w->peaks_at = w->panel_bytes;
        w->panel_bytes += wick_round_up(taps * channels * conv->size, WICK_LINE_BYTES);
    }
}

/* From some taps of a panel to a row of the kernels' dtype for each channel. */
static void widen_taps(const wick_conv *conv, const wick_movers *movers,
                       const wick_microkernel *kernels, char *to, const char *from,
                       ptrdiff_t taps) {
    const wick_conv_weights *w = &conv->weights;
    const ptrdiff_t kr = w->packer->kr, size = wick_dtype_bytes[w->dtype];
    const ptrdiff_t channels = conv->product.channels.extent, pitch = conv->width * kernels->size;
    if (kr == 1)
        wick_widen_all(kernels, to, from, w->dtype, taps * channels * conv->width);
    for (ptrdiff_t tap = 0; kr > 1 && tap < taps; tap++)
        for (ptrdiff_t k = 0; k < kr; k++)
            wick_grid_widen(
                movers, kernels, to + (tap * channels + k) * pitch, kr * pitch,
                (wick_grid){(char *)from + tap * w->tap_bytes + k * size, w->pitch, kr * size},
                w->dtype, wick_pieces(channels - k, kr), conv->width);
}

/* Packing */

static ptrdiff_t channels_at_once(const wick_conv *conv) {
    const ptrdiff_t fitting = GATHERED_BYTES / (count_taps(conv) * conv->width * conv->size);
    const ptrdiff_t unit = fitting > 0 ? GATHERED_UNIT : conv->weights.packer->kr;
    return wick_lesser(wick_round_up(fitting + 1, unit), conv->product.channels.extent);
}

/* Room to gather some channels; or for all in f32, if Winograd's transform needs them so. */
size_t wick_spare_bytes(const wick_conv *conv) {
    const bool widens = conv->weights.peaks_at && conv->weights.dtype != WICK_F32;
    const ptrdiff_t channels = widens ? conv->product.channels.extent : channels_at_once(conv);
    return (size_t)(channels * count_taps(conv) * conv->width * conv->size);
}

/* Copies some channels to a row of `width` for each channel and tap. That is the order in which a
 * filter usually has them, so it takes one transposition. */
static void gather(const wick_pass *pass, char *to, const char *from, ptrdiff_t channels,
                   ptrdiff_t columns) {
    const wick_product *product = &pass->conv->product;
    const ptrdiff_t size = wick_dtype_bytes[product->dtypes[WICK_W]];
    ptrdiff_t pitch = pass->conv->width * size;
    wick_axes axes;
    wick_begin_axes(&axes, 2);
    wick_add_copy_axis(&axes, columns, size, product->columns.strides[WICK_W] * size);
    for (int i = product->window_count; i-- > 0; pitch *= product->windows[i].taps.extent)
        wick_add_copy_axis(&axes, product->windows[i].taps.extent, pitch,
                           product->windows[i].taps.strides[WICK_W] * size);
    wick_add_copy_axis(&axes, channels, pitch, product->channels.strides[WICK_W] * size);
    if (columns < pass->conv->width)
        memset(to, 0, (size_t)(channels * pitch));
    wick_copy_axes(pass->context->movers, to, from, size, &axes, NULL);
}

/* Packs those rows tap by tap, with the taps of each phase together. */
static void pack_taps(const wick_pass *pass, char *to, char *from, ptrdiff_t channels) {
    const wick_conv *conv = pass->conv;
    const wick_conv_weights *w = &conv->weights;
    const wick_window *windows = conv->product.windows;
    const wick_dtype given = conv->product.dtypes[WICK_W];
    const ptrdiff_t size = wick_dtype_bytes[given], row = conv->width * size;
    const ptrdiff_t pitch = count_taps(conv) * row;
    ptrdiff_t firsts[WICK_MAX_WINDOWS] = {0}, periods[WICK_MAX_WINDOWS];
    ptrdiff_t at[WICK_MAX_WINDOWS] = {0}, counts[WICK_MAX_WINDOWS];
    for (int i = 0; i <= conv->last; i++)
        periods[i] = wick_lesser(wick_period(&windows[i]), windows[i].taps.extent);
    do {
        for (int i = 0; i <= conv->last; i++)
            counts[i] = wick_pieces(windows[i].taps.extent - firsts[i], periods[i]);
        do {
            ptrdiff_t tap = 0;
            for (int i = 0; i <= conv->last; i++)
                tap = tap * windows[i].taps.extent + firsts[i] + at[i] * periods[i];
            if (w->dtype == wick_panel_dtype(w->packer, given))
                w->packer->pack[given](&(wick_conversion){to, from + tap * row, w->pitch, 0, pitch,
                                                          channels, conv->width});
            else /* it stays narrower than the kernels' dtype */
                wick_move_grid(pass->context->movers, size, (wick_grid){to, row, size},
                               (wick_grid){from + tap * row, pitch, size}, channels, conv->width);
            to += w->tap_bytes;
        } while (wick_count_on(at, counts, conv->last + 1));
    } while (wick_count_on(firsts, periods, conv->last + 1));
}

static void pack_panel(const wick_pass *pass, ptrdiff_t number, char *spare) {
    const wick_conv *conv = pass->conv;
    const wick_product *product = &conv->product;
    const wick_conv_weights *w = &conv->weights;
    const ptrdiff_t channels = product->channels.extent, at_once = channels_at_once(conv);
    const ptrdiff_t column = (pass->panel + number % pass->panels) * conv->width;
    const ptrdiff_t start =
        wick_batch_offset(product, WICK_W, pass->batch + number / pass->panels) +
        column * product->columns.strides[WICK_W];
    char *to = pass->to + number * w->panel_bytes, *plain = to + w->plain_at;
    bool is_in_order = channels == 1 && w->packer->kr == 1 && w->dtype == product->dtypes[WICK_W];
    for (int i = 0; i <= conv->last; i++) /* then the gathered rows are the panel's own */
        is_in_order &= product->windows[i].divisor == 1;
    for (ptrdiff_t c = 0; c < channels; c += at_once) {
        const ptrdiff_t offset = start + c * product->channels.strides[WICK_W];
        const ptrdiff_t count = wick_lesser(at_once, channels - c);
        gather(pass, is_in_order ? plain : spare,
               pass->from + offset * wick_dtype_bytes[product->dtypes[WICK_W]], count,
               wick_lesser(conv->width, product->columns.extent - column));
        if (!is_in_order)
            pack_taps(pass, plain + wick_steps(w->packer, c) * w->pitch, spare, count);
    }
    if (w->packer->careful)
        *(int *)(void *)(to + w->exponent_at) = w->packer->least_exponent(
            plain, 0, 1, (w->exponent_at - w->plain_at) / w->packer->size);
    if (!w->peaks_at)
        return;
    if (w->dtype != WICK_F32) {
        widen_taps(conv, pass->context->movers, w->packer->sums, spare, plain, count_taps(conv));
        plain = spare;
    }
    conv->windows->find_peaks((void *)(to + w->peaks_at), (void *)plain,
                              wick_product_depth(product));
    if (w->side)
        wick_transform_weights(conv, w->side, to, wick_point_bytes(conv, channels, conv->width),
                               plain, channels);
}

static void pack_panels(const void *argument, size_t thread, size_t first, size_t end) {
    const wick_pass *pass = argument;
    for (size_t i = first; i < end; i++)
        pack_panel(pass, (ptrdiff_t)i, pass->spare + thread * pass->conv->thread_bytes);
}

void wick_pack_pass(const wick_pass *pass, int threads) {
    const wick_conv_weights *w = &pass->conv->weights;
    const ptrdiff_t panels = pass->batches * pass->panels;
    const int worth = wick_threads_worth(pass->context, (double)(panels * w->panel_bytes) / 4);
    wick_share_work(pass->context, (int)wick_lesser(wick_lesser(threads, worth), panels),
                    (size_t)panels, pack_panels, pass);
    for (ptrdiff_t i = 0; w->peaks_at && i < panels; i += pass->panels)
        wick_merge_peaks(pass->conv, pass->to + i * w->panel_bytes, pass->panels);
}

/* Reading */

wick_conv_panels wick_block_weights(wick_conv_task *task, const wick_block *block) {
    const wick_conv *conv = task->conv;
    const wick_conv_weights *w = &conv->weights;
    const ptrdiff_t count = wick_pieces(block->columns, conv->width);
    const char *first =
        task->panels + (block->column - task->column) / conv->width * w->panel_bytes;
    wick_conv_panels found = {first + w->plain_at + task->taps_before * w->tap_bytes, w->dtype,
                              w->pitch, w->panel_bytes, INT_MAX};
    for (ptrdiff_t i = 0; conv->kernels->careful && i < count; i++)
        found.least_exponent = (int)wick_lesser(
            found.least_exponent, *(int *)(void *)(first + i * w->panel_bytes + w->exponent_at));
    if (!conv->schedule.widens)
        return found;
    char *wide = task->own + conv->widened_at;
    const ptrdiff_t pitch = conv->width * conv->kernels->size;
    const ptrdiff_t bytes = task->taps * conv->product.channels.extent * pitch;
    for (ptrdiff_t i = 0; task->widened != found.data && i < count; i++)
        widen_taps(conv, task->plan->context->movers, conv->kernels, wide + i * bytes,
                   found.data + i * w->panel_bytes, task->taps);
    task->widened = found.data;
    return (wick_conv_panels){wide, conv->kernels->dtype, pitch, bytes, 0};
}
