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

static bool takes(const wick_plan *plan, const wick_part *part, const wick_tensor *weight) {
    const int input = part->op->weights ? (int)part->tensors[1] : WICK_MAX_OPERANDS;
    if (input >= WICK_MAX_OPERANDS || !(plan->op->weights >> input & 1) ||
        wick_indexed_base(plan)->rule->operands[input].slots.count != weight->rank)
        return false;
    if (!part->views)
        return !weight->format && plan->signature->dtypes[input] == weight->dtype;
    return part->views[1].places[weight->rank - 1] == weight->rank - 1 &&
           (weight->format || plan->signature->dtypes[input] == weight->dtype);
}

/* Null if no part takes the weight. The shape rule sees only that, so its checks mean nothing. */
static const wick_packer *begin(const wick_request *request, const wick_plan *plan,
                                packing_call *c) {
    const wick_composition *composition = wick_composition_of(plan);
    const wick_tensor *weight = request->operands[1], *given[WICK_MAX_OPERANDS] = {NULL};
    const wick_part *part = composition->parts, *end = part + composition->part_count;
    while (part < end && !takes(plan, part, weight))
        part++;
    if (part == end)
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
