/* Writing a joined weight's blocks, a few rows at a time on each thread. */
#include "join.h"

typedef struct job {
    const joining *join;
    const wick_movers *movers;
    uint8_t *blocks, *scratch;
    const int32_t *places; /* where each stored column is in an unpacked row; null if in order */
    ptrdiff_t pitch, record_pitch, row_bytes, scratch_bytes;
    int64_t tiles; /* in a matrix */
} job;

typedef uint64_t sixteen __attribute__((vector_size(16)));

/* Defines a function that moves one strip's bits, as a word of that type, in each of some blocks.
 */
#define DEFINE_PLACER(name, word)                                                                  \
    static void name(wick_strip strip, uint8_t *to, ptrdiff_t step, const uint8_t *from,           \
                     ptrdiff_t stride, int64_t blocks) {                                           \
        word mask, bits, held;                                                                     \
        memset(&mask, strip.mask, sizeof mask);                                                    \
        for (int64_t block = 0; block < blocks; block++, from += stride, to += step) {             \
            memcpy(&bits, from + strip.source, sizeof bits);                                       \
            memcpy(&held, to + strip.byte, sizeof held);                                           \
            held |= (word)((bits >> strip.from & mask) << strip.to);                               \
            memcpy(to + strip.byte, &held, sizeof held);                                           \
        }                                                                                          \
    }

DEFINE_PLACER(place_sixteen, sixteen)
DEFINE_PLACER(place_four, uint32_t)
DEFINE_PLACER(place_one, uint8_t)

static void place_strips(const joining *join, const wick_strip *strip, uint8_t *row,
                         const uint8_t *from, ptrdiff_t stride) {
    const int64_t blocks = join->stored / join->format->block;
    for (; strip->count; strip++)
        (strip->count == 16 ? place_sixteen
         : strip->count == 4
             ? place_four
             : place_one)(*strip, row, join->format->block_bytes, from, stride, blocks);
}

static void fill_row(const job *work, uint8_t *row, uint8_t *codes, const uint8_t *records,
                     uint8_t *sorted) {
    const joining *join = work->join;
    const int32_t *places = work->places;
    const int64_t block = join->format->block, stored = join->stored;
    if (places) {
        codes[work->pitch - 1] = 0;
#pragma GCC unroll 8
        for (int64_t column = 0; column < stored; column++)
            sorted[column] = codes[places[column]];
    }
    memset(row, 0, (size_t)work->row_bytes);
    place_strips(join, join->holder->codes, row, places ? sorted : codes, block);
    place_strips(join, join->holder->records, row, records,
                 block / join->holder->group * WICK_GROUP_RECORD);
}

static void fill_tiles(const void *argument, size_t thread, size_t start, size_t end) {
    const job *work = argument;
    const joining *join = work->join;
    const wick_part_layout *layout = join->parts[WICK_PART_CODES].layout;
    uint8_t *codes = work->scratch + (ptrdiff_t)thread * work->scratch_bytes;
    uint8_t *records = codes + JOINED_ROWS * work->pitch;
    uint8_t *spare = records + JOINED_ROWS * work->record_pitch;
    for (int64_t tile = (int64_t)start; tile < (int64_t)end; tile++) {
        const int64_t matrix = tile / work->tiles, first = tile % work->tiles * JOINED_ROWS;
        const int64_t rows = wick_lesser(JOINED_ROWS, join->outputs - first);
        uint8_t *blocks = work->blocks + (matrix * join->outputs + first) * work->row_bytes;
        wick_join_record(join, matrix, first, rows, records, work->record_pitch);
        wick_join_unpack(join, work->movers, matrix, first, rows, codes, spare);
        for (int64_t row = 0; row < rows; row++)
            fill_row(work, blocks + row * work->row_bytes,
                     codes + (layout->packs_outputs ? place_of(layout, row) : row) * work->pitch,
                     records + row * work->record_pitch, spare);
    }
}

/* Padding is read from the last byte of an unpacked row's pitch. */
static void find_places(job *work, int32_t *places) {
    const joining *join = work->join;
    const wick_part_layout *layout = join->parts[WICK_PART_CODES].layout;
    for (int64_t column = 0; column < join->stored; column++) {
        const int64_t input = join->columns[column];
        places[column] = (int32_t)(input < 0               ? work->pitch - 1
                                   : layout->packs_outputs ? input
                                                           : place_of(layout, input));
        if (places[column] != column)
            work->places = places;
    }
}

wick_status wick_join_fill(const joining *join, const wick_context *context, uint8_t *blocks) {
    const int64_t stored = join->stored, rows = join->matrices * join->outputs;
    job work = {.join = join,
                .movers = context->movers,
                .blocks = blocks,
                .pitch = wick_join_pitch(join),
                .record_pitch = wick_odd_pitch(stored / join->holder->group * WICK_GROUP_RECORD),
                .row_bytes = row_bytes_of(join->format, stored),
                .tiles = wick_pieces(join->outputs, JOINED_ROWS)};
    const int64_t tiles = join->matrices * work.tiles;
    const int threads =
        (int)wick_lesser(wick_threads_worth(context, (double)(rows * stored)), tiles);
    work.scratch_bytes =
        JOINED_ROWS * (2 * work.pitch + work.record_pitch) + wick_round_up(stored, WICK_LINE_BYTES);
    const ptrdiff_t bytes = threads * work.scratch_bytes;
    const size_t total = (size_t)bytes + (size_t)stored * sizeof(int32_t);
    void *memory;
    WICK_TRY(wick_host_allocate(&context->allocator, "its buffers", total, &memory));
    work.scratch = memory;
    find_places(&work, (int32_t *)(work.scratch + bytes));
    wick_share_work(context, threads, (size_t)tiles, fill_tiles, &work);
    context->allocator.release(context->allocator.state, memory, total);
    return WICK_OK;
}
