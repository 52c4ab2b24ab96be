/* Products in which x is not rounded: they are those of f32, behind another reader of w. */
#include "cuda/product/kernel.h"
#include "cuda/quantized/unit.h"

template <class Task, class Format> struct wick_decoding_packer : wick_unit_packer<Task, Format> {
    using wick_unit_packer<Task, Format>::wick_unit_packer;
    typedef wick_tile<float, Task::tiling().tile.columns, WICK_UNIT_TERMS, false> Tile;
    static constexpr int bytes = Tile::bytes;

    __device__ __forceinline__ void end(char *tile) const {
        this->shares.each([&](int i, int, wick_displaced) {
#pragma unroll
            for (int first = 0; first < WICK_UNIT_TERMS; first += 4) {
                wick_pack<float, 4> values;
#pragma unroll
                for (int k = 0; k < 4; k++)
                    values.lane[k] = wick_value_of<Format>(this->held.units[i], first + k);
                *(wick_pack<float, 4> *)(tile + Tile::at(this->shares.line(i), first)) = values;
            }
        });
    }
};

template <class Task, class Format, int columns = Task::tiling().part.columns>
struct wick_decoded_patch : wick_column_units<Task, Format, columns, 1> {
    using wick_column_units<Task, Format, columns, 1>::wick_column_units;
    static constexpr int lines = columns;
    static constexpr bool has_words = false;

    __device__ __forceinline__ float get(int line, int term) const {
        return wick_value_of<Format>(this->units[line], term);
    }
};

#define WICK_decoded_tiles(Format)                                                                 \
    WICK_PRODUCT_KERNEL(Format##_decoded_tiles,                                                    \
                        wick_general_tiling(WICK_DECODED_ARITHMETIC, 0, 0),                        \
                        wick_register_tiles<Task, float, wick_decoding_packer<Task, Format>>)
#define WICK_decoded_dots(Format)                                                                  \
    WICK_PRODUCT_KERNEL(                                                                           \
        Format##_decoded_dots, wick_general_tiling(WICK_DECODED_ARITHMETIC, 1, 0),                 \
        wick_dots<Task, wick_patch_multiplier<Task, float, wick_decoded_patch<Task, Format>>>)
