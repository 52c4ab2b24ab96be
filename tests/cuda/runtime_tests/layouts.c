/* Layouts at the limits of CUDA: alignment, the size of a grid, and 32-bit indices. */
#include <stdlib.h>
#include <string.h>

#include "calls.h"

/* A matrix in a buffer, counted in elements. */
typedef struct placement {
    int64_t offset, pitch, step;
} placement;

static int64_t index_of(placement at, int64_t row, int64_t column) {
    return at.offset + row * at.pitch + column * at.step;
}

static wick_tensor matrix_in(wick_tensor buffer, int64_t rows, int64_t columns, placement at) {
    uintptr_t first = (uintptr_t)buffer.data + (size_t)at.offset * wick_dtype_size(buffer.dtype);
    return (wick_tensor){(void *)first,
                         buffer.dtype,
                         2,
                         buffer.device,
                         .shape = {rows, columns},
                         .strides = {at.pitch, at.step}};
}

/* Adds in buffers that end where their views do, and compares all of the output's with a loop. */
static void add_matrices(int64_t rows, int64_t columns, const placement at[3]) {
    int32_t *host[3];
    wick_tensor buffers[3];
    size_t bytes[3];
    sum job;
    for (int i = 0; i < 3; i++) {
        int64_t length = index_of(at[i], rows - 1, columns - 1) + 1;
        bytes[i] = (size_t)length * sizeof(int32_t);
        REQUIRE(host[i] = malloc(bytes[i]));
        for (int64_t j = 0; j < length; j++)
            host[i][j] = (int32_t)(j * (5 + 6 * i) + i);
        buffers[i] = send_vector(NULL, GPU, host[i], WICK_I32, length);
        job.operands[i] = matrix_in(buffers[i], rows, columns, at[i]);
    }
    OK(add(NULL, &job));
    int32_t *result = malloc(bytes[2]);
    REQUIRE(result);
    fetch_vector(NULL, &buffers[2], result);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            host[2][index_of(at[2], row, column)] =
                host[0][index_of(at[0], row, column)] + host[1][index_of(at[1], row, column)];
    REQUIRE(memcmp(result, host[2], bytes[2]) == 0);
    free(result);
    for (int i = 0; i < 3; i++) {
        OK(wick_release(NULL, GPU, buffers[i].data, bytes[i]));
        free(host[i]);
    }
}

static void aligned_rows_move_16_bytes_at_a_time(void) {
    add_matrices(10, 18, (placement[]){{4, 20, 1}, {0, 24, 1}, {8, 28, 1}});
    REQUIRE(counted().wide_reads == 2 * 10 * 4 && counted().wide_writes == 10 * 4);
}

/* The shape suits 16-byte accesses, but one operand's pointer or pitch does not. */
static void misaligned_pointers_and_strides(void) {
    for (int operand = 0; operand < 3; operand++) {
        for (int offset = 0; offset < 4; offset++) {
            for (int pitch = 16; pitch <= 20; pitch++) {
                placement at[] = {{0, 16, 1}, {0, 16, 1}, {0, 16, 1}};
                at[operand] = (placement){offset, pitch, 1};
                add_matrices(1, 16, at);
                add_matrices(5, 16, at);
            }
        }
    }
}

static void a_plan_checks_alignment_at_each_run(void) {
    sum job = prepare_sum(NULL, GPU), front = job;
    for (int i = 0; i < 3; i++)
        front.operands[i].shape[0] = SUM_LENGTH - 1;
    wick_plan *plan;
    OK(plan_sum(NULL, &front, &plan));
    for (uintptr_t shift = 0; shift <= sizeof(int32_t); shift += sizeof(int32_t)) {
        void *data[3];
        for (int i = 0; i < 3; i++)
            data[i] = (void *)((uintptr_t)job.operands[i].data + shift);
        OK(wick_plan_run(plan, (const void *[]){data[0], data[1]}, &data[2], NULL));
    }
    wick_plan_destroy(plan);
    check_sum(NULL, &job);
}

/* Padded, so that the rows cannot be merged into one. */
static void more_rows_than_a_grid_is_high(void) {
    static const int64_t counts[] = {65535, 65536, 65537, 200003};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        add_matrices(counts[i], 5, (placement[]){{0, 8, 1}, {0, 1, 0}, {0, 8, 1}});
        add_matrices(counts[i], 3, (placement[]){{0, 1, counts[i]}, {1, 7, 2}, {0, 4, 1}});
    }
}

static void require_index_bits(const wick_tensor *x, const wick_tensor *out, const char *line) {
    wick_plan *plan;
    char text[1024];
    OK(wick_plan_create(
        NULL, &wick_bitwise_not_op,
        WICK_OPTIONS(wick_args, .inputs = x, .input_count = 1, .outputs = out, .output_count = 1),
        &plan));
    wick_plan_explain(plan, text, sizeof text);
    wick_plan_destroy(plan);
    REQUIRE(strstr(text, line));
}

enum {
    FAR_ROWS = 3,
    FAR_COLUMNS = 48,
    FAR_COUNT = FAR_ROWS * FAR_COLUMNS
};

/* Complements bytes into rows that lie far apart, finds them there, and complements them back. */
static void there_and_back(wick_tensor expanse, placement at, const char *index_bits) {
    uint8_t bytes[FAR_COUNT], zeros[FAR_COUNT] = {0}, seen[FAR_COUNT];
    for (int i = 0; i < FAR_COUNT; i++)
        bytes[i] = (uint8_t)(i + at.offset + at.pitch / 7);
    placement dense = {0, FAR_COLUMNS, 1};
    wick_tensor source =
        matrix_in(send_vector(NULL, GPU, bytes, WICK_U8, FAR_COUNT), FAR_ROWS, FAR_COLUMNS, dense);
    wick_tensor back =
        matrix_in(send_vector(NULL, GPU, zeros, WICK_U8, FAR_COUNT), FAR_ROWS, FAR_COLUMNS, dense);
    wick_tensor far = matrix_in(expanse, FAR_ROWS, FAR_COLUMNS, at);
    require_index_bits(&source, &far, index_bits);
    OK(wick_bitwise_not(NULL, &source, &far));
    OK(wick_bitwise_not(NULL, &far, &back));
    for (int i = 0; i < FAR_COUNT; i++) {
        placement one = {.offset = index_of(at, i / FAR_COLUMNS, i % FAR_COLUMNS)};
        wick_tensor element = matrix_in(expanse, 1, 1, one);
        fetch_vector(NULL, &element, &seen[i]);
        REQUIRE(seen[i] == 255 - bytes[i]);
    }
    fetch_vector(NULL, &back, seen);
    REQUIRE(memcmp(seen, bytes, sizeof bytes) == 0);
}

static void offsets_past_32_bits(void) {
    const int64_t under = ((int64_t)1 << 30) - 128, over = ((int64_t)1 << 31) + 16;
    wick_tensor expanse = {.dtype = WICK_U8, .device = GPU};
    OK(wick_allocate(NULL, GPU, (size_t)(2 * over + 256), &expanse.data));
    for (int64_t step = 1; step <= 3; step += 2) {
        there_and_back(expanse, (placement){0, under, step}, "indices: 32 bits");
        there_and_back(expanse, (placement){2 * under, -under, step}, "indices: 32 bits");
        there_and_back(expanse, (placement){0, under + 256, step}, "indices: 64 bits");
        there_and_back(expanse, (placement){0, over, step}, "indices: 64 bits");
        there_and_back(expanse, (placement){2 * over, -over, step}, "indices: 64 bits");
    }
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(aligned_rows_move_16_bytes_at_a_time)},
        {SCENARIO(misaligned_pointers_and_strides), .on_gpu_too = true},
        {SCENARIO(a_plan_checks_alignment_at_each_run), .on_gpu_too = true},
        {SCENARIO(more_rows_than_a_grid_is_high), .on_gpu_too = true},
        {SCENARIO(offsets_past_32_bits), .on_gpu_too = true},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
