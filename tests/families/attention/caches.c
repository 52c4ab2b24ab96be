/* What a cache needs of attention: lengths, windows, sinks, the log-sum-exp, pages and formats. */
#include <stdio.h>

#include <wick/weights.h>

#include "trial.h"

static void add_lengths(trial *t) {
    const int64_t keys = t->k.shape[2];
    t->lengths = strided_tensor(between(0, 1) ? WICK_I32 : WICK_I64, SHAPE(t->q.shape[0]));
    for (int64_t batch = 0; batch < t->q.shape[0]; batch++)
        set_value(t->lengths, batch, PICK(keys, between(0, keys), between(keys / 2, keys)));
}

static void add_options(trial *t) {
    const wick_dtype real = t->q.dtype == WICK_F64 ? WICK_F64 : WICK_F32;
    t->window = t->is_causal ? PICK(0, 1, 7, 50, 170, INT64_MAX) : 0;
    if (between(0, 1)) {
        t->sinks = strided_tensor(t->q.dtype, SHAPE(t->q.shape[1]));
        fill_uniform(t->sinks, -4, 6);
        set_value(t->sinks, 0, between(0, 3) ? 1 : -INFINITY);
    }
    if (between(0, 1))
        t->lse = strided_tensor(real, SHAPE(t->q.shape[0], t->q.shape[1], t->q.shape[2]));
}

/* Fills the keys and values past each length with NaN. */
static void spoil_the_rest(trial *t) {
    for (wick_tensor *x = &t->k; x; x = x == &t->k ? &t->v : NULL) {
        *x = copy_of(*x);
        const int64_t line = x->shape[3], keys = x->shape[2], sequence = x->shape[1] * keys * line;
        for (int64_t i = 0; i < count_of(*x); i++)
            if (i / line % keys >= value_at(t->lengths, i / sequence))
                set_value(*x, i, NAN);
    }
}

static geometry random_geometry(int64_t keys) {
    const int64_t queries = between(0, 1) ? between(1, 2) : between(3, 60);
    return (geometry){between(1, 2), between(1, 2), PICK(1, 1, 2, 3, 7), queries,
                      keys,          random_dim(),  random_dim()};
}

TEST(lengths_windows_and_sinks_match_the_definition) {
    FOR_CASES(80) {
        geometry g = random_geometry(between(0, 260));
        g.keys += g.queries == 1 && between(0, 2) == 0 ? 1100 : 0;
        trial t = draw_trial(g);
        add_options(&t);
        if (between(0, 1)) {
            add_lengths(&t);
            spoil_the_rest(&t);
        }
        const call asked = call_of(&t);
        run_trial(&asked);
        check_trial(&t);
    }
}

/* Each sequence's pages, in a random order. Those that it doesn't use are not in the pool. */
static wick_tensor deal_pages(const trial *t, int64_t size) {
    const int64_t each = t->k.shape[2] / size, count = t->q.shape[0] * each;
    const wick_tensor pages = strided_tensor(t->lengths.dtype, SHAPE(t->q.shape[0], each));
    for (int64_t i = 0; i < count; i++) {
        const int64_t other = between(0, i);
        set_value(pages, i, other < i ? value_at(pages, other) : 0);
        set_value(pages, other, i);
    }
    for (int64_t i = 0; i < count; i++)
        if (i % each * size >= value_at(t->lengths, i / each))
            set_value(pages, i, PICK(-1, count, INT32_MAX));
    return pages;
}

static wick_tensor pool_of(wick_tensor x, wick_tensor pages, int64_t size, bool is_dense) {
    const shape sizes = SHAPE(count_of(pages), x.shape[1], size, x.shape[3]);
    const wick_tensor pool = (is_dense ? dense_tensor : strided_tensor)(x.dtype, sizes);
    fill_uniform(pool, 0, 0);
    for (int64_t i = 0, at[4]; i < count_of(x); i++) {
        position_of(x, i, at);
        const int64_t page = (int64_t)value_at(pages, INDEX(pages, at[0], at[2] / size));
        if (page >= 0 && page < pool.shape[0])
            set_bits(pool, INDEX(pool, page, at[1], at[2] % size, at[3]), bits_at(x, i));
    }
    return pool;
}

static call on_pages(const trial *t, int64_t size, bool is_dense) {
    const wick_tensor pages = deal_pages(t, size);
    call asked = call_of(t);
    const wick_tensor inputs[] = {t->q,
                                  pool_of(t->k, pages, size, is_dense),
                                  pool_of(t->v, pages, size, is_dense),
                                  pages,
                                  t->lengths,
                                  t->mask,
                                  t->sinks};
    asked.op = t->lse.dtype ? "paged_attention_with_lse" : "paged_attention";
    memcpy(asked.inputs, inputs, sizeof inputs);
    return asked;
}

TEST(pages_match_the_definition) {
    FOR_CASES(60) {
        const int64_t size = PICK(1, 3, 16, 16, 100);
        geometry g = random_geometry(size * between(1, 260 / size));
        g.keys += g.queries == 1 && between(0, 2) == 0 ? 1200 : 0;
        trial t = draw_trial(g);
        add_options(&t);
        add_lengths(&t);
        spoil_the_rest(&t);
        const call asked = on_pages(&t, size, between(0, 2));
        run_trial(&asked);
        check_trial(&t);
    }
}

TEST(pages_before_the_window_are_not_read) {
    FOR_CASES(10) {
        trial t =
            make_trial((geometry){1, 1, 2, PICK(1, 20), 160, 16, 16}, WICK_F32, WICK_F32, true);
        t.lengths = TENSOR(WICK_I32, SHAPE(1), 150);
        t.is_causal = true;
        t.window = 30;
        const call asked = on_pages(&t, 16, true);
        for (int64_t page = 0; (page + 1) * 16 <= 150 - t.q.shape[2] - 29; page++)
            set_value(asked.inputs[3], page, -1);
        run_trial(&asked);
        check_trial(&t);
    }
}

static wick_tensor quantized(wick_tensor x, const wick_format *format) {
    wick_tensor blocks;
    size_t bytes;
    check_ok(wick_quantized_bytes(format, x.rank, x.shape, &bytes));
    void *memory = dense_tensor(WICK_U16, SHAPE((int64_t)bytes / 2)).data;
    check_ok(wick_quantized_view(memory, bytes, format, x.rank, x.shape, &blocks));
    RUN("quantize", .inputs = {x}, .outputs = {blocks});
    return blocks;
}

/* Its values must be multiples of 2^-7. A block that starts with a NaN gets that as its scale. */
static wick_tensor in_q8_0(wick_tensor x) {
    const wick_format *format;
    if (wick_find_format("q8_0", &format) != WICK_OK)
        skip_test();
    wick_tensor blocks;
    const int64_t count = count_of(x) / 32;
    uint8_t *memory = dense_tensor(WICK_U16, SHAPE(count * 17)).data;
    check_ok(wick_quantized_view(memory, (size_t)count * 34, format, x.rank, x.shape, &blocks));
    for (int64_t block = 0; block < count; block++, memory += 34) {
        const uint16_t scale = isnan(value_at(x, block * 32)) ? 0x7e00 : 0x2000; /* 2^-7 */
        memcpy(memory, &scale, sizeof scale);
        for (int64_t i = 0; i < 32; i++)
            memory[2 + i] = scale == 0x7e00 ? 1 : (uint8_t)(int)(value_at(x, block * 32 + i) * 128);
    }
    return blocks;
}

static void keep_eight_bits(wick_tensor x) {
    for (int64_t i = 0; i < count_of(x); i++)
        set_value(x, i, truncl(value_at(x, i) * 127) / 128);
}

TEST(a_cache_in_q8_0_matches_the_definition) {
    FOR_CASES(40) {
        geometry g = random_geometry(16 * between(1, 16));
        g.keys += g.queries == 1 && between(0, 1) ? 1104 : 0;
        g.dim = PICK(32, 64, 96), g.value_dim = PICK(32, 64, 160);
        const wick_dtype dtype = random_dtype("attention", 1 << WICK_F32 | 1 << WICK_F16);
        trial t = make_trial(g, dtype, dtype, true);
        t.is_causal = between(0, 1);
        keep_eight_bits(t.k);
        keep_eight_bits(t.v);
        add_options(&t);
        add_lengths(&t);
        spoil_the_rest(&t);
        call asked = between(0, 1) ? on_pages(&t, 16, true) : call_of(&t);
        const int64_t which = PICK(1, 2, 3, 3, 3);
        for (int i = 1; i <= 2; i++)
            asked.inputs[i] = which & i ? in_q8_0(asked.inputs[i]) : asked.inputs[i];
        run_trial(&asked);
        check_trial(&t);
    }
}

TEST(a_quantized_cache_is_refused_beside_f64) {
    FOR_DTYPES(dtype, "attention", 1 << WICK_F64) {
        const wick_tensor x = random_input(dtype, SHAPE(20, 32)), out = copy_of(x);
        keep_eight_bits(x);
        REFUSED(WICK_ERROR_DTYPE, "k is quantized as q8_0*f64", "attention",
                .inputs = {x, in_q8_0(x), x}, .outputs = {out});
        REFUSED(WICK_ERROR_DTYPE, "v is quantized as q8_0*f64", "attention",
                .inputs = {x, x, in_q8_0(x)}, .outputs = {out});
    }
}

TEST(any_format_gives_what_its_decoded_values_do) {
    need_effort(25);
    static const char *const names[] = {"q4_0", "q4_1", "q5_0", "q5_1", "iq4_nl", "mxfp4", "q4_k"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const wick_format *format;
        if (wick_find_format(names[i], &format) != WICK_OK)
            continue;
        for (int64_t rows = 1; rows <= 16; rows += rows < 4 ? 1 : 12) {
            trial t = make_trial((geometry){1, 1, rows, 1, 38, 256, 256}, WICK_F32, WICK_F32, true);
            call asked = call_of(&t);
            for (int which = 1; which <= 2; which++) {
                asked.inputs[which] = quantized(asked.inputs[which], format);
                RUN("dequantize", .inputs = {asked.inputs[which]},
                    .outputs = {which == 1 ? t.k : t.v});
            }
            run_call(&asked);
            check_trial(&t);
        }
    }
}

TEST(a_hidden_block_changes_no_bit) {
    FOR_CASES(10) {
        trial t =
            make_trial((geometry){1, 1, PICK(1, 4, 20), 1, 300, 32, 64}, WICK_F32, WICK_F32, true);
        const int64_t hidden = between(1, 298);
        t.mask = dense_tensor(WICK_BOOL, SHAPE(1, 1, 1, 300));
        fill_uniform(t.mask, 1, 1);
        set_value(t.mask, hidden, 0);
        keep_eight_bits(t.v);
        call asked = call_of(&t);
        asked.inputs[2] = in_q8_0(t.v);
        run_call(&asked);
        const wick_tensor clean = copy_of(t.out);
        set_value(t.v, hidden * 64 + 32, NAN);
        asked.inputs[2] = in_q8_0(t.v);
        run_call(&asked);
        check_same_bits(t.out, clean);
    }
}

TEST(a_query_with_nothing_to_see_gives_zeros) {
    trial t = make_trial((geometry){2, 1, 1, 1, 4, 2, 2}, WICK_F32, WICK_F32, true);
    t.lengths = TENSOR(WICK_I32, SHAPE(2), 0, 0);
    t.lse = dense_tensor(WICK_F32, SHAPE(2, 1, 1));
    call asked = on_pages(&t, 2, true);
    run_call(&asked);
    CHECK_VALUES(t.out, 0, 0, 0, 0);
    CHECK_VALUES(t.lse, -INFINITY, -INFINITY);
    asked.inputs[6] = TENSOR(WICK_F32, SHAPE(1), 2.5);
    run_call(&asked);
    CHECK_VALUES(t.out, 0, 0, 0, 0);
    CHECK_VALUES(t.lse, 2.5, 2.5);
}

static void check_refusals_of_data(void) {
    for (int64_t queries = 1; queries <= 20; queries += 19) {
        trial t = make_trial((geometry){2, 2, 1, queries, 48, 16, 16}, WICK_F32, WICK_F32, true);
        t.lengths = TENSOR(WICK_I64, SHAPE(2), 48, 33);
        const call plain = call_of(&t), paged = on_pages(&t, 16, true);
        const int64_t pages[] = {6, -1, INT64_C(1) << 40}, lengths[] = {49, -1, INT64_MAX};
        char words[128];
        for (size_t i = 0; i < COUNT_OF(pages); i++) {
            set_value(paged.inputs[3], 5, pages[i]);
            snprintf(words, sizeof words,
                     "the index %" PRId64 " is out of range for axis 0 of *_pool, which has size 6",
                     pages[i]);
            check_refusal(WICK_ERROR_DATA, words, &paged);
        }
        set_value(paged.inputs[3], 5, 0);
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            set_value(t.lengths, 1, lengths[i]);
            snprintf(words, sizeof words, "the length %" PRId64 " is out of range*48 keys",
                     lengths[i]);
            check_refusal(WICK_ERROR_DATA, words, &plain);
            check_refusal(WICK_ERROR_DATA, words, &paged);
        }
    }
}

TEST(a_page_or_a_length_out_of_range_is_named) {
    check_refusals_of_data();
}

TEST(a_compiled_schedule_names_them_too) {
    use_schedule(0);
    check_refusals_of_data();
}

/* Calls as small as the other tests' run on CUDA's general kernel, and never on that of decoding.
 */
TEST(a_compiled_schedule_takes_any_cache) {
    use_schedule(0);
    FOR_CASES(40) {
        const int64_t size = PICK(3, 16, 100);
        trial t = draw_trial((geometry){between(1, 2), 1, PICK(1, 2, 3, 4, 8), PICK(1, 1, 2, 20),
                                        size * between(1, 600 / size), PICK(32, 96, 128),
                                        PICK(20, 64, 128, 256)});
        const bool is_quantized = t.q.dtype != WICK_F64 && t.v.shape[3] > 20 && between(0, 1);
        add_options(&t);
        add_lengths(&t);
        if (is_quantized) {
            keep_eight_bits(t.k = copy_of(t.k));
            keep_eight_bits(t.v = copy_of(t.v));
        }
        spoil_the_rest(&t);
        call asked = between(0, 2) ? on_pages(&t, size, between(0, 3)) : call_of(&t);
        for (int i = 1; is_quantized && i <= 2; i++)
            asked.inputs[i] = in_q8_0(asked.inputs[i]);
        run_call(&asked);
        check_trial(&t);
    }
}

TEST(a_negative_length_is_refused_even_with_no_keys) {
    trial t = make_trial((geometry){1, 1, 1, 1, 0, 4, 4}, WICK_F32, WICK_F32, true);
    t.lengths = TENSOR(WICK_I32, SHAPE(1), -1);
    const call asked = call_of(&t);
    check_refusal(WICK_ERROR_DATA, "the length -1 is out of range", &asked);
}

TEST(bad_options_are_refused) {
    trial t = make_trial((geometry){2, 2, 2, 3, 8, 4, 4}, WICK_F32, WICK_F32, true);
    t.window = 3;
    call asked = call_of(&t);
    check_refusal(WICK_ERROR_ARGUMENT, "window needs causal", &asked);
    t.is_causal = true, t.window = -2;
    asked = call_of(&t);
    check_refusal(WICK_ERROR_ARGUMENT, "window is -2, but must be positive", &asked);
    t.window = 0, t.sinks = dense_tensor(WICK_F32, SHAPE(3));
    asked = call_of(&t);
    check_refusal(WICK_ERROR_SHAPE, "sinks [3] cannot be broadcast*4 is needed", &asked);
    t.sinks = (wick_tensor){0}, t.lengths = TENSOR(WICK_I32, SHAPE(3), 1, 1, 1);
    asked = call_of(&t);
    check_refusal(WICK_ERROR_SHAPE, "lengths*broadcast", &asked);
    t.lengths = TENSOR(WICK_I32, SHAPE(2), 8, 8);
    asked = on_pages(&t, 4, true);
    asked.inputs[2].shape[2] = 2;
    check_refusal(WICK_ERROR_SHAPE, "k_pool has shape [4, 2, 4, 4]*page sizes must be equal",
                  &asked);
}
