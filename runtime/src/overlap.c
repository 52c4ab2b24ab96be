/* Whether operands share memory, and the other checks on data pointers. */
#include "plan.h"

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

static void add_term(search *s, ptrdiff_t stride, ptrdiff_t least, ptrdiff_t most) {
    int place = s->rank++;
    for (; place > 0 && s->terms[place - 1].stride > stride; place--)
        s->terms[place] = s->terms[place - 1];
    s->terms[place] = (struct term){.stride = stride, .least = least, .most = most};
}

static void finish_terms(search *s) {
    s->steps = MAX_STEPS;
    for (int i = 1; i < s->rank; i++) {
        const struct term *smaller = &s->terms[i - 1];
        s->terms[i].below = smaller->below + smaller->least * smaller->stride;
        s->terms[i].above = smaller->above + smaller->most * smaller->stride;
    }
}

static ptrdiff_t floor_divide(ptrdiff_t a, ptrdiff_t b) {
    return a >= 0 && a < b ? 0 : a / b - (a % b < 0);
}

/* Whether the first `count` terms can sum to `distance`; with `must_move`, not by all being 0. */
static bool can_reach(search *s, int count, ptrdiff_t distance, bool must_move) {
    if (count == 0)
        return distance == 0 && !must_move;
    const struct term *term = &s->terms[count - 1];
    const ptrdiff_t low = -floor_divide(term->above - distance, term->stride);
    const ptrdiff_t high = floor_divide(distance - term->below, term->stride);
    for (ptrdiff_t k = wick_greater(low, term->least); k <= high && k <= term->most; k++)
        if (--s->steps < 0 || can_reach(s, count - 1, distance - k * term->stride, must_move && !k))
            return true;
    return false;
}

static wick_status refuse_overlap(const wick_op *op, int output, const char *other,
                                  bool may_be_same) {
    return wick_fail(WICK_ERROR_OVERLAP, "%s: the output %s overlaps %s; %s", op->name,
                     op->operand_names[output], other,
                     may_be_same
                         ? "an output must be exactly an input, or apart from every other operand"
                         : "these two must be apart");
}

static wick_status refuse_pointer(const wick_op *op, const char *name, const wick_extent *extent,
                                  const void *data) {
    if (!data)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the data pointer of %s is null", op->name, name);
    if ((uintptr_t)data % (size_t)extent->alignment)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: the data of %s, at %p, is not aligned to its %td-byte elements",
                         op->name, name, data, extent->alignment);
    return wick_fail(WICK_ERROR_SHAPE, "%s: %s is too large: its strides overflow the address %p",
                     op->name, name, data);
}

static ptrdiff_t last_index(const wick_tensor *x, int axis) {
    return x->strides[axis] == 0 ? 0 : (ptrdiff_t)x->shape[axis] - 1;
}

/* Sets up the differences, in elements, between one of `other` and one of `own`. Returns false
 * unless each stride of `other` is also one of `own`. */
static bool begin_search(search *s, const wick_tensor *own, const wick_tensor *other) {
    uint32_t matched = 0;
    s->rank = 0;
    for (int turn = 0; turn < 2 * own->rank; turn++) {
        const int axis = turn < own->rank ? turn : turn - own->rank;
        const ptrdiff_t stride = (ptrdiff_t)own->strides[axis], last = last_index(own, axis);
        if ((last > 0) != (turn < own->rank)) /* an axis of size 1 takes only what is left */
            continue;
        ptrdiff_t back = 0;
        for (int i = 0; i < other->rank && back == 0; i++) {
            back = other->strides[i] == stride && !(matched >> i & 1) ? last_index(other, i) : 0;
            matched |= (uint32_t)(back > 0) << i;
        }
        if (last > 0 || back > 0)
            add_term(s, wick_magnitude(stride), stride > 0 ? -back : -last,
                     stride > 0 ? last : back);
    }
    finish_terms(s);
    for (int i = 0; i < other->rank; i++)
        if (last_index(other, i) > 0 && !(matched >> i & 1))
            return false;
    return true;
}

/* Whether each axis steps over all of those after it, as in any slice of a row-major tensor. */
static bool is_nested(const wick_tensor *x) {
    ptrdiff_t span = 0;
    for (int axis = x->rank; axis-- > 0;) {
        if (x->shape[axis] == 1)
            continue;
        if (wick_magnitude(x->strides[axis]) <= span)
            return false;
        span += wick_magnitude(x->strides[axis]) * (x->shape[axis] - 1);
    }
    return true;
}

wick_status wick_check_output(const wick_op *op, int operand, const wick_tensor *x) {
    if (x->format) {
        const wick_tensor storage = wick_storage_of(x);
        return wick_check_output(op, operand, &storage);
    }
    if (is_nested(x))
        return WICK_OK;
    bool repeats = false;
    for (int axis = 0; axis < x->rank; axis++)
        repeats |= x->shape[axis] > 1 && x->strides[axis] == 0;
    search s;
    if (!repeats && begin_search(&s, x, x) && !can_reach(&s, s.rank, 0, true))
        return WICK_OK;
    return wick_fail(WICK_ERROR_OVERLAP,
                     "%s: the output %s overlaps itself, with shape %s and strides %s", op->name,
                     op->operand_names[operand], wick_format_shape(x->rank, x->shape).text,
                     wick_format_shape(x->rank, x->strides).text);
}

typedef struct footprint {
    const wick_tensor *x;
    const void *data;
    uintptr_t low, high; /* equal if it has no elements */
} footprint;

static bool find_footprint(const wick_tensor *x, const wick_extent *extent, const void *data,
                           footprint *found) {
    *found = (footprint){x, data, 0, 0};
    return extent->bytes == 0 || wick_locate(extent, data, &found->low, &found->high);
}

static bool is_same_view(const wick_tensor *a, const wick_tensor *b) {
    for (int i = a->rank - 1, j = b->rank - 1; i >= 0 || j >= 0; i--, j--) {
        const int64_t size = i >= 0 ? a->shape[i] : 1;
        if (size != (j >= 0 ? b->shape[j] : 1) || (size > 1 && a->strides[i] != b->strides[j]))
            return false;
    }
    return true;
}

/* For operands whose ranges meet: whether they are one view, if they may be, or share nothing. */
static bool may_interleave(const footprint *output, const footprint *other, bool may_be_same) {
    const ptrdiff_t size = wick_dtype_bytes[output->x->dtype];
    const ptrdiff_t distance =
        (ptrdiff_t)((uintptr_t)other->data - (uintptr_t)output->data) >> wick_log2(size);
    if (size != wick_dtype_bytes[other->x->dtype] || output->x->format || other->x->format)
        return false;
    if (may_be_same && distance == 0 && is_same_view(output->x, other->x))
        return true;
    search s;
    if (begin_search(&s, output->x, other->x))
        return !can_reach(&s, s.rank, distance, false);
    return begin_search(&s, other->x, output->x) && !can_reach(&s, s.rank, -distance, false);
}

static inline bool may_coexist(const footprint *output, const footprint *other, bool may_be_same) {
    return output->low >= other->high || other->low >= output->high ||
           may_interleave(output, other, may_be_same);
}

wick_status wick_check_apart(const wick_plan *plan, const wick_run *run) {
    const wick_op *op = plan->op;
    const int count = wick_operand_count(op);
    footprint found[WICK_MAX_OPERANDS], extra;
    for (int i = 0; i < count; i++) {
        if (!find_footprint(&plan->operands[i], &plan->extents[i], run->data[i], &found[i]))
            return refuse_pointer(op, op->operand_names[i], &plan->extents[i], run->data[i]);
        for (int j = 0; i >= op->input_count && j < i; j++) {
            const bool may_be_same =
                j < op->input_count && (plan->in_place >> i & plan->in_place >> j & 1);
            if (!may_coexist(&found[i], &found[j], may_be_same))
                return refuse_overlap(op, i, op->operand_names[j], may_be_same);
        }
    }
    for (size_t j = 0; j < plan->extra_count; j++) {
        const void *data = wick_extra_data(plan, run, j);
        const wick_extent extent = wick_extent_of(&plan->extras[j]);
        if (!find_footprint(&plan->extras[j], &extent, data, &extra))
            return refuse_pointer(op, wick_extra_name(op, j).text, &extent, data);
        for (int i = op->input_count; i < count; i++)
            if (!may_coexist(&found[i], &extra, plan->extras_in_place))
                return refuse_overlap(op, i, wick_extra_name(op, j).text, plan->extras_in_place);
    }
    return WICK_OK;
}
