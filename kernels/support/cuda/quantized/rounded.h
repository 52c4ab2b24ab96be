/* Products of a rounded x and w's codes. A group's products are summed as integers. Its scale and
 * bias then make a float of that, and x's scale follows once for each span of units that share it.
 */
#include "cuda/product/variants.h"
#include "cuda/quantized/unit.h"

/* An integer sum that starts from these bits is a float, greater by 1.5 * 2^23. So a subtraction
 * converts it, where the instruction for that runs at a quarter of the rate. */
constexpr uint32_t wick_float_zero = 0x4b400000;

template <class Format> struct wick_groups {
    static constexpr int halves = Format::group == 16 ? 2 : 1; /* groups in a unit */

    WICK_INLINE float add(float value, bool is_first, uint32_t sum, float x_sum,
                          wick_group_floats w) {
        const float plain = __uint_as_float(wick_float_zero);
        const float least = Format::bias_is_zero ? Format::least - w.bias : Format::least;
        const float zero =
            Format::least || Format::bias_is_zero ? __fmaf_rn(x_sum, -least, plain) : plain;
        const float levels = __fsub_rn(__uint_as_float(sum), zero);
        value = is_first ? __fmul_rn(levels, w.scale) : __fmaf_rn(levels, w.scale, value);
        return Format::has_bias && !Format::bias_is_zero ? __fmaf_rn(x_sum, -w.bias, value) : value;
    }
};

/* Calls visit(element, its value) for each of the outliers in one unit of a row of the tile. */
template <class Task, class Visit>
WICK_INLINE void wick_each_outlier(const Task &task, int row, typename Task::Index first_term,
                                   uint32_t outliers, Visit visit) {
#pragma unroll 1
    for (; outliers; outliers &= outliers - 1) {
        const int element = __popc(~outliers & (outliers - 1));
        visit(element, task.template read<WICK_X, float>(task.template line<WICK_X>(row),
                                                         first_term + element));
    }
}

/* Many rows. Each factor's stage is a tile of codes, and then one of what each unit has besides. */

template <class Task> struct wick_rounded_packer {
    typedef typename Task::Index Index;
    static constexpr int rows = Task::tiling().tile.rows, depth = Task::tiling().tile.depth;
    typedef wick_tile<int8_t, rows, depth, false> Tile;
    typedef wick_tile<wick_rounded_unit, rows, depth / WICK_UNIT_TERMS, false> UnitTile;
    static constexpr int bytes = Tile::bytes + UnitTile::bytes;

    /* Copies one of the two arrays, in which each element stands for `terms`. */
    template <class Into, int terms> struct array {
        typedef wick_shares<Into, 16 / sizeof(typename Into::T), Task::threads> Shares;
        const Shares shares = Shares(false);
        wick_copy<uint32_t, 4, false> copies[Shares::lines];

        __device__ __forceinline__ void start(const Task &task, char *tile,
                                              const typename Into::T *from, Index first_term) {
            shares.each([&](int i, int, wick_displaced offset) {
                const Index term = first_term / terms + shares.first_term;
                const Index row = task.template clamp<WICK_X>(shares.line(i));
                copies[i].start(
                    tile + offset,
                    (const char *)(from + (row * (task.extent(WICK_DEPTH) / terms) + term)),
                    {WICK_ENCODED_PLAIN, 4}, term * terms < task.end_term);
            });
        }

        __device__ __forceinline__ void end(char *tile) const {
            shares.each([&](int i, int, wick_displaced offset) {
                copies[i].end(tile + offset, {WICK_ENCODED_PLAIN, 4});
            });
        }
    };

    const Task &task;
    array<Tile, 1> codes;
    array<UnitTile, WICK_UNIT_TERMS> units;

    __device__ __forceinline__ explicit wick_rounded_packer(const Task &task) : task(task) {}

    __device__ __forceinline__ void start(char *tile, Index first_term) {
        codes.start(task, tile, task.launch.codes, first_term);
        units.start(task, tile + Tile::bytes, task.launch.units, first_term);
    }

    __device__ __forceinline__ void end(char *tile) const {
        codes.end(tile);
        units.end(tile + Tile::bytes);
    }
};

template <class Task, class Format> struct wick_code_packer : wick_unit_packer<Task, Format> {
    using wick_unit_packer<Task, Format>::wick_unit_packer;
    typedef wick_tile<int8_t, Task::tiling().tile.columns, Task::tiling().tile.depth, false> Tile;
    static constexpr int bytes = Tile::bytes + wick_code_packer::UnitTile::bytes;

    __device__ __forceinline__ void end(char *tile) const {
        const auto &shares = this->shares;
        const uint32_t own = Tile::at(shares.first_line, shares.first_term * WICK_UNIT_TERMS);
        shares.each([&](int i, int, wick_displaced offset) {
            const wick_unit &unit = this->held.units[i];
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const uint32_t *codes = unit.codes + 4 * half;
                *(wick_pack<uint32_t, 4> *)(tile +
                                            Tile::move(own, i * shares.line_threads, 16 * half)) = {
                    {codes[0], codes[1], codes[2], codes[3]}};
            }
            *(wick_unit_floats *)(tile + Tile::bytes + offset) = unit.floats;
        });
    }
};

template <class Task, class Format, class XPacker, class WPacker>
struct wick_code_multiplier : wick_warp_part<Task, float, wick_fragment_reader,
                                             typename XPacker::Tile, typename WPacker::Tile> {
    typedef wick_code_multiplier self;
    typedef wick_groups<Format> groups;
    static constexpr int units = self::depth / WICK_UNIT_TERMS;
    static constexpr int span = wick_lesser<Format::block & -Format::block, self::depth> / 32;
    typedef typename XPacker::UnitTile XUnits;
    typedef typename WPacker::UnitTile WUnits;
    const uint32_t own_x = wick_opaque(XUnits::at(this->first_row + self::X::line(0), 0));
    const uint32_t own_w = wick_opaque(WUnits::at(this->first_column + self::W::line(0), 0));
    uint32_t has_outliers; /* in any of the thread's rows, at this step */

    __device__ __forceinline__ const wick_rounded_unit &x_unit(const char *tile, int i,
                                                               int unit) const {
        return *(const wick_rounded_unit *)(tile + XPacker::Tile::bytes +
                                            XUnits::move(own_x, 8 * i, unit));
    }

    __device__ __forceinline__ const wick_unit_floats &w_unit(const char *tile, int j,
                                                              int unit) const {
        return *(const wick_unit_floats *)(tile + WPacker::Tile::bytes +
                                           WUnits::move(own_w, j / 2 * 8 + j % 2, unit));
    }

    template <class Start>
    __device__ __forceinline__ void add(const Task &, const char *x_tile, const char *w_tile,
                                        Start start_copies) {
        float values[self::rows][self::columns];
        start_copies();
        has_outliers = 0;
#pragma unroll
        for (int unit = 0; unit < units; unit++) {
            uint32_t a[self::rows][2], b[self::columns / 2][2];
            wick_rounded_unit xs[self::rows];
            wick_unit_floats ws[self::columns];
            this->x.read(x_tile, unit * WICK_UNIT_TERMS, a);
            this->w.read(w_tile, unit * WICK_UNIT_TERMS, b);
            self::each([&](int i, int j) {
                if (j == 0)
                    xs[i] = x_unit(x_tile, i, unit), has_outliers |= xs[i].outliers;
                if (i == 0)
                    ws[j] = w_unit(w_tile, j, unit);
            });
            self::each([&](int i, int j) {
                if (i % 2 || j % 2)
                    return;
#pragma unroll
                for (int half = 0; half < groups::halves; half++) {
                    uint32_t sums[] = {wick_float_zero, wick_float_zero, wick_float_zero,
                                       wick_float_zero};
                    if (groups::halves == 1)
                        wick_mma_i8_i8::add(sums, sums + 2, a[i], a[i + 1], b[j / 2]);
                    else
                        wick_mma_i8_i8::add_half(sums, sums + 2, a[i] + half, a[i + 1] + half,
                                                 b[j / 2] + half);
#pragma unroll
                    for (int n = 0; n < 4; n++) {
                        const int row = i + n / 2, column = j + n % 2;
                        float &value = values[row][column], &total = this->sums[row][column];
                        value = groups::add(value, unit % span == 0 && half == 0, sums[n],
                                            xs[row].sums[half], ws[column].lane[half]);
                        if (unit % span == span - 1 && half == groups::halves - 1)
                            total = __fmaf_rn(value, xs[row].scale, total);
                    }
                }
            });
        }
    }

    /* Outliers meet the codes while those are still staged. */
    __device__ __forceinline__ void settle(const Task &task, const char *x_tile, const char *w_tile,
                                           typename Task::Index term) {
#pragma unroll 1
        for (int row = 0; has_outliers && row < self::rows; row++) {
            float more[self::columns] = {};
            uint32_t found = 0;
#pragma unroll 1
            for (int unit = 0; unit < units; unit++) {
                const uint32_t outliers = x_unit(x_tile, row, unit).outliers;
                found |= outliers;
                wick_each_outlier(
                    task, this->first_row + self::X::line(row), term + unit * WICK_UNIT_TERMS,
                    outliers,
                    [&](int element, float x) { add_outlier(more, x, w_tile, unit, element); });
            }
            if (found)
                self::each([&](int i, int j) { this->sums[i][j] += i == row ? more[j] : -0.0f; });
        }
    }

    __device__ __forceinline__ void add_outlier(float *sums, float x, const char *w_tile, int unit,
                                                int element) const {
        const uint32_t own = WPacker::Tile::at(this->first_column + self::W::line(0),
                                               unit * WICK_UNIT_TERMS + element);
#pragma unroll
        for (int j = 0; j < self::columns; j++) {
            const int8_t code = *(w_tile + WPacker::Tile::move(own, j / 2 * 8 + j % 2, 0));
            const float w = wick_value_of<Format>(code, w_unit(w_tile, j, unit).lane[element / 16]);
            sums[j] = __fmaf_rn(x, w, sums[j]);
        }
    }
};

template <class Task, class Format, class X = wick_rounded_packer<Task>,
          class W = wick_code_packer<Task, Format>>
using wick_rounded_tiles = wick_tiles<Task, X, W, wick_code_multiplier<Task, Format, X, W>>;

/* A few rows. A thread's patch is one unit deep. */
template <class Task, class Format> struct wick_unit_multiplier {
    typedef float Sum;
    typedef wick_groups<Format> groups;
    static constexpr int rows = Task::tiling().part.rows, columns = Task::tiling().part.columns;
    const Task &task;
    wick_column_units<Task, Format, columns, 1> w;

    __device__ __forceinline__ wick_unit_multiplier(const Task &task, int first_column)
        : task(task), w(task, first_column) {}

    __device__ __forceinline__ void add(float *totals, typename Task::Index term) {
        uint32_t outliers[rows], has_outliers = 0;
        w.load(term);
#pragma unroll
        for (int i = 0; i < rows; i++) {
            const auto first = task.template clamp<WICK_X>(i) * task.extent(WICK_DEPTH) + term;
            const auto *halves = (const wick_pack<uint32_t, 4> *)(task.launch.codes + first);
            const wick_pack<uint32_t, 4> codes[] = {halves[0], halves[1]};
            const wick_rounded_unit x = task.launch.units[first / WICK_UNIT_TERMS];
            has_outliers |= outliers[i] = x.outliers;
#pragma unroll
            for (int j = 0; j < columns; j++) {
                constexpr int words = 8 / groups::halves;
                float value = 0;
#pragma unroll
                for (int half = 0; half < groups::halves; half++) {
                    uint32_t sum = wick_float_zero;
#pragma unroll
                    for (int k = half * words; k < (half + 1) * words; k++)
                        sum = wick_add_bytes(sum, codes[k / 4].lane[k % 4], true,
                                             w.units[j].codes[k], true);
                    value = groups::add(value, half == 0, sum, x.sums[half],
                                        w.units[j].floats.lane[half]);
                }
                totals[i * columns + j] = __fmaf_rn(value, x.scale, totals[i * columns + j]);
            }
        }
        if (!has_outliers)
            return;
#pragma unroll
        for (int i = 0; i < rows; i++)
            wick_each_outlier(task, i, term, outliers[i], [&](int element, float x) {
#pragma unroll
                for (int j = 0; j < columns; j++)
                    totals[i * columns + j] = __fmaf_rn(
                        x, wick_value_of<Format>(w.units[j], element), totals[i * columns + j]);
            });
    }
};

#define WICK_tiles(Format)                                                                         \
    WICK_PRODUCT_KERNEL(Format##_tiles, wick_general_tiling(WICK_ROUNDED_ARITHMETIC, 0, 0),        \
                        wick_rounded_tiles<Task, Format>)
#define WICK_dots(Format)                                                                          \
    WICK_PRODUCT_KERNEL(Format##_dots, wick_general_tiling(WICK_ROUNDED_ARITHMETIC, 1, 0),         \
                        wick_dots<Task, wick_unit_multiplier<Task, Format>>)
