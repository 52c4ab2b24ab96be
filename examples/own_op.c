/* Calls ops of one's own, which wick_add_ops() compiled from ops/snake.lua and ops/adamw.lua. */
#include <stdio.h>

#include <wick/wick.h>

#include <example.wick.h>

int main(void) {
    const float signal[4] = {-1, 0, 1, 2}, alpha = 0.5f;
    float result[4] = {0};
    const wick_tensor x = wick_vector(signal, WICK_F32, 4), a = wick_scalar(&alpha, WICK_F32);
    const wick_tensor y = wick_vector(result, WICK_F32, 4);
    wick_status status = example_snake(NULL, &x, &a, &y);
    if (status == WICK_OK)
        printf("snake: %.4f %.4f %.4f %.4f\n", result[0], result[1], result[2], result[3]);

    /* Three outputs, each in place. */
    float weights[4] = {1, 1, 1, 1}, first[4] = {0}, second[4] = {0};
    const wick_tensor w = wick_vector(weights, WICK_F32, 4), m = wick_vector(first, WICK_F32, 4);
    const wick_tensor v = wick_vector(second, WICK_F32, 4);
    if (status == WICK_OK)
        status = example_adamw(NULL, &w, &x, &m, &v, &w, &m, &v,
                               WICK_OPTIONS(example_adamw_options, .rate = wick_float(0.1)));
    if (status == WICK_OK)
        printf("adamw: %.4f %.4f %.4f %.4f\n", weights[0], weights[1], weights[2], weights[3]);
    else
        fprintf(stderr, "%s\n", wick_error_message());
    return status != WICK_OK;
}
