/* The kernels that find which tiles Winograd's method may take: see wick_screening in window.h.
 * They follow words.h. */

/* A tile passes if its load is at most WICK_SCREEN_RATIO times the least of its windows' sums. The
 * ratio is 1/9 for even data, and under 6 throughout trained ResNets. Inputs and weights are each
 * taken times more than the transforms can make them grow, so whatever could overflow there does so
 * here. */
#define WICK_SCREEN_RATIO 8.0f
#define WICK_SCREEN_GROWTH 0x1p8f

/* Four rows at a time, of which the last four may overlap those before. */
WICK_INLINE void wick_find_peaks(float *peaks, const float *rows, ptrdiff_t count, int width) {
    for (ptrdiff_t next = 0; next < count; next += 4) {
        const ptrdiff_t first = next < count - 4 ? next : count - 4;
        wick_lanes sizes[4];
        WICK_UNROLLED
        for (int i = 0; i < 4 * width; i += WICK_LANES) {
            const wick_lanes own = wick_get_sizes(rows + first * width + i);
            sizes[i / width] = i % width ? wick_greater_lanes(sizes[i / width], own) : own;
        }
        const wick_lanes greatest = wick_greatest_lanes(sizes[0], sizes[1], sizes[2], sizes[3]);
        wick_store(peaks + first, (wick_plain)((wick_reals)greatest * WICK_SCREEN_GROWTH), 16);
    }
}

/* A column of a tile. Each lane has the sums over some of the channels. */
typedef struct wick_screened_column {
    wick_reals load, sums[4]; /* the second of three pixels each, for each line of outputs */
} wick_screened_column;

/* Adds a vector of channels, from `c` on, to a column's load and to each of its pixels' sums. */
WICK_INLINE void wick_screen_channels(const wick_screening *s, const char *x, ptrdiff_t c,
                                      wick_reals *load, wick_reals *pixels, int side) {
    const wick_reals least = wick_get_reals(s->least + c);
    wick_lanes greatest = {0};
    WICK_UNROLLED
    for (int row = 0; row < side + 2; row++) {
        const wick_lanes size = wick_get_sizes((const float *)(x + row * s->x.pitch) + c);
        greatest = row ? wick_greater_lanes(greatest, size) : size;
        pixels[row] = wick_add_product(pixels[row], least, (wick_reals)size);
    }
    *load = wick_add_product(*load, wick_get_reals(s->most + c),
                             (wick_reals)greatest * WICK_SCREEN_GROWTH);
}

/* The last vector may overlap the one before, as what follows the channels may hold anything. */
WICK_INLINE wick_screened_column wick_screen_column(const wick_screening *s, const char *x,
                                                    const wick_reals *starts, int side) {
    const ptrdiff_t last = s->channels - WICK_LANES;
    wick_screened_column column = {0};
    wick_reals pixels[6];
    WICK_UNROLLED
    for (int row = 0; row < side + 2; row++)
        pixels[row] = starts[row];
    wick_screen_channels(s, x, last, &column.load, pixels, side);
    for (ptrdiff_t c = 0; c < last; c += WICK_LANES)
        wick_screen_channels(s, x, c, &column.load, pixels, side);
    WICK_UNROLLED
    for (int line = 0; line < side; line += 2) {
        const wick_reals shared = pixels[line + 1] + pixels[line + 2];
        column.sums[line] = pixels[line] + shared;
        column.sums[line + 1] = shared + pixels[line + 3];
    }
    return column;
}

WICK_INLINE bool wick_passes(wick_lanes load, wick_lanes least) {
    const wick_reals margins =
        (wick_reals)least * (WICK_SCREEN_RATIO * WICK_SCREEN_GROWTH) - (wick_reals)load;
    const wick_lanes bits = (wick_lanes)margins;
    if (wick_greatest_lanes(bits, bits, bits, bits)[0] < 0x7f800000) /* all positive and finite */
        return true;
    float margin = 0;
    for (int lane = 0; lane < WICK_LANES; lane++)
        margin += margins[lane];
    return margin >= 0 && margin < INFINITY;
}

/* A window that no output has gets an infinite sum, and so is never the least. */
WICK_INLINE void wick_screen(const wick_screening *restrict s, int side) {
    const wick_lanes infinite = (wick_lanes){0} + 0x7f800000;
    wick_reals starts[6];
    WICK_UNROLLED
    for (int row = 0; row < side + 2; row++)
        starts[row] = row < 3 || row < s->lines + 2 ? (wick_reals){0} : (wick_reals)infinite;
    const char *x = s->x.data + 2 * s->x.step;
    wick_screened_column first = wick_screen_column(s, s->x.data, starts, side);
    wick_screened_column second = wick_screen_column(s, s->x.data + s->x.step, starts, side);
    for (ptrdiff_t tile = 0, left = s->columns; tile < s->tiles; tile++) {
        wick_lanes load = wick_greater_lanes((wick_lanes)first.load, (wick_lanes)second.load);
        wick_lanes least = infinite;
        WICK_UNROLLED
        for (int i = 0; i < side; i++, left--, x += s->x.step) {
            const wick_screened_column third = wick_screen_column(s, x, starts, side);
            load = wick_greater_lanes(load, (wick_lanes)third.load);
            WICK_UNROLLED
            for (int line = 0; line < side; line++) {
                const wick_reals window = first.sums[line] + second.sums[line] + third.sums[line];
                least = left > 0 ? wick_lesser_lanes(least, (wick_lanes)window) : least;
            }
            first = second, second = third;
        }
        s->passes[tile] = wick_passes(load, least);
    }
}
