/* The CUDA skeleton for maps whose operands are not all nearest along one axis. It is part of
 * map.h.
 *
 * A block takes a tile of squares. It reads each input along that input's own axis, into shared
 * memory, and then runs the op along the outputs'. Each word of a square has a plane to itself, so
 * that whatever the dtype, a warp only ever moves a word of each of 32 squares. The planner lays
 * out their cells so that those are in different banks, along either axis. */

template <int operands> struct wick_transpose_layout { WICK_TRANSPOSE_PROBLEM(operands); };

/* The planes of the first few inputs. */
template <class Op> WICK_INLINE constexpr int wick_planes(int side, int inputs = Op::inputs) {
    int planes = 0;
    for (int i = 0; i < inputs; i++)
        planes += WICK_SQUARE_WORDS(side, wick_operand_size<Op>(i));
    return planes;
}

template <class Op, int side> struct wick_transposition {
    static constexpr int planes = wick_planes<Op>(side), steps = WICK_SQUARE_STEPS(planes);
    typedef uint32_t plane[WICK_SQUARE_THREADS(planes) * steps / 32 * 33];

    const wick_transpose_layout<Op::operands> &layout;
    plane *shared;
    char *corner[Op::operands];
    uint32_t left[2]; /* the squares of the tile that exist */

    /* One thread's squares. */
    struct walk {
        int32_t place[2], step[2];
        uint32_t cell, step_cells, room;

        __device__ __forceinline__ bool reaches(uint32_t index) const {
            return index * (step[0] + step[1]) < room;
        }
    };

    __device__ __forceinline__ void find_tile(const wick_array<char *, Op::operands> &data) {
        uint32_t rest = blockIdx.x;
#pragma unroll
        for (int i = 0; i < Op::operands; i++)
            corner[i] = data.at[i];
#pragma unroll
        for (int axis = 0; axis < 2; axis++) {
            const uint32_t first = wick_divide(rest, layout.axes[axis]) * layout.tile[axis].side;
            left[axis] = min(layout.tile[axis].extent - first, layout.tile[axis].side);
#pragma unroll
            for (int i = 0; i < Op::operands; i++)
                corner[i] += (int64_t)(int32_t)(first * side) * layout.stride[i].tile[axis];
        }
#pragma unroll 1
        for (int axis = 2; axis < (int)layout.rank; axis++) {
            const uint32_t place = wick_divide(rest, layout.axes[axis]);
#pragma unroll
            for (int i = 0; i < Op::operands; i++)
                corner[i] += place * layout.stride[i].outer[axis - 2];
        }
    }

    /* Neighbouring threads go along axis 1 if it `is_turned`, and otherwise along axis 0. */
    __device__ __forceinline__ walk start(bool is_turned) const {
        const wick_tile_axis &a = layout.tile[0], &b = layout.tile[1], &own = is_turned ? b : a;
        const uint32_t outer = __umulhi(threadIdx.x, own.inverse);
        const uint32_t inner = threadIdx.x - outer * own.run;
        const uint32_t i = is_turned ? outer : inner, j = is_turned ? inner : outer;
        const int32_t down = own.step * own.step_axis;
        return {{(int32_t)i, (int32_t)j},
                {(int32_t)own.step - down, down},
                i * a.pitch + (i >> a.skew) + j * b.pitch + (j >> b.skew),
                own.step_cells,
                i >= left[0] || j >= left[1] ? 0
                : own.step_axis              ? left[1] - j
                                             : left[0] - i};
    }

    __device__ __forceinline__ int64_t offset(int operand, const int32_t *squares) const {
        return (int64_t)(squares[0] * side) * layout.stride[operand].tile[0] +
               (int64_t)(squares[1] * side) * layout.stride[operand].tile[1];
    }

    /* Of a line of a square. */
    WICK_INLINE int words(int input) {
        return WICK_SQUARE_WORDS(side, wick_operand_size<Op>(input)) / side;
    }

    /* Gives a square's lines the direction of the outputs', and leaves them in its cell. */
    __device__ __forceinline__ void stage(int input, const wick_fetched<side> *lines, plane *planes,
                                          uint32_t cell) const {
        const int size = wick_operand_size<Op>(input);
#pragma unroll
        for (int line = 0; line < side; line++) {
            wick_bits pack = lines[line].pack(size, layout.wide >> input & 1);
            if (side > 1 && layout.turned >> input & 1) {
#pragma unroll
                for (int lane = 0; lane < side; lane++)
                    pack.take(size, lane, lines[lane].whole, line);
            }
#pragma unroll
            for (int i = 0; i < WICK_PACK_BYTES / 4; i++)
                if (i < words(input))
                    planes[line * words(input) + i][cell] = pack.word[i];
        }
    }

    __device__ __forceinline__ void stage() const {
        wick_fetched<side> lines[Op::operands][steps][side];
#pragma unroll
        for (int i = 0; i < Op::inputs; i++) {
            const bool is_turned = layout.turned >> i & 1;
            const walk own = start(is_turned);
            const int64_t pitch = layout.stride[i].tile[!is_turned], apart = offset(i, own.step);
            const char *from = corner[i] + offset(i, own.place);
#pragma unroll
            for (int step = 0; step < steps; step++, from += apart)
#pragma unroll
                for (int line = 0; line < side; line++)
                    if (!WICK_IS_NUMBER(i) && own.reaches(step))
                        lines[i][step][line].fetch(from + line * pitch, wick_operand_size<Op>(i),
                                                   layout.wide >> i & 1);
        }
        plane *planes = shared;
#pragma unroll
        for (int i = 0; i < Op::inputs; planes += side * words(i++)) {
            const walk own = start(layout.turned >> i & 1);
#pragma unroll
            for (int step = 0; step < steps; step++)
                if (!WICK_IS_NUMBER(i) && own.reaches(step))
                    stage(i, lines[i][step], planes, own.cell + step * own.step_cells);
        }
    }

    __device__ __forceinline__ void finish(uint32_t cell, int line, char *const *to,
                                           const wick_word *params) const {
        wick_bits packs[Op::operands] = {};
        const plane *planes = shared;
#pragma unroll
        for (int input = 0; input < Op::inputs; planes += side * words(input++))
#pragma unroll
            for (int i = 0; i < WICK_PACK_BYTES / 4; i++)
                if (WICK_IS_NUMBER(input))
                    packs[input] =
                        wick_bits::of_number(corner[input], wick_operand_size<Op>(input));
                else if (i < words(input))
                    packs[input].word[i] = planes[line * words(input) + i][cell];
        Op::run(wick_place<side>{packs}, params);
#pragma unroll
        for (int i = Op::inputs; i < Op::operands; i++)
            packs[i].write(to[i] + (int64_t)line * layout.stride[i].tile[1],
                           wick_operand_size<Op>(i) * side);
    }

    __device__ __forceinline__ void finish(const wick_word *params) const {
        walk own = start(false);
        char *to[Op::operands];
#pragma unroll
        for (int i = Op::inputs; i < Op::operands; i++)
            to[i] = corner[i] + offset(i, own.place);
#pragma unroll 1
        for (int step = 0; own.reaches(step); step++, own.cell += own.step_cells) {
#pragma unroll 1
            for (int line = 0; line < side; line++)
                finish(own.cell, line, to, params);
#pragma unroll
            for (int i = Op::inputs; i < Op::operands; i++)
                to[i] += offset(i, own.step);
        }
    }

    WICK_INLINE void run(const wick_array<char *, Op::operands> &data, const wick_word *params,
                         const wick_transpose_layout<Op::operands> &layout) {
        __shared__ plane shared[planes > 0 ? planes : 1];
        wick_transposition tile = {layout, shared};
        tile.find_tile(data);
        tile.stage();
        __syncthreads();
        tile.finish(params);
    }
};

/* The planner gives no squares to an op whose tile would not fit. */
template <class Op>
constexpr int
    wick_square_side = wick_planes<Op>(WICK_SQUARE_SIDE(Op::widest)) <= WICK_MOST_SQUARE_WORDS
                           ? WICK_SQUARE_SIDE(Op::widest)
                           : 1;

#define WICK_TRANSPOSE_KERNEL(Op, variant, side)                                                   \
    extern "C" __global__ void Op##_##variant(                                                     \
        const __grid_constant__ wick_array<char *, Op::operands> data,                             \
        const __grid_constant__ wick_array<wick_word, Op::words> params,                           \
        const __grid_constant__ wick_transpose_layout<Op::operands> layout) {                      \
        wick_transposition<Op, side>::run(data, params.at, layout);                                \
    }

#define WICK_squares(Op) WICK_TRANSPOSE_KERNEL(Op, squares, wick_square_side<Op>)
#define WICK_singles(Op) WICK_TRANSPOSE_KERNEL(Op, singles, 1)
