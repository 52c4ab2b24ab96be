/* The leaves of matmul and linear. Their kernels are the tile engine's, which this dtype picks. */
#include <wick/tensor.h>

struct wick_matmul_leaves {
    wick_dtype factor;
};

struct wick_linear_leaves {
    wick_dtype factor;
};
