// The public headers must compile as C++, and their functions must link with C names.
#include <wick/abi.h>
#include <wick/wick.h>

int main() {
    float data[] = {1, 2, 3};
    const wick_tensor x = wick_vector(data, WICK_F32, 3);
    wick_affine_options options{};
    options.size = sizeof options;
    options.shift = wick_float(0.5);
    const wick_op *op = nullptr;
    wick_plan_destroy(nullptr);
    wick_context_destroy(nullptr);
    const bool called = wick_affine(nullptr, &x, &x, &options) == WICK_OK &&
                        wick_find("affine", &op) == WICK_OK &&
                        wick_call(nullptr, op, nullptr) == WICK_ERROR_ARGUMENT;
    return called && data[2] == 3.5F && op == &wick_affine_op && *wick_error_message() ? 0 : 1;
}
