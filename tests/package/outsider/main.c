/* Calls one op of each kind in examples/ops by its typed function. */
#include <stdio.h>
#include <stdlib.h>

#include <own.wick.h>
#include <wick/wick.h>

#define VIEW(data, ...)                                                                            \
    (wick_tensor[]) {                                                                              \
        wick_view(data, WICK_F32, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),              \
                  (int64_t[]){__VA_ARGS__})                                                        \
    }

static void must(wick_status status) {
    if (status != WICK_OK) {
        puts(wick_error_message());
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    float x[] = {3, 4}, half = 0.5F, one = 1, three = 3, out[2], other[2], ones[32];
    const wick_tensor scalar = wick_scalar(out, WICK_F32);
    must(own_l2_norm(NULL, VIEW(x, 2), &scalar, NULL));
    printf("l2_norm %g\n", out[0]);
    must(own_add_rms_norm(NULL, VIEW(x, 2), VIEW(x, 2), VIEW(&one, 1), VIEW(out, 2), VIEW(other, 2),
                          NULL));
    printf("add_rms_norm %g %g\n", out[0], out[1]);
    must(own_recurrence(NULL, VIEW(x, 2), VIEW(&half, 1), VIEW(out, 2), NULL));
    printf("recurrence %g %g\n", out[0], out[1]);
    must(own_causal_depthwise(NULL, VIEW(x, 2, 1), VIEW(((float[]){3, 1}), 1, 2), VIEW(&one, 1),
                              VIEW(out, 2, 1)));
    printf("causal %g %g\n", out[0], out[1]);

    const wick_epilogue gate = {.size = sizeof gate,
                                .op = &own_squared_relu_gate_op,
                                .inputs = VIEW(&three, 1),
                                .input_count = 1};
    must(wick_linear(NULL, VIEW(x, 1, 2), VIEW(x, 1, 2), NULL, VIEW(out, 1, 1),
                     WICK_OPTIONS(wick_linear_options, .epilogue = wick_epilogue_value(&gate))));
    printf("gate %g\n", out[0]);

    uint32_t block[4];
    wick_tensor weight;
    for (int i = 0; i < 32; i++)
        ones[i] = 1;
    must(wick_quantized_view(block, 14, &own_q3_format, 2, (int64_t[]){1, 32}, &weight));
    must(wick_quantize(NULL, VIEW(ones, 1, 32), NULL, &weight));
    must(wick_linear(NULL, VIEW(ones, 1, 32), &weight, NULL, VIEW(out, 1, 1), NULL));
    printf("q3 %.0f\n", out[0]);
    return 0;
}
