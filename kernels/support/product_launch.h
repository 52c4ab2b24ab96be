/* What the CUDA kernel of products is told beside the product itself. */

enum {
    WICK_PRODUCT_EXTRAS = 14, /* the epilogue's further inputs, which come after the roles */
    WICK_PRODUCT_OPERANDS = WICK_ROLES + WICK_PRODUCT_EXTRAS,
    WICK_PRODUCT_AXES = 8,

    WICK_PRODUCT_THREADS = 128,
    WICK_PRODUCT_SIDE = 64,    /* of a block's tile */
    WICK_PRODUCT_DOTS_SIDE = 4 /* the same, where each warp takes a column by itself */
};

/* How an operand's elements are converted to and from sums. */
enum wick_element_encoding {
    WICK_ENCODED_PLAIN,
    WICK_ENCODED_SIGNED,
    WICK_ENCODED_F32,
    WICK_ENCODED_F16,
    WICK_ENCODED_BF16
};

struct wick_product_element {
    uint8_t encoding, size;
};

struct wick_product_launch {
    int64_t batches, rows, terms;
    int64_t extra_strides[WICK_PRODUCT_EXTRAS][WICK_PRODUCT_AXES]; /* bytes along out's axes */
    struct wick_product_element elements[WICK_PRODUCT_OPERANDS];
    struct wick_product_element given; /* as the epilogue takes a sum */
    uint8_t padded;                    /* a bit for each window whose indices must be checked */
    uint8_t uses_dots;
    uint8_t has_channels_last;                               /* among the terms, so fastest */
    uint8_t x_along_terms, w_along_terms, out_along_columns; /* which way is closer */
};
