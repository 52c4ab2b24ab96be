// Calls the library's own op from C++.
#include <own.wick.h>

bool erase_all(float *numbers, int count) {
    const wick_tensor x = wick_vector(numbers, WICK_F32, count);
    return own_erase(nullptr, &x, &x) == WICK_OK;
}
