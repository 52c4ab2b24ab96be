/* Turning a product into what a kernel walks: four ranges of loops, with strides in bytes. A window
 * becomes plain loops, which step through x and through the position that tells padding apart. */
#include <string.h>

#include "formula.h"
#include "piece.h"

_Static_assert(WICK_LAUNCH_LOOPS >= WICK_MAX_LOOPS, "a launch must have room for any op's loops");
_Static_assert(sizeof(wick_product_launch) <= 4096, "a kernel's arguments must fit in 4 KB");

static const uint64_t SHORT_LIMIT = UINT64_C(1) << 30; /* of an extent, with 32-bit offsets */

#define SWAP(type, a, b)                                                                           \
    do {                                                                                           \
        const type first = (a);                                                                    \
        (a) = (b), (b) = first;                                                                    \
    } while (0)

/* Pieces */

static int count_loops(const wick_product *product) {
    int count = (product->columns.extent > 1) + (product->channels.extent > 1);
    for (int i = 0; i < product->batch_count; i++)
        count += product->batch[i].extent > 1;
    for (int i = 0; i < product->window_count; i++) {
        const wick_window *window = &product->windows[i];
        count += (window->rows.extent > 1) + (window->taps.extent > 1) + (window->divisor > 1);
    }
    return count;
}

static wick_phase_run run_from(const wick_product *product, int i, ptrdiff_t start) {
    const wick_window *window = &product->windows[i];
    wick_phase_run run = {wick_axis_of_phase(window, start), 1, 0, 0};
    if (window->divisor == 1 || count_loops(product) > WICK_LAUNCH_LOOPS)
        return run;
    for (; start + run.count < wick_phases_of(window); run.count++) {
        const wick_phase_axis next = wick_axis_of_phase(window, start + run.count);
        const ptrdiff_t taps = next.first_tap - run.first.first_tap;
        const ptrdiff_t offset = next.offset - run.first.offset;
        if (next.rows != run.first.rows || next.taps != run.first.taps)
            break;
        if (run.count == 1)
            run.tap_step = taps, run.offset_step = offset;
        else if (taps != run.count * run.tap_step || offset != run.count * run.offset_step)
            break;
    }
    return run;
}

void wick_first_piece(const wick_plan *plan, bool is_special, wick_piece *piece) {
    piece->plan = plan;
    piece->is_special = is_special;
    for (int i = 0; i < wick_product_of(plan)->window_count; i++)
        piece->runs[i] = run_from(wick_product_of(plan), i, 0);
}

bool wick_next_piece(wick_piece *piece) {
    const wick_product *product = wick_product_of(piece->plan);
    for (int i = product->window_count; i-- > 0;) {
        const ptrdiff_t start = piece->runs[i].first.start + piece->runs[i].count;
        const bool is_last = start == wick_phases_of(&product->windows[i]);
        piece->runs[i] = run_from(product, i, is_last ? 0 : start);
        if (!is_last)
            return true;
    }
    return false;
}

/* The position */

/* The bits of a window's field, with its guard; or 0 if it needs none. */
static int field_bits(const wick_window *window) {
    if (!wick_is_padded(window))
        return 0;
    const int64_t highest = window->offset + (window->rows.extent - 1) * window->step +
                            (window->taps.extent - 1) * window->dilation;
    const int64_t span = wick_greater(window->size - wick_lesser(window->offset, 0), highest);
    return 65 - __builtin_clzll((uint64_t)span | 1);
}

static int position_bits(const wick_product *product) {
    int bits = 0;
    for (int i = 0; i < product->window_count; i++)
        bits += field_bits(&product->windows[i]);
    return bits;
}

bool wick_cuda_takes(const wick_product *product) {
    return position_bits(product) <= 64;
}

/* Loops. Their products wrap, as a stride that nothing in range takes may be of any size. */

static int64_t times(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static wick_launch_loop loop_of(const wick_piece *piece, const wick_loop *from, int64_t extent,
                                int64_t step) {
    wick_launch_loop loop = {.by.extent = (uint64_t)extent};
    for (int role = 0; role < WICK_ROLES; role++)
        loop.strides[role] = times(from->strides[role] * piece->launch.elements[role].size, step);
    for (size_t i = 0; from->scale && i < piece->plan->extra_count; i++)
        loop.strides[WICK_FIRST_EXTRA + i] =
            times(from->scale * wick_extra_stride(piece->plan, i, from->axis), step);
    return loop;
}

/* One step of a window's phases, rows or taps, by how far each of the three moves. */
static wick_launch_loop window_loop(const wick_piece *piece, int i, int64_t extent, int64_t rows,
                                    int64_t taps, int64_t indices) {
    const wick_product *product = wick_product_of(piece->plan);
    const wick_window *window = &product->windows[i];
    const wick_element *elements = piece->launch.elements;
    wick_launch_loop loop = loop_of(piece, &window->rows, extent, rows);
    int shift = 0;
    for (int before = 0; before < i; before++)
        shift += field_bits(&product->windows[before]);
    loop.strides[WICK_W] = times(window->taps.strides[WICK_W] * elements[WICK_W].size, taps);
    loop.strides[WICK_X] = times(window->stride * elements[WICK_X].size, indices);
    loop.strides[WICK_POSITION] = field_bits(window) ? (int64_t)((uint64_t)indices << shift) : 0;
    return loop;
}

static void add_loop(wick_piece *piece, int range, wick_launch_loop loop) {
    wick_product_launch *launch = &piece->launch;
    launch->extents[range] *= loop.by.extent;
    if (loop.by.extent > 1)
        launch->loops[launch->first_loops[range + 1]++] = loop;
}

static bool continues(const wick_launch_loop *inner, const wick_launch_loop *outer, int operand) {
    return outer->strides[operand] == times(inner->strides[operand], (int64_t)inner->by.extent);
}

/* Puts a range's loops in the order of an operand's memory, and joins those that it can. */
static void end_range(wick_piece *piece, int range, int operand) {
    wick_product_launch *launch = &piece->launch;
    wick_launch_loop *loops = launch->loops + launch->first_loops[range];
    const int count = launch->first_loops[range + 1] - launch->first_loops[range];
    for (int i = 1; i < count; i++)
        for (int j = i;
             j > 0 && wick_step_of(&loops[j], operand) < wick_step_of(&loops[j - 1], operand); j--)
            SWAP(wick_launch_loop, loops[j], loops[j - 1]);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        bool joins = kept > 0;
        for (int each = 0; joins && each < piece->operands; each++)
            joins = continues(&loops[kept - 1], &loops[i], each);
        if (joins)
            loops[kept - 1].by.extent *= loops[i].by.extent;
        else
            loops[kept++] = loops[i];
    }
    for (int i = 0; i + 1 < kept; i++)
        loops[i].by = wick_divisor_of(loops[i].by.extent);
    for (int later = range + 1; later <= WICK_RANGES; later++)
        launch->first_loops[later] = (uint8_t)(launch->first_loops[range] + kept);
}

static void add_ranges(wick_piece *piece) {
    const wick_product *product = wick_product_of(piece->plan);
    const wick_phase_run *runs = piece->runs;
    for (int i = 0; i < product->batch_count; i++)
        add_loop(piece, WICK_BATCH,
                 loop_of(piece, &product->batch[i], product->batch[i].extent, 1));
    for (int i = 0; i < product->window_count; i++)
        add_loop(piece, WICK_BATCH,
                 window_loop(piece, i, runs[i].count, 1, runs[i].tap_step, runs[i].offset_step));
    end_range(piece, WICK_BATCH, WICK_OUT);

    for (int i = 0; i < product->window_count; i++)
        add_loop(piece, WICK_ROWS,
                 window_loop(piece, i, runs[i].first.rows, product->windows[i].divisor, 0,
                             runs[i].first.step));
    end_range(piece, WICK_ROWS, WICK_X);

    add_loop(piece, WICK_COLUMNS, loop_of(piece, &product->columns, product->columns.extent, 1));
    end_range(piece, WICK_COLUMNS, WICK_W);

    add_loop(piece, WICK_DEPTH, loop_of(piece, &product->channels, product->channels.extent, 1));
    for (int i = 0; i < product->window_count; i++)
        add_loop(piece, WICK_DEPTH,
                 window_loop(piece, i, runs[i].first.taps, 0, wick_period(&product->windows[i]),
                             runs[i].first.dilation));
    end_range(piece, WICK_DEPTH, product->channels.strides[WICK_X] == 1 ? WICK_X : WICK_W);
}

/* Operands */

static wick_element element_of(wick_dtype dtype) {
    static const uint8_t encodings[WICK_DTYPE_COUNT] = {
        [WICK_I8] = WICK_ENCODED_SIGNED, [WICK_I16] = WICK_ENCODED_SIGNED,
        [WICK_F64] = WICK_ENCODED_F64,   [WICK_F32] = WICK_ENCODED_F32,
        [WICK_F16] = WICK_ENCODED_F16,   [WICK_BF16] = WICK_ENCODED_BF16};
    return (wick_element){encodings[dtype], wick_dtype_bytes[dtype]};
}

static void add_operand(wick_piece *piece, int operand, wick_dtype dtype, wick_extent extent,
                        const void *data, int64_t origin) {
    wick_product_launch *launch = &piece->launch;
    launch->elements[operand] = element_of(dtype);
    launch->data[operand] = (char *)((uintptr_t)data + (uintptr_t)extent.low);
    launch->origins[operand] = (uint64_t)(origin * launch->elements[operand].size - extent.low);
    piece->is_large |= extent.bytes > UINT32_MAX;
}

static void add_operands(wick_piece *piece, const wick_run *run) {
    const wick_plan *plan = piece->plan;
    const wick_product *product = wick_product_of(plan);
    const bool has_data = run && !run->only_loads;
    for (int role = 0; role < WICK_ROLES; role++) {
        const int operand = product->operands[role];
        const bool counts_bytes = role == WICK_W && product->is_quantized;
        if (role == WICK_X && product->is_gathered)
            add_operand(piece, role, product->dtypes[role],
                        (wick_extent){.bytes = product->gathered_bytes},
                        has_data ? run->workspace + product->gathered_at : NULL, 0);
        else if (operand >= 0)
            add_operand(piece, role, counts_bytes ? WICK_U8 : product->dtypes[role],
                        plan->extents[operand], has_data ? run->data[operand] : NULL,
                        product->origins[role]);
    }
    for (size_t i = 0; i < plan->extra_count; i++)
        add_operand(piece, WICK_FIRST_EXTRA + (int)i, plan->extras[i].dtype,
                    wick_extent_of(&plan->extras[i]),
                    has_data ? wick_extra_data(plan, run, i) : NULL, 0);
    if (product->step.leaves)
        memcpy(piece->launch.words, product->step.words, sizeof piece->launch.words);
    if (product->picked_rows) {
        piece->launch.picks = has_data ? run->data[WICK_WEIGHT_OPERAND + 1] : NULL;
        piece->launch.matrix_stride = (uint64_t)product->matrix_stride;
    }
    if (product->epilogue.op) {
        piece->launch.given = element_of(product->epilogue.signature->dtypes[0]);
        memcpy(piece->launch.params, product->epilogue.params, sizeof piece->launch.params);
    }
}

static void add_windows(wick_piece *piece) {
    const wick_product *product = wick_product_of(piece->plan);
    wick_product_launch *launch = &piece->launch;
    for (int i = 0, shift = 0; i < product->window_count; i++) {
        const wick_phase_axis *axis = &piece->runs[i].first;
        const wick_launch_loop first =
            window_loop(piece, i, 1, axis->start, axis->first_tap, axis->offset);
        for (int operand = 0; operand < piece->operands; operand++)
            launch->origins[operand] += (uint64_t)first.strides[operand];
        const int bits = field_bits(&product->windows[i]);
        if (bits > 0) {
            launch->sizes += (uint64_t)product->windows[i].size << shift;
            launch->guards += UINT64_C(1) << (shift + bits - 1);
        }
        shift += bits;
    }
    launch->origins[WICK_POSITION] += launch->guards;
}

/* Makes it the transposed product. The columns are one loop at most. */
static void swap_factors(wick_piece *piece) {
    wick_product_launch *launch = &piece->launch;
    uint8_t *first_loops = launch->first_loops;
    SWAP(uint64_t, launch->origins[WICK_X], launch->origins[WICK_W]);
    SWAP(wick_element, launch->elements[WICK_X], launch->elements[WICK_W]);
    SWAP(uint64_t, launch->extents[WICK_ROWS], launch->extents[WICK_COLUMNS]);
    char *const x = launch->data[WICK_X];
    launch->data[WICK_X] = launch->data[WICK_W], launch->data[WICK_W] = x;
    for (int i = 0; i < first_loops[WICK_RANGES]; i++)
        SWAP(int64_t, launch->loops[i].strides[WICK_X], launch->loops[i].strides[WICK_W]);
    const int columns = first_loops[WICK_DEPTH] - first_loops[WICK_COLUMNS];
    for (int i = first_loops[WICK_COLUMNS]; columns && i > first_loops[WICK_ROWS]; i--)
        SWAP(wick_launch_loop, launch->loops[i], launch->loops[i - 1]);
    first_loops[WICK_COLUMNS] = (uint8_t)(first_loops[WICK_ROWS] + columns);
    piece->weight = WICK_X;
}

void wick_describe_piece(wick_piece *piece, const wick_run *run) {
    wick_product_launch *launch = &piece->launch;
    memset(launch, 0, offsetof(wick_product_launch, loops));
    for (int range = 0; range < WICK_RANGES; range++)
        launch->extents[range] = 1;
    piece->operands = WICK_FIRST_EXTRA + (int)piece->plan->extra_count;
    piece->weight = WICK_W;
    piece->is_large = false;
    add_operands(piece, run);
    add_windows(piece);
    add_ranges(piece);
    piece->is_large |= launch->guards > UINT32_MAX;
    for (int range = 0; range < WICK_RANGES; range++)
        piece->is_large |= launch->extents[range] > SHORT_LIMIT;
    const uint64_t rows = launch->extents[WICK_ROWS];
    if (wick_product_of(piece->plan)->is_quantized)
        piece->is_large |= rows * launch->extents[WICK_DEPTH] > UINT32_MAX;
    else if (piece->is_special && launch->extents[WICK_COLUMNS] <= WICK_DOTS_ROWS &&
             rows > WICK_DOTS_ROWS && !wick_product_of(piece->plan)->picked_rows)
        swap_factors(piece);
}
