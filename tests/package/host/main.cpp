// Prints what the library makes of a number and of infinity.
#include <cstdio>
#include <cstdlib>

bool erase_all(float *numbers, int count);

int main() {
    float numbers[] = {3, std::strtof("inf", nullptr)};
    const bool is_erased = erase_all(numbers, 2);
    std::printf("%g %g\n", numbers[0], numbers[1]);
    return is_erased ? 0 : 1;
}
