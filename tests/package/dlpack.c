/* DLTensor conversion, against whichever dlpack.h the build finds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <dlpack/dlpack.h>

#include <wick/wick.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A header from before these were named still carries their numbers. */
#if !defined(DLPACK_MAJOR_VERSION)
#define kDLBool 6
#endif
#if !defined(DLPACK_MAJOR_VERSION) || (DLPACK_MAJOR_VERSION == 1 && DLPACK_MINOR_VERSION < 1)
#define kDLFloat8_e4m3 8
#define kDLFloat8_e4m3fn 10
#define kDLFloat8_e5m2 12
#endif

static float numbers[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

static DLTensor floats(int rank, int64_t *shape, int64_t *strides) {
    return (DLTensor){.data = numbers,
                      .device = {kDLCPU, 0},
                      .ndim = rank,
                      .dtype = {kDLFloat, 32, 1},
                      .shape = shape,
                      .strides = strides};
}

static wick_tensor imported(DLTensor from) {
    wick_tensor x;
    assert_int_equal(wick_from_dlpack(&from, &x), WICK_OK);
    return x;
}

/* Reads the view with an op, so that the pointer, shape and strides must all be right. */
static void assert_elements(DLTensor from, const float *expected, int64_t count) {
    float copied[COUNT(numbers)];
    const wick_tensor x = imported(from), y = wick_view(copied, WICK_F32, x.rank, x.shape);
    assert_int_equal(wick_element_count(&x), count);
    assert_int_equal(wick_copy(NULL, &x, &y), WICK_OK);
    assert_memory_equal(copied, expected, (size_t)count * sizeof *copied);
}

static void assert_refused(DLTensor from, wick_status status, const char *words) {
    wick_tensor x, before;
    memset(&x, 0x5a, sizeof x);
    memcpy(&before, &x, sizeof x);
    assert_int_equal(wick_from_dlpack(&from, &x), status);
    assert_memory_equal(&x, &before, sizeof x);
    if (!strstr(wick_error_message(), words))
        fail_msg("'%s' does not say '%s'", wick_error_message(), words);
}

static void null_strides_are_row_major(void **state) {
    (void)state;
    const DLTensor matrix = floats(2, (int64_t[]){3, 4}, NULL);
    assert_ptr_equal(imported(matrix).data, numbers);
    assert_elements(matrix, numbers, 12);
    assert_elements(floats(0, NULL, NULL), numbers, 1);
}

static void strides_and_byte_offset_are_followed(void **state) {
    (void)state;
    DLTensor view = floats(2, (int64_t[]){2, 3}, (int64_t[]){1, -4});
    view.byte_offset = 9 * sizeof(float);
    assert_elements(view, (float[]){9, 5, 1, 10, 6, 2}, 6);
    view.strides = (int64_t[]){0, 1};
    assert_elements(view, (float[]){9, 10, 11, 9, 10, 11}, 6);
}

static void a_misaligned_offset_is_never_read(void **state) {
    (void)state;
    DLTensor odd = floats(1, (int64_t[]){2}, NULL);
    odd.byte_offset = 2;
    float copied[2];
    const wick_tensor x = imported(odd), y = wick_vector(copied, WICK_F32, 2);
    assert_int_equal(wick_copy(NULL, &x, &y), WICK_ERROR_ARGUMENT);
}

static void lanes_become_a_last_axis(void **state) {
    (void)state;
    DLTensor pairs = floats(1, (int64_t[]){3}, NULL);
    pairs.dtype.lanes = 2;
    assert_int_equal(imported(pairs).rank, 2);
    assert_elements(pairs, numbers, 6);
    pairs.strides = (int64_t[]){2};
    assert_elements(pairs, (float[]){0, 1, 4, 5, 8, 9}, 6);
}

static void every_dtype_goes_both_ways(void **state) {
    (void)state;
    static const struct {
        wick_dtype ours;
        uint8_t code, bits;
    } pairs[] = {{WICK_BOOL, kDLBool, 8},
                 {WICK_U8, kDLUInt, 8},
                 {WICK_I8, kDLInt, 8},
                 {WICK_U16, kDLUInt, 16},
                 {WICK_I16, kDLInt, 16},
                 {WICK_U32, kDLUInt, 32},
                 {WICK_I32, kDLInt, 32},
                 {WICK_U64, kDLUInt, 64},
                 {WICK_I64, kDLInt, 64},
                 {WICK_F16, kDLFloat, 16},
                 {WICK_BF16, kDLBfloat, 16},
                 {WICK_F32, kDLFloat, 32},
                 {WICK_F64, kDLFloat, 64},
                 {WICK_F8E4M3, kDLFloat8_e4m3fn, 8},
                 {WICK_F8E5M2, kDLFloat8_e5m2, 8}};
    assert_null(wick_dtype_name((wick_dtype)(COUNT(pairs) + 1)));
    for (size_t i = 0; i < COUNT(pairs); i++) {
        const wick_tensor x = wick_scalar(numbers, pairs[i].ours);
        DLTensor exported;
        assert_int_equal(wick_to_dlpack(&x, &exported), WICK_OK);
        assert_int_equal(exported.dtype.code, pairs[i].code);
        assert_int_equal(exported.dtype.bits, pairs[i].bits);
        assert_int_equal(exported.dtype.lanes, 1);
        assert_int_equal(imported(exported).dtype, pairs[i].ours);
    }
}

static void other_dtypes_are_refused(void **state) {
    (void)state;
    static const DLDataType others[] = {
        {kDLComplex, 64, 1}, {kDLOpaqueHandle, 64, 1}, {kDLFloat8_e4m3, 8, 1}, {kDLFloat, 8, 1},
        {kDLFloat, 128, 1},  {kDLUInt, 1, 1},          {kDLInt, 4, 2},         {kDLInt, 0, 1},
        {kDLBool, 32, 1},    {kDLFloat, 32, 0}};
    DLTensor from = floats(0, NULL, NULL);
    for (size_t i = 0; i < COUNT(others); i++) {
        from.dtype = others[i];
        assert_refused(from, WICK_ERROR_DTYPE, "no dtype matches");
    }
}

static void devices_are_where_the_memory_can_be_used(void **state) {
    (void)state;
    static const struct {
        DLDevice theirs;
        wick_device ours;
    } pairs[] = {{{kDLCPU, -1}, {WICK_CPU, 0}},
                 {{kDLCUDAHost, 1}, {WICK_CPU, 0}},
                 {{kDLROCMHost, 0}, {WICK_CPU, 0}},
                 {{kDLCUDA, 3}, {WICK_CUDA, 3}},
                 {{kDLCUDAManaged, 0}, {WICK_CUDA, 0}}};
    DLTensor from = floats(0, NULL, NULL), back;
    for (size_t i = 0; i < COUNT(pairs); i++) {
        from.device = pairs[i].theirs;
        const wick_tensor x = imported(from);
        assert_memory_equal(&x.device, &pairs[i].ours, sizeof x.device);
        assert_int_equal(wick_to_dlpack(&x, &back), WICK_OK);
        assert_int_equal(back.device.device_type, x.device.type == WICK_CUDA ? kDLCUDA : kDLCPU);
        assert_int_equal(back.device.device_id, x.device.index);
    }
    from.device = (DLDevice){kDLMetal, 0};
    assert_refused(from, WICK_ERROR_UNSUPPORTED, "device type 8");
    from.device = (DLDevice){kDLCUDA, -1};
    assert_refused(from, WICK_ERROR_ARGUMENT, "not a device");
}

static void impossible_tensors_are_refused(void **state) {
    (void)state;
    int64_t ones[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    assert_elements(floats(8, ones, NULL), numbers, 1);
    assert_refused(floats(9, ones, NULL), WICK_ERROR_SHAPE, "rank 9");
    assert_refused(floats(-1, ones, NULL), WICK_ERROR_SHAPE, "rank -1");
    assert_refused(floats(1, NULL, NULL), WICK_ERROR_ARGUMENT, "shape is null");
    assert_refused(floats(1, (int64_t[]){-2}, NULL), WICK_ERROR_SHAPE, "negative size");
    assert_refused(floats(2, (int64_t[]){INT64_MAX, 4}, NULL), WICK_ERROR_SHAPE, "too large");

    DLTensor from = floats(8, ones, NULL);
    from.dtype.lanes = 4;
    assert_refused(from, WICK_ERROR_SHAPE, "lanes take an axis");
    from.ndim = 1;
    from.strides = (int64_t[]){INT64_MAX / 2};
    assert_refused(from, WICK_ERROR_SHAPE, "strides overflow");
    from.strides = NULL;
    from.byte_offset = UINT64_MAX;
    assert_refused(from, WICK_ERROR_ARGUMENT, "byte_offset");

    wick_tensor x = wick_vector(numbers, WICK_F32, 1);
    assert_int_equal(wick_from_dlpack(NULL, &x), WICK_ERROR_ARGUMENT);
    assert_int_equal(wick_from_dlpack(&from, NULL), WICK_ERROR_ARGUMENT);
    assert_int_equal(wick_to_dlpack(NULL, &from), WICK_ERROR_ARGUMENT);
    assert_int_equal(wick_to_dlpack(&x, NULL), WICK_ERROR_ARGUMENT);
    x.dtype = WICK_NO_DTYPE;
    assert_int_equal(wick_to_dlpack(&x, &from), WICK_ERROR_DTYPE);
}

static void an_export_shares_memory_and_fills_its_struct_exactly(void **state) {
    (void)state;
    DLTensor exported[2], before;
    memset(exported, 0x5a, sizeof exported);
    memcpy(&before, exported, sizeof before);
    wick_tensor x = wick_view(numbers, WICK_F32, 2, (int64_t[]){3, 4});
    assert_int_equal(wick_reverse(&x, 0, &x), WICK_OK);
    assert_int_equal(wick_to_dlpack(&x, exported), WICK_OK);
    assert_ptr_equal(exported->data, numbers + 8);
    assert_int_equal(exported->byte_offset, 0);
    assert_int_equal(exported->ndim, 2);
    assert_memory_equal(exported->shape, ((int64_t[]){3, 4}), sizeof(int64_t[2]));
    assert_memory_equal(exported->strides, ((int64_t[]){-4, 1}), sizeof(int64_t[2]));
    assert_memory_equal(&exported[1], &before, sizeof before);
}

static void an_empty_tensor_has_null_data(void **state) {
    (void)state;
    const wick_tensor x = wick_vector(numbers, WICK_F32, 0);
    DLTensor empty;
    assert_int_equal(wick_to_dlpack(&x, &empty), WICK_OK);
    assert_null(empty.data);
    empty.byte_offset = 64;
    assert_null(imported(empty).data);
    assert_elements(empty, numbers, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_strides_are_row_major),
        cmocka_unit_test(strides_and_byte_offset_are_followed),
        cmocka_unit_test(a_misaligned_offset_is_never_read),
        cmocka_unit_test(lanes_become_a_last_axis),
        cmocka_unit_test(every_dtype_goes_both_ways),
        cmocka_unit_test(other_dtypes_are_refused),
        cmocka_unit_test(devices_are_where_the_memory_can_be_used),
        cmocka_unit_test(impossible_tensors_are_refused),
        cmocka_unit_test(an_export_shares_memory_and_fills_its_struct_exactly),
        cmocka_unit_test(an_empty_tensor_has_null_data)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
