/* A static program that names only the op ONE_OP, for a test to see which kernels it holds. */
#include <stdio.h>

#include <wick/abi.h>
#include <wick/wick.h>

int main(void) {
    return puts(ONE_OP.name) < 0;
}
