/* Launching kernels/support/cuda/product.h. */
#include "cuda.h"

#include <inttypes.h>

#include "microkernels.h"
#include "product_launch.h"

typedef struct wick_product_launch product_launch;

_Static_assert(WICK_PRODUCT_EXTRAS == WICK_MAX_OPERANDS - 2 &&
                   (int)WICK_PRODUCT_AXES == WICK_MAX_RANK,
               "the kernel must have room for any epilogue");
_Static_assert(sizeof(wick_product) + sizeof(product_launch) + 8 * WICK_PRODUCT_OPERANDS <= 4096,
               "a kernel's arguments must fit in 4 KB");

enum {
    DOTS_TERMS = 64 /* with fewer, a warp's lanes would mostly be idle */
};

#ifdef WICK_HAS_CUDA
extern const wick_cuda_code wick_product_cuda;
#else
static const wick_cuda_code wick_product_cuda = {0};
#endif

static struct wick_product_element element_of(wick_dtype dtype) {
    static const uint8_t encodings[WICK_DTYPE_COUNT] = {[WICK_I8] = WICK_ENCODED_SIGNED,
                                                        [WICK_I16] = WICK_ENCODED_SIGNED,
                                                        [WICK_F32] = WICK_ENCODED_F32,
                                                        [WICK_F16] = WICK_ENCODED_F16,
                                                        [WICK_BF16] = WICK_ENCODED_BF16};
    return (struct wick_product_element){encodings[dtype], wick_dtype_bytes[dtype]};
}

static bool uses_dots(const wick_product *product) {
    bool fits =
        wick_product_rows(product) <= WICK_PRODUCT_DOTS_SIDE &&
        product->channels.extent >= DOTS_TERMS &&
        (product->columns.extent == 1 || wick_magnitude(product->channels.strides[WICK_W]) <=
                                             wick_magnitude(product->columns.strides[WICK_W]));
    for (int i = 0; i < product->window_count; i++)
        fits &= product->windows[i].taps.extent == 1 && !wick_is_padded(&product->windows[i]);
    return fits;
}

/* The fastest loop of rows or of taps that repeats, with its stride in x; or else `otherwise`. */
static wick_loop fastest(const wick_product *product, bool of_taps, wick_loop otherwise) {
    for (int i = product->window_count; i-- > 0;) {
        const wick_window *window = &product->windows[i];
        wick_loop loop = of_taps ? window->taps : window->rows;
        if (loop.extent > 1 && !wick_is_padded(window))
            loop.strides[WICK_X] = window->stride * (of_taps ? window->dilation : window->step);
        if (loop.extent > 1)
            return loop;
    }
    return otherwise;
}

/* Whether an operand's elements are closer along one loop than along another. */
static bool is_closer(wick_role role, const wick_loop *one, const wick_loop *other) {
    return other->extent == 1 || (one->extent > 1 && wick_magnitude(one->strides[role]) <=
                                                         wick_magnitude(other->strides[role]));
}

static void choose_order(const wick_product *product, product_launch *launch) {
    launch->uses_dots = uses_dots(product);
    launch->has_channels_last = wick_magnitude(product->channels.strides[WICK_X]) == 1;
    const wick_loop rows = fastest(product, false, (wick_loop){.extent = 1});
    const wick_loop terms =
        launch->has_channels_last ? product->channels : fastest(product, true, product->channels);
    launch->x_along_terms =
        launch->padded ? launch->has_channels_last : is_closer(WICK_X, &terms, &rows);
    launch->w_along_terms = is_closer(WICK_W, &terms, &product->columns);
    launch->out_along_columns = is_closer(WICK_OUT, &product->columns, &rows);
}

static void prepare(const wick_plan *plan, const wick_product *product, product_launch *launch) {
    *launch = (product_launch){.batches = wick_product_batches(product),
                               .rows = wick_product_rows(product),
                               .terms = wick_product_depth(product)};
    for (int role = 0; role < WICK_ROLES; role++)
        launch->elements[role] = element_of(product->dtypes[role]);
    for (size_t i = 0; i < plan->extra_count; i++) {
        launch->elements[WICK_ROLES + i] = element_of(plan->extras[i].dtype);
        for (int axis = 0; axis < WICK_MAX_RANK; axis++)
            launch->extra_strides[i][axis] = wick_extra_stride(plan, i, axis);
    }
    if (product->epilogue.op)
        launch->given = element_of(product->epilogue.signature->dtypes[0]);
    for (int i = 0; i < product->window_count; i++)
        launch->padded |= (uint8_t)(wick_is_padded(&product->windows[i]) << i);
    choose_order(product, launch);
}

/* Halves go to the tensor cores if both factors have one dtype. */
static const char *kernel_for(wick_dtype x, wick_dtype w) {
    if (x == w && (x == WICK_F16 || x == WICK_BF16))
        return x == WICK_F16 ? "product_f16" : "product_bf16";
    if (x >= WICK_F16)
        return x == WICK_F64 ? "product_f64" : "product_f32";
    return wick_dtype_bytes[x] == 8 ? "product_i64" : "product_i32";
}

static void find_data(const wick_plan *plan, const wick_run *run, const wick_product *product,
                      uint64_t *data) {
    for (int role = 0; role < WICK_ROLES; role++) {
        int64_t origin = product->origins[role];
        for (int i = 0; role == WICK_X && i < product->window_count; i++)
            if (!wick_is_padded(&product->windows[i]))
                origin += product->windows[i].offset * product->windows[i].stride;
        if (product->operands[role] >= 0)
            data[role] = (uintptr_t)run->data[product->operands[role]] +
                         (uint64_t)(origin * wick_dtype_bytes[product->dtypes[role]]);
    }
    for (size_t i = 0; i < plan->extra_count; i++)
        data[WICK_ROLES + i] = (uintptr_t)wick_extra_data(plan, run, i);
}

/* The skeleton is compiled around the epilogue's own source, so the two are one kernel. */
static void fuse(wick_cuda_code *code, const wick_cuda_code *map) {
    code->hash = code->hash * 31 + map->hash;
    code->name = map->name;
    code->source = map->source;
    code->ptx = NULL;
}

wick_status wick_cuda_run_product(const wick_plan *plan, const wick_run *run,
                                  const wick_product *product) {
    product_launch launch;
    uint64_t data[WICK_PRODUCT_OPERANDS] = {0};
    wick_cuda_code code = wick_product_cuda;
    prepare(plan, product, &launch);
    find_data(plan, run, product, data);
    if (product->epilogue.op)
        fuse(&code, product->epilogue.signature->cuda);
    const ptrdiff_t side = launch.uses_dots ? WICK_PRODUCT_DOTS_SIDE : WICK_PRODUCT_SIDE;
    const int64_t tiles =
        wick_pieces(launch.rows, side) * wick_pieces(product->columns.extent, side);
    void *arguments[] = {data, (void *)product->epilogue.params, (void *)product, &launch};
    return wick_cuda_launch(
        plan, run,
        &(wick_launch){.code = &code,
                       .variant = kernel_for(product->dtypes[WICK_X], product->dtypes[WICK_W]),
                       .blocks = (uint64_t)(launch.batches * tiles),
                       .threads = WICK_PRODUCT_THREADS,
                       .arguments = arguments});
}

static wick_status run_product(const wick_plan *plan, const wick_run *run) {
    return wick_cuda_run_product(plan, run, wick_product_of(plan));
}

static void explain_product(const wick_plan *plan, wick_text *text) {
    const wick_product *product = wick_product_of(plan);
    wick_append(text,
                "product: %" PRId64 " of %" PRId64 " rows by %" PRId64 " columns, with %" PRId64
                " terms, %s\n",
                wick_product_batches(product), wick_product_rows(product), product->columns.extent,
                wick_product_depth(product),
                uses_dots(product) ? "a warp to each column" : "in tiles of 64 by 64");
    if (product->epilogue.op)
        wick_append(text, "epilogue: %s, in the same kernel\n", product->epilogue.op->name);
}

wick_status wick_cuda_check_product(const wick_plan *plan) {
    const wick_planned_epilogue *epilogue = &wick_product_of(plan)->epilogue;
    if (!wick_product_cuda.name || (epilogue->op && !epilogue->signature->cuda))
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: %s was built without CUDA kernels; add cuda to WICK_TARGETS",
                         plan->op->name, wick_product_cuda.name ? "its epilogue" : "Wick");
    return WICK_OK;
}

static wick_status plan_product(const wick_request *request, wick_plan *plan) {
    (void)request;
    plan->variant = uses_dots(wick_product_of(plan)) ? "dots" : "tiles";
    return wick_cuda_check_product(plan);
}

const wick_planner wick_cuda_product_planner = {
    .plan = plan_product, .run = run_product, .explain = explain_product};
