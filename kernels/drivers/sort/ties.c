/* Putting right words that tie because their keys lost low bits. A few are mended where they lie.
 * Where there are many, every word is made anew from the bits that it lost, to be sorted again. */
#include "sorting.h"

enum {
    LOOK = 64,    /* keys that are read between two tests */
    PATIENCE = 32 /* mending may take a comparison for each word and bit of a row, over this */
};

/* Words of one column that are next to each other. */
typedef struct stretch {
    const wick_ranking *ranking;
    ptrdiff_t first, width, size;
} stretch;

static bool precedes(const stretch *s, ptrdiff_t a, ptrdiff_t b) {
    const ptrdiff_t key_size = wick_sorting_of(s->ranking->plan)->key_size,
                    column = s->first & (s->width - 1);
    const ptrdiff_t row_a = wick_ranked_row(s->ranking, s->first + a * s->width);
    const ptrdiff_t row_b = wick_ranked_row(s->ranking, s->first + b * s->width);
    const int64_t key_a = wick_word_at(s->ranking->keys, key_size, row_a * s->width + column);
    const int64_t key_b = wick_word_at(s->ranking->keys, key_size, row_b * s->width + column);
    return key_a < key_b || (key_a == key_b && row_a < row_b);
}

static void swap(const stretch *s, ptrdiff_t a, ptrdiff_t b) {
    char *words = s->ranking->words + s->first * s->size;
    const int64_t word = wick_word_at(words, s->size, a * s->width);
    wick_set_word(words, s->size, a * s->width, wick_word_at(words, s->size, b * s->width));
    wick_set_word(words, s->size, b * s->width, word);
}

static void sift_down(const stretch *s, ptrdiff_t parent, ptrdiff_t count) {
    for (ptrdiff_t child; (child = 2 * parent + 1) < count; parent = child) {
        child += child + 1 < count && precedes(s, child, child + 1);
        if (!precedes(s, parent, child))
            return;
        swap(s, parent, child);
    }
}

static void heap_sort(const stretch *s, ptrdiff_t count) {
    for (ptrdiff_t parent = count / 2; parent-- > 0;)
        sift_down(s, parent, count);
    while (--count > 0) {
        swap(s, 0, count);
        sift_down(s, 0, count);
    }
}

static bool are_tied(const wick_ranking *ranking, ptrdiff_t size, ptrdiff_t a, ptrdiff_t b) {
    const int64_t differences =
        wick_word_at(ranking->words, size, a) ^ wick_word_at(ranking->words, size, b);
    return differences >> ranking->row_bits == 0;
}

/* If a word and the one below it are out of order, sorts all that are tied with them. Takes the
 * comparisons from `effort`, and does nothing if that is not enough. */
static void mend_tie(const wick_ranking *ranking, ptrdiff_t word, ptrdiff_t count,
                     ptrdiff_t *effort) {
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    stretch tied = {ranking, word, (ptrdiff_t)1 << sorting->width_bits,
                    (ptrdiff_t)sorting->network->size};
    if (precedes(&tied, 0, 1))
        return;
    while (tied.first >= tied.width && are_tied(ranking, tied.size, word, tied.first - tied.width))
        tied.first -= tied.width;
    ptrdiff_t end = word + tied.width;
    while (end < count && are_tied(ranking, tied.size, word, end))
        end += tied.width;
    const ptrdiff_t length = (end - tied.first) >> sorting->width_bits;
    *effort -= 3 * length * wick_bits_for(length);
    if (*effort >= 0)
        heap_sort(&tied, length);
}

/* Returns false if it gives up, as it would take more than `effort` comparisons. */
static bool mend_ties(const wick_ranking *ranking, ptrdiff_t effort) {
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    const ptrdiff_t width = (ptrdiff_t)1 << sorting->width_bits,
                    size = (ptrdiff_t)sorting->network->size;
    const ptrdiff_t count = wick_count_keys(ranking);
    const wick_word mask = {.i64 = -(INT64_C(1) << ranking->row_bits)};
    uint8_t flags[WICK_SORT_TILE + 8];
    uint16_t tied[WICK_SORT_TILE];
    for (ptrdiff_t first = 0; first + width < count && effort >= 0; first += WICK_SORT_TILE) {
        const ptrdiff_t pairs = wick_lesser(WICK_SORT_TILE, count - width - first);
        const char *words = ranking->words + first * size;
        wick_map_row(size == 4 ? sorting->leaves->tied32 : sorting->leaves->tied64, &mask, pairs,
                     words, words + width * size, flags);
        const ptrdiff_t found = wick_list_flags(flags, pairs, tied);
        effort -= found;
        for (ptrdiff_t i = 0; i < found && effort >= 0; i++)
            mend_tie(ranking, first + tied[i], count, &effort);
    }
    return effort >= 0;
}

/* No fewer than the stretches of tied words in any one column. */
static ptrdiff_t count_stretches(const wick_ranking *ranking) {
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    const ptrdiff_t width = (ptrdiff_t)1 << sorting->width_bits;
    ptrdiff_t stretches = 1;
    for (ptrdiff_t i = width; i < wick_count_keys(ranking); i++)
        stretches += !are_tied(ranking, (ptrdiff_t)sorting->network->size, i - width, i);
    return wick_lesser(stretches, ranking->rows);
}

/* Gives each word the number of its stretch, then the next `taken` bits of its key, then its row.
 * Returns whether that leaves them in order. It is inlined so that the sizes are constants. */
static inline __attribute__((always_inline)) bool retag(wick_ranking *ranking, int taken,
                                                        ptrdiff_t size, ptrdiff_t key_size) {
    const wick_ranking own = *ranking;
    const int width_bits = wick_sorting_of(own.plan)->width_bits, dropped = own.dropped - taken;
    const ptrdiff_t width = (ptrdiff_t)1 << width_bits;
    const uint64_t rows = (UINT64_C(1) << own.row_bits) - 1, part = (UINT64_C(1) << taken) - 1;
    const uint64_t zero = UINT64_C(1) << (size == 4 ? 31 : WICK_DOUBLE_BITS - 1);
    bool is_disordered = false;
    for (ptrdiff_t column = 0; column < width; column++) {
        uint64_t old = (uint64_t)wick_word_at(own.words, size, column), number = 0, made = 0;
        for (ptrdiff_t i = column; i < own.rows * width; i += width) {
            const uint64_t word = (uint64_t)wick_word_at(own.words, size, i), above = made;
            const ptrdiff_t place = (ptrdiff_t)((word & rows) << width_bits) + column;
            const uint64_t key = (uint64_t)wick_word_at(own.keys, key_size, place);
            number += (word ^ old) > rows;
            made = (number << taken | ((key - (uint64_t)own.least) >> dropped & part))
                       << own.row_bits |
                   (word & rows);
            is_disordered |= made < above;
            wick_set_word(own.words, size, i, (int64_t)(made + zero));
            old = word;
        }
    }
    ranking->dropped = dropped;
    return !is_disordered;
}

/* They are all alike in whole or rounded numbers, which often tie, and are then already in order.
 */
static bool do_dropped_bits_differ(const wick_ranking *ranking) {
    const ptrdiff_t size = wick_sorting_of(ranking->plan)->key_size,
                    count = wick_count_keys(ranking);
    const int64_t first = wick_word_at(ranking->keys, size, 0);
    const int64_t dropped = (INT64_C(1) << ranking->dropped) - 1;
    int64_t differences = 0;
    for (ptrdiff_t done = 0; done < count && !(differences & dropped); done += LOOK)
        for (ptrdiff_t i = done, end = wick_lesser(count, done + LOOK); i < end; i++)
            differences |= wick_word_at(ranking->keys, size, i) ^ first;
    return differences & dropped;
}

bool wick_settle_ties(wick_ranking *ranking) {
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    const ptrdiff_t count = wick_count_keys(ranking);
    while (ranking->dropped > 0 && do_dropped_bits_differ(ranking) &&
           !mend_ties(ranking, count * ranking->row_bits / PATIENCE)) {
        int room = wick_key_room(ranking) - ranking->row_bits;
        if (room < ranking->dropped)
            room = wick_key_room(ranking) - wick_bits_for(count_stretches(ranking));
        if (room <= 0) /* which takes over 2^30 rows */
            return mend_ties(ranking, PTRDIFF_MAX);
        const int taken = room < ranking->dropped ? room : ranking->dropped;
        const bool is_in_order = sorting->network->size == 4 ? retag(ranking, taken, 4, 4)
                                 : sorting->key_size == 4    ? retag(ranking, taken, 8, 4)
                                                             : retag(ranking, taken, 8, 8);
        if (!is_in_order)
            return false;
    }
    return true;
}
