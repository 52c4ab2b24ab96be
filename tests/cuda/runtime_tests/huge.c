/* A map over more than 2^32 elements. It takes 4 GB, and minutes on the emulator. */
#include <string.h>

#include "calls.h"

static void every_byte_is_filled(void) {
    static uint8_t part[1 << 20], expected[sizeof part];
    const size_t count = ((size_t)1 << 32) + 1;
    wick_tensor x = wick_vector(NULL, WICK_U8, (int64_t)count);
    x.device = GPU;
    OK(wick_allocate(NULL, GPU, count, &x.data));
    OK(wick_fill(NULL, wick_int(90), &x));
    memset(expected, 90, sizeof expected);
    for (size_t start = 0; start < count; start += sizeof part) {
        size_t length = count - start < sizeof part ? count - start : sizeof part;
        wick_tensor view;
        OK(wick_narrow(&x, 0, (int64_t)start, (int64_t)length, &view));
        memset(part, 0, length);
        fetch_vector(NULL, &view, part);
        REQUIRE(memcmp(part, expected, length) == 0);
    }
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {{SCENARIO(every_byte_is_filled), .on_gpu_too = true}, {0}};
    return run_scenarios(scenarios, argc, argv);
}
