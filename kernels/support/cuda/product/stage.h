/* A factor's tile in shared memory, and copying into it. */
#include "cuda/product/task.h"

extern __shared__ __align__(1024) char wick_shared_memory[];

/* An offset in two parts, kept apart so that the second can be part of an instruction. */
struct wick_displaced {
    uint32_t base, displacement;
};

template <class Byte> WICK_INLINE Byte *operator+(Byte *tile, wick_displaced offset) {
    return tile + offset.base + offset.displacement;
}

/* Its rows are the factor's lines, or if it is turned, its terms. In a swizzled tile, the 16-byte
 * pieces of each row change places by the row's number, so that any eight rows have a piece's
 * column in eight different groups of banks. Rows of over 128 bytes are cut into panels of that
 * width. All this is as `wgmma` has it. */
template <class Element, int tile_lines, int tile_depth, bool turns, bool is_swizzled = true>
struct wick_tile {
    typedef Element T;
    static constexpr int lines = tile_lines, depth = tile_depth, is_turned = turns;
    static constexpr int bytes = lines * depth * sizeof(T);
    static constexpr uint32_t row_bytes = (is_turned ? lines : depth) * sizeof(T);
    static constexpr uint32_t pitch = is_swizzled ? wick_lesser<row_bytes, 128> : row_bytes;
    static constexpr uint32_t panel_bytes = bytes / row_bytes * pitch;

    /* Turned bytes are read in eight rows of terms 0, 1, 4, 5, 8, 9, 12 and 13, or 2 more. */
    WICK_SHARED_RULE uint32_t row_of_term(uint32_t term) {
        return sizeof(T) > 1 ? term : (term & ~14u) | (term >> 1 & 6) | (term << 2 & 8);
    }

    WICK_SHARED_RULE uint32_t at(uint32_t line, uint32_t term) {
        const uint32_t row = is_turned ? row_of_term(term) : line;
        const uint32_t byte = (is_turned ? line : term) * (uint32_t)sizeof(T);
        if (!is_swizzled)
            return row * pitch + byte;
        const uint32_t twist = row * pitch / 128 % (pitch / 16);
        if (row_bytes == pitch) /* the compiler cannot see that there is one panel */
            return row * pitch + (byte ^ twist * 16);
        return byte / pitch * panel_bytes + row * pitch + (byte % pitch ^ twist * 16);
    }

    /* From a thread's own offset, by a line and a term that have no bit in common with its own.
     * Given constants, an unrolled loop so needs few registers for its addresses. */
    WICK_INLINE wick_displaced move(uint32_t own, uint32_t line, uint32_t term) {
        constexpr uint32_t twisted = is_swizzled ? pitch - 16 : 0;
        return {own ^ (at(line, term) & twisted), at(line, term) & ~twisted};
    }
};

/* Hides how an offset was made. Otherwise the compiler makes it again at every step, and turns the
 * sums that would be an instruction's own displacement into ors. */
WICK_INLINE uint32_t wick_opaque(uint32_t offset) {
    asm("" : "+r"(offset));
    return offset;
}

#if __CUDA_ARCH__ >= 800
constexpr bool wick_has_async_copies = true;
#else
constexpr bool wick_has_async_copies = false;
#endif

/* Writes zeros, and reads nothing, unless the source is there. */
template <int bytes> WICK_INLINE void wick_copy_async(char *to, const char *from, bool is_there) {
    const uint32_t shared = (uint32_t)__cvta_generic_to_shared(to), size = is_there ? bytes : 0;
    if constexpr (bytes == 16)
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared),
                     "l"(__cvta_generic_to_global(from)), "r"(size)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(shared),
                     "l"(__cvta_generic_to_global(from)), "r"(size), "n"(bytes)
                     : "memory");
}

WICK_INLINE void wick_commit_copies() {
    if constexpr (wick_has_async_copies)
        asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Waits for all but the thread's latest groups. */
template <int pending> WICK_INLINE void wick_await_copies() {
    if constexpr (wick_has_async_copies)
        asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

/* One copy on its way to shared memory. It starts before a step's products, and ends after them.
 * If it cannot go by itself, it waits in registers meanwhile, unless it is not to be `held`. */
template <class T, int count, bool converts, bool is_held = true> struct wick_copy {
    static constexpr int bytes = count * sizeof(T);
    static constexpr bool is_async = wick_has_async_copies && !converts && bytes >= 4;
    wick_loaded<T, count> held;

    __device__ __forceinline__ void start(char *to, const char *from, wick_element element,
                                          bool is_there) {
        if constexpr (is_async)
            wick_copy_async<bytes>(to, from, is_there);
        else
            held.load(from, element, is_there);
        if (!is_async && !is_held)
            store(to, element);
    }

    __device__ __forceinline__ void end(char *to, wick_element element) const {
        if (!is_async && is_held)
            store(to, element);
    }

    __device__ __forceinline__ void store(char *to, wick_element element) const {
        wick_pack<T, count> pack;
#pragma unroll
        for (int i = 0; i < count; i++)
            pack.lane[i] = held.get(i, element);
        if (!converts)
            memcpy(&pack, held.words, bytes);
        *(wick_pack<T, count> *)to = pack;
    }
};

/* How a block's threads share out the copies of a tile, each of `width` adjacent elements. Each
 * has the same few lines at every step, and the same few terms of those. */
template <class Tile, int width, int threads> struct wick_shares {
    static constexpr int line_width = Tile::is_turned ? width : 1, term_width = width / line_width;
    static constexpr int line_copies = Tile::lines / line_width;
    static constexpr int term_copies = Tile::depth / term_width;
    static constexpr int term_threads =
        Tile::is_turned ? threads / wick_lesser<line_copies, 32> : wick_lesser<term_copies, 16>;
    static constexpr int line_threads = threads / term_threads;
    static constexpr int lines = wick_greater<line_copies / line_threads, 1>;
    static constexpr int terms = wick_greater<term_copies / term_threads, 1>;
    uint32_t first_line, first_term, own;

    __device__ __forceinline__ explicit wick_shares(bool along_lines) {
        const uint32_t thread = threadIdx.x;
        first_line = (along_lines ? thread % line_threads : thread / term_threads) * line_width;
        first_term = (along_lines ? thread / line_threads : thread % term_threads) * term_width;
        own = wick_opaque(Tile::at(first_line, first_term));
    }

    __device__ __forceinline__ int line(int i) const {
        return first_line + i * line_threads * line_width;
    }

    __device__ __forceinline__ int term(int j) const {
        return first_term + j * term_threads * term_width;
    }

    /* Calls visit(i, j, offset in the tile) for line(i) and term(j). */
    template <class Visit> __device__ __forceinline__ void each(Visit visit) const {
        if ((line_threads > line_copies && first_line >= Tile::lines) ||
            (term_threads > term_copies && first_term >= Tile::depth))
            return;
#pragma unroll
        for (int j = 0; j < terms; j++)
#pragma unroll
            for (int i = 0; i < lines; i++)
                visit(
                    i, j,
                    Tile::move(own, i * line_threads * line_width, j * term_threads * term_width));
    }
};

/* The packer of a dense factor. A convolution's patches are gathered by this too: their terms run
 * through several loops, and padding is a copy that is not there. */
template <class Task, int factor, class T, bool on_tensor_cores> struct wick_dense_packer {
    typedef typename Task::Index Index;
    static constexpr int width = Task::tiling().factors[factor].width;
    static constexpr bool is_turned = Task::tiling().factors[factor].is_turned;
    typedef wick_tile<T, factor == WICK_X ? Task::tiling().tile.rows : Task::tiling().tile.columns,
                      Task::tiling().tile.depth, is_turned, on_tensor_cores || !is_turned>
        Tile;
    typedef wick_shares<Tile, width, Task::threads> Shares;
    static constexpr int bytes = Tile::bytes;

    const Task &task;
    const Shares shares;
    typename Task::share lines[Shares::lines];
    wick_copy<T, width, Task::tiling().factors[factor].element.size != sizeof(T),
              !Task::tiling().in_groups>
        copies[Shares::lines][Shares::terms];

    __device__ __forceinline__ explicit wick_dense_packer(const Task &task)
        : task(task), shares(task.launch.along_lines >> factor & 1) {
#pragma unroll
        for (int i = 0; i < Shares::lines; i++)
            lines[i] = task.template line<factor>(shares.line(i), Shares::line_width);
    }

    __device__ __forceinline__ void start(char *tile, Index first_term) {
        typename Task::share term;
        shares.each([&](int i, int j, wick_displaced offset) {
            const Index number = first_term + shares.term(j);
            if (i == 0)
                term = task.template term<factor>(number);
            copies[i][j].start(tile + offset, task.template address<factor>(lines[i], term),
                               task.template element<factor>(),
                               (number < task.end_term) &
                                   task.template is_inside<factor>(lines[i], term));
        });
    }

    __device__ __forceinline__ void end(char *tile) const {
        shares.each([&](int i, int j, wick_displaced offset) {
            copies[i][j].end(tile + offset, task.template element<factor>());
        });
    }
};
