/* A product's kernel. The text before this may define, for one call:
 *
 *   WICK_TILING    in place of the variant's general one
 *   WICK_KNOWN     statements that set the fields of `launch` that are the same in every launch
 *   WICK_EPILOGUE  a map's struct
 *   WICK_FOLD_STEP      a pairwise op's struct, in place of task.h's wick_fold_step */
#include "cuda/product/dots.h"
#include "cuda/product/tiles.h"

template <class Kernel> WICK_INLINE void wick_run_product(const wick_product_launch &given) {
#ifdef WICK_KNOWN
    wick_product_launch launch = given;
    WICK_KNOWN
#else
    const wick_product_launch &launch = given;
#endif
    const wick_task<Kernel> task(launch);
    if (task.pick >= 0)
        Kernel::template Method<wick_task<Kernel>>::run(task, wick_shared_memory);
}

#ifdef WICK_TILING
#define WICK_TILING_OR(general) WICK_TILING
#else
#define WICK_TILING_OR(general) general
#endif

/* The last argument is a type with a function `run`, in terms of `Task`. */
#define WICK_PRODUCT_KERNEL(name, general, ...)                                                    \
    struct name##_kernel {                                                                         \
        WICK_SHARED_RULE wick_tiling tiling() {                                                    \
            return WICK_TILING_OR(general);                                                        \
        }                                                                                          \
        template <class Task> using Method = __VA_ARGS__;                                          \
    };                                                                                             \
    extern "C" __global__ void __launch_bounds__(wick_threads_of(name##_kernel::tiling()), 1)      \
        name(const __grid_constant__ wick_product_launch launch) {                                 \
        wick_run_product<name##_kernel>(launch);                                                   \
    }
