/* How sums leave a block: through shared memory, so that neighbouring threads store neighbouring
 * results, and then through the bias and the epilogue. */
#include "cuda/product/task.h"

/* A sum as an element of another dtype, which is of type T in a map. Integers narrow by size. */
template <class T, class Sum> WICK_INLINE T wick_narrow(Sum sum, wick_element element) {
    if constexpr (wick_is_same<Sum, uint32_t>) {
        if (wick_is_same<T, float> || (sizeof(T) == 2 && element.encoding >= WICK_ENCODED_F16))
            return wick_narrow<T>((float)(int32_t)sum, element);
    } else if constexpr (wick_is_same<Sum, float> && sizeof(T) == 2) {
        return element.encoding == WICK_ENCODED_F16 ? wick_f16(sum).bits : wick_bf16(sum).bits;
    }
    return (T)sum;
}

/* A thread's results: a few packs of adjacent ones. It is the place that an epilogue runs on. */
template <class Task, class Sum, int packs> struct wick_results {
    typedef typename Task::Index Index;
    static constexpr int width = Task::tiling().out_width, lanes = packs * width;
    static constexpr int along = Task::tiling().out_along_rows ? WICK_ROWS : WICK_COLUMNS;

    const Task &task;
    Index rows[packs], columns[packs];
    bool is_there[packs];
    wick_pack<Sum, width> sums[packs];

    __device__ __forceinline__ char *address(int operand, int pack, int lane = 0) const {
        const Index row = rows[pack] + (along == WICK_ROWS ? lane : 0);
        const Index column = columns[pack] + (along == WICK_ROWS ? 0 : lane);
        return task.launch.data[operand] +
               (Index)(task.origin(operand) + task.template offset<WICK_ROWS>(row, operand) +
                       task.template offset<WICK_COLUMNS>(column, operand));
    }

    template <class T> __device__ __forceinline__ wick_pack<T, lanes> read(int operand) const {
        const wick_element element = task.launch.elements[operand];
        const bool is_wide = width > 1 && task.launch.wide >> operand & 1;
        wick_pack<T, lanes> values;
#pragma unroll
        for (int pack = 0; pack < packs; pack++) {
            wick_loaded<T, width> all;
            wick_loaded<T, 1> one;
            all.load(address(operand, pack), element, is_wide && is_there[pack]);
#pragma unroll
            for (int i = 0; i < width; i++) {
                one.load(address(operand, pack, i), element, !is_wide && is_there[pack]);
                values.lane[pack * width + i] = is_wide ? all.get(i, element) : one.get(0, element);
            }
        }
        return values;
    }

    /* A number, whose bits stand in place of its address. */
    template <class T> __device__ __forceinline__ wick_pack<T, lanes> spread(int operand) const {
        wick_loaded<T, 1> one;
        wick_pack<T, lanes> values;
        memcpy(&one, &task.launch.data[operand], sizeof one);
#pragma unroll
        for (int i = 0; i < lanes; i++)
            values.lane[i] = one.get(0, task.launch.elements[operand]);
        return values;
    }

    __device__ __forceinline__ void add_bias() {
        const wick_pack<Sum, lanes> bias = read<Sum>(WICK_BIAS);
#pragma unroll
        for (int i = 0; i < lanes; i++)
            sums[i / width].lane[i % width] += bias.lane[i];
    }

    template <class T> __device__ __forceinline__ wick_pack<T, lanes> load(int input) const {
        if (input > 0 && WICK_IS_NUMBER(input - 1))
            return spread<T>(WICK_FIRST_EXTRA + input - 1);
        if (input > 0)
            return read<T>(WICK_FIRST_EXTRA + input - 1);
        wick_pack<T, lanes> values;
#pragma unroll
        for (int i = 0; i < lanes; i++)
            values.lane[i] = wick_narrow<T>(sums[i / width].lane[i % width], task.launch.given);
        return values;
    }

    template <class Stored, class T>
    __device__ __forceinline__ void store_as(const wick_pack<T, lanes> &values) const {
#pragma unroll
        for (int pack = 0; pack < packs; pack++) {
            wick_pack<Stored, width> stored;
#pragma unroll
            for (int i = 0; i < width; i++)
                stored.lane[i] = wick_narrow<Stored>(values.lane[pack * width + i],
                                                     task.launch.elements[WICK_OUT]);
            if (is_there[pack])
                *(wick_pack<Stored, width> *)address(WICK_OUT, pack) = stored;
        }
    }

    template <class T>
    __device__ __forceinline__ void store(int, const wick_pack<T, lanes> &values) const {
        const wick_element element = task.launch.elements[WICK_OUT];
        if (sizeof(T) == 4 && element.size == 2)
            store_as<uint16_t>(values);
        else if (wick_is_same<T, uint32_t> && element.size == 1)
            store_as<uint8_t>(values);
        else if (wick_is_same<T, uint32_t> && element.encoding == WICK_ENCODED_F32)
            store_as<float>(values);
        else
            store_as<T>(values);
    }

    __device__ __forceinline__ void finish() {
        if (task.launch.elements[WICK_BIAS].size > 0)
            add_bias();
#ifdef WICK_EPILOGUE
        WICK_EPILOGUE::run(*this, task.launch.params);
#else
        store(1, load<Sum>(0));
#endif
    }
};

/* Some rows of a block's sums, in shared memory, adjacent the way that the output's are. */
template <class Task, class Sum> struct wick_slice {
    typedef typename Task::Index Index;
    static constexpr int rows = wick_slice_rows(Task::tiling());
    static constexpr int columns = Task::tiling().tile.columns, threads = Task::threads;
    static constexpr int along_rows = Task::tiling().out_along_rows;
    static constexpr int width = Task::tiling().out_width, pitch = wick_slice_pitch(Task::tiling());
    static constexpr int layers = wick_layers_of(Task::tiling());
    static constexpr int layer_sums = wick_layer_sums(Task::tiling());
    static constexpr int packs = rows * columns / width;
    static constexpr int line_packs = (along_rows ? rows : columns) / width;
    /* A thread takes several at once, so that it waits once for the epilogue's inputs. */
    static constexpr int own_packs =
        Task::tiling().is_general ? 1 : wick_lesser<wick_greater<packs / threads, 1>, 4>;
    typedef wick_pack<Sum, width> pack;
    typedef wick_results<Task, Sum, own_packs> results;

    const Task &task;
    Sum *sums;

    __device__ __forceinline__ Sum &at(int row, int column, int layer = 0) const {
        return sums[layer * layer_sums +
                    (along_rows ? column * pitch + row : row * pitch + column)];
    }

    /* Adds up `count` packs for each of a thread's, always in the same order. */
    template <class Find> WICK_INLINE void add_up(results &own, uint32_t count, Find find) {
#pragma unroll
        for (int i = 0; i < own_packs; i++)
            own.sums[i] = own.is_there[i] ? *find(i, 0) : pack{};
#pragma unroll 1
        for (uint32_t term = 1; term < count; term++)
#pragma unroll
            for (int i = 0; i < own_packs; i++) {
                const pack more = own.is_there[i] ? *find(i, term) : pack{};
#pragma unroll
                for (int lane = 0; lane < width; lane++)
                    own.sums[i].lane[lane] =
                        wick_fold_step::merge(own.sums[i].lane[lane], more.lane[lane]);
            }
    }

    __device__ __forceinline__ void finish_packs(int first_row, int first) const {
        const wick_product_launch &launch = task.launch;
        const uint32_t splits = (uint32_t)launch.grid[WICK_SPLIT].extent;
        results own = {task};
        const Sum *places[own_packs];
#pragma unroll
        for (int i = 0; i < own_packs; i++) {
            const uint32_t number = first + i * threads + threadIdx.x;
            const int slow = number / line_packs, fast = number % line_packs * width;
            own.rows[i] = task.first_line[WICK_X] + first_row + (along_rows ? fast : slow);
            own.columns[i] = task.first_line[WICK_W] + (along_rows ? slow : fast);
            own.is_there[i] = (packs % threads == 0 || number < packs) &&
                              own.rows[i] < task.extent(WICK_ROWS) &&
                              own.columns[i] < task.extent(WICK_COLUMNS);
            places[i] = sums + slow * pitch + fast;
        }
        const auto partial = [&](int i, uint32_t split) {
            constexpr int tile_packs = Task::tiling().tile.rows / rows * packs;
            return (pack *)launch.partial_sums +
                   (uint64_t)(task.block - task.split + split) * tile_packs +
                   (first_row / rows * packs + first + i * threads + threadIdx.x);
        };
        if (launch.is_merging)
            add_up(own, splits, partial);
        else
            add_up(own, layers, [&](int i, uint32_t layer) {
                return (const pack *)(places[i] + layer * layer_sums);
            });
        if (splits == 1 || launch.is_merging)
            return own.finish();
#pragma unroll
        for (int i = 0; i < own_packs; i++)
            if (own.is_there[i])
                *partial(i, task.split) = own.sums[i];
    }

    /* Where the depth is split, the kernel is launched twice. The first time each block stores its
     * sums as they are. The second time a tile's blocks take turns to add them up and finish them.
     * `put(first_row)` fills the slice that starts there. */
    template <class Put> __device__ __forceinline__ void finish_tile(Put put) const {
        constexpr int tile_rows = Task::tiling().tile.rows;
        const bool is_merging = task.launch.is_merging;
        uint32_t turn = (uint32_t)task.split;
#pragma unroll 1
        for (int first_row = 0; first_row < tile_rows; first_row += rows) {
            if (!is_merging) {
                if (Task::tiling().stages)
                    __syncthreads();
                put(first_row);
                __syncthreads();
            }
#pragma unroll 1
            for (int first = 0; first < packs; first += own_packs * threads) {
                if (!is_merging || turn == 0)
                    finish_packs(first_row, first);
                turn = (turn ? turn : (uint32_t)task.launch.grid[WICK_SPLIT].extent) - 1;
            }
        }
    }
};
