/* The heuristics that fill a convolution's schedule, from its structure and the machine's caches.
 * Nothing that sets the order of a sum may depend on the thread count. */
#include "task.h"

enum {
    SHORT_ROWS = 40, /* below this, transposing groups into lanes beats handling each plane */
    TASKS_PER_THREAD = 4,
    MOST_TASK_PANELS = 1024,
    MOST_STAGED_BYTES = 1 << 20,

    BLOCK_COLUMNS = 64,
    MOST_BLOCK_COLUMNS = 256,
    DEEPEST = 768, /* a longer sum would round worse, and be no quicker */
    BOX_ROWS = 384,
    WIDENING_ROWS = 48,   /* as many as repay widening a block of weights */
    FEWEST_BOX_ROWS = 48, /* fewer don't repay fetching the weights */

    ADJACENT_GROUPS = 512,
    STAGED_GROUPS = 32,

    TRANSFORM_TILES = 5, /* as many as could be multiplied while a weight is transformed */
    MOST_POINTS_BYTES = 1280 << 10,
    /* A side of 4 has 36 weights for each pair of channels. From this many pairs they come from
     * memory, and images are usually too small to make up for that. */
    MANY_PAIRS = 512 * 512
};

/* The path */

static bool suits_winograd(const wick_conv *conv) {
    bool fits = conv->winograd && conv->last > 0 && wick_may_take_winograd(conv);
    for (int i = 0; i <= conv->last; i++) {
        const wick_window *window = &conv->product.windows[i];
        fits &= window->divisor == 1 &&
                (i < conv->last - 1
                     ? window->taps.extent == 1
                     : window->taps.extent == 3 && window->step == 1 && window->dilation == 1);
    }
    return fits;
}

/* A side of 2 never beats narrow instructions, so it is left out if every call will have them. */
int wick_side_to_pack(const wick_conv *conv, wick_dtype precision) {
    const wick_product *product = &conv->product;
    if (!suits_winograd(conv))
        return 0;
    if (conv->winograd > 1)
        return conv->winograd;
    if (product->channels.extent * product->columns.extent < MANY_PAIRS)
        return 4;
    return conv->kernels->kr > 1 && conv->kernels->dtype == precision ? 0 : 2;
}

/* The time of a pair of channels on Winograd's path, in multiplications. */
static double cost(const wick_conv *conv, int side) {
    const double tiles = (double)wick_count_tiles(conv, side);
    return (double)wick_points_of(side) * (conv->weights.side ? tiles : tiles + TRANSFORM_TILES);
}

/* `speedup` is that of direct sums over those of f32. Against narrow ones, the transforms of x and
 * of the output count too: they add about two fifths. */
static int choose_side(const wick_conv *conv, double speedup) {
    const int packed = conv->weights.side;
    if (!suits_winograd(conv))
        return 0;
    if (conv->winograd > 1 || (packed && speedup <= 1))
        return packed ? packed : conv->winograd;
    const int side = packed ? packed : cost(conv, 4) < cost(conv, 2) ? 4 : 2;
    const double direct = WICK_WINOGRAD_TAPS * (double)wick_product_rows(&conv->product);
    return cost(conv, side) * (speedup > 1 ? 1.4 * speedup : 1) < direct ? side : 0;
}

/* Whether a call should transform its weights once for all tasks: if there are several for each
 * weight, and a panel fits the workspace with its plain and spare rows. */
static bool transforms_ahead(const wick_conv *conv, int side) {
    const ptrdiff_t rows =
        (wick_points_of(side) + 2 * WICK_WINOGRAD_TAPS) * conv->product.channels.extent;
    return side && wick_count_tiles(conv, side) > WICK_TASK_POINTS / wick_points_of(side) &&
           rows * conv->width * conv->size <= WICK_PASS_BYTES;
}

static wick_conv_path narrow_path(const wick_conv *conv) {
    const wick_window *last = &conv->product.windows[conv->last];
    const wick_loop *columns = &conv->product.columns;
    const ptrdiff_t lanes = conv->lanes, rows = wick_widest_axis(last).rows;
    if (!conv->is_grouped)
        return rows < lanes || columns->extent >= lanes ? WICK_CONV_DIRECT : WICK_CONV_ALONG;
    if (wick_magnitude(columns->strides[WICK_X]) <= wick_magnitude(last->stride) &&
        2 * columns->extent >= lanes)
        return WICK_CONV_ACROSS;
    return rows < (columns->extent < lanes ? columns->extent : SHORT_ROWS) ? WICK_CONV_ACROSS
                                                                           : WICK_CONV_ALONG;
}

void wick_choose_conv_path(wick_conv *conv, const wick_context *context) {
    const wick_product *product = &conv->product;
    const wick_conv_weights *w = &conv->weights;
    const wick_microkernel *sums = conv->kernels->sums, *best = conv->kernels;
    const wick_factors factors = {product->dtypes[WICK_X], w->dtype, product->precision,
                                  .packed_for = w->packer};
    if (product->is_packed && !conv->is_narrow)
        best = wick_choose_microkernel(context, factors);
    best = best ? best : sums; /* none reads these panels beside that x */
    const ptrdiff_t channels = product->channels.extent;
    const double speedup = (double)sums->cost * (double)channels /
                           ((double)best->cost * (double)wick_round_up(channels, best->kr));
    const int side = choose_side(conv, speedup);
    const wick_conv_path path = conv->is_narrow ? narrow_path(conv)
                                : side          ? WICK_CONV_WINOGRAD
                                                : WICK_CONV_DIRECT;
    const bool repays_widening =
        path != WICK_CONV_DIRECT || wick_product_rows(product) / conv->phases >= WIDENING_ROWS;
    /* Plain rows beat words that are largely padding. */
    const wick_microkernel *kernels = side || (repays_widening && speedup < 0.8) ? sums : best;
    conv->schedule = (wick_conv_schedule){
        .path = path,
        .kernels = kernels,
        .widens = product->is_packed && kernels->kr == 1 && w->dtype != kernels->dtype &&
                  (repays_widening || w->packer->kr > 1 || !kernels->multiply[w->dtype]),
        .side = side,
        .transforms_ahead = product->is_packed ? w->side > 0 : transforms_ahead(conv, side)};
}

/* Boxes */

static bool box_fits(wick_conv *conv, ptrdiff_t rows, ptrdiff_t bytes) {
    return wick_lay_out_input(conv) <= rows && conv->input.elements * conv->kernels->size <= bytes;
}

/* The most rows of one window that fit, or else 1. */
static ptrdiff_t most_fitting(wick_conv *conv, ptrdiff_t *own, ptrdiff_t rows, ptrdiff_t bytes) {
    ptrdiff_t fitting = 1, failing = wick_lesser(*own, rows + 1);
    while (failing - fitting > 1) {
        *own = (fitting + failing) / 2;
        *(box_fits(conv, rows, bytes) ? &fitting : &failing) = *own;
    }
    return fitting;
}

/* A box has at most `rows`, and unless it is one row, stages at most `bytes`. A window shrinks only
 * when those outside it have one row, so a box's rows are consecutive. */
static void choose_box(wick_conv *conv, ptrdiff_t rows, ptrdiff_t bytes) {
    ptrdiff_t *box = conv->schedule.box;
    bytes = wick_lesser(bytes, MOST_STAGED_BYTES);
    for (int i = 0; i <= conv->last; i++)
        box[i] = wick_widest_axis(&conv->product.windows[i]).rows;
    for (int i = 0; i <= conv->last && !box_fits(conv, rows, bytes); i++) {
        const ptrdiff_t all = box[i];
        box[i] = wick_even_piece(all, most_fitting(conv, &box[i], rows, bytes));
        if (conv->schedule.path == WICK_CONV_ALONG && i == conv->last)
            box[i] = wick_round_up(box[i], conv->lanes);
        if (box[i] > 1)
            break;
    }
}

/* Sizes */

/* Splits the columns, if there would otherwise be too few tasks. A block has at most `columns`. */
static void share_columns(wick_conv *conv, ptrdiff_t tasks, ptrdiff_t columns) {
    wick_conv_schedule *s = &conv->schedule;
    const ptrdiff_t have = s->pass_batches * conv->phases * wick_count_boxes(conv);
    const ptrdiff_t panels =
        wick_lesser(MOST_TASK_PANELS, wick_pieces(s->pass_panels, wick_pieces(tasks, have)));
    const ptrdiff_t task_panels = wick_even_piece(s->pass_panels, panels);
    s->task_columns = task_panels * conv->width;
    s->block_columns =
        wick_even_piece(task_panels, wick_greater(columns / conv->width, 1)) * conv->width;
}

/* What is staged stays in the second cache beside a block of weights, unless those are so many that
 * fetching them for each box would cost more. */
static void size_direct(wick_conv *conv, wick_caches caches, ptrdiff_t tasks) {
    const wick_conv_schedule *s = &conv->schedule;
    const ptrdiff_t wanted = wick_product_rows(&conv->product) * s->pass_batches / tasks;
    choose_box(conv,
               wick_lesser(s->boxes_first ? BOX_ROWS / 2 : BOX_ROWS,
                           wick_greater(wanted, 2 * FEWEST_BOX_ROWS)),
               wick_greater(caches.second / 4, s->pass_panels * conv->weights.panel_bytes / 2));
    /* With little depth, wider blocks spread the cost of each call of the microkernel. */
    const ptrdiff_t fitting =
        caches.first / wick_product_depth(&conv->product) / conv->kernels->size;
    share_columns(conv, tasks,
                  wick_lesser(wick_greater(fitting, BLOCK_COLUMNS), MOST_BLOCK_COLUMNS));
}

static void size_winograd(wick_conv *conv, wick_caches caches) {
    wick_conv_schedule *s = &conv->schedule;
    const ptrdiff_t points = wick_points_of(s->side), channels = conv->product.channels.extent;
    const ptrdiff_t pitch = wick_round_up(channels, conv->lanes) * conv->size;
    const ptrdiff_t most = wick_lesser(WICK_TASK_POINTS, MOST_POINTS_BYTES / pitch) / points;
    const ptrdiff_t tiles = wick_count_tiles(conv, s->side);
    s->tile_splits = wick_pieces(tiles, wick_greater(most, 1));
    if (s->tile_splits > s->threads)
        s->tile_splits = wick_lesser(tiles, wick_pieces(s->tile_splits, s->threads) * s->threads);
    /* The 36 matrices that a task transforms at once stay in the second cache. */
    const ptrdiff_t rows = wick_lesser(caches.second / 128, 16 << 10) / (conv->width * conv->size);
    s->block_channels =
        s->transforms_ahead ? channels : wick_even_piece(channels, wick_greater(rows, 1));
    share_columns(conv, s->threads, BLOCK_COLUMNS);
    for (int i = 0; i <= conv->last; i++)
        s->box[i] = i < conv->last - 1 ? 1 : s->side;
    const ptrdiff_t across = wick_pieces(conv->product.windows[conv->last].rows.extent, s->side);
    s->box[conv->last] *= wick_lesser(wick_pieces(tiles, s->tile_splits), across);
}

/* A task takes many groups if they are adjacent, and otherwise as many as a transposition needs.
 * It does too little with an element to fetch it twice from beyond the first cache. */
static void size_depthwise(wick_conv *conv, wick_caches caches, ptrdiff_t tasks) {
    wick_conv_schedule *s = &conv->schedule;
    const bool is_across = s->path == WICK_CONV_ACROSS;
    const ptrdiff_t patch = wick_lesser(wick_product_depth(&conv->product), MOST_STAGED_BYTES) *
                            conv->lanes * conv->size;
    const ptrdiff_t columns = conv->in_place ? ADJACENT_GROUPS
                              : is_across    ? STAGED_GROUPS
                                             : conv->lanes;
    const ptrdiff_t panels = wick_even_piece(
        s->pass_panels, wick_lesser(columns / conv->lanes, wick_pieces(MOST_STAGED_BYTES, patch)));
    s->task_columns = s->block_columns = panels * conv->lanes;
    const ptrdiff_t summed = caches.first * 9 / 16 / conv->size / (is_across ? s->task_columns : 1);
    s->block_rows = wick_greater(summed, 2 * WICK_DEPTHWISE_OUTPUTS);
    /* Along the rows, a box's shape sets the order of its sums. */
    const ptrdiff_t boxes =
        is_across ? wick_pieces(tasks, s->pass_batches * wick_pieces(s->pass_panels, panels)) : 1;
    ptrdiff_t rows = wick_greater(wick_product_rows(&conv->product) / boxes, FEWEST_BOX_ROWS);
    if (!conv->in_output &&
        wick_widest_axis(&conv->product.windows[conv->last]).rows > 2 * s->block_rows)
        rows = wick_lesser(rows, s->block_rows);
    choose_box(conv, rows,
               conv->in_place ? MOST_STAGED_BYTES
                              : wick_greater(caches.first, 2 * WICK_DEPTHWISE_OUTPUTS * patch));
}

static int threads_worth(const wick_conv *conv, const wick_context *context) {
    const wick_product *product = &conv->product;
    const double outputs = (double)wick_product_batches(product) *
                           (double)wick_product_rows(product) * (double)product->columns.extent;
    const double steps =
        (double)wick_steps(conv->kernels, wick_product_depth(product)) / (double)conv->phases + 8;
    return wick_threads_worth(context, outputs * steps / (double)(2 * conv->lanes));
}

void wick_choose_conv_sizes(wick_conv *conv, const wick_context *context) {
    const wick_product *product = &conv->product;
    const wick_loop *groups = &product->batch[product->batch_count - 1];
    const wick_caches caches = context->caches;
    wick_conv_schedule *s = &conv->schedule;
    const ptrdiff_t panels = conv->weights.panels;
    const ptrdiff_t room = product->is_packed
                               ? PTRDIFF_MAX
                               : wick_greater(1, WICK_PASS_BYTES / conv->weights.panel_bytes);
    s->pass_panels = wick_even_piece(panels, room);
    s->pass_batches =
        wick_even_piece(wick_product_batches(product), wick_greater(1, room / panels));
    /* Groups that are last in x read the same cache lines. */
    s->boxes_first = groups->extent > 1 && wick_magnitude(groups->strides[WICK_X]) <
                                               wick_magnitude(product->windows[conv->last].stride);
    s->threads = threads_worth(conv, context);
    /* The microkernel's patches stay in the first cache, and a block of weights in the second. */
    const wick_microkernel *kernels = conv->kernels;
    const ptrdiff_t bytes =
        wick_lesser(caches.first * 9 / 16 / kernels->mr, caches.second * 3 / 8 / BLOCK_COLUMNS);
    s->block_depth =
        wick_lesser(bytes / (kernels->kr * kernels->size), wick_lesser(kernels->deepest, DEEPEST));
    const ptrdiff_t tasks = s->threads > 1 ? TASKS_PER_THREAD * s->threads : 1;
    if (s->path == WICK_CONV_WINOGRAD)
        size_winograd(conv, caches);
    else if (s->path == WICK_CONV_DIRECT)
        size_direct(conv, caches, tasks);
    else
        size_depthwise(conv, caches, tasks);
}
