/* A warp's part of a tile: its sums in registers, and adding a step's products to them.
 *
 * A multiplier has a reader for each factor. That says which of the warp's lines a thread's sums
 * are in, and fetches their terms from the factor's tile. Its `add` also starts the copies for a
 * later step, when that suits it best. */
#include "cuda/product/stage.h"

/* Fragments for tensor cores: 16 lines by 32 bytes of terms. A thread holds a word from each half
 * of the terms, of one line in each of two groups of eight. */
template <class Tile, int lines, int factor> struct wick_fragment_reader {
    static constexpr int fragments = lines / 16, count = fragments * (factor == WICK_X ? 2 : 4);
    static constexpr int half_terms = 16 / sizeof(typename Tile::T);
    /* `ldmatrix` turns pairs of bytes, so a group gets every second line. */
    static constexpr bool is_dealt = Tile::is_turned && half_terms == 16;
    static constexpr int adjacent = factor == WICK_X || is_dealt ? 1 : 2;
    uint32_t own;

    /* Which of the four matrices that are read at once has a group's half. They come in the order
     * that the instruction takes them. */
    WICK_SHARED_RULE int matrix_of(int group, int half) {
        return factor == WICK_X ? 2 * half + group : 2 * group + half;
    }

    /* A lane gives the address of one row of one matrix. */
    __device__ __forceinline__ explicit wick_fragment_reader(uint32_t first_line) {
        const uint32_t row = threadIdx.x % 8, matrix = threadIdx.x / 8 % 4;
        const uint32_t group = factor == WICK_X ? matrix % 2 : matrix / 2;
        const uint32_t term = (factor == WICK_X ? matrix / 2 : matrix % 2) * half_terms;
        own = is_dealt          ? Tile::at(first_line, term + row / 2 * 4 + group * 2 + row % 2)
              : Tile::is_turned ? Tile::at(first_line + group * 8, term + row)
                                : Tile::at(first_line + group * 8 + row, term);
        own = wick_opaque(own);
    }

    WICK_INLINE uint32_t line(int i) {
        const int group = factor == WICK_X ? i : i / 2;
        const uint32_t place = factor == WICK_X ? threadIdx.x / 4 % 8 : threadIdx.x % 4 * 2 + i % 2;
        return group / 2 * 16 + (is_dealt ? 2 * place + group % 2 : group % 2 * 8 + place);
    }

    /* Gives words[group][half]. */
    __device__ __forceinline__ void read(const char *tile, int term,
                                         uint32_t (&words)[2 * fragments][2]) const {
#pragma unroll
        for (int i = 0; i < fragments; i++) {
            const uint32_t from =
                (uint32_t)__cvta_generic_to_shared(tile + Tile::move(own, 16 * i, term));
            uint32_t m[4];
#define WICK_LOAD_MATRICES(how)                                                                    \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];"         \
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])                                  \
                 : "r"(from)                                                                       \
                 : "memory")
            if constexpr (Tile::is_turned)
                WICK_LOAD_MATRICES(".trans");
            else
                WICK_LOAD_MATRICES("");
#pragma unroll
            for (int k = 0; k < 4; k++) {
                const int group = k / 2, half = k % 2;
                words[2 * i + group][half] =
                    is_dealt ? __byte_perm(m[matrix_of(0, half)], m[matrix_of(1, half)],
                                           group ? 0x7531 : 0x6420)
                             : m[matrix_of(group, half)];
            }
        }
    }
};

/* For multiply-adds, a warp's lanes are 8 down by 4 across, and read 16 bytes at a time. */
template <class Tile, int lines, int factor> struct wick_register_reader {
    typedef typename Tile::T T;
    static constexpr int lanes = factor == WICK_X ? 8 : 4, count = lines / lanes;
    static constexpr int terms = 16 / sizeof(T);
    static constexpr int adjacent = Tile::is_turned ? wick_lesser<count, terms> : 1;
    uint32_t own;

    __device__ __forceinline__ explicit wick_register_reader(uint32_t first_line)
        : own(wick_opaque(Tile::at(first_line + line(0), 0))) {}

    WICK_INLINE uint32_t line(int i) {
        const uint32_t lane = factor == WICK_X ? threadIdx.x / 4 % 8 : threadIdx.x % 4;
        return (i / adjacent * lanes + lane) * adjacent + i % adjacent;
    }

    __device__ __forceinline__ void read(const char *tile, int term,
                                         T (&values)[count][terms]) const {
        constexpr int term_width = Tile::is_turned ? 1 : terms, width = adjacent * term_width;
#pragma unroll
        for (int k = 0; k < terms; k += term_width)
#pragma unroll
            for (int i = 0; i < count; i += adjacent) {
                const auto pack =
                    *(const wick_pack<T, width> *)(tile + Tile::move(own, i * lanes, term + k));
#pragma unroll
                for (int n = 0; n < width; n++)
                    values[i + n % adjacent][k + n / adjacent] = pack.lane[n];
            }
    }
};

/* What all multipliers have. */
template <class Task, class SumType, template <class, int, int> class Reader, class XTile,
          class WTile>
struct wick_warp_part {
    typedef SumType Sum;
    static constexpr int part_rows = Task::tiling().part.rows, depth = Task::tiling().tile.depth;
    static constexpr int part_columns = Task::tiling().part.columns;
    static constexpr uint32_t across = Task::tiling().tile.columns / part_columns;
    typedef Reader<XTile, part_rows, WICK_X> X;
    typedef Reader<WTile, part_columns, WICK_W> W;
    static constexpr int rows = X::count, columns = W::count;
    static constexpr uint32_t run_terms = Task::tiling().run_terms;
    static constexpr int lag = 0; /* the steps for which it goes on reading a stage */

    const uint32_t first_row = threadIdx.x / 32 / across * part_rows;
    const uint32_t first_column = threadIdx.x / 32 % across * part_columns;
    const X x = X(first_row);
    const W w = W(first_column);
    Sum sums[rows][columns] = {}, run[rows][columns] = {};

    template <class Visit> WICK_INLINE void each(Visit visit) {
#pragma unroll
        for (int i = 0; i < rows; i++)
#pragma unroll
            for (int j = 0; j < columns; j++)
                visit(i, j);
    }

    __device__ __forceinline__ void begin(const Task &) {}

    /* Where a step's products go. */
    __device__ __forceinline__ auto &latest() {
        return run_terms ? run : sums;
    }

    /* After each step. A run starts from zero, so that rounding errors grow slowly. */
    __device__ __forceinline__ void settle(const Task &task, const char *, const char *,
                                           typename Task::Index term) {
        const typename Task::Index next = term + depth;
        if (run_terms && ((next & run_terms - 1) == 0 || next >= task.end_term))
            each([&](int i, int j) { sums[i][j] += run[i][j], run[i][j] = 0; });
    }

    template <class Slice> __device__ __forceinline__ void put(Slice slice, uint32_t first) const {
        constexpr int width = Slice::along_rows ? 1 : W::adjacent;
        if (first_row - first >= Slice::rows)
            return;
        each([&](int i, int j) {
            if (j % width)
                return;
            wick_pack<Sum, width> pack;
#pragma unroll
            for (int n = 0; n < width; n++)
                pack.lane[n] = sums[i][j + n];
            Sum &to = slice.at(first_row - first + X::line(i), first_column + W::line(j));
            *(wick_pack<Sum, width> *)&to = pack;
        });
    }
};

template <class Task, class Instruction, class XTile, class WTile>
struct wick_tensor_multiplier
    : wick_warp_part<Task, typename Instruction::Sum, wick_fragment_reader, XTile, WTile> {
    template <class Start>
    __device__ __forceinline__ void add(const Task &, const char *x_tile, const char *w_tile,
                                        Start start_copies) {
        typedef wick_tensor_multiplier self;
        auto &sums = this->latest();
#pragma unroll
        for (int term = 0; term < self::depth; term += 2 * self::X::half_terms) {
            uint32_t a[self::rows][2], b[self::columns / 2][2];
            this->x.read(x_tile, term, a);
            this->w.read(w_tile, term, b);
            if (term == 0) /* while the first fragments are on their way */
                start_copies();
            self::each([&](int i, int j) {
                if (i % 2 == 0 && j % 2 == 0)
                    Instruction::add(&sums[i][j], &sums[i + 1][j], a[i], a[i + 1], b[j / 2]);
            });
        }
    }
};

template <class Task, class Sum, class XTile, class WTile>
struct wick_register_multiplier : wick_warp_part<Task, Sum, wick_register_reader, XTile, WTile> {
    typedef wick_register_multiplier self;
    static constexpr int terms = self::X::terms;
    typename Task::Index left; /* of the block's terms */

    __device__ __forceinline__ void begin(const Task &task) {
        left = task.end_term - task.first_term;
        self::each([&](int i, int j) {
            this->sums[i][j] = wick_fold_step::identity<Sum>(task.launch.words);
        });
    }

    /* Takes up to `count` of the terms that are read at once. */
    __device__ __forceinline__ void add_terms(const Task &task, const char *x_tile,
                                              const char *w_tile, int term, int count) {
        auto &sums = this->latest();
        typename XTile::T a[self::rows][terms];
        typename WTile::T b[self::columns][terms];
        this->x.read(x_tile, term, a);
        this->w.read(w_tile, term, b);
#pragma unroll
        for (int k = 0; k < terms; k++)
            if (k < count)
                self::each([&](int i, int j) {
                    sums[i][j] =
                        wick_fold_step::next(sums[i][j], a[i][k], b[j][k], task.launch.words);
                });
    }

    template <class Start>
    __device__ __forceinline__ void add(const Task &task, const char *x_tile, const char *w_tile,
                                        Start start_copies) {
        start_copies();
        if (task.first_line[WICK_X] + this->first_row >= task.extent(WICK_ROWS))
            return;
        if constexpr (wick_fold_step::is_product) {
#pragma unroll(Task::tiling().is_general ? 1 : 4)
            for (int term = 0; term < self::depth; term += terms)
                add_terms(task, x_tile, w_tile, term, terms);
        } else {
            const int count = left < self::depth ? (int)left : self::depth;
            left -= count;
#pragma unroll 1
            for (int term = 0; term < count; term += terms)
                add_terms(task, x_tile, w_tile, term, count - term);
        }
    }
};
