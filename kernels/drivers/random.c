/* The planners of uniform and normal. Element i, in row-major order, is made from word offset + i
 * of the seed's stream, so neither the layout nor the threads change it. */
#include <float.h>
#include <math.h>

#include "engine.h"
#include "random.h"
#include "random_problem.h"

enum {
    SEED,
    OFFSET,
    FIRST_NUMBER, /* lo or mean */
    SECOND_NUMBER /* hi or std */
};

enum {
    TILE = 1024,            /* elements */
    LONG_ROW = 64,          /* a shorter row goes by way of a tile */
    PHILOX_OPERATIONS = 80, /* for one counter, over its ten rounds */
    CYCLES = 2,             /* for each element */
    BLOCK_THREADS = 256
};

/* A plan's state. */
typedef struct job {
    wick_random_problem problem;
    wick_axes axes; /* the output's, in their own order */
} job;

static wick_dtype dtype_of(const wick_plan *plan) {
    return plan->signature->dtypes[0];
}

static uint64_t words_per_counter(const wick_plan *plan) {
    return dtype_of(plan) == WICK_F64 ? 2 : 4;
}

/* As it was given, since rounding `lo` to f32 could take it below itself. */
static double number(const wick_request *request, int index) {
    const wick_value value = wick_given_value(request, index);
    return value.kind == WICK_VALUE_FLOAT ? value.as.f
           : value.kind == WICK_VALUE_INT ? (double)value.as.i
                                          : (double)value.as.u;
}

static wick_word real(const wick_plan *plan, double x) {
    return dtype_of(plan) == WICK_F64 ? (wick_word){.f64 = x} : (wick_word){.f32 = (float)x};
}

static const struct float_format {
    int digits, least_exponent; /* as in float.h */
    double highest;
} formats[] = {[WICK_F16] = {11, -13, 65504},
               [WICK_BF16] = {8, FLT_MIN_EXP, 0x1.FEp127},
               [WICK_F32] = {FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX},
               [WICK_F64] = {DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX}};

/* The least value of a dtype that is not below x. */
static double round_up(wick_dtype dtype, double x) {
    const struct float_format *format = &formats[dtype];
    int exponent;
    frexp(x, &exponent);
    exponent = exponent > format->least_exponent ? exponent : format->least_exponent;
    return ldexp(ceil(ldexp(x, format->digits - exponent)), exponent - format->digits);
}

static void keep_shape(const wick_request *request, wick_tensor *outputs) {
    outputs[0] = *request->operands[0];
}

static wick_status infer_uniform(const wick_request *request, const wick_plan *plan,
                                 wick_tensor *outputs) {
    const wick_dtype dtype = dtype_of(plan);
    const double lo = number(request, FIRST_NUMBER), hi = number(request, SECOND_NUMBER);
    const double highest = formats[dtype].highest;
    const char *problem = !(fabs(lo) <= highest && fabs(hi) <= highest) ? "both must be finite in"
                          : !(round_up(dtype, lo) < hi)                 ? "that range holds no"
                          : hi - lo > (dtype == WICK_F64 ? DBL_MAX : FLT_MAX) ? "hi - lo overflows"
                                                                              : NULL;
    if (problem)
        return wick_fail(WICK_ERROR_ARGUMENT, "uniform: lo is %.15g and hi is %.15g, but %s %s", lo,
                         hi, problem, wick_dtype_name(dtype));
    keep_shape(request, outputs);
    return WICK_OK;
}

static wick_status infer_normal(const wick_request *request, const wick_plan *plan,
                                wick_tensor *outputs) {
    (void)plan;
    const double mean = number(request, FIRST_NUMBER), std = number(request, SECOND_NUMBER);
    if (!isfinite(mean) || !isfinite(std) || std < 0)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "normal: mean is %.15g and std is %.15g, but both must be finite, and std "
                         "not negative",
                         mean, std);
    keep_shape(request, outputs);
    return WICK_OK;
}

static void lay_out(const wick_tensor *out, wick_axes *axes) {
    wick_begin_axes(axes, 1);
    for (int back = 1; back <= out->rank; back++)
        wick_add_axis(axes, wick_size_from_end(out, back))->strides[0] =
            wick_stride_from_end(out, back);
    wick_merge_axes(axes);
    if (axes->count == 1) /* a lone element counts as adjacent */
        axes->at[0].strides[0] = wick_dtype_bytes[out->dtype];
}

static bool writes_in_place(const wick_plan *plan, const job *work) {
    return work->axes.at[0].strides[0] == wick_dtype_bytes[dtype_of(plan)] &&
           (work->axes.rank == 1 || work->axes.at[0].size >= LONG_ROW);
}

static job *begin_job(wick_plan *plan) {
    job *made = (job *)plan->state;
    const uint64_t offset = plan->params[OFFSET].u64, words = words_per_counter(plan);
    lay_out(&plan->operands[0], &made->axes);
    made->problem = (wick_random_problem){.seed = plan->params[SEED],
                                          .first_counter = offset / words,
                                          .skipped = offset % words,
                                          .count = (uint64_t)made->axes.count,
                                          .rank = made->axes.rank};
    for (int axis = 0; axis < made->axes.rank; axis++) {
        made->problem.size[axis] = made->axes.at[axis].size;
        made->problem.stride[axis] = made->axes.at[axis].strides[0];
    }
    plan->operations = (double)made->axes.count * PHILOX_OPERATIONS / (double)words;
    if (!writes_in_place(plan, made)) {
        plan->variant = "strided";
        wick_mark_slow(plan, 0,
                       "is written by way of a buffer, as it lacks long rows of adjacent elements");
    }
    if (plan->device.type == WICK_CPU)
        plan->threads = wick_threads_worth(plan->context, (double)made->axes.count * CYCLES);
    return made;
}

static wick_status plan_uniform(const wick_request *request, wick_plan *plan) {
    const double lo = number(request, FIRST_NUMBER), hi = number(request, SECOND_NUMBER);
    wick_word *params = begin_job(plan)->problem.params;
    params[0] = real(plan, lo);
    params[1] = real(plan, hi - lo);
    params[2] = real(plan, round_up(dtype_of(plan), lo));
    params[3] = real(plan, -round_up(dtype_of(plan), -nextafter(hi, -INFINITY)));
    return WICK_OK;
}

static wick_status plan_normal(const wick_request *request, wick_plan *plan) {
    (void)request;
    wick_word *params = begin_job(plan)->problem.params;
    params[0] = plan->params[FIRST_NUMBER];
    params[1] = plan->params[SECOND_NUMBER];
    return WICK_OK;
}

typedef struct filling {
    const wick_plan *plan;
    const job *work;
    const struct wick_random_leaves *leaves;
    char *out;
} filling;

static void fill_tile(const filling *f, ptrdiff_t first, ptrdiff_t count) {
    _Alignas(WICK_LINE_BYTES) uint64_t bits[TILE + 2 * WICK_COUNTED_STEP], staged[TILE];
    const job *work = f->work;
    const uint64_t words = words_per_counter(f->plan), word_bytes = WICK_COUNTER_BYTES / words;
    f->leaves->bits(bits, work->problem.first_counter + (uint64_t)first / words,
                    (work->problem.skipped + (uint64_t)count + words - 1) / words,
                    &work->problem.seed);
    const char *from = (const char *)bits + work->problem.skipped * word_bytes;
    const wick_axes *axes = &work->axes;
    if (!writes_in_place(f->plan, work)) {
        const ptrdiff_t size = wick_dtype_bytes[dtype_of(f->plan)];
        const wick_region region = {.data = f->out,
                                    .size = size,
                                    .rows = 1,
                                    .axes = axes,
                                    .first = first,
                                    .columns = count,
                                    .stage = {(char *)staged, 0, size}};
        wick_map_row(f->leaves->shape, work->problem.params, count, from, staged, NULL);
        wick_move_region(f->plan->context->movers, &region, WICK_FROM_STAGE);
        return;
    }
    for (ptrdiff_t done = 0, columns; done < count; done += columns) {
        columns = wick_lesser(wick_run_from(axes->at, first + done), count - done);
        wick_map_row(f->leaves->shape, work->problem.params, columns,
                     from + (uint64_t)done * word_bytes,
                     f->out + wick_offset_on(axes, 0, 0, first + done), NULL);
    }
}

static void fill_tiles(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const filling *f = argument;
    for (ptrdiff_t tile = (ptrdiff_t)first; tile < (ptrdiff_t)end; tile++)
        fill_tile(f, tile * TILE, wick_lesser(f->work->axes.count - tile * TILE, TILE));
}

static wick_status run_random(const wick_plan *plan, const wick_run *run) {
    const job *work = (const job *)plan->state;
    if (plan->device.type == WICK_CUDA) {
        const uint64_t counters =
            (work->problem.skipped + work->problem.count - 1) / words_per_counter(plan) + 1;
        return wick_cuda_launch(
            plan, run,
            &(wick_launch){.variant = "random",
                           .blocks = (counters - 1) / BLOCK_THREADS + 1,
                           .threads = BLOCK_THREADS,
                           .arguments = (void *[]){(void *)run->data, (void *)&work->problem}});
    }
    const filling f = {plan, work, plan->leaves, run->data[0]};
    wick_share_work(plan->context, plan->threads, (size_t)wick_pieces(work->axes.count, TILE),
                    fill_tiles, &f);
    return WICK_OK;
}

static void explain_random(const wick_plan *plan, wick_text *text) {
    const job *work = (const job *)plan->state;
    wick_append(text, "  Philox from counter %llu, with %d elements to a counter\n",
                (unsigned long long)work->problem.first_counter, (int)words_per_counter(plan));
}

const wick_planner wick_uniform_planner = {
    .infer = infer_uniform, .plan = plan_uniform, .run = run_random, .explain = explain_random};
const wick_planner wick_normal_planner = {
    .infer = infer_normal, .plan = plan_normal, .run = run_random, .explain = explain_random};
