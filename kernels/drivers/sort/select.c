/* topk without sorting the sequence. One pass finds the least key of each small group of elements.
 * The k-th least of those is a bound that few elements meet, whatever their order, and only groups
 * that meet it are read again. Their elements become candidates, which a sort cuts back to k. */
#include "sorting.h"

enum {
    TILE_GROUPS = 256 /* a tile is rows of this many elements, and its groups are its columns */
};

/* Candidates with equal keys are in order of index. */
typedef struct selection {
    wick_ranking ranking; /* their keys, and how many there are */
    const wick_sorting *sorting;
    int64_t *places; /* their indices */
    char *minima;    /* of a segment's groups, and then of groups of those */
    char *bounds;    /* two buffers, in which the last of those are sorted */
    wick_word bound; /* no greater key can be among the best */
} selection;

static selection begin_selection(const wick_plan *plan, const wick_run *run, size_t worker,
                                 ptrdiff_t count) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    char *own = run->workspace + worker * sorting->worker_bytes;
    selection made = {wick_begin_ranking(plan, run->workspace, worker),
                      sorting,
                      (int64_t *)(own + sorting->places),
                      own + sorting->minima,
                      own + sorting->bounds,
                      {.i64 = sorting->key_size == 4 ? INT32_MAX : INT64_MAX}};
    made.ranking.rows = count;
    return made;
}

/* Leaves the best k, in order. A later element must then beat the last, not just equal it. */
static void cut_back(selection *s) {
    wick_ranking *ranking = &s->ranking;
    const ptrdiff_t kept = s->sorting->kept, size = s->sorting->key_size;
    wick_rank(ranking);
    int64_t *places = (int64_t *)ranking->spare, *keys = places + kept;
    for (ptrdiff_t i = 0; i < kept; i++) {
        const ptrdiff_t row = wick_ranked_row(ranking, i);
        places[i] = s->places[row];
        keys[i] = wick_word_at(ranking->keys, size, row);
    }
    for (ptrdiff_t i = 0; i < kept; i++) {
        s->places[i] = places[i];
        wick_set_word(ranking->keys, size, i, keys[i]);
    }
    ranking->rows = kept;
    const int64_t last = keys[kept - 1];
    if (last <= s->bound.i64)
        s->bound.i64 = last - (last > (size == 4 ? INT32_MIN : INT64_MIN));
}

static void offer(selection *s, const char *keys, const int64_t *places, ptrdiff_t count) {
    const ptrdiff_t size = s->sorting->key_size;
    while (count > 0) {
        const ptrdiff_t batch = wick_lesser(count, s->sorting->rows - s->ranking.rows);
        char *own_keys = s->ranking.keys;
        int64_t *own_places = s->places;
        const int64_t bound = s->bound.i64;
        ptrdiff_t held = s->ranking.rows;
        for (ptrdiff_t i = 0; i < batch; i++) {
            const int64_t key = wick_word_at(keys, size, i);
            wick_set_word(own_keys, size, held, key);
            /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): `count` are set */
            own_places[held] = places[i];
            held += key <= bound;
        }
        keys += batch * size, places += batch, count -= batch;
        s->ranking.rows = held;
        if (held == s->sorting->rows)
            cut_back(s);
    }
}

/* The least key in each column of `rows` rows. Fewer rows than the kernel takes are repeated. */
static void take_minima(wick_map_kernel *kernel, const wick_word *flip, const char *from,
                        ptrdiff_t size, ptrdiff_t rows, ptrdiff_t columns, char *to) {
    wick_tile tile;
    tile.rows = 1;
    tile.columns = (size_t)columns;
    tile.params = flip;
    tile.stream = false;
    for (int i = 0; i < WICK_GROUP; i++)
        tile.operands[i] =
            (wick_rows){(char *)from + wick_lesser(i, rows - 1) * columns * size, 0, 1};
    tile.operands[WICK_GROUP] = (wick_rows){to, 0, 1};
    kernel(&tile);
}

/* Groups are first merged into about twice k, for a bound that is hardly worse and quick to find.
 * Those that would make a partial vector are left out, which only loosens it. */
static void lower_bound(selection *s, ptrdiff_t count) {
    const wick_sorting *sorting = s->sorting;
    const wick_network *network = sorting->leaves->key_network;
    const ptrdiff_t size = sorting->key_size, wanted = wick_bounding_groups(sorting);
    char *from = s->minima, *to = from + count * size;
    for (; count >= WICK_GROUP * wanted; from = to, to += count * size) {
        count = count / WICK_GROUP & -8;
        take_minima(sorting->leaves->least_key, NULL, from, size, WICK_GROUP, count, to);
    }
    const ptrdiff_t rows = count < wanted ? 1 : count / wanted;
    count = rows > 1 ? wanted : count;
    take_minima(sorting->leaves->least_key, NULL, from, size, rows, count, s->bounds);
    char *spare = s->bounds + wick_sequence_room(network, 2 * wanted) * size;
    const char *sorted =
        wick_sort_sequence(network, s->ranking.plan->context, 1, s->bounds, spare, count);
    const int64_t bound = wick_word_at(sorted, size, sorting->kept - 1);
    s->bound.i64 = bound < s->bound.i64 ? bound : s->bound.i64;
}

/* Elements that wait to be offered together. */
typedef struct queue {
    ptrdiff_t count;
    int64_t places[WICK_SORT_TILE];
} queue;

static void flush(selection *s, const char *x, queue *waiting) {
    _Alignas(WICK_LINE_BYTES) char elements[8 * WICK_SORT_TILE], keys[8 * WICK_SORT_TILE];
    const ptrdiff_t size = s->sorting->element_size, step = s->sorting->steps[0],
                    count = waiting->count;
    for (ptrdiff_t i = 0; i < count; i++)
        wick_copy_element(elements + i * size, x + waiting->places[i] * step, (size_t)size);
    wick_map_row(s->sorting->leaves->encode, &s->sorting->flip, count, elements, keys, NULL);
    offer(s, keys, waiting->places, count);
    waiting->count = 0;
}

/* Lists the columns of a tile whose groups meet the bound. */
static ptrdiff_t choose_groups(const selection *s, const char *minima, ptrdiff_t columns,
                               uint16_t *chosen) {
    uint8_t flags[TILE_GROUPS + 8];
    wick_map_row(s->sorting->leaves->meets, &s->bound, columns, minima, flags, NULL);
    return wick_list_flags(flags, columns, chosen);
}

/* Queues, in order of index, the groups that meet the bound in the tile at `first`. Once there are
 * enough to tighten the bound, they are offered, which drops the groups that only tied with it. */
static void revisit(selection *s, const char *x, queue *waiting, ptrdiff_t first,
                    const char *minima, ptrdiff_t columns) {
    uint16_t chosen[TILE_GROUPS];
    ptrdiff_t count = choose_groups(s, minima, columns, chosen);
    for (ptrdiff_t row = 0; count > 0 && row < s->sorting->group; row++) {
        if (waiting->count + count > WICK_SORT_TILE || waiting->count >= s->sorting->rows) {
            flush(s, x, waiting);
            count = choose_groups(s, minima, columns, chosen);
        }
        int64_t *places = waiting->places + waiting->count;
        for (ptrdiff_t i = 0; i < count; i++)
            places[i] = first + row * columns + chosen[i];
        waiting->count += count;
    }
}

static void scan_segment(selection *s, const char *x, ptrdiff_t first, ptrdiff_t end) {
    _Alignas(WICK_LINE_BYTES) char stage[8 * WICK_GROUP * TILE_GROUPS];
    const wick_sorting *sorting = s->sorting;
    const ptrdiff_t rows = sorting->group, groups = (end - first) / rows;
    for (ptrdiff_t done = 0; done < groups; done += TILE_GROUPS) {
        const ptrdiff_t columns = wick_lesser(TILE_GROUPS, groups - done);
        take_minima(
            sorting->leaves->least, &sorting->flip,
            wick_read_sequence(s->ranking.plan, x, first + done * rows, columns * rows, stage),
            sorting->element_size, rows, columns, s->minima + done * sorting->key_size);
    }
    if (groups >= sorting->kept)
        lower_bound(s, groups);

    queue waiting;
    waiting.count = 0;
    for (ptrdiff_t done = 0; done < groups; done += TILE_GROUPS)
        revisit(s, x, &waiting, first + done * rows, s->minima + done * sorting->key_size,
                wick_lesser(TILE_GROUPS, groups - done));
    if (waiting.count + rows > WICK_SORT_TILE)
        flush(s, x, &waiting);
    for (ptrdiff_t place = first + groups * rows; place < end; place++)
        waiting.places[waiting.count++] = place;
    flush(s, x, &waiting);
}

/* Leaves the best k of elements `first` to `end`, of which there must be that many. */
static void scan(selection *s, const char *x, ptrdiff_t first, ptrdiff_t end) {
    for (; first < end; first += s->sorting->segment)
        scan_segment(s, x, first, wick_lesser(first + s->sorting->segment, end));
    cut_back(s);
}

static void store(const selection *s, const wick_sequence *sequence) {
    const wick_sorting *sorting = wick_sorting_of(s->ranking.plan);
    for (ptrdiff_t i = 0; i < sorting->kept; i++) {
        wick_copy_element(sequence->starts[1] + i * sorting->steps[1],
                          sequence->starts[0] + s->places[i] * sorting->steps[0],
                          (size_t)sorting->element_size);
        *(int64_t *)(sequence->starts[2] + i * sorting->steps[2]) = s->places[i];
    }
}

typedef struct task {
    const wick_plan *plan;
    const wick_run *run;
    wick_sequence shared;
} task;

static void select_each(const void *argument, size_t thread, size_t first, size_t end) {
    const task *t = argument;
    for (size_t number = first; number < end; number++) {
        const wick_sequence sequence = wick_find_sequence(t->plan, t->run, (ptrdiff_t)number);
        selection s = begin_selection(t->plan, t->run, thread, 0);
        scan(&s, sequence.starts[0], 0, wick_sorting_of(t->plan)->length);
        store(&s, &sequence);
    }
}

/* There is a part, and a worker's space, for each thread. */
static void scan_parts(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const task *t = argument;
    const ptrdiff_t length = wick_sorting_of(t->plan)->length, share = length / t->plan->threads;
    for (ptrdiff_t part = (ptrdiff_t)first; part < (ptrdiff_t)end; part++) {
        selection s = begin_selection(t->plan, t->run, (size_t)part, 0);
        scan(&s, t->shared.starts[0], part * share,
             part + 1 < t->plan->threads ? (part + 1) * share : length);
    }
}

static void select_together(const task *t) {
    const wick_sorting *sorting = wick_sorting_of(t->plan);
    wick_share_work(t->plan->context, t->plan->threads, (size_t)t->plan->threads, scan_parts, t);
    selection all = begin_selection(t->plan, t->run, 0, sorting->kept);
    for (size_t part = 1; part < (size_t)t->plan->threads; part++) {
        const selection own = begin_selection(t->plan, t->run, part, sorting->kept);
        offer(&all, own.ranking.keys, own.places, sorting->kept);
    }
    cut_back(&all);
    store(&all, &t->shared);
}

void wick_select(const wick_plan *plan, const wick_run *run) {
    const ptrdiff_t count = wick_sorting_of(plan)->layout.axes.count;
    if (!wick_sorting_of(plan)->is_shared) {
        wick_share_work(plan->context, plan->threads, (size_t)count, select_each,
                        &(task){plan, .run = run});
        return;
    }
    for (ptrdiff_t number = 0; number < count; number++)
        select_together(&(task){plan, run, wick_find_sequence(plan, run, number)});
}
