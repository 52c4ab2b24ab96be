/* A sum of products as kernels/engines/product/cuda.c describes it to the CUDA kernel: a batch of
 * matrix products, whose batch, row, column and term numbers each run through some loops. */

enum {
    WICK_PRODUCT_LEFT,
    WICK_PRODUCT_RIGHT,
    WICK_PRODUCT_OUT,
    WICK_PRODUCT_BIAS,
    WICK_PRODUCT_EXTRAS, /* the epilogue's further inputs */
    WICK_PRODUCT_OPERANDS = WICK_PRODUCT_EXTRAS + 14,
    WICK_PRODUCT_WINDOWS = 6,
    WICK_PRODUCT_LOOPS = 8 + 2 * WICK_PRODUCT_WINDOWS + 2,

    WICK_PRODUCT_THREADS = 128,
    WICK_PRODUCT_SIDE = 64,    /* of a block's tile */
    WICK_PRODUCT_DOTS_SIDE = 4 /* the same, where each warp takes a column by itself */
};

/* How an operand's elements are converted to and from sums. Integers narrow alike, by size. */
enum wick_element_encoding {
    WICK_ENCODED_PLAIN,
    WICK_ENCODED_SIGNED,
    WICK_ENCODED_F16,
    WICK_ENCODED_BF16
};

struct wick_product_element {
    uint8_t encoding, size;
};

struct wick_product_loop {
    int64_t extent, strides[WICK_PRODUCT_OPERANDS]; /* in bytes */
};

/* Loops from the fastest, and how many numbers they make. */
struct wick_product_range {
    int32_t first, end;
    int64_t count;
};

/* An axis of the left factor that may be indexed out of range, which gives 0. It is indexed by
 * (offset + step times the counter of `row_loop` + dilation times that of `term_loop`) / divisor.
 */
struct wick_product_window {
    int32_t row_loop, term_loop;
    int64_t offset, step, dilation, divisor, size, stride;
};

struct wick_product_problem {
    struct wick_product_range batch, rows, columns, terms;
    struct wick_product_loop loops[WICK_PRODUCT_LOOPS];
    struct wick_product_window windows[WICK_PRODUCT_WINDOWS];
    struct wick_product_element elements[WICK_PRODUCT_OPERANDS];
    struct wick_product_element given; /* as the epilogue takes a sum */
    uint8_t window_count, uses_dots;
    uint8_t left_along_terms, right_along_terms, out_along_columns; /* which way is closer */
};
