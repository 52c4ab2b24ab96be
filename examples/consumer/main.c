/* Adds a bias to some logits with a built-in op, then caps them with the op in ops.lua. */
#include <stdio.h>

#include <wick/wick.h>

#include <ops.wick.h>

int main(void) {
    float logits[4] = {-101, -1, 9, 99};
    const float one = 1;
    const wick_tensor x = wick_vector(logits, WICK_F32, 4), bias = wick_scalar(&one, WICK_F32);
    const ops_softcap_options options = {.size = sizeof options, .cap = wick_float(20)};

    if (wick_add(NULL, &x, &bias, &x) != WICK_OK ||
        ops_softcap(NULL, &x, &x, &options) != WICK_OK) {
        fprintf(stderr, "%s\n", wick_error_message());
        return 1;
    }
    printf("%.3f %.3f %.3f %.3f\n", logits[0], logits[1], logits[2], logits[3]);
    return 0;
}
