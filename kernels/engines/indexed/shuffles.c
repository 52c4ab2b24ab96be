/* Making a shuffle: covering a vector's elements with the fewest reads of their row. */
#include "tiles.h"

/* How many bytes a read takes: as many as it can, if what lies between elements may be read. */
static int64_t read_bytes(const wick_lane_offsets *vector) {
    const int64_t length = vector->row.end - vector->row.first;
    return length > 0 ? wick_lesser(length, vector->widest_read) : vector->size;
}

static bool is_adjacent(const wick_lane_offsets *vector) {
    const int64_t first = vector->offsets[0];
    bool adjacent = first != WICK_NO_OFFSET;
    for (int lane = 1; adjacent && lane < vector->count; lane++)
        adjacent = vector->offsets[lane] == first + (int64_t)lane * vector->size;
    return adjacent && (vector->count == vector->lanes ||
                        (vector->row.end > vector->row.first &&
                         first + (int64_t)vector->lanes * vector->size <= vector->row.end));
}

/* The elements of a piece that no read has reached yet. */
typedef struct piece {
    int64_t *offsets;
    int first, count; /* of its lanes */
} piece;

/* Where to read from, to reach the elements from `lowest` on. An aligned read costs half as much,
 * so it is taken if it reaches them all. */
static int64_t choose_start(const wick_lane_offsets *vector, const piece *p, int64_t lowest) {
    const int64_t bytes = read_bytes(vector);
    if (vector->row.end == vector->row.first)
        return lowest;
    int64_t highest = lowest;
    for (int lane = 0; lane < p->count; lane++)
        if (p->offsets[lane] < lowest + bytes)
            highest = wick_greater(highest, p->offsets[lane]);
    const int64_t aligned = wick_greater(lowest & -(int64_t)vector->widest_read, vector->row.first);
    return wick_lesser(highest < aligned + bytes ? aligned : lowest, vector->row.end - bytes);
}

#define EACH_BYTE UINT64_C(0x0101010101010101)

/* Eight bytes that count up from a place. */
static uint64_t order_from(int64_t place) {
    const uint8_t numbers[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    uint64_t order;
    memcpy(&order, numbers, sizeof order);
    return order + (uint64_t)place * EACH_BYTE;
}

/* Takes an element from the latest read, in which its bytes are numbered from `place`. */
static void pick_element(wick_shuffle *shuffle, size_t lane, size_t size, int64_t place) {
    const uint64_t order = order_from(place), read = shuffle->reads * EACH_BYTE;
    wick_copy_element(shuffle->order + lane * size, &order, size);
    wick_copy_element(shuffle->read_of + lane * size, &read, size);
}

/* Adds a read to a piece, and returns its start; or WICK_NO_OFFSET, if the piece needs no more. */
static int64_t add_read(const wick_lane_offsets *vector, const piece *p, wick_shuffle *shuffle) {
    int64_t lowest = WICK_NO_OFFSET;
    for (int lane = 0; lane < p->count; lane++)
        lowest = wick_lesser(lowest, p->offsets[lane]);
    if (lowest == WICK_NO_OFFSET)
        return WICK_NO_OFFSET;
    const int64_t start = choose_start(vector, p, lowest), end = start + read_bytes(vector);
    const int before = shuffle->reads % 2 * vector->widest_read;
    for (int lane = 0; lane < p->count; lane++) {
        if (p->offsets[lane] >= end)
            continue;
        pick_element(shuffle, (size_t)p->first + (size_t)lane, (size_t)vector->size,
                     before + p->offsets[lane] - start);
        p->offsets[lane] = WICK_NO_OFFSET;
    }
    return start;
}

/* A piece that needs fewer reads than the other repeats that one's. */
static void cover_elements(wick_lane_offsets *vector, wick_shuffle *shuffle) {
    const int lanes = (int)wick_lesser(vector->lanes, vector->widest_read / vector->size);
    const piece low = {vector->offsets, 0, (int)wick_lesser(vector->count, lanes)};
    const piece high = {vector->offsets + lanes, lanes, vector->count - lanes};
    int64_t *starts = shuffle->starts;
    for (shuffle->reads = 0;; shuffle->reads++) {
        const int64_t first = add_read(vector, &low, shuffle);
        const int64_t second = add_read(vector, &high, shuffle);
        if (first == WICK_NO_OFFSET && second == WICK_NO_OFFSET)
            return;
        *starts++ = first == WICK_NO_OFFSET ? second : first;
        if (lanes < vector->lanes)
            *starts++ = second == WICK_NO_OFFSET ? first : second;
    }
}

void wick_make_reordering(wick_lane_offsets *vector, wick_shuffle *shuffle) {
    *shuffle = (wick_shuffle){.read_elements = (uint8_t)(read_bytes(vector) / vector->size)};
    memset(shuffle->read_of, WICK_NO_READ, sizeof shuffle->read_of);
    for (int lane = 0; lane < vector->count; lane++)
        shuffle->has_padding |= vector->offsets[lane] == WICK_NO_OFFSET;
    const uint64_t padding = order_from(vector->widest_read);
    for (size_t byte = 0; byte < sizeof shuffle->order; byte += sizeof padding)
        memcpy(shuffle->order + byte, &padding, sizeof padding);
    cover_elements(vector, shuffle);
    const int widest_reads = read_bytes(vector) == vector->widest_read ? shuffle->reads : 0;
    shuffle->kind = widest_reads == 1   ? WICK_SHUFFLE_ONE
                    : widest_reads == 2 ? WICK_SHUFFLE_TWO
                                        : WICK_SHUFFLE_ANY;
}

void wick_make_shuffle(wick_lane_offsets *vector, wick_shuffle *shuffle) {
    if (is_adjacent(vector)) {
        shuffle->kind = WICK_SHUFFLE_ADJACENT;
        shuffle->starts[0] = vector->offsets[0];
    } else {
        wick_make_reordering(vector, shuffle);
    }
}
