/* The planner of concat. Each input is copied to its part of the output by a map's plan, made on
 * the stack as the call runs. On a CPU the output is cut into bands, along the axis that is slowest
 * in memory, so that threads share even small inputs, and narrow ones meet in the cache. */
#include <inttypes.h>

#include "axis.h"
#include "concat.h"
#include "cuda/cuda.h"
#include "plan.h"

enum {
    OUT = 1,
    BAND_BYTES = 64 * 1024, /* of the output, at least */
    PIECE_BYTES = 4 * 1024, /* of an average input in a band, to repay planning its copy */
    STREAMED_RUN = 2048     /* shorter runs of the output share too many cache lines to stream */
};

typedef struct joining {
    int axis, band_axis;
    int64_t band;   /* positions of that axis */
    bool is_banded; /* threads take whole bands; if not, they share each copy */
    bool streams;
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

static wick_status infer_concat(const wick_request *request, const wick_plan *plan,
                                wick_tensor *outputs) {
    int axis;
    WICK_TRY(wick_resolve_axis(request, plan->params[0].i64, request->operands[0]->rank, &axis));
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

static wick_status plan_concat(const wick_request *request, wick_plan *plan) {
    joining *join = (joining *)plan->state;
    const wick_tensor *out = &plan->operands[OUT];
    WICK_TRY(wick_resolve_axis(request, plan->params[0].i64, out->rank, &join->axis));
    const int64_t size = wick_dtype_bytes[out->dtype], inputs = (int64_t)plan->extra_count + 1;
    const int64_t elements = wick_element_count(out), bytes = elements * size;
    join->band_axis = slowest_axis(out);
    const int64_t positions = out->shape[join->band_axis];
    join->band = positions;
    join->is_banded = join->streams = false;
    plan->variant = is_all_contiguous(plan) ? "contiguous" : "strided";
    if (plan->device.type == WICK_CUDA)
        return WICK_OK;

    plan->threads = wick_threads_worth(plan->context, elements, 4 * size + 1);
    const int64_t run =
        out->shape[join->axis] / inputs * wick_magnitude(out->strides[join->axis]) * size;
    join->streams = plan->level > 0 && plan->context->movers->fence && run >= STREAMED_RUN &&
                    (size_t)bytes > plan->context->cache_bytes / 2;
    const int64_t pieces = join->band_axis == join->axis ? 1 : inputs;
    const int64_t band_bytes =
        pieces * PIECE_BYTES > BAND_BYTES ? pieces * PIECE_BYTES : BAND_BYTES;
    /* Bands of a strided input would cut across its cache lines, so only small ones get them. */
    join->is_banded =
        positions >= 2 * plan->threads && (is_all_contiguous(plan) || bytes / inputs < BAND_BYTES);
    if (join->is_banded)
        join->band = band_bytes / (bytes / positions) + 1;
    return WICK_OK;
}

typedef struct task {
    const wick_plan *plan;
    const wick_run *run;
} task;

static void narrow(wick_tensor *x, int axis, int64_t first, int64_t end) {
    const int64_t skipped = first * x->strides[axis] * wick_dtype_bytes[x->dtype];
    x->data = (void *)((uintptr_t)x->data + (uintptr_t)skipped); /* it is null as a plan is made */
    x->shape[axis] = end - first;
}

static wick_status copy(const task *t, const wick_tensor *from, const wick_tensor *to) {
    const wick_plan *plan = t->plan;
    const joining *join = (const joining *)plan->state;
    const wick_request request = {plan->op, .operands = (const wick_tensor *[]){from, to}};
    wick_signature signature = {.cuda = plan->signature->cuda, .cost = 1, .is_copy = true};
    wick_plan piece;
    piece.context = plan->context;
    piece.op = plan->op;
    piece.signature = &signature;
    piece.device = plan->device;
    piece.params[0] = plan->params[0];
    wick_lay_out(&request, &piece.layout);
    if (plan->device.type == WICK_CUDA)
        return wick_cuda_map(&piece,
                             &(wick_run){{from->data, to->data}, .only_loads = t->run->only_loads});

    const struct wick_concat_leaves *leaves = plan->signature->kernels[plan->level].table;
    signature.kernels[plan->level].map = leaves->copy;
    wick_map_schedule(&piece);
    if (join->is_banded)
        piece.schedule.threads = 1;
    if (join->streams && !piece.schedule.is_staged) {
        piece.schedule.streams = true;
        piece.schedule.is_single = false;
    }
    wick_map_run(&piece, (void *[]){from->data, to->data});
    return WICK_OK;
}

/* Fills the output from `first` to `end` on the bands' axis. */
static wick_status copy_band(const task *t, int64_t first, int64_t end) {
    const wick_plan *plan = t->plan;
    const joining *join = (const joining *)plan->state;
    int64_t start = 0;
    for (size_t i = 0; i <= plan->extra_count; start += input_at(plan, i++)->shape[join->axis]) {
        const int64_t shift = join->band_axis == join->axis ? start : 0;
        const int64_t size = input_at(plan, i)->shape[join->band_axis];
        const int64_t low = first > shift ? first - shift : 0;
        const int64_t high = end - shift < size ? end - shift : size;
        if (low >= high || input_at(plan, i)->shape[join->axis] == 0)
            continue;
        wick_tensor from = *input_at(plan, i), to = plan->operands[OUT];
        if (!t->run->only_loads) {
            from.data = i == 0 ? t->run->data[0] : (void *)wick_extra_data(plan, t->run, i - 1);
            to.data = t->run->data[OUT];
        }
        narrow(&to, join->axis, start, start + from.shape[join->axis]);
        narrow(&to, join->band_axis, low, high);
        narrow(&from, join->band_axis, low, high);
        WICK_TRY(copy(t, &from, &to));
    }
    return WICK_OK;
}

/* Bands that follow each other in every input are copied as one. */
static void copy_bands(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const task *t = argument;
    const joining *join = (const joining *)t->plan->state;
    const size_t step = join->band_axis == join->axis || join->streams ? end - first : 1;
    for (size_t band = first; band < end; band += step)
        copy_band(t, (int64_t)band * join->band, (int64_t)(band + step) * join->band);
}

static wick_status run_concat(const wick_plan *plan, const wick_run *run) {
    const joining *join = (const joining *)plan->state;
    const int64_t positions = plan->operands[OUT].shape[join->band_axis];
    const task t = {plan, run};
    if (!join->is_banded)
        return copy_band(&t, 0, positions);
    wick_share_work(plan->context, plan->threads, (size_t)((positions - 1) / join->band + 1),
                    copy_bands, &t);
    return WICK_OK;
}

static void explain_concat(const wick_plan *plan, wick_text *text) {
    const joining *join = (const joining *)plan->state;
    wick_append(text, "  %zu inputs are copied", plan->extra_count + 1);
    if (join->is_banded)
        wick_append(text, ", in bands of %" PRId64 " along axis %d", join->band, join->band_axis);
    wick_append(text, "%s\n", join->streams ? ", and stored past the cache" : "");
}

const wick_planner wick_concat_planner = {
    .infer = infer_concat, .plan = plan_concat, .run = run_concat, .explain = explain_concat};
