/* Sorting a formula's loops into batch, columns, channels and windows. */
#include "describe.h"

/* Larger indices and longer sums are left to the general kernel, so that no plan overflows. */
#define LARGEST (INT64_C(1) << 56)
#define MOST_TERMS (INT64_C(1) << 40)

typedef struct sorter {
    const wick_formula *formula;
    const wick_access *accesses[WICK_ROLES];
    const wick_tensor *tensors[WICK_ROLES];
    wick_product *product;
    wick_loop loops[WICK_MAX_LOOPS];
    int uses[WICK_MAX_LOOPS][WICK_ROLES]; /* how many of an operand's indices each loop is in */
    int axis_of[WICK_MAX_LOOPS];          /* of x, for a loop that is part of a window; or -1 */
} sorter;

static const wick_loop single = {.extent = 1};

static bool is_moderate(int64_t x) {
    return x > -LARGEST && x < LARGEST;
}

/* The lowest and highest values of an index, before its division. */
static bool find_range(const wick_formula *formula, const wick_affine *index, int64_t range[2]) {
    range[0] = range[1] = index->offset;
    if (!is_moderate(index->offset) || !is_moderate(index->divisor) || index->divisor < 1)
        return false;
    for (int i = 0; i < formula->loops; i++) {
        int64_t reach;
        if (__builtin_mul_overflow(index->steps[i], formula->extents[i] - 1, &reach) ||
            !is_moderate(reach) || !is_moderate(index->steps[i]))
            return false;
        range[reach > 0] += reach;
    }
    return true;
}

static bool is_inside(const wick_formula *formula, const wick_affine *index, int64_t size) {
    int64_t range[2];
    return find_range(formula, index, range) && index->divisor == 1 && range[0] >= 0 &&
           range[1] < size;
}

static bool is_row(const sorter *s, int loop) {
    return loop < s->formula->output_loops && s->uses[loop][WICK_X] && !s->uses[loop][WICK_W];
}

static bool is_column(const sorter *s, int loop) {
    return loop < s->formula->output_loops && s->uses[loop][WICK_W] && !s->uses[loop][WICK_X];
}

/* Whether an access needs windows: it is padded, or it slides along a depth loop. */
static bool slides(const wick_formula *formula, const wick_access *access) {
    bool found = access->is_padded;
    for (int axis = 0; axis < WICK_MAX_RANK; axis++) {
        bool has[2] = {false, false};
        for (int i = 0; i < formula->loops; i++)
            has[i < formula->output_loops] |= access->indices[axis].steps[i] != 0;
        found |= has[0] && has[1];
    }
    return found;
}

static void give_roles(sorter *s, const wick_tensor *operands) {
    const wick_formula *formula = s->formula;
    const wick_access *first = &formula->factors[0], *second = &formula->factors[1];
    const bool swaps = first->is_padded != second->is_padded ? second->is_padded
                       : slides(formula, first) != slides(formula, second)
                           ? slides(formula, second)
                           : second->operand < first->operand;
    const wick_access *accesses[] = {swaps ? second : first, swaps ? first : second, &formula->out,
                                     &formula->bias};
    for (int role = 0; role < WICK_ROLES; role++) {
        static const wick_tensor absent = {0};
        const int operand = accesses[role]->operand;
        const bool is_given = operand >= 0 && operands[operand].dtype;
        s->accesses[role] = accesses[role];
        s->tensors[role] = is_given ? &operands[operand] : &absent;
        s->product->operands[role] = is_given ? operand : -1;
        for (int axis = 0; axis < s->tensors[role]->rank; axis++)
            for (int i = 0; i < formula->loops; i++)
                s->uses[i][role] += accesses[role]->indices[axis].steps[i] != 0;
    }
}

/* An axis of x is a window if a row loop and at most one depth loop have it to themselves. */
static bool claim_window(sorter *s, int axis) {
    const wick_affine *index = &s->accesses[WICK_X]->indices[axis];
    int found[2] = {-1, -1}; /* the loops of rows and of taps */
    int64_t range[2];
    for (int i = 0; i < s->formula->loops; i++) {
        const bool is_depth = i >= s->formula->output_loops;
        if (index->steps[i] == 0)
            continue;
        if (found[is_depth] >= 0 || s->uses[i][WICK_X] > 1 ||
            !(is_depth || (is_row(s, i) && index->steps[i] > 0)))
            return false;
        found[is_depth] = i;
    }
    if (found[0] < 0 || !find_range(s->formula, index, range) ||
        !(s->accesses[WICK_X]->is_padded ||
          is_inside(s->formula, index, s->tensors[WICK_X]->shape[axis])))
        return false;
    for (int i = 0; i < 2 && found[i] >= 0; i++)
        s->axis_of[found[i]] = axis;
    return true;
}

/* Folds an index that is always in range into its loops' strides. */
static bool add_strides(sorter *s, wick_role role, int axis) {
    const wick_affine *index = &s->accesses[role]->indices[axis];
    const int64_t stride = s->tensors[role]->strides[axis];
    if (!is_inside(s->formula, index, s->tensors[role]->shape[axis]))
        return false;
    s->product->origins[role] += index->offset * stride;
    for (int i = 0; i < s->formula->loops; i++) {
        if (s->loops[i].extent > 1)
            s->loops[i].strides[role] += index->steps[i] * stride;
        if (role == WICK_OUT && index->steps[i]) {
            s->loops[i].axis = axis;
            s->loops[i].scale = s->loops[i].extent > 1 ? index->steps[i] : 0;
        }
    }
    return true;
}

/* Of the loops that could be the columns, or else the channels, the longest; or -1. */
static int longest(const sorter *s, bool wants_columns) {
    int best = -1;
    for (int i = 0; i < s->formula->loops; i++)
        if ((wants_columns ? is_column(s, i)
                           : i >= s->formula->output_loops && s->axis_of[i] < 0) &&
            (best < 0 || s->loops[i].extent > s->loops[best].extent))
            best = i;
    return best;
}

static wick_window plain_window(wick_loop loop, bool is_depth) {
    wick_window window = {.rows = loop};
    wick_make_plain(&window);
    if (is_depth) {
        window.taps = window.rows;
        window.rows = single;
    }
    return window;
}

static wick_window sliding_window(sorter *s, int row) {
    const int axis = s->axis_of[row];
    const wick_affine *index = &s->accesses[WICK_X]->indices[axis];
    wick_window window = plain_window(s->loops[row], false);
    window.offset = index->offset;
    window.step = index->steps[row];
    window.divisor = index->divisor;
    window.size = s->tensors[WICK_X]->shape[axis];
    window.stride = window.size > 1 ? s->tensors[WICK_X]->strides[axis] : 0;
    for (int i = s->formula->output_loops; i < s->formula->loops; i++) {
        if (s->axis_of[i] == axis) {
            window.taps = s->loops[i];
            window.dilation = index->steps[i];
        }
    }
    if (window.dilation < 0) { /* the same terms, from the last tap to the first */
        window.offset += window.dilation * (window.taps.extent - 1);
        window.dilation = -window.dilation;
        s->product->origins[WICK_W] += window.taps.strides[WICK_W] * (window.taps.extent - 1);
        window.taps.strides[WICK_W] = -window.taps.strides[WICK_W];
    }
    return window;
}

/* Places the first `count` loops, which leave out the sum's if it is empty. */
static bool place_loops(sorter *s, int count) {
    wick_product *product = s->product;
    const int columns = longest(s, true), channels = longest(s, false);
    product->columns = columns < 0 ? single : s->loops[columns];
    product->channels = channels < 0 ? single : s->loops[channels];
    if (count < s->formula->loops)
        product->channels.extent = 0;
    for (int i = 0; i < count; i++) {
        const bool is_depth = i >= s->formula->output_loops;
        if (s->uses[i][WICK_BIAS] && (is_depth || is_row(s, i)))
            return false;
        if (i == columns || i == channels || (is_depth && s->axis_of[i] >= 0))
            continue;
        if (is_depth || is_row(s, i)) {
            if (product->window_count == WICK_MAX_WINDOWS)
                return false;
            product->windows[product->window_count++] =
                s->axis_of[i] < 0 ? plain_window(s->loops[i], is_depth) : sliding_window(s, i);
        } else if (s->loops[i].extent > 1) {
            if (product->batch_count == WICK_MAX_BATCH_LOOPS)
                return false;
            product->batch[product->batch_count++] = s->loops[i];
        }
    }
    if (product->batch_count == 0)
        product->batch[product->batch_count++] = single;
    if (product->window_count == 0)
        product->windows[product->window_count++] = plain_window(single, false);
    return true;
}

bool wick_sort_loops(const wick_formula *formula, const wick_tensor *operands,
                     wick_product *product) {
    sorter s = {.formula = formula, .product = product};
    *product = (wick_product){0};
    int64_t terms = 1;
    for (int i = 0; i < formula->loops; i++) {
        s.loops[i].extent = formula->extents[i];
        s.axis_of[i] = -1;
        if (formula->extents[i] < (i < formula->output_loops) ||
            (i >= formula->output_loops &&
             (__builtin_mul_overflow(terms, formula->extents[i], &terms) || terms > MOST_TERMS)))
            return false;
    }
    give_roles(&s, operands);
    if (product->operands[WICK_X] < 0 || product->operands[WICK_W] < 0)
        return false;
    for (wick_role role = terms ? WICK_X : WICK_OUT; role < WICK_ROLES; role++)
        for (int axis = 0; axis < s.tensors[role]->rank; axis++)
            if (!(role == WICK_X && claim_window(&s, axis)) && !add_strides(&s, role, axis))
                return false;
    return place_loops(&s, terms ? formula->loops : formula->output_loops);
}
