/* Sorting a block of keys. If indices are wanted, each key is first packed into a word above its
 * row. Low bits that don't fit are dropped, and ties.c puts right the words that this misplaces. */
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
    return (wick_ranking){plan,
                          1,
                          sorting->rows,
                          own + sorting->keys,
                          own + sorting->words,
                          .spare = own + sorting->spare};
}

/* Integers seldom use all their bits, so if not all fit it pays to find their range. */
static void measure(wick_ranking *ranking) {
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    const int room = wick_key_room(ranking);
    int bits = 8 * (int)sorting->element_size;
    int64_t least = INT64_MIN >> (64 - bits);
    if (bits > room && !sorting->leaves->infinity) {
        int64_t most = least;
        least = INT64_MAX;
        for (ptrdiff_t i = 0, count = wick_count_keys(ranking); i < count; i++) {
            const int64_t key = wick_word_at(ranking->keys, sorting->key_size, i);
            least = key < least ? key : least;
            most = key > most ? key : most;
        }
        bits = 64 - __builtin_clzll(((uint64_t)most - (uint64_t)least) | 1);
    }
    ranking->least = least;
    ranking->dropped = bits > room ? bits - room : 0;
}

static void tag_tiles(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const wick_ranking *ranking = argument;
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    const ptrdiff_t size = (ptrdiff_t)sorting->network->size;
    for (ptrdiff_t i = (ptrdiff_t)first * WICK_SORT_TILE; i < (ptrdiff_t)end * WICK_SORT_TILE;
         i += WICK_SORT_TILE) {
        const wick_word params[] = {{.i64 = ranking->least},
                                    {.i64 = ranking->dropped},
                                    {.i64 = ranking->row_bits},
                                    {.i64 = sorting->width_bits},
                                    {.i64 = i >> sorting->width_bits}};
        wick_map_row(size == 4 ? sorting->leaves->tag32 : sorting->leaves->tag64, params,
                     wick_lesser(WICK_SORT_TILE, wick_count_keys(ranking) - i),
                     ranking->keys + i * sorting->key_size, places, ranking->words + i * size);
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
    measure(ranking);
    wick_share_work(ranking->plan->context, ranking->threads,
                    (size_t)wick_pieces(wick_count_keys(ranking), WICK_SORT_TILE), tag_tiles,
                    ranking);
    do
        sort_words(ranking);
    while (!wick_settle_ties(ranking));
}
