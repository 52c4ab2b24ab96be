/* Joining a checkpoint's tensors from C. The Python tests check each checkpoint's values. */
#include "api/api.h"

enum {
    ROWS = 8,
    LENGTH = 64
};

/* GPTQ in two groups that alternate. Output n has the zero n + 1, and input k the code k % 8. */
static uint32_t codes[LENGTH / 8][ROWS], zeros[2] = {0x76543210, 0x76543210};
static float scales[2][ROWS];
static int32_t groups[LENGTH];
static wick_tensor tensors[4];
static const char *names[] = {"qweight", "qzeros", "scales", "g_idx"};
static const wick_parts parts = {sizeof parts, names, tensors, 4, NULL, 0};
static const wick_checkpoint *const gptq = &wick_gptq_checkpoint;
static uint8_t blocks[ROWS][2][21];

static void fill_parts(void) {
    for (int k = 0; k < LENGTH; k++) {
        groups[k] = k % 2;
        for (int n = 0; n < ROWS; n++) {
            codes[k / 8][n] = 0x76543210;
            scales[k % 2][n] = k % 2 ? 0.5f : -3;
        }
    }
    tensors[0] = wick_view(codes, WICK_U32, SHAPE(LENGTH / 8, ROWS));
    tensors[1] = wick_view(zeros, WICK_U32, SHAPE(2, 1));
    tensors[2] = wick_view(scales, WICK_F32, SHAPE(2, ROWS));
    tensors[3] = VECTOR(groups, WICK_I32);
}

TEST(checkpoints_are_found_by_name_and_describe_themselves) {
    const wick_checkpoint *found, *listed;
    wick_checkpoint_info info = {.size = sizeof info};
    for (int i = 0; (listed = wick_module_checkpoint(wick_builtins(), i)); i++) {
        check_ok(wick_checkpoint_describe(listed, &info));
        check_ok(wick_find_checkpoint(info.name, &found));
        assert_ptr_equal(found, listed);
    }
    check_ok(wick_checkpoint_describe(gptq, &info));
    assert_true(info.part_count == 4 && info.parts[3].is_optional && info.parts[3].is_read_first);
    check_refused(wick_find_checkpoint("GPTQ", &found), WICK_ERROR_NOT_FOUND, "GPTQ", "gptq");
    assert_null(found);
}

TEST(a_joined_weight_has_the_values_of_its_parts) {
    static float values[ROWS][LENGTH];
    const wick_tensor out = wick_view(values, WICK_F32, SHAPE(ROWS, LENGTH));
    wick_tensor weight;
    size_t bytes;
    fill_parts();
    tensors[0].data = NULL;
    check_ok(wick_join_infer(NULL, gptq, &parts, &weight));
    check_ok(wick_quantized_bytes(weight.format, weight.rank, weight.shape, &bytes));
    assert_true(bytes == sizeof blocks && !weight.data);
    weight.data = blocks;
    check_refused(wick_join(NULL, gptq, &parts, &weight), WICK_ERROR_ARGUMENT, "qweight", "null");
    tensors[0].data = codes;
    check_ok(wick_join(NULL, gptq, &parts, &weight));
    check_ok(wick_dequantize(NULL, &weight, &out));
    for (int n = 0; n < ROWS; n++)
        for (int k = 0; k < LENGTH; k++)
            assert_true(values[n][k] == scales[k % 2][n] * (float)(k % 8 - n - 1));
    wick_format_release(weight.format);
}

TEST(only_the_inferred_weight_is_filled) {
    wick_tensor weight;
    fill_parts();
    check_ok(wick_join_infer(NULL, gptq, &parts, &weight));
    wick_tensor wrong[] = {weight, weight, weight, weight, weight};
    wrong[1].data = wrong[2].data = wrong[3].data = wrong[4].data = blocks;
    wrong[1].shape[0]--;
    wrong[2].strides[0]++;
    wrong[3].format = &wick_u4_g32_format;
    wrong[4].format = NULL;
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        check_refused(wick_join(NULL, gptq, &parts, &wrong[i]), WICK_ERROR_ARGUMENT,
                      "wick_join_infer");
    weight.data = codes;
    check_refused(wick_join(NULL, gptq, &parts, &weight), WICK_ERROR_ARGUMENT, "overlaps");
    weight.data = blocks;
    groups[0] = 1;
    groups[1] = 0;
    check_refused(wick_join(NULL, gptq, &parts, &weight), WICK_ERROR_ARGUMENT, "wick_join_infer");
    wick_format_release(weight.format);
}

TEST(bad_parts_are_refused) {
    wick_tensor weight;
    wick_parts nameless = parts;
    nameless.names = NULL;
    fill_parts();
    check_refused(wick_join_infer(NULL, NULL, &parts, &weight), WICK_ERROR_ARGUMENT, "null");
    check_refused(wick_join_infer(NULL, gptq, NULL, &weight), WICK_ERROR_ARGUMENT, "parts");
    check_refused(wick_join_infer(NULL, gptq, &nameless, &weight), WICK_ERROR_ARGUMENT, "null");
    tensors[2].strides[0] = 0;
    check_refused(wick_join_infer(NULL, gptq, &parts, &weight), WICK_ERROR_ARGUMENT, "row-major");
    tensors[2].rank = 99;
    check_refused(wick_join_infer(NULL, gptq, &parts, &weight), WICK_ERROR_ARGUMENT, "scales");
}

int run_checkpoint_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checkpoints_are_found_by_name_and_describe_themselves),
        cmocka_unit_test(a_joined_weight_has_the_values_of_its_parts),
        cmocka_unit_test(only_the_inferred_weight_is_filled),
        cmocka_unit_test(bad_parts_are_refused),
    };
    return cmocka_run_group_tests_name("checkpoints", tests, NULL, NULL);
}
