/* Which calls of a product compile a kernel. Making a plan loads its kernels, and runs none. */
#include <stdlib.h>

#include "calls.h"

#define ON_GPU(dtype, ...)                                                                         \
    on_gpu(dtype, sizeof((int64_t[]){__VA_ARGS__}) / 8, (int64_t[]){__VA_ARGS__})

static wick_tensor on_gpu(wick_dtype dtype, int rank, const int64_t *shape) {
    wick_tensor x = wick_view(NULL, dtype, rank, shape);
    x.device = GPU;
    return x;
}

static wick_status plan(const wick_op *op, wick_tensor x, wick_tensor w, wick_tensor out) {
    const wick_tensor inputs[] = {x, w};
    wick_plan *made = NULL;
    const wick_status status =
        wick_plan_create(NULL, op,
                         WICK_OPTIONS(wick_args, .inputs = inputs, .input_count = 2,
                                      .outputs = &out, .output_count = 1),
                         &made);
    wick_plan_destroy(made);
    return status;
}

static wick_status plan_linear(int64_t rows, int64_t depth, int64_t columns) {
    return plan(&wick_linear_op, ON_GPU(WICK_F16, rows, depth), ON_GPU(WICK_F16, columns, depth),
                ON_GPU(WICK_F16, rows, columns));
}

/* The first few split the depth, and the rest have enough blocks. */
static void a_new_length_compiles_nothing(void) {
    for (int64_t rows = 33; rows < 100000; rows = 3 * rows + 1)
        OK(plan_linear(rows, 1024, 128));
    REQUIRE(counted().modules == 1);
    OK(plan_linear(33, 1024, 256));
    REQUIRE(counted().modules == 2);
}

static void nor_does_a_new_size_of_image(void) {
    for (int64_t side = 34; side < 200; side += 32)
        OK(plan(&wick_conv2d_op, ON_GPU(WICK_F16, 2, 32, side, side + 8),
                ON_GPU(WICK_F16, 64, 32, 3, 3), ON_GPU(WICK_F16, 2, 64, side - 2, side + 6)));
    REQUIRE(counted().modules == 1);
}

/* Such as the keys of attention, of which each token adds one. */
static void nor_does_a_second_factor_that_grows(void) {
    for (int64_t keys = 1100; keys < 1120; keys++) {
        wick_tensor k = ON_GPU(WICK_F16, 8, keys, 64);
        OK(wick_transpose(&k, 1, 2, &k));
        OK(plan(&wick_matmul_op, ON_GPU(WICK_F16, 8, 1, 64), k, ON_GPU(WICK_F16, 8, 1, keys)));
    }
    REQUIRE(counted().modules == 1);
}

static void small_products_share_a_kernel(void) {
    for (int64_t size = 16; size <= 64; size += 8)
        OK(plan_linear(size, size, size));
    REQUIRE(counted().modules == 1);
}

static void a_schedule_that_is_none_is_refused(void) {
    setenv("WICK_CUDA_SCHEDULE", "best", 1);
    REFUSED(plan_linear(9, 9, 9), WICK_ERROR_ARGUMENT, "must be a candidate's number");
    setenv("WICK_CUDA_SCHEDULE", "99", 1);
    REFUSED(plan_linear(9, 9, 9), WICK_ERROR_ARGUMENT, "last candidate is");
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(a_new_length_compiles_nothing), .environment = "WICK_MATMUL=wick"},
        {SCENARIO(nor_does_a_new_size_of_image)},
        {SCENARIO(nor_does_a_second_factor_that_grows)},
        {SCENARIO(small_products_share_a_kernel)},
        {SCENARIO(a_schedule_that_is_none_is_refused), .on_gpu_too = true},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
