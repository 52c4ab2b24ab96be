/* Pooling and upsampling, against plain loops. A 1-D op is judged as a 2-D one with one row. */
#include "families/indexed/indices.h"

typedef struct images {
    int axes;
    wick_tensor x, out;
    int64_t sizes[2], outputs[2];
} images;

/* Channels first, channels last, or any other layout. */
static wick_tensor laid_out(wick_dtype dtype, shape sizes, int axes, int64_t layout,
                            bool is_input) {
    arrangement how = row_major();
    const int channels = sizes.rank - axes - 1;
    for (int i = channels; layout == 1 && channels >= 0 && i < sizes.rank; i++)
        how.order[i] = i + 1 < sizes.rank ? i + 1 : channels;
    if (layout == 2)
        return (is_input ? random_input : strided_tensor)(dtype, sizes);
    return arranged_tensor(dtype, sizes, how);
}

static void make_images(images *made, wick_dtype dtype, shape batch) {
    shape in = batch, out = batch;
    for (int i = 2 - made->axes; i < 2; i++) {
        in.sizes[in.rank++] = made->sizes[i];
        out.sizes[out.rank++] = made->outputs[i];
    }
    const int64_t layout = between(0, 2);
    made->x = laid_out(dtype, in, made->axes, layout, true);
    made->out = laid_out(dtype, out, made->axes, between(0, 3) ? layout : between(0, 2), false);
}

static shape random_batch(void) {
    const int64_t channels = PICK(0, 1, 1, 3, 8, 19, 40);
    const int64_t kind = between(0, 7);
    return kind == 0  ? NO_AXES
           : kind < 3 ? SHAPE(channels)
           : kind < 7 ? SHAPE(between(1, 2), channels)
                      : SHAPE(2, 1, 3, 2);
}

/* Where a pixel is in x, in the plane of an element of the output. */
static int64_t place_of(const images *all, int64_t output, int64_t row, int64_t column) {
    const int64_t plane = output / (all->outputs[0] * all->outputs[1]);
    return (plane * all->sizes[0] + row) * all->sizes[1] + column;
}

static wick_value per_axis(const images *all, const int64_t *both) {
    return wick_list(all->axes, both + 2 - all->axes);
}

typedef struct pool {
    images all;
    bool is_max, ceils, counts_padding;
    int64_t kernel[2], stride[2], dilation[2], padding[2][2];
} pool;

static int64_t pool_outputs(const pool *p, int axis) {
    const int64_t start_limit = p->all.sizes[axis] + p->padding[axis][0];
    const int64_t room =
        start_limit + p->padding[axis][1] - (p->kernel[axis] - 1) * p->dilation[axis] - 1;
    const long double steps = (long double)room / (long double)p->stride[axis];
    const int64_t outputs = (int64_t)(p->ceils ? ceill(steps) : floorl(steps)) + 1;
    return outputs - ((outputs - 1) * p->stride[axis] >= start_limit);
}

static void choose_window(pool *p, int axis, int64_t longest) {
    do {
        p->all.sizes[axis] = between(1, longest);
        p->kernel[axis] = PICK(1, 2, 2, 3, 3, 5, 7);
        p->stride[axis] = PICK(1, 1, 2, 2, 3, 5);
        p->dilation[axis] = p->is_max ? PICK(1, 1, 2, 3) : 1;
        const int64_t span = (p->kernel[axis] - 1) * p->dilation[axis] + 1;
        p->padding[axis][0] = between(0, span - 1);
        p->padding[axis][1] =
            between(0, span - 1 - p->padding[axis][0] + (p->padding[axis][0] > 0));
    } while (pool_outputs(p, axis) < 1);
}

static void check_window(const pool *p, int64_t i) {
    const images *all = &p->all;
    const int64_t output[2] = {i / all->outputs[1] % all->outputs[0], i % all->outputs[1]};
    long double best = -INFINITY, sum = 0, magnitude = 0, count = 0;
    for (int64_t tap = 0; tap < p->kernel[0] * p->kernel[1]; tap++) {
        int64_t at[2] = {tap / p->kernel[1], tap % p->kernel[1]};
        bool is_inside = true, is_in_padding = true;
        for (int axis = 0; axis < 2; axis++) {
            at[axis] =
                output[axis] * p->stride[axis] + at[axis] * p->dilation[axis] - p->padding[axis][0];
            is_inside &= at[axis] >= 0 && at[axis] < all->sizes[axis];
            is_in_padding &= at[axis] < all->sizes[axis] + p->padding[axis][1];
        }
        const long double value = is_inside ? value_at(all->x, place_of(all, i, at[0], at[1])) : 0;
        best = is_inside && (isnan(value) || value > best) ? value : best;
        sum += value;
        magnitude += fabsl(value);
        count += is_inside || (is_in_padding && p->counts_padding);
    }
    if (p->is_max) /* an empty window of integers gives their lowest, as a cast of -inf does */
        check_close(all->out, i, best, 0);
    else
        check_close(all->out, i, sum / count, roundoff(all->x.dtype) / 2 * magnitude);
}

static void try_pool(pool *p, wick_dtype dtype, shape batch) {
    static const char *const names[2][2] = {{"avg_pool1d", "avg_pool2d"},
                                            {"max_pool1d", "max_pool2d"}};
    images *all = &p->all;
    const char *op = names[p->is_max][all->axes - 1];
    for (int axis = 0; axis < 2; axis++)
        all->outputs[axis] = pool_outputs(p, axis);
    make_images(all, dtype ? dtype : random_dtype(op, p->is_max ? NUMBERS : FLOATS), batch);
    if (p->is_max)
        fill_any(all->x);
    else
        fill_uniform(all->x, -1, 1);
    const wick_param own = p->is_max
                               ? (wick_param){"dilation", per_axis(all, p->dilation)}
                               : (wick_param){"count_include_pad", wick_int(p->counts_padding)};
    RUN_EVERY_WAY(op, .inputs = {all->x}, .outputs = {all->out},
                  .params = {{"kernel", per_axis(all, p->kernel)},
                             {"stride", per_axis(all, p->stride)},
                             {"padding", wick_list(2 * all->axes, (const int64_t *)p->padding + 4 -
                                                                      2 * all->axes)},
                             {"ceil_mode", wick_int(p->ceils)},
                             own});
    for (int64_t i = 0; i < count_of(all->out); i++)
        check_window(p, i);
}

TEST(pools_take_every_option_in_any_layout) {
    FOR_CASES(500) {
        pool p = {.all = {.axes = (int)between(1, 2), .sizes = {1}},
                  .kernel = {1},
                  .stride = {1},
                  .dilation = {1}};
        p.is_max = between(0, 1);
        p.ceils = between(0, 1);
        p.counts_padding = between(0, 1);
        if (p.all.axes == 2)
            choose_window(&p, 0, 12);
        choose_window(&p, 1, p.all.axes == 2 ? 45 : 150);
        try_pool(&p, WICK_NO_DTYPE, random_batch());
    }
}

TEST(pools_take_long_rows_many_channels_and_large_windows) {
    need_effort(25);
    FOR_CASES(8) {
        const bool is_max = between(0, 1);
        pool row = {
            {1, .sizes = {1, 5001}}, is_max, .kernel = {1, 3}, {1, 2}, {1, 1}, {{0}, {1, 1}}};
        pool deep = {{2, .sizes = {5, 5}}, is_max, .kernel = {3, 3}, {2, 2}, {1, 1},
                     {{1, 1}, {1, 1}}};
        pool whole = {{2, .sizes = {130, 131}}, is_max, .kernel = {130, 130}, {1, 1}, {1, 1}};
        try_pool(&row, WICK_F32, SHAPE(5));
        try_pool(&deep, WICK_F32, SHAPE(1100));
        try_pool(&whole, WICK_F32, SHAPE(2));
    }
}

TEST(pools_take_windows_longer_than_their_axes) {
    FOR_CASES(60) {
        pool p = {.all = {.axes = 2}, between(0, 1), between(0, 1), between(0, 1)};
        for (int axis = 0; axis < 2; axis++) {
            p.all.sizes[axis] = between(1, axis ? 20 : 4);
            p.kernel[axis] = p.all.sizes[axis] + between(1, 12);
            p.stride[axis] = PICK(1, 1, 2, 5);
            p.dilation[axis] = p.is_max ? PICK(1, 2, 3) : 1;
            const int64_t span = (p.kernel[axis] - 1) * p.dilation[axis] + 1;
            p.padding[axis][0] = between(1, span - 1);
            p.padding[axis][1] = span - p.padding[axis][0];
        }
        try_pool(&p, WICK_F32, random_batch());
    }
}

TEST(pools_skip_their_padding) {
    const int64_t taps = INT64_C(1) << 40;
    const wick_tensor x = TENSOR(WICK_F32, SHAPE(2, 3), 1, 9, 2, 7, 3, 8);
    const wick_param wide = {"kernel", LIST(taps)}, half = {"padding", LIST(taps / 2)};
    const wick_tensor rows = dense_tensor(WICK_F32, SHAPE(2, 1));
    const wick_tensor whole = dense_tensor(WICK_F32, SHAPE(1, 1));
    RUN("max_pool1d", .inputs = {x}, .outputs = {rows}, .params = {wide, half});
    CHECK_VALUES(rows, 9, 8);
    RUN("avg_pool1d", .inputs = {x}, .outputs = {rows}, .params = {wide, half});
    CHECK_VALUES(rows, 12 * 0x1p-40L, 18 * 0x1p-40L);
    RUN("max_pool2d", .inputs = {x}, .outputs = {whole},
        .params = {wide,
                   {"padding", LIST(taps - 2, taps, taps - 2, taps)},
                   {"dilation", LIST(2)},
                   {"stride", LIST(9)}});
    CHECK_VALUES(whole, 2);
    RUN("avg_pool2d", .inputs = {x}, .outputs = {whole},
        .params = {wide, half, {"count_include_pad", wick_int(0)}});
    CHECK_VALUES(whole, 5);
}

TEST(a_long_window_keeps_its_accuracy) {
    const int64_t length = effort < 100 ? 1 << 17 : 1 << 25;
    const wick_tensor x = repeated(WICK_F32, 0.1L, length), out = dense_tensor(WICK_F32, SHAPE(1));
    RUN("avg_pool1d", .inputs = {x}, .outputs = {out}, .params = {{"kernel", LIST(length)}});
    check_close(out, 0, 0.1L, 0.1L * 66 * 0x1p-24L);
}

TEST(max_pool_keeps_nan_and_negative_infinity) {
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(3));
    RUN("max_pool1d", .inputs = {TENSOR(WICK_F32, SHAPE(6), 1, NAN, -INFINITY, -INFINITY, NAN, 1)},
        .outputs = {out}, .params = {{"kernel", wick_int(2)}});
    CHECK_VALUES(out, NAN, -INFINITY, NAN);
}

TEST(each_pool_takes_overlapping_padded_windows) {
    for (int i = 0; i < 2; i++) {
        pool row = {{1, .sizes = {1, 37}}, i, .kernel = {1, 3}, {1, 2}, {1, 1}, {{0}, {1, 1}}};
        pool image = {{2, .sizes = {5, 37}}, i, .kernel = {3, 3}, {2, 2}, {1, 1}, {{1, 1}, {1, 1}}};
        try_pool(&row, WICK_F32, SHAPE(2));
        try_pool(&image, WICK_F32, SHAPE(2));
    }
}

TEST(pools_refuse_bad_geometry) {
    const wick_tensor x = random_input(WICK_F32, SHAPE(2, 4, 5)), out = copy_of(x);
    const struct {
        wick_status status;
        const char *words;
        wick_param params[2];
    } bad[] = {
        {WICK_ERROR_ARGUMENT, "kernel is [2, 0], but must be positive", {{"kernel", LIST(2, 0)}}},
        {WICK_ERROR_ARGUMENT, "kernel has 3 entries", {{"kernel", LIST(2, 2, 2)}}},
        {WICK_ERROR_ARGUMENT, "stride is -1, but", {{"kernel", LIST(2)}, {"stride", LIST(-1)}}},
        {WICK_ERROR_ARGUMENT, "dilation is 0, but", {{"kernel", LIST(2)}, {"dilation", LIST(0)}}},
        {WICK_ERROR_ARGUMENT, "padding is -1, but", {{"kernel", LIST(2)}, {"padding", LIST(-1)}}},
        {WICK_ERROR_ARGUMENT,
         "padding is 2, *spans 3",
         {{"kernel", LIST(3)}, {"padding", LIST(2)}}},
        {WICK_ERROR_SHAPE, "spans 5, *x, of shape [2, 4, 5]", {{"kernel", LIST(5)}}},
        {WICK_ERROR_SHAPE, "overflow", {{"kernel", LIST(5)}, {"dilation", LIST(INT64_C(1) << 62)}}},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        REFUSED(bad[i].status, bad[i].words, "max_pool2d", .inputs = {x}, .outputs = {out},
                .params = {bad[i].params[0], bad[i].params[1]});
    REFUSED(WICK_ERROR_SHAPE, "x has shape [3], but must be [..., height, width]", "avg_pool2d",
            .inputs = {random_input(WICK_F32, SHAPE(3))}, .outputs = {out},
            .params = {{"kernel", LIST(1)}});
}

static images random_resizing(const char *op, int axes) {
    images all = {axes, .sizes = {1, 1}, .outputs = {1, 1}};
    for (int axis = 2 - axes; axis < 2; axis++) {
        all.sizes[axis] = between(1, axis ? 40 : 7);
        all.outputs[axis] = between(0, 1) ? 2 * all.sizes[axis] : between(1, axis ? 90 : 12);
    }
    make_images(&all, random_dtype(op, strstr(op, "nearest") ? EVERY_DTYPE : FLOATS),
                random_batch());
    return all;
}

static int64_t nearest(const images *all, int axis, int64_t output) {
    const float scale = (float)all->sizes[axis] / (float)all->outputs[axis];
    return (int64_t)fminf(floorf((float)output * scale), (float)all->sizes[axis] - 1);
}

TEST(nearest_upsampling_copies_elements_in_any_layout) {
    FOR_CASES(200) {
        const int axes = (int)between(1, 2);
        const char *op = axes == 1 ? "upsample_nearest1d" : "upsample_nearest2d";
        const images all = random_resizing(op, axes);
        fill_any(all.x);
        RUN_EVERY_WAY(op, .inputs = {all.x}, .outputs = {all.out},
                      .params = {{"size", per_axis(&all, all.outputs)}});
        for (int64_t i = 0; i < count_of(all.out); i++) {
            const int64_t row = nearest(&all, 0, i / all.outputs[1] % all.outputs[0]);
            const int64_t column = nearest(&all, 1, i % all.outputs[1]);
            assert_int_equal(bits_at(all.out, i), bits_at(all.x, place_of(&all, i, row, column)));
        }
    }
}

static long double source_place(const images *all, int axis, int64_t output, bool aligns) {
    const long double size = all->sizes[axis], wanted = all->outputs[axis];
    if (aligns)
        return wanted > 1 ? output * (size - 1) / (wanted - 1) : 0;
    return fminl(fmaxl((output + 0.5L) * size / wanted - 0.5L, 0), size - 1);
}

/* Each neighbour counts by how near it is. Every element is at most 1 in size. */
static void check_blend(const images *all, int64_t i, bool aligns) {
    const long double y = source_place(all, 0, i / all->outputs[1] % all->outputs[0], aligns);
    const long double x = source_place(all, 1, i % all->outputs[1], aligns);
    long double sum = 0;
    for (int64_t row = (int64_t)y; row <= (int64_t)ceill(y); row++)
        for (int64_t column = (int64_t)x; column <= (int64_t)ceill(x); column++)
            sum += value_at(all->x, place_of(all, i, row, column)) * (1 - fabsl(y - row)) *
                   (1 - fabsl(x - column));
    check_close(all->out, i, sum, 4 * roundoff(all->x.dtype) + 4 * roundoff(WICK_F64) * (y + x));
}

TEST(bilinear_upsampling_blends_neighbours_in_any_layout) {
    FOR_CASES(150) {
        const images all = random_resizing("upsample_bilinear2d", 2);
        const bool aligns = between(0, 1);
        fill_uniform(all.x, -1, 1);
        RUN_EVERY_WAY(
            "upsample_bilinear2d", .inputs = {all.x}, .outputs = {all.out},
            .params = {{"size", per_axis(&all, all.outputs)}, {"align_corners", wick_int(aligns)}});
        for (int64_t i = 0; i < count_of(all.out); i++)
            check_blend(&all, i, aligns);
    }
}

TEST(upsampling_refuses_bad_sizes) {
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(2, 4));
    REFUSED(WICK_ERROR_ARGUMENT, "size is [2, 0], but must be positive", "upsample_bilinear2d",
            .inputs = {random_input(WICK_F32, SHAPE(1, 2))}, .outputs = {out},
            .params = {{"size", LIST(2, 0)}});
    REFUSED(WICK_ERROR_SHAPE, "x has shape [2, 0]*empty axis", "upsample_nearest1d",
            .inputs = {dense_tensor(WICK_F32, SHAPE(2, 0))}, .outputs = {out},
            .params = {{"size", LIST(4)}});
}
