/* Prints the project's op at 10. */
#include <stdio.h>

#include <own.wick.h>

int main(void) {
    float number = 10;
    const wick_tensor x = wick_scalar(&number, WICK_F32);
    const wick_status status = own_step(NULL, &x, &x);
    printf("%g\n", number);
    return status != WICK_OK;
}
