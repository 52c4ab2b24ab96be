/* Products by cuBLAS: the stand-in on the emulator, and the real one on a GPU. */
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/runtime_tests/calls.h"
#include "oracle/number.h"
#include "stand_in.h"

#define MISSING "WICK_CUBLAS=/nonexistent/libcublasLt.so"
#define UNNAMED "WICK_CUBLAS="

/* An operand on the GPU, whose memory starts as small whole numbers; or as NaN, for an output. */
typedef struct operand {
    wick_tensor view;
    void *memory, *host;
    int64_t first, span; /* in elements */
} operand;

/* A shape ends at a 0. With no strides it is contiguous. */
typedef struct spec {
    wick_dtype dtype;
    int64_t shape[5], strides[5], first;
} spec;

/* With a bias it is linear, and otherwise matmul. */
typedef struct product {
    wick_context *context;
    const wick_op *op;
    operand x, w, bias, out;
    wick_tensor inputs[3];
} product;

static wick_context *context_with(wick_provider provider, CUstream stream) {
    wick_context *context;
    OK(wick_context_create(WICK_OPTIONS(wick_context_options, .stream = stream, .matmul = provider),
                           &context));
    return context;
}

static wick_context *insisting(void) {
    static wick_context *context;
    return context ? context : (context = context_with(WICK_PROVIDER_CUBLAS, NULL));
}

static const stand_in_counters *stand_in(void) {
    const stand_in_counters *counters = dlsym(dlopen(STAND_IN, RTLD_NOW), "stand_in_counted");
    REQUIRE(counters);
    return counters;
}

static wick_tensor view_of(spec given) {
    int rank = 0;
    while (given.shape[rank])
        rank++;
    wick_tensor view = wick_view(NULL, given.dtype, rank, given.shape);
    if (given.strides[rank - 1])
        memcpy(view.strides, given.strides, (size_t)rank * sizeof *given.strides);
    view.device = GPU;
    return view;
}

static operand make_operand(wick_context *context, spec given, unsigned seed) {
    if (!given.dtype)
        return (operand){0};
    operand made = {view_of(given), .first = given.first, .span = given.first + 1};
    for (int axis = 0; axis < made.view.rank; axis++)
        made.span +=
            made.view.strides[axis] > 0 ? (given.shape[axis] - 1) * made.view.strides[axis] : 0;
    REQUIRE(made.host = malloc((size_t)made.span * size_of(given.dtype)));
    const bool is_output = seed == 0;
    for (size_t i = 0; i < (size_t)made.span; i++)
        store_element(made.host, given.dtype, i,
                      encode(given.dtype, is_output ? NAN : (long double)(rand_r(&seed) % 5 - 2)));
    made.memory = send_vector(context, GPU, made.host, given.dtype, made.span).data;
    made.view.data = (char *)made.memory + given.first * (int64_t)size_of(given.dtype);
    return made;
}

static product make_product(wick_context *context, spec x, spec w, spec bias, spec out) {
    product made = {context,
                    bias.dtype ? &wick_linear_op : &wick_matmul_op,
                    make_operand(context, x, 1),
                    make_operand(context, w, 2),
                    make_operand(context, bias, 3),
                    .out = make_operand(context, out, 0)};
    made.inputs[0] = made.x.view, made.inputs[1] = made.w.view, made.inputs[2] = made.bias.view;
    return made;
}

static wick_args args_of(const product *p) {
    return (wick_args){
        sizeof(wick_args), p->inputs, p->bias.host ? 3 : 2, &p->out.view, 1, NULL, 0};
}

static wick_status multiply(const product *p) {
    const wick_args args = args_of(p);
    return wick_call(p->context, p->op, &args);
}

/* At the output's position along the batch, which broadcasts, and then a row and a column. */
static long double element_of(const operand *x, const product *p, const int64_t *position,
                              int64_t row, int64_t column) {
    const wick_tensor *view = &x->view;
    int64_t at = x->first + column * view->strides[view->rank - 1];
    at += view->rank > 1 ? row * view->strides[view->rank - 2] : 0;
    for (int axis = 0; axis < view->rank - 2; axis++)
        at += position[axis + p->out.view.rank - view->rank] % view->shape[axis] *
              view->strides[axis];
    return decode(view->dtype, load_element(x->host, view->dtype, (size_t)at));
}

/* Every sum is exact. Afterwards the host's memory is freed. */
static void check_product(const product *p) {
    const wick_tensor *out = &p->out.view;
    wick_tensor whole = wick_vector(p->out.memory, out->dtype, p->out.span);
    whole.device = GPU;
    fetch_vector(p->context, &whole, p->out.host);
    for (int64_t number = 0; number < wick_element_count(out); number++) {
        int64_t position[WICK_MAX_RANK] = {0};
        for (int64_t axis = out->rank - 1, rest = number; axis >= 0; rest /= out->shape[axis--])
            position[axis] = rest % out->shape[axis];
        const int64_t row = position[out->rank - 2], column = position[out->rank - 1];
        long double total = p->bias.host ? element_of(&p->bias, p, position, 0, column) : 0;
        for (int64_t i = 0; i < p->x.view.shape[p->x.view.rank - 1]; i++)
            total += element_of(&p->x, p, position, row, i) *
                     (p->bias.host ? element_of(&p->w, p, position, column, i)
                                   : element_of(&p->w, p, position, i, column));
        REQUIRE(element_of(&p->out, p, position, row, column) == total);
    }
    free(p->x.host), free(p->w.host), free(p->bias.host), free(p->out.host);
}

static bool is_planned_for_cublas(wick_context *context, const wick_op *op, const wick_args *args) {
    wick_plan *plan;
    wick_plan_info info = {.size = sizeof info};
    OK(wick_plan_create(context, op, args, &plan));
    OK(wick_plan_describe(plan, &info));
    wick_plan_destroy(plan);
    return strcmp(info.variant, "cublas") == 0;
}

/* Checks the result, and how many calls of cuBLAS it takes. */
static void expect_calls(long calls, spec x, spec w, spec bias, spec out) {
    const product p = make_product(insisting(), x, w, bias, out);
    const long before = is_emulated() ? stand_in()->products : 0;
    OK(multiply(&p));
    REQUIRE(!is_emulated() || (stand_in()->products == before + calls && !stand_in()->descriptors));
    check_product(&p);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define OF(type, ...) ((spec){.dtype = WICK_##type, .shape = __VA_ARGS__})
/* NOLINTEND(bugprone-macro-parentheses) */
#define NONE ((spec){0})

static product usual_product(wick_context *context) {
    return make_product(context, OF(F32, {16, 40}), OF(F32, {24, 40}), OF(F32, {24}),
                        OF(F32, {16, 24}));
}

static void every_pair_of_dtypes_with_a_bias_and_without(void) {
    static const wick_dtype pairs[][2] = {{WICK_F16, WICK_F16},   {WICK_F16, WICK_F32},
                                          {WICK_BF16, WICK_BF16}, {WICK_BF16, WICK_F32},
                                          {WICK_F32, WICK_F32},   {WICK_F64, WICK_F64}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        const spec x = {pairs[i][0], .shape = {16, 40}}, out = {pairs[i][1], .shape = {16, 24}};
        expect_calls(1, x, (spec){x.dtype, .shape = {40, 24}}, NONE, out);
        expect_calls(1, x, (spec){x.dtype, .shape = {24, 40}}, (spec){out.dtype, .shape = {24}},
                     out);
    }
}

static spec matrix_in(int64_t rows, int64_t columns, bool is_turned) {
    return is_turned ? OF(F32, {rows, columns}, {1, rows + 3})
                     : OF(F32, {rows, columns}, {columns + 2, 1});
}

static void each_matrix_may_lie_in_rows_or_in_columns(void) {
    static const int64_t sizes[][3] = {{5, 7, 3}, {1, 7, 3}, {5, 1, 3}, {5, 7, 1}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        for (int turns = 0; turns < 8; turns++)
            expect_calls(1, matrix_in(sizes[i][0], sizes[i][1], turns & 1),
                         matrix_in(sizes[i][1], sizes[i][2], turns & 2), NONE,
                         matrix_in(sizes[i][0], sizes[i][2], turns & 4));
}

static void batches_take_as_few_calls_as_their_strides_allow(void) {
    const spec out = OF(F32, {2, 3, 5, 6});
    expect_calls(1, OF(F32, {2, 3, 5, 7}), OF(F32, {2, 3, 7, 6}), NONE, out);
    expect_calls(1, OF(F32, {5, 7}), OF(F32, {2, 3, 7, 6}), NONE, out);
    expect_calls(1, OF(F32, {2, 3, 5, 7}), OF(F32, {6, 7}), OF(F32, {6}), out);
    expect_calls(1, OF(F32, {2, 3, 5, 7}, {150, 50, 7, 1}), OF(F32, {6, 7}), OF(F32, {6}), out);
    expect_calls(2, OF(F32, {2, 3, 5, 7}, {105, 7, 21, 1}), OF(F32, {2, 3, 7, 6}), NONE, out);
    expect_calls(2, OF(F32, {2, 1, 5, 7}), OF(F32, {3, 7, 6}), NONE, out);
}

static void pointers_may_be_less_aligned_than_the_plan_assumed(void) {
    const spec x = OF(F16, {16, 40}), w = OF(F16, {24, 40}), bias = OF(F16, {24});
    const spec out = OF(F16, {16, 24});
    expect_calls(1, OF(F16, {16, 40}, .first = 2), w, bias, out);
    expect_calls(1, x, OF(F16, {24, 40}, .first = 4), bias, OF(F16, {16, 24}, .first = 2));
    expect_calls(0, OF(F16, {16, 40}, .first = 1), w, bias, out);
    expect_calls(0, x, w, OF(F16, {24}, .first = 1), out);
}

static bool takes(wick_context *context, const wick_op *op, spec x, spec w, spec bias, spec out) {
    const wick_tensor inputs[] = {view_of(x), view_of(w), view_of(bias.dtype ? bias : x)};
    const wick_tensor output = view_of(out);
    const wick_args args = {sizeof args, inputs, bias.dtype ? 3 : 2, &output, 1, NULL, 0};
    return is_planned_for_cublas(context, op, &args);
}

static bool takes_size(wick_context *context, int64_t rows, int64_t side) {
    return takes(context, &wick_linear_op, OF(F16, {rows, side}), OF(F16, {side, side}), NONE,
                 OF(F16, {rows, side}));
}

static void large_products_go_to_it(void) {
    REQUIRE(takes_size(NULL, 9, 2048) && takes_size(NULL, 256, 256));
}

static void only_large_products_go_to_it_unless_the_context_chooses(void) {
    wick_context *own = context_with(WICK_PROVIDER_WICK, NULL);
    wick_context *on_cpu = context_with(WICK_PROVIDER_OPENBLAS, NULL);
    REQUIRE(!takes_size(NULL, 8, 2048) && !takes_size(NULL, 255, 256));
    REQUIRE(!takes_size(own, 256, 256) && takes_size(on_cpu, 256, 256));
    REQUIRE(takes_size(insisting(), 8, 2048));
    wick_context_destroy(own);
    wick_context_destroy(on_cpu);
}

static void a_nominal_gpu_never_loads_it(void) {
    wick_context *context;
    OK(wick_context_create(
        WICK_OPTIONS(wick_context_options, .matmul = WICK_PROVIDER_CUBLAS, .nominal_gpu = "sm_90"),
        &context));
    REQUIRE(!takes_size(context, 256, 256) && !dlopen(STAND_IN, RTLD_NOW | RTLD_NOLOAD));
    wick_context_destroy(context);
}

static void the_environment_may_insist(void) {
    REQUIRE(takes_size(NULL, 1, 8));
}

static void wick_keeps_what_cublas_cannot_do(void) {
    const spec x = OF(F32, {16, 40}), w = OF(F32, {24, 40}), out = OF(F32, {16, 24});
    const wick_op *linear = &wick_linear_op;
    REQUIRE(takes(insisting(), linear, x, w, NONE, out));
    REQUIRE(!takes(insisting(), linear, x, OF(F16, {24, 40}), NONE, out));
    REQUIRE(!takes(insisting(), linear, OF(F32, {16, 40}, {80, 2}), w, NONE, out));
    REQUIRE(!takes(insisting(), linear, x, w, OF(F32, {24}, {2}), out));
    REQUIRE(!takes(insisting(), linear, x, w, OF(F32, {24}), OF(F32, {16, 24}, {1, 16})));
    REQUIRE(!takes(insisting(), linear, OF(F16, {16, 40}), OF(F16, {24, 40}), OF(F16, {24}), out));

    const wick_tensor inputs[] = {view_of(x), view_of(w)}, output = view_of(out);
    const wick_param relu = {"epilogue", WICK_EPILOGUE(.op = &wick_relu_op)};
    const wick_args args = {sizeof args, inputs, 2, &output, 1, &relu, 1};
    REQUIRE(!is_planned_for_cublas(insisting(), linear, &args));
}

/* It prints why. */
static void its_absence_is_an_error_only_if_it_was_chosen(void) {
    const wick_tensor x = view_of(OF(F32, {4, 4}));
    const wick_args args = {sizeof args, (wick_tensor[]){x, x}, 2, &x, 1, NULL, 0};
    wick_plan *plan;
    REQUIRE(!takes_size(NULL, 256, 256));
    REFUSED(wick_plan_create(insisting(), &wick_matmul_op, &args, &plan), WICK_ERROR_UNSUPPORTED,
            "matmul: cuBLAS was chosen, but cannot be loaded");
    puts(wick_error_message());
}

static void a_driver_for_cuda_12_cannot_run_cublas_13(void) {
    const wick_tensor x = view_of(OF(F32, {4, 4}));
    const wick_args args = {sizeof args, (wick_tensor[]){x, x}, 2, &x, 1, NULL, 0};
    wick_plan *plan;
    REFUSED(wick_plan_create(insisting(), &wick_matmul_op, &args, &plan), WICK_ERROR_UNSUPPORTED,
            "it is version 13, but with this driver must be 12");
}

static void the_stand_in_is_found(void) {
    large_products_go_to_it();
    REQUIRE(stand_in()->handles == 1);
}

/* It is named for version 12, and so would otherwise come after an installed 13. */
static void one_that_is_loaded_already_comes_first(void) {
    stand_in();
    the_stand_in_is_found();
}

static CUstream new_stream(unsigned flags) {
    CUstream stream;
    enter_device(0);
    SUCCEED(cuda.cuStreamCreate(&stream, flags));
    return stream;
}

static void a_plan_runs_on_its_stream_with_any_workspace_and_never_waits(void) {
    wick_context *context = context_with(WICK_PROVIDER_CUBLAS, new_stream(CU_STREAM_NON_BLOCKING));
    const product p = usual_product(context);
    const wick_args args = args_of(&p);
    wick_plan *plan;
    wick_plan_info info = {.size = sizeof info};
    char *workspace;
    OK(wick_plan_create(context, p.op, &args, &plan));
    OK(wick_plan_describe(plan, &info));
    OK(wick_allocate(context, GPU, info.workspace + 1, (void **)&workspace));
    const emulator_counters before = counted();
    OK(wick_plan_run(plan, (const void *[]){p.x.view.data, p.w.view.data, p.bias.view.data},
                     (void *[]){p.out.view.data}, workspace + 1));
    REQUIRE(counted().waits == before.waits && counted().allocations == before.allocations);
    REQUIRE(!is_emulated() || (info.workspace > 1 << 20 && stand_in()->searches == 1));
    check_product(&p);
    wick_plan_destroy(plan);
    wick_context_destroy(context);
}

static void *multiply_often(void *barrier) {
    wick_context *context = context_with(WICK_PROVIDER_CUBLAS, NULL);
    pthread_barrier_wait(barrier);
    for (int round = 0; round < 3; round++) {
        const product p = usual_product(context);
        OK(multiply(&p));
        check_product(&p);
    }
    wick_context_destroy(context);
    return NULL;
}

static void threads_share_one_handle(void) {
    run_together(multiply_often);
    REQUIRE(!is_emulated() || (stand_in()->handles == 1 && stand_in()->products == 3L * TOGETHER));
}

/* Captures a product and replays it. Returns how many of cuBLAS's the stand-in has seen. */
static long capture_product(wick_context *context, CUstream stream) {
    const product p = usual_product(context);
    CUgraph graph;
    CUgraphExec runnable;
    SUCCEED(cuda.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(multiply(&p));
    SUCCEED(cuda.cuStreamEndCapture(stream, &graph));
    SUCCEED(cuda.cuGraphInstantiate(&runnable, graph, 0));
    SUCCEED(cuda.cuGraphLaunch(runnable, stream));
    check_product(&p);
    return is_emulated() ? stand_in()->products : 0;
}

static void the_first_product_may_be_captured(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    wick_context *context = context_with(WICK_PROVIDER_CUBLAS, stream);
    REQUIRE(capture_product(context, stream) == is_emulated());
    wick_context_destroy(context);
}

static void capturing_a_blocking_stream_uses_only_what_was_chosen_before(void) {
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    wick_context *context = context_with(WICK_PROVIDER_CUBLAS, stream);
    REQUIRE(capture_product(context, stream) == 0);
    const product p = usual_product(context);
    OK(multiply(&p));
    check_product(&p);
    REQUIRE(capture_product(context, stream) == 2L * is_emulated());
    wick_context_destroy(context);
}

static void a_reset_takes_a_new_handle(void) {
    for (int round = 0; round < 2; round++) {
        const product p = usual_product(insisting());
        OK(multiply(&p));
        check_product(&p);
        load_driver();
        SUCCEED(cuda.cuDevicePrimaryCtxReset(0));
    }
    REQUIRE(!is_emulated() || (stand_in()->handles == 2 && stand_in()->products == 2));
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(every_pair_of_dtypes_with_a_bias_and_without), .on_gpu_too = true},
        {SCENARIO(every_pair_of_dtypes_with_a_bias_and_without), .on_gpu_too = true,
         .environment = "CUBLAS_EMULATE_DOUBLE_PRECISION=1"},
        {SCENARIO(each_matrix_may_lie_in_rows_or_in_columns), .on_gpu_too = true},
        {SCENARIO(batches_take_as_few_calls_as_their_strides_allow), .on_gpu_too = true},
        {SCENARIO(pointers_may_be_less_aligned_than_the_plan_assumed), .on_gpu_too = true},
        {SCENARIO(large_products_go_to_it), .on_gpu_too = true},
        {SCENARIO(only_large_products_go_to_it_unless_the_context_chooses), .on_gpu_too = true},
        {SCENARIO(a_nominal_gpu_never_loads_it)},
        {SCENARIO(the_environment_may_insist), .environment = "WICK_MATMUL=cublas"},
        {SCENARIO(wick_keeps_what_cublas_cannot_do), .on_gpu_too = true},
        {SCENARIO(its_absence_is_an_error_only_if_it_was_chosen), .environment = MISSING,
         .says = "/nonexistent/libcublasLt.so"},
        {SCENARIO(its_absence_is_an_error_only_if_it_was_chosen),
         .environment = "WICK_CUBLAS=libm.so.6", .says = "it has no cublasLtGetVersion"},
        {SCENARIO(its_absence_is_an_error_only_if_it_was_chosen),
         .environment = "STAND_IN_VERSION=111103", .says = "it is version 11"},
        {SCENARIO(a_driver_for_cuda_12_cannot_run_cublas_13),
         .environment = "STAND_IN_VERSION=130000 WICK_EMULATOR_DRIVER=12040"},
        {SCENARIO(the_stand_in_is_found),
         .environment = UNNAMED " LD_LIBRARY_PATH='" TOOLKIT "/lib64':\"$LD_LIBRARY_PATH\""},
        {SCENARIO(the_stand_in_is_found), .environment = UNNAMED " CUDA_HOME='" TOOLKIT
                                                                 "' LD_LIBRARY_PATH='" TOOLKIT
                                                                 "/hidden':\"$LD_LIBRARY_PATH\""},
        {SCENARIO(one_that_is_loaded_already_comes_first), .environment = UNNAMED},
        {SCENARIO(a_plan_runs_on_its_stream_with_any_workspace_and_never_waits),
         .on_gpu_too = true},
        {SCENARIO(threads_share_one_handle), .on_gpu_too = true},
        {SCENARIO(the_first_product_may_be_captured), .on_gpu_too = true},
        {SCENARIO(capturing_a_blocking_stream_uses_only_what_was_chosen_before),
         .on_gpu_too = true},
        {SCENARIO(a_reset_takes_a_new_handle), .on_gpu_too = true},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
