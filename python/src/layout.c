/* The order that a new result's axes take in memory. */
#include "binding.h"

/* Whether x has the output's shape, and repeats no element. */
static bool is_model(const wick_tensor *x, const wick_tensor *output) {
    bool fits = x->rank == output->rank && !x->format;
    for (int axis = 0; fits && axis < x->rank; axis++)
        fits = x->shape[axis] == output->shape[axis] && (x->strides[axis] || x->shape[axis] == 1);
    return fits;
}

static void follow_model(const wick_tensor *model, wick_tensor *output) {
    if (wick_is_contiguous(model))
        return;
    for (int axis = 0; axis < output->rank; axis++) {
        output->strides[axis] = 1;
        for (int other = 0; other < output->rank; other++) {
            const long long step = llabs(model->strides[other]), own = llabs(model->strides[axis]);
            if (step < own || (step == own && other > axis))
                output->strides[axis] *= output->shape[other];
        }
    }
}

static bool is_channels_last(const wick_tensor *x) {
    if (x->rank < 3 || x->format || x->shape[1] == 1 || x->strides[1] == 0)
        return false;
    bool has_positions = false;
    for (int axis = 2; axis < x->rank; axis++) {
        if (x->shape[axis] > 1 && llabs(x->strides[axis]) <= llabs(x->strides[1]))
            return false;
        has_positions |= x->shape[axis] > 1;
    }
    return has_positions;
}

static void put_channels_last(wick_tensor *output) {
    int64_t step = output->shape[1];
    output->strides[1] = 1;
    for (int axis = output->rank; axis-- > 2; step *= output->shape[axis])
        output->strides[axis] = step;
    output->strides[0] = step;
}

void choose_layout(const op_object *op, const wick_tensor *inputs, wick_tensor *output) {
    if (output->rank < 2 || op->is_product)
        return;
    /* Only a map's inputs all share the output's axes. */
    for (int i = 0; i < (op->is_map ? op->info.input_count : op->info.input_count > 0); i++)
        if (is_model(&inputs[i], output)) {
            follow_model(&inputs[i], output);
            return;
        }
    for (int i = 0; !op->is_map && i < op->info.input_count; i++)
        if (inputs[i].rank == output->rank && is_channels_last(&inputs[i]))
            put_channels_last(output);
}
