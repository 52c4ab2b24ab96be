/* Products by cuBLAS. The plan's state is that of Wick's own kernels, since a run may yet need
 * them: only then is the pointers' alignment known, and whether a capture is under way. */
#include "cublas.h"

#include <inttypes.h>

#include "blas.h"
#include "cublas_lt.h"
#include "cuda.h"

enum {
    FEW_ROWS = 8,         /* up to this many, memory is the limit */
    LEAST_TERMS = 1 << 24 /* in one call; with fewer, the launch takes most of the time */
};

/* A product as calls of one strided batch each. */
typedef struct calls {
    wick_lt_gemm gemm;
    wick_role roles[WICK_LT_MATRICES];
    wick_axes batch; /* with strides in elements. All but the first axis are loops of calls. */
    ptrdiff_t count, rows;
} calls;

static void add_axis(wick_axes *axes, int64_t size, int64_t x, int64_t w, int64_t out) {
    wick_axis *axis = wick_add_axis(axes, size);
    axis->strides[WICK_X] = x, axis->strides[WICK_W] = w, axis->strides[WICK_OUT] = out;
}

static void merge_longest_first(wick_axes *axes) {
    int longest = 0;
    wick_sort_axes(axes, WICK_OUT);
    wick_merge_axes(axes);
    for (int i = 1; i < axes->rank; i++)
        longest = axes->at[i].size > axes->at[longest].size ? i : longest;
    wick_promote_axis(axes, longest, 0);
}

/* Returns the most rows that are evenly spaced. Any others join the batch. */
static wick_axis split_rows(const wick_product *product, wick_axes *batch) {
    wick_axes rows;
    wick_begin_axes(&rows, WICK_OUT + 1);
    wick_begin_axes(batch, WICK_OUT + 1);
    for (const wick_window *window = product->windows + product->window_count;
         window-- > product->windows;)
        add_axis(&rows, window->rows.extent, window->stride, 0, window->rows.strides[WICK_OUT]);
    merge_longest_first(&rows);
    for (const wick_axis *axis = rows.at + 1; axis < rows.at + rows.rank; axis++)
        add_axis(batch, axis->size, axis->strides[WICK_X], 0, axis->strides[WICK_OUT]);
    for (const wick_loop *loop = product->batch; loop < product->batch + product->batch_count;
         loop++)
        add_axis(batch, loop->extent, loop->strides[WICK_X], loop->strides[WICK_W],
                 loop->strides[WICK_OUT]);
    merge_longest_first(batch);
    return rows.at[0];
}

static bool has_bias(const wick_product *product) {
    return product->operands[WICK_BIAS] >= 0;
}

static bool is_plain(const wick_product *product) {
    const wick_dtype x = product->dtypes[WICK_X], out = product->dtypes[WICK_OUT];
    const bool is_half = x == WICK_F16 || x == WICK_BF16;
    return (is_half || x == WICK_F32 || x == WICK_F64) && product->dtypes[WICK_W] == x &&
           (out == x || (is_half && out == WICK_F32)) && !product->epilogue.op &&
           !product->is_packed && !product->is_quantized && product->channels.extent > 0 &&
           (!has_bias(product) ||
            (product->dtypes[WICK_BIAS] == out &&
             (product->columns.strides[WICK_BIAS] == 1 || product->columns.extent == 1)));
}

/* The alignment of a role's matrices, given the address of the first. */
static int64_t alignment_of(const wick_product *product, const wick_axes *batch, wick_role role,
                            const void *first) {
    uint64_t bits = (uintptr_t)first | WICK_LT_ALIGNMENT;
    for (int i = 0; i < batch->rank; i++)
        bits |= (uint64_t)batch->at[i].strides[role] * wick_dtype_bytes[product->dtypes[role]];
    return (int64_t)(bits & -bits);
}

/* Says whether cuBLAS can be asked for the product. With no run, pointers count as aligned.
 *
 * cuBLAS's matrices lie in columns, so it computes the transpose of an output that is in rows. */
static bool describe(const wick_product *product, const wick_run *run, calls *made) {
    if (!is_plain(product))
        return false;
    const wick_axis rows = split_rows(product, &made->batch), *batch = made->batch.at;
    const wick_loop *columns = &product->columns, *depth = &product->channels;
    const wick_blas_matrix matrices[] = {
        [WICK_X] = wick_as_blas_matrix(rows.size, depth->extent, rows.strides[WICK_X],
                                       depth->strides[WICK_X]),
        [WICK_W] = wick_as_blas_matrix(depth->extent, columns->extent, depth->strides[WICK_W],
                                       columns->strides[WICK_W]),
        [WICK_OUT] = wick_as_blas_matrix(rows.size, columns->extent, rows.strides[WICK_OUT],
                                         columns->strides[WICK_OUT])};
    const bool in_columns = matrices[WICK_OUT].is_turned;
    made->rows = rows.size;
    made->count = made->batch.count / batch->size;
    made->roles[WICK_LT_A] = in_columns ? WICK_X : WICK_W;
    made->roles[WICK_LT_B] = in_columns ? WICK_W : WICK_X;
    made->roles[WICK_LT_D] = WICK_OUT;
    made->gemm = (wick_lt_gemm){.m = in_columns ? rows.size : columns->extent,
                                .n = in_columns ? columns->extent : rows.size,
                                .k = depth->extent,
                                .count = batch->size,
                                .has_bias = has_bias(product)};
    bool fits = batch->size <= INT_MAX && !(in_columns && has_bias(product));
    for (int i = 0; i < WICK_LT_MATRICES; i++) {
        const wick_role role = made->roles[i];
        const void *first = run ? run->data[product->operands[role]] : NULL;
        made->gemm.matrices[i] =
            (wick_lt_matrix){.dtype = product->dtypes[role],
                             .is_transposed = matrices[role].is_turned != in_columns,
                             .pitch = matrices[role].pitch,
                             .stride = batch->strides[role],
                             .alignment = alignment_of(product, &made->batch, role, first)};
        fits &= matrices[role].pitch > 0 && batch->strides[role] >= 0;
    }
    return fits;
}

static bool is_large(const calls *made) {
    const wick_lt_gemm *gemm = &made->gemm;
    return made->rows > FEW_ROWS &&
           (double)gemm->count * (double)gemm->m * (double)gemm->n * (double)gemm->k >= LEAST_TERMS;
}

/* The algorithm for these pointers, if one needs no more workspace than the plan has. */
static bool choose_for_run(const wick_plan *plan, calls *made, wick_lt_algorithm *algorithm) {
    if (wick_lt_choose(plan, &made->gemm, algorithm) && algorithm->workspace <= plan->workspace)
        return true;
    made->gemm.lacks_workspace = true;
    return wick_lt_choose(plan, &made->gemm, algorithm);
}

static wick_status run_cublas(const wick_plan *plan, const wick_run *run) {
    const wick_product *product = wick_product_of(plan);
    calls made;
    wick_lt_algorithm algorithm;
    if (run->only_loads)
        return WICK_OK;
    wick_lt_data data = {.bias = has_bias(product) ? run->data[product->operands[WICK_BIAS]] : NULL,
                         .workspace = run->workspace};
    if ((uintptr_t)data.bias % WICK_LT_ALIGNMENT != 0 || !describe(product, run, &made) ||
        !choose_for_run(plan, &made, &algorithm))
        return wick_cuda_product_planner.run(plan, run);
    for (ptrdiff_t call = 0; call < made.count; call++) {
        for (int i = 0; i < WICK_LT_MATRICES; i++) {
            const wick_role role = made.roles[i];
            data.matrices[i] = (char *)run->data[product->operands[role]] +
                               wick_offset_on(&made.batch, 1, (int)role, call) *
                                   wick_dtype_bytes[product->dtypes[role]];
        }
        WICK_TRY(wick_lt_multiply(plan, &made.gemm, &algorithm, &data));
    }
    return WICK_OK;
}

static void explain_cublas(const wick_plan *plan, wick_text *text) {
    const wick_product *product = wick_product_of(plan);
    calls made;
    if (describe(product, NULL, &made))
        wick_append(text,
                    "  %td call%s of cuBLASLt %d, for %" PRId64 " x (%td rows, %" PRId64
                    " deep, %" PRId64 " columns)%s\n",
                    made.count, made.count == 1 ? "" : "s", wick_lt_major(), made.gemm.count,
                    made.rows, made.gemm.k, product->columns.extent,
                    made.gemm.has_bias ? ", with the bias" : "");
}

static wick_status plan_cublas(const wick_request *request, wick_plan *plan) {
    const bool insists = plan->context->matmul == WICK_PROVIDER_CUBLAS;
    calls made;
    wick_lt_algorithm algorithm;
    plan->planner = &wick_cuda_product_planner;
    WICK_TRY(plan->planner->plan(request, plan));
    if (plan->context->nominal_gpu || !describe(wick_product_of(plan), NULL, &made) ||
        !(insists || is_large(&made)))
        return WICK_OK;
    const char *absence = wick_lt_load();
    if (absence && insists)
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: cuBLAS was chosen, but cannot be loaded; install it, or set "
                         "WICK_CUBLAS to the path of libcublasLt (%s)",
                         plan->op->name, absence);
    if (absence || !wick_lt_choose(plan, &made.gemm, &algorithm))
        return WICK_OK;
    plan->planner = &wick_cublas_planner;
    plan->variant = "cublas";
    if (algorithm.workspace > plan->workspace) /* Wick's kernels and cuBLAS never both run */
        wick_reserve(plan, algorithm.workspace - plan->workspace, 1);
    return WICK_OK;
}

const wick_planner wick_cublas_planner = {
    .plan = plan_cublas, .run = run_cublas, .explain = explain_cublas};
