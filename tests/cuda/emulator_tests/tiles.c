/* Runs tiles.cu, and checks each kernel against a plain loop. */
#include <stdlib.h>
#include <string.h>

#include "cuda/rig/compile.h"
#include "support/samples.h"

static CUmodule module;

typedef struct factor {
    const char *name;
    wick_dtype dtype;
    int least, count; /* whole numbers, small enough that no sum is rounded */
} factor;

static const factor f16 = {"f16", WICK_F16, -20, 41}, bf16 = {"bf16", WICK_BF16, -20, 41};
static const factor bytes[] = {{"s8", WICK_I8, -128, 256}, {"u8", WICK_U8, 0, 256}};

static CUdeviceptr random_factors(random_state *random, factor kind, int *values, int count) {
    const size_t size = wick_dtype_size(kind.dtype);
    char data[16 * 32];
    for (int i = 0; i < count; i++) {
        values[i] = kind.least + (int)random_below(random, kind.count);
        const uint64_t bits = encode(kind.dtype, values[i]);
        memcpy(data + (size_t)i * size, &bits, size);
    }
    return upload(data, (size_t)count * size);
}

static void tile_product(int rows, int depth, factor left, factor right) {
    char *name = format_text("product_%d_%d_%s_%s", rows, depth, left.name, right.name);
    random_state random = seeded(name, 0);
    const wick_dtype sum_dtype = wick_dtype_size(left.dtype) == 2 ? WICK_F32 : WICK_I32;
    int a[16 * 32], b[32 * 8];
    uint32_t c[16 * 8];
    for (int i = 0; i < 16 * 8; i++)
        c[i] = (uint32_t)encode(sum_dtype, i - 50);
    CUdeviceptr on_left = random_factors(&random, left, a, rows * depth);
    CUdeviceptr on_right = random_factors(&random, right, b, depth * 8), out = upload(c, sizeof c);
    SUCCEED(run_kernel(find_function(module, name), 1, 32, (void *[]){&on_left, &on_right, &out}));
    download(c, out, sizeof c);
    for (int i = 0; i < rows * 8; i++) {
        int sum = i - 50;
        for (int k = 0; k < depth; k++)
            sum += a[i / 8 * depth + k] * b[k * 8 + i % 8];
        REQUIRE(decode(sum_dtype, c[i]) == sum);
    }
    free(name);
}

static void byte_products(int rows, int depth) {
    for (int i = 0; i < 4; i++)
        tile_product(rows, depth, bytes[i / 2], bytes[i % 2]);
}

static uint32_t matrix_element(uint32_t matrix, uint32_t row, uint32_t column) {
    return (31 - (8 * matrix + row)) * 8 + column;
}

static void matrices(void) {
    static const uint32_t matrix_of[] = {0, 0, 1, 0, 1, 2, 3};
    uint32_t out[32][14] = {0};
    CUdeviceptr place = upload(out, sizeof out);
    SUCCEED(run_kernel(find_function(module, "matrices"), 1, 32, (void *[]){&place}));
    download(out, place, sizeof out);
    for (uint32_t lane = 0; lane < 32; lane++) {
        const uint32_t group = lane / 4, pair = lane % 4 * 2;
        for (int i = 0; i < 7; i++) {
            REQUIRE(out[lane][i] % 65536 == matrix_element(matrix_of[i], group, pair));
            REQUIRE(out[lane][i] / 65536 == matrix_element(matrix_of[i], group, pair + 1));
            REQUIRE(out[lane][7 + i] % 65536 == matrix_element(matrix_of[i], pair, group));
            REQUIRE(out[lane][7 + i] / 65536 == matrix_element(matrix_of[i], pair + 1, group));
        }
    }
}

static void copies(void) {
    uint8_t in[64][64], out[64][64] = {0};
    for (int i = 0; i < 64 * 64; i++)
        in[i / 64][i % 64] = (uint8_t)(1 + i % 251);
    CUdeviceptr from = upload(in, sizeof in), to = upload(out, sizeof out);
    SUCCEED(cuda.cuLaunchKernel(find_function(module, "copies"), 1, 1, 1, 64, 1, 1, sizeof in, NULL,
                                (void *[]){&from, &to}, NULL));
    download(out, to, sizeof out);
    for (int thread = 0; thread < 64; thread++)
        for (int i = 0; i < 64; i++)
            REQUIRE(out[thread][i] == (i < 48 && i < 32 + thread ? in[thread][i] : 0));
}

static CUresult give_unused_addresses(void) {
    CUdeviceptr out = upload(&(int){0}, sizeof(int));
    return run_kernel(find_function(module, "unused_addresses"), 1, 32, (void *[]){&out});
}

static void tiles_of_every_gpu(void) {
    enter_device(0);
    module = load_file(KERNEL_DIRECTORY "/tiles.cu");
    tile_product(16, 8, f16, f16);
    byte_products(8, 16);
    matrices();
}

static void tiles_of_sm_75(void) {
    tiles_of_every_gpu();
    REQUIRE(give_unused_addresses() == CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void tiles_of_sm_80(void) {
    tiles_of_every_gpu();
    SUCCEED(give_unused_addresses());
    tile_product(16, 8, bf16, bf16);
    tile_product(16, 16, f16, f16);
    tile_product(16, 16, bf16, bf16);
    byte_products(16, 16);
    byte_products(16, 32);
    copies();
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(tiles_of_sm_75), .environment = "WICK_EMULATOR_CAPABILITY=76"},
        {SCENARIO(tiles_of_sm_80), .on_gpu_too = true},
        {SCENARIO(tiles_of_sm_80), .environment = "WICK_EMULATOR_TRAFFIC=1"},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
