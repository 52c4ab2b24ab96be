/* What the files of sort, argsort and topk share. A sequence is what gets sorted: the elements
 * along the axis. The layout has the other axes, and so lists the sequences. */
#ifndef WICK_DRIVERS_SORT_SORTING_H
#define WICK_DRIVERS_SORT_SORTING_H

#include "engine.h"
#include "radix/radix.h"
#include "sort.h"

enum {
    WICK_SORT_TILE = 1024, /* elements that a map takes at a time */
    WICK_MOST_COLUMNS = 128
};

typedef enum wick_sort_method {
    WICK_BY_COLUMNS,   /* sequences lie side by side, one to a lane */
    WICK_BY_SEQUENCES, /* one at a time is spread over the lanes, which are then merged */
    WICK_BY_SELECTION, /* only elements that might be among the k best are sorted */
    WICK_BY_RADIX      /* on CUDA, where short sequences count as columns */
} wick_sort_method;

/* A plan's state. Operand 0 is x. */
typedef struct wick_sorting {
    wick_layout layout;
    ptrdiff_t length, kept;
    ptrdiff_t steps[3];  /* bytes along the axis, by operand */
    int values, indices; /* their operands, or 0 if the op has none */
    wick_word flip;      /* -1 for the greatest first, or else 0 */
    wick_sort_method method;
    ptrdiff_t element_size, key_size;
    ptrdiff_t segment; /* the elements that a selection bounds at a time, or gives to a block */
    wick_radix radix;

    /* On the CPU. */
    const struct wick_sort_leaves *leaves;
    const wick_network *network;
    int width_bits;  /* a block has 2^width_bits sequences */
    ptrdiff_t rows;  /* the most that it has */
    bool is_shared;  /* all threads work on one sequence at a time */
    ptrdiff_t group; /* the elements in one, for a selection */

    /* Where things are in a worker's part of the workspace. */
    size_t keys, words, spare, places, minima, bounds, worker_bytes;
} wick_sorting;

static inline const wick_sorting *wick_sorting_of(const wick_plan *plan) {
    return (const wick_sorting *)plan->state;
}

/* How many groups a selection takes its bound from, or up to twice that. */
static inline ptrdiff_t wick_bounding_groups(const wick_sorting *sorting) {
    return wick_round_up(2 * sorting->kept, 8);
}

/* A signed key or word, of 4 or 8 bytes. */
static inline int64_t wick_word_at(const char *words, ptrdiff_t size, ptrdiff_t index) {
    return size == 4 ? ((const int32_t *)words)[index] : ((const int64_t *)words)[index];
}

static inline void wick_set_word(char *words, ptrdiff_t size, ptrdiff_t index, int64_t word) {
    if (size == 4)
        ((int32_t *)words)[index] = (int32_t)word;
    else
        ((int64_t *)words)[index] = word;
}

/* network.c. Both sorts pad their words: a column to a power of two, and a sequence to its room. */
void wick_sort_columns(const wick_network *network, char *words, ptrdiff_t rows, ptrdiff_t width);
ptrdiff_t wick_sequence_room(const wick_network *network, ptrdiff_t count);

/* `spare` has as much room. Returns whichever of the two holds the result. */
char *wick_sort_sequence(const wick_network *network, const wick_context *context, int threads,
                         char *words, char *spare, ptrdiff_t count);

/* rank.c. A worker's block of keys, in rows of 2^width_bits. */
typedef struct wick_ranking {
    const wick_plan *plan;
    int threads;
    ptrdiff_t rows;
    char *keys, *words, *spare;

    /* A word's low bits hold the row that its key is in. The rest order as the key less `least`
     * does, without its `dropped` lowest bits. */
    int row_bits, dropped;
    int64_t least;
} wick_ranking;

static inline ptrdiff_t wick_count_keys(const wick_ranking *ranking) {
    return ranking->rows << wick_sorting_of(ranking->plan)->width_bits;
}

/* The bits that a word has above its row. */
static inline int wick_key_room(const wick_ranking *ranking) {
    return (wick_sorting_of(ranking->plan)->network->size == 4 ? 32 : WICK_DOUBLE_BITS) -
           ranking->row_bits;
}

wick_ranking wick_begin_ranking(const wick_plan *plan, char *workspace, size_t worker);

/* Sorts each column, and leaves the result in `words`: the keys, or if the op needs indices, words.
 */
void wick_rank(wick_ranking *ranking);

/* Once sorted, the row that holds the key of a word. */
static inline ptrdiff_t wick_ranked_row(const wick_ranking *ranking, ptrdiff_t word) {
    const ptrdiff_t size = (ptrdiff_t)wick_sorting_of(ranking->plan)->network->size;
    return wick_word_at(ranking->words, size, word) & (((ptrdiff_t)1 << ranking->row_bits) - 1);
}

/* ties.c. Puts sorted words in the order of their whole keys, or else gives them more of those keys
 * and returns false, after which they must be sorted again. */
bool wick_settle_ties(wick_ranking *ranking);

/* operands.c. Where a sequence starts in each operand. */
typedef struct wick_sequence {
    char *starts[3];
} wick_sequence;

wick_sequence wick_find_sequence(const wick_plan *plan, const wick_run *run, ptrdiff_t number);

/* Adjacent elements of x, from row `first` of a sequence: where they are, or else copied to
 * `stage`. */
const char *wick_read_sequence(const wick_plan *plan, const char *x, ptrdiff_t first,
                               ptrdiff_t count, char *stage);

/* Lists the places of those of `count` bytes that are 1, not 0. It needs 8 bytes of room past them.
 */
ptrdiff_t wick_list_flags(uint8_t *flags, ptrdiff_t count, uint16_t *places);

/* Puts the -0s and NaNs of x back into its sorted values, in the order that they had. */
void wick_restore_ties(const wick_sorting *sorting, const char *x, char *values);

/* Each device's half of the planners. */
void wick_schedule_sort(wick_plan *plan);
void wick_sort_blocks(const wick_plan *plan, const wick_run *run);
void wick_select(const wick_plan *plan, const wick_run *run);
void wick_plan_cuda_sort(wick_plan *plan);
wick_status wick_run_cuda_sort(const wick_plan *plan, const wick_run *run);
void wick_explain_cuda_sort(const wick_plan *plan, wick_text *text);

#endif
