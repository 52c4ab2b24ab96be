/* Describing a call of a tile op: its formula, with each group of axes spelt out, and its product.
 */
#include "describe.h"

#include "../indexed/indexed.h"

typedef struct describing {
    const wick_geometry *geometry;
    const wick_shape_rule *rule;
    const wick_formula_leaves *leaves;
    wick_formula grouped;
    int firsts[WICK_MAX_LOOPS + 1]; /* where each of its loops starts, once spelt out */
} describing;

static void clear(wick_formula *formula) {
    wick_access *accesses[] = {&formula->factors[0], &formula->factors[1], &formula->out,
                               &formula->bias};
    *formula = (wick_formula){.bias.operand = -1};
    for (int i = 0; i < WICK_ROLES; i++)
        for (int axis = 0; axis < WICK_MAX_RANK; axis++)
            accesses[i]->indices[axis].divisor = 1;
}

/* An operand's group is matched with the end of the loop's, and an axis of size 1 is broadcast. */
static void spell_group(const describing *d, const wick_affine *index, wick_group own,
                        wick_affine *to) {
    int loop = 0;
    while (index->steps[loop] == 0)
        loop++;
    for (int i = 0; i < own.rank; i++)
        to[i].steps[d->firsts[loop + 1] - own.rank + i] = own.sizes[i] != 1;
}

/* An axis that the operand lacks has size 1, so it is dropped if its index is always 0. */
static bool is_always_zero(const describing *d, const wick_affine *index) {
    bool is_zero = index->offset == 0;
    for (int loop = 0; loop < d->grouped.loops; loop++)
        is_zero &= index->steps[loop] == 0 || d->grouped.extents[loop] == 1;
    return is_zero;
}

static bool spell_access(const describing *d, const wick_access *from, wick_access *to, int rank) {
    const wick_slots *slots = &d->rule->operands[from->operand].slots;
    int axis = 0;
    to->operand = from->operand;
    to->is_padded = from->is_padded;
    for (int slot = 0; slot < slots->count && axis < rank; slot++) {
        const wick_affine *index = &from->indices[slot];
        const wick_group own = wick_slot_axes(d->geometry, slots->at[slot]);
        if (slots->at[slot] < 0) {
            spell_group(d, index, own, &to->indices[axis]);
        } else if (d->geometry->starts[from->operand][slot] == WICK_LACKED) {
            if (!is_always_zero(d, index))
                return false;
            continue;
        } else {
            to->indices[axis].offset = index->offset;
            to->indices[axis].divisor = index->divisor;
            for (int loop = 0; loop < d->grouped.loops; loop++)
                if (index->steps[loop] != 0)
                    to->indices[axis].steps[d->firsts[loop]] = index->steps[loop];
        }
        axis += own.rank;
    }
    return true;
}

static bool describe(const wick_plan *plan, const wick_geometry *geometry,
                     const wick_tensor *operands, wick_formula *formula) {
    describing d = {geometry, wick_indexed_base(plan)->rule, wick_indexed_base(plan)->special,
                    .firsts = {0}};
    clear(&d.grouped);
    clear(formula);
    d.leaves->describe(plan->params, geometry->values, &d.grouped);
    for (int loop = 0; loop < d.grouped.loops; loop++) {
        const int group = d.leaves->groups[loop];
        const wick_group own =
            group < 0 ? (wick_group){1, {d.grouped.extents[loop]}} : geometry->groups[group];
        for (int i = 0; i < own.rank; i++)
            formula->extents[formula->loops++] = own.sizes[i];
        d.firsts[loop + 1] = formula->loops;
    }
    formula->output_loops = d.firsts[d.grouped.output_loops];
    const wick_access *from[] = {&d.grouped.factors[0], &d.grouped.factors[1], &d.grouped.out,
                                 &d.grouped.bias};
    wick_access *to[] = {&formula->factors[0], &formula->factors[1], &formula->out, &formula->bias};
    bool fits = true;
    for (int i = 0; i < WICK_ROLES && from[i]->operand >= 0; i++)
        fits &= spell_access(&d, from[i], to[i], operands[from[i]->operand].rank);
    return fits;
}

wick_status wick_describe_call(const wick_request *request, const wick_plan *plan,
                               wick_product *product, bool *is_sorted) {
    wick_geometry geometry;
    wick_formula formula;
    WICK_TRY(wick_indexed_measure(request, plan, &geometry));
    *is_sorted = wick_indexed_base(plan)->special &&
                 describe(plan, &geometry, plan->operands, &formula) &&
                 wick_sort_loops(&formula, plan->operands, product);
    return WICK_OK;
}

/* With no x, the sizes that come from it are 0 or less. A loop that the weight has then takes the
 * weight's size, and any other takes one step. */
static void take_sizes_from(const wick_tensor *weight, const wick_access *access,
                            wick_formula *formula) {
    for (int loop = 0; loop < formula->loops; loop++) {
        int64_t size = 0;
        for (int axis = 0; axis < weight->rank; axis++)
            size = access->indices[axis].steps[loop] ? weight->shape[axis] : size;
        if (size > 0 ? formula->extents[loop] < 1 : loop < formula->output_loops)
            formula->extents[loop] = size > 0 ? size : 1;
    }
}

/* A tensor with a slot for each of a pattern's axes, in which any index is in range. */
static wick_tensor stand_in(const wick_pattern *pattern, const wick_geometry *geometry) {
    wick_tensor x = {.dtype = WICK_F32};
    for (int slot = 0; slot < pattern->slots.count; slot++)
        x.rank += wick_slot_axes(geometry, pattern->slots.at[slot]).rank;
    for (int axis = 0; axis < WICK_MAX_RANK; axis++)
        x.shape[axis] = INT64_MAX;
    return x;
}

static bool sort_for_weight(const wick_plan *plan, const wick_geometry *geometry,
                            const wick_tensor *weight, int operand, wick_product *product) {
    const wick_pattern *patterns = wick_indexed_base(plan)->rule->operands;
    const int out = plan->op->input_count;
    wick_tensor operands[WICK_MAX_INDEXED] = {stand_in(&patterns[0], geometry)};
    wick_formula formula;
    operands[operand] = *weight;
    operands[out] = stand_in(&patterns[out], geometry);
    if (operands[out].rank > WICK_MAX_RANK || !describe(plan, geometry, operands, &formula))
        return false;
    take_sizes_from(weight, &formula.factors[formula.factors[1].operand == operand], &formula);
    return wick_sort_loops(&formula, operands, product) && product->operands[WICK_W] == operand &&
           product->channels.extent > 0;
}

wick_status wick_describe_weight(const wick_request *request, const wick_plan *plan, int operand,
                                 wick_product *product) {
    const wick_formula_leaves *leaves = wick_indexed_base(plan)->special;
    const wick_tensor *given[WICK_MAX_OPERANDS] = {NULL};
    wick_request alone = *request;
    wick_geometry geometry;
    alone.operands = given;
    WICK_TRY(wick_check_precision(request, plan));
    if (leaves && operand < plan->op->input_count) {
        given[operand] = request->operands[operand];
        WICK_TRY(wick_apply_rule(leaves->weight_rule->derive ? &alone : request, plan,
                                 leaves->weight_rule, &geometry));
        if (sort_for_weight(plan, &geometry, given[operand], operand, product)) {
            wick_describe_w(plan, given[operand], product);
            return WICK_OK;
        }
    }
    return wick_fail(
        WICK_ERROR_UNSUPPORTED,
        "pack: %s has no tiles for this weight and geometry, so give it the weight as it is",
        plan->op->name);
}
