/* Packing any weight of a composite op. One that a product takes as it is, is packed as that part
 * would have it. Any other is only copied, so it stays narrow, and each call decodes it in the
 * cache. */
#include <string.h>

#include "parts.h"

/* A part, as its own packer must see it. */
typedef struct packing_call {
    wick_part_request asked;
    wick_geometry geometry;
    wick_plan plan;
} packing_call;

/* Whether a weight could be an input. One with a group of axes, and the first, are activations. */
static bool could_be(const wick_plan *plan, int input, const wick_tensor *weight) {
    const wick_slots *slots = &wick_indexed_base(plan)->rule->operands[input].slots;
    bool fits = input > 0 && slots->count == weight->rank;
    for (int slot = 0; slot < slots->count; slot++)
        fits &= slots->at[slot] >= 0;
    return fits && (weight->format ? plan->op->weights >> input & 1
                                   : plan->signature->dtypes[input] == weight->dtype);
}

static bool is_size_of_input(const wick_plan *plan, int value) {
    for (int input = 0; input < plan->op->input_count; input++) {
        const wick_slots *slots = &wick_indexed_base(plan)->rule->operands[input].slots;
        if (memchr(slots->at, value, (size_t)slots->count))
            return true;
    }
    return false;
}

/* Whether a product reads all of a weight, with its last axis last. A loop that has another input's
 * size, as a rule x's depth, is taken to have the weight's too; each call checks that it has. */
static bool reads_whole(const wick_plan *plan, const wick_part_view *view, int rank) {
    bool is_whole = view->space.count == rank;
    for (int slot = 0; is_whole && slot < rank; slot++)
        is_whole = view->places[slot] == slot && is_size_of_input(plan, view->space.at[slot]);
    return is_whole;
}

/* The first part that reads an input, if only products do, and all could take it packed alike. */
static const wick_part *reader_of(const wick_plan *plan, int input, const wick_tensor *weight) {
    const wick_composition *composition = wick_composition_of(plan);
    const wick_part *first = NULL;
    for (int i = 0; i < composition->part_count && plan->op->weights >> input & 1; i++) {
        const wick_part *part = &composition->parts[i];
        if (part->tensors[!part->decodes] != input)
            continue;
        const bool suits = part->views ? reads_whole(plan, &part->views[1], weight->rank) &&
                                             (!first || first->views)
                                       : !first && !weight->format;
        if (part->decodes || !suits)
            return NULL;
        first = first ? first : part;
    }
    return first;
}

/* `pack` is not told which input a weight is for, so all that it could be must agree. */
static const wick_part *part_for(const wick_plan *plan, const wick_tensor *weight) {
    const wick_part *first = NULL;
    for (int input = 0; input < plan->op->input_count; input++) {
        if (!could_be(plan, input, weight))
            continue;
        const wick_part *own = reader_of(plan, input, weight);
        if (!own || (first && !first->views != !own->views))
            return NULL;
        first = first ? first : own;
    }
    return first;
}

/* Null if no part takes the weight. The shape rule sees only that, so its checks mean nothing. */
static const wick_packer *begin(const wick_request *request, const wick_plan *plan,
                                packing_call *c) {
    const wick_tensor *weight = request->operands[1], *given[WICK_MAX_OPERANDS] = {NULL};
    const wick_part *part = part_for(plan, weight);
    if (!part)
        return NULL;
    c->asked = (wick_part_request){*request, &c->geometry};
    c->plan = *plan;
    if (!part->views) {
        given[part->tensors[1]] = weight;
        c->asked.request.operands = given;
        wick_apply_rule(&c->asked.request, plan, wick_indexed_base(plan)->rule, &c->geometry);
        c->asked.request.operands = request->operands;
        memmove(c->geometry.starts[1], c->geometry.starts[part->tensors[1]], WICK_MAX_SLOTS);
        c->asked.request.op = c->plan.op = part->op;
        c->plan.signature = part->op->signatures;
    }
    return wick_planner_of(&part->op->planner)->packer;
}

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    packing_call c;
    const wick_packer *packer = begin(request, plan, &c);
    packing->is_arranged = packer != NULL;
    return packer ? packer->lay_out(&c.asked.request, &c.plan, packing) : WICK_OK;
}

static wick_status pack(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing) {
    packing_call c;
    const wick_packer *packer = begin(request, plan, &c);
    return packer->pack(&c.asked.request, &c.plan, packing);
}

const wick_packer wick_composite_packer = {WICK_ANY_INPUT, lay_out, pack, NULL};
