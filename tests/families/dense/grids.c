/* Products with more tiles than the 256 blocks that the emulated GPU is given, so that they loop.
 */
#include "dense.h"

static void check_matmul(shape left, shape right, shape result) {
    const wick_tensor a = random_input(WICK_F32, left), out = dense_tensor(WICK_F32, result);
    const wick_tensor b = transposed(dense_tensor(WICK_F32, right));
    fill_uniform(b, -1, 1);
    RUN("matmul", .inputs = {a, b}, .outputs = {out});
    check_product(out, multiply(a, b, (wick_tensor){0}));
}

TEST(tiles_may_outnumber_the_blocks) {
    need_effort(10);
    check_matmul(SHAPE(260, 2, 3), SHAPE(260, 2, 3), SHAPE(260, 2, 2));
    check_matmul(SHAPE(1, 64), SHAPE(1030, 64), SHAPE(1, 1030));
}
