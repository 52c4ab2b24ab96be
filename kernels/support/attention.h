/* What kernels/drivers/attention.lua generates for kernels/drivers/attention. */
#include <wick/leaf.h>

#include "sweep.h"

struct wick_attention_leaves {
    wick_sweep_kernel *peak_across, *peak_along, *weigh_across, *weigh_along;
    wick_map_kernel *multiply, *cap, *bias, *add_bias, *normalize;
};
