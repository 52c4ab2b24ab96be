/* Winograd's path for 3 by 3 taps. A tile of x becomes a value at each of a grid of points, the
 * points are multiplied by the weights' own as so many matrices, and the products become a tile of
 * the output. A side of 4 needs a quarter of the multiplications, and a side of 2 four ninths.
 *
 * The transforms spread each input's rounding error over its tile. So the tiles are screened, and
 * those whose inputs are too uneven, or too large, are summed directly instead. */
#include <math.h>

#include "slider.h"

enum {
    TAPS = 9,
    MOST_TILES = WICK_TASK_POINTS / 16, /* of a task */
    TRANSFORM_TILES = 5,  /* as many as could be multiplied while a weight is transformed */
    FEWEST_CHANNELS = 16, /* with fewer, or fewer columns, the transforms cost what they save */
    /* A side of 4 has 36 weights for each pair of channels. From this many pairs they come from
     * memory, and images are usually too small to make up for that. */
    MANY_PAIRS = 512 * 512
};

bool wick_may_take_winograd(const wick_product *product, const wick_microkernel *kernels) {
    return kernels->dtype == WICK_F32 &&
           wick_product_depth(product) == TAPS * product->channels.extent &&
           product->channels.extent >= FEWEST_CHANNELS &&
           product->columns.extent >= FEWEST_CHANNELS;
}

static bool suits(const wick_product *product) {
    bool fits = product->window_count >= 2;
    for (int i = 0; i < product->window_count; i++) {
        const wick_window *window = &product->windows[i];
        fits &= window->divisor == 1 &&
                (i < product->window_count - 2
                     ? window->taps.extent == 1
                     : window->taps.extent == 3 && window->step == 1 && window->dilation == 1);
    }
    return fits;
}

static ptrdiff_t tiles_along(const wick_product *product, int window, int side) {
    const ptrdiff_t rows = product->windows[window].rows.extent;
    return window < product->window_count - 2 ? rows : wick_cover(rows, side);
}

ptrdiff_t wick_count_tiles(const wick_product *product, int side) {
    ptrdiff_t count = 1;
    for (int i = 0; i < product->window_count; i++)
        count *= tiles_along(product, i, side);
    return count;
}

/* Multiplications for each pair of channels, and as many as take the time to transform it. */
static double cost(const wick_product *product, int side) {
    return (double)wick_points_of(side) *
           ((double)wick_count_tiles(product, side) + TRANSFORM_TILES);
}

static int cheapest_side(const wick_product *product) {
    const double large = cost(product, 4), small = cost(product, 2);
    const double direct = TAPS * (double)wick_product_rows(product);
    return large < small && large < direct ? 4 : small < direct ? 2 : 0;
}

/* Whether a call should transform its weights once for all tasks: if there are several for each
 * weight, and a panel fits the workspace with its plain and spare rows. */
static bool transforms_ahead(const wick_product *product, const wick_microkernel *kernels,
                             int side) {
    const ptrdiff_t rows = (wick_points_of(side) + 2 * TAPS) * product->channels.extent;
    return side && wick_count_tiles(product, side) > WICK_TASK_POINTS / wick_points_of(side) &&
           rows * kernels->width * kernels->size <= WICK_PASS_BYTES;
}

wick_arrangement wick_choose_winograd(const wick_product *product, const wick_microkernel *kernels,
                                      int64_t asked, wick_weight_form form) {
    const ptrdiff_t channels = product->channels.extent, columns = product->columns.extent;
    if (asked == 0 || !wick_may_take_winograd(product, kernels) || !suits(product))
        return (wick_arrangement){0};
    const int side = asked > 1                         ? (int)asked
                     : form != WICK_PACKED             ? cheapest_side(product)
                     : channels * columns < MANY_PAIRS ? 4
                                                       : 2;
    return (wick_arrangement){.side = side,
                              .is_transformed = form == WICK_UNPACKED
                                                    ? transforms_ahead(product, kernels, side)
                                                    : form == WICK_PACKED};
}

/* A matrix for each point, with a row for each of the task's tiles. */
typedef struct points {
    char *data;
    ptrdiff_t pitch, point;
} points;

static points points_at(const wick_slider_task *task, size_t offset, ptrdiff_t columns) {
    const ptrdiff_t pitch =
        wick_round_up(columns, task->slider->kernels->lanes) * (ptrdiff_t)sizeof(float);
    return (points){task->own + offset, pitch, wick_point_bytes(task->slider->task_tiles, pitch)};
}

static wick_grids grids_of(points p, ptrdiff_t tile, int side) {
    return (wick_grids){p.data + tile * p.pitch, (side + 2) * p.point, p.point, p.pitch};
}

/* Makes the task's box the tiles from one on that lie side by side, and returns their count. */
static ptrdiff_t enter_run(wick_slider_task *task, ptrdiff_t tile, ptrdiff_t most) {
    const wick_product *product = &task->slider->product;
    const int side = task->slider->weights.side, last = product->window_count - 1;
    for (int i = last; i >= 0; i--) {
        task->count[i] = i < last - 1 ? 1 : side;
        task->first[i] = tile % tiles_along(product, i, side) * task->count[i];
        tile /= tiles_along(product, i, side);
    }
    const ptrdiff_t tiles =
        wick_lesser(most, tiles_along(product, last, side) - task->first[last] / side);
    task->count[last] = tiles * side;
    return tiles;
}

/* A task's tiles, and which of them passed the screening. */
typedef struct tiles {
    ptrdiff_t first, count, passed;
    bool passes[MOST_TILES];
} tiles;

/* Moves on to the next tile that has this verdict, and counts those in a row that share it. */
static ptrdiff_t find_stretch(const tiles *t, bool verdict, ptrdiff_t *at, ptrdiff_t end) {
    ptrdiff_t count = 0;
    while (*at < end && t->passes[*at] != verdict)
        ++*at;
    while (*at + count < end && t->passes[*at + count] == verdict)
        count++;
    return count;
}

/* The same over all the tiles, but only as far as they lie side by side: they become the box. */
static ptrdiff_t enter_stretch(wick_slider_task *task, const tiles *t, bool verdict,
                               ptrdiff_t *at) {
    const ptrdiff_t count = find_stretch(t, verdict, at, t->count);
    return count ? enter_run(task, t->first + *at, count) : 0;
}

/* How many of the output's rows there are from the box's first on. */
static ptrdiff_t rows_left(const wick_slider_task *task, int window) {
    return task->phase.axes[window].rows - task->first[window];
}

/* A NaN is passed over, as its filter's outputs are NaN on any path. */
void wick_merge_peaks(const wick_slider *slider, char *panels, ptrdiff_t count) {
    const wick_arrangement *arranged = &slider->weights;
    const ptrdiff_t channels = slider->product.channels.extent;
    float *peaks = (void *)(panels + arranged->peaks_at);
    for (ptrdiff_t panel = 1; panel < count; panel++) {
        const float *own = (void *)(panels + panel * arranged->panel_bytes + arranged->peaks_at);
        for (ptrdiff_t i = 0; i < TAPS * channels; i++)
            peaks[i] = own[i] > peaks[i] ? own[i] : peaks[i];
    }
    for (ptrdiff_t c = 0; c < channels; c++) {
        float most = 0, least = INFINITY;
        for (int tap = 0; tap < TAPS; tap++) {
            const float peak = peaks[tap * channels + c];
            most = peak > most ? peak : most;
            least = peak < least ? peak : least;
        }
        peaks[c] = most;
        peaks[channels + c] = least;
    }
}

/* Screens the tiles, and transforms those that pass into the first rows of `to`. */
static void transform_input(wick_slider_task *task, tiles *t, points to) {
    const wick_slider *slider = task->slider;
    const int side = slider->weights.side, last = slider->product.window_count - 1;
    const wick_winograd_kernels *kernels = &slider->kernels->windows->winograd[side / 4];
    const ptrdiff_t size = sizeof(float), step = slider->slab.rows[last] * size;
    const ptrdiff_t channels = slider->product.channels.extent;
    for (ptrdiff_t done = 0, run; done < t->count; done += run) {
        run = enter_run(task, t->first + done, t->count - done);
        const wick_grids x = {(char *)wick_stage(task, 0, 1), slider->slab.rows[last - 1] * size,
                              step, side * step};
        kernels->screen(&(wick_screening){x, run, channels, rows_left(task, last - 1),
                                          rows_left(task, last), task->peaks,
                                          task->peaks + channels, t->passes + done});
        for (ptrdiff_t at = done, count; (count = find_stretch(t, true, &at, done + run)) > 0;
             at += count, t->passed += count)
            kernels->input(
                &(wick_transform){.to = grids_of(to, t->passed, side),
                                  .from = {x.data + (at - done) * x.next, x.pitch, x.step, x.next},
                                  .tiles = count,
                                  .vectors = to.pitch / size / slider->kernels->lanes});
    }
}

/* A product at each point, of some of the channels and columns. */
typedef struct matrices {
    points from, to;
    const char *weights;
    ptrdiff_t tiles, depth, columns;
    bool adds;      /* to the sums of earlier channels */
    uintptr_t next; /* the plain weights to be transformed next, or 0 */
} matrices;

/* What the strips prefetch, a quarter of a point's or a tap's rows each. The first ones of all
 * fetch the next plain weights, if there are any. The first of each point fetch the next point,
 * which is `onward` bytes further. */
static uintptr_t ahead_of(const wick_slider *slider, const matrices *p,
                          const wick_micropanel *strip, ptrdiff_t onward, ptrdiff_t in_point,
                          ptrdiff_t in_all) {
    const ptrdiff_t quarter = p->depth / WICK_AHEAD_STEPS * strip->b_pitch;
    const ptrdiff_t tap = in_all / WICK_AHEAD_STEPS;
    if (p->next && tap < TAPS)
        return p->next + (uintptr_t)(tap * slider->product.channels.extent * strip->b_pitch +
                                     in_all % WICK_AHEAD_STEPS * quarter);
    return (uintptr_t)strip->b +
           (uintptr_t)(in_point < WICK_AHEAD_STEPS ? onward + in_point * quarter : 0);
}

static void multiply(const wick_slider *slider, const matrices *p) {
    const wick_arrangement *arranged = &slider->weights;
    const ptrdiff_t strips = wick_cover(p->tiles, WICK_MR);
    const ptrdiff_t fewest = p->tiles / strips, longer = p->tiles % strips;
    const ptrdiff_t row_bytes = arranged->width * (ptrdiff_t)sizeof(float);
    const char *rows[WICK_MR];
    wick_micropanel strip = {.a = rows,
                             .a_step = sizeof(float),
                             .taps = 1,
                             .depth = p->depth,
                             .b_pitch = row_bytes,
                             .b_panel = arranged->panel_bytes,
                             .columns = wick_round_up(p->columns, slider->kernels->lanes),
                             .out_pitch = p->to.pitch,
                             .addend = {NULL, p->to.pitch, 1},
                             .ahead_step = row_bytes,
                             .ahead_panel = arranged->panel_bytes};
    const ptrdiff_t last = wick_points_of(arranged->side) - 1;
    const ptrdiff_t next_block = wick_cover(p->columns, arranged->width) * arranged->panel_bytes;
    for (ptrdiff_t point = 0; point <= last; point++) {
        const ptrdiff_t onward = point < last || !arranged->is_transformed
                                     ? arranged->point_bytes
                                     : next_block - last * arranged->point_bytes;
        strip.b = p->weights + point * arranged->point_bytes;
        for (ptrdiff_t i = 0, tile = 0; i < strips; i++) {
            const ptrdiff_t count = fewest + (i < longer);
            for (ptrdiff_t row = 0; row < count; row++)
                rows[row] = p->from.data + point * p->from.point + (tile + row) * p->from.pitch;
            strip.out = p->to.data + point * p->to.point + tile * p->to.pitch;
            strip.addend.data = p->adds ? strip.out : NULL;
            strip.ahead = ahead_of(slider, p, &strip, onward, i, point * strips + i);
            slider->kernels->multiply[WICK_F32][count - 1](&strip);
            tile += count;
        }
    }
}

/* Takes a product whose weights are plain in parts, whose points never leave the cache. */
static void transform_and_multiply(const wick_slider_task *task, const matrices *whole) {
    const wick_slider *slider = task->slider;
    const wick_arrangement *arranged = &slider->weights;
    const ptrdiff_t size = sizeof(float), width = arranged->width, rows = arranged->point_rows;
    char *made = task->own + slider->at_spare;
    matrices part = *whole;
    part.weights = made;
    for (ptrdiff_t channel = 0; channel < whole->depth; channel += rows) {
        const char *plain = whole->weights + channel * width * size;
        part.from.data = whole->from.data + channel * size;
        part.depth = wick_lesser(rows, whole->depth - channel);
        part.adds = channel > 0;
        for (ptrdiff_t column = 0, at = 0; column < whole->columns; column += width) {
            wick_transform_weights(slider, made, plain + at, part.depth);
            at += arranged->panel_bytes;
            part.to.data = whole->to.data + column * size;
            part.columns = wick_lesser(width, whole->columns - column);
            part.next = column + width < whole->columns ? (uintptr_t)(plain + at)
                        : channel + rows < whole->depth ? (uintptr_t)(plain + rows * width * size)
                                                        : (uintptr_t)(whole->weights + at);
            multiply(slider, &part);
        }
    }
}

/* Leaves in the box only the rows that the output has. Returns whether it had others. */
static bool crop_box(wick_slider_task *task) {
    const int windows = task->slider->product.window_count;
    bool overhangs = false;
    for (int i = windows - 2; i < windows; i++) {
        overhangs |= task->count[i] > rows_left(task, i);
        task->count[i] = wick_lesser(task->count[i], rows_left(task, i));
    }
    return overhangs;
}

static void write_box(wick_slider_task *task, wick_block block, wick_grids sums) {
    const int last = task->slider->product.window_count - 1;
    block.row = wick_row_number(task, task->first, last + 1);
    block.rows = task->count[last];
    for (ptrdiff_t line = 0; line < task->count[last - 1]; line++) {
        wick_output_write(&task->output, task->plan, task->run, block,
                          sums.data + line * sums.pitch, sums.step);
        block.row += task->phase.axes[last].rows;
    }
}

static void transform_output(wick_slider_task *task, const tiles *t, points from,
                             wick_block block) {
    const wick_slider *slider = task->slider;
    const wick_window *windows = slider->product.windows;
    const int side = slider->weights.side, last = slider->product.window_count - 1;
    const ptrdiff_t size = sizeof(float);
    for (ptrdiff_t at = 0, done = 0, count; (count = enter_stretch(task, t, true, &at)) > 0;
         at += count, done += count) {
        const bool in_output = !crop_box(task) && slider->in_output;
        wick_grids to = {task->own + slider->at_slab, count * side * from.pitch, from.pitch, 0};
        if (in_output)
            to = (wick_grids){wick_output_at(task, task->first, block.column),
                              windows[last - 1].rows.strides[WICK_OUT] * size,
                              windows[last].rows.strides[WICK_OUT] * size, 0};
        to.next = side * to.step;
        slider->kernels->windows->winograd[side / 4].output(&(wick_transform){
            .to = to,
            .from = grids_of(from, done, side),
            .tiles = count,
            .vectors = wick_cover(block.columns, slider->kernels->lanes),
            .bias = task->own + slider->at_bias + (block.column - task->column) * size});
        if (!in_output)
            write_box(task, block, to);
    }
}

static wick_block block_at(const wick_slider_task *task, ptrdiff_t column) {
    return (wick_block){.batch = task->batch,
                        .column = task->column + column,
                        .columns =
                            wick_lesser(task->slider->block_columns, task->columns - column)};
}

static void sum_passed(wick_slider_task *task, const tiles *t, points input, points products) {
    const wick_slider *slider = task->slider;
    for (ptrdiff_t done = 0; done < task->columns; done += slider->block_columns) {
        const wick_block block = block_at(task, done);
        const matrices whole = {.from = input,
                                .to = products,
                                .weights = task->panels + done / slider->weights.width *
                                                              slider->weights.panel_bytes,
                                .tiles = t->passed,
                                .depth = slider->product.channels.extent,
                                .columns = block.columns};
        if (slider->weights.is_transformed)
            multiply(slider, &whole);
        else
            transform_and_multiply(task, &whole);
        transform_output(task, t, products, block);
    }
}

/* The points are done with, so the direct path may have their memory. */
static void sum_failed(wick_slider_task *task, const tiles *t, points spare) {
    const int last = task->slider->product.window_count - 1;
    task->staged.start = NULL;
    for (ptrdiff_t at = 0, count; (count = enter_stretch(task, t, false, &at)) > 0; at += count) {
        crop_box(task);
        for (ptrdiff_t done = 0; done < task->columns; done += task->slider->block_columns) {
            const wick_block block = block_at(task, done);
            wick_sum_box(task, &block, spare.data, spare.pitch);
            write_box(task, block,
                      (wick_grids){spare.data, task->count[last] * spare.pitch, spare.pitch, 0});
        }
    }
}

void wick_winograd_task(wick_slider_task *task) {
    const wick_slider *slider = task->slider;
    const ptrdiff_t all = wick_count_tiles(&slider->product, slider->weights.side);
    const ptrdiff_t fewest = all / slider->boxes, longer = all % slider->boxes;
    tiles t = {.first = task->box * fewest + wick_lesser(task->box, longer),
               .count = fewest + (task->box < longer)};
    const points input = points_at(task, slider->at_table, slider->product.channels.extent);
    const points products = points_at(task, slider->at_sums, slider->block_columns);
    task->staged.start = NULL; /* runs differ in length, and the output passes through the slab */
    transform_input(task, &t, input);
    if (t.passed > 0)
        sum_passed(task, &t, input, products);
    if (t.passed < t.count)
        sum_failed(task, &t, products);
}
