/* Calls the leaf kernels directly, since a call must outgrow the cache before it streams. */
#include "api/api.h"

#include <wick/abi.h>

#include "oracle/judge.h"

enum {
    ROWS = 2,
    PITCH = 12 * WICK_LINE_BYTES
};

static void check_streaming(const kernel *subject, wick_map_kernel *leaf) {
    static _Alignas(WICK_LINE_BYTES) char inputs[MAX_ARGUMENTS][ROWS * PITCH],
        outputs[2][ROWS * PITCH];
    random_state random = seeded(subject->label, 5);
    wick_word params[WICK_MAX_PARAMS] = {{0}};
    for (int k = subject->input_count; k < subject->argument_count; k++)
        params[k - subject->input_count].u64 = random_element(&random, subject->dtypes[k]);
    wick_tile tile = {ROWS, .params = params};
    for (int k = 0; k < subject->input_count; k++) {
        random_array(&random, subject->dtypes[k], inputs[k],
                     ROWS * PITCH / size_of(subject->dtypes[k]));
        tile.operands[k] = (wick_rows){inputs[k], PITCH, 1};
    }
    for (; tile.columns <= PITCH / widest_size(subject); tile.columns += 7) {
        memset(outputs, 0x5A, sizeof outputs);
        for (int stream = 0; stream < 2; stream++) {
            tile.stream = stream;
            tile.operands[subject->input_count] = (wick_rows){outputs[stream], PITCH, 1};
            leaf(&tile);
        }
        size_t count = sizeof outputs[0] / size_of(subject->output);
        check(first_difference(subject, outputs[0], outputs[1], count) == count,
              "%s streams %zu columns wrongly", subject->label, tile.columns);
    }
}

TEST(every_kernel_streams_the_bits_that_it_would_store) {
    kernel subject;
    for (kernel_walk walk = {.module = wick_builtins()}; next_kernel(&walk, &subject);)
        for (const wick_cpu_code *code = subject.op->signatures[walk.signature - 1].cpu;
             code->needs; code++)
            if (wick_target_available(code->target))
                check_streaming(&subject, code->map);
}

int run_leaf_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_streams_the_bits_that_it_would_store),
    };
    return cmocka_run_group_tests_name("leaves", tests, NULL, NULL);
}
