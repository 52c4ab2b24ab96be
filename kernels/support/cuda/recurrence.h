/* The CUDA skeleton of recurrences. A block has 32 lanes, and a warp for each part of their rows.
 * So a warp reads adjacent lanes, or one element for all of them, and folds meet in shared memory.
 */
#include "recurrence_problem.h"

/* The planner may say how many parts a row has, the elements in each, and which operands' rows are
 * adjacent elements. */
#ifndef WICK_KNOWN_ROWS
#define WICK_KNOWN_ROWS 0, 0, 0
#endif

template <int known_parts, int known_in_part, uint32_t known_dense> struct wick_known_rows {
    static constexpr int parts = known_parts, in_part = known_in_part;
    static constexpr uint32_t dense = known_dense;
};

using wick_row_cut = wick_known_rows<WICK_KNOWN_ROWS>;

enum {
    WICK_HELD_IN_PART = wick_row_cut::parts ? wick_row_cut::in_part : WICK_MOST_IN_PART,
    WICK_BLOCK_PARTS = wick_row_cut::parts ? wick_row_cut::parts : WICK_MOST_ROW_PARTS
};

/* A lane that holds its part in registers must know each element's place when it is compiled. */
#define WICK_ALONG_ROW(i, lane)                                                                    \
    _Pragma("unroll (Lane::unrolled)") for (typename Lane::index i = 0; i < lane.most();           \
                                            i++) if (wick_row_cut::parts || i < lane.count)

template <class T> struct wick_held_row {
    T at[WICK_HELD_IN_PART];

    __device__ __forceinline__ explicit wick_held_row(T *) {}
    __device__ __forceinline__ T &operator[](int i) {
        return at[i];
    }
};

/* A thread's part of one of its block's copies of the state, in the workspace. */
template <class T> struct wick_stored_row {
    T *at;

    __device__ __forceinline__ explicit wick_stored_row(T *first) : at(first) {}
    __device__ __forceinline__ T &operator[](int64_t i) const {
        return at[i * WICK_GPU_LANES];
    }
};

template <class Op, bool is_held> struct wick_row_types {
    using row = wick_held_row<typename Op::element>;
    using index = int;
};

template <class Op> struct wick_row_types<Op, false> {
    using row = wick_stored_row<typename Op::element>;
    using index = int64_t;
};

/* The sizes of a task's share of a gradient, which is row-major. */
template <class Op, int operand> struct wick_share_shape {
    static constexpr bool has_steps = Op::with_steps >> operand & 1,
                          has_row = Op::with_row >> operand & 1,
                          has_lanes = Op::with_lanes >> operand & 1;
    static constexpr int lanes = has_lanes ? WICK_GPU_LANES : 1;
    int64_t steps, size;

    __device__ __forceinline__ explicit wick_share_shape(const wick_recurrence_problem &p)
        : steps(has_steps ? p.sizes[WICK_STEPS] : 1), size(has_row ? p.sizes[WICK_STATE_ROW] : 1) {}

    __device__ __forceinline__ int64_t place(int64_t task, int64_t t, int64_t n, int lane) const {
        return ((task * steps + (has_steps ? t : 0)) * size + (has_row ? n : 0)) * lanes +
               (has_lanes ? lane : 0);
    }
};

__shared__ uint64_t wick_shared_totals[2][WICK_BLOCK_PARTS * WICK_GPU_LANES];

/* One thread's part of one lane of a task. Lanes past the last repeat it, and write nothing. */
template <class Op, bool is_held> struct wick_lane : wick_row_types<Op, is_held> {
    using index = typename wick_row_types<Op, is_held>::index;
    using element = typename Op::element;
    static constexpr int unrolled = is_held ? WICK_HELD_IN_PART : 1;

    const wick_recurrence_call &call;
    const wick_recurrence_problem &problem;
    const int parts = wick_row_cut::parts ? wick_row_cut::parts : blockDim.x / WICK_GPU_LANES;
    const int part = threadIdx.x / WICK_GPU_LANES, number = threadIdx.x % WICK_GPU_LANES;
    int64_t task, start; /* of its part */
    index count;
    bool is_real;
    int turn = 0;
    char *origins[WICK_MAX_OPERANDS];

    __device__ __forceinline__ explicit wick_lane(const wick_recurrence_call &call)
        : call(call), problem(call.problem), start(part * call.in_part) {
        count = (index)min(call.in_part, problem.sizes[WICK_STATE_ROW] - start);
    }

    __device__ __forceinline__ void begin(int64_t own_task) {
        const int64_t lanes = problem.sizes[WICK_STATE_LANES], position = own_task / problem.tiles;
        const int64_t lane = (own_task - position * problem.tiles) * WICK_GPU_LANES + number;
        task = own_task;
        is_real = lane < lanes;
#pragma unroll
        for (int i = 0; i < Op::operands; i++) {
            const int64_t *along = problem.strides[i].along;
            origins[i] = call.data[i] + min(lane, lanes - 1) * along[WICK_STATE_LANES] +
                         start * along[WICK_STATE_ROW];
        }
        int64_t rest = position;
#pragma unroll 1
        for (int axis = 0; rest > 0; rest /= problem.batch[axis++]) {
            const int64_t at = rest % problem.batch[axis];
#pragma unroll
            for (int i = 0; i < Op::operands; i++)
                origins[i] += at * problem.strides[i].batch[axis];
        }
    }

    __device__ __forceinline__ index most() const {
        return is_held ? WICK_HELD_IN_PART : count;
    }

    template <int operand, class T> __device__ __forceinline__ T *find(int64_t t, index i) const {
        const int64_t *along = problem.strides[operand].along;
        const int64_t step = Op::with_steps >> operand & 1 ? t * along[WICK_STEPS] : 0;
        const int64_t pitch =
            wick_row_cut::dense >> operand & 1 ? sizeof(T) : along[WICK_STATE_ROW];
        return (T *)(origins[operand] + step + i * pitch);
    }

    template <int operand, class T> __device__ __forceinline__ T read(int64_t t, index i) const {
        const bool is_left_out = Op::optional >> operand & 1 && !call.data[operand];
        return is_left_out ? T(0) : *find<operand, const T>(t, i);
    }

    /* Every part of a row has what is worked out for its lane, and the first writes that. */
    template <int operand> __device__ __forceinline__ bool is_writer() const {
        return Op::with_row >> operand & 1 || part == 0;
    }

    template <int operand, class T> __device__ __forceinline__ void write(int64_t t, index i, T x) {
        if (is_real && is_writer<operand>())
            *find<operand, T>(t, i) = x;
    }

    /* Gives the task's share of a gradient what a step adds. The last step is the first to come. */
    template <int operand, class T>
    __device__ __forceinline__ void credit(int64_t t, index i, T x) {
        const wick_share_shape<Op, operand> shape(problem);
        if (!is_writer<operand>())
            return;
        if constexpr (!shape.has_lanes) {
            x = is_real ? x : T(0);
#pragma unroll
            for (int distance = WICK_GPU_LANES / 2; distance > 0; distance /= 2)
                x += __shfl_xor_sync(~0u, x, distance);
        }
        T *share = (T *)call.partial[operand] + shape.place(task, t, start + i, number);
        if (shape.has_lanes || number == 0)
            *share = shape.has_steps || t + 1 >= problem.sizes[WICK_STEPS] ? x : *share + x;
    }

    /* Gives the totals of all of the row's parts. With two buffers, a fold needs one barrier. */
    template <class T> __device__ __forceinline__ const T *share(T total) {
        T *totals = (T *)wick_shared_totals[turn ^= 1];
        totals[threadIdx.x] = total;
        __syncthreads();
        return totals + number;
    }

    __device__ __forceinline__ element *copy(int64_t which) const {
        const int64_t in_block = (blockIdx.x * call.row_copies + which) * parts * call.in_part;
        return (element *)call.rows + (in_block + start) * WICK_GPU_LANES + number;
    }

    __device__ __forceinline__ element *last_copy() const {
        return copy(call.row_copies - 1);
    }
};

template <int bytes> struct wick_bits_of { using type = uint32_t; };
template <> struct wick_bits_of<8> { using type = uint64_t; };

/* A step's inputs in registers, from one operand on. */
template <class Op, int operand = 0, bool is_input = (operand < Op::inputs)>
struct wick_step_inputs {
    static constexpr int bytes = Op::sizes >> 4 * operand & 15;
    static constexpr int count = Op::with_row >> operand & 1 ? WICK_HELD_IN_PART : 1;
    static constexpr bool is_read = operand != Op::first, varies = Op::with_steps >> operand & 1;
    using rest_type = wick_step_inputs<Op, operand + 1>;
    /* Those that it takes, with the next step's. */
    static constexpr int registers =
        is_read * count * (1 + varies) * (bytes == 8 ? 2 : 1) + rest_type::registers;

    typename wick_bits_of<bytes>::type at[count];
    rest_type rest;

    template <bool is_first, class Lane>
    __device__ __forceinline__ void fetch(const Lane &lane, int64_t t) {
#pragma unroll
        for (int i = 0; is_read && (is_first || varies) && i < count; i++)
            at[i] = bytes == 1 ? lane.template read<operand, uint8_t>(t, i)
                    : bytes == 2
                        ? lane.template read<operand, uint16_t>(t, i)
                        : lane.template read<operand, typename wick_bits_of<bytes>::type>(t, i);
        rest.template fetch<is_first>(lane, t);
    }

    template <int wanted, class T> __device__ __forceinline__ T get(int i) const {
        if constexpr (wanted != operand)
            return rest.template get<wanted, T>(i);
        else if constexpr (T(0.5) == 0)
            return (T)at[i];
        else if constexpr (bytes == 4)
            return __uint_as_float(at[i]);
        else
            return __longlong_as_double(at[i]);
    }
};

template <class Op, int operand> struct wick_step_inputs<Op, operand, false> {
    static constexpr int registers = 0;
    template <bool is_first, class Lane>
    __device__ __forceinline__ void fetch(const Lane &, int64_t) {}
};

/* A lane that loads each step's inputs while it works on the step before. Nothing else could hide
 * that wait, as there may be few lanes, and each step needs the last. */
template <class Op> struct wick_early_lane : wick_lane<Op, true> {
    static constexpr bool fits = wick_row_cut::parts > 0 &&
                                 wick_step_inputs<Op>::registers <=
                                     (wick_row_cut::parts > 8 ? 64 : 128);
    wick_step_inputs<Op> now;

    using wick_lane<Op, true>::wick_lane;

    template <int operand, class T> __device__ __forceinline__ T read(int64_t, int i) const {
        return now.template get<operand, T>(i);
    }
};

template <class Op, class Lane, class Row>
WICK_INLINE void wick_take_steps(Lane &lane, Row &state, int64_t steps) {
#pragma unroll 1
    for (int64_t t = 0; t < steps; t++)
        Op::forward(lane, t, state);
}

template <class Op, class Row>
WICK_INLINE void wick_take_steps(wick_early_lane<Op> &lane, Row &state, int64_t steps) {
    const wick_lane<Op, true> &plain = lane;
    wick_step_inputs<Op> next;
    next.template fetch<true>(plain, 0);
#pragma unroll 1
    for (int64_t t = 0; t < steps; t++) {
        lane.now = next;
        if (t + 1 < steps)
            next.template fetch<false>(plain, t + 1);
        Op::forward(lane, t, state);
    }
}

#define WICK_FOR_TASKS(task, p)                                                                    \
    _Pragma("unroll 1") for (int64_t task = blockIdx.x; task < p.batch_count * p.tiles;            \
                             task += gridDim.x)

template <class Op, class Lane, class Own = Lane>
WICK_INLINE void wick_run_steps(const wick_recurrence_call &call) {
    Own own(call);
    Lane &lane = own;
    WICK_FOR_TASKS(task, call.problem) {
        lane.begin(task);
        typename Lane::row state(lane.last_copy());
        WICK_ALONG_ROW(i, lane)
        state[i] = lane.template read<Op::first, typename Op::element>(0, i);
        wick_take_steps<Op>(own, state, call.problem.sizes[WICK_STEPS]);
        WICK_ALONG_ROW(i, lane) lane.template write<Op::carried>(0, i, state[i]);
    }
}

template <class Op, class Lane>
WICK_INLINE void wick_run_forward(const wick_recurrence_call &call) {
    if constexpr (wick_early_lane<Op>::fits)
        wick_run_steps<Op, Lane, wick_early_lane<Op>>(call);
    else
        wick_run_steps<Op, Lane>(call);
}

/* Goes on from a copy of the state, and leaves it in the next copy after every `stride` steps. */
template <class Op, class Lane>
WICK_INLINE void wick_replay(Lane &lane, int64_t copy, int64_t first, int64_t end, int64_t stride) {
#pragma unroll 1
    for (int64_t t = first; t + stride < end; copy++) {
        const wick_stored_row<typename Op::element> from(lane.copy(copy)), to(lane.copy(copy + 1));
        typename Lane::row state(to.at);
        WICK_ALONG_ROW(i, lane) state[i] = from[i];
#pragma unroll 1
        for (const int64_t stop = t + stride; t < stop; t++)
            Op::forward(lane, t, state);
        WICK_ALONG_ROW(i, lane) to[i] = state[i];
    }
}

/* The copies hold the state before each chunk. Those within a chunk then follow its own, in place
 * of those of the later chunks. */
template <class Op, class Lane> WICK_INLINE void wick_run_back(const wick_recurrence_call &call) {
    using element = typename Op::element;
    const int64_t steps = call.problem.sizes[WICK_STEPS], chunk = call.problem.chunk;
    Lane lane(call);
    WICK_FOR_TASKS(task, call.problem) {
        lane.begin(task);
        const wick_stored_row<element> first(lane.copy(0));
        WICK_ALONG_ROW(i, lane) first[i] = lane.template read<Op::first, element>(0, i);
        wick_replay<Op>(lane, 0, 0, steps, chunk);
        typename Lane::row adjoint(lane.last_copy());
        WICK_ALONG_ROW(i, lane) adjoint[i] = lane.template read<Op::gradients - 1, element>(0, i);
#pragma unroll 1
        for (int64_t copy = (steps + chunk - 1) / chunk; copy-- > 0;) {
            const int64_t start = copy * chunk, end = min(start + chunk, steps);
            wick_replay<Op>(lane, copy, start, end, 1);
#pragma unroll 1
            for (int64_t t = end; t-- > start;)
                Op::backward(lane, t, wick_stored_row<element>(lane.copy(copy + t - start)),
                             adjoint);
        }
        WICK_ALONG_ROW(i, lane) lane.template credit<Op::carried>(steps, i, adjoint[i]);
    }
}

/* A thread for each element of a gradient adds up the tasks' shares of it, in their order. */
template <class Op> struct wick_sums {
    const wick_recurrence_call &call;
    int64_t number, end, own, at[WICK_RECURRENCE_AXES];

    __device__ __forceinline__ void begin(int operand) {
        number = (int64_t)blockIdx.x * WICK_GATHERING_THREADS + threadIdx.x;
        end = call.counts[operand];
    }

    __device__ __forceinline__ bool has_more() const {
        return number < end;
    }

    __device__ __forceinline__ void go_on() {
        number += (int64_t)gridDim.x * WICK_GATHERING_THREADS;
    }

    __device__ __forceinline__ void take_axis(int axis, bool has_it) {
        at[axis] = has_it ? own % call.problem.sizes[axis] : 0;
        own /= has_it ? call.problem.sizes[axis] : 1;
    }

    template <int operand, class T> __device__ __forceinline__ T total() {
        const wick_recurrence_problem &p = call.problem;
        const wick_share_shape<Op, operand> shape(p);
        own = number;
        take_axis(WICK_STATE_LANES, shape.has_lanes);
        take_axis(WICK_STATE_ROW, shape.has_row);
        take_axis(WICK_STEPS, shape.has_steps);
        const int64_t tile = at[WICK_STATE_LANES] / WICK_GPU_LANES;
        const bool has_shares = operand == Op::carried || p.sizes[WICK_STEPS] > 0;
        const int64_t sharers = has_shares ? wick_count_sharers(&p, operand) : 0;
        T sum = 0;
#pragma unroll 1
        for (int64_t sharer = 0; sharer < sharers; sharer++) {
            const int64_t first = wick_sharer(&p, operand, own, sharer) * p.tiles;
#pragma unroll 1
            for (int64_t each = tile; each < (shape.has_lanes ? tile + 1 : p.tiles); each++)
                sum += ((const T *)call.partial[operand])[shape.place(
                    first + each, at[WICK_STEPS], at[WICK_STATE_ROW],
                    at[WICK_STATE_LANES] % WICK_GPU_LANES)];
        }
        return sum;
    }

    template <int operand, class T> __device__ __forceinline__ void store(T x) const {
        const wick_recurrence_problem &p = call.problem;
        int64_t offset = wick_batch_offset(&p, operand, wick_sharer(&p, operand, own, 0));
#pragma unroll
        for (int axis = 0; axis < WICK_RECURRENCE_AXES; axis++)
            offset += at[axis] * p.strides[operand].along[axis];
        *(T *)(call.data[operand] + offset) = x;
    }
};

#define WICK_RECURRENCE_KERNEL(name, threads, ...)                                                 \
    extern "C" __global__ void __launch_bounds__(threads, 1)                                       \
        name(const __grid_constant__ wick_recurrence_call call) {                                  \
        __VA_ARGS__;                                                                               \
    }

#define WICK_LANES_KERNEL(Op, variant, skeleton, is_held)                                          \
    WICK_RECURRENCE_KERNEL(Op##_##variant, WICK_BLOCK_PARTS *WICK_GPU_LANES,                       \
                           skeleton<Op, wick_lane<Op, is_held>>(call))

#define WICK_steps_held(Op) WICK_LANES_KERNEL(Op, steps_held, wick_run_forward, true)
#define WICK_steps_stored(Op) WICK_LANES_KERNEL(Op, steps_stored, wick_run_forward, false)
#define WICK_back_held(Op) WICK_LANES_KERNEL(Op, back_held, wick_run_back, true)
#define WICK_back_stored(Op) WICK_LANES_KERNEL(Op, back_stored, wick_run_back, false)
#define WICK_gather(Op)                                                                            \
    WICK_RECURRENCE_KERNEL(Op##_gather, WICK_GATHERING_THREADS, Op::gather(wick_sums<Op>{call}))
