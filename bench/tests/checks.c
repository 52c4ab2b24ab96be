/* Tests that the benchmark catches a contender with the wrong output, by planting some. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "calls/call.h"
#include "maps/cases.h"
#include "maps/spec.h"

enum {
    LENGTH = 4 * BENCH_IN_CACHE /* more than is compared with the reference */
};

static int failures;

#define EXPECT(what, condition)                                                                    \
    ((condition) ? 0 : (failures++, printf("%s: expected %s\n", what, #condition)))

static void add(const bench_loop_args *args) {
    const float *a = args->inputs[0], *b = args->inputs[1];
    for (size_t i = 0; i < args->rows; i++)
        ((float *)args->output)[i] = a[i] + b[i];
}

static void add_two_ulps_high(const bench_loop_args *args) {
    add(args);
    float *last = (float *)args->output + args->rows - 1;
    *last = nextafterf(nextafterf(*last, INFINITY), INFINITY);
}

static void add_but_for_last(const bench_loop_args *args) {
    bench_loop_args shorter = *args;
    shorter.rows--;
    add(&shorter);
}

static void add_with_unsampled_nan(const bench_loop_args *args) {
    add(args);
    ((float *)args->output)[1] = NAN;
}

static void do_nothing(const bench_loop_args *args) {
    (void)args;
}

static const struct planted_peer {
    const char *name;
    bench_loop *loop;
    bench_verdict verdict;
} planted_peers[] = {
    {"right", add, BENCH_RIGHT},
    {"a little high", add_two_ulps_high, BENCH_LESS_ACCURATE},
    {"one short", add_but_for_last, BENCH_WRONG},
    {"one NaN", add_with_unsampled_nan, BENCH_WRONG},
    {"idle", do_nothing, BENCH_WRONG},
};

static int offer_planted(const bench_peer *peer, const char *key, bench_offer *offers) {
    (void)key;
    const struct planted_peer *planted = peer->detail;
    offers[0] = (bench_offer){.name = planted->name, .loop = planted->loop};
    return 1;
}

/* Runs a suite of one case, whose second contender is the planted one. */
static void expect_verdict(const bench_setup *setup, bench_suite *suite, const char *name,
                           bench_verdict verdict) {
    EXPECT(name, suite->count == 1);
    if (suite->count == 1) {
        bench_entry *entry = suite->entries;
        bench_run_entry(setup, entry);
        bool is_wrong = verdict == BENCH_WRONG;
        EXPECT(name, entry->result.scores[0].timed);
        EXPECT(name, entry->result.scores[1].accuracy.verdict == verdict);
        EXPECT(name, entry->result.scores[1].timed == !is_wrong);
        EXPECT(name,
               bench_fastest(&entry->test, &entry->result, BENCH_PEER) == (is_wrong ? -1 : 1));
        EXPECT(name,
               is_wrong ? strstr(entry->test.failure, name) != NULL : !entry->test.failure[0]);
    }
    bench_release_suite(suite);
}

static void test_peer(bench_setup setup, const struct planted_peer *planted) {
    setup.peers[setup.peer_count++] = (bench_peer){.detail = planted, .offer = offer_planted};
    bench_suite suite = {.options = &(bench_options){0}};
    bench_add_map(&suite, "test",
                  &(bench_map_spec){.op = "add", .dtype = WICK_F32, .rows = LENGTH});
    expect_verdict(&setup, &suite, planted->name, planted->verdict);
}

/* An "unfused form" that calls a built-in op in its place. */
typedef struct stand_in {
    const char *op;
    const wick_args *args;
    int releases;
} stand_in;

static wick_status prepare_stand_in(void *state, wick_context *context, const wick_op *op,
                                    int signature, const wick_args *args, void **prepared) {
    (void)context, (void)op, (void)signature;
    ((stand_in *)state)->args = args;
    *prepared = state;
    return WICK_OK;
}

static wick_status run_stand_in(void *prepared) {
    const stand_in *self = prepared;
    return wick_call_by_name(NULL, self->op, self->args);
}

static void release_stand_in(void *prepared) {
    ((stand_in *)prepared)->releases++;
}

static void test_unfused(bench_setup setup, const char *name, const char *op,
                         bench_verdict verdict) {
    stand_in state = {.op = op};
    setup.unfused = &(bench_unfused){prepare_stand_in, run_stand_in, release_stand_in, &state};
    bench_suite suite = {.options = &(bench_options){.filters = {name}, .filter_count = 1}};
    bench_add_module_cases(&suite, wick_builtins());
    expect_verdict(&setup, &suite, "unfused", verdict);
    EXPECT(op, state.releases == 1);
}

/* These sums wrap, which the reference does not model, so Wick itself looks wrong. */
static void test_subject(bench_setup setup) {
    bench_suite suite = {.options = &(bench_options){0}};
    bench_add_map(&suite, "test", &(bench_map_spec){"add", WICK_U8, LENGTH, .range = {128, 256}});
    bench_run_entry(&setup, suite.entries);
    EXPECT("subject", suite.entries->result.scores[0].accuracy.verdict == BENCH_WRONG);
    EXPECT("subject", suite.entries->result.rounds == 0);
    EXPECT("subject", strstr(suite.entries->test.failure, "wick gave"));
    bench_release_suite(&suite);
}

/* Reading a phrase infers its outputs, so this finds a mistake in any without running it. */
static void test_family_phrases(void) {
    static bench_call call;
    bench_suite suite = {.options = &(bench_options){0}};
    bench_add_family_cases(&suite);
    EXPECT("families", suite.count > 100);
    for (bench_entry *entry = suite.entries; entry < suite.entries + suite.count; entry++) {
        call.test = &entry->test;
        if (!bench_read_call(&call, entry->spec))
            failures++, printf("%s: %s\n", entry->test.name, call.phrase.problem);
    }
    bench_release_suite(&suite);
}

int main(void) {
    bench_setup setup = {.wick.threads = 1,
                         .team = bench_team_create(1),
                         .simd = bench_widest_simd(WICK_TARGET_BEST),
                         .effort = {.sample_seconds = 1e-5, .min_rounds = 3}};
    for (size_t i = 0; i < BENCH_COUNT(planted_peers); i++)
        test_peer(setup, &planted_peers[i]);
    test_unfused(setup, "add.f16.16K", "add", BENCH_RIGHT);
    test_unfused(setup, "add.f16.16K", "mul", BENCH_LESS_ACCURATE);
    test_unfused(setup, "add.f32.16K", "mul", BENCH_WRONG);
    test_unfused(setup, "add.f16.16K", "no_such_op", BENCH_WRONG);
    test_subject(setup);
    test_family_phrases();
    bench_team_destroy(setup.team);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
