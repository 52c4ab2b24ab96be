/* Finding and reading sequences, and mending sorted floats. */
#include <string.h>

#include "sorting.h"

wick_sequence wick_find_sequence(const wick_plan *plan, const wick_run *run, ptrdiff_t number) {
    const wick_layout *layout = &wick_sorting_of(plan)->layout;
    wick_sequence found = {0};
    wick_find_origins(layout, run->data, found.starts);
    wick_seek(&layout->axes, 0, number, found.starts);
    return found;
}

const char *wick_read_sequence(const wick_plan *plan, const char *x, ptrdiff_t first,
                               ptrdiff_t count, char *stage) {
    const ptrdiff_t size = wick_sorting_of(plan)->element_size,
                    step = wick_sorting_of(plan)->steps[0];
    return wick_make_adjacent(plan->context->movers, (wick_grid){stage, 0, size},
                              (wick_grid){(char *)x + first * step, 0, step}, 1, count)
        .data;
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

/* Values are counted from the greatest, and are `step` bytes apart. NaNs are positive there. */
static ptrdiff_t count_positives(const char *values, ptrdiff_t step, ptrdiff_t size,
                                 ptrdiff_t count) {
    ptrdiff_t passed = 0;
    for (; count > 1; count -= count / 2)
        passed +=
            (int64_t)bits_at(values + (passed + count / 2 - 1) * step, size) > 0 ? count / 2 : 0;
    return passed + ((int64_t)bits_at(values + passed * step, size) > 0);
}

/* Walks x and the values from the end that is greatest, where the NaNs go. No branch depends on the
 * data, and it is inlined so that the size is a constant. */
static inline __attribute__((always_inline)) void
restore_ties(const wick_sorting *sorting, const char *x, char *values, ptrdiff_t size) {
    const ptrdiff_t length = sorting->length, first = sorting->flip.i64 ? 0 : length - 1;
    const ptrdiff_t sign = sorting->flip.i64 ? 1 : -1;
    const ptrdiff_t x_step = sign * sorting->steps[0], step = sign * sorting->steps[1];
    const uint64_t infinity = sorting->leaves->infinity << (64 - 8 * size) << 1;
    x += first * sorting->steps[0];
    values += first * sorting->steps[1];
    ptrdiff_t nan = 0, zero = count_positives(values, step, size, length);
    const char *lost[WICK_SORT_TILE];
    for (ptrdiff_t done = 0; done < length; done += WICK_SORT_TILE) {
        ptrdiff_t count = 0;
        for (ptrdiff_t i = done, end = wick_lesser(length, done + WICK_SORT_TILE); i < end; i++) {
            lost[count] = x + i * x_step;
            count += (bits_at(x + i * x_step, size) << 1) - 1 >= infinity;
        }
        for (ptrdiff_t i = 0; i < count; i++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): `count` are set */
            const ptrdiff_t is_nan = (bits_at(lost[i], size) << 1) != 0;
            wick_copy_element(values + (zero + (-is_nan & (nan - zero))) * step, lost[i],
                              (size_t)size);
            nan += is_nan, zero += !is_nan;
        }
    }
}

void wick_restore_ties(const wick_sorting *sorting, const char *x, char *values) {
    switch (sorting->element_size) {
    case 2: restore_ties(sorting, x, values, 2); break;
    case 4: restore_ties(sorting, x, values, 4); break;
    default: restore_ties(sorting, x, values, 8);
    }
}
