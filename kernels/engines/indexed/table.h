/* A thread's table: where each of a row's pointers should lead, when some rows must be staged. */
#ifndef WICK_ENGINES_INDEXED_TABLE_H
#define WICK_ENGINES_INDEXED_TABLE_H

#include <string.h>

#include "tiles.h"

#define WICK_NO_OFFSET (UINT64_C(1) << 63) /* of a column that is padding */

/* One pointer for each column. For an access, they become offsets into a source row. */
typedef struct wick_column_pointers {
    wick_word *first;
    size_t stride, count, size; /* the last of an element */
} wick_column_pointers;

static inline uint64_t wick_offset_at(const wick_column_pointers *pointers, size_t column) {
    return column < pointers->count ? pointers->first[column * pointers->stride].u64
                                    : WICK_NO_OFFSET;
}

/* What a table says about one of a row's pointers. */
typedef struct wick_table_entry {
    enum {
        WICK_ENTRY_VALUE,    /* one for the row, which is in the pointer */
        WICK_ENTRY_VALUES,   /* the same for every row, and in `data` */
        WICK_ENTRY_IN_PLACE, /* where the pointer leads */
        WICK_ENTRY_MOVED,    /* this and the rest are staged */
        WICK_ENTRY_SHUFFLED, /* by the shuffles in `data` */
        WICK_ENTRY_SCATTERED
    } kind;
    int access, slot;
    wick_column_pointers columns;
    size_t leader;  /* the first pointer that stages a row in the same way, and so stages for this
                       one */
    uint64_t shift; /* into the row, or into the one that its leader stages */
    void *data;

    /* Of a leader: the rows that the tile stages, from the access's origin and in order. */
    uint64_t *sources;
    size_t source_count;
    char *stage;
} wick_table_entry;

/* Where a block of columns lies in each pointer's row; and the tile that the thread's pointers are
 * of. */
typedef struct wick_table {
    int64_t column; /* the block's first; or -1, before a thread's first tile */
    int64_t corner[WICK_MAX_RANK], rows;
    uint64_t origins[WICK_MAX_ACCESSES];
    wick_table_entry entries[];
} wick_table;

static inline wick_table *wick_table_of(const wick_indexed_schedule *s, char *workspace) {
    return (wick_table *)(workspace + s->table_at);
}

size_t wick_table_bytes(const wick_indexed_schedule *s);

/* table.c: makes the thread's table that of the tile's columns. */
bool wick_tabulate(wick_indexed_tile *tile);

/* shuffles.c: fills in a leader's shuffles, unless its columns are too far apart. */
bool wick_make_shuffles(const wick_indexed_tile *tile, const wick_table_entry *entry);

/* Stages the rows of a leader that is shuffled or scattered. */
void wick_stage_tabulated(const wick_indexed_tile *tile, const wick_table_entry *entry);

/* stage.c: locates a tile's rows, stages those that need it, and aims their pointers there. */
bool wick_stage_tile(wick_indexed_tile *tile, wick_word *pointers);

#endif
