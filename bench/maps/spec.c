/* From a map's spec to its name and its signature. */
#include "maps/spec.h"

#include <stdio.h>

#include "maps/map.h"

void bench_map_key(const bench_map_spec *spec, char key[BENCH_NAME_BYTES]) {
    static const char *const layouts[] = {
        [BENCH_CONTIGUOUS] = "",        [BENCH_UNALIGNED] = ".unaligned",
        [BENCH_IN_PLACE] = ".in_place", [BENCH_TRANSPOSED] = ".transposed",
        [BENCH_STEP_2] = ".step2",      [BENCH_REVERSED] = ".reversed",
        [BENCH_SCALAR] = ".scalar",     [BENCH_ROW] = ".row",
        [BENCH_COLUMN] = ".column"};
    snprintf(key, BENCH_NAME_BYTES, "%.80s%s%s.%s%s%s%s", spec->op, spec->then ? "+" : "",
             spec->then ? spec->then : "", wick_dtype_name(spec->dtype), spec->to ? "." : "",
             spec->to ? wick_dtype_name(spec->to) : "", layouts[spec->layout]);
}

static void append(char name[BENCH_NAME_BYTES], const char *before, size_t size) {
    char *end = name + strlen(name);
    size_t room = BENCH_NAME_BYTES - strlen(name);
    if (size % BENCH_M == 0)
        snprintf(end, room, "%s%zuM", before, size / BENCH_M);
    else if (size % BENCH_K == 0)
        snprintf(end, room, "%s%zuK", before, size / BENCH_K);
    else
        snprintf(end, room, "%s%zu", before, size);
}

void bench_add_map(bench_suite *suite, const char *group, const bench_map_spec *spec) {
    static const char *const callings[] = {[BENCH_GENERIC_CALL] = ".",
                                           [BENCH_TYPED_CALL] = ".typed.",
                                           [BENCH_PLANNED_CALL] = ".plan."};
    char name[BENCH_NAME_BYTES];
    bench_map_key(spec, name);
    if (spec->is_traced)
        strncat(name, ".traced", sizeof name - strlen(name) - 1);
    append(name, spec->is_users ? "." : callings[spec->calling], spec->rows);
    if (spec->columns)
        append(name, "x", spec->columns);
    bench_add_case(suite, group, name, bench_prepare_map, spec, sizeof *spec);
}

static int count_of(wick_dtype dtype, const wick_dtype *dtypes, int count) {
    int found = 0;
    for (int i = 0; i < count; i++)
        found += dtypes[i] == dtype;
    return found;
}

int bench_pick_signature(const wick_op *op, wick_dtype dtype, wick_dtype to) {
    wick_op_info info = {.size = sizeof info};
    wick_op_describe(op, &info);
    int best = -1, best_score = 0;
    for (int i = 0; i < info.signature_count; i++) {
        wick_signature_info signature = {.size = sizeof signature};
        wick_op_signature(op, i, &signature);
        const wick_dtype *outputs = signature.dtypes + info.input_count;
        int inputs = count_of(dtype, signature.dtypes, info.input_count);
        if ((inputs == 0 && info.input_count > 0) || (to && outputs[0] != to))
            continue;
        /* Outputs settle ties, and are all there is to go by in an op with no inputs. */
        int score = inputs * WICK_MAX_OPERANDS + count_of(dtype, outputs, info.output_count);
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

int bench_main_signatures(const wick_op *op, bench_choice choices[BENCH_MAX_CHOICES]) {
    static const wick_dtype main_dtypes[BENCH_MAX_CHOICES] = {WICK_F32, WICK_F16, WICK_BF16,
                                                              WICK_F64, WICK_I32, WICK_U8};
    int count = 0;
    for (size_t i = 0; i < BENCH_COUNT(main_dtypes); i++) {
        const int signature = bench_pick_signature(op, main_dtypes[i], WICK_NO_DTYPE);
        bool is_new = signature >= 0; /* with mixed inputs, two dtypes can pick one signature */
        for (int earlier = 0; earlier < count; earlier++)
            is_new &= choices[earlier].signature != signature;
        if (is_new)
            choices[count++] = (bench_choice){main_dtypes[i], signature};
    }
    wick_signature_info first = {.size = sizeof first};
    if (count == 0 && wick_op_signature(op, 0, &first) == WICK_OK)
        choices[count++] = (bench_choice){first.dtypes[0], 0};
    return count;
}
