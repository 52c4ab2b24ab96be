/* indexed_linear, against a plain product for each token and slot. */
#include "dense.h"

static wick_tensor picked(wick_tensor x, int axis, int64_t index) {
    check_ok(wick_narrow(&x, axis, index, 1, &x));
    return x;
}

TEST(each_slot_takes_its_own_expert) {
    FOR_CASES(60) {
        const wick_dtype t = random_dtype("indexed_linear", FLOATS);
        const int64_t tokens = PICK(1, 2, 7, 40), slots = between(1, 3), experts = PICK(1, 3, 9);
        const int64_t depth = PICK(1, 17, 64), columns = PICK(1, 24, 70);
        const bool shares = between(0, 1), has_bias = between(0, 1);
        const wick_tensor x = random_matrix(t, SHAPE(tokens, shares ? 1 : slots, depth));
        const wick_tensor weight = random_matrix(t, SHAPE(experts, columns, depth));
        const wick_tensor bias =
            has_bias ? random_input(t, SHAPE(experts, columns)) : (wick_tensor){0};
        const wick_tensor index = strided_tensor(WICK_I32, SHAPE(tokens, slots));
        const wick_tensor out = random_output(t, SHAPE(tokens, slots, columns));
        fill_uniform(index, 0, (long double)(experts - 1));
        RUN_EVERY_WAY("indexed_linear", .inputs = {x, weight, index, bias}, .outputs = {out},
                      .packs = between(0, 1));
        for (int64_t i = 0; i < tokens * slots; i++) {
            const int64_t token = i / slots, slot = i % slots, expert = (int64_t)value_at(index, i);
            check_product(picked(picked(out, 0, token), 1, slot),
                          multiply(picked(picked(x, 0, token), 1, shares ? 0 : slot),
                                   transposed(picked(weight, 0, expert)),
                                   has_bias ? picked(bias, 0, expert) : bias));
        }
    }
}

TEST(an_expert_that_does_not_exist_is_refused) {
    const wick_dtype t = random_dtype("indexed_linear", FLOATS);
    REFUSED(WICK_ERROR_DATA, "index*3", "indexed_linear",
            .inputs = {random_input(t, SHAPE(2, 8)), random_input(t, SHAPE(3, 5, 8)),
                       TENSOR(WICK_I32, SHAPE(2, 1), 0, 3)},
            .outputs = {dense_tensor(t, SHAPE(2, 1, 5))});
}
