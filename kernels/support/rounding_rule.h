/* How a quantized product rounds its activations, on every device. */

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
/* A block's peak is taken to this, which is short enough that no rounding mode reaches 128. */
#define WICK_ROUNDED_PEAK 126.9999f
#define WICK_LEAST_PEAK 0x1p-119f /* so that the multiplier is finite */
#define WICK_LOUD_COUNT(nonzero) (((nonzero) + 5) / 6)
#define WICK_CLEAR_COUNT(nonzero) ((5 * (nonzero) + 7) / 8)
