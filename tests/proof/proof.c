/* Runs the kernels of generate.lua on each CPU target, against plain loops in double. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <wick/wick.h>

typedef void kernel(char *const *data);

#define DECLARE(target, TARGET) kernel softmax_##target, conv1d_##target, q4_k_dot_##target;
#define ENTRY(target, TARGET)                                                                      \
    {WICK_TARGET_##TARGET, {softmax_##target, conv1d_##target, q4_k_dot_##target}},
#include "proof_targets.h"
PROOF_TARGETS(DECLARE)

static uint32_t random_bits(void) {
    static uint32_t state = 1;
    return (state = state * 1664525 + 1013904223) >> 8;
}

static void fill(float *x, size_t count, float size) {
    for (size_t i = 0; i < count; i++)
        x[i] = size * ((float)random_bits() / 0x1p23f - 1);
}

static bool is_near(float got, double wanted, double scale) {
    return fabs(got - wanted) <= 1e-5 * scale;
}

static bool softmax_is_right(kernel *run) {
    float x[3][37], y[3][37];
    fill(x[0], sizeof x / sizeof **x, 10);
    for (int i = 0; i < 37; i++)
        x[1][i] -= 500; /* every exp underflows unless the maximum is taken off */
    run((char *[]){(char *)x, (char *)y});
    bool is_right = true;
    for (int row = 0; row < 3; row++) {
        double total = 0;
        for (int i = 0; i < 37; i++)
            total += exp((double)x[row][i]);
        for (int i = 0; i < 37; i++)
            is_right &= is_near(y[row][i], exp((double)x[row][i]) / total, y[row][i]);
    }
    return is_right;
}

static bool conv1d_is_right(kernel *run) {
    float x[3][45], w[2][3][5], y[2][24];
    fill(x[0], sizeof x / sizeof **x, 1);
    fill(w[0][0], sizeof w / sizeof ***w, 1);
    run((char *[]){(char *)x, (char *)w, (char *)y});
    bool is_right = true;
    for (int o = 0; o < 2; o++) {
        for (int i = 0; i < 24; i++) {
            double total = 0;
            for (int c = 0; c < 3; c++)
                for (int k = 0, at = 2 * i - 3; k < 5; k++, at++)
                    total += at >= 0 && at < 45 ? (double)x[c][at] * w[o][c][k] : 0;
            is_right &= is_near(y[o][i], total, 1);
        }
    }
    return is_right;
}

typedef struct q4_k {
    uint16_t d, dmin;
    uint8_t packed[12], codes[128];
} q4_k;

/* d and dmin are halves from 1 up to 2. */
static double weight_at(const q4_k *block, int i) {
    const int group = i / 32, code = block->codes[i / 64 * 32 + i % 32] >> group % 2 * 4 & 15;
    const uint8_t *p = block->packed;
    const int scale = group < 4 ? p[group] % 64 : p[group + 4] % 16 + p[group - 4] / 64 * 16;
    const int minimum = group < 4 ? p[group + 4] % 64 : p[group + 4] / 16 + p[group] / 64 * 16;
    return (1 + block->d % 1024 / 1024.0) * scale * code -
           (1 + block->dmin % 1024 / 1024.0) * minimum;
}

static bool q4_k_dot_is_right(kernel *run) {
    q4_k weights[5][3];
    _Alignas(4) int8_t x[3 * 256];
    float y[5];
    for (size_t i = 0; i < sizeof weights; i++)
        ((uint8_t *)weights)[i] = (uint8_t)(random_bits() >> 8);
    for (size_t i = 0; i < sizeof x; i++)
        x[i] = (int8_t)(random_bits() >> 8);
    for (int i = 0; i < 15; i++) {
        q4_k *block = &weights[i / 3][i % 3];
        block->d = (uint16_t)(0x3c00 | block->d % 1024);
        block->dmin = (uint16_t)(0x3c00 | block->dmin % 1024);
    }
    run((char *[]){(char *)weights, (char *)x, (char *)y});
    bool is_right = true;
    for (int row = 0; row < 5; row++) {
        double total = 0;
        for (int i = 0; i < 3 * 256; i++)
            total += weight_at(&weights[row][i / 256], i % 256) * x[i];
        is_right &= is_near(y[row], total, 1e5);
    }
    return is_right;
}

int main(void) {
    static const struct {
        wick_target target;
        kernel *kernels[3];
    } targets[] = {PROOF_TARGETS(ENTRY)};
    static const char *const names[] = {"softmax", "conv1d", "q4_k_dot"};
    bool (*const checks[])(kernel *) = {softmax_is_right, conv1d_is_right, q4_k_dot_is_right};
    int failures = 0;
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        for (int k = 0; k < 3; k++) {
            const bool runs = wick_target_available(targets[i].target);
            const bool is_wrong = runs && !checks[k](targets[i].kernels[k]);
            printf("%s on %s: %s\n", names[k], wick_target_name(targets[i].target),
                   is_wrong ? "WRONG"
                   : runs   ? "right"
                            : "skipped, as this CPU cannot run it");
            failures += is_wrong;
        }
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
