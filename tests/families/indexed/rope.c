/* rope, against plain loops. */
#include "families/indexed/indices.h"

/* The element of a tensor that is broadcast to a position. */
static long double broadcast_at(wick_tensor x, int rank, const int64_t *position) {
    int64_t own[WICK_MAX_RANK];
    for (int axis = 0; axis < x.rank; axis++)
        own[axis] = x.shape[axis] == 1 ? 0 : position[rank - x.rank + axis];
    return value_at(x, index_of(x, own));
}

static void check_rope(wick_tensor x, wick_tensor cos, wick_tensor sin, bool is_interleaved,
                       wick_tensor out) {
    const int64_t size = x.shape[x.rank - 1], half = size / 2;
    for (int64_t pair = 0, at[WICK_MAX_RANK]; pair < count_of(x) / 2; pair++) {
        const int64_t row = pair / half * size,
                      first = row + pair % half * (is_interleaved ? 2 : 1);
        const int64_t second = first + (is_interleaved ? 1 : half);
        position_of(x, row + pair % half, at);
        const long double a = value_at(x, first), c = broadcast_at(cos, x.rank, at);
        const long double b = value_at(x, second), s = broadcast_at(sin, x.rank, at);
        check_close(out, first, a * c - b * s, roundoff(x.dtype) * (fabsl(a * c) + fabsl(b * s)));
        check_close(out, second, b * c + a * s, roundoff(x.dtype) * (fabsl(b * c) + fabsl(a * s)));
    }
}

static void try_rope(wick_dtype dtype, shape halves, bool is_in_place) {
    shape sizes = halves;
    sizes.sizes[sizes.rank - 1] *= 2;
    const shape angles = between(0, 1) ? halves : random_part(dice, &halves);
    const wick_tensor cos = any_input(dtype, angles), sin = any_input(dtype, angles);
    const wick_tensor out = any_output(dtype, sizes);
    fill_uniform(out, -1, 1);
    const wick_tensor x = is_in_place ? out : any_input(dtype, sizes), before = copy_of(x);
    const bool is_interleaved = between(0, 1);
    RUN_EVERY_WAY("rope", .inputs = {x, cos, sin}, .outputs = {out},
                  .params = {{"interleaved", wick_int(is_interleaved)}});
    check_rope(before, cos, sin, is_interleaved, out);
}

TEST(rope_turns_pairs_in_any_layout) {
    FOR_CASES(300) {
        shape halves = random_shape(dice, 60);
        halves.rank += halves.rank < WICK_MAX_RANK;
        halves.sizes[halves.rank - 1] = PICK(0, 1, 3, 8, 16, 20, 32, 33, 64);
        try_rope(random_dtype("rope", FLOATS), halves, between(0, 2) == 0);
    }
}

TEST(rope_takes_long_rows_and_many_rows) {
    need_effort(10);
    for (int is_in_place = 0; is_in_place < 2; is_in_place++) {
        try_rope(WICK_F32, SHAPE(3, 4500), is_in_place);
        try_rope(WICK_F32, SHAPE(5, 700), is_in_place);
        try_rope(WICK_F32, SHAPE(9, 70, 64), is_in_place);
    }
}

TEST(rope_refuses_bad_shapes) {
    const wick_tensor x = random_input(WICK_F32, SHAPE(3, 8)), out = copy_of(x);
    const wick_tensor odd = copy_of(random_input(WICK_F32, SHAPE(3, 7)));
    const wick_tensor fitting = random_input(WICK_F32, SHAPE(3, 4));
    REFUSED(WICK_ERROR_SHAPE, "x has shape [3, 7], but its last axis must be even", "rope",
            .inputs = {odd, fitting, fitting}, .outputs = {odd});
    REFUSED(WICK_ERROR_SHAPE, "sin has shape [3, 8], but its last axis must be 4", "rope",
            .inputs = {x, fitting, x}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "cos has shape [2, 4]*[2] must broadcast to [3]", "rope",
            .inputs = {x, random_input(WICK_F32, SHAPE(2, 4)), fitting}, .outputs = {out});
}
