/* Products by OpenBLAS's gemm. Nothing else in it is called, but to read its configuration, so its
 * threads and settings stay as the host has them. */
#include "openblas.h"

#include <stdlib.h>

#include "blas.h"
#include "engine.h"

enum {
    ROW_MAJOR = 101, /* CBLAS's numbers */
    AS_IT_IS = 111,
    TRANSPOSED = 112
};

typedef struct gemm_functions {
    void (*f32)(int order, int turn_a, int turn_b, int rows, int columns, int depth, float alpha,
                const void *a, int a_pitch, const void *b, int b_pitch, float beta, void *out,
                int out_pitch);
    void (*f64)(int order, int turn_a, int turn_b, int rows, int columns, int depth, double alpha,
                const void *a, int a_pitch, const void *b, int b_pitch, double beta, void *out,
                int out_pitch);
} gemm_functions;

typedef struct openblas_state {
    wick_gemm gemm;
    gemm_functions blas;
} openblas_state;

_Static_assert(sizeof(openblas_state) <= WICK_STATE_BYTES, "it must fit a plan's state");

static wick_status import(const char *who, const char *name, void *library, gemm_functions *gemm) {
    const char *(*configuration)(void);
    const char *missing =
        wick_import_all(library, (const wick_import[]){{"cblas_sgemm", &gemm->f32},
                                                       {"cblas_dgemm", &gemm->f64},
                                                       {"openblas_get_config", &configuration},
                                                       {NULL, NULL}});
    if (missing)
        return wick_fail(WICK_ERROR_UNSUPPORTED, "%s: %s is not OpenBLAS, as it has no %s", who,
                         name, missing);
    if (strstr(configuration(), "USE64BITINT"))
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: %s takes 64-bit sizes; set WICK_OPENBLAS to an ordinary build", who,
                         name);
    return WICK_OK;
}

/* Once loaded it stays, as its threads do. A failure is not remembered. */
static wick_status load(const char *who, gemm_functions *gemm) {
    static void *_Atomic loaded;
    static gemm_functions functions;
    static atomic_bool is_ready;
    if (is_ready) {
        *gemm = functions;
        return WICK_OK;
    }
    const char *chosen = getenv("WICK_OPENBLAS");
    const char *name = chosen && *chosen ? chosen : "libopenblas.so.0";
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL), *none = NULL;
    if (!library)
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: OpenBLAS was chosen, but cannot be loaded; install it, or set "
                         "WICK_OPENBLAS to its path (%s)",
                         who, dlerror());
    const wick_status status = import(who, name, library, gemm);
    if (status != WICK_OK) {
        dlclose(library);
    } else if (atomic_compare_exchange_strong(&loaded, &none, library)) {
        functions = *gemm;
        is_ready = true;
    }
    return status;
}

/* As rows by depth, or as depth by columns. */
static wick_blas_matrix matrix_of(const wick_gemm *gemm, const wick_factor *factor) {
    const ptrdiff_t size = gemm->output.kernels->size;
    const ptrdiff_t pitch = factor->pitch / size, step = factor->step / size;
    return factor == &gemm->a
               ? wick_as_blas_matrix(gemm->output.rows.size, gemm->depth, pitch, step)
               : wick_as_blas_matrix(gemm->depth, gemm->output.columns.size, step, pitch);
}

/* With a single row, column or step, memory is the limit, and gemm is far from it. */
static bool suits_openblas(const wick_gemm *gemm) {
    const wick_output *output = &gemm->output;
    const wick_dtype dtype = gemm->a.dtype;
    const ptrdiff_t rows = output->rows.size, columns = output->columns.size;
    const ptrdiff_t pitch = wick_output_stride(output, WICK_OUTPUT_OUT, output->rows);
    const ptrdiff_t step = wick_output_stride(output, WICK_OUTPUT_OUT, output->columns);
    const ptrdiff_t size = output->kernels->size;
    return (dtype == WICK_F32 || dtype == WICK_F64) && gemm->b.dtype == dtype &&
           !gemm->b.in_panels && rows > 1 && columns > 1 && gemm->depth > 1 &&
           wick_output_holds_sums(output) &&
           wick_blas_pitch(rows, columns, pitch / size, step / size) &&
           matrix_of(gemm, &gemm->a).pitch && matrix_of(gemm, &gemm->b).pitch;
}

static void multiply(const openblas_state *state, const void *a, const void *b, wick_grid out) {
    const wick_gemm *gemm = &state->gemm;
    const int rows = (int)gemm->output.rows.size, columns = (int)gemm->output.columns.size;
    const int depth = (int)gemm->depth, out_pitch = (int)(out.pitch / out.step);
    const wick_blas_matrix first = matrix_of(gemm, &gemm->a), second = matrix_of(gemm, &gemm->b);
    const int turn_a = first.is_turned ? TRANSPOSED : AS_IT_IS, a_pitch = first.pitch;
    const int turn_b = second.is_turned ? TRANSPOSED : AS_IT_IS, b_pitch = second.pitch;
    if (gemm->a.dtype == WICK_F32)
        state->blas.f32(ROW_MAJOR, turn_a, turn_b, rows, columns, depth, 1, a, a_pitch, b, b_pitch,
                        0, out.data, out_pitch);
    else
        state->blas.f64(ROW_MAJOR, turn_a, turn_b, rows, columns, depth, 1, a, a_pitch, b, b_pitch,
                        0, out.data, out_pitch);
}

static bool needs_pass(const wick_plan *plan) {
    const wick_product *product = wick_product_of(plan);
    return product->operands[WICK_BIAS] >= 0 || product->epilogue.op;
}

static wick_status run_openblas(const wick_plan *plan, const wick_run *run) {
    const openblas_state *state = (const openblas_state *)plan->state;
    const wick_gemm *gemm = &state->gemm;
    const wick_output *output = &gemm->output;
    wick_block block = {.rows = output->rows.size, .columns = output->columns.size};
    for (; block.batch < output->batch.size; block.batch++) {
        wick_grid out;
        wick_output_locate(output, WICK_OUTPUT_OUT, run->data[plan->op->input_count], &block, &out);
        multiply(state, wick_factor_at(gemm, run, &gemm->a, block.batch, 0),
                 wick_factor_at(gemm, run, &gemm->b, block.batch, 0), out);
        if (needs_pass(plan))
            wick_output_write(output, plan, run, block, out.data, out.pitch);
    }
    return WICK_OK;
}

static void explain_openblas(const wick_plan *plan, wick_text *text) {
    const wick_output *output = &((const openblas_state *)plan->state)->gemm.output;
    wick_append(text, "  %td calls of OpenBLAS's gemm, on its own threads%s\n", output->batch.size,
                needs_pass(plan) ? ", each with a pass to finish it" : "");
}

static wick_status plan_openblas(const wick_request *request, wick_plan *plan) {
    openblas_state *state = (openblas_state *)plan->state;
    (void)request;
    wick_begin_gemm(plan);
    if (suits_openblas(&state->gemm)) {
        plan->variant = "openblas";
        return load(plan->op->name, &state->blas);
    }
    plan->planner = &wick_gemm_planner;
    wick_schedule_gemm(plan);
    return WICK_OK;
}

const wick_planner wick_openblas_planner = {
    .plan = plan_openblas, .run = run_openblas, .explain = explain_openblas};
