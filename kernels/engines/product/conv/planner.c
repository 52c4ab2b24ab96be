/* The path for products with sliding windows on the CPU, and its packer. */
#include <string.h>

#include "product/describe.h"
#include "slider.h"

_Static_assert(sizeof(wick_slider) <= WICK_STATE_BYTES, "a slider must fit a plan's state");

/* An op has Winograd's path only if it declares this parameter, as that path rounds differently. */
wick_status wick_read_winograd(const wick_plan *plan, int64_t *asked) {
    const wick_op *op = plan->op;
    const wick_dtype *dtypes = plan->signature->dtypes + wick_operand_count(op);
    *asked = 0;
    for (int i = 0; i < op->param_count; i++)
        if (dtypes[i] == WICK_I64 && strcmp(op->params[i].name, "winograd") == 0)
            *asked = plan->params[i].i64;
    if (*asked >= 0 && *asked <= 4 && *asked != 3)
        return WICK_OK;
    return wick_fail(
        WICK_ERROR_ARGUMENT,
        "%s: winograd is %lld, but must be 0 (off), 1 (on), or a tile's side of 2 or 4", op->name,
        (long long)*asked);
}

/* A packing's layout starts with the side that it was transformed for. */
static wick_weight_form form_of(const wick_packing *packing) {
    return !packing ? WICK_UNPACKED : packing->layout[0] ? WICK_PACKED : WICK_PACKED_PLAIN;
}

/* Arranges the weights of a slider that has its product. */
static wick_status begin_slider(const wick_plan *plan, wick_weight_form form, wick_slider *slider) {
    const wick_dtype dtype = plan->signature->dtypes[slider->product.operands[WICK_W]];
    int64_t asked;
    WICK_TRY(wick_read_winograd(plan, &asked));
    slider->kernels = wick_microkernel_for(plan->context, dtype);
    slider->weights = wick_arrange(&slider->product, slider->kernels, asked, form);
    return WICK_OK;
}

/* Packing */

static void mix(int64_t *hash, int64_t word) {
    const uint64_t product = ((uint64_t)*hash ^ (uint64_t)word) * UINT64_C(0x9e3779b97f4a7c15);
    *hash = (int64_t)(product ^ product >> 29);
}

static void mix_loop(int64_t *hash, const wick_loop *loop, int64_t period) {
    if (loop->extent == 1)
        return;
    mix(hash, loop->extent);
    mix(hash, loop->strides[WICK_W]);
    mix(hash, wick_lesser(period, loop->extent));
}

/* All that settles where each weight goes. */
static void summarise(const wick_slider *slider, int64_t *layout) {
    const wick_product *product = &slider->product;
    layout[0] = slider->weights.is_transformed ? slider->weights.side : 0;
    layout[1] = product->origins[WICK_W];
    layout[2] = slider->weights.is_narrow;
    mix_loop(&layout[3], &product->columns, 1);
    mix_loop(&layout[4], &product->channels, 1);
    for (int i = 0; i < product->batch_count; i++)
        mix_loop(&layout[5], &product->batch[i], 1);
    for (int i = 0; i < product->window_count; i++)
        mix_loop(&layout[6], &product->windows[i].taps, wick_period(&product->windows[i]));
}

static wick_status begin_packing(const wick_request *request, const wick_plan *plan,
                                 wick_slider *slider) {
    const wick_packing *given =
        wick_packing_of(request->operands[WICK_WEIGHT_OPERAND]); /* if it is checked */
    WICK_TRY(wick_describe_weight(request, plan, WICK_WEIGHT_OPERAND, &slider->product));
    return begin_slider(plan, given ? form_of(given) : WICK_PACKED, slider);
}

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    wick_slider slider;
    WICK_TRY(begin_packing(request, plan, &slider));
    summarise(&slider, packing->layout);
    if (__builtin_mul_overflow(wick_product_batches(&slider.product) * slider.weights.panels,
                               slider.weights.panel_bytes, &packing->bytes))
        packing->bytes = PTRDIFF_MAX;
    return WICK_OK;
}

static wick_status pack(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing) {
    const wick_allocator *allocator = &plan->context->allocator;
    wick_slider slider;
    void *spare;
    WICK_TRY(begin_packing(request, plan, &slider));
    const size_t bytes = wick_spare_bytes(&slider.product, &slider.weights, slider.kernels->size);
    WICK_TRY(wick_host_allocate(allocator, "pack", bytes, &spare));
    wick_arrange_pass(&(wick_arranging){.slider = &slider,
                                        .context = plan->context,
                                        .w = packing->weight.data,
                                        .dtype = packing->weight.dtype,
                                        .pass = {0, wick_product_batches(&slider.product), 0,
                                                 slider.weights.panels},
                                        .to = packing->memory,
                                        .spare = spare},
                      1);
    allocator->release(allocator->state, spare, bytes);
    return WICK_OK;
}

const wick_packer wick_conv_packer = {WICK_WEIGHT_OPERAND, lay_out, pack};

/* Planning */

static wick_status plan_slider(const wick_request *request, wick_plan *plan) {
    static const char *const variants[] = {"direct", "across", "along", "winograd"};
    const wick_packing *packing = wick_packing_of(&plan->operands[WICK_WEIGHT_OPERAND]);
    wick_slider *slider = (wick_slider *)plan->state;
    (void)request;
    WICK_TRY(begin_slider(plan, form_of(packing), slider));
    if (packing) { /* a user's op may arrange its weight by the shape of another operand */
        int64_t layout[WICK_LAYOUT_WORDS] = {0};
        summarise(slider, layout);
        if (memcmp(layout, packing->layout, sizeof layout) != 0)
            return wick_fail(WICK_ERROR_UNSUPPORTED,
                             "%s: this call has no tiles, so it cannot take this packed weight",
                             plan->op->name);
    }
    plan->target = slider->kernels->target;
    wick_slider_schedule(slider, plan, packing != NULL);
    plan->variant = variants[slider->path];
    if (!packing && slider->product.operands[WICK_W] == WICK_WEIGHT_OPERAND)
        wick_mark_slow(plan, WICK_WEIGHT_OPERAND, "is not packed, so every call arranges it again");
    return WICK_OK;
}

static wick_status run_slider(const wick_plan *plan, const wick_run *run) {
    wick_slider_run((const wick_slider *)plan->state, plan, run);
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    wick_slider_explain((const wick_slider *)plan->state, text);
}

const wick_planner wick_conv_planner = {
    .plan = plan_slider, .run = run_slider, .explain = explain, .packer = &wick_conv_packer};
