/* What the CUDA kernels of quantized products are told beside the product itself. */

enum {
    WICK_QUANTIZED_THREADS = 128,
    WICK_ROUNDING_THREADS = 512, /* the most that share a row of x */
    WICK_DOTS_COLUMNS = 2,       /* a warp's share of a product of one row, and of more */
    WICK_TILES_COLUMNS = 4,
    WICK_TILES_ROWS = 8
};

/* The scale of 32 codes, and the sum of each half of them. */
struct __attribute__((aligned(8))) wick_unit_sums {
    float scale;
    int16_t sums[2];
};

/* x, as the first kernel leaves it for the second. */
struct wick_rounded {
    int8_t *codes;
    struct wick_unit_sums *sums;
    uint32_t *outliers;    /* a bit for each element */
    uint8_t *has_outliers; /* for each row */
};

/* An operand of f32, f16 or bf16. */
struct wick_floats {
    char *data;
    bool is_f16, is_bf16;
};

struct wick_quantized_launch {
    struct wick_rounded rounded;
    struct wick_floats operands[WICK_ROLES];
    int64_t rows, blocks;
    bool is_unrounded; /* every element of x is an outlier */
};
