/* Finding and reading sequences, and mending sorted floats. */
#include <string.h>

#include "move.h"
#include "sorting.h"

wick_sequences wick_find_sequences(const wick_plan *plan, const wick_run *run, ptrdiff_t first,
                                   ptrdiff_t most) {
    const wick_layout *layout = &plan->layout;
    wick_sequences found = {.count = wick_fewer(most, layout->shape[0] - first % layout->shape[0])};
    for (int i = 0; i < layout->count; i++)
        found.starts[i] = (char *)run->data[i] + layout->operands[i].origin;
    for (int axis = 0; first > 0; first /= layout->shape[axis++])
        for (int i = 0; i < layout->count; i++)
            found.starts[i] += first % layout->shape[axis] * layout->operands[i].strides[axis];
    return found;
}

const char *wick_read_sequence(const wick_plan *plan, const char *x, ptrdiff_t first,
                               ptrdiff_t count, char *stage) {
    const ptrdiff_t size = wick_sorting_of(plan)->element_size,
                    step = wick_sorting_of(plan)->steps[0];
    if (step == size)
        return x + first * step;
    wick_move_grid(plan->context->movers, size, (wick_grid){stage, 0, size},
                   (wick_grid){(char *)x + first * step, 0, step}, 1, count);
    return stage;
}

ptrdiff_t wick_list_flags(uint8_t *flags, ptrdiff_t count, uint16_t *places) {
    ptrdiff_t found = 0;
    memset(flags + count, 0, sizeof(uint64_t));
    for (ptrdiff_t first = 0; first < count; first += 8) {
        uint64_t eight;
        for (memcpy(&eight, flags + first, sizeof eight); eight; eight &= eight - 1)
            places[found++] = (uint16_t)(first + __builtin_ctzll(eight) / 8);
    }
    return found;
}

/* A float's bits, with its sign at the top. */
static uint64_t bits_at(const char *x, ptrdiff_t size) {
    return size == 2   ? (uint64_t) * (const uint16_t *)x << 48
           : size == 4 ? (uint64_t) * (const uint32_t *)x << 32
                       : *(const uint64_t *)x;
}

void wick_restore_ties(const wick_sorting *sorting, const char *x, char *values) {
    const ptrdiff_t size = sorting->element_size, length = sorting->length;
    const uint64_t infinity = sorting->leaves->infinity << (64 - 8 * size) << 1;
    ptrdiff_t negatives = 0, zeros = 0, nans = 0;
    for (ptrdiff_t i = 0; i < length; i++) {
        const uint64_t bits = bits_at(x + i * sorting->steps[0], size);
        zeros += bits << 1 == 0;
        nans += bits << 1 > infinity;
        negatives += (ptrdiff_t)(bits >> 63) & ((bits << 1) - 1 < infinity);
    }
    const bool descends = sorting->flip.i64 != 0;
    ptrdiff_t zero = descends ? length - negatives - zeros : negatives,
              nan = descends ? 0 : length - nans;
    for (ptrdiff_t i = 0; i < length; i++) {
        const char *element = x + i * sorting->steps[0];
        const uint64_t magnitude = bits_at(element, size) << 1;
        if (magnitude - 1 >= infinity)
            wick_copy_element(values + (magnitude ? nan++ : zero++) * sorting->steps[1], element,
                              size);
    }
}
