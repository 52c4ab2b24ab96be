/* Attention on keys and values that are plain tensors. */
#include <float.h>

#include "trial.h"

static void try_geometry(geometry g) {
    const trial t = draw_trial(g);
    const call asked = call_of(&t);
    run_trial(&asked);
    check_trial(&t);
}

TEST(small_shapes_match_the_definition) {
    FOR_CASES(150) {
        try_geometry((geometry){between(0, 9) ? between(1, 2) : 0, between(1, 2), between(1, 3),
                                between(0, 9), between(0, 40), between(0, 20), between(0, 20)});
    }
}

TEST(several_tiles_match_the_definition) {
    FOR_CASES(60) {
        try_geometry((geometry){1, between(1, 2), PICK(1, 1, 2, 5), between(8, 70),
                                between(60, 220), random_dim(), random_dim()});
    }
}

TEST(few_queries_on_many_keys_match_the_definition) {
    FOR_CASES(60) {
        try_geometry((geometry){1, between(1, 2), PICK(1, 1, 2, 4, 7, 12), PICK(1, 1, 2),
                                PICK(130, 300, 1024, 1100, 1600), random_dim(), random_dim()});
    }
}

TEST(long_dims_match_the_definition) {
    FOR_CASES(20) {
        try_geometry((geometry){1, 1, between(1, 2), PICK(1, 20), between(33, 100),
                                between(65, 200), between(65, 300)});
    }
}

static void check_every_schedule(const trial *t) {
    const call asked = call_of(t);
    for (int candidate = count_schedules(&asked); candidate-- > 0;) {
        fill_any(t->out);
        use_schedule(candidate);
        run_call(&asked);
        check_trial(t);
    }
}

/* Calls as small as the other tests' run on CUDA's general kernel. */
TEST(every_schedule_is_right) {
    trial t = make_trial((geometry){1, 1, 2, 70, 150, 80, 72}, WICK_F16, WICK_F16, true);
    t.is_causal = true;
    check_every_schedule(&t);
}

TEST(any_schedule_takes_any_call) {
    need_effort(25); /* each case compiles a kernel */
    FOR_CASES(40) {
        const trial t = draw_trial((geometry){1, between(1, 2), PICK(1, 1, 3), PICK(1, 20, 140),
                                              between(0, 400), PICK(random_dim(), 128, 192, 272),
                                              PICK(random_dim(), 128, 264)});
        const call asked = call_of(&t);
        use_any_schedule(&asked);
        run_call(&asked);
        check_trial(&t);
    }
}

TEST(threads_share_many_rows_and_many_runs) {
    need_effort(100);
    FOR_CASES(4) {
        try_geometry((geometry){1, 1, 2, between(250, 450), between(250, 450), 16, 16});
        try_geometry((geometry){1, 1, 3, 30, 2100, 16, 8});
    }
}

/* The emulated GPU is given at most 256 blocks, so they must loop. */
TEST(heads_may_outnumber_the_blocks) {
    need_effort(4);
    const trial t = make_trial((geometry){2, 130, 1, 1, 2, 2, 2}, WICK_F32, WICK_F32, true);
    const call asked = call_of(&t);
    run_call(&asked);
    check_trial(&t);
}

TEST(a_slice_of_a_cache_is_read_and_no_more) {
    trial t = make_trial((geometry){1, 2, 2, 1, 37, 16, 16}, WICK_F32, WICK_F32, true);
    for (wick_tensor *x = &t.k; x; x = x == &t.k ? &t.v : NULL) {
        wick_tensor cache = dense_tensor(WICK_F32, SHAPE(1, 64, 2, 16));
        for (int64_t i = 0; i < count_of(cache); i++)
            set_value(cache, i, NAN);
        check_ok(wick_transpose(&cache, 1, 2, &cache));
        check_ok(wick_narrow(&cache, 2, 3, 37, x));
        fill_uniform(*x, -1, 1);
    }
    const call asked = call_of(&t);
    run_every_way(&asked);
    check_trial(&t);
}

TEST(batches_broadcast_at_any_rank) {
    trial t = make_trial((geometry){6, 1, 2, 3, 9, 4, 5}, WICK_F32, WICK_F32, true);
    t.k.shape[0] = 1;
    t.v.shape[0] = 3;
    t.mask = TENSOR(WICK_BOOL, SHAPE(1, 1, 1, 9), 1, 0, 1, 1, 0, 1, 1, 1, 0);
    call asked = call_of(&t);
    check_ok(wick_reshape(&t.q, 8, (int64_t[]){2, 1, 1, 1, 3, 2, 3, 4}, &asked.inputs[0]));
    check_ok(wick_reshape(&t.k, 2, (int64_t[]){9, 4}, &asked.inputs[1]));
    check_ok(wick_reshape(&t.mask, 1, (int64_t[]){9}, &asked.inputs[3]));
    check_ok(wick_reshape(&t.out, 8, (int64_t[]){2, 1, 1, 1, 3, 2, 3, 5}, &asked.outputs[0]));
    run_every_way(&asked);
    check_trial(&t);
}

TEST(batches_may_be_far_apart) {
    trial t = {.q = far_tensor(WICK_F32, SHAPE(2, 1, 9, 8)),
               .k = far_tensor(WICK_F32, SHAPE(2, 1, 5, 8)),
               .out = far_tensor(WICK_F32, SHAPE(2, 1, 9, 8))};
    fill_uniform(t.q, -1, 1);
    fill_uniform(t.v = t.k, -1, 1);
    const call asked = call_of(&t);
    run_call(&asked);
    check_trial(&t);
}

/* Runs one-element heads, with as many copies of the query as take each path. */
static void check_first_query(wick_tensor k, wick_tensor v, wick_tensor mask,
                              long double expected) {
    for (int i = 0; i < 4; i++) {
        trial t = {dense_tensor(WICK_F32, SHAPE(i % 2 ? 33 : 1, 1)), k, v, mask,
                   .may_round = i >= 2};
        t.out = copy_of(t.q);
        fill_uniform(t.q, 1, 1);
        const call asked = call_of(&t);
        run_call(&asked);
        for (int64_t query = 0; query < t.q.shape[0]; query++)
            check_exact(t.out, query, expected);
    }
}

#define COLUMN(a, b, c) TENSOR(WICK_F32, SHAPE(3, 1), a, b, c)
#define MASK(dtype, a, b, c) TENSOR(dtype, SHAPE(3), a, b, c)

TEST(special_scores_have_their_meaning) {
    const wick_tensor v = COLUMN(1, 2, 6), none = {0};
    check_first_query(COLUMN(3e38, -3e38, 0), v, none, 1);
    check_first_query(COLUMN(-1e30, -1e30, -INFINITY), v, none, 1.5);
    check_first_query(COLUMN(0, NAN, 0), v, none, NAN);
    check_first_query(COLUMN(0, INFINITY, 0), v, none, NAN);
    check_first_query(COLUMN(0, NAN, 0), v, MASK(WICK_BOOL, 1, 0, 1), 3.5);
    check_first_query(COLUMN(0, INFINITY, 0), v, MASK(WICK_F32, 0, -INFINITY, 0), 3.5);
    check_first_query(COLUMN(1, 2, 3), v, MASK(WICK_BOOL, 0, 0, 0), 0);
    check_first_query(COLUMN(1, 2, 3), COLUMN(NAN, 1, 1), MASK(WICK_BOOL, 0, 0, 0), 0);
    check_first_query(COLUMN(1, 2, 3), v, MASK(WICK_F32, -FLT_MAX, -FLT_MAX, -FLT_MAX), 3);
}

/* Spoils one column of the values of some keys. A row that sees none of them must keep its bits. */
static void check_hidden_values(geometry g) {
    trial t = draw_trial(g);
    t.is_causal |= !t.mask.dtype;
    t.scale = 0.125;
    t.v = copy_of(t.v);
    const call asked = call_of(&t);
    run_call(&asked);
    const wick_tensor clean = copy_of(t.out);
    const int64_t first = between(0, g.keys - 1), every = PICK(1, 1, 7, g.keys);
    const int64_t column = between(0, g.value_dim - 1);
    const long double odd = PICK(0, 1) ? NAN : PICK(0, 1) ? INFINITY : -INFINITY;
    for (int64_t key = first; key < g.keys; key += every)
        set_value(t.v, key * g.value_dim + column, odd);
    run_trial(&asked);
    const bool is_coarse = is_in(t.q.dtype, HALVES) || t.may_round;
    for (int64_t row = 0; row < g.group * g.queries; row++) {
        bool is_spoilt = false;
        for (int64_t key = first; key < g.keys; key += every)
            is_spoilt |= sees(&t, 0, row / g.queries, row % g.queries, key);
        for (int64_t i = row * g.value_dim; i < (row + 1) * g.value_dim; i++) {
            if (is_spoilt && i % g.value_dim != column)
                check_close(t.out, i, value_at(clean, i), is_coarse ? 0x1p-7 : 1e-5);
            else
                check_exact(t.out, i, is_spoilt ? odd : value_at(clean, i));
        }
    }
}

TEST(a_hidden_value_may_hold_anything) {
    FOR_CASES(60) {
        check_hidden_values((geometry){1, 1, between(1, 3), between(1, 70), between(1, 220),
                                       random_dim(), random_dim()});
    }
    FOR_CASES(40) {
        check_hidden_values((geometry){1, 1, PICK(1, 1, 4), PICK(1, 1, 3), PICK(40, 300, 1100), 8,
                                       PICK(random_dim(), 128, 144)});
    }
}

TEST(a_hidden_value_may_hold_anything_on_a_compiled_schedule) {
    use_schedule(0);
    FOR_CASES(30) {
        check_hidden_values((geometry){1, 1, 2, PICK(1, 70), between(1, 300), 64, 64});
    }
}

/* It may share a word with a value that is seen. With 192 heads, a span has only one query. */
TEST(a_hidden_value_may_round_to_an_infinity) {
    FOR_CASES(20) {
        const int64_t group = PICK(1, 192), keys = between(20, 150), width = 5;
        const int64_t queries = group > 1 ? 3 : keys - between(0, 3);
        trial t =
            make_trial((geometry){1, 1, group, queries, keys, 8, width}, WICK_F32, WICK_F32, true);
        t.is_causal = t.may_round = true;
        const call asked = call_of(&t);
        run_call(&asked);
        const wick_tensor clean = copy_of(t.out);
        const int64_t spoilt = between(1, queries - 1); /* the first query that sees it */
        set_value(t.v, (spoilt + keys - queries) * width, FLT_MAX);
        run_call(&asked);
        for (int64_t i = 0; i < count_of(t.out); i++)
            if (i / width % queries < spoilt)
                check_exact(t.out, i, value_at(clean, i));
    }
}

static trial bf16_trial(void) {
    const geometry g = {1, 1, between(1, 2), between(16, 70), between(2, 220), random_dim(), 9};
    return make_trial(g, WICK_BF16, WICK_BF16, true);
}

TEST(bf16_runs_on_the_bf16_instructions) {
    if (tested.target != WICK_TARGET_AVX512_BF16 && tested.target != WICK_TARGET_NEON_BF16)
        skip_test();
    FOR_DTYPES(dtype, "attention", 1 << WICK_BF16) {
        const trial t = bf16_trial();
        const call asked = call_of(&t);
        assert_int_equal(route_of(&asked).target, tested.target);
    }
}

/* An instruction that took the small factor as zero would make every weight the same. */
TEST(subnormal_factors_count) {
    FOR_DTYPES(dtype, "attention", 1 << WICK_BF16) {
        FOR_CASES(12) {
            trial t = bf16_trial();
            const bool are_keys_small = between(0, 1);
            fill_uniform(are_keys_small ? t.k : t.q, -0x1p-127, 0x1p-127);
            fill_uniform(are_keys_small ? t.q : t.k, -0x1p127, 0x1p127);
            t.scale = 1;
            const call asked = call_of(&t);
            run_call(&asked);
            check_trial(&t);
        }
    }
}

/* A subnormal among them also changes which microkernel runs. */
TEST(a_hidden_key_may_hold_anything) {
    FOR_DTYPES(dtype, "attention", 1 << WICK_BF16) {
        FOR_CASES(20) {
            trial t = bf16_trial();
            const int64_t keys = t.k.shape[2], dim = t.k.shape[3], hidden = between(0, keys - 1);
            t.mask = dense_tensor(WICK_BOOL, SHAPE(1, 1, 1, keys));
            fill_uniform(t.mask, 1, 1);
            set_value(t.mask, hidden, 0);
            const call asked = call_of(&t);
            run_call(&asked);
            const wick_tensor clean = copy_of(t.out);
            for (int64_t i = hidden * dim; i < (hidden + 1) * dim; i++)
                set_bits(t.k, i, (uint64_t)PICK(0x0001, 0x8040, 0x7f7f, 0xff80, 0x7fc0));
            run_call(&asked);
            check_same_bits(t.out, clean);
        }
    }
}

TEST(an_extreme_scale_keeps_products_in_range) {
    if (tested.target == WICK_TARGET_CUDA) /* which always scales the sums */
        skip_test();
    FOR_DTYPES(dtype, "attention", 1 << WICK_BF16) {
        for (int exponent = -63; exponent <= 63; exponent += 126) {
            trial t = bf16_trial();
            fill_uniform(t.q, -ldexpl(2, exponent), ldexpl(2, exponent));
            fill_uniform(t.k, -ldexpl(2, exponent), ldexpl(2, exponent));
            t.scale = ldexp(1, -2 * exponent);
            const call asked = call_of(&t);
            run_call(&asked);
            check_trial(&t);
        }
    }
}

TEST(a_score_may_overflow_until_it_is_scaled) {
    FOR_DTYPES(dtype, "attention", 1 << WICK_BF16 | 1 << WICK_F32) {
        const wick_tensor q = dense_tensor(dtype, SHAPE(70, 64)), out = copy_of(q);
        const wick_tensor k = dense_tensor(dtype, SHAPE(100, 64)), v = copy_of(k);
        fill_uniform(q, 0x1p62, 0x1p62); /* so q k is 2^129, and a score 2^126 */
        fill_uniform(k, 0x1p61, 0x1p61);
        fill_uniform(v, 3, 3);
        for (int causal = 0; causal < 2; causal++) {
            RUN("attention", .inputs = {q, k, v}, .outputs = {out},
                .params = {{"causal", wick_int(causal)}});
            for (int64_t i = 0; i < count_of(out); i++)
                assert_true(value_at(out, i) == 3);
        }
    }
}

TEST(a_term_may_overflow_once_it_is_scaled) {
    for (int64_t queries = 1; queries <= 33; queries += 32) {
        const wick_tensor q = dense_tensor(WICK_F32, SHAPE(queries, 2));
        const wick_tensor k = TENSOR(WICK_F32, SHAPE(1, 2), 1e19, -0.99e19);
        const wick_tensor out = dense_tensor(WICK_F32, SHAPE(queries, 1));
        fill_uniform(q, 1e19, 1e19);
        RUN("attention", .inputs = {q, k, TENSOR(WICK_F32, SHAPE(1, 1), 3)}, .outputs = {out},
            .params = {{"scale", wick_float(16)}});
        for (int64_t i = 0; i < queries; i++)
            check_exact(out, i, 3);
    }
}

TEST(causal_aligns_the_last_query_with_the_last_key) {
    wick_tensor q = TENSOR(WICK_F32, SHAPE(4, 1), 0, 0, 0, 0), out = copy_of(q);
    const wick_tensor v = COLUMN(1, 2, 6);
    RUN("attention", .inputs = {q, v, v}, .outputs = {out}, .params = {{"causal", wick_int(1)}});
    CHECK_VALUES(out, 0, 1, 1.5, 3);
    q.shape[0] = out.shape[0] = 2;
    RUN("attention", .inputs = {q, v, v}, .outputs = {out}, .params = {{"causal", wick_int(1)}});
    CHECK_VALUES(out, 1.5, 3);
}

TEST(halves_do_not_overflow_inside) {
    FOR_DTYPES(dtype, "attention", 1 << WICK_F16) {
        const wick_tensor q = dense_tensor(dtype, SHAPE(1, 4)), out = copy_of(q);
        const wick_tensor k = dense_tensor(dtype, SHAPE(600, 4));
        fill_uniform(q, 60000, 60000);
        fill_uniform(k, 60000, 60000);
        RUN("attention", .inputs = {q, k, k}, .outputs = {out});
        CHECK_VALUES(out, 60000, 60000, 60000, 60000);
    }
}

TEST(memory_does_not_grow_with_the_square_of_the_length) {
    wick_tensor x = dense_tensor(WICK_F32, SHAPE(1 << 14, 4)), out = copy_of(x);
    assert_true(ROUTE("attention", .inputs = {x, x, x}, .outputs = {out}).workspace < 4 << 20);
}

TEST(bad_calls_are_refused) {
    const trial good = make_trial((geometry){2, 2, 2, 3, 5, 4, 6}, WICK_F32, WICK_F32, true);
    const struct {
        int operand;
        shape sizes;
        const char *words;
    } faults[] = {
        {0, SHAPE(4), "q has shape [4], but must be [..., heads, queries, dim]"},
        {0, SHAPE(2, 4, 3, 7), "q has shape [2, 4, 3, 7] and k has shape [2, 2, 5, 4]*dims"},
        {0, SHAPE(2, 3, 3, 4), "multiple of the key heads"},
        {0, SHAPE(2, 4, 2, 4), "out has shape [2, 4, 3, 6], but the result has shape [2, 4, 2, 6]"},
        {1, SHAPE(3, 2, 5, 4), "must broadcast to"},
        {2, SHAPE(2, 2, 4, 6), "v has shape [2, 2, 4, 6]*lengths"},
        {2, SHAPE(2, 1, 5, 6), "heads"},
        {3, SHAPE(2, 2, 3, 5), "mask [2, 2, 3, 5] cannot be broadcast*2 where 4 is needed"},
        {3, SHAPE(1, 1, 1, 1, 5), "mask has shape"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        call asked = call_of(&good);
        asked.inputs[faults[i].operand] = dense_tensor(WICK_F32, faults[i].sizes);
        check_refusal(WICK_ERROR_SHAPE, faults[i].words, &asked);
    }
    call asked = call_of(&good);
    asked.params[1].value = wick_float(-1);
    check_refusal(WICK_ERROR_ARGUMENT, "softcap must be 0, or finite", &asked);
    asked.params[1] = (wick_param){"scale", wick_float(INFINITY)};
    check_refusal(WICK_ERROR_ARGUMENT, "scale must be finite", &asked);
    asked.params[1] = (wick_param){"precision", wick_dtype_value(WICK_I8)};
    check_refusal(WICK_ERROR_ARGUMENT, "precision must be", &asked);
    REFUSED(WICK_ERROR_DTYPE, "mask is i32*cast", "attention",
            .inputs = {good.q, good.k, good.v, dense_tensor(WICK_I32, SHAPE(5))},
            .outputs = {good.out});
    REFUSED(WICK_ERROR_OVERLAP, "overlap", "attention", .inputs = {good.q, good.k, good.k},
            .outputs = {good.q});
}
