/* Choosing the axis that an indexed op's vectors run along, by the estimated cost of each. */
#include <math.h>

#include "tiles.h"

enum {
    PLAIN_COLUMNS = 16384,  /* in a tile that needs no row of its own */
    STAGED_COLUMNS = 1024,  /* in any other */
    ROW_BYTES = 256 * 1024, /* for what one row stages, or for its table */
    TABLE_BYTES = 32,       /* for each pointer of each column, about */
    LEAST_COLUMNS = 16,
    SHORTEST_ROW = 16, /* in bytes, that every target can read at once */
    RUN_POINTERS = 16  /* an op with more is not searched for runs */
};

static bool is_along(const wick_indexed_schedule *s, const wick_axis *axis) {
    return wick_loop_of(axis) >= 0 && wick_loop_of(axis) == s->nest->along;
}

/* Whether a padded load's rows are adjacent elements throughout, or else all padding. */
static bool stays_whole(const wick_indexed_schedule *s, const wick_axis *axis,
                        const wick_row_load *load) {
    if (!load->is_counted || axis->strides[load->access] != 0)
        return false;
    const int64_t size = wick_slot_size(s, load->access, load->slot);
    return size == 0 || (size >= axis->size && wick_dense_bytes(s, load->access, load->slot) > 0);
}

static bool needs_table(const wick_indexed_schedule *s, const wick_axis *axis) {
    for (int i = 0; is_along(s, axis) && i < s->nest->load_count; i++)
        if (s->nest->loads[i].is_tabulated && !stays_whole(s, axis, &s->nest->loads[i]))
            return true;
    return false;
}

static bool writes_directly(const wick_indexed_schedule *s, const wick_axis *axis) {
    return axis->strides[0] == s->nest->accesses[0].size;
}

static wick_load_route route_along(const wick_indexed_schedule *s, const wick_axis *axis,
                                   const wick_row_load *load) {
    if (load->is_tabulated && is_along(s, axis))
        return needs_table(s, axis) ? WICK_LOAD_TABULATED : WICK_LOAD_DIRECT;
    if (load->access < 0 || (axis->strides[load->access] == 0 && load->can_splat))
        return WICK_LOAD_SPLAT;
    return axis->strides[load->access] == load->size ? WICK_LOAD_DIRECT : WICK_LOAD_MOVED;
}

/* How many of a row's pointers may be staged. */
static size_t staged_pointers(const wick_indexed_schedule *s, const wick_axis *axis) {
    size_t count = 0;
    for (int i = 0; i < s->nest->load_count; i++) {
        const wick_row_load *load = &s->nest->loads[i];
        if (load->access >= 0 && route_along(s, axis, load) == WICK_LOAD_MOVED)
            count += wick_pointers_of(s, load);
    }
    return count;
}

int64_t wick_column_limit(const wick_indexed_schedule *s, const wick_axis *axis) {
    const size_t bytes =
        needs_table(s, axis) ? s->pointers * TABLE_BYTES : staged_pointers(s, axis) * s->widest;
    bool is_plain = bytes == 0 && writes_directly(s, axis);
    for (int i = 0; i < s->nest->access_count; i++)
        is_plain &= !s->nest->accesses[i].is_padded;
    if (bytes <= ROW_BYTES / STAGED_COLUMNS)
        return is_plain ? PLAIN_COLUMNS : STAGED_COLUMNS;
    return (int64_t)(ROW_BYTES / bytes) & -LEAST_COLUMNS;
}

bool wick_is_steady(const wick_indexed_schedule *s, const wick_axis *axis) {
    bool is_steady = wick_loop_of(axis) < 0 ||
                     !(s->nest->counted >> wick_loop_of(axis) & 1 || is_along(s, axis));
    for (int i = 0; i < s->nest->access_count; i++)
        is_steady &= !s->nest->accesses[i].is_index || axis->strides[i] == 0;
    return is_steady;
}

wick_byte_range wick_readable_row(const wick_indexed_schedule *s, const wick_axis *axis,
                                  const wick_row_load *load) {
    if (load->slot < 0 || axis->strides[load->access] != 0)
        return (wick_byte_range){0, 0};
    const int64_t stride = (int64_t)s->strides[s->nest->accesses[load->access].operand][load->slot];
    const int64_t size = wick_slot_size(s, load->access, load->slot);
    if (size == 0 || wick_magnitude(stride) > WICK_LINE_BYTES)
        return (wick_byte_range){0, 0};
    const int64_t last = (size - 1) * stride;
    return (wick_byte_range){wick_lesser(last, 0), wick_greater(last, 0) + load->size};
}

static int slot_count(const wick_indexed_schedule *s, const wick_element_access *access) {
    return s->rule->operands[access->operand].slots.count;
}

bool wick_has_padding_rows(const wick_indexed_schedule *s, const wick_row_load *load) {
    const wick_element_access *access = &s->nest->accesses[load->access < 0 ? 0 : load->access];
    for (int slot = 0; access->is_padded && slot < slot_count(s, access); slot++)
        if (access->loops[slot] < 0 && slot != load->slot)
            return true;
    return false;
}

/* A row of padding must be as long as the rows that it stands for, so those cannot be far-flung.
 * And vectors may overlap, so an op that runs in place must have rows that wait in a buffer. */
static bool suits_shuffles(const wick_indexed_schedule *s, const wick_axis *axis) {
    bool suits =
        s->leaves->shuffling_body && (s->nest->overwritten < 0 || wick_indexed_row_axis(s) >= 0);
    for (int i = 0; suits && i < s->nest->load_count; i++) {
        const wick_row_load *load = &s->nest->loads[i];
        if (load->is_tabulated && wick_has_padding_rows(s, load)) {
            const wick_byte_range row = wick_readable_row(s, axis, load);
            suits = row.end > 0 && (row.end - row.first) / WICK_LINE_BYTES < s->axes.count;
        }
    }
    return suits;
}

/* Whether a vector body can take rows along an axis: each pointer must serve a whole row. */
static bool suits_vectors(const wick_indexed_schedule *s, const wick_axis *axis) {
    const wick_index_nest *nest = s->nest;
    if (!(s->leaves->body || nest->is_copy) || s->pointers > WICK_MAX_POINTERS ||
        wick_is_serial(axis))
        return false;
    if (nest->updated >= 0 && (is_along(s, axis) || !writes_directly(s, axis)))
        return false;
    if (wick_column_limit(s, axis) < (wick_indexed_row_axis(s) >= 0 ? axis->size : 1))
        return false;
    return needs_table(s, axis) ? suits_shuffles(s, axis)
                                : is_along(s, axis) || wick_is_steady(s, axis);
}

/* Gathering code multiplies subscripts by strides in 32 bits, and reads the first element of an
 * operand in place of padding. */
static bool suits_gathering(const wick_indexed_schedule *s, const wick_axis *axis) {
    bool suits = s->leaves->gather && s->taps < WICK_LONG_WINDOW;
    for (int i = 1; suits && i < s->nest->access_count; i++) {
        const wick_element_access *access = &s->nest->accesses[i];
        for (int slot = 0; slot < slot_count(s, access); slot++)
            suits &= access->loops[slot] >= 0 ||
                     (((uint64_t)wick_slot_size(s, i, slot) - 1) | (uint64_t)axis->strides[i] |
                      s->strides[access->operand][slot]) <= UINT32_MAX;
    }
    return suits;
}

/* Each access that slides along the window's last loop must be adjacent along it. */
static bool suits_folding(const wick_indexed_schedule *s) {
    const wick_folding *folding = s->nest->folding;
    bool suits = s->leaves->folding_body && s->values[s->nest->taps] > 0 &&
                 wick_folded_taps(s) <= WICK_MAX_POINTERS;
    for (int i = 0; suits && i < s->nest->access_count; i++)
        suits = folding->slots[i] < 0 || wick_dense_bytes(s, i, folding->slots[i]) > 0;
    return suits;
}

/* The longest other axis along which subscripts stay the same, if gathering code could share them;
 * or -1. */
static int sharing_axis(const wick_indexed_schedule *s, const wick_axis *columns) {
    int best = -1;
    for (int i = 0; i < s->axes.rank; i++) {
        const wick_axis *axis = &s->axes.at[i];
        if (axis != columns && axis->size > (best < 0 ? 1 : s->axes.at[best].size) &&
            wick_is_steady(s, axis))
            best = i;
    }
    return best;
}

/* The costs below are in cycles for each point. They need only be in the right order. */
static double scalar_cost(ptrdiff_t step) {
    return wick_magnitude(step) < WICK_LINE_BYTES ? 1.2 : 3;
}

static double cost_of_points(const wick_indexed_schedule *s, const wick_axis *axis) {
    double cost = scalar_cost(axis->strides[0]) + 40.0 / (double)axis->size;
    for (int i = 0; i < s->nest->load_count; i++) {
        const wick_row_load *load = &s->nest->loads[i];
        const ptrdiff_t step = load->access < 0 ? 0 : axis->strides[load->access];
        cost += (double)wick_pointers_of(s, load) * (1.5 + scalar_cost(step));
    }
    return cost;
}

static double cost_of_gathering(const wick_indexed_schedule *s, const wick_axis *axis) {
    const int sharing = sharing_axis(s, axis);
    const double rows =
        sharing < 0 ? 1 : (double)wick_lesser(s->axes.at[sharing].size, WICK_GATHERED_ROWS);
    double cost = (writes_directly(s, axis) ? 0.3 : 0.3 + scalar_cost(axis->strides[0])) +
                  (20 + 80 / rows) / (double)axis->size;
    for (int i = 0; i < s->nest->load_count; i++) {
        const wick_row_load *load = &s->nest->loads[i];
        const ptrdiff_t step = load->access < 0 ? 0 : axis->strides[load->access];
        cost += (double)wick_pointers_of(s, load) * (0.75 / rows + 0.7 * scalar_cost(step));
    }
    return cost;
}

static double cost_of_folding(const wick_indexed_schedule *s, const wick_axis *axis) {
    const double loads = s->nest->folding->inner_loads, taps = (double)s->values[s->nest->taps];
    return 16 + 40 / (double)axis->size + (8 + 4 * loads) * (double)wick_folded_taps(s) +
           0.04 * (double)s->widest * loads * taps;
}

/* A shuffle takes about one read for each vector that its elements would fill with their gaps. */
static double cost_of_shuffling(const wick_indexed_schedule *s, const wick_axis *axis,
                                const wick_row_load *load, double vector) {
    const wick_byte_range row = wick_readable_row(s, axis, load);
    const int64_t bytes = row.end - row.first;
    if (bytes < SHORTEST_ROW)
        return 2;
    return vector * (double)bytes /
           (double)(wick_slot_size(s, load->access, load->slot) * load->size);
}

/* A window over adjacent elements is staged by transposing them. */
static double cost_of_moving(const wick_indexed_schedule *s, const wick_axis *axis,
                             const wick_row_load *load) {
    const bool transposes = load->is_in_window && load->slot >= 0 && s->taps >= 8 &&
                            wick_dense_bytes(s, load->access, load->slot) > 0;
    return transposes ? 0.7 : scalar_cost(axis->strides[load->access]);
}

static double cost_of_vectors(const wick_indexed_schedule *s, const wick_axis *axis) {
    const double vector = 0.04 * s->nest->accesses[0].size, pointers = (double)s->pointers;
    const double columns = (double)axis->size, rows = (double)s->axes.count / columns;
    double cost = writes_directly(s, axis) ? vector : scalar_cost(axis->strides[0]);
    for (int i = 0; i < s->nest->load_count; i++) {
        const wick_row_load *load = &s->nest->loads[i];
        const wick_load_route route = route_along(s, axis, load);
        double each = vector;
        if (route == WICK_LOAD_MOVED)
            each += cost_of_moving(s, axis, load);
        if (route == WICK_LOAD_TABULATED && load->access >= 0)
            each += cost_of_shuffling(s, axis, load, vector);
        cost += each * (double)wick_pointers_of(s, load);
    }
    const double per_row = (s->nest->is_copy ? 6 : 24) + 4 * pointers;
    return cost + per_row / columns + (needs_table(s, axis) ? 12 * pointers / rows : 0);
}

/* Whether, from one column to the next, each tabulated access moves on by one element, and each
 * tabulated value stays as it was. */
static bool runs_on(const wick_indexed_schedule *s, const wick_word *last, const wick_word *next) {
    for (size_t pointer = 1; pointer < s->pointers; pointer++) {
        const wick_row_load *load = &s->nest->loads[wick_load_of(s, pointer)];
        const uint64_t due = load->access < 0 ? 0 : (uint64_t)load->size;
        if (load->is_tabulated && next[pointer].u64 - last[pointer].u64 != due)
            return false;
    }
    return true;
}

/* How many equal runs the columns fall into, if they are long; or 0. */
static size_t count_runs(const wick_plan *plan, const wick_indexed_schedule *s) {
    const wick_axis *axis = &s->axes.at[0];
    bool is_plain = s->pointers <= RUN_POINTERS && axis->size <= STAGED_COLUMNS &&
                    wick_is_steady(s, &s->axes.at[1]);
    for (int i = 0; i < s->nest->access_count; i++)
        is_plain &= !s->nest->accesses[i].is_padded && !s->nest->accesses[i].is_index;
    for (int i = 0; i < s->nest->load_count; i++)
        is_plain &= s->routes[i] != WICK_LOAD_MOVED;
    wick_walk walk = {.params = plan->params,
                      .values = s->values,
                      .strides = s->strides,
                      .steps = axis->strides,
                      .along = UINT64_MAX,
                      .loop = wick_loop_of(axis)};
    wick_word pointers[(LEAST_COLUMNS + 1) * RUN_POINTERS] = {0};
    int64_t length = 0;
    for (int64_t first = 0; is_plain && first + 1 < axis->size; first += LEAST_COLUMNS) {
        walk.at[wick_loop_of(axis)] = first;
        walk.count = axis->size - first > LEAST_COLUMNS ? LEAST_COLUMNS + 1 : axis->size - first;
        is_plain = s->nest->locate(&walk, pointers);
        for (size_t i = 1; is_plain && i < (size_t)walk.count; i++) {
            const int64_t column = first + (int64_t)i;
            if (runs_on(s, &pointers[(i - 1) * s->pointers], &pointers[i * s->pointers]))
                continue;
            length = length ? length : column;
            is_plain = length >= LEAST_COLUMNS && column % length == 0 && axis->size % length == 0;
        }
    }
    return !is_plain ? 0 : length ? (size_t)(axis->size / length) : 1;
}

/* Whether two accesses lie at the same distance in every tile, and have the same padding. */
static bool move_together(const wick_indexed_schedule *s, int one, int other) {
    const wick_element_access *a = &s->nest->accesses[one], *b = &s->nest->accesses[other];
    bool together = a->operand == b->operand && !a->is_padded && !b->is_padded;
    for (int axis = 0; together && axis < s->axes.rank; axis++)
        together = s->axes.at[axis].strides[one] == s->axes.at[axis].strides[other];
    return together || one == other;
}

static int find_leader(const wick_indexed_schedule *s, int load) {
    const wick_row_load *loads = s->nest->loads;
    for (int i = 0; s->routes[load] == WICK_LOAD_MOVED; i++)
        if (s->routes[i] == WICK_LOAD_MOVED &&
            move_together(s, loads[i].access, loads[load].access))
            return i;
    return -1;
}

/* Columns that fall into runs need no table: each run is read in place. */
static void route_loads(const wick_plan *plan, wick_indexed_schedule *s) {
    const wick_index_nest *nest = s->nest;
    for (int i = 0; i < nest->load_count; i++)
        s->routes[i] = (uint8_t)route_along(s, &s->axes.at[0], &nest->loads[i]);
    const bool has_table = needs_table(s, &s->axes.at[0]);
    const size_t runs = has_table ? count_runs(plan, s) : 0;
    s->runs = runs ? runs : 1;
    s->is_tabulated = has_table && runs == 0;
    s->is_separated = s->is_tabulated && wick_is_worth_separating(s);
    s->staged_pointers = staged_pointers(s, &s->axes.at[0]);
    s->stages_all = s->taps > 1;
    for (int i = 0; i < nest->load_count; i++) {
        if (runs && s->routes[i] == WICK_LOAD_TABULATED)
            s->routes[i] = nest->loads[i].access < 0 ? WICK_LOAD_SPLAT : WICK_LOAD_DIRECT;
        s->splats |= (uint32_t)(s->routes[i] == WICK_LOAD_SPLAT) << i;
        s->stages_all &= s->routes[i] != WICK_LOAD_DIRECT;
        s->leaders[i] = (int8_t)find_leader(s, i);
    }
}

/* Rows are the axis that gathering code shares subscripts along, or else one that isn't short. */
static void choose_rows(wick_indexed_schedule *s) {
    const int sharing = s->method == WICK_BY_GATHERING ? sharing_axis(s, &s->axes.at[0]) : -1;
    if (sharing > 0)
        wick_promote_axis(&s->axes, sharing, 1);
    for (int i = 2; sharing < 0 && i < s->axes.rank && s->nest->updated < 0; i++)
        if (s->axes.at[1].size < 4 && s->axes.at[i].size > s->axes.at[1].size)
            wick_promote_axis(&s->axes, i, 1);
    s->steady_axes = 0;
    for (int i = 0; i < s->axes.rank; i++)
        s->steady_axes |= (uint32_t)wick_is_steady(s, &s->axes.at[i]) << i;
}

/* Of a method along an axis; or infinity, if it cannot run there. */
static double cost_of(const wick_indexed_schedule *s, const wick_axis *axis,
                      wick_indexed_method method) {
    switch (method) {
    case WICK_BY_GATHERING: return suits_gathering(s, axis) ? cost_of_gathering(s, axis) : HUGE_VAL;
    case WICK_BY_FOLDING: return suits_folding(s) ? cost_of_folding(s, axis) : HUGE_VAL;
    case WICK_BY_ROWS: return suits_vectors(s, axis) ? cost_of_vectors(s, axis) : HUGE_VAL;
    default: return cost_of_points(s, axis);
    }
}

/* Of an update's serial axes only the innermost may come first, as they keep their order. */
double wick_choose_columns(const wick_plan *plan, wick_indexed_schedule *s) {
    const int forced = wick_indexed_row_axis(s);
    double least = 0;
    int best = -1;
    bool has_serial = false;
    for (int i = 0; i < s->axes.rank; has_serial |= wick_is_serial(&s->axes.at[i++])) {
        const wick_axis *axis = &s->axes.at[i];
        if ((forced >= 0 && i != forced) || (wick_is_serial(axis) && has_serial))
            continue;
        for (wick_indexed_method method = WICK_BY_POINTS; method <= WICK_BY_ROWS; method++) {
            const double cost = cost_of(s, axis, method);
            if (best < 0 || cost < least) {
                best = i;
                least = cost;
                s->method = method;
            }
        }
    }
    wick_promote_axis(&s->axes, best, 0);
    choose_rows(s);
    s->is_tabulated = s->is_separated = false;
    s->staged_pointers = s->splats = 0;
    s->runs = 1;
    if (s->method == WICK_BY_ROWS)
        route_loads(plan, s);
    return least;
}
