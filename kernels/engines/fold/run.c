/* Running an op on rows: each tile through its passes, and the tree that merges pieces' totals.
 *
 * The tree is a binary counter. A piece's totals go on a stack, and the top two levels merge
 * whenever they stand for equally many pieces. A part is a whole subtree, so threads change
 * nothing. */
#include <string.h>

#include "tile.h"

enum {
    FEW_ALARMS = 8 /* a loop reads these sooner than memcmp does */
};

typedef struct job {
    const wick_plan *plan;
    const wick_run *run;
    bool streams;
    const wick_row_tile *shared; /* the rest is for threads that share a tile */
    const wick_fold_pass *pass;
    bool only_totals;
} job;

/* Some of a pass's slots, in one of their arrays. */
typedef struct tuple {
    char *area;
    int first;
    ptrdiff_t array;
} tuple;

static tuple states(const wick_fold_pass *pass, char *area, ptrdiff_t array) {
    return (tuple){area, pass->first_state, array};
}

static tuple prefixes(const wick_fold_pass *pass, char *area, ptrdiff_t array) {
    return (tuple){area, pass->first_state + pass->states, array};
}

static char *member(const wick_row_tile *tile, tuple t, int i) {
    return wick_slot_array(tile, t.area, t.first + i, t.array);
}

/* A leaf that takes rows as its columns. */
static void begin_call(const wick_row_tile *tile, wick_tile *call) {
    call->rows = 1;
    call->columns = (size_t)tile->rows;
    call->params = wick_schedule_of(tile->plan)->layout.params;
}

static void merge(const wick_row_tile *tile, const wick_fold_pass *pass, tuple to, tuple earlier,
                  tuple later) {
    wick_tile call;
    begin_call(tile, &call);
    for (int i = 0; i < pass->states; i++) {
        call.operands[i] = (wick_rows){member(tile, earlier, i), 0, 1};
        call.operands[pass->states + i] = (wick_rows){member(tile, later, i), 0, 1};
        call.operands[2 * pass->states + i] = (wick_rows){member(tile, to, i), 0, 1};
    }
    pass->merge(&call);
}

static void copy(const wick_row_tile *tile, const wick_fold_pass *pass, tuple to, tuple from) {
    const wick_fold_slot *slots = wick_schedule_of(tile->plan)->leaves->slots;
    for (int i = 0; i < pass->states; i++)
        memcpy(member(tile, to, i), member(tile, from, i),
               (size_t)tile->rows * slots[to.first + i].size);
}

static void clear(const wick_row_tile *tile, const wick_fold_pass *pass, tuple t) {
    const wick_fold_slot *slots = &wick_schedule_of(tile->plan)->leaves->slots[t.first];
    for (int i = 0; i < pass->states; i++)
        wick_move_grid(tile->plan->context->movers, slots[i].size,
                       (wick_grid){member(tile, t, i), 0, slots[i].size},
                       (wick_grid){(char *)&slots[i].identity, 0, 0}, 1, tile->rows);
}

static int level_after(ptrdiff_t pushed) {
    return __builtin_popcountll((unsigned long long)pushed);
}

/* Takes in the totals on top of the stack, which has had `pushed` before them. For a scan, each
 * level's prefix is the total of all that lies below it. */
static void push(const wick_row_tile *tile, const wick_fold_pass *pass, ptrdiff_t pushed,
                 bool with_prefixes) {
    int top = level_after(pushed);
    for (; pushed & 1; pushed /= 2, top--)
        merge(tile, pass, states(pass, tile->own, top - 1), states(pass, tile->own, top - 1),
              states(pass, tile->own, top));
    if (with_prefixes)
        merge(tile, pass, prefixes(pass, tile->own, top + 1), prefixes(pass, tile->own, top),
              states(pass, tile->own, top));
}

/* Leaves the total of all that was pushed at the bottom of the stack. */
static void collapse(const wick_row_tile *tile, const wick_fold_pass *pass, ptrdiff_t pushed) {
    if (pushed == 0)
        clear(tile, pass, states(pass, tile->own, 0));
    for (int top = level_after(pushed) - 1; top > 0; top--)
        merge(tile, pass, states(pass, tile->own, top - 1), states(pass, tile->own, top - 1),
              states(pass, tile->own, top));
}

static void run_pieces(wick_row_tile *tile, const wick_fold_pass *pass, ptrdiff_t first,
                       ptrdiff_t count, bool only_totals) {
    if (count == 1) {
        wick_run_piece(tile, pass, first, 0, only_totals);
        return;
    }
    const bool scans = wick_scans(wick_schedule_of(tile->plan)->leaves, pass);
    for (ptrdiff_t i = 0; i < count; i++) {
        wick_run_piece(tile, pass, first + i, level_after(i), only_totals);
        if (pass->states > 0)
            push(tile, pass, i, scans);
    }
    if (pass->states > 0)
        collapse(tile, pass, count);
}

static void fence(const job *j) {
    if (j->streams)
        j->plan->context->movers->fence();
}

static void run_parts(const void *argument, size_t thread, size_t first, size_t end) {
    const job *j = argument;
    const wick_fold_schedule *s = wick_schedule_of(j->plan);
    const wick_fold_pass *pass = j->pass;
    wick_row_tile tile = *j->shared;
    tile.own = j->run->workspace + thread * s->area_bytes;
    for (ptrdiff_t part = (ptrdiff_t)first; part < (ptrdiff_t)end; part++) {
        const ptrdiff_t piece = part * s->part_pieces, left = s->pieces - piece;
        if (j->only_totals)
            clear(&tile, pass, prefixes(pass, tile.own, 0));
        else if (wick_scans(s->leaves, pass))
            copy(&tile, pass, prefixes(pass, tile.own, 0),
                 prefixes(pass, tile.home, s->levels + part));
        run_pieces(&tile, pass, piece, wick_lesser(left, s->part_pieces), j->only_totals);
        copy(&tile, pass, states(pass, tile.home, s->levels + part), states(pass, tile.own, 0));
    }
    fence(j);
}

/* A scan's parts are first run for their totals, which give each its prefix. */
static void share_pass(job j, const wick_row_tile *tile, const wick_fold_pass *pass) {
    const wick_fold_schedule *s = wick_schedule_of(j.plan);
    const bool scans = wick_scans(s->leaves, pass);
    j.shared = tile;
    j.pass = pass;
    j.only_totals = scans;
    wick_share_work(j.plan->context, j.plan->threads, (size_t)s->parts, run_parts, &j);
    for (ptrdiff_t part = 0; part < s->parts && pass->states > 0; part++) {
        const int level = level_after(part);
        if (scans)
            copy(tile, pass, prefixes(pass, tile->home, s->levels + part),
                 prefixes(pass, tile->home, level));
        copy(tile, pass, states(pass, tile->home, level),
             states(pass, tile->home, s->levels + part));
        push(tile, pass, part, scans);
    }
    j.only_totals = false;
    if (scans)
        wick_share_work(j.plan->context, j.plan->threads, (size_t)s->parts, run_parts, &j);
    else if (pass->states > 0)
        collapse(tile, pass, s->parts);
}

/* Where several lanes share a row, gives each the total of all. */
static void join_lanes(const wick_row_tile *tile, const wick_fold_pass *pass) {
    const wick_fold_schedule *s = wick_schedule_of(tile->plan);
    const wick_movers *movers = tile->plan->context->movers;
    const wick_fold_slot *slots = &s->leaves->slots[pass->first_state];
    const tuple lanes = states(pass, tile->home, 0), total = states(pass, tile->home, 1);
    const tuple next = states(pass, tile->home, 2);
    wick_row_tile joined = *tile;
    joined.rows = tile->rows / s->sharers;
    for (ptrdiff_t sharer = 0; sharer < s->sharers; sharer++) {
        for (int i = 0; i < pass->states; i++) {
            const ptrdiff_t size = slots[i].size;
            wick_move_grid(movers, size,
                           (wick_grid){member(tile, sharer ? next : total, i), 0, size},
                           (wick_grid){member(tile, lanes, i) + sharer * s->sharer_step * size, 0,
                                       s->row_step * size},
                           1, joined.rows);
        }
        if (sharer > 0)
            merge(&joined, pass, total, total, next);
    }
    for (int i = 0; i < pass->states; i++) {
        const ptrdiff_t size = slots[i].size;
        wick_move_grid(
            movers, size,
            (wick_grid){member(tile, lanes, i), s->sharer_step * size, s->row_step * size},
            (wick_grid){member(tile, total, i), 0, size}, s->sharers, joined.rows);
    }
}

static void finish(const wick_row_tile *tile, const wick_fold_pass *pass) {
    wick_tile call;
    begin_call(tile, &call);
    for (int i = 0; i < pass->finish_slots.count; i++)
        call.operands[i] =
            (wick_rows){wick_slot_array(tile, tile->home, pass->finish_slots.at[i], 0), 0, 1};
    pass->finish(&call);
}

static const uint32_t *alarms_of(const wick_row_tile *tile) {
    return (uint32_t *)wick_slot_array(tile, tile->home,
                                       wick_schedule_of(tile->plan)->leaves->alarm, 0);
}

static bool has_alarm(const wick_row_tile *tile) {
    const uint32_t *alarms = alarms_of(tile);
    if (tile->rows > FEW_ALARMS) /* they are all 0 if the first is, and each equals the next */
        return *alarms ||
               memcmp(alarms, alarms + 1, (size_t)(tile->rows - 1) * sizeof *alarms) != 0;
    for (ptrdiff_t row = 0; row < tile->rows; row++)
        if (alarms[row])
            return true;
    return false;
}

/* A detour may total in another order, so rows that did not need it get their usual totals back. */
static void restore_twins(const wick_row_tile *tile, const wick_fold_pass *pass) {
    const wick_fold_slot *slots = wick_schedule_of(tile->plan)->leaves->slots;
    const uint32_t *alarms = alarms_of(tile);
    for (int i = pass->first_state; i < pass->first_state + pass->states; i++) {
        char *own = wick_slot_array(tile, tile->home, i, 0);
        const char *usual = wick_slot_array(tile, tile->home, slots[i].twin, 0);
        for (ptrdiff_t row = 0; slots[i].twin && row < tile->rows; row++)
            if (!alarms[row])
                memcpy(own + row * slots[i].size, usual + row * slots[i].size, slots[i].size);
    }
}

static void run_pass(const job *j, wick_row_tile *tile, const wick_fold_pass *pass,
                     bool is_detour) {
    const wick_fold_schedule *s = wick_schedule_of(j->plan);
    if (wick_scans(s->leaves, pass))
        clear(tile, pass, prefixes(pass, tile->own, 0));
    if (s->parts > 0 && pass->slots.count > 0) /* a detour's first may only work out values */
        share_pass(*j, tile, pass);
    else if (pass->slots.count > 0)
        run_pieces(tile, pass, 0, s->pieces, false);
    if (s->sharers > 1 && pass->states > 0)
        join_lanes(tile, pass);
    if (is_detour)
        restore_twins(tile, pass);
    if (pass->finish)
        finish(tile, pass);
}

static void write_results(const wick_row_tile *tile, const uint8_t *results) {
    const wick_fold_schedule *s = wick_schedule_of(tile->plan);
    const wick_op *op = tile->plan->op;
    for (int i = op->input_count; i < wick_operand_count(op); i++) {
        if (wick_is_per_element(tile->plan, i))
            continue;
        const ptrdiff_t size = s->leaves->slots[i].size;
        char *from = wick_slot_array(tile, tile->home, results[i - op->input_count], 0);
        tile->plan->context->movers->move[wick_log2(size)](
            (wick_grid){tile->corners[i], 0, s->layout.kept.at[0].strides[i]},
            (wick_grid){from, 0, size * s->row_step}, 1, tile->rows / s->sharers);
    }
}

static void locate_tile(const job *j, ptrdiff_t index, wick_row_tile *tile) {
    const wick_fold_schedule *s = wick_schedule_of(j->plan);
    const wick_axis *axes = s->layout.kept.at;
    const int operands = wick_operand_count(j->plan->op);
    const ptrdiff_t rest = index < s->row_tiles ? 0 : index / s->row_tiles;
    const ptrdiff_t row = (index - rest * s->row_tiles) * s->tile_rows;
    tile->rows = wick_lesser(axes[0].size - row, s->tile_rows);
    tile->loaded = 0;
    for (int i = 0; i < operands; i++) { /* an empty operand's pointer may be null */
        const ptrdiff_t place =
            s->sharers == 1 || wick_is_per_element(j->plan, i) ? row : row / s->sharers;
        tile->corners[i] = (char *)((uintptr_t)j->run->data[i] +
                                    (uintptr_t)(s->layout.origins[i] + place * axes[0].strides[i]));
    }
    wick_seek(&s->layout.kept, 1, rest, tile->corners);
}

static void run_tiles(const void *argument, size_t thread, size_t first, size_t end) {
    const job *j = argument;
    const wick_fold_schedule *s = wick_schedule_of(j->plan);
    const wick_fold_leaves *leaves = s->leaves;
    const int folds = leaves->pass_count - leaves->passes[leaves->pass_count - 1].is_last;
    wick_row_tile tile;
    tile.plan = j->plan;
    tile.streams = j->streams;
    tile.own = tile.home = j->run->workspace + thread * s->area_bytes;
    for (size_t index = first; index < end; index++) {
        locate_tile(j, (ptrdiff_t)index, &tile);
        bool detours = false;
        for (int next = 0, stop = leaves->pass_count; next < stop;) {
            run_pass(j, &tile, &leaves->passes[next++], detours);
            if (next == folds && !detours && leaves->detour_count > 0 && has_alarm(&tile)) {
                detours = true;
                next = stop;
                stop += leaves->detour_count;
            }
        }
        write_results(&tile, detours ? leaves->detour_results : leaves->results);
    }
    fence(j);
}

/* An output that the last pass also reads is in the cache already, and gains nothing by streaming.
 */
static bool rereads_output(const wick_plan *plan, const wick_run *run) {
    const wick_fold_leaves *leaves = wick_schedule_of(plan)->leaves;
    const wick_fold_slots *last = &leaves->passes[leaves->pass_count - 1].slots;
    const int operands = wick_operand_count(plan->op);
    for (int i = 0; i < last->reads; i++)
        for (int output = plan->op->input_count; output < operands; output++)
            if (last->at[i] < operands && run->data[last->at[i]] == run->data[output])
                return true;
    return false;
}

void wick_run_rows(const wick_plan *plan, const wick_run *run) {
    const wick_fold_schedule *s = wick_schedule_of(plan);
    const job j = {
        .plan = plan, .run = run, .streams = plan->streams && !rereads_output(plan, run)};
    if (s->parts > 0)
        run_tiles(&j, (size_t)plan->threads, 0, (size_t)s->tiles);
    else
        wick_share_work(plan->context, plan->threads, (size_t)s->tiles, run_tiles, &j);
}
