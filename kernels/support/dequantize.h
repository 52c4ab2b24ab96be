/* The leaves of dequantize. A format's own kernels decode it, to f32. */
#include <wick/leaf.h>

struct wick_dequantize_leaves {
    wick_map_kernel *convert; /* to the output's dtype; null if that is f32 */
};
