/* The path for many groups that each have a few long sums, as the gradient of a depthwise
 * convolution's weight does. A vector holds adjacent groups. Both factors are staged a box of taps
 * at a time, and the kernel sums that box for several rows at once. */
#include <string.h>

#include "task.h"

enum {
    TASK_BYTES = 128, /* of the groups that a task has */
    BOX_TAPS = 512,   /* a box of each factor stays in the second-level cache */
    BOX_LINE = 128,
    FEWEST_GROUPS = 4,
    MOST_ROWS = 1024,
    LEAST_DEPTH = 64,
    MOST_REACH = 64, /* of a window's rows, by which a box of x is larger */
    MOST_DILATION = 4
};

typedef struct lanewise {
    wick_product product; /* its columns are the groups */
    wick_output output;
    wick_window boxed[2]; /* the last two windows; any others have one row */
    ptrdiff_t box[2];
    size_t x_at, w_at, sums_at, thread_bytes;
} lanewise;

_Static_assert(sizeof(lanewise) <= WICK_STATE_BYTES, "it must fit a plan's state");

bool wick_suits_lanewise(const wick_product *product) {
    const int64_t rows = wick_product_rows(product), depth = wick_product_depth(product);
    bool suits = !product->is_packed && product->dtypes[WICK_W] >= WICK_F16 &&
                 product->columns.extent <= WICK_NARROW_COLUMNS &&
                 product->batch[product->batch_count - 1].extent >= FEWEST_GROUPS &&
                 rows <= MOST_ROWS && depth >= wick_greater(LEAST_DEPTH, 2 * rows);
    for (int i = 0; suits && i < product->window_count; i++) {
        const wick_window *window = &product->windows[i];
        suits = i < product->window_count - 2
                    ? window->rows.extent == 1 && !wick_is_padded(window)
                    : window->divisor == 1 && window->dilation <= MOST_DILATION &&
                          (window->rows.extent - 1) * window->step <= MOST_REACH;
    }
    return suits;
}

/* The places of x that so many of a window's taps read. */
static ptrdiff_t reach_of(const wick_window *window, ptrdiff_t taps) {
    return (taps - 1) * window->dilation + (window->rows.extent - 1) * window->step + 1;
}

/* The kernel always has its full count of rows. */
static size_t sums_bytes(const wick_product *product) {
    const ptrdiff_t calls = wick_pieces(wick_product_rows(product), WICK_LANEWISE_ROWS);
    return (size_t)calls * WICK_LANEWISE_ROWS * TASK_BYTES;
}

static ptrdiff_t task_columns(const lanewise *s) {
    return TASK_BYTES / s->output.kernels->size;
}

static ptrdiff_t count_tasks(const lanewise *s) {
    return wick_product_batches(&s->product) *
           wick_pieces(s->product.columns.extent, task_columns(s));
}

static wick_status plan_lanewise(const wick_request *request, wick_plan *plan) {
    lanewise *s = (lanewise *)plan->state;
    wick_product *product = &s->product;
    const wick_microkernel *kernels = wick_microkernel_for(plan->context, product->dtypes[WICK_W]);
    const int last = product->window_count - 1;
    (void)request;
    wick_swap_in_groups(product);
    wick_output_lay_out(plan, kernels, WICK_ALONG_COLUMNS, NULL, &s->output);
    s->boxed[0] = (wick_window){.rows.extent = 1};
    wick_make_plain(&s->boxed[0]);
    s->boxed[0] = last > 0 ? product->windows[last - 1] : s->boxed[0];
    s->boxed[1] = product->windows[last];
    s->box[1] = wick_even_piece(s->boxed[1].taps.extent, BOX_LINE);
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): there are taps */
    s->box[0] = wick_even_piece(s->boxed[0].taps.extent, BOX_TAPS / s->box[1]);

    const ptrdiff_t places = reach_of(&s->boxed[0], s->box[0]) * reach_of(&s->boxed[1], s->box[1]);
    s->x_at = wick_reserve(plan, (size_t)places, TASK_BYTES);
    s->w_at = wick_reserve(plan, (size_t)(s->box[0] * s->box[1]), TASK_BYTES);
    s->sums_at = wick_reserve(plan, 1, sums_bytes(product));
    s->thread_bytes = plan->workspace;
    plan->workspace = 0;
    const double cycles = plan->operations / (double)kernels->lanes;
    plan->threads = (int)wick_lesser(wick_threads_worth(plan->context, cycles), count_tasks(s));
    wick_reserve(plan, (size_t)plan->threads, s->thread_bytes);
    plan->target = kernels->target;
    plan->variant = "lanewise";
    return WICK_OK;
}

typedef struct task {
    const lanewise *state;
    const wick_plan *plan;
    const wick_run *run;
    char *own; /* the thread's workspace */
    wick_block block;
} task;

/* Stages some evenly spaced places of a factor. The offset and the stride count elements. */
static void stage_line(const task *t, wick_role role, char *to, ptrdiff_t offset, ptrdiff_t stride,
                       ptrdiff_t places) {
    const wick_product *product = &t->state->product;
    const ptrdiff_t size = wick_dtype_bytes[product->dtypes[role]];
    const wick_grid from = {(char *)t->run->data[product->operands[role]] + offset * size,
                            stride * size, product->columns.strides[role] * size};
    wick_grid_widen(t->plan->context->movers, t->state->output.kernels, to, TASK_BYTES, from,
                    product->dtypes[role], places, t->block.columns);
}

/* Stages what a box reads of x, with its padding. Returns the places in a line. */
static ptrdiff_t stage_x(const task *t, ptrdiff_t offset, const ptrdiff_t *first,
                         const ptrdiff_t *count) {
    const wick_window *down = &t->state->boxed[0], *across = &t->state->boxed[1];
    const ptrdiff_t top = down->offset + first[0] * down->dilation;
    const ptrdiff_t left = across->offset + first[1] * across->dilation;
    const ptrdiff_t places = reach_of(across, count[1]);
    const wick_interval there = wick_clip(left, 1, places, across->size);
    char *to = t->own + t->state->x_at;
    for (ptrdiff_t line = top; line < top + reach_of(down, count[0]);
         line++, to += places * TASK_BYTES) {
        const bool is_there = line >= 0 && line < down->size && there.first < there.end;
        const wick_interval own = is_there ? there : (wick_interval){0, 0};
        memset(to, 0, (size_t)own.first * TASK_BYTES);
        memset(to + own.end * TASK_BYTES, 0, (size_t)(places - own.end) * TASK_BYTES);
        if (is_there)
            stage_line(t, WICK_X, to + own.first * TASK_BYTES,
                       offset + line * down->stride + (left + own.first) * across->stride,
                       across->stride, own.end - own.first);
    }
    return places;
}

static void sum_box(const task *t, const ptrdiff_t *offsets, const ptrdiff_t *first) {
    const lanewise *s = t->state;
    const wick_microkernel *kernels = s->output.kernels;
    const wick_window *down = &s->boxed[0], *across = &s->boxed[1];
    const ptrdiff_t count[] = {wick_lesser(s->box[0], down->taps.extent - first[0]),
                               wick_lesser(s->box[1], across->taps.extent - first[1])};
    const ptrdiff_t pitch = stage_x(t, offsets[WICK_X], first, count) * TASK_BYTES;
    for (ptrdiff_t line = 0; line < count[0]; line++)
        stage_line(t, WICK_W, t->own + s->w_at + line * count[1] * TASK_BYTES,
                   offsets[WICK_W] + (first[0] + line) * down->taps.strides[WICK_W] +
                       first[1] * across->taps.strides[WICK_W],
                   across->taps.strides[WICK_W], count[1]);
    wick_lanewise call = {.w = t->own + s->w_at,
                          .pitch = TASK_BYTES,
                          .x_step = across->dilation * TASK_BYTES,
                          .x_pitch = down->dilation * pitch,
                          .lines = count[0],
                          .steps = count[1],
                          .vectors = wick_pieces(t->block.columns, kernels->lanes)};
    for (ptrdiff_t row = 0; row < t->block.rows; row += WICK_LANEWISE_ROWS) {
        for (int i = 0; i < WICK_LANEWISE_ROWS; i++) {
            const ptrdiff_t own = wick_lesser(row + i, t->block.rows - 1);
            call.x[i] = t->own + s->x_at + own / across->rows.extent * down->step * pitch +
                        own % across->rows.extent * across->step * TASK_BYTES;
        }
        call.sums = t->own + s->sums_at + row * TASK_BYTES;
        kernels->windows->lanewise(&call);
    }
}

/* Sums the boxed windows, at one place of the depth's other loops. */
static void sum_plane(const task *t, int64_t plane) {
    const lanewise *s = t->state;
    const wick_product *product = &s->product;
    ptrdiff_t offsets[WICK_ROLES], first[2];
    for (wick_role role = WICK_X; role <= WICK_W; role++)
        offsets[role] = wick_batch_offset(product, role, t->block.batch) +
                        t->block.column * product->columns.strides[role] +
                        plane % product->channels.extent * product->channels.strides[role];
    plane /= product->channels.extent;
    for (int i = product->window_count - 3; i >= 0; plane /= product->windows[i--].taps.extent) {
        const wick_window *window = &product->windows[i];
        const int64_t tap = plane % window->taps.extent;
        offsets[WICK_X] += (window->offset + tap * window->dilation) * window->stride;
        offsets[WICK_W] += tap * window->taps.strides[WICK_W];
    }
    for (first[0] = 0; first[0] < s->boxed[0].taps.extent; first[0] += s->box[0])
        for (first[1] = 0; first[1] < s->boxed[1].taps.extent; first[1] += s->box[1])
            sum_box(t, offsets, first);
}

static void run_tasks(const void *argument, size_t thread, size_t first, size_t end) {
    task t = *(const task *)argument;
    const lanewise *s = t.state;
    const ptrdiff_t groups = s->product.columns.extent, width = task_columns(s);
    const ptrdiff_t across = wick_pieces(groups, width), rows = wick_product_rows(&s->product);
    const int64_t planes =
        wick_product_depth(&s->product) / (s->boxed[0].taps.extent * s->boxed[1].taps.extent);
    t.own = t.run->workspace + thread * s->thread_bytes;
    for (ptrdiff_t i = (ptrdiff_t)first; i < (ptrdiff_t)end; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): there are groups */
        const ptrdiff_t column = i % across * width;
        t.block = (wick_block){i / across, 0, column, rows, wick_lesser(width, groups - column)};
        memset(t.own + s->sums_at, 0, sums_bytes(&s->product));
        for (int64_t plane = 0; plane < planes; plane++)
            sum_plane(&t, plane);
        wick_output_write(&s->output, t.plan, t.run, t.block, t.own + s->sums_at, TASK_BYTES);
    }
}

static wick_status run_lanewise(const wick_plan *plan, const wick_run *run) {
    const lanewise *s = (const lanewise *)plan->state;
    wick_share_work(plan->context, plan->threads, (size_t)count_tasks(s), run_tasks,
                    &(task){s, plan, .run = run});
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const lanewise *s = (const lanewise *)plan->state;
    wick_append(text, "  %td groups of (%td rows, %td deep), with one in each lane\n",
                (ptrdiff_t)(wick_product_batches(&s->product) * s->product.columns.extent),
                (ptrdiff_t)wick_product_rows(&s->product),
                (ptrdiff_t)wick_product_depth(&s->product));
    wick_append(text, "  both factors are staged, %td x %td taps at a time\n", s->box[0],
                s->box[1]);
}

const wick_planner wick_lanewise_planner = {
    .plan = plan_lanewise, .run = run_lanewise, .explain = explain};
