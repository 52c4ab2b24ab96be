/* A user's op on a GPU. CMake builds ops.lua as the module `plain`, and with PTX as `embedded`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calls.h"
#include "embedded.wick.h"
#include "plain.wick.h"

enum {
    LENGTH = 37
};

/* With a step of 2 the strided kernel runs. The result is checked only if the call succeeds. */
static wick_status mix(const wick_op *op, int64_t step) {
    float host[4][2 * LENGTH] = {{0}};
    wick_tensor buffers[4], views[4];
    for (int i = 0; i < 2 * LENGTH; i++) {
        host[0][i] = (float)(i * i);
        host[1][i] = (float)(10 - i);
    }
    for (int i = 0; i < 4; i++) {
        views[i] = buffers[i] = send_vector(NULL, GPU, host[i], WICK_F32, 2 * LENGTH);
        views[i].shape[0] = LENGTH;
        views[i].strides[0] = step;
    }
    wick_status status = wick_call(NULL, op,
                                   WICK_OPTIONS(wick_args, .inputs = views, .input_count = 2,
                                                .outputs = views + 2, .output_count = 2,
                                                .params = &(wick_param){"weight", wick_float(0.5)},
                                                .param_count = 1));
    fetch_vector(NULL, &buffers[2], host[2]);
    fetch_vector(NULL, &buffers[3], host[3]);
    for (int64_t i = 0; status == WICK_OK && i < LENGTH * step; i += step)
        REQUIRE(host[2][i] == host[0][i] + host[1][i] / 2 && host[3][i] == host[0][i] - host[1][i]);
    return status;
}

static void a_users_op_runs(void) {
    OK(mix(&plain_mix_op, 1));
    OK(mix(&plain_mix_op, 2));
}

static void without_nvrtc_the_message_says_what_to_do(void) {
    REFUSED(mix(&plain_mix_op, 1), WICK_ERROR_UNSUPPORTED, "mix: NVRTC 12 or 13 was not found");
    REFUSED(mix(&plain_mix_op, 1), WICK_ERROR_UNSUPPORTED, "WICK_EMBED_PTX");
    REQUIRE(counted().launches == 0);
}

static void without_nvrtc_embedded_ptx_serves(void) {
    OK(mix(&embedded_mix_op, 1));
    OK(mix(&embedded_mix_op, 2));
}

/* Each row counts up from its own number. */
static void lower_rows(const wick_op *op, int64_t rows, int64_t columns, int64_t axis) {
    static float host[1 << 16];
    const int64_t count = rows * columns, length = axis ? columns : rows;
    for (int64_t i = 0; i < count; i++) {
        const int64_t sum_of_places = i / columns + i % columns;
        host[i] = (float)sum_of_places;
    }
    const wick_tensor flat = send_vector(NULL, GPU, host, WICK_F32, count);
    wick_tensor x;
    OK(wick_reshape(&flat, 2, (int64_t[]){rows, columns}, &x));
    OK(wick_call(NULL, op,
                 WICK_OPTIONS(wick_args, .inputs = &x, .input_count = 1, .outputs = &x,
                              .output_count = 1, .params = &(wick_param){"axis", wick_int(axis)},
                              .param_count = 1)));
    fetch_vector(NULL, &flat, host);
    for (int64_t i = 0; i < count; i++)
        REQUIRE(host[i] == (float)((axis ? i % columns : i / columns) + 1 - length));
}

/* With NVRTC, these would be held, or cut into parts. */
static void embedded_ptx_takes_any_rows(void) {
    lower_rows(&embedded_below_top_op, 16, 1024, 1);
    lower_rows(&embedded_below_top_op, 9, 1001, 1);
    lower_rows(&embedded_below_top_op, 1, 65000, 1);
    lower_rows(&embedded_below_top_op, 1000, 64, 0);
}

static void a_new_length_seldom_needs_a_new_kernel(void) {
    for (int64_t columns = 1024; columns <= 8192; columns += 256)
        lower_rows(&plain_below_top_op, 4, columns, 1);
    REQUIRE(counted().modules <= 2); /* for blocks of up to 256 threads, and of 512 */
}

/* A weight of ones sums each row, and the rows round exactly. */
static void embedded_ptx_multiplies_a_format(void) {
    enum {
        ROWS = 20,
        COLUMNS = 3
    };
    struct {
        float scale;
        int8_t codes[32];
    } blocks[COLUMNS];
    float x[ROWS][32], y[ROWS][COLUMNS] = {{0}};
    for (int i = 0; i < ROWS * 32; i++) {
        x[i / 32][i % 32] = (float)(i % 32 ? i / 32 : 127);
        blocks[i % COLUMNS].scale = (float)(i % COLUMNS);
        blocks[i / 32 % COLUMNS].codes[i % 32] = 1;
    }
    wick_tensor w;
    OK(wick_quantized_view(blocks, sizeof blocks, &embedded_bytes_format, 2,
                           (int64_t[]){COLUMNS, 32}, &w));
    w.data = send_vector(NULL, GPU, blocks, WICK_U8, sizeof blocks).data;
    w.device = GPU;
    for (int64_t rows = 2; rows <= ROWS; rows *= 10) {
        wick_tensor input = send_vector(NULL, GPU, x, WICK_F32, rows * 32);
        const wick_tensor flat = send_vector(NULL, GPU, y, WICK_F32, rows * COLUMNS);
        wick_tensor output;
        OK(wick_reshape(&input, 2, (int64_t[]){rows, 32}, &input));
        OK(wick_reshape(&flat, 2, (int64_t[]){rows, COLUMNS}, &output));
        OK(wick_linear(NULL, &input, &w, NULL, &output, NULL));
        fetch_vector(NULL, &flat, y);
        for (int row = 0; row < rows; row++)
            for (int column = 0; column < COLUMNS; column++)
                REQUIRE(y[row][column] == (float)((127 + 31 * row) * column));
    }
}

/* It has no kernel that takes the number by value. */
static void embedded_ptx_is_sent_a_number(void) {
    float a = 3, b = 4, found[2];
    const wick_tensor inputs[] = {send_vector(NULL, GPU, &a, WICK_F32, 1),
                                  wick_scalar(&b, WICK_F32)};
    const wick_tensor outputs[] = {send_vector(NULL, GPU, &a, WICK_F32, 1),
                                   send_vector(NULL, GPU, &a, WICK_F32, 1)};
    OK(wick_call(NULL, &embedded_mix_op,
                 WICK_OPTIONS(wick_args, .inputs = inputs, .input_count = 2, .outputs = outputs,
                              .output_count = 2)));
    for (int i = 0; i < 2; i++)
        fetch_vector(NULL, &outputs[i], &found[i]);
    REQUIRE(found[0] == 11 && found[1] == -1);
}

static void nvrtc_that_cannot_compile_gives_way(void) {
    REFUSED(mix(&plain_mix_op, 1), WICK_ERROR_UNSUPPORTED, "cannot compile (");
    OK(mix(&embedded_mix_op, 1));
}

static void embedded_ptx_may_be_too_new(void) {
    REFUSED(mix(&embedded_mix_op, 1), WICK_ERROR_DEVICE, "driver is too old for the toolkit");
}

#ifdef WICK_COMMAND
#define QUOTED_OPS "'" OPS_FILE "'"

/* Runs the command away from the emulator. The caller frees what it printed. */
static char *run_wick(const char *arguments, const char *file) {
    char *command = format_text("LD_PRELOAD= LD_LIBRARY_PATH='%s' exec '%s' %s %s", NVRTC_DIRECTORY,
                                WICK_COMMAND, arguments, file);
    char *output = NULL;
    size_t capacity = 0;
    FILE *child = popen(command, "r");
    REQUIRE(child);
    REQUIRE(getdelim(&output, &capacity, '\0', child) > 0 || feof(child));
    REQUIRE(pclose(child) == 0);
    free(command);
    return output;
}

/* The kernel outlives its module, and is known again when the module comes back. */
static void a_built_module_is_loaded_twice(void) {
    const char *path = is_emulated() ? "emulated_ops.so" : "gpu_ops.so";
    char *arguments = format_text("build -o %s", path);
    free(run_wick(arguments, QUOTED_OPS));
    free(arguments);
    for (int round = 0; round < 2; round++) {
        const wick_module *module;
        const wick_op *op;
        OK(wick_module_load(path, &module));
        OK(wick_module_find(module, "mix", &op));
        OK(mix(op, 1));
        wick_module_unload(module);
    }
    REQUIRE(!is_emulated() || counted().modules == 1);
}

static void emitted_ptx_loads(void) {
    char *ptx = run_wick("emit --target ptx --dtype f32", QUOTED_OPS);
    CUmodule module;
    enter_device(0);
    SUCCEED(cuda.cuModuleLoadData(&module, ptx));
    find_function(module, "ops_mix_f32_cuda_strided64");
    free(ptx);
}

static void ignore_ptx(void *state, const char *ptx) {
    (void)state, (void)ptx;
}

/* Its kernels give one skeleton different constants, and two of them have one name. */
static void a_calls_sources_compile_as_one_file(void) {
    char *source = run_wick("explain --target cuda --gpu sm_75 --source layer_norm_backward",
                            "f32:640x640 f32:640x640 f32:640 f32:640");
    REQUIRE(strstr(source, "namespace kernel_3"));
    OK(wick_cuda_to_ptx(source, ignore_ptx, NULL));
    free(source);
}
#endif

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(a_users_op_runs), .on_gpu_too = true},
        {SCENARIO(a_users_op_runs), .environment = WHOLE_NVRTC, .on_gpu_too = true},
        {SCENARIO(nvrtc_that_cannot_compile_gives_way), .environment = BROKEN_NVRTC,
         .on_gpu_too = true},
        {SCENARIO(embedded_ptx_is_sent_a_number), .environment = BROKEN_NVRTC, .on_gpu_too = true},
        {SCENARIO(without_nvrtc_the_message_says_what_to_do), .environment = NO_NVRTC,
         .on_gpu_too = true},
        {SCENARIO(without_nvrtc_embedded_ptx_serves), .environment = NO_NVRTC, .on_gpu_too = true},
        {SCENARIO(embedded_ptx_multiplies_a_format), .environment = NO_NVRTC, .on_gpu_too = true},
        {SCENARIO(embedded_ptx_takes_any_rows), .environment = NO_NVRTC, .on_gpu_too = true},
        {SCENARIO(a_new_length_seldom_needs_a_new_kernel)},
        {SCENARIO(embedded_ptx_may_be_too_new),
         .environment = NO_NVRTC " WICK_EMULATOR_DRIVER=12000"},
#ifdef WICK_COMMAND
        {SCENARIO(a_built_module_is_loaded_twice), .on_gpu_too = true},
        {SCENARIO(a_calls_sources_compile_as_one_file)},
        {SCENARIO(emitted_ptx_loads), .on_gpu_too = true},
#endif
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
