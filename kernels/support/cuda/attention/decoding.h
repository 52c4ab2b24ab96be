/* The kernel for a few rows, whose time goes in reading keys and values. Those go straight to
 * registers, and meet all the rows there. Some neighbouring lanes share a key, and each has a few
 * of its columns. Each warp has keys of its own, so warps meet only at the end. */
#include "cuda/attention/mend.h"
#include "cuda/product/across.h"

/* A thread's columns of some keys, or of their values, in pieces of adjacent ones. A piece that
 * would be past the last column is the last again, so that no load has a condition. */
template <class Task, int columns, int piece_width> struct wick_lane_columns {
    static constexpr int width = piece_width;
    static constexpr int pieces = wick_greater<columns / (Task::lanes * width), 1>;
    static constexpr int count = pieces * width;

    WICK_INLINE int column(int n) {
        return (n / width * Task::lanes + threadIdx.x % Task::lanes) * width + n % width;
    }
};

template <class Task, class Lines, int columns>
struct wick_plain_patch : wick_lane_columns<Task, columns, 16 / sizeof(typename Lines::T)> {
    typedef wick_plain_patch self;
    typedef typename Lines::T T;
    typedef typename Task::real real;
    static constexpr int run = Lines::is_wide ? 16 / sizeof(T) : 1; /* of a load */
    wick_loaded<real, run> loaded[Task::keys][self::count / run];

    WICK_INLINE wick_element element() {
        return {wick_is_same<T, wick_f16>    ? WICK_ENCODED_F16
                : wick_is_same<T, wick_bf16> ? WICK_ENCODED_BF16
                                             : WICK_ENCODED_PLAIN,
                sizeof(T)};
    }

    /* `find` gives the offset of each of the thread's keys. */
    template <class Find> __device__ __forceinline__ void load(const Lines &lines, Find find) {
#pragma unroll
        for (int key = 0; key < Task::keys; key++) {
            const char *line = lines.origin + find(key);
#pragma unroll
            for (int n = 0; n < self::count; n += run) {
                const int64_t column = min(self::column(n), (int)lines.columns - run);
                loaded[key][n / run].load(line + column * (run > 1 ? sizeof(T) : lines.step),
                                          element(), true);
            }
        }
    }

    __device__ __forceinline__ void arrive() {}

    __device__ __forceinline__ real get(int key, int n) const {
        return loaded[key][n / run].get(n % run, element());
    }

    __device__ __forceinline__ void clear(int key) {
#pragma unroll
        for (auto &piece : loaded[key])
            piece = {};
    }
};

/* Four lanes each read the same unit of a different key, and then deal out its quarters. */
template <class Task, class Lines, int columns>
struct wick_dealt_patch : wick_lane_columns<Task, columns, WICK_DEALT_CODES> {
    typedef wick_dealt_patch self;
    typedef typename Lines::Format Format;
    wick_unit units[Task::keys / 4][self::pieces]; /* once dealt, two words for each key */
    wick_group_floats floats[Task::keys][self::pieces];

    template <class Visit> WICK_INLINE void each(Visit visit) {
#pragma unroll
        for (int n = 0; n < Task::keys / 4 * self::pieces; n++)
            visit(n / self::pieces, n % self::pieces);
    }

    template <class Find> __device__ __forceinline__ void load(const Lines &lines, Find find) {
        each([&](int four, int piece) {
            const int column = min(self::column(piece * WICK_DEALT_CODES), (int)lines.columns - 1);
            lines.read_unit(find(4 * four + threadIdx.x % 4), column / WICK_UNIT_TERMS,
                            units[four][piece]);
        });
    }

    WICK_INLINE void deal(uint32_t (&codes)[8]) {
#pragma unroll
        for (int n = 0; n < 16; n++) {
            const int apart = 1 + n / 8, word = n % 8;
            if (word & 2 * apart)
                continue;
            const bool is_upper = threadIdx.x & apart;
            const uint32_t low = codes[word], high = codes[word + 2 * apart];
            const uint32_t given = __shfl_xor_sync(~0u, is_upper ? low : high, apart);
            codes[word] = is_upper ? given : low;
            codes[word + 2 * apart] = is_upper ? high : given;
        }
    }

    /* Of the half of a lane's unit that has this lane's quarter. */
    WICK_INLINE float own_of(float low, float high, int lane) {
        low = __shfl_sync(~0u, low, lane, 4);
        high = Format::group > 16 ? low : __shfl_sync(~0u, high, lane, 4);
        return threadIdx.x & 2 ? high : low;
    }

    __device__ __forceinline__ void arrive() {
        each([&](int four, int piece) {
            const wick_group_floats *both = units[four][piece].floats.lane;
            deal(units[four][piece].codes);
#pragma unroll
            for (int lane = 0; lane < 4; lane++)
                floats[4 * four + lane][piece] = {
                    own_of(both[0].scale, both[1].scale, lane),
                    Format::has_bias ? own_of(both[0].bias, both[1].bias, lane) : 0};
        });
    }

    /* A code becomes the low byte of the float 2^23, as a conversion is slow. */
    __device__ __forceinline__ float get(int key, int n) const {
        const int piece = n / WICK_DEALT_CODES;
        const uint32_t word = units[key / 4][piece].codes[key % 4 * 2 + n / 4 % 2];
        if (Format::has_float_levels)
            return wick_value_of<Format>((int8_t)(word >> n % 4 * 8), floats[key][piece]);
        const uint32_t bits = __byte_perm(word ^ 0x80808080, 0x4b000000, 0x7650 + n % 4);
        const float level = __uint_as_float(bits) - (0x800080 - Format::least);
        return wick_scale_level<Format>(level, floats[key][piece]);
    }

    __device__ __forceinline__ void clear(int key) {
#pragma unroll
        for (auto &piece : floats[key])
            piece = {};
    }
};

template <class Task, int access, int columns, class Lines = wick_cache_lines<Task, access>>
using wick_cache_patch =
    typename wick_choice<Lines::is_quantized, wick_dealt_patch<Task, Lines, columns>,
                         wick_plain_patch<Task, Lines, columns>>::type;

template <class Task> struct wick_attention_decoder {
    typedef typename Task::Op Op;
    typedef typename Task::real real;
    typedef wick_cache_patch<Task, WICK_ATTENTION_K, Task::dim> Keys;
    typedef wick_cache_patch<Task, WICK_ATTENTION_V, Task::values> Values;
    static constexpr int rows = Task::rows, keys = Task::keys, lanes = Task::lanes;
    static constexpr int teams = 32 / lanes, warp_step = teams * keys;
    static constexpr int step = WICK_DECODING_WARPS * warp_step;
    /* A team's scores are shared out row by row. A lane has a few, or else the first of a few lanes
     * has one. */
    static constexpr int row_lanes = lanes / rows;
    static constexpr int owned = wick_greater<keys / row_lanes, 1>;
    static constexpr int owners_apart = wick_greater<row_lanes / keys, 1>;

    /* What a warp leaves for each row. The gaps spread its stores over the banks. */
    struct part {
        real values[Task::values / 32][33], peak, total;
    };

    Task &task;
    wick_cache<Task> &cache;
    const wick_hooked_row<Task> hook;
    const wick_attention_problem &problem = task.problem;
    real queries[rows][Keys::count], values[rows][Values::count];
    real peak, total; /* of the lane's own row */

    template <int count, class Visit> WICK_INLINE void each(Visit visit) {
#pragma unroll
        for (int n = 0; n < rows * count; n++)
            visit(n % rows, n / rows);
    }

    WICK_INLINE int own_row() {
        return threadIdx.x % lanes / row_lanes;
    }

    WICK_INLINE bool is_owner() {
        return threadIdx.x % owners_apart == 0;
    }

    /* One of a thread's keys, in the step from `first`. Neighbouring teams have neighbours. */
    WICK_INLINE wick_key key_at(wick_key first, int number) {
        return first + number * teams + (int)(threadIdx.x % 32 / lanes);
    }

    WICK_INLINE wick_key own_key(wick_key first, int i) {
        return key_at(first, threadIdx.x % row_lanes / owners_apart * owned + i);
    }

    __device__ __forceinline__ void load_queries() {
        typedef typename Op::query Query;
        constexpr bool is_wide = Task::wide >> WICK_ATTENTION_Q & 1;
        constexpr int run = is_wide ? wick_lesser<Keys::width, 16 / sizeof(Query)> : 1;
        const int64_t step = problem.strides[WICK_ATTENTION_Q].column;
        each<Keys::count / run>([&](int row, int n) {
            const int column = Keys::column(n * run);
            wick_pack<Query, run> pack = {};
            if (column < problem.dim)
                pack =
                    *(const decltype(pack) *)(task.row_of(WICK_ATTENTION_Q, row) + column * step);
#pragma unroll
            for (int i = 0; i < run; i++)
                queries[row][n * run + i] = pack.lane[i];
        });
    }

    /* Finding lines. A key past the run's end is its last again. */

    template <class Lines>
    __device__ __forceinline__ int64_t find(Lines &lines, wick_key first, int number) const {
        return lines.find(min(key_at(first, number), cache.run.end - 1));
    }

    /* In pages, each lane looks up one key, a step before it is read. */
    template <class Lines>
    __device__ __forceinline__ int64_t look_up(Lines &lines, wick_key first) const {
        return Lines::is_paged ? find(lines, first, threadIdx.x % keys) : 0;
    }

    template <class Patch, class Lines>
    __device__ __forceinline__ void load(Patch &patch, Lines &lines, wick_key first,
                                         int64_t looked_up) const {
        patch.load(lines, [&](int number) {
            return Lines::is_paged ? __shfl_sync(~0u, looked_up, number, lanes)
                                   : find(lines, first, number);
        });
    }

    /* A step */

    __device__ __forceinline__ bool is_open(wick_key first) const {
        bool passes = false;
#pragma unroll
        for (int i = 0; i < owned; i++)
            passes |= hook.passes(own_key(first, i));
        return __any_sync(~0u, passes);
    }

    /* As in the tiles, a value that is not finite becomes 0, and its key's sums NaN. */
    WICK_INLINE void move_odd_values(Values &patch, real (&sums)[rows * keys]) {
#pragma unroll
        for (int key = 0; key < keys; key++) {
            bool is_finite = true;
#pragma unroll
            for (int n = 0; n < Values::count; n++)
                is_finite &= wick_is_finite(patch.get(key, n));
            if (is_finite)
                continue;
            patch.clear(key);
            each<1>([&](int row, int) { sums[row * keys + key] = NAN; });
        }
    }

    __device__ __forceinline__ void score(const real (&sums)[rows * keys], wick_key first,
                                          real (&scores)[owned]) const {
        int next = 0;
        wick_sum_across<lanes / 2, 1>(sums, [&](int, real sum) { scores[next++] = sum; });
#pragma unroll
        for (int i = 0; i < owned; i++) {
            const real score = hook.score(own_key(first, i), scores[i] * (real)problem.scale);
            scores[i] = is_owner() && hook.sight.has(own_key(first, i)) ? score : -INFINITY;
        }
    }

    /* Over the lanes that have the same row as this one. */
    template <class Join> WICK_INLINE real across_row(real x, Join join) {
#pragma unroll
        for (int apart = 1; apart < 32; apart *= 2)
            if (apart < row_lanes || apart >= lanes)
                x = join(x, __shfl_xor_sync(~0u, x, apart));
        return x;
    }

    /* Turns scores into weights. Few steps raise a peak, and only those rescale what came before.
     */
    __device__ __forceinline__ void soften(real (&scores)[owned]) {
        real higher = peak;
#pragma unroll
        for (const real score : scores)
            higher = fmax(score, higher);
        if (__any_sync(~0u, higher > peak)) {
            higher = across_row(higher, [](real a, real b) { return fmax(a, b); });
            const real own = Task::weigh(peak, higher);
            real factors[rows];
            each<1>([&](int row, int) { factors[row] = __shfl_sync(~0u, own, row * row_lanes); });
            each<Values::count>([&](int row, int n) { values[row][n] *= factors[row]; });
            total *= own, peak = higher;
        }
#pragma unroll
        for (real &score : scores)
            total += score = Task::weigh(score, peak);
    }

    __device__ __forceinline__ void gather(const real (&weights)[owned], const Values &patch) {
        each<keys>([&](int row, int key) {
            const real weight = __shfl_sync(~0u, weights[key % owned],
                                            row * row_lanes + key / owned * owners_apart, lanes);
#pragma unroll
            for (int n = 0; n < Values::count; n++)
                values[row][n] = wick_multiply_add(weight, (real)patch.get(key, n), values[row][n]);
        });
    }

    __device__ __forceinline__ void add(Keys &k, Values &v, wick_key first, bool is_careful) {
        real sums[rows * keys] = {}, scores[owned] = {};
        k.arrive();
        each<keys>([&](int row, int key) {
            real &sum = sums[row * keys + key];
#pragma unroll
            for (int n = 0; n < Keys::count; n++)
                sum = wick_multiply_add(queries[row][n], (real)k.get(key, n), sum);
        });
        if constexpr (Op::has_values) {
            v.arrive();
            if (is_careful)
                move_odd_values(v, sums);
        }
        score(sums, first, scores);
        soften(scores);
        if constexpr (Op::has_values)
            gather(scores, v);
    }

    /* A warp that meets a stray page stops there, as the call has failed. */
    __device__ __forceinline__ void sweep(bool is_careful) {
        peak = Op::lowest, total = 0;
        each<Values::count>([&](int row, int n) { values[row][n] = 0; });
        wick_key first = cache.run.first + (int)__shfl_sync(~0u, threadIdx.x / 32, 0) * warp_step;
        if (first >= cache.run.end)
            return;
        int64_t key = look_up(cache.keys, first), value = look_up(cache.values, first);
#pragma unroll 1
        for (; first < cache.run.end; first += step) {
            if ((Op::has_paged_keys || Op::has_paged_values) &&
                __any_sync(~0u, !cache.keys.is_found(key) | !cache.values.is_found(value)))
                return;
            const bool is_read = !task.has_test() || is_open(first);
            Keys k;
            Values v;
            if (is_read) {
                load(k, cache.keys, first, key);
                if constexpr (Op::has_values)
                    load(v, cache.values, first, value);
            }
            key = look_up(cache.keys, first + step), value = look_up(cache.values, first + step);
            if (is_read)
                add(k, v, first, is_careful);
        }
    }

    /* The end */

    WICK_INLINE part &part_of(int warp, int row) {
        return ((part *)wick_shared_memory)[warp * rows + row];
    }

    __device__ __forceinline__ void leave_parts() const {
        const uint32_t warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        const real all = across_row(total, [](real a, real b) { return a + b; });
        if (lane < lanes && lane % row_lanes == 0)
            part_of(warp, own_row()).peak = peak, part_of(warp, own_row()).total = all;
        each<Values::count>([&](int row, int n) {
            real value = values[row][n];
#pragma unroll
            for (int apart = lanes; apart < 32; apart *= 2)
                value += __shfl_xor_sync(~0u, value, apart);
            if (lane < lanes && Values::column(n) < Task::values)
                part_of(warp, row).values[Values::column(n) / 32][Values::column(n) % 32] = value;
        });
    }

    /* A warp joins a row's parts, and writes it unless it is spoilt. */
    __device__ __forceinline__ bool write(int row) const {
        const int lane = threadIdx.x % 32;
        wick_row_total<Task> own = {Op::lowest, 0, 1};
        real sums[Task::values / 32] = {};
#pragma unroll
        for (int warp = 0; warp < WICK_DECODING_WARPS; warp++)
            own.peak = fmax(part_of(warp, row).peak, own.peak);
#pragma unroll
        for (int warp = 0; warp < WICK_DECODING_WARPS; warp++) {
            const part &from = part_of(warp, row);
            const real weight = Task::weigh(from.peak, own.peak);
            own.total = wick_multiply_add(weight, from.total, own.total);
#pragma unroll
            for (int j = 0; j < Task::values / 32; j++)
                sums[j] = wick_multiply_add(weight, from.values[j][lane], sums[j]);
        }
        bool is_finite = wick_is_finite(own.total) && wick_is_finite(own.peak);
#pragma unroll
        for (const real sum : sums)
            is_finite &= wick_is_finite(sum);
        if (__any_sync(~0u, !is_finite))
            return false;
        const wick_row_writer<Task> to(task, row, own.with_sink(task, row), problem.runs == 1,
                                       lane == 0);
#pragma unroll
        for (int j = 0; j < Task::values / 32; j++)
            to.write(32 * j + lane, sums[j]);
        return true;
    }

    /* Gives a bit for each of the warp's rows that is spoilt even by a careful sweep. */
    __device__ __forceinline__ uint32_t run() {
#pragma unroll 1
        for (bool is_careful = false;; is_careful = true) {
            load_queries();
            sweep(is_careful);
            leave_parts();
            __syncthreads();
            task.refresh();
            uint32_t spoilt = 0;
#pragma unroll 1
            for (int row = threadIdx.x / 32; row < (int)problem.rows; row += WICK_DECODING_WARPS)
                spoilt |= !write(row) << row;
            if (!__syncthreads_or(spoilt) || is_careful)
                return spoilt;
        }
    }
};

template <class Task> WICK_INLINE void wick_attend_by_keys(Task &task) {
    typedef wick_attention_decoder<Task> Decoder;
    const wick_keys own = task.sight_of(Decoder::own_row());
    wick_cache<Task> cache(task, task.template own_run<Decoder::step>(own.of_warp()));
    Decoder decoder = {task, cache, {task, Decoder::own_row(), own.within(cache.run)}};
#pragma unroll 1
    for (uint32_t rows = decoder.run(); rows; rows &= rows - 1) {
        const int row = __popc(~rows & (rows - 1));
        const wick_keys sight = decoder.hook.sight.of_lane(row * Decoder::row_lanes);
        wick_attention_mender<Task>{task, cache, row, sight}.run();
    }
    cache.report();
}
