/* Whether operands share memory, and the other checks on data pointers. */
#include "layout.h"

/* Two elements meet when their offsets differ by a sum of multiples of the strides. This searches
 * for such a sum from the largest stride down. For ordinary views each axis leaves two candidates
 * at most; a contrived one may run out of steps, and then counts as overlapping. */
typedef struct search {
    int rank;
    struct term {
        ptrdiff_t stride, least, most; /* the stride is positive; the others bound its multiple */
        ptrdiff_t below, above;        /* how far the smaller strides reach */
    } terms[WICK_MAX_RANK];
    long steps;
} search;

enum {
    MAX_STEPS = 1 << 20
};

/* Sets up the differences between an element of `other` and an element of `own`. Returns false
 * unless their strides are equal, apart from the axes that `other` is broadcast along. */
static bool begin_search(search *s, const wick_layout *layout, const wick_placement *own,
                         const wick_placement *other) {
    s->rank = layout->rank;
    s->steps = MAX_STEPS;
    for (int axis = 0; axis < layout->rank; axis++) {
        const ptrdiff_t stride = own->strides[axis], last = layout->shape[axis] - 1;
        const bool is_shared = other->strides[axis] == stride;
        if (!is_shared && other->strides[axis] != 0)
            return false;
        int place = axis;
        for (; place > 0 && s->terms[place - 1].stride > wick_magnitude(stride); place--)
            s->terms[place] = s->terms[place - 1];
        s->terms[place] = (struct term){.stride = wick_magnitude(stride),
                                        .least = is_shared || stride < 0 ? -last : 0,
                                        .most = is_shared || stride > 0 ? last : 0};
    }
    for (int i = 1; i < s->rank; i++) {
        const struct term *smaller = &s->terms[i - 1];
        s->terms[i].below = smaller->below + smaller->least * smaller->stride;
        s->terms[i].above = smaller->above + smaller->most * smaller->stride;
    }
    return own->size == other->size;
}

static ptrdiff_t floor_divide(ptrdiff_t a, ptrdiff_t b) {
    return a / b - (a % b < 0);
}

/* Whether the first `count` terms can sum to `distance`; with `must_move`, not by all being 0. */
static bool can_reach(search *s, int count, ptrdiff_t distance, bool must_move) {
    if (count == 0)
        return distance == 0 && !must_move;
    const struct term *term = &s->terms[count - 1];
    const ptrdiff_t low = -floor_divide(term->above - distance, term->stride);
    const ptrdiff_t high = floor_divide(distance - term->below, term->stride);
    for (ptrdiff_t k = low > term->least ? low : term->least; k <= high && k <= term->most; k++)
        if (--s->steps < 0 || can_reach(s, count - 1, distance - k * term->stride, must_move && !k))
            return true;
    return false;
}

static bool overlaps_itself(const wick_layout *layout, const wick_placement *placed) {
    bool is_nested = true;
    for (ptrdiff_t axis = 0, span = 0; axis < layout->rank; axis++) {
        const ptrdiff_t stride = wick_magnitude(placed->strides[axis]);
        if (stride == 0)
            return true;
        is_nested &= stride > span;
        span += stride * (layout->shape[axis] - 1);
    }
    search s;
    return !is_nested && begin_search(&s, layout, placed, placed) && can_reach(&s, s.rank, 0, true);
}

wick_status wick_check_outputs(const wick_request *request, const wick_layout *layout) {
    const wick_op *op = request->op;
    for (int i = op->input_count; i < layout->count; i++) {
        const wick_tensor *x = request->operands[i];
        if (overlaps_itself(layout, &layout->operands[i]))
            return wick_fail(WICK_ERROR_OVERLAP,
                             "%s: the output %s overlaps itself, with shape %s and strides %s",
                             op->name, op->operand_names[i],
                             wick_format_shape(x->rank, x->shape).text,
                             wick_format_shape(x->rank, x->strides).text);
    }
    return WICK_OK;
}

/* For operands whose byte ranges meet: whether one is exactly the other, or they share nothing. */
static bool may_share_range(const wick_layout *layout, const wick_placement *output,
                            const wick_placement *other, ptrdiff_t distance, bool is_input) {
    bool is_same = is_input && distance == 0 && output->size == other->size;
    for (int axis = 0; axis < layout->rank; axis++)
        is_same &= output->strides[axis] == other->strides[axis];
    search s;
    return is_same ||
           (begin_search(&s, layout, output, other) && !can_reach(&s, s.rank, distance, false));
}

static wick_status refuse_pointer(const wick_op *op, int operand, const wick_placement *placed,
                                  const void *data) {
    const char *name = op->operand_names[operand];
    if (!data)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the data pointer of %s is null", op->name, name);
    if ((uintptr_t)data % (size_t)placed->size)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: the data of %s, at %p, is not aligned to its %td-byte elements",
                         op->name, name, data, placed->size);
    return wick_fail(WICK_ERROR_SHAPE, "%s: %s is too large: its strides overflow the address %p",
                     op->name, name, data);
}

wick_status wick_check_data(const wick_op *op, const wick_layout *layout, void *const *data) {
    uintptr_t low[WICK_MAX_OPERANDS], high[WICK_MAX_OPERANDS];
    for (int i = 0; i < layout->count; i++) {
        const wick_placement *placed = &layout->operands[i];
        if (!wick_locate(placed, data[i], &low[i], &high[i]))
            return refuse_pointer(op, i, placed, data[i]);
        for (int j = 0; i >= op->input_count && j < i; j++) {
            const wick_placement *other = &layout->operands[j];
            if (low[i] < high[j] && low[j] < high[i] &&
                !may_share_range(layout, placed, other,
                                 (ptrdiff_t)((uintptr_t)data[j] - (uintptr_t)data[i]) +
                                     other->origin - placed->origin,
                                 j < op->input_count))
                return wick_fail(WICK_ERROR_OVERLAP,
                                 "%s: the output %s overlaps %s; an output must be exactly an "
                                 "input, or apart from every other operand",
                                 op->name, op->operand_names[i], op->operand_names[j]);
        }
    }
    return WICK_OK;
}
