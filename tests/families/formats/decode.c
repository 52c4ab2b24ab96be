/* dequantize, and index_select on quantized rows. */
#include "formats.h"

#define FEW USUAL_FORMAT " q5_0 mxfp4"
#define DERIVED " iq1_m iq3_s nvfp4 tq1_0 coupled"

static void check_element(const known_format *f, wick_tensor q, int64_t from, wick_tensor out,
                          int64_t to) {
    const element e = element_at(f, q, from);
    check_exact(out, to, (float)(e.product - e.bias));
}

static void check_decoded(const known_format *f, wick_tensor q, wick_tensor out) {
    for (int64_t i = 0; i < count_of(out); i++)
        check_element(f, q, i, out, i);
}

/* Up to three small axes, which may be empty, and then a few blocks. */
static shape random_rows(const known_format *f, int least_rank) {
    shape sizes = {(int)between(least_rank, 4), {0}};
    for (int axis = 0; axis < sizes.rank - 1; axis++)
        sizes.sizes[axis] = PICK(1, 1, 2, 2, 3, 3, 3, 3, 0);
    sizes.sizes[sizes.rank - 1] = f->block * (sizes.rank < 3 ? PICK(1, 2, 5, 0) : between(1, 2));
    return sizes;
}

TEST(blocks_decode_exactly_in_any_layout) {
    FOR_EVERY_FORMAT(f, FEW DERIVED) FOR_CASES(12) {
        const shape sizes = random_rows(f, 1);
        const wick_tensor q = random_quantized(f, sizes, false);
        const wick_tensor out = (between(0, 1) ? dense_tensor : strided_tensor)(WICK_F32, sizes);
        RUN("dequantize", .inputs = {q}, .outputs = {out});
        check_decoded(f, q, out);
    }
}

TEST(any_float_dtype_gets_the_f32_rounded_once) {
    const known_format *f = some_format();
    static const wick_dtype dtypes[] = {WICK_F16, WICK_BF16, WICK_F64};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        FOR_CASES(20) {
            const shape sizes = SHAPE(between(1, 3), f->block * between(1, 1300 / f->block));
            const wick_tensor q = random_quantized(f, sizes, false);
            const wick_tensor out =
                (between(0, 1) ? dense_tensor : strided_tensor)(dtypes[i], sizes);
            choose_reals(f, block_at(f, q, 0),
                         PICK(0, 1) ? 0x1p13L : 0x1p-16L); /* past f16's range */
            RUN("dequantize", .inputs = {q}, .outputs = {out});
            check_decoded(f, q, out);
        }
}

TEST(scales_may_be_zero_subnormal_huge_or_not_finite) {
    static const uint16_t halves[] = {0, 0x8000, 1, 0x83ff, 0x400, 0x7bff, 0xfc00, 0x7e00};
    static const uint8_t exponents[] = {0, 1, 2, 127, 128, 253, 254, 255};
    FOR_FORMATS(f, FEW) {
        const wick_dtype dtype = f->reals[0].dtype;
        if (dtype != WICK_F16 && dtype != WICK_U8)
            continue;
        const shape sizes = SHAPE(COUNT_OF(halves), f->block);
        const wick_tensor q = random_quantized(f, sizes, true), out = dense_tensor(WICK_F32, sizes);
        for (size_t i = 0; i < COUNT_OF(halves); i++)
            memcpy(block_at(f, q, (int64_t)i * f->block) + f->reals[0].at,
                   dtype == WICK_U8 ? (const void *)&exponents[i] : &halves[i],
                   wick_dtype_size(dtype));
        RUN("dequantize", .inputs = {q}, .outputs = {out});
        check_decoded(f, q, out);
    }
}

TEST(threads_share_long_rows) {
    need_effort(25);
    const known_format *f = some_format();
    const shape sizes = SHAPE(3, 256 * 151);
    const wick_tensor q = random_quantized(f, sizes, false), out = strided_tensor(WICK_F32, sizes);
    RUN_EVERY_WAY("dequantize", .inputs = {q}, .outputs = {out});
    check_decoded(f, q, out);
}

TEST(an_index_picks_rows_along_any_axis_but_the_last) {
    FOR_FORMATS(f, FEW) FOR_CASES(8) {
        shape sizes = random_rows(f, 2);
        const int axis = (int)between(0, sizes.rank - 2);
        sizes.sizes[axis] = between(1, 4);
        const wick_tensor q = random_quantized(f, sizes, false);
        const wick_tensor index = strided_tensor((wick_dtype)PICK(WICK_I32, WICK_U32, WICK_I64),
                                                 between(0, 5) ? SHAPE(between(0, 5)) : NO_AXES);
        fill_uniform(index, 0, (long double)q.shape[axis] - 1);
        sizes.sizes[axis] = count_of(index);
        const wick_tensor out = (between(0, 1) ? dense_tensor : strided_tensor)(WICK_F32, sizes);
        RUN("index_select", .inputs = {q, index}, .outputs = {out},
            .params = {{"axis", wick_int(axis - PICK(0, sizes.rank))}});
        for (int64_t i = 0, position[WICK_MAX_RANK]; i < count_of(out); i++) {
            position_of(out, i, position);
            position[axis] = (int64_t)value_at(index, position[axis]);
            check_element(f, q, index_of(q, position), out, i);
        }
    }
}

TEST(index_select_refuses_bad_indices_and_parts_of_rows) {
    const wick_tensor q = random_quantized(some_format(), SHAPE(3, 256), true);
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(2, 256));
    const wick_tensor valid = TENSOR(WICK_I32, SHAPE(2), 1, 2);
    const wick_param rows = {"axis", wick_int(0)};
    REFUSED(WICK_ERROR_DATA, "index 3 is out of range for axis 0 of x, which has size 3",
            "index_select", .inputs = {q, TENSOR(WICK_I64, SHAPE(2), 0, 3)}, .outputs = {out},
            .params = {rows});
    REFUSED(WICK_ERROR_DATA, "index -1 is", "index_select",
            .inputs = {q, TENSOR(WICK_I32, SHAPE(2), -1, 0)}, .outputs = {out}, .params = {rows});
    REFUSED(WICK_ERROR_SHAPE, "axis cannot be its last", "index_select", .inputs = {q, valid},
            .outputs = {dense_tensor(WICK_F32, SHAPE(3, 2))}, .params = {{"axis", wick_int(1)}});
    REFUSED(WICK_ERROR_DTYPE, "i32", "index_select", .inputs = {q, valid},
            .outputs = {dense_tensor(WICK_I32, SHAPE(2, 256))}, .params = {rows});
}

TEST(dequantize_refuses_what_is_not_whole_blocks) {
    const wick_tensor q = random_quantized(some_format(), SHAPE(2, 256), true);
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(2, 256));
    const wick_tensor short_out = dense_tensor(WICK_F32, SHAPE(2, 250));
    wick_tensor cut = q;
    cut.shape[1] = 250;
    REFUSED(WICK_ERROR_DTYPE, "q is plain f32", "dequantize", .inputs = {copy_of(out)},
            .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "[2, 250]*a multiple of", "dequantize", .inputs = {cut},
            .outputs = {short_out});
    REFUSED(WICK_ERROR_SHAPE, "[2, 250]*[2, 256]", "dequantize", .inputs = {q},
            .outputs = {short_out});
}
