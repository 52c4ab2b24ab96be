/* Packing any weight of a composite op. One that a part multiplies by as it is, is packed as that
 * part would have it. Any other is only copied, so it stays narrow, and each call decodes it in the
 * cache. A convolution's weight is packed by the convolution, which knows its geometry. */
#include "parts.h"

static const wick_packer *packer_for(const wick_plan *plan, const wick_tensor *weight) {
    const wick_composition *composition = wick_composition_of(plan);
    for (int i = 0; i < composition->part_count; i++) {
        const wick_part *part = &composition->parts[i];
        const int input =
            part->op->weights && part->views ? (int)part->tensors[1] : WICK_MAX_OPERANDS;
        if (input < WICK_MAX_OPERANDS && plan->op->weights >> input & 1 &&
            part->views[1].space.count == weight->rank &&
            part->views[1].places[weight->rank - 1] == weight->rank - 1 &&
            (wick_is_quantized(weight) || plan->signature->dtypes[input] == weight->dtype))
            return wick_planner_of(&part->op->planner)->packer;
    }
    return NULL;
}

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    const wick_packer *packer = packer_for(plan, &packing->weight);
    packing->is_arranged = packer != NULL;
    return packer ? packer->lay_out(request, plan, packing) : WICK_OK;
}

static wick_status pack(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing) {
    return packer_for(plan, &packing->weight)->pack(request, plan, packing);
}

const wick_packer wick_composite_packer = {WICK_ANY_INPUT, lay_out, pack, NULL};
