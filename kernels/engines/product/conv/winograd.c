/* Winograd's path for 3 by 3 taps. A tile of x becomes a value at each of a grid of points, the
 * points are multiplied by the weights' own as so many matrices, and the products become a tile of
 * the output. A side of 4 needs a quarter of the multiplications, and a side of 2 four ninths.
 *
 * The transforms spread each input's rounding error over its tile. So the tiles are screened, and
 * those whose inputs are too uneven, or too large, are summed directly instead. */
#include <math.h>

#include "task.h"

enum {
    MOST_TILES = WICK_TASK_POINTS / 16, /* of a task */
    FEWEST_CHANNELS = 16 /* with fewer, or fewer columns, the transforms cost what they save */
};

bool wick_may_take_winograd(const wick_conv *conv) {
    const wick_product *product = &conv->product;
    return conv->kernels->sums->dtype == WICK_F32 && !conv->is_narrow &&
           wick_product_depth(product) == WICK_WINOGRAD_TAPS * product->channels.extent &&
           wick_lesser(product->channels.extent, product->columns.extent) >= FEWEST_CHANNELS;
}

static ptrdiff_t tiles_along(const wick_conv *conv, int window, int side) {
    const ptrdiff_t rows = conv->product.windows[window].rows.extent;
    return window < conv->last - 1 ? rows : wick_pieces(rows, side);
}

ptrdiff_t wick_count_tiles(const wick_conv *conv, int side) {
    ptrdiff_t count = 1;
    for (int i = 0; i <= conv->last; i++)
        count *= tiles_along(conv, i, side);
    return count;
}

void wick_transform_weights(const wick_conv *conv, int side, char *to, ptrdiff_t point_bytes,
                            const char *plain, ptrdiff_t channels) {
    const ptrdiff_t tap_bytes = conv->product.channels.extent * conv->width * conv->size;
    conv->windows->winograd[side / 4].weights(
        &(wick_transform){.to = {to, (side + 2) * point_bytes, point_bytes, 0},
                          .from = {(char *)plain, 3 * tap_bytes, tap_bytes, 0},
                          .tiles = 1,
                          .vectors = channels * conv->width / conv->lanes});
}

/* A matrix for each point, with a row for each of the task's tiles, or for each channel. */
typedef struct points {
    char *data;
    ptrdiff_t pitch, point;
} points;

static points points_at(const wick_conv *conv, char *data, ptrdiff_t rows, ptrdiff_t columns) {
    return (points){data, wick_round_up(columns, conv->lanes) * conv->size,
                    wick_point_bytes(conv, rows, columns)};
}

static wick_grids grids_of(points p, ptrdiff_t tile, int side) {
    return (wick_grids){p.data + tile * p.pitch, (side + 2) * p.point, p.point, p.pitch};
}

/* Makes the task's box the tiles from one on that lie side by side, and returns their count. */
static ptrdiff_t enter_run(wick_conv_task *task, ptrdiff_t tile, ptrdiff_t most) {
    const wick_conv *conv = task->conv;
    const int side = conv->schedule.side, last = conv->last;
    int64_t counts[WICK_MAX_WINDOWS] = {0}, position[WICK_MAX_WINDOWS] = {0};
    for (int i = 0; i <= last; i++)
        counts[i] = tiles_along(conv, i, side);
    wick_unravel(tile, last + 1, counts, position);
    for (int i = 0; i <= last; i++) {
        task->count[i] = i < last - 1 ? 1 : side;
        task->first[i] = position[i] * task->count[i];
    }
    const ptrdiff_t tiles = wick_lesser(most, counts[last] - position[last]);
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
static ptrdiff_t enter_stretch(wick_conv_task *task, const tiles *t, bool verdict, ptrdiff_t *at) {
    const ptrdiff_t count = find_stretch(t, verdict, at, t->count);
    return count ? enter_run(task, t->first + *at, count) : 0;
}

/* How many of the output's rows there are from the box's first on. */
static ptrdiff_t rows_left(const wick_conv_task *task, int window) {
    return task->axes[window].rows - task->first[window];
}

/* A NaN is passed over, as its filter's outputs are NaN on any path. */
void wick_merge_peaks(const wick_conv *conv, char *panels, ptrdiff_t count) {
    const wick_conv_weights *w = &conv->weights;
    const ptrdiff_t channels = conv->product.channels.extent;
    float *peaks = (void *)(panels + w->peaks_at);
    for (ptrdiff_t panel = 1; panel < count; panel++) {
        const float *own = (void *)(panels + panel * w->panel_bytes + w->peaks_at);
        for (ptrdiff_t i = 0; i < WICK_WINOGRAD_TAPS * channels; i++)
            peaks[i] = own[i] > peaks[i] ? own[i] : peaks[i];
    }
    for (ptrdiff_t c = 0; c < channels; c++) {
        float most = 0, least = INFINITY;
        for (int tap = 0; tap < WICK_WINOGRAD_TAPS; tap++) {
            const float peak = peaks[tap * channels + c];
            most = peak > most ? peak : most;
            least = peak < least ? peak : least;
        }
        peaks[c] = most;
        peaks[channels + c] = least;
    }
}

/* Screens the tiles, and transforms those that pass into the first rows of `to`. */
static void transform_input(wick_conv_task *task, tiles *t, points to) {
    const wick_conv *conv = task->conv;
    const int side = conv->schedule.side, last = conv->last;
    const wick_winograd_kernels *kernels = &conv->windows->winograd[side / 4];
    const ptrdiff_t size = sizeof(float), step = conv->input.rows[last] * size;
    const ptrdiff_t channels = conv->product.channels.extent;
    for (ptrdiff_t done = 0, run; done < t->count; done += run) {
        run = enter_run(task, t->first + done, t->count - done);
        const wick_grids x = {(char *)wick_stage_box(task, 0, 1), conv->input.rows[last - 1] * size,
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
                                  .vectors = to.pitch / size / conv->lanes});
    }
}

/* A product at each point, of some of the channels and columns. */
typedef struct matrices {
    points from, weights, to;
    ptrdiff_t tiles, depth, columns;
    bool adds;      /* to the sums of earlier channels */
    uintptr_t next; /* the plain weights to be transformed next, or 0 */
} matrices;

/* What each micropanel prefetches, a quarter of a point's or a tap's rows. The first ones of all
 * fetch the next plain weights, if there are any. The first of each point fetch the next point,
 * which is `onward` bytes further. */
static uintptr_t ahead_of(const wick_conv *conv, const matrices *p, const wick_micropanel *call,
                          ptrdiff_t onward, ptrdiff_t in_point, ptrdiff_t in_all) {
    const ptrdiff_t quarter = p->depth / WICK_AHEAD_STEPS * call->b_pitch;
    const ptrdiff_t tap = in_all / WICK_AHEAD_STEPS;
    if (p->next && tap < WICK_WINOGRAD_TAPS)
        return p->next + (uintptr_t)(tap * conv->product.channels.extent * call->b_pitch +
                                     in_all % WICK_AHEAD_STEPS * quarter);
    return (uintptr_t)call->b +
           (uintptr_t)(in_point < WICK_AHEAD_STEPS ? onward + in_point * quarter : 0);
}

static void multiply(const wick_conv *conv, const matrices *p) {
    const ptrdiff_t calls = wick_pieces(p->tiles, conv->kernels->mr);
    const ptrdiff_t fewest = p->tiles / calls, longer = p->tiles % calls;
    const char *rows[WICK_MR];
    wick_micropanel call = {.a = rows,
                            .a_step = sizeof(float),
                            .taps = 1,
                            .depth = p->depth,
                            .b_pitch = p->weights.pitch,
                            .b_panel = conv->weights.panel_bytes,
                            .columns = wick_round_up(p->columns, conv->lanes),
                            .out_pitch = p->to.pitch,
                            .addend = {NULL, p->to.pitch, 1},
                            .ahead_step = p->weights.pitch,
                            .ahead_panel = conv->weights.panel_bytes};
    const ptrdiff_t last = wick_points_of(conv->schedule.side) - 1;
    const ptrdiff_t next_block = wick_pieces(p->columns, conv->width) * call.b_panel;
    for (ptrdiff_t point = 0; point <= last; point++) {
        const ptrdiff_t onward = point < last || !conv->weights.side
                                     ? p->weights.point
                                     : next_block - last * p->weights.point;
        call.b = p->weights.data + point * p->weights.point;
        for (ptrdiff_t i = 0, tile = 0; i < calls; i++) {
            const ptrdiff_t count = fewest + (i < longer);
            for (ptrdiff_t row = 0; row < count; row++)
                rows[row] = p->from.data + point * p->from.point + (tile + row) * p->from.pitch;
            call.out = p->to.data + point * p->to.point + tile * p->to.pitch;
            call.addend.data = p->adds ? call.out : NULL;
            call.ahead = ahead_of(conv, p, &call, onward, i, point * calls + i);
            conv->kernels->multiply[WICK_F32][count - 1](&call);
            tile += count;
        }
    }
}

/* Takes a product whose weights are plain in parts, whose points never leave the cache. */
static void transform_and_multiply(const wick_conv_task *task, const matrices *whole,
                                   wick_conv_panels w) {
    const wick_conv *conv = task->conv;
    const ptrdiff_t width = conv->width, rows = conv->schedule.block_channels;
    matrices part = *whole;
    part.weights = points_at(conv, task->own + conv->spare_at, rows, width);
    for (ptrdiff_t channel = 0; channel < whole->depth; channel += rows) {
        const char *plain = w.data + channel * w.pitch;
        part.from.data = whole->from.data + channel * conv->size;
        part.depth = wick_lesser(rows, whole->depth - channel);
        part.adds = channel > 0;
        for (ptrdiff_t column = 0, at = 0; column < whole->columns; column += width) {
            wick_transform_weights(conv, conv->schedule.side, part.weights.data, part.weights.point,
                                   plain + at, part.depth);
            at += w.stride;
            part.to.data = whole->to.data + column * conv->size;
            part.columns = wick_lesser(width, whole->columns - column);
            part.next = column + width < whole->columns ? (uintptr_t)plain + (uintptr_t)at
                        : channel + rows < whole->depth ? (uintptr_t)(plain + rows * w.pitch)
                                                        : (uintptr_t)w.data + (uintptr_t)at;
            multiply(conv, &part);
        }
    }
}

/* Leaves in the box only the rows that the output has. Returns whether it had others. */
static bool crop_box(wick_conv_task *task) {
    const int windows = task->conv->product.window_count;
    bool overhangs = false;
    for (int i = windows - 2; i < windows; i++) {
        overhangs |= task->count[i] > rows_left(task, i);
        task->count[i] = wick_lesser(task->count[i], rows_left(task, i));
    }
    return overhangs;
}

static void write_box(wick_conv_task *task, wick_block block, wick_grids sums) {
    const int last = task->conv->last;
    block.row = wick_row_number(task, task->first, last + 1);
    block.rows = task->count[last];
    for (ptrdiff_t line = 0; line < task->count[last - 1]; line++) {
        wick_output_write(&task->output, task->plan, task->run, block,
                          sums.data + line * sums.pitch, sums.step);
        block.row += task->axes[last].rows;
    }
}

static void transform_output(wick_conv_task *task, const tiles *t, points from, wick_block block) {
    const wick_conv *conv = task->conv;
    const wick_window *windows = conv->product.windows;
    const int side = conv->schedule.side, last = conv->last;
    const ptrdiff_t size = sizeof(float);
    for (ptrdiff_t at = 0, done = 0, count; (count = enter_stretch(task, t, true, &at)) > 0;
         at += count, done += count) {
        const bool in_output = !crop_box(task) && conv->in_output;
        wick_grids to = {task->own + conv->staged_at, count * side * from.pitch, from.pitch, 0};
        if (in_output)
            to = (wick_grids){wick_output_at(task, task->first, block.column),
                              windows[last - 1].rows.strides[WICK_OUT] * size,
                              windows[last].rows.strides[WICK_OUT] * size, 0};
        to.next = side * to.step;
        conv->windows->winograd[side / 4].output(&(wick_transform){
            .to = to,
            .from = grids_of(from, done, side),
            .tiles = count,
            .vectors = wick_pieces(block.columns, conv->lanes),
            .bias = task->own + conv->bias_at + (block.column - task->column) * size});
        if (!in_output)
            write_box(task, block, to);
    }
}

static void sum_passed(wick_conv_task *task, const tiles *t, points input, points products) {
    const wick_conv *conv = task->conv;
    const ptrdiff_t channels = conv->product.channels.extent;
    for (ptrdiff_t done = 0; done < task->columns; done += conv->schedule.block_columns) {
        const wick_block block = wick_block_at(task, done);
        char *panel = (char *)task->panels + done / conv->width * conv->weights.panel_bytes;
        const matrices whole = {input,    points_at(conv, panel, channels, conv->width),
                                products, t->passed,
                                channels, .columns = block.columns};
        if (conv->weights.side)
            multiply(conv, &whole);
        else
            transform_and_multiply(task, &whole, wick_block_weights(task, &block));
        transform_output(task, t, products, block);
    }
}

/* The points are done with, so the direct path may have their memory. */
static void sum_failed(wick_conv_task *task, const tiles *t, points spare) {
    const int last = task->conv->last;
    task->staged.start = NULL;
    for (ptrdiff_t at = 0, count; (count = enter_stretch(task, t, false, &at)) > 0; at += count) {
        crop_box(task);
        for (ptrdiff_t done = 0; done < task->columns; done += task->conv->schedule.block_columns) {
            const wick_block block = wick_block_at(task, done);
            wick_sum_box(task, &block, spare.data, spare.pitch);
            write_box(task, block,
                      (wick_grids){spare.data, task->count[last] * spare.pitch, spare.pitch, 0});
        }
    }
}

void wick_winograd_task(wick_conv_task *task) {
    const wick_conv *conv = task->conv;
    const ptrdiff_t all = wick_count_tiles(conv, conv->schedule.side);
    const ptrdiff_t fewest = all / conv->boxes, longer = all % conv->boxes;
    tiles t = {.first = task->box * fewest + wick_lesser(task->box, longer),
               .count = fewest + (task->box < longer)};
    const points input =
        points_at(conv, task->own + conv->table_at, t.count, conv->product.channels.extent);
    const points products =
        points_at(conv, task->own + conv->sums_at, t.count, conv->schedule.block_columns);
    task->staged.start = NULL; /* runs differ in length, and the output passes through */
    transform_input(task, &t, input);
    if (t.passed > 0)
        sum_passed(task, &t, input, products);
    if (t.passed < t.count)
        sum_failed(task, &t, products);
}
