/* Formats, and quantized and packed tensors, as the runtime checks and keeps them. */
#include "api/api.h"

enum {
    ROWS = 5,
    LENGTH = 64,
    ROW_BYTES = 68 /* in q8_0 */
};

/* Whole numbers that q8_0 holds exactly with a scale of 1, in a product that is exact too. */
static float activations[LENGTH], dense[ROWS][LENGTH];
static _Alignas(2) int8_t blocks[ROWS][ROW_BYTES];
static wick_tensor x, plain, quantized;

static int fill_weights(void **state) {
    (void)state;
    for (int k = 0; k < LENGTH; k++) {
        activations[k] = k % 32 ? (float)(k % 7 - 3) : 127;
        for (int n = 0; n < ROWS; n++) {
            int8_t *block = &blocks[n][k / 32 * 34];
            block[1] = 0x3c;
            dense[n][k] = block[2 + k % 32] = (int8_t)(n * 9 - k);
        }
    }
    x = VECTOR(activations, WICK_F32);
    plain = wick_view(dense, WICK_F32, SHAPE(ROWS, LENGTH));
    return (int)wick_quantized_view(blocks, sizeof blocks, &wick_q8_0_format, SHAPE(ROWS, LENGTH),
                                    &quantized);
}

static void check_products(const float *found) {
    for (int n = 0; n < ROWS; n++) {
        float sum = 0;
        for (int k = 0; k < LENGTH; k++)
            sum += activations[k] * dense[n][k];
        check(found[n] == sum, "product %d is %g, not %g", n, (double)found[n], (double)sum);
    }
}

TEST(formats_are_found_by_name_and_describe_themselves) {
    const wick_format *format, *listed;
    wick_format_info info = {.size = sizeof info};
    for (int i = 0; (listed = wick_module_format(wick_builtins(), i)); i++) {
        check_ok(wick_format_describe(listed, &info));
        check_ok(wick_find_format(info.name, &format));
        assert_ptr_equal(format, listed);
    }
    check_ok(wick_format_describe(&wick_q4_k_format, &info));
    assert_true(info.block == 256 && info.block_bytes == 144 && info.gguf_type == 12);
    assert_true(info.alignment == 2 && !info.packed_for &&
                info.targets >> WICK_TARGET_PORTABLE & 1);
    check_refused(wick_find_format("Q4_K", &format), WICK_ERROR_NOT_FOUND, "Q4_K", "q4_k");
    assert_null(format);
}

TEST(a_view_needs_whole_blocks_and_exactly_their_bytes) {
    const wick_format *format = &wick_q8_0_format;
    wick_tensor view;
    size_t bytes;
    check_view(&quantized, SHAPE(ROWS, LENGTH), STRIDES(ROW_BYTES, 1));
    check_ok(wick_quantized_bytes(format, SHAPE(1 << 20, 1 << 20, 32), &bytes));
    assert_true(bytes == (size_t)34 << 40);
    check_ok(wick_quantized_view(NULL, 0, format, SHAPE(3, 0), &view));
    check_refused(wick_quantized_view(blocks, 67, format, SHAPE(64), &view), WICK_ERROR_SHAPE, "67",
                  "68", "q8_0");
    check_refused(wick_quantized_bytes(format, SHAPE(32, 48), &bytes), WICK_ERROR_SHAPE, "[32, 48]",
                  "multiple of 32");
    check_refused(wick_quantized_bytes(format, 0, NULL, &bytes), WICK_ERROR_SHAPE, "[]");
    check_refused(wick_quantized_bytes(format, SHAPE(-1, 32), &bytes), WICK_ERROR_SHAPE,
                  "negative");
    check_refused(wick_quantized_bytes(format, SHAPE(INT64_MAX / 32, 32), &bytes), WICK_ERROR_SHAPE,
                  "too large");
    check_refused(wick_quantized_bytes(NULL, SHAPE(32), &bytes), WICK_ERROR_ARGUMENT, "null");
}

TEST(narrowing_keeps_whole_blocks) {
    wick_tensor view;
    float values[2][32] = {{0}};
    check_ok(wick_narrow(&quantized, 0, -2, 2, &view));
    check_ok(wick_narrow(&view, -1, 32, 32, &view));
    check_ok(wick_dequantize(NULL, &view, AT(wick_view(values, WICK_F32, SHAPE(2, 32)))));
    assert_memory_equal(values[0], &dense[ROWS - 2][32], sizeof values[0]);
    assert_memory_equal(values[1], &dense[ROWS - 1][32], sizeof values[1]);
    check_refused(wick_narrow(&quantized, 1, 16, 32, &view), WICK_ERROR_SHAPE, "16", "q8_0");
    check_refused(wick_transpose(&quantized, 0, 1, &view), WICK_ERROR_DTYPE, "quantized");
}

TEST(a_quantized_operand_is_checked) {
    float y[ROWS] = {0}, values[ROWS][LENGTH] = {{0}};
    const wick_tensor out = VECTOR(y, WICK_F32), all = wick_view(values, WICK_F32, 2, plain.shape);
    check_refused(wick_neg(NULL, &quantized, &all), WICK_ERROR_DTYPE, "neg", "q8_0", "dequantize");
    check_refused(wick_linear(NULL, &quantized, &plain, NULL, &all, NULL), WICK_ERROR_DTYPE,
                  "x is quantized");
    wick_tensor bad = quantized;
    bad.strides[0]++;
    check_refused(wick_dequantize(NULL, &bad, &all), WICK_ERROR_SHAPE, "[69, 1]", "bytes");
    bad = quantized;
    bad.dtype = WICK_U8;
    check_refused(wick_dequantize(NULL, &bad, &all), WICK_ERROR_DTYPE, "f32", "u8");
    bad = quantized;
    bad.data = &blocks[0][1];
    check_refused(wick_linear(NULL, &x, &bad, NULL, &out, NULL), WICK_ERROR_ARGUMENT, "weight",
                  "aligned");
}

TEST(overlap_is_judged_by_the_bytes_of_the_blocks) {
    struct {
        int8_t blocks[ROWS][ROW_BYTES];
        float y[ROWS];
    } memory = {0};
    memcpy(memory.blocks, blocks, sizeof blocks);
    wick_tensor weight = quantized, out = VECTOR(memory.y, WICK_F32);
    weight.data = memory.blocks;
    check_ok(wick_linear(NULL, &x, &weight, NULL, &out, NULL));
    check_products(memory.y);
    out.data = &memory.blocks[ROWS - 1][ROW_BYTES - 4];
    check_refused(wick_linear(NULL, &x, &weight, NULL, &out, NULL), WICK_ERROR_OVERLAP, "weight");
}

TEST(rows_of_no_length_need_no_data_and_give_zeros) {
    wick_tensor weights[2], nothing = wick_view(NULL, WICK_F32, SHAPE(0));
    check_ok(wick_quantized_view(NULL, 0, &wick_q8_0_format, SHAPE(19, 0), &weights[0]));
    check_ok(wick_pack(NULL, &wick_linear_op, &weights[0], NULL, 0, &weights[1]));
    for (int i = 0; i < 2; i++) {
        float y[19];
        memset(y, 0xff, sizeof y);
        check_ok(wick_linear(NULL, &nothing, &weights[i], NULL, AT(VECTOR(y, WICK_F32)), NULL));
        assert_memory_equal(y, (float[19]){0}, sizeof y);
    }
    wick_packed_release(&weights[1]);
}

TEST(a_plan_outlives_the_packed_weight_that_it_was_shown) {
    for (int i = 0; i < 2; i++) {
        float y[ROWS] = {0};
        wick_tensor inputs[2] = {x}, other, out = VECTOR(y, WICK_F32);
        wick_plan *plan;
        check_ok(wick_pack(NULL, &wick_linear_op, i ? &quantized : &plain, NULL, 0, &inputs[1]));
        check_ok(wick_pack(NULL, &wick_linear_op, i ? &quantized : &plain, NULL, 0, &other));
        check_ok(
            wick_plan_create(NULL, &wick_linear_op, ARGS(inputs, &out, .params = NULL), &plan));
        wick_packed_release(&inputs[1]);
        assert_null(inputs[1].format);
        void *workspace = allocate_zeros(describe_plan(plan).workspace, 1);
        check_ok(wick_plan_run(plan, (const void *[]){activations, other.data, NULL}, (void *[]){y},
                               workspace));
        check_products(y);
        check_refused(wick_plan_run(plan, (const void *[]){activations, other.data, NULL},
                                    (void *[]){other.data}, workspace),
                      WICK_ERROR_OVERLAP, "weight");
        free(workspace);
        wick_plan_destroy(plan);
        wick_packed_release(&other);
    }
}

TEST(a_packed_weight_is_for_one_op_and_one_target) {
    float y[ROWS] = {0};
    const wick_tensor out = VECTOR(y, WICK_F32);
    wick_tensor packed, other;
    wick_format_info info = {.size = sizeof info};
    check_ok(wick_pack(NULL, &wick_linear_op, &quantized, NULL, 0, &packed));
    check_ok(wick_format_describe(packed.format, &info));
    assert_true(info.packed_for == &wick_linear_op && info.packed_bytes >= sizeof blocks);
    check_refused(wick_dequantize(NULL, &packed, &plain), WICK_ERROR_DTYPE, "packed", "linear");
    check_refused(wick_narrow(&packed, 0, 0, 1, &other), WICK_ERROR_DTYPE, "packed");
    check_refused(wick_pack(NULL, &wick_linear_op, &packed, NULL, 0, &other), WICK_ERROR_ARGUMENT,
                  "already");
    other = packed;
    other.shape[0]--;
    check_refused(wick_linear(NULL, &x, &other, NULL, &out, NULL), WICK_ERROR_ARGUMENT, "shape");

    wick_context_info best = {.size = sizeof best};
    check_ok(wick_context_describe(NULL, &best));
    for (wick_target target = WICK_TARGET_BEST; next_target(&target);) {
        wick_context *context = make_context(WICK_OPTIONS(wick_context_options, .target = target));
        const wick_status status = wick_linear(context, &x, &packed, NULL, &out, NULL);
        wick_context_destroy(context);
        if (target != best.target)
            check_refused(status, WICK_ERROR_ARGUMENT, wick_target_name(target),
                          wick_target_name(best.target));
        else
            check_ok(status);
    }
    check_products(y);
    wick_packed_release(&packed);
}

TEST(pack_refuses_what_it_cannot_pack) {
    wick_tensor packed = plain, nowhere = plain;
    nowhere.data = NULL;
    check_refused(wick_pack(NULL, &wick_add_op, &plain, NULL, 0, &packed), WICK_ERROR_ARGUMENT,
                  "add");
    check_refused(wick_pack(NULL, &wick_linear_op, &nowhere, NULL, 0, &packed), WICK_ERROR_ARGUMENT,
                  "null");
    check_refused(wick_pack(NULL, &wick_linear_op, &x, NULL, 0, &packed), WICK_ERROR_SHAPE, "[64]");
    check_refused(
        wick_pack(NULL, &wick_linear_op, &plain, &(wick_param){"stride", wick_int(2)}, 1, &packed),
        WICK_ERROR_ARGUMENT, "stride");
    wick_packed_release(&packed);
    assert_ptr_equal(packed.data, dense);
}

typedef struct budget {
    int granted, held;
} budget;

static void *lend(void *state, size_t bytes, size_t alignment) {
    budget *left = state;
    void *memory = NULL;
    if (left->granted-- > 0 && posix_memalign(&memory, alignment, bytes) == 0)
        left->held++;
    return memory;
}

static void take_back(void *state, void *memory, size_t bytes) {
    (void)bytes;
    ((budget *)state)->held--;
    free(memory);
}

TEST(a_failed_allocation_in_pack_leaks_nothing) {
    budget left = {INT32_MAX, 0};
    wick_context *context = make_context(
        WICK_OPTIONS(wick_context_options, .threads = 1, .allocator = {lend, take_back, &left}));
    const int held = left.held;
    wick_tensor packed;
    for (int granted = 0; granted < 2; granted++) {
        left.granted = granted;
        check_refused(wick_pack(context, &wick_linear_op, &plain, NULL, 0, &packed),
                      WICK_ERROR_MEMORY, "memory");
        assert_int_equal(left.held, held);
    }
    left.granted = 2;
    check_ok(wick_pack(context, &wick_linear_op, &plain, NULL, 0, &packed));
    wick_packed_release(&packed);
    assert_int_equal(left.held, held);
    wick_context_destroy(context);
}

int run_weight_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_are_found_by_name_and_describe_themselves),
        cmocka_unit_test(a_view_needs_whole_blocks_and_exactly_their_bytes),
        cmocka_unit_test(narrowing_keeps_whole_blocks),
        cmocka_unit_test(a_quantized_operand_is_checked),
        cmocka_unit_test(overlap_is_judged_by_the_bytes_of_the_blocks),
        cmocka_unit_test(rows_of_no_length_need_no_data_and_give_zeros),
        cmocka_unit_test(a_plan_outlives_the_packed_weight_that_it_was_shown),
        cmocka_unit_test(a_packed_weight_is_for_one_op_and_one_target),
        cmocka_unit_test(pack_refuses_what_it_cannot_pack),
        cmocka_unit_test(a_failed_allocation_in_pack_leaks_nothing)};
    return cmocka_run_group_tests_name("weights", tests, fill_weights, NULL);
}
