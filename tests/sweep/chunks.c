/* Runs and judges one chunk of a sweep. The oracle is asked once for all targets. */
#include "sweep/sweep.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/samples.h"

static void run(const kernel *subject, wick_context *context, const void *const *inputs,
                const uint64_t *arguments, void *output) {
    wick_tensor operands[MAX_ARGUMENTS], result = wick_vector(output, subject->output, CHUNK);
    wick_param params[MAX_ARGUMENTS];
    for (int i = 0; i < subject->input_count; i++)
        operands[i] = wick_vector(inputs[i], subject->dtypes[i], CHUNK);
    wick_args args = kernel_args(subject, operands, &result, arguments, params);
    if (wick_call(context, subject->op, &args) != WICK_OK) {
        fprintf(stderr, "sweep: %s\n", wick_error_message());
        exit(EXIT_FAILURE);
    }
}

static void keep_worst(record *worst, double error, const uint64_t *arguments) {
    if (error > worst->error) {
        worst->error = error;
        memcpy(worst->arguments, arguments, sizeof worst->arguments);
    }
}

static void tally(const kernel *subject, const expectation *expected, uint64_t result,
                  wick_target target, score *total) {
    verdict ruling = judge(subject, expected, result, target);
    if (ruling.fault && !total->failure[0])
        explain(subject, expected, result, ruling, total->failure, sizeof total->failure);
    bool allowed = expected->absolute > 0;
    if (subject->oracle->gated) /* its bound is always absolute, and scales with the result */
        allowed = expected->absolute > 32 * spacing(subject->output, expected->value);
    if (!allowed)
        keep_worst(&total->ulp, ruling.ulp, expected->arguments);
    else if (!subject->oracle->gated)
        keep_worst(&total->absolute, ruling.absolute, expected->arguments);
}

bool sweep_samples(const sweep *job, uint64_t index, score *scores) {
    if (index * CHUNK >= job->samples)
        return false;
    const kernel *subject = job->subject;
    random_state random = seeded(subject->label, index);
    uint64_t params[MAX_ARGUMENTS] = {0}, columns[MAX_ARGUMENTS][CHUNK];
    random_params(&random, subject, params);

    uint64_t arguments[CHUNK][MAX_ARGUMENTS];
    expectation expected[CHUNK];
    const void *inputs[MAX_ARGUMENTS] = {0};
    for (size_t i = 0; i < CHUNK; i++) {
        memcpy(arguments[i], params, sizeof params);
        random_inputs(&random, subject, arguments[i]);
        expected[i] = expect(subject, arguments[i]);
        for (int k = 0; k < subject->input_count; k++) {
            store_element(columns[k], subject->dtypes[k], i, arguments[i][k]);
            inputs[k] = columns[k];
        }
    }
    for (int t = 0; t < job->target_count; t++) {
        uint64_t results[CHUNK];
        run(subject, job->targets[t].context, inputs, params, results);
        for (size_t i = 0; i < CHUNK; i++)
            tally(subject, &expected[i], load_element(results, subject->output, i),
                  job->targets[t].target, &scores[t]);
    }
    return true;
}

typedef union f32_chunk {
    float values[CHUNK];
    uint32_t bits[CHUNK];
    uint8_t bools[CHUNK];
} f32_chunk;

/* One f32 ULP at a finite value, without the long double arithmetic of spacing(). */
static double quick_spacing(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= UINT64_C(0x7FF) << 52;
    memcpy(&value, &bits, sizeof bits);
    return (value < FLT_MIN ? FLT_MIN : value) * FLT_EPSILON;
}

/* Whether an inexact result is plainly no worse than one that has been judged already. */
static bool is_no_news(const kernel *subject, const score *total, float x, float result,
                       double value) {
    if (subject->oracle->accuracy < FUNCTION || x == 0 || x == 1 || isinf(x))
        return false;
    double error = fabs(result - value);
    double ulp = quick_spacing(value);
    if (subject->declared_ulp >= 0 && error > subject->declared_ulp * ulp &&
        error > subject->declared_absolute && !total->failure[0])
        return false;
    if (allowance(subject, x, value) > 0)
        return error <= total->absolute.error;
    return error <= total->ulp.error * ulp && !signbit(result) == !signbit(value) &&
           fabs(value) <= FLT_MAX;
}

static void judge_patterns(const sweep *job, const f32_chunk *inputs, const double *values,
                           score *scores) {
    const kernel *subject = job->subject;
    f32_chunk rounded, results;
    for (size_t i = 0; i < CHUNK; i++)
        rounded.values[i] = (float)values[i];
    for (int t = 0; t < job->target_count; t++) {
        run(subject, job->targets[t].context, (const void *[]){inputs}, subject->defaults,
            &results);
        if (subject->output == WICK_BOOL) /* backwards, since it widens in place */
            for (size_t i = CHUNK; i-- > 0;)
                results.values[i] = results.bools[i];
        if (memcmp(results.bits, rounded.bits, sizeof results.bits) == 0)
            continue;
        for (size_t i = 0; i < CHUNK; i++) {
            float result = results.values[i];
            if (results.bits[i] == rounded.bits[i] || (isnan(result) && isnan(values[i])) ||
                is_no_news(subject, &scores[t], inputs->values[i], result, values[i]))
                continue;
            uint64_t arguments[MAX_ARGUMENTS];
            memcpy(arguments, subject->defaults, sizeof arguments);
            arguments[0] = inputs->bits[i];
            expectation expected = expect_near(subject, arguments, values[i]);
            uint64_t bits = subject->output == WICK_BOOL ? (uint64_t)result : results.bits[i];
            tally(subject, &expected, bits, job->targets[t].target, &scores[t]);
        }
    }
}

static void evaluate(const kernel *subject, const f32_chunk *inputs, double *values) {
    double x[MAX_ARGUMENTS];
    for (int k = 1; k < subject->argument_count; k++)
        x[k] = (double)decode(subject->dtypes[k], subject->defaults[k]);
    for (size_t i = 0; i < CHUNK; i++) {
        x[0] = inputs->values[i];
        values[i] = subject->oracle->quick(x);
    }
}

/* A chunk is a run of positive patterns, and then the same ones negated. */
bool sweep_patterns(const sweep *job, uint64_t index, score *scores) {
    const uint32_t sign = UINT32_C(1) << 31;
    if (index * CHUNK * job->stride >= sign)
        return false;
    f32_chunk inputs;
    double values[CHUNK];
    for (size_t i = 0; i < CHUNK; i++)
        inputs.bits[i] = (uint32_t)((index * CHUNK + i) * job->stride) & ~sign;
    evaluate(job->subject, &inputs, values);
    judge_patterns(job, &inputs, values, scores);

    int parity = job->subject->oracle->parity;
    for (size_t i = 0; i < CHUNK; i++) {
        inputs.bits[i] |= sign;
        values[i] *= parity;
    }
    if (!parity)
        evaluate(job->subject, &inputs, values);
    judge_patterns(job, &inputs, values, scores);
    return true;
}
