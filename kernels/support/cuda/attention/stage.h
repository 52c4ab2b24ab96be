/* A block's tiles in shared memory, and filling them. Each has zeros after its lines and columns.
 */
#include "cuda/attention/lines.h"

template <class Task> struct wick_attention_tiles {
    typedef wick_tile<typename Task::Query, Task::rows, Task::dim, false> Queries;
    typedef wick_tile<typename Task::Key, Task::keys, Task::dim, false> Keys;
    typedef wick_tile<typename Task::Value, Task::keys, Task::values, false> Values;
    typedef wick_tile<typename Task::Value, Task::values, Task::keys, true> TurnedValues;
};

template <class Task, class Tile> struct wick_tile_filler {
    typedef typename Tile::T T;
    typedef wick_shares<Tile, 16 / sizeof(T), Task::threads> Shares;

    const Task &task;
    char *const tile;
    const int access, lines, terms; /* how many are there */
    const int64_t first;            /* column */
    const char *const origin = task.call.origins[access];

    __device__ __forceinline__ wick_tile_filler(const Task &task, char *tile, int access, int lines,
                                                int64_t first, int64_t columns)
        : task(task), tile(tile), access(access), lines(lines),
          terms((int)min(columns - first, (int64_t)Tile::depth)), first(first) {}

    /* `find` is given a line's number among the thread's own, and gives its offset. */
    template <bool may_lack, class Find>
    __device__ __forceinline__ void copy(const Shares &shares, Find find) const {
        shares.each([&](int i, int j, wick_displaced to) {
            const int64_t offset = find(i);
            wick_copy<uint32_t, 4, false, false>().start(
                tile + to, origin + offset + (first + shares.term(j)) * sizeof(T),
                {WICK_ENCODED_PLAIN, 4},
                (may_lack ? offset != WICK_NO_LINE : shares.line(i) < lines) &
                    (shares.term(j) < terms));
        });
    }

    /* The lanes that share some lines each look up one of those. */
    template <class Find> __device__ __forceinline__ void copy_pages(Find find) const {
        constexpr int sharers = Shares::term_threads;
        const Shares shares(false);
        int64_t offsets[Shares::lines], own;
#pragma unroll
        for (int i = 0; i < Shares::lines; i++) {
            if (i % sharers == 0)
                own = find(shares.line(i + threadIdx.x % sharers));
            offsets[i] = __shfl_sync(~0u, own, i % sharers, sharers);
        }
        copy<true>(shares, [&](int i) { return offsets[i]; });
    }

    template <class Find> __device__ __forceinline__ void copy_elements(Find find) const {
        const int64_t step = task.problem.strides[access].column;
#pragma unroll 1
        for (int n = threadIdx.x; n < Tile::lines * Tile::depth; n += Task::threads) {
            const int line = step == sizeof(T) ? n / Tile::depth : n % Tile::lines;
            const int term = step == sizeof(T) ? n % Tile::depth : n / Tile::lines;
            const int64_t offset = line < lines && term < terms ? find(line) : WICK_NO_LINE;
            *(T *)(tile + Tile::at(line, term)) =
                offset != WICK_NO_LINE ? *(const T *)(origin + offset + (first + term) * step)
                                       : T{};
        }
    }

    /* `find` gives the offset of a line of the tile. */
    template <bool is_paged, class Find> __device__ __forceinline__ void fill(Find find) const {
        if (!(task.call.wide >> access & 1))
            return copy_elements(find);
        if constexpr (is_paged)
            return copy_pages(find);
        const Shares shares(false);
        copy<false>(shares, [&](int i) { return find(shares.line(i)); });
    }

    /* A thread takes a unit at a time. */
    template <class Lines, class Find>
    __device__ __forceinline__ void decode(const Lines &from, Find find) const {
#pragma unroll 1
        for (int n = threadIdx.x; n < Tile::lines * Tile::depth / WICK_UNIT_TERMS;
             n += Task::threads) {
            const int line = n % Tile::lines, term = n / Tile::lines * WICK_UNIT_TERMS;
            const int64_t offset = line < lines && term < terms ? find(line) : WICK_NO_LINE;
            wick_unit unit = {};
            if (offset != WICK_NO_LINE)
                from.read_unit(offset, (first + term) / WICK_UNIT_TERMS, unit);
#pragma unroll
            for (int i = 0; i < WICK_UNIT_TERMS; i += 4) {
                wick_pack<float, 4> values;
#pragma unroll
                for (int k = 0; k < 4; k++)
                    values.lane[k] = wick_value_of<typename Lines::Format>(unit, i + k);
                *(wick_pack<float, 4> *)(tile + Tile::at(line, term + i)) = values;
            }
        }
    }
};

template <class Task> WICK_INLINE void wick_stage_queries(const Task &task, int64_t column) {
    const int rows = (int)min(task.problem.rows - task.first_row, (int64_t)Task::rows);
    const wick_tile_filler<Task, typename wick_attention_tiles<Task>::Queries> filler(
        task, wick_shared_memory, WICK_ATTENTION_Q, rows, column, task.problem.dim);
    filler.template fill<false>([&](int line) {
        return (int64_t)task.walk_to(task.first_row + line).offsets[WICK_ATTENTION_Q];
    });
}

/* Starts to fill a tile with the first of some keys, or with their values. */
template <class Tile, class Task, int access>
WICK_INLINE void wick_stage_lines(char *tile, wick_cache_lines<Task, access> &lines, wick_keys keys,
                                  int64_t column) {
    typedef wick_cache_lines<Task, access> Lines;
    const int count = (int)min(keys.end - keys.first, (wick_key)Tile::lines);
    const wick_tile_filler<Task, Tile> filler(lines.task, tile, access, count, column,
                                              lines.columns);
    const auto find = [&](int line) {
        return Lines::is_paged ? lines.find(keys.first + line, line < count)
                               : lines.find(keys.first) + line * lines.pitch;
    };
    if constexpr (Lines::is_quantized)
        filler.decode(lines, find);
    else
        filler.template fill<Lines::is_paged>(find);
}
