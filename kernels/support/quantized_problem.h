/* Quantized calls as their planners describe them. CUDA kernels take these too, so this includes
 * nothing. Every stride is in bytes. */

enum {
    WICK_ROW_FROM, /* what rows are of: the quantized tensor, or x in a product */
    WICK_ROW_INDEX,
    WICK_ROW_TO,
    WICK_ROW_AXES = 7,

    WICK_QUANTIZED_THREADS = 128,
    WICK_ROUNDING_THREADS = 512, /* the most that share a row of x */
    WICK_DECODED_SPAN = 1024,    /* elements that a warp decodes */
    WICK_DOTS_COLUMNS = 2,       /* a warp's share of a product of one row, and of more */
    WICK_TILES_COLUMNS = 4,
    WICK_TILES_ROWS = 8
};

/* Rounding to 8 bits adds noise of 1/440 of a block's largest size to each element. So a row is
 * even enough to be rounded if many of its elements are near its peak: the root mean square of its
 * blocks' largest sizes, where those are not 0. Until it is, its largest elements are peeled off as
 * outliers.
 *
 * A sixth must be loud, which keeps the noise under 1.5% of normally distributed elements whatever
 * a few outliers are. Five eighths must be clear, so that many outliers drown nothing either. */
#define WICK_LOUD_SHARE (1 / 4.5f) /* of the peak */
#define WICK_CLEAR_SHARE (1 / 32.0f)
#define WICK_PEELED_SHARE 0.7f /* of the largest size */
/* Nor is anything peeled from a row that rounding leaves as it is, unless a block is below this. */
#define WICK_EXACT_SHARE (1 / 256.0f)
/* A row with such a peak is not rounded at all, as its scales or sums might leave f32's range. */
#define WICK_IS_EXTREME(peak) ((peak) < 0x1p-80f || (peak) > 0x1p80f)
#define WICK_LOUD_COUNT(nonzero) (((nonzero) + 5) / 6)
#define WICK_CLEAR_COUNT(nonzero) ((5 * (nonzero) + 7) / 8)

/* The output's axes, apart from its last. */
struct wick_row_axes {
    int64_t count, rank, shape[WICK_ROW_AXES], strides[3][WICK_ROW_AXES];
};

struct wick_decoding {
    struct wick_row_axes rows;
    int64_t blocks, step; /* in a row; between the output's elements */

    /* An index picks one of `choices` places along an axis. */
    int64_t index_bytes; /* 0 if there is none */
    int64_t is_index_signed, axis, choices, choice_stride;
};

/* A run of f32, f16 or bf16 elements. */
struct wick_float_run {
    int64_t step;
    int32_t is_f16, is_bf16;
};

struct wick_quantized_problem {
    struct wick_row_axes rows;
    int64_t columns, blocks, weight_pitch;
    int64_t is_unrounded; /* every element of x is an outlier */
    struct wick_float_run x, bias, out;
};
