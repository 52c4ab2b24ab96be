/* Sorting words with a target's networks. Columns get a bitonic sort, which compares whole rows and
 * so needs no shuffles. One sequence is cut into chunks; a chunk is sorted as columns, one to a
 * lane; and merges join the columns and then the chunks. The time taken doesn't depend on the data.
 */
#include <string.h>

#include "sorting.h"

enum {
    FEW = 28,                /* words that are quicker to count than to merge */
    NEAR_BYTES = 16 * 1024,  /* passes over this much stay in the first cache */
    CHUNK_BYTES = 128 * 1024 /* and over this much in the second */
};

/* An integer that orders as a word does. */
static int64_t ordinal(const wick_network *network, const char *words, ptrdiff_t index) {
    const int64_t word = wick_word_at(words, (ptrdiff_t)network->size, index);
    return network->is_float && word < 0 ? word ^ INT64_MAX : word;
}

/* Puts each of a few words in its place by counting those before it, which takes no branches. */
static void sort_few(const wick_network *network, const char *words, char *sorted,
                     ptrdiff_t count) {
    const ptrdiff_t size = (ptrdiff_t)network->size;
    int64_t ordinals[FEW];
    uint8_t equals[FEW] = {0}; /* that have been put at each place and after it */
    for (ptrdiff_t i = 0; i < count; i++)
        ordinals[i] = ordinal(network, words, i);
    for (ptrdiff_t i = 0; i < count; i++) {
        ptrdiff_t place = 0;
#pragma GCC unroll 4
        for (ptrdiff_t other = 0; other < count; other++)
            place += ordinals[other] < ordinals[i];
        wick_set_word(sorted, size, place + equals[place]++, wick_word_at(words, size, i));
    }
}

/* Rows past `used` are padding, which never moves, so groups that have no others are skipped. */
typedef struct columns {
    const wick_network *network;
    char *words;
    size_t used, pitch;
} columns;

static size_t groups_of(columns c, int bits) {
    return ((c.used - 1) >> bits) + 1;
}

static columns group_at(columns c, int bits, size_t group) {
    const size_t first = group << bits, left = c.used - first, rows = (size_t)1 << bits;
    return (columns){c.network, c.words + first * c.pitch, left < rows ? left : rows, c.pitch};
}

/* Sorts each bitonic group of 2^bits rows, for bits from 2. */
static void halve(columns c, int bits) {
    const int steps = bits <= 4 ? bits : bits == 5 ? 2 : 3, rest = bits - steps;
    c.network->halve[steps - 2](c.words, groups_of(c, bits), c.pitch << rest);
    if (rest > 0 && c.used * c.pitch <= NEAR_BYTES)
        halve(c, rest);
    else
        for (size_t group = 0; rest > 0 && group < groups_of(c, rest); group++)
            halve(group_at(c, rest, group), rest);
}

/* Sorts each group of 2^bits rows. */
static void sort_groups(columns c, int bits) {
    if (bits <= 4) {
        c.network->sort[bits - 1](c.words, groups_of(c, bits), c.pitch);
        return;
    }
    if (c.used * c.pitch <= NEAR_BYTES)
        sort_groups(c, bits - 1);
    else
        for (size_t half = 0; half < groups_of(c, bits - 1); half++)
            sort_groups(group_at(c, bits - 1, half), bits - 1);
    if (c.used > (size_t)1 << (bits - 1)) {
        c.network->mirror(c.words, groups_of(c, bits), c.pitch, (size_t)1 << (bits - 3));
        halve(c, bits - 3);
    }
}

void wick_sort_columns(const wick_network *network, char *words, ptrdiff_t rows, ptrdiff_t width) {
    const columns all = {network, words, (size_t)rows, (size_t)width * network->size};
    const int bits = wick_bits_for(rows);
    network->pad(words + all.used * all.pitch, words + (all.pitch << bits));
    if (bits > 0)
        sort_groups(all, bits);
}

/* Near its end, a run is replaced by a copy that has a step of padding after it. Padding is taken
 * only once all that is left equals it, so then it doesn't matter which words were. */
static void extend(const wick_network *network, const char **run, const char **end, char *copy) {
    const size_t left = (size_t)(*end - *run);
    if (left >= network->step)
        return;
    if (*end == copy + 2 * network->step) {
        *run = copy + network->step;
        return;
    }
    memcpy(copy, *run, left);
    network->pad(copy + left, copy + 2 * network->step);
    *run = copy;
    *end = copy + 2 * network->step;
}

static void merge(const wick_network *network, wick_merging runs) {
    _Alignas(WICK_LINE_BYTES) char a[2 * WICK_MERGE_BYTES], b[2 * WICK_MERGE_BYTES],
        last[WICK_MERGE_BYTES];
    for (network->merge(&runs); runs.out < runs.out_end; network->merge(&runs)) {
        extend(network, &runs.a, &runs.a_end, a);
        extend(network, &runs.b, &runs.b_end, b);
        const size_t left = (size_t)(runs.out_end - runs.out);
        if (left < network->step) {
            network->merge(&(wick_merging){runs.a, runs.a_end, runs.b, runs.b_end, last,
                                           last + network->step});
            memcpy(runs.out, last, left);
            return;
        }
    }
}

/* One sort of a sequence. Sizes count words. */
typedef struct sequence {
    const wick_network *network;
    const wick_movers *movers;
    char *buffers[2]; /* the words start in the first */
    ptrdiff_t count;  /* with the padding that makes it whole squares of lanes */
    ptrdiff_t chunk;

    /* Each round leaves sorted runs of this length in that buffer. */
    ptrdiff_t run;
    int holder;
} sequence;

static char *word_at(const sequence *s, int buffer, ptrdiff_t index) {
    return s->buffers[buffer] + index * (ptrdiff_t)s->network->size;
}

/* Merges words `first` to `middle` with those up to `end`, from the other buffer into this one. */
static wick_merging halves(const sequence *s, int into, ptrdiff_t first, ptrdiff_t middle,
                           ptrdiff_t end) {
    return (wick_merging){word_at(s, !into, first),  word_at(s, !into, middle),
                          word_at(s, !into, middle), word_at(s, !into, end),
                          word_at(s, into, first),   word_at(s, into, end)};
}

/* Returns the buffer that holds the result. If there is room for it, `gap` words of padding follow
 * each run, which spares the merges copying the runs' ends. */
static int sort_chunk(const sequence *s, ptrdiff_t first, ptrdiff_t count, ptrdiff_t gap) {
    const ptrdiff_t lanes = (ptrdiff_t)s->network->lanes, size = (ptrdiff_t)s->network->size;
    const ptrdiff_t rows = count / lanes, end = first + lanes * (rows + gap);
    wick_sort_columns(s->network, word_at(s, 0, first), rows, lanes);
    wick_move_grid(s->movers, size, (wick_grid){word_at(s, 1, first), (rows + gap) * size, size},
                   (wick_grid){word_at(s, 0, first), size, lanes * size}, lanes, rows);
    int holder = 1;
    for (ptrdiff_t run = rows, pitch = rows + gap; run < count;
         run *= 2, pitch *= 2, holder = !holder) {
        for (ptrdiff_t start = first; start < end; start += pitch)
            s->network->pad(word_at(s, holder, start + run), word_at(s, holder, start + run + gap));
        for (ptrdiff_t start = first; start < end; start += 2 * pitch) {
            wick_merging runs = halves(s, !holder, start, start + pitch, start + pitch + run + gap);
            runs.a_end = word_at(s, holder, start + run + gap);
            runs.out_end = word_at(s, !holder, start + 2 * run + (gap ? -2 * run & (gap - 1) : 0));
            merge(s->network, runs);
        }
    }
    return holder;
}

/* Depth first, so that each merge finds its runs in a cache if they fit. */
static void sort_part(const sequence *s, int into, ptrdiff_t first, ptrdiff_t count) {
    if (count <= s->chunk) {
        if (sort_chunk(s, first, count, 0) != into)
            memcpy(word_at(s, into, first), word_at(s, !into, first),
                   (size_t)count * s->network->size);
        return;
    }
    const ptrdiff_t half = ((count - 1) / s->chunk / 2 + 1) * s->chunk;
    sort_part(s, !into, first, half);
    sort_part(s, !into, first + half, count - half);
    merge(s->network, halves(s, into, first, first + half, first + count));
}

static void sort_parts(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const sequence *s = argument;
    for (ptrdiff_t start = (ptrdiff_t)first * s->run; start < (ptrdiff_t)end * s->run;
         start += s->run)
        sort_part(s, s->holder, start, wick_lesser(s->run, s->count - start));
}

/* Moves on to where a merge would be after `count` words. */
static void skip_merged(const wick_network *network, wick_merging *runs, ptrdiff_t count) {
    const ptrdiff_t size = (ptrdiff_t)network->size;
    const ptrdiff_t b_count = (runs->b_end - runs->b) / size;
    ptrdiff_t low = count > b_count ? count - b_count : 0;
    for (ptrdiff_t high = wick_lesser(count, (runs->a_end - runs->a) / size); low < high;) {
        const ptrdiff_t middle = low + (high - low) / 2;
        if (ordinal(network, runs->a, middle) <= ordinal(network, runs->b, count - 1 - middle))
            low = middle + 1;
        else
            high = middle;
    }
    runs->a += low * size;
    runs->b += (count - low) * size;
    runs->out += count * size;
}

/* A piece is a chunk's worth of a round's output. */
static void merge_pieces(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const sequence *s = argument;
    for (ptrdiff_t piece = (ptrdiff_t)first * s->chunk; piece < (ptrdiff_t)end * s->chunk;
         piece += s->chunk) {
        const ptrdiff_t start = piece - piece % s->run;
        wick_merging runs = halves(s, s->holder, start, wick_lesser(start + s->run / 2, s->count),
                                   wick_lesser(start + s->run, s->count));
        skip_merged(s->network, &runs, piece - start);
        runs.out_end = word_at(s, s->holder, wick_lesser(piece + s->chunk, s->count));
        merge(s->network, runs);
    }
}

static ptrdiff_t whole_squares(const wick_network *network, ptrdiff_t count) {
    return count + (-count & (ptrdiff_t)(network->lanes * network->lanes - 1));
}

ptrdiff_t wick_sequence_room(const wick_network *network, ptrdiff_t count) {
    const ptrdiff_t chunk = CHUNK_BYTES / (ptrdiff_t)network->size;
    const ptrdiff_t gaps = (ptrdiff_t)(network->lanes * network->step / network->size);
    return gaps + (count > chunk ? count + (-count & (chunk - 1))
                                 : (ptrdiff_t)1 << wick_bits_for(whole_squares(network, count)));
}

char *wick_sort_sequence(const wick_network *network, const wick_context *context, int threads,
                         char *words, char *spare, ptrdiff_t count) {
    if (count <= FEW) {
        sort_few(network, words, spare, count);
        return spare;
    }
    sequence s = {network,
                  context->movers,
                  {words, spare},
                  whole_squares(network, count),
                  .chunk = CHUNK_BYTES / (ptrdiff_t)network->size};
    network->pad(word_at(&s, 0, count), word_at(&s, 0, s.count));
    while (threads > 1 && s.chunk > WICK_SORT_TILE && s.chunk * threads > s.count)
        s.chunk /= 2;
    if (s.count <= s.chunk)
        return s.buffers[sort_chunk(&s, 0, s.count, (ptrdiff_t)(network->step / network->size))];

    /* The buffer is the one that spares a copy at the end of most chunks. */
    const ptrdiff_t chunks = wick_pieces(s.count, s.chunk), part = wick_pieces(chunks, threads);
    s.run = part * s.chunk;
    s.holder = (1 + wick_bits_for((ptrdiff_t)network->lanes) + wick_bits_for(part)) % 2;
    wick_share_work(context, threads, (size_t)wick_pieces(chunks, part), sort_parts, &s);
    while (s.run < s.count) {
        s.run *= 2;
        s.holder = !s.holder;
        wick_share_work(context, threads, (size_t)chunks, merge_pieces, &s);
    }
    return s.buffers[s.holder];
}
