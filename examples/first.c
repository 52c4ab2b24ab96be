/* Adds a bias to each row of a transposed matrix, then applies SiLU in place. */
#include <stdio.h>
#include <stdlib.h>

#include <wick/wick.h>

static void check(wick_status status) {
    if (status != WICK_OK) {
        fprintf(stderr, "%s\n", wick_error_message());
        exit(1);
    }
}

int main(void) {
    const float matrix[3][2] = {{1, -4}, {2, -5}, {3, -6}}, offsets[3] = {0.5f, 1, 1.5f};
    float result[2][3] = {{0}};

    wick_tensor x = wick_view(matrix, WICK_F32, 2, (int64_t[]){3, 2});
    const wick_tensor bias = wick_vector(offsets, WICK_F32, 3);
    const wick_tensor y = wick_view(result, WICK_F32, 2, (int64_t[]){2, 3});

    check(wick_transpose(&x, 0, 1, &x));  /* a view: nothing moves */
    check(wick_add(NULL, &x, &bias, &y)); /* NULL is the default context */
    check(wick_silu(NULL, &y, &y));
    for (int row = 0; row < 2; row++)
        printf("%8.4f %8.4f %8.4f\n", result[row][0], result[row][1], result[row][2]);

    /* A mistake gets a status and a message, and nothing is written. */
    const wick_tensor short_bias = wick_vector(offsets, WICK_F32, 2);
    const wick_status status = wick_add(NULL, &x, &short_bias, &y);
    printf("%s: %s\n", wick_status_name(status), wick_error_message());
    return 0;
}
