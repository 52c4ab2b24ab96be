/* Runs kernels.cu, and checks each kernel against a plain loop. */
#include <string.h>

#include "cuda/rig/compile.h"
#include "support/samples.h"

static CUmodule module;

static void coordinates(void) {
    enum {
        THREADS = 5 * 3 * 4
    };
    uint32_t out[2 * 3 * 4 * THREADS] = {0};
    CUdeviceptr place = upload(out, sizeof out);
    SUCCEED(cuda.cuLaunchKernel(find_function(module, "coordinates"), 2, 3, 4, 5, 3, 4, 0, NULL,
                                (void *[]){&place}, NULL));
    download(out, place, sizeof out);
    for (size_t i = 0; i < COUNT_OF(out); i++)
        REQUIRE(out[i] == 100 + i % THREADS % 32);
}

static void tables_and_calls(void) {
    static const int weights[] = {3, -5, 7, 0}, offsets[] = {1, -2, 3, -4};
    short in[64 * 8], out[64 * 8] = {0};
    for (int i = 0; i < 64 * 8; i++)
        in[i] = (short)(i - 200);
    struct {
        CUdeviceptr in, out;
        long long strides[64][4];
        int rank;
    } shape = {upload(in, sizeof in), upload(out, sizeof out), .rank = 63};
    shape.strides[1][2] = -3;
    shape.strides[62][2] = 11;
    shape.strides[63][2] = 1000;
    SUCCEED(run_kernel(find_function(module, "tables_and_calls"), 1, 64, (void *[]){&shape}));
    download(out, shape.out, sizeof out);
    for (int i = 0; i < 64 * 8; i++)
        REQUIRE(out[i] == (i % 8 == i / 8 % 8 ? in[i] * weights[i % 4] + offsets[i % 4] : in[i]));
}

static void shuffles(void) {
    uint32_t out[64][8] = {0};
    CUdeviceptr place = upload(out, sizeof out);
    SUCCEED(run_kernel(find_function(module, "shuffles"), 1, 64, (void *[]){&place}));
    download(out, place, sizeof out);
    for (uint32_t x = 0; x < 64; x++) {
        REQUIRE(out[x][0] == (x % 16 >= 3 ? x - 3 : x));
        REQUIRE(out[x][1] == (x % 32 + 5 < 32 ? x + 5 : x));
        REQUIRE(out[x][2] == (x ^ 9));
        REQUIRE(out[x][3] == x / 8 * 8 + 3);
        REQUIRE(out[x][4] == (x < 32 ? 0x7 : 0x107));
        REQUIRE(out[x][5] == (x < 32 ? 2 : 1));
        REQUIRE(out[x][6] == (x % 2 ? x / 32 * 32 + 1 : x ^ 2));
        REQUIRE(out[x][7] == (x ^ 31));
    }
}

static void block_sums(void) {
    static int in[10007];
    int count = COUNT_OF(in), total = 0, sums[1 + 5] = {0};
    for (int i = 0; i < count; i++)
        total += in[i] = i * i % 1001 - 400;
    CUdeviceptr data = upload(in, sizeof in), out = upload(sums, sizeof sums);
    CUdeviceptr finished = upload(sums, sizeof(int));
    SUCCEED(cuda.cuLaunchKernel(find_function(module, "block_sums"), 5, 1, 1, 1024, 1, 1,
                                32 * sizeof(int), NULL, (void *[]){&data, &count, &out, &finished},
                                NULL));
    download(sums, out, sizeof sums);
    REQUIRE(sums[0] == total);
}

static void atomics(void) {
    int out[5] = {0};
    CUdeviceptr place = upload(out, sizeof out);
    SUCCEED(run_kernel(find_function(module, "atomics"), 1, 70, (void *[]){&place}));
    download(out, place, sizeof out);
    REQUIRE(memcmp(out, (int[]){49, -20, 15, 9, 1}, sizeof out) == 0);
}

static void comparisons(void) {
    uint32_t out[64][12] = {0};
    CUdeviceptr place = upload(out, sizeof out);
    SUCCEED(run_kernel(find_function(module, "comparisons"), 1, 64, (void *[]){&place}));
    download(out, place, sizeof out);
    for (uint32_t x = 0; x < 64; x++) {
        const uint32_t lane = x % 32, first = x - lane;
        REQUIRE(out[x][0] == 0x49249249U << lane % 3);
        REQUIRE(out[x][1] == 0xFFFFU << lane / 16 * 16);
        REQUIRE(out[x][2] == 32 * first + 496);
        REQUIRE(out[x][3] == first - 5);
        REQUIRE(out[x][4] == (first ? 58 : UINT32_MAX));
        REQUIRE(out[x][5] == (first | 3));
        REQUIRE(out[x][6] == 13 && out[x][7] == 1 && out[x][8] == 2);
        REQUIRE(out[x][9] == (1U << lane) - 1);
        REQUIRE(out[x][10] == (x % 4 == 1 ? 0x22222222 : 0));
        REQUIRE(out[x][11] == UINT32_MAX);
    }
}

static void kernels_are_right(void) {
    enter_device(0);
    module = load_file(KERNEL_DIRECTORY "/kernels.cu");
    coordinates();
    tables_and_calls();
    shuffles();
    block_sums();
    atomics();
    comparisons();
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(kernels_are_right), .on_gpu_too = true},
        {SCENARIO(kernels_are_right), .environment = "WICK_EMULATOR_ORDER=forward"},
        {SCENARIO(kernels_are_right), .environment = "WICK_EMULATOR_ORDER=backward"},
        {SCENARIO(kernels_are_right), .environment = "WICK_EMULATOR_ORDER=shuffled"},
        {SCENARIO(kernels_are_right), .environment = "WICK_EMULATOR_TRAFFIC=1"},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
