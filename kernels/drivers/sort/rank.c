/* Sorting a block of keys. If indices are wanted, each key is first packed into a word above its
 * row. Low bits that don't fit are dropped, and words that this misplaces are put right afterwards.
 */
#include "sorting.h"

#define FOUR(n) (n), (n) + 1, (n) + 2, (n) + 3
#define SIXTEEN(n) FOUR(n), FOUR((n) + 4), FOUR((n) + 8), FOUR((n) + 12)
#define SIXTY_FOUR(n) SIXTEEN(n), SIXTEEN((n) + 16), SIXTEEN((n) + 32), SIXTEEN((n) + 48)
#define QUARTER(n) SIXTY_FOUR(n), SIXTY_FOUR((n) + 64), SIXTY_FOUR((n) + 128), SIXTY_FOUR((n) + 192)

static const uint16_t places[WICK_SORT_TILE] = {QUARTER(0), QUARTER(256), QUARTER(512),
                                                QUARTER(768)};

wick_ranking wick_begin_ranking(const wick_plan *plan, char *workspace, size_t worker) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    char *own = workspace + worker * sorting->worker_bytes;
    return (wick_ranking){
        plan, 1, sorting->rows, own + sorting->keys, own + sorting->words, own + sorting->spare, 0};
}

typedef struct tagging {
    const wick_ranking *ranking;
    ptrdiff_t count;
    int64_t least;
    int dropped;
} tagging;

/* Integers seldom use all their bits, so if not all fit it pays to find their range. */
static tagging measure(const wick_ranking *ranking) {
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    const int room = (sorting->network->size == 4 ? 32 : WICK_DOUBLE_BITS) - ranking->row_bits;
    int bits = 8 * (int)sorting->element_size;
    tagging made = {ranking, ranking->rows << sorting->width_bits, INT64_MIN >> (64 - bits), 0};
    if (bits > room && !sorting->leaves->infinity) {
        int64_t most = made.least;
        made.least = INT64_MAX;
        for (ptrdiff_t i = 0; i < made.count; i++) {
            const int64_t key = wick_word_at(ranking->keys, sorting->key_size, i);
            made.least = key < made.least ? key : made.least;
            most = key > most ? key : most;
        }
        bits = 64 - __builtin_clzll(((uint64_t)most - (uint64_t)made.least) | 1);
    }
    made.dropped = bits > room ? bits - room : 0;
    return made;
}

static void tag_tiles(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const tagging *t = argument;
    const wick_sorting *sorting = wick_sorting_of(t->ranking->plan);
    const ptrdiff_t size = (ptrdiff_t)sorting->network->size;
    for (ptrdiff_t i = (ptrdiff_t)first * WICK_SORT_TILE; i < (ptrdiff_t)end * WICK_SORT_TILE;
         i += WICK_SORT_TILE) {
        const wick_word params[] = {{.i64 = t->least},
                                    {.i64 = t->dropped},
                                    {.i64 = t->ranking->row_bits},
                                    {.i64 = sorting->width_bits},
                                    {.i64 = i >> sorting->width_bits}};
        wick_map_tile(size == 4 ? sorting->leaves->tag32 : sorting->leaves->tag64, params,
                      wick_fewer(WICK_SORT_TILE, t->count - i),
                      t->ranking->keys + i * sorting->key_size, places,
                      t->ranking->words + i * size);
    }
}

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

/* If a word and the one below it are out of order, sorts all that are tied with them. */
static void settle_tie(const wick_ranking *ranking, ptrdiff_t word, ptrdiff_t count) {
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
    heap_sort(&tied, (end - tied.first) / tied.width);
}

static void settle_ties(const wick_ranking *ranking, ptrdiff_t count) {
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    const ptrdiff_t width = (ptrdiff_t)1 << sorting->width_bits,
                    size = (ptrdiff_t)sorting->network->size;
    const wick_word mask = {.i64 = -(INT64_C(1) << ranking->row_bits)};
    uint8_t flags[WICK_SORT_TILE + 8];
    uint16_t tied[WICK_SORT_TILE];
    for (ptrdiff_t first = 0; first + width < count; first += WICK_SORT_TILE) {
        const ptrdiff_t pairs = wick_fewer(WICK_SORT_TILE, count - width - first);
        const char *words = ranking->words + first * size;
        wick_map_tile(size == 4 ? sorting->leaves->tied32 : sorting->leaves->tied64, &mask, pairs,
                      words, words + width * size, flags);
        for (ptrdiff_t i = 0, found = wick_list_flags(flags, pairs, tied); i < found; i++)
            settle_tie(ranking, first + tied[i], count);
    }
}

static void sort_words(wick_ranking *ranking) {
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    if (sorting->method == WICK_BY_COLUMNS) {
        wick_sort_columns(sorting->network, ranking->words, ranking->rows,
                          (ptrdiff_t)1 << sorting->width_bits);
        return;
    }
    char *sorted = wick_sort_sequence(sorting->network, ranking->plan->context, ranking->threads,
                                      ranking->words, ranking->spare, ranking->rows);
    ranking->spare = sorted == ranking->spare ? ranking->words : ranking->spare;
    ranking->words = sorted;
}

void wick_rank(wick_ranking *ranking) {
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    if (!sorting->indices) {
        sort_words(ranking);
        return;
    }
    ranking->row_bits = wick_bits_for(ranking->rows);
    const tagging tags = measure(ranking);
    wick_share_work(ranking->plan->context, ranking->threads,
                    (size_t)(tags.count - 1) / WICK_SORT_TILE + 1, tag_tiles, &tags);
    sort_words(ranking);
    if (tags.dropped > 0)
        settle_ties(ranking, tags.count);
}
