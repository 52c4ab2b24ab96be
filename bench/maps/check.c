/* Checks a contender's output in a map's case: a sample of it against the reference, and the whole
 * of it against Wick's. */
#include <math.h>
#include <string.h>

#include "maps/map.h"
#include "maps/reference.h"

enum {
    SAMPLES = 16 * BENCH_K,
    POISON = 0x7b,       /* as a byte of any float, a huge one */
    BLOCK_ELEMENTS = 16, /* compared as bytes first, since most blocks are identical */
    /* Where an op has a jump, an unfused form that rounds differently may land on its other side.
     */
    ELEMENTS_PER_UNFUSED_OUTLIER = 100
};

/* The reference is rounded too. */
static const double ulp_slack = 0.01;

static size_t output_bytes(const bench_map *map, const bench_operand *output) {
    return map->rows * map->columns * wick_dtype_size(output->dtype);
}

void bench_reset_map(void *state) {
    const bench_map *map = state;
    const bench_operand *outputs = &map->operands[map->info.input_count];
    for (int i = 0; i < map->info.output_count; i++)
        memset(outputs[i].data, POISON, output_bytes(map, &outputs[i]));
    if (map->spec->layout == BENCH_IN_PLACE)
        memcpy(outputs->data, map->operands[0].data, output_bytes(map, outputs));
    if (map->consumer)
        memset(map->temporary.data, POISON, output_bytes(map, &map->temporary));
}

typedef struct references {
    bench_reference *op, *consumer;
} references;

static long double expected_at(const bench_map *map, references formulas, size_t index) {
    long double x[WICK_MAX_OPERANDS + BENCH_LOOP_PARAMS];
    ptrdiff_t row = (ptrdiff_t)(index / map->columns), column = (ptrdiff_t)(index % map->columns);
    int inputs = map->info.input_count;
    for (int i = 0; i < inputs; i++) {
        const bench_operand *input = &map->operands[i];
        x[i] = bench_load(input->data, input->dtype,
                          row * input->row_stride + column * input->column_stride);
    }
    for (int i = 0; map->spec->params && i < BENCH_LOOP_PARAMS; i++)
        x[inputs + i] = map->spec->params[i];
    long double value = formulas.op(x);
    if (formulas.consumer)
        value = formulas.consumer(&value);
    return is_float(map->operands[inputs].dtype) ? value : truncl(value);
}

static bool is_within_bound(const wick_signature_info *bound, long double error, double ulps) {
    return bound->ulp < 0 || ulps <= fmax(bound->ulp, 0.5) + ulp_slack || error <= bound->absolute;
}

/* Evenly spread, from the first element to the last. */
static size_t sample_index(size_t sample, size_t count) {
    return count <= SAMPLES ? sample : (size_t)((uint64_t)sample * (count - 1) / (SAMPLES - 1));
}

static bench_accuracy check_sample(const bench_map *map, const char *name) {
    const bench_map_spec *spec = map->spec;
    references formulas = {bench_find_reference(spec->op),
                           spec->then ? bench_find_reference(spec->then) : NULL};
    if (!formulas.op) {
        bench_fail(map->test, "%s has no reference", spec->op);
        return (bench_accuracy){BENCH_WRONG, NAN};
    }
    const bench_operand *output = &map->operands[map->info.input_count];
    const double tolerance = bench_tolerance(output->dtype);
    bench_accuracy accuracy = {BENCH_RIGHT, 0};
    size_t count = map->rows * map->columns;
    for (size_t sample = 0; sample < count && sample < SAMPLES; sample++) {
        size_t index = sample_index(sample, count);
        long double expected = expected_at(map, formulas, index);
        long double actual = bench_load(output->data, output->dtype, (ptrdiff_t)index);
        if (!bench_agree(actual, expected, tolerance, 1)) {
            bench_fail(map->test, "%s gave %.9Lg for element %zu, which should be %.9Lg", name,
                       actual, index, expected);
            return (bench_accuracy){BENCH_WRONG, NAN};
        }
        if (actual == expected || !isfinite(expected))
            continue;
        long double error = fabsl(actual - expected);
        double ulps = (double)(error / bench_ulp(output->dtype, expected));
        accuracy.ulp = fmax(accuracy.ulp, ulps);
        if (!is_within_bound(&map->signature, error, ulps))
            accuracy.verdict = BENCH_LESS_ACCURATE;
    }
    return accuracy;
}

/* The element that shows the output to differ from Wick's, or -1. */
static ptrdiff_t find_disagreement(const bench_map *map, const bench_operand *output) {
    const size_t count = map->rows * map->columns, size = wick_dtype_size(output->dtype);
    const double tolerance = bench_tolerance(output->dtype);
    size_t outliers_left = map->spec->is_users ? count / ELEMENTS_PER_UNFUSED_OUTLIER : 0;
    for (size_t start = 0; start < count; start += BLOCK_ELEMENTS) {
        size_t end = start + BLOCK_ELEMENTS < count ? start + BLOCK_ELEMENTS : count;
        if (!memcmp(output->data + start * size, output->from_wick + start * size,
                    (end - start) * size))
            continue;
        for (size_t i = start; i < end; i++) {
            long double theirs = bench_load(output->data, output->dtype, (ptrdiff_t)i);
            long double ours = bench_load(output->from_wick, output->dtype, (ptrdiff_t)i);
            if (!bench_agree(theirs, ours, tolerance, 1) && outliers_left-- == 0)
                return (ptrdiff_t)i;
        }
    }
    return -1;
}

/* An unfused form rounds every step to such a dtype, and so may honestly end up anywhere. */
static bool has_narrow_floats(const bench_map *map) {
    for (int i = 0; i < map->info.input_count + map->info.output_count; i++) {
        wick_dtype dtype = map->operands[i].dtype;
        if (is_float(dtype) && wick_dtype_size(dtype) < sizeof(float))
            return true;
    }
    return false;
}

static bench_verdict compare_with_wick(const bench_map *map, const bench_operand *output,
                                       const char *name) {
    ptrdiff_t index = find_disagreement(map, output);
    if (index < 0)
        return BENCH_RIGHT;
    if (map->spec->is_users && has_narrow_floats(map))
        return BENCH_LESS_ACCURATE;
    bench_fail(map->test, "%s gave %.9Lg for element %td, but wick gave %.9Lg", name,
               bench_load(output->data, output->dtype, index), index,
               bench_load(output->from_wick, output->dtype, index));
    return BENCH_WRONG;
}

bench_accuracy bench_check_map(void *state, const bench_contender *contender) {
    const bench_map *map = state;
    bool is_subject = contender->role == BENCH_SUBJECT;
    bench_accuracy accuracy = {is_subject ? BENCH_UNCHECKED : BENCH_RIGHT, NAN};
    if (!map->spec->is_users)
        accuracy = check_sample(map, contender->name);
    for (int i = 0; i < map->info.output_count; i++) {
        const bench_operand *output = &map->operands[map->info.input_count + i];
        if (is_subject) {
            memcpy(output->from_wick, output->data, output_bytes(map, output));
            continue;
        }
        bench_verdict verdict = compare_with_wick(map, output, contender->name);
        if (verdict > accuracy.verdict)
            accuracy.verdict = verdict;
    }
    return accuracy;
}
