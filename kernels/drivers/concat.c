/* The planner of concat. Each input is copied to its part of the output by a map, made on
 * the stack as the call runs; or if all are contiguous, directly. On a CPU the output is cut into
 * bands along its slowest axis, so that threads share even small inputs, and narrow ones meet in
 * cache. */
#include <inttypes.h>

#include "concat.h"
#include "map/map.h"

enum {
    OUT = 1,
    BAND_BYTES = 16 * 1024,  /* of the output, at least */
    PIECE_BYTES = 4 * 1024,  /* of an average input in a band, to repay starting its copy */
    LARGE_BYTES = 64 * 1024, /* of an input, from which threads can share its copy */
    STREAMED_RUN = 2048,     /* shorter runs of the output share too many cache lines to stream */
    SHORT_RUN = 8            /* elements: fewer are moved one at a time */
};

typedef struct joining {
    int axis, band_axis;
    int64_t band;   /* positions of that axis */
    bool is_banded; /* threads take whole bands; if not, they share each copy */
    bool is_contiguous;
} joining;

static const wick_tensor *input_at(const wick_plan *plan, size_t index) {
    return index == 0 ? &plan->operands[0] : &plan->extras[index - 1];
}

static wick_status check_input(const wick_request *request, size_t extra, int axis) {
    const wick_tensor *first = request->operands[0], *x = &request->extras[extra];
    if (x->dtype != first->dtype)
        return wick_fail(WICK_ERROR_DTYPE,
                         "concat: input 0 is %s but input %zu is %s; dtypes are never promoted, so "
                         "use cast",
                         wick_dtype_name(first->dtype), extra + 1, wick_dtype_name(x->dtype));
    bool fits = x->rank == first->rank;
    for (int i = 0; fits && i < x->rank; i++)
        fits = i == axis || x->shape[i] == first->shape[i];
    if (!fits)
        return wick_fail(WICK_ERROR_SHAPE,
                         "concat: input 0 has shape %s and input %zu has shape %s, but they may "
                         "differ only on axis %d",
                         wick_format_shape(first->rank, first->shape).text, extra + 1,
                         wick_format_shape(x->rank, x->shape).text, axis);
    return WICK_OK;
}

static wick_status read_axis(const wick_request *request, const wick_plan *plan, int *axis) {
    const wick_tensor *first = request->operands[0];
    return wick_resolve_axis("concat", "input 0", first, first->rank, plan->params[0].i64, axis);
}

static wick_status infer_concat(const wick_request *request, const wick_plan *plan,
                                wick_tensor *outputs) {
    int axis;
    WICK_TRY(read_axis(request, plan, &axis));
    outputs[0] = *request->operands[0];
    int64_t *total = &outputs[0].shape[axis];
    for (size_t i = 0; i < request->extra_count; i++) {
        WICK_TRY(check_input(request, i, axis));
        if (__builtin_add_overflow(*total, request->extras[i].shape[axis], total))
            return wick_fail(WICK_ERROR_SHAPE, "concat: the sizes on axis %d overflow", axis);
    }
    return WICK_OK;
}

static int slowest_axis(const wick_tensor *x) {
    int slowest = 0;
    for (int axis = 1; axis < x->rank; axis++)
        if (x->shape[slowest] == 1 ||
            (x->shape[axis] > 1 &&
             wick_magnitude(x->strides[axis]) > wick_magnitude(x->strides[slowest])))
            slowest = axis;
    return slowest;
}

static bool is_all_contiguous(const wick_plan *plan) {
    for (size_t i = 0; i <= plan->extra_count; i++)
        if (!wick_is_contiguous(input_at(plan, i)))
            return false;
    return wick_is_contiguous(&plan->operands[OUT]);
}

static void plan_bands(wick_plan *plan, joining *join) {
    const wick_tensor *out = &plan->operands[OUT];
    const int64_t size = wick_dtype_bytes[out->dtype], inputs = (int64_t)plan->extra_count + 1;
    const int64_t elements = wick_element_count(out), bytes = elements * size;
    const int64_t length = out->shape[join->axis];
    const int64_t run =
        (length > 1 ? length * wick_magnitude(out->strides[join->axis]) * size : bytes) / inputs;
    plan->threads =
        wick_threads_worth(plan->context, (double)elements * (double)(4 * size + 1) / 64);
    plan->streams =
        wick_can_stream(plan) && run >= STREAMED_RUN && bytes > plan->context->caches.last / 2;

    /* Bands of a strided input could cut across its cache lines, so only small ones get them. */
    const int64_t positions = out->shape[join->band_axis];
    const int64_t wanted = join->band_axis == join->axis ? 0 : inputs * PIECE_BYTES;
    join->is_banded =
        positions >= 2 * plan->threads && (join->is_contiguous || bytes / inputs < LARGE_BYTES);
    join->band = wick_greater(wanted, BAND_BYTES) / (bytes / positions) + 1;
}

static wick_status plan_concat(const wick_request *request, wick_plan *plan) {
    joining *join = (joining *)plan->state;
    *join = (joining){.band_axis = slowest_axis(&plan->operands[OUT]),
                      .is_contiguous = is_all_contiguous(plan)};
    WICK_TRY(read_axis(request, plan, &join->axis));
    plan->variant = join->is_contiguous ? "contiguous" : "strided";
    if (plan->device.type == WICK_CPU)
        plan_bands(plan, join);
    return WICK_OK;
}

typedef struct task {
    const wick_plan *plan;
    const wick_run *run;
    const joining *join;
    const struct wick_concat_leaves *leaves;
} task;

/* An input's share of a band. */
typedef struct piece {
    const wick_tensor *x;
    char *data;
    int64_t start;      /* where the input begins in the output, on the joined axis */
    int64_t first, end; /* its own positions on the bands' axis */
} piece;

static void narrow(wick_tensor *x, int axis, int64_t first, int64_t end) {
    const int64_t skipped = first * x->strides[axis] * wick_dtype_bytes[x->dtype];
    x->data = (void *)((uintptr_t)x->data + (uintptr_t)skipped); /* it is null as a plan is made */
    x->shape[axis] = end - first;
}

static void run_on_cpu(const task *t, wick_map *map, void *const *data) {
    wick_schedule_map(map, t->plan->context,
                      (wick_map_leaf){t->leaves->copy, .cost = 1, .is_copy = true,
                                      .can_stream = wick_can_stream(t->plan)});
    if (t->join->is_banded)
        map->threads = 1;
    if (t->plan->streams && !map->is_staged) {
        map->streams = true;
        map->is_single = false;
    }
    wick_run_map(map, NULL, data);
}

static wick_status copy_as_map(const task *t, const piece *p) {
    const wick_plan *plan = t->plan;
    wick_tensor from = *p->x, to = plan->operands[OUT];
    from.data = p->data;
    to.data = t->run->data[OUT];
    narrow(&to, t->join->axis, p->start, p->start + from.shape[t->join->axis]);
    narrow(&to, t->join->band_axis, p->first, p->end);
    narrow(&from, t->join->band_axis, p->first, p->end);

    wick_map map;
    wick_lay_out(&map.layout, (const wick_tensor *[]){&from, &to}, 1, 2);
    if (plan->device.type == WICK_CUDA)
        return wick_run_cuda_map(
            plan, &map.layout, &(wick_run){{from.data, to.data}, .only_loads = t->run->only_loads});
    run_on_cpu(t, &map, (void *[]){from.data, to.data});
    return WICK_OK;
}

/* Contiguous operands are rows: one for each position before the joined axis. */
static void copy_rows(const task *t, const piece *p) {
    const wick_tensor *out = &t->plan->operands[OUT];
    const int axis = t->join->axis;
    const ptrdiff_t size = wick_dtype_bytes[out->dtype];
    ptrdiff_t between = 1, unit = size; /* rows to a band's position; bytes to one on the axis */
    for (int i = t->join->band_axis + 1; i < axis; i++)
        between *= out->shape[i];
    for (int i = axis + 1; i < out->rank; i++)
        unit *= out->shape[i];
    ptrdiff_t run = p->x->shape[axis] * unit, rows = (p->end - p->first) * between;
    wick_grid from = {p->data, run, size},
              to = {(char *)t->run->data[OUT] + p->start * unit, out->shape[axis] * unit, size};
    const bool is_along = t->join->band_axis == axis;
    from.data += p->first * (is_along ? unit : between * from.pitch);
    to.data += p->first * (is_along ? unit : between * to.pitch);
    if (is_along)
        run = rows * unit, rows = 1;
    if (run < SHORT_RUN * size) {
        wick_move_grid(t->plan->context->movers, size, to, from, rows, run >> wick_log2(size));
        return;
    }
    wick_tile tile;
    tile.rows = (size_t)rows;
    tile.columns = (size_t)run >> wick_log2(size);
    tile.stream = false;
    tile.operands[0] = (wick_rows){from.data, from.pitch, 1};
    tile.operands[1] = (wick_rows){to.data, to.pitch, 1};
    t->leaves->copy(&tile);
}

/* Fills the output from `first` to `end` on the bands' axis. */
static wick_status copy_band(const task *t, int64_t first, int64_t end) {
    const joining *join = t->join;
    const bool is_direct = t->plan->device.type == WICK_CPU && join->is_contiguous &&
                           !t->plan->streams && join->band_axis <= join->axis &&
                           (join->is_banded || t->plan->threads == 1);
    piece p = {.start = 0};
    for (size_t i = 0; i <= t->plan->extra_count; i++, p.start += p.x->shape[join->axis]) {
        p.x = input_at(t->plan, i);
        const int64_t shift = join->band_axis == join->axis ? p.start : 0,
                      size = p.x->shape[join->band_axis];
        p.first = wick_greater(first - shift, 0);
        p.end = wick_lesser(end - shift, size);
        if (p.first >= p.end || p.x->shape[join->axis] == 0)
            continue;
        p.data = i == 0 ? t->run->data[0] : (char *)wick_extra_data(t->plan, t->run, i - 1);
        if (is_direct)
            copy_rows(t, &p);
        else
            WICK_TRY(copy_as_map(t, &p));
    }
    return WICK_OK;
}

/* Several bands are taken as one unless inputs must meet in the cache. */
static void copy_bands(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const task *t = argument;
    const joining *join = t->join;
    const size_t step = join->band_axis == join->axis || t->plan->streams ? end - first : 1;
    for (size_t band = first; band < end; band += step)
        copy_band(t, (int64_t)band * join->band, (int64_t)(band + step) * join->band);
}

static wick_status run_concat(const wick_plan *plan, const wick_run *run) {
    const joining *join = (const joining *)plan->state;
    const int64_t positions = plan->operands[OUT].shape[join->band_axis];
    const task t = {plan, run, join, plan->leaves};
    if (!join->is_banded || positions <= join->band)
        return copy_band(&t, 0, positions);
    wick_share_work(plan->context, plan->threads, (size_t)wick_pieces(positions, join->band),
                    copy_bands, &t);
    return WICK_OK;
}

static void explain_concat(const wick_plan *plan, wick_text *text) {
    const joining *join = (const joining *)plan->state;
    wick_append(text, "  %zu inputs are copied", plan->extra_count + 1);
    if (join->is_banded)
        wick_append(text, ", in bands of %" PRId64 " along axis %d", join->band, join->band_axis);
    wick_append(text, "%s\n", plan->streams ? ", and stored past the cache" : "");
}

const wick_planner wick_concat_planner = {
    .infer = infer_concat, .plan = plan_concat, .run = run_concat, .explain = explain_concat};
