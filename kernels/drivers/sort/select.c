/* topk without sorting the sequence. Elements that beat the k-th best so far become candidates, and
 * when there is no room for more, a sort cuts them back to k. Of random elements, few ever do. */
#include <string.h>

#include "sorting.h"

/* Candidates with equal keys are in order of index. */
typedef struct selection {
    wick_ranking ranking; /* their keys, and how many there are */
    int64_t *places;      /* their indices */
    int64_t bound;
    bool has_bound;
} selection;

static selection begin_selection(const wick_plan *plan, const wick_run *run, size_t worker,
                                 ptrdiff_t count) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    selection made = {
        wick_begin_ranking(plan, run->workspace, worker),
        .places = (int64_t *)(run->workspace + worker * sorting->worker_bytes + sorting->places)};
    made.ranking.rows = count;
    return made;
}

/* Leaves the best k, in order. */
static void cut_back(selection *s) {
    wick_ranking *ranking = &s->ranking;
    const wick_sorting *sorting = wick_sorting_of(ranking->plan);
    const ptrdiff_t kept = sorting->kept, size = sorting->key_size;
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
    s->bound = keys[kept - 1];
    s->has_bound = true;
}

static inline void offer(selection *s, int64_t key, int64_t place) {
    const wick_sorting *sorting = wick_sorting_of(s->ranking.plan);
    wick_set_word(s->ranking.keys, sorting->key_size, s->ranking.rows, key);
    s->places[s->ranking.rows] = place;
    s->ranking.rows += !s->has_bound | (key < s->bound);
    if (s->ranking.rows == sorting->rows)
        cut_back(s);
}

/* Leaves the best k of elements `first` to `end`, of which there must be that many. */
static void scan(selection *s, const char *x, ptrdiff_t first, ptrdiff_t end) {
    _Alignas(WICK_LINE_BYTES) char stage[8 * WICK_SORT_TILE], keys[8 * WICK_SORT_TILE],
        flags[8 * WICK_SORT_TILE];
    const wick_sorting *sorting = wick_sorting_of(s->ranking.plan);
    const ptrdiff_t size = sorting->key_size;
    for (ptrdiff_t at = first, count; at < end; at += count) {
        /* Tiles start small, as the bound soon goes stale. */
        const ptrdiff_t wanted = at - first > sorting->rows ? at - first : sorting->rows;
        count = wick_fewer(wick_fewer(wanted, WICK_SORT_TILE), end - at);
        const wick_word params[] = {sorting->flip, {.i64 = s->bound}};
        wick_map_tile(sorting->leaves->encode, params, count,
                      wick_read_sequence(s->ranking.plan, x, at, count, stage), keys, flags);
        const bool has_flags = s->has_bound;
        for (ptrdiff_t i = 0; i < count; i++) {
            if (has_flags && !flags[i * size]) {
                const char *next = memchr(flags + i * size, 0xff, (size_t)((count - i) * size));
                if (!next)
                    break;
                i = (next - flags) >> wick_log2(size);
            }
            offer(s, wick_word_at(keys, size, i), at + i);
        }
    }
    if (!s->has_bound || s->ranking.rows > sorting->kept)
        cut_back(s);
}

static void store(const selection *s, const wick_sequences *sequence) {
    const wick_sorting *sorting = wick_sorting_of(s->ranking.plan);
    for (ptrdiff_t i = 0; i < sorting->kept; i++) {
        wick_copy_element(sequence->starts[1] + i * sorting->steps[1],
                          sequence->starts[0] + s->places[i] * sorting->steps[0],
                          sorting->element_size);
        *(int64_t *)(sequence->starts[2] + i * sorting->steps[2]) = s->places[i];
    }
}

typedef struct task {
    const wick_plan *plan;
    const wick_run *run;
    wick_sequences shared;
} task;

static void select_each(const void *argument, size_t thread, size_t first, size_t end) {
    const task *t = argument;
    for (size_t number = first; number < end; number++) {
        const wick_sequences sequence = wick_find_sequences(t->plan, t->run, (ptrdiff_t)number, 1);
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
        for (ptrdiff_t i = 0; i < sorting->kept; i++)
            offer(&all, wick_word_at(own.ranking.keys, sorting->key_size, i), own.places[i]);
    }
    cut_back(&all);
    store(&all, &t->shared);
}

void wick_select(const wick_plan *plan, const wick_run *run) {
    const ptrdiff_t count = plan->layout.elements;
    if (!wick_sorting_of(plan)->is_shared) {
        wick_share_work(plan->context, plan->threads, (size_t)count, select_each,
                        &(task){plan, .run = run});
        return;
    }
    for (ptrdiff_t number = 0; number < count; number++)
        select_together(&(task){plan, run, wick_find_sequences(plan, run, number, 1)});
}
