/* The harness: checks a case's contenders, then times them in interleaved rounds. */
#include "harness.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    LEAST_ROUNDS = 3, /* whatever the time that they take */
    MAX_ROUNDS = 200
};

/* A run this long dwarfs whatever the contender before it left in the caches. */
static const double long_run_seconds = 0.02;

/* A run this long is not repeated to calibrate it, if it was timed when it was checked. */
static const double slow_run_seconds = 0.2;

/* Keeps a time above zero when noise makes its overhead seem the greater. */
static const double least_work_share = 0.01;

/* A long run that is this much slower than another peer's cannot be the best. */
static const double outclassed_factor = 3;

bench_contender *bench_add_contender(bench_case *test, const char *name, bench_role role,
                                     int threads, const char *(*run)(void *state), void *state) {
    if (test->contender_count == BENCH_MAX_CONTENDERS) {
        bench_fail(test, "more than %d contenders", BENCH_MAX_CONTENDERS);
        return NULL;
    }
    bench_contender *contender = &test->contenders[test->contender_count++];
    *contender = (bench_contender){.role = role, .threads = threads, .run = run, .state = state};
    snprintf(contender->name, sizeof contender->name, "%s", name);
    return contender;
}

bool bench_fail(bench_case *test, const char *format, ...) {
    if (test->failure[0])
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(test->failure, sizeof test->failure, format, arguments);
    va_end(arguments);
    return false;
}

double bench_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static const char *wait_for(const bench_case *test) {
    return test->hooks.wait ? test->hooks.wait(test->hooks.state) : NULL;
}

static bench_accuracy examine(bench_case *test, const bench_contender *contender, double *seconds) {
    if (!test->hooks.check || contender->role == BENCH_CEILING)
        return (bench_accuracy){BENCH_UNCHECKED, NAN};
    test->hooks.reset(test->hooks.state);
    const double start = bench_now();
    const char *failure = contender->run(contender->state);
    failure = failure ? failure : wait_for(test);
    *seconds = bench_now() - start;
    if (!failure && contender->collect)
        failure = contender->collect(contender->state);
    if (failure) {
        bench_fail(test, "%s failed: %s", contender->name, failure);
        return (bench_accuracy){BENCH_WRONG, NAN};
    }
    bench_accuracy accuracy = test->hooks.check(test->hooks.state, contender);
    if (accuracy.verdict == BENCH_WRONG)
        bench_fail(test, "%s gave the wrong output", contender->name);
    return accuracy;
}

static double seconds_per_run(const bench_case *test, const bench_contender *contender, long runs) {
    wait_for(test);
    double start = bench_now();
    for (long i = 0; i < runs; i++)
        contender->run(contender->state);
    wait_for(test);
    return (bench_now() - start) / (double)runs;
}

typedef struct timing {
    long runs;            /* in one sample */
    double first_seconds; /* of one run, when it was calibrated */
    int most_rounds;
    double samples[MAX_ROUNDS], overheads[MAX_ROUNDS];
} timing;

static void take_turn(const bench_case *test, const bench_contender *contender, timing *times,
                      int round) {
    if (contender->overhead) {
        const bench_contender idle = {.run = contender->overhead, .state = contender->state};
        idle.run(idle.state);
        times->overheads[round] = seconds_per_run(test, &idle, times->runs);
    }
    if (times->first_seconds < long_run_seconds)
        contender->run(contender->state);
    const double seconds = seconds_per_run(test, contender, times->runs);
    times->samples[round] = fmax(seconds - times->overheads[round], seconds * least_work_share);
}

static void calibrate(const bench_case *test, const bench_contender *contender,
                      double sample_seconds, timing *times) {
    long runs = 1;
    double seconds = times->first_seconds > slow_run_seconds
                         ? times->first_seconds
                         : seconds_per_run(test, contender, runs);
    while (seconds * (double)runs < sample_seconds / 4) {
        runs *= 4;
        seconds = seconds_per_run(test, contender, runs);
    }
    times->runs = (long)ceil(sample_seconds / seconds);
    times->first_seconds = seconds;
}

/* An outclassed peer takes part in the first rounds only, which leaves the time to the others. */
static int rounds_for(const bench_case *test, const timing *timings, int index) {
    const double seconds = timings[index].first_seconds;
    if (test->contenders[index].role != BENCH_PEER || seconds < long_run_seconds)
        return MAX_ROUNDS;
    for (int i = 0; i < test->contender_count; i++)
        if (test->contenders[i].role == BENCH_PEER && timings[i].runs > 0 &&
            timings[i].first_seconds * outclassed_factor < seconds)
            return LEAST_ROUNDS;
    return MAX_ROUNDS;
}

/* A contender's time depends a little on which ran before it, so each round has a new order. */
static void shuffle(int *order, int count, unsigned *seed) {
    for (int i = 0; i < count; i++) {
        int other = rand_r(seed) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

static void run_round(const bench_case *test, const bench_result *result, timing *timings,
                      unsigned *seed) {
    int order[BENCH_MAX_CONTENDERS] = {0};
    shuffle(order, test->contender_count, seed);
    for (int turn = 0; turn < test->contender_count; turn++) {
        int index = order[turn];
        if (result->scores[index].timed && result->rounds < timings[index].most_rounds)
            take_turn(test, &test->contenders[index], &timings[index], result->rounds);
    }
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(const double *sorted, int count, double fraction) {
    double position = fraction * (count - 1);
    double below = sorted[(int)floor(position)], above = sorted[(int)ceil(position)];
    return below + (above - below) * (position - floor(position));
}

/* Of the samples, each divided by its round's `base` if there is one. */
static bench_quartiles quartiles(const double *samples, const double *base, int count) {
    double sorted[MAX_ROUNDS];
    for (int i = 0; i < count; i++)
        sorted[i] = base ? samples[i] / base[i] : samples[i];
    qsort(sorted, (size_t)count, sizeof *sorted, compare_doubles);
    return (bench_quartiles){quantile(sorted, count, 0.25), quantile(sorted, count, 0.5),
                             quantile(sorted, count, 0.75)};
}

static bool wants_another_round(const bench_effort *effort, int rounds, double seconds) {
    if (rounds == MAX_ROUNDS || (rounds >= LEAST_ROUNDS && seconds > effort->longest_seconds))
        return false;
    return rounds < effort->min_rounds || seconds < effort->case_seconds;
}

void bench_measure(bench_case *test, const bench_effort *effort, bench_result *result) {
    timing timings[BENCH_MAX_CONTENDERS] = {0};
    *result = (bench_result){0};
    for (int i = 0; i < test->contender_count; i++) {
        result->scores[i].accuracy = examine(test, &test->contenders[i], &timings[i].first_seconds);
        if (result->scores[0].accuracy.verdict == BENCH_WRONG)
            return;
        result->scores[i].timed = result->scores[i].accuracy.verdict != BENCH_WRONG;
    }

    for (int i = 0; i < test->contender_count; i++)
        if (result->scores[i].timed)
            calibrate(test, &test->contenders[i], effort->sample_seconds, &timings[i]);
    for (int i = 0; i < test->contender_count; i++)
        timings[i].most_rounds = rounds_for(test, timings, i);

    unsigned seed = 1;
    double start = bench_now();
    do {
        run_round(test, result, timings, &seed);
        result->rounds++;
    } while (wants_another_round(effort, result->rounds, bench_now() - start));

    for (int i = 0; i < test->contender_count; i++) {
        bench_score *score = &result->scores[i];
        if (!score->timed)
            continue;
        const int most = timings[i].most_rounds,
                  rounds = result->rounds < most ? result->rounds : most;
        score->overhead_seconds = quartiles(timings[i].overheads, NULL, rounds).median;
        score->seconds = quartiles(timings[i].samples, NULL, rounds);
        score->ratio = quartiles(timings[i].samples, timings[0].samples, rounds);
    }
}

int bench_fastest(const bench_case *test, const bench_result *result, bench_role role) {
    int fastest = -1;
    for (int i = 0; i < test->contender_count; i++) {
        const bench_score *score = &result->scores[i];
        if (score->timed && test->contenders[i].role == role &&
            (fastest < 0 || score->ratio.median < result->scores[fastest].ratio.median))
            fastest = i;
    }
    return fastest;
}
