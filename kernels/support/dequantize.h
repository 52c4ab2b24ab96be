/* The leaves of dequantize. Its kernels are the format's, and decode to this dtype. */
#include <wick/tensor.h>

struct wick_dequantize_leaves {
    wick_dtype value;
};
