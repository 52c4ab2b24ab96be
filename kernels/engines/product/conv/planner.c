/* Planning a convolution, or the packing of its weight: all that follows from the schedule. */
#include <string.h>

#include "../cuda.h"
#include "../describe.h"
#include "task.h"

_Static_assert(sizeof(wick_conv) <= WICK_STATE_BYTES, "a convolution must fit a plan's state");

wick_status wick_read_winograd(const wick_plan *plan, int *asked) {
    const wick_op *op = plan->op;
    const wick_dtype *dtypes = plan->signature->dtypes + wick_operand_count(op);
    int64_t given = 0;
    for (int i = 0; i < op->param_count; i++)
        if (dtypes[i] == WICK_I64 && strcmp(op->params[i].name, "winograd") == 0)
            given = plan->params[i].i64;
    *asked = (int)given;
    if (given >= 0 && given <= 4 && given != 3)
        return WICK_OK;
    return wick_fail(
        WICK_ERROR_ARGUMENT,
        "%s: winograd is %lld, but must be 0 (off), 1 (on), or a tile's side of 2 or 4", op->name,
        (long long)given);
}

/* Settles what the weight's shape and dtype do, with the kernels that it would be packed for. */
static wick_status begin(const wick_plan *plan, wick_conv *conv, wick_factors factors) {
    wick_product *product = &conv->product;
    const wick_loop *groups = &product->batch[product->batch_count - 1], columns = product->columns;
    const wick_microkernel *sums = wick_microkernel_for(plan->context, factors.b);
    conv->is_narrow = columns.extent <= wick_lesser(WICK_NARROW_COLUMNS, sums->lanes);
    conv->is_grouped = conv->is_narrow && groups->extent > columns.extent;
    conv->kernels = conv->is_narrow ? sums : wick_choose_microkernel(plan->context, factors);
    conv->windows = conv->kernels->sums->windows;
    conv->size = sums->size;
    conv->lanes = conv->kernels->lanes;
    conv->width = conv->is_narrow ? conv->lanes : conv->kernels->nr;
    conv->last = product->window_count - 1;
    conv->phases = wick_count_phases(product);
    conv->weights = (wick_conv_weights){.dtype = factors.b};
    if (conv->is_grouped)
        wick_swap_in_groups(product);
    return wick_read_winograd(plan, &conv->winograd);
}

/* Packing */

static void mix_loop(int64_t *hash, const wick_loop *loop, int64_t period) {
    const int64_t words[] = {loop->extent, loop->strides[WICK_W],
                             wick_lesser(period, loop->extent)};
    for (int i = 0; i < 3 && loop->extent > 1; i++) {
        const uint64_t mixed = (uint64_t)(*hash ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
        *hash = (int64_t)(mixed ^ mixed >> 29);
    }
}

/* Lays out a packed weight, and sums up all that settles where each element goes. One that was
 * packed already keeps its precision, and if it has no transform stays so, whatever a call says. */
static wick_status begin_packed(const wick_plan *plan, const wick_tensor *weight, wick_conv *conv,
                                int64_t *layout) {
    const wick_product *product = &conv->product;
    const wick_packing *given = wick_packing_of(weight);
    const wick_dtype precision = given ? given->precision : wick_precision_of(plan);
    WICK_TRY(
        begin(plan, conv, (wick_factors){weight->dtype, weight->dtype, .precision = precision}));
    const int side = given && !given->layout[0] ? 0 : wick_side_to_pack(conv, precision);
    wick_lay_out_weights(conv, conv->kernels, wick_packed_dtype(conv->kernels, weight->dtype), side,
                         wick_may_take_winograd(conv));
    layout[0] = side;
    layout[1] = product->origins[WICK_W];
    layout[2] = conv->is_narrow;
    mix_loop(&layout[3], &product->columns, 1);
    mix_loop(&layout[4], &product->channels, 1);
    for (int i = 0; i < product->batch_count; i++)
        mix_loop(&layout[5], &product->batch[i], 1);
    for (int i = 0; i < product->window_count; i++)
        mix_loop(&layout[6], &product->windows[i].taps, wick_period(&product->windows[i]));
    return WICK_OK;
}

static wick_status begin_packing(const wick_request *request, const wick_plan *plan,
                                 wick_conv *conv, int64_t *layout) {
    WICK_TRY(wick_describe_weight(request, plan, WICK_WEIGHT_OPERAND, &conv->product));
    conv->product.dtypes[WICK_W] = request->operands[WICK_WEIGHT_OPERAND]->dtype;
    return begin_packed(plan, request->operands[WICK_WEIGHT_OPERAND], conv, layout);
}

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    wick_conv conv;
    WICK_TRY(begin_packing(request, plan, &conv, packing->layout));
    if (__builtin_mul_overflow(wick_product_batches(&conv.product) * conv.weights.panels,
                               conv.weights.panel_bytes, &packing->bytes))
        packing->bytes = PTRDIFF_MAX;
    return WICK_OK;
}

static wick_status pack(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing) {
    const wick_allocator *allocator = &plan->context->allocator;
    wick_conv conv;
    void *spare;
    WICK_TRY(begin_packing(request, plan, &conv, (int64_t[WICK_LAYOUT_WORDS]){0}));
    conv.thread_bytes = wick_spare_bytes(&conv);
    WICK_TRY(wick_host_allocate(allocator, "pack", conv.thread_bytes, &spare));
    wick_pack_pass(&(wick_pass){&conv, plan->context, packing->weight.data, packing->memory, spare,
                                0, wick_product_batches(&conv.product), 0, conv.weights.panels},
                   1);
    allocator->release(allocator->state, spare, conv.thread_bytes);
    return WICK_OK;
}

const wick_packer wick_conv_packer = {WICK_WEIGHT_OPERAND, lay_out, pack, wick_reorder_cuda_weight};

/* Calls */

/* Whether the kernels can read x where it lies. So that no product of strides overflows, a window
 * must not step far beyond x. */
static bool reads_in_place(const wick_conv *conv) {
    const wick_loop *columns = &conv->product.columns, *channels = &conv->product.channels;
    bool fits = conv->product.dtypes[WICK_X] == conv->kernels->dtype;
    for (int i = 0; i <= conv->last; i++) {
        const wick_window *window = &conv->product.windows[i];
        fits &= (conv->schedule.path == WICK_CONV_ACROSS || !wick_is_padded(window)) &&
                window->step <= window->size &&
                (window->taps.extent - 1) * window->dilation <= 2 * window->size;
    }
    if (conv->schedule.path == WICK_CONV_ACROSS)
        return fits && columns->strides[WICK_X] == 1 && columns->extent % conv->lanes == 0;
    return fits && conv->schedule.path == WICK_CONV_DIRECT &&
           channels->extent % conv->kernels->kr == 0 &&
           (channels->strides[WICK_X] == 1 || channels->extent == 1);
}

/* Whether x must be staged before it is converted: a packer takes only whole adjacent vectors. */
static bool converts_later(const wick_conv *conv) {
    const wick_product *product = &conv->product;
    const wick_conv_path path = conv->schedule.path;
    const wick_loop *inner = path == WICK_CONV_ACROSS ? &product->columns : &product->channels;
    const ptrdiff_t size =
        wick_greater(conv->kernels->size, wick_dtype_bytes[product->dtypes[WICK_X]]);
    return product->dtypes[WICK_X] != conv->kernels->dtype &&
           (path == WICK_CONV_ALONG || inner->strides[WICK_X] != 1 ||
            inner->extent * size % (conv->lanes * conv->size) != 0);
}

/* Whether the kernels can write the output. A microkernel needs rows that are evenly spaced, and
 * the others whole vectors. */
static bool writes_in_place(const wick_conv *conv) {
    const wick_window *windows = conv->product.windows, *last = &windows[conv->last];
    const wick_conv_path path = conv->schedule.path;
    const wick_loop *lanes = path == WICK_CONV_ALONG ? &last->rows : &conv->product.columns;
    const wick_dtype dtype = conv->product.dtypes[WICK_OUT];
    const bool is_direct = path == WICK_CONV_DIRECT;
    bool fits = !conv->product.epilogue.op && lanes->strides[WICK_OUT] == 1 &&
                (dtype == conv->kernels->sums->dtype ||
                 (is_direct && wick_narrows_to(conv->kernels, dtype))) &&
                (is_direct || lanes->extent % conv->lanes == 0) &&
                (path != WICK_CONV_ALONG || last->divisor == 1);
    ptrdiff_t pitch = last->rows.strides[WICK_OUT];
    for (int i = conv->last; fits && is_direct && i >= 0; i--) {
        const wick_loop *rows = &windows[i].rows;
        fits = windows[i].divisor == 1 && (rows->extent == 1 || rows->strides[WICK_OUT] == pitch);
        pitch *= fits ? rows->extent : 0;
    }
    return fits;
}

/* The bytes of the parts of a thread's workspace that depend on the path. */
typedef struct needs {
    ptrdiff_t staged, sums, table, spare;
} needs;

static needs needs_of(const wick_conv *conv, ptrdiff_t box_rows) {
    const wick_conv_schedule *s = &conv->schedule;
    const ptrdiff_t depth = wick_product_depth(&conv->product), size = conv->size;
    const ptrdiff_t channels = conv->product.channels.extent, line = s->box[conv->last];
    if (s->path == WICK_CONV_DIRECT)
        return (needs){.sums = box_rows * s->block_columns * size,
                       .table = (box_rows + depth / channels) * (ptrdiff_t)sizeof(ptrdiff_t)};
    if (s->path == WICK_CONV_WINOGRAD) {
        const ptrdiff_t tiles = wick_pieces(wick_count_tiles(conv, s->side), s->tile_splits);
        const ptrdiff_t points = wick_points_of(s->side), made = s->transforms_ahead ? 0 : points;
        return (needs){box_rows * s->block_columns * size, /* the output passes through it */
                       points * wick_point_bytes(conv, tiles, s->block_columns),
                       points * wick_point_bytes(conv, tiles, channels),
                       made * wick_point_bytes(conv, s->block_channels, conv->width)};
    }
    const ptrdiff_t lines = conv->last > 0 ? s->box[conv->last - 1] : 1;
    const ptrdiff_t sums = s->path == WICK_CONV_ACROSS
                               ? wick_greater(s->block_rows, line) * s->task_columns
                               : wick_round_up(line, conv->lanes) * lines;
    return (needs){.sums = conv->in_output ? 0 : sums * size,
                   .table = depth * (ptrdiff_t)sizeof(wick_depthwise_line),
                   .spare = s->path == WICK_CONV_ALONG ? (depth + 1) * conv->lanes * size : 0};
}

static void reserve(wick_conv *conv, wick_plan *plan, needs need) {
    const wick_conv_schedule *s = &conv->schedule;
    const wick_microkernel *kernels = conv->kernels;
    const wick_dtype x = conv->product.dtypes[WICK_X];
    const bool is_packed = conv->product.is_packed;
    const ptrdiff_t staged =
        conv->in_place ? 0 : wick_greater(conv->input.elements * kernels->size, need.staged);
    const ptrdiff_t packing = is_packed ? 0 : (ptrdiff_t)wick_spare_bytes(conv);
    conv->staged_at = wick_reserve(plan, 1, (size_t)(staged + conv->lanes * conv->size));
    conv->raw_at = wick_reserve(plan, conv->input.is_raw_first ? (size_t)conv->input.elements : 0,
                                wick_dtype_bytes[x]);
    conv->sums_at = wick_reserve(plan, 1, (size_t)need.sums);
    conv->bias_at = wick_reserve(plan, (size_t)s->task_columns, (size_t)conv->size);
    conv->table_at = wick_reserve(plan, 1, (size_t)need.table);
    conv->spare_at = wick_reserve(plan, 1, (size_t)wick_greater(need.spare, packing));
    conv->widened_at =
        wick_reserve(plan, s->widens ? (size_t)wick_product_depth(&conv->product) : 0,
                     (size_t)(s->block_columns * conv->size));
    conv->thread_bytes = plan->workspace;
    plan->workspace = 0;
    wick_reserve(plan, is_packed ? 0 : (size_t)(s->pass_batches * s->pass_panels),
                 (size_t)conv->weights.panel_bytes);
    conv->threads_at = wick_reserve(plan, (size_t)s->threads, conv->thread_bytes);
}

/* A user's op may lay its weight out by the shape of another operand, which `pack` never saw. */
static wick_status begin_call(const wick_plan *plan, wick_conv *conv) {
    const wick_product *product = &conv->product;
    const wick_tensor *weight = &plan->operands[WICK_WEIGHT_OPERAND];
    const wick_packing *packing = wick_packing_of(weight);
    int64_t layout[WICK_LAYOUT_WORDS] = {0};
    if (!packing)
        return begin(plan, conv,
                     (wick_factors){product->dtypes[WICK_X], product->dtypes[WICK_W],
                                    .precision = product->precision});
    WICK_TRY(begin_packed(plan, weight, conv, layout));
    if (memcmp(layout, packing->layout, sizeof layout) == 0)
        return WICK_OK;
    return wick_fail(WICK_ERROR_UNSUPPORTED,
                     "%s: this call has no tiles, so it cannot take this packed weight",
                     plan->op->name);
}

static wick_status plan_conv(const wick_request *request, wick_plan *plan) {
    static const char *const variants[] = {"direct", "across", "along", "winograd"};
    wick_conv *conv = (wick_conv *)plan->state;
    const wick_product *product = &conv->product;
    const wick_conv_schedule *s = &conv->schedule;
    if (wick_suits_lanewise(product)) {
        plan->planner = &wick_lanewise_planner;
        return plan->planner->plan(request, plan);
    }
    WICK_TRY(begin_call(plan, conv));
    wick_choose_conv_path(conv, plan->context);
    conv->kernels = s->kernels;
    if (!product->is_packed)
        wick_lay_out_weights(conv, conv->kernels,
                             wick_panel_dtype(conv->kernels, product->dtypes[WICK_W]),
                             s->transforms_ahead ? s->side : 0, s->side > 0);
    conv->in_place = reads_in_place(conv);
    conv->in_output = writes_in_place(conv);
    conv->input.is_raw_first = converts_later(conv);
    wick_choose_conv_sizes(conv, plan->context);

    const ptrdiff_t box_rows = wick_lay_out_input(conv);
    conv->boxes = wick_count_boxes(conv);
    reserve(conv, plan, needs_of(conv, box_rows));
    plan->target = conv->kernels->target;
    plan->threads = s->threads;
    plan->variant = variants[s->path];
    if (!product->is_packed && product->operands[WICK_W] == WICK_WEIGHT_OPERAND)
        wick_mark_slow(plan, WICK_WEIGHT_OPERAND, WICK_UNPACKED);
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_conv *conv = (const wick_conv *)plan->state;
    const wick_product *product = &conv->product;
    const wick_conv_schedule *s = &conv->schedule;
    wick_append(text, "  %td x (%td rows, %td deep, %td columns), in %td phase%s\n",
                (ptrdiff_t)wick_product_batches(product), (ptrdiff_t)wick_product_rows(product),
                (ptrdiff_t)wick_product_depth(product), (ptrdiff_t)product->columns.extent,
                conv->phases, conv->phases > 1 ? "s" : "");
    if (s->path == WICK_CONV_DIRECT || s->side)
        wick_explain_microkernel(conv->kernels, text);
    wick_append(text, "  tasks of ");
    if (s->side)
        wick_append(text, "%td tiles of side %d",
                    wick_pieces(wick_count_tiles(conv, s->side), s->tile_splits), s->side);
    for (int i = 0; !s->side && i <= conv->last; i++)
        wick_append(text, "%td%s", s->box[i], i < conv->last ? " x " : " rows");
    wick_append(text, " by %td columns, in blocks of %td columns\n  x is %s, and sums go %s\n",
                s->task_columns, s->block_columns, conv->in_place ? "read where it lies" : "staged",
                conv->in_output ? "straight to the output" : "through the output stage");
    if (s->side && !s->transforms_ahead)
        wick_append(text, "  each task transforms the weights, %td channels at a time\n",
                    s->block_channels);
}

const wick_planner wick_conv_planner = {
    .plan = plan_conv, .run = wick_run_conv, .explain = explain, .packer = &wick_conv_packer};
