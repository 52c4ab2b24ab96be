/* Building the arguments of kernels/support/cuda/product.h from a product. */
#include "cuda.h"

#include <inttypes.h>
#include <string.h>

#include "engine.h"
#include "product_problem.h"

typedef struct wick_product_problem product_problem;

_Static_assert((int)WICK_PRODUCT_WINDOWS == WICK_MAX_WINDOWS &&
                   (int)WICK_PRODUCT_EXTRAS == WICK_ROLES &&
                   WICK_PRODUCT_OPERANDS - WICK_PRODUCT_EXTRAS == WICK_MAX_OPERANDS - 2,
               "the kernel must have room for any product and epilogue");
_Static_assert(sizeof(product_problem) + 8 * (WICK_PRODUCT_OPERANDS + WICK_MAX_PARAMS) <= 4096,
               "a kernel's arguments must fit in 4 KB");

enum {
    DOTS_TERMS = 64 /* with fewer, a warp's lanes would mostly be idle */
};

#ifdef WICK_HAS_CUDA
extern const wick_cuda_code wick_product_cuda;
#else
static const wick_cuda_code wick_product_cuda = {0};
#endif

typedef struct product_state {
    wick_product product;
    wick_planned_epilogue epilogue;
} product_state;

_Static_assert(sizeof(product_state) <= WICK_STATE_BYTES, "the state must fit in a plan");

typedef struct describer {
    const wick_plan *plan;
    const wick_product *product;
    product_problem *problem;
    int loops;
} describer;

static struct wick_product_element element_of(wick_dtype dtype) {
    const enum wick_element_encoding encoding = dtype == WICK_F16    ? WICK_ENCODED_F16
                                                : dtype == WICK_BF16 ? WICK_ENCODED_BF16
                                                : dtype == WICK_I8 || dtype == WICK_I16
                                                    ? WICK_ENCODED_SIGNED
                                                    : WICK_ENCODED_PLAIN;
    return (struct wick_product_element){(uint8_t)encoding, wick_dtype_bytes[dtype]};
}

/* Whether a window can fall outside x, or between its elements. */
static bool needs_checks(const wick_window *window) {
    const int64_t last = window->offset + (window->rows.extent - 1) * window->step +
                         (window->taps.extent - 1) * window->dilation;
    return window->divisor > 1 || window->offset < 0 || last >= window->size;
}

static bool uses_dots(const wick_product *product) {
    bool fits =
        wick_product_rows(product) <= WICK_PRODUCT_DOTS_SIDE &&
        product->channels.extent >= DOTS_TERMS &&
        (product->columns.extent == 1 || wick_magnitude(product->channels.strides[WICK_W]) <=
                                             wick_magnitude(product->columns.strides[WICK_W]));
    for (int i = 0; i < product->window_count; i++)
        fits &= product->windows[i].taps.extent == 1 && !needs_checks(&product->windows[i]);
    return fits;
}

/* Adds a loop to the range that is being built, with `x_stride` more in x, and returns its place.
 */
static int add_loop(describer *d, struct wick_product_range *range, const wick_loop *loop,
                    int64_t x_stride) {
    const wick_plan *plan = d->plan;
    const int rank = plan->operands[d->product->operands[WICK_OUT]].rank;
    struct wick_product_loop *added = &d->problem->loops[d->loops];
    added->extent = loop->extent;
    for (int role = 0; role < WICK_ROLES; role++)
        added->strides[role] = (loop->strides[role] + (role == WICK_X ? x_stride : 0)) *
                               d->problem->elements[role].size;
    for (size_t i = 0; i < plan->extra_count && loop->scale; i++) {
        const wick_tensor *extra = &plan->extras[i];
        const int axis = loop->axis - (rank - extra->rank);
        if (axis >= 0 && extra->shape[axis] > 1)
            added->strides[WICK_ROLES + i] =
                loop->scale * extra->strides[axis] * wick_dtype_bytes[extra->dtype];
    }
    if (range->count == 0)
        *range = (struct wick_product_range){.first = d->loops, .count = 1};
    range->count *= loop->extent;
    range->end = d->loops + 1;
    return d->loops++;
}

/* Adds the loops of rows or of taps, from the innermost. A window that needs no checks becomes
 * plain strides, and its loops are dropped if they don't repeat. */
static void add_windows(describer *d, bool adds_taps) {
    product_problem *problem = d->problem;
    struct wick_product_window *checked = problem->windows;
    for (int i = d->product->window_count; i-- > 0;) {
        const wick_window *window = &d->product->windows[i];
        const wick_loop *loop = adds_taps ? &window->taps : &window->rows;
        struct wick_product_range *range = adds_taps ? &problem->terms : &problem->rows;
        if (needs_checks(window)) {
            *(adds_taps ? &checked->term_loop : &checked->row_loop) = add_loop(d, range, loop, 0);
            checked->offset = window->offset;
            checked->step = window->step;
            checked->dilation = window->dilation;
            checked->divisor = window->divisor;
            checked->size = window->size;
            checked++->stride = window->stride * problem->elements[WICK_X].size;
        } else if (loop->extent > 1) {
            add_loop(d, range, loop,
                     window->stride * (adds_taps ? window->dilation : window->step));
        }
    }
    problem->window_count = (uint8_t)(checked - problem->windows);
}

/* Whether an operand's elements are closer along one range than along another. */
static bool is_closer(const product_problem *problem, int operand, struct wick_product_range one,
                      struct wick_product_range other) {
    return other.count == 1 ||
           (one.count > 1 && wick_magnitude(problem->loops[one.first].strides[operand]) <=
                                 wick_magnitude(problem->loops[other.first].strides[operand]));
}

static void describe(const wick_plan *plan, const wick_product *product, product_problem *problem) {
    static const wick_loop single = {.extent = 1};
    describer d = {plan, product, problem, 0};
    for (int role = 0; role < WICK_ROLES; role++)
        if (product->operands[role] >= 0)
            problem->elements[role] = element_of(plan->operands[product->operands[role]].dtype);
    for (size_t i = 0; i < plan->extra_count; i++)
        problem->elements[WICK_ROLES + i] = element_of(plan->extras[i].dtype);
    for (int i = product->batch_count; i-- > 0;)
        add_loop(&d, &problem->batch, &product->batch[i], 0);
    add_loop(&d, &problem->columns, &product->columns, 0);
    add_windows(&d, false);
    if (problem->rows.count == 0)
        add_loop(&d, &problem->rows, &single, 0);
    const bool channels_adjoin = wick_magnitude(product->channels.strides[WICK_X]) == 1;
    if (channels_adjoin)
        add_loop(&d, &problem->terms, &product->channels, 0);
    add_windows(&d, true);
    if (!channels_adjoin)
        add_loop(&d, &problem->terms, &product->channels, 0);
    problem->uses_dots = uses_dots(product);
    problem->left_along_terms = problem->window_count > 0
                                    ? channels_adjoin
                                    : is_closer(problem, WICK_X, problem->terms, problem->rows);
    problem->right_along_terms = is_closer(problem, WICK_W, problem->terms, problem->columns);
    problem->out_along_columns = is_closer(problem, WICK_OUT, problem->columns, problem->rows);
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
                      const product_problem *problem, uint64_t *data) {
    for (int role = 0; role < WICK_ROLES; role++) {
        int64_t origin = product->origins[role];
        for (int i = 0; role == WICK_X && i < product->window_count; i++)
            if (!needs_checks(&product->windows[i]))
                origin += product->windows[i].offset * product->windows[i].stride;
        if (product->operands[role] >= 0)
            data[role] = (uintptr_t)run->data[product->operands[role]] +
                         (uint64_t)(origin * problem->elements[role].size);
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
                                  const wick_product *product,
                                  const wick_planned_epilogue *epilogue) {
    product_problem problem = {0};
    uint64_t data[WICK_PRODUCT_OPERANDS] = {0};
    wick_word params[WICK_MAX_PARAMS] = {0};
    wick_cuda_code code = wick_product_cuda;
    describe(plan, product, &problem);
    find_data(plan, run, product, &problem, data);
    if (epilogue->op) {
        fuse(&code, epilogue->signature->cuda);
        memcpy(params, epilogue->params, (size_t)epilogue->op->param_count * sizeof *params);
        problem.given = element_of(epilogue->signature->dtypes[0]);
    }
    const ptrdiff_t side = problem.uses_dots ? WICK_PRODUCT_DOTS_SIDE : WICK_PRODUCT_SIDE;
    const int64_t tiles =
        wick_pieces(problem.rows.count, side) * wick_pieces(problem.columns.count, side);
    return wick_cuda_launch(
        plan, run,
        &(wick_launch){.code = &code,
                       .variant = kernel_for(plan->operands[product->operands[WICK_X]].dtype,
                                             plan->operands[product->operands[WICK_W]].dtype),
                       .blocks = (uint64_t)(problem.batch.count * tiles),
                       .threads = WICK_PRODUCT_THREADS,
                       .arguments = (void *[]){data, params, &problem}});
}

static wick_status run_product(const wick_plan *plan, const wick_run *run) {
    const product_state *state = (const product_state *)plan->state;
    return wick_cuda_run_product(plan, run, &state->product, &state->epilogue);
}

static void explain_product(const wick_plan *plan, wick_text *text) {
    const product_state *state = (const product_state *)plan->state;
    const wick_product *product = &state->product;
    wick_append(text,
                "product: %" PRId64 " of %" PRId64 " rows by %" PRId64 " columns, with %" PRId64
                " terms, %s\n",
                wick_product_batches(product), wick_product_rows(product), product->columns.extent,
                wick_product_depth(product),
                uses_dots(product) ? "a warp to each column" : "in tiles of 64 by 64");
    if (state->epilogue.op)
        wick_append(text, "epilogue: %s, in the same kernel\n", state->epilogue.op->name);
}

wick_status wick_cuda_plan_epilogue(const wick_request *request, wick_plan *plan,
                                    wick_planned_epilogue *epilogue) {
    WICK_TRY(wick_plan_epilogue(request, plan, epilogue));
    if (!wick_product_cuda.name || (epilogue->op && !epilogue->signature->cuda))
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: %s was built without CUDA kernels; add cuda to WICK_TARGETS",
                         plan->op->name, wick_product_cuda.name ? "its epilogue" : "Wick");
    return WICK_OK;
}

wick_status wick_cuda_plan_product(const wick_request *request, wick_plan *plan,
                                   const wick_product *product) {
    static const wick_planner planner = {.run = run_product, .explain = explain_product};
    product_state *state = (product_state *)plan->state;
    memmove(&state->product, product, sizeof *product); /* which may be in the state already */
    WICK_TRY(wick_cuda_plan_epilogue(request, plan, &state->epilogue));
    plan->planner = &planner;
    plan->operations = wick_product_operations(&state->product);
    plan->variant = uses_dots(&state->product) ? "dots" : "tiles";
    return WICK_OK;
}
