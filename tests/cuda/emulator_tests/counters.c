/* The emulator's counts of sectors and wavefronts, on the patterns in counters.cu. */
#include <stdio.h>
#include <string.h>

#include "cuda/rig/compile.h"
#include "support/samples.h"

typedef struct costs {
    emulator_cost read, written, shared_read, shared_written;
} costs;

/* Lane l has the offset first + l / sharers * stride; or none, from lane `lanes` on. */
static const struct pattern {
    const char *kernel;
    int stride, first, sharers, lanes;
    bool is_swizzled; /* 16-byte chunks are moved along their row by the row's number */
    costs expected;
} patterns[] = {
    {"load_4", 4, .expected.read = {4, 4}},
    {"load_4", 4, .first = 4, .expected.read = {5, 4}},
    {"load_4", 8, .expected.read = {8, 4}},
    {"load_4", 128, .expected.read = {32, 4}},
    {"load_4", 0, .expected.read = {1, 1}},
    {"load_4", 4, .lanes = 9, .expected.read = {2, 2}},
    {"load_16", 16, .expected.read = {16, 16}},
    {"load_16", 32, .expected.read = {32, 16}},
    {"store_1", 1, .expected.written = {1, 1}},
    {"store_1", 16, .expected.written = {16, 1}},
    {"shared_load_2", 2, .expected.shared_read = {1, 1}},
    {"shared_load_4", 4, .expected.shared_read = {1, 1}},
    {"shared_load_4", 0, .expected.shared_read = {1, 1}},
    {"shared_load_4", 8, .expected.shared_read = {2, 1}},
    {"shared_load_4", 128, .expected.shared_read = {32, 1}},
    {"shared_load_4", 132, .expected.shared_read = {1, 1}},
    {"shared_load_4", 128, .sharers = 8, .expected.shared_read = {4, 1}},
    {"shared_load_8", 8, .expected.shared_read = {2, 2}},
    {"shared_load_8", 16, .expected.shared_read = {4, 2}},
    {"shared_load_8", 8, .sharers = 2, .expected.shared_read = {1, 1}},
    {"shared_load_16", 16, .expected.shared_read = {4, 4}},
    {"shared_load_16", 16, .lanes = 8, .expected.shared_read = {1, 1}},
    {"shared_load_16", 0, .expected.shared_read = {2, 2}},
    {"shared_load_16", 128, .expected.shared_read = {32, 4}},
    {"shared_store_16", 32, .expected.shared_written = {8, 4}},
    {"shared_store_16", 144, .expected.shared_written = {4, 4}},
    {"one_matrix", 64, .expected.shared_read = {4, 1}},
    {"four_matrices", 0, .expected.shared_read = {4, 4}},
    {"four_matrices", 128, .expected.shared_read = {32, 4}},
    {"four_matrices", 128, .is_swizzled = true, .expected.shared_read = {4, 4}},
    {"copy_16", 32, .expected = {.read = {16, 16}, .shared_written = {8, 4}}},
    {"copy_zeros", 16, .expected.shared_written = {4, 4}},
    {"lanes_take_turns", 1, .expected.written = {4, 4}},
    {"lanes_meet_again", 1, .expected = {.read = {1, 1}, .written = {4, 4}}},
};

static emulator_cost since(emulator_cost before, emulator_cost after) {
    return (emulator_cost){after.actual - before.actual, after.least - before.least};
}

static costs costs_of(CUmodule module, const struct pattern *how) {
    int offsets[32];
    for (int lane = 0; lane < 32; lane++) {
        const int row = lane / (how->sharers ? how->sharers : 1);
        offsets[lane] = how->first + row * how->stride + (how->is_swizzled ? row % 8 * 16 : 0);
        if (how->lanes && lane >= how->lanes)
            offsets[lane] = -1;
    }
    CUdeviceptr data = upload((char[8192]){0}, 8192);
    const emulator_counters a = counted();
    SUCCEED(run_kernel(find_function(module, how->kernel), 1, 32, (void *[]){&data, offsets}));
    const emulator_counters b = counted();
    return (costs){since(a.sectors_read, b.sectors_read),
                   since(a.sectors_written, b.sectors_written),
                   since(a.wavefronts_read, b.wavefronts_read),
                   since(a.wavefronts_written, b.wavefronts_written)};
}

static void patterns_cost_what_they_should(void) {
    enter_device(0);
    CUmodule module = load_file(KERNEL_DIRECTORY "/counters.cu");
    bool all_right = true;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        const costs found = costs_of(module, &patterns[i]);
        if (memcmp(&found, &patterns[i].expected, sizeof found) != 0) {
            printf("%s at a stride of %d: %ld and %ld sectors, %ld and %ld wavefronts\n",
                   patterns[i].kernel, patterns[i].stride, found.read.actual, found.written.actual,
                   found.shared_read.actual, found.shared_written.actual);
            all_right = false;
        }
    }
    REQUIRE(all_right);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(patterns_cost_what_they_should), .environment = "WICK_EMULATOR_TRAFFIC=1"}, {0}};
    return run_scenarios(scenarios, argc, argv);
}
