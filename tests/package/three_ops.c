/* A program that uses three ops, in C that is also C++. */
#include <stdio.h>

#include <wick/wick.h>

int main(void) {
    float halves[2] = {0.5f, 1}, gains[2] = {2, 3};
    const wick_tensor x = wick_vector(halves, WICK_F32, 2), gain = wick_vector(gains, WICK_F32, 2);
    if (wick_add(NULL, &x, &x, &x) || wick_silu(NULL, &x, &x) || wick_mul(NULL, &x, &gain, &x)) {
        puts(wick_error_message());
        return 1;
    }
    printf("%.4f %.4f\n", halves[0], halves[1]);
    return 0;
}
